//! A session's commits, branches and tags, and where they go in the real repository.

use std::{fmt::Write, path::PathBuf};

use serde::{Deserialize, Serialize};

use super::{
    Copy,
    objects::Quarantine,
    refs::{HEAD, Named, Refs},
    replay::{self, Difference},
};
use crate::{
    error::{Kind, Result},
    host::Host,
    workspace::{
        Repository,
        git::{Git, line},
        paths,
        place::Place,
    },
};

/// While one of these is in the git directory, git is in the middle of something.
const UNFINISHED: [&str; 6] = [
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "rebase-merge",
    "rebase-apply",
    "index.lock",
];

#[derive(Clone, Debug, Serialize)]
pub struct Commit {
    pub id: String,
    pub subject: String,
}

/// A change of the commit that is checked out.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Move {
    pub from: Option<String>,
    pub to: String,
    /// Whether `from` is no longer part of the branch.
    pub rewrites: bool,
}

/// What applying does to the real repository's refs.
#[derive(Default)]
pub struct Landing {
    pub head: Option<Move>,
    /// Name, new value, and the value that it must have now.
    pub refs: Vec<(String, String, String)>,
    /// Why the commits cannot join the current branch. They then have a branch of their own.
    pub conflict: Option<String>,
}

pub struct History {
    pub moved: Named,
    /// Oldest first.
    pub commits: Vec<Commit>,
    /// The paths that those commits change.
    pub paths: Vec<PathBuf>,
    start: Refs,
    theirs: Refs,
    repository: Repository,
    real: Git,
    quarantine: Quarantine,
}

impl History {
    /// `None` if the session moved no ref.
    pub fn read(copy: &Copy, host: &Host, start: &Refs) -> Result<Option<Self>> {
        let theirs = Refs::of_copy(copy, start)?;
        let mut moved = theirs.moved_since(start);
        let Some(repository) = copy
            .workspace()
            .repository
            .clone()
            .filter(|_| !moved.is_empty())
        else {
            return Ok(None);
        };
        let real = Git::require(host, copy.workspace())?;
        moved.retain(|name, _| name == HEAD || real.run(["check-ref-format", name]).is_ok());
        let tips: Vec<_> = moved.values().map(String::as_str).collect();
        let quarantine = Quarantine::admit(copy, &real, &repository, &tips).map_err(|error| {
            error.hint(format!(
                "the session's commits did not pass git's checks; `ramekin apply {} --files-only` brings the files without them",
                copy.id()
            ))
        })?;
        let (mut commits, mut paths) = (Vec::new(), Vec::new());
        if let Some(tip) = moved.get(HEAD) {
            let git = &quarantine.git;
            let listing = new_commits(git, &["--no-commit-header", "--format=%H %s"], start, tip)?;
            commits.extend(listing.iter().filter_map(|line| {
                let (id, subject) = line.split_once(' ').unwrap_or((line, ""));
                (!id.is_empty()).then(|| Commit {
                    id: id.into(),
                    subject: subject.into(),
                })
            }));
            let differences = replay::differences(git, start.head.as_deref(), tip)?;
            paths.extend(differences.into_iter().map(|difference| difference.path));
        }
        Ok(Some(Self {
            moved,
            commits,
            paths,
            start: start.clone(),
            theirs,
            repository,
            real,
            quarantine,
        }))
    }

    /// Changes nothing. `earlier` is the move that an interrupted apply had planned.
    pub fn plan(&self, session: &str, earlier: Option<&Move>) -> Result<Landing> {
        let (ours, _) = Refs::of_host(&self.real)?;
        let mut landing = Landing::default();
        let mut others = self.moved.clone();
        if let Some(tip) = others.remove(HEAD) {
            let done = |tip: &str| self.contains(ours.head.as_deref(), Some(tip));
            let landed = match earlier {
                Some(earlier) if ours.head != earlier.from && done(&earlier.to)? => true,
                _ => self.plan_head(&ours, &tip, &mut landing)?,
            };
            match &self.theirs.branch {
                Some(branch) if landed && self.theirs.branch == self.start.branch => {
                    drop(others.remove(branch));
                }
                None if !landed => {
                    drop(others.insert(format!("refs/heads/ramekin/{session}/head"), tip));
                }
                _ => {}
            }
        }
        let format = "--format=%(if)%(worktreepath)%(then)%(refname)%(end)";
        let checked_out = line(&self.real.run(["for-each-ref", format, "refs/heads"])?);
        for (name, id) in others {
            let current = ours.named.get(&name);
            let (kind, short) =
                name.split_at(name.match_indices('/').nth(1).map_or(0, |(at, _)| at + 1));
            let nested =
                |a: &str, b: &str| a.strip_prefix(b).is_some_and(|rest| rest.starts_with('/'));
            let free = match current {
                Some(current) if *current == id => continue,
                Some(current) => {
                    kind == "refs/heads/" && self.contains(Some(&id), Some(current))?
                }
                None => !ours
                    .named
                    .keys()
                    .any(|it| nested(it, &name) || nested(&name, it)),
            };
            let in_use =
                ours.branch.as_ref() == Some(&name) || checked_out.lines().any(|it| it == name);
            let name = if free && !in_use && !short.starts_with('-') && short != HEAD {
                name
            } else {
                format!("{kind}ramekin/{session}/{short}")
            };
            let expected = ours.named.get(&name).cloned().unwrap_or_default();
            landing.refs.push((name, id, expected));
        }
        Ok(landing)
    }

    /// Whether the session's commits end up on the current branch.
    fn plan_head(&self, ours: &Refs, tip: &str, landing: &mut Landing) -> Result<bool> {
        let (start, head) = (self.start.head.as_deref(), ours.head.as_deref());
        let builds_on_start = self.contains(Some(tip), start)?;
        if !builds_on_start && self.theirs.branch != self.start.branch {
            // The session went to work on some other branch.
            return Ok(false);
        }
        if head == Some(tip) || (builds_on_start && self.contains(head, Some(tip))?) {
            return Ok(true);
        }
        let git_dir = &self.repository.git_dir;
        if let Some(name) = UNFINISHED.iter().find(|name| git_dir.join(name).exists()) {
            return Err(Kind::Conflict
                .error(format!(
                    "git is in the middle of something here: {name} exists"
                ))
                .hint("finish or abort that, then apply again"));
        }
        let forward = self.contains(Some(tip), head)?;
        let unmoved = head == start && (forward || ours.branch == self.start.branch);
        let to = if unmoved || (forward && self.contains(head, start)?) {
            Ok(tip.to_owned())
        } else {
            let lines = new_commits(
                &self.quarantine.git,
                &["--first-parent", "--parents"],
                &self.start,
                tip,
            )?;
            let chain: Vec<Vec<_>> = lines
                .iter()
                .map(|it| it.split(' ').map(String::from).collect())
                .collect();
            let straight = chain
                .first()
                .is_some_and(|first| first.get(1).map(String::as_str) == start);
            match head.filter(|_| straight) {
                Some(head) => replay::onto(&self.quarantine, head, &chain)?
                    .map_err(|path| format!("{} (in a commit)", path.display())),
                None => Err(
                    "the commits (the session rewrote history, and your branch has moved)".into(),
                ),
            }
        };
        match to {
            Ok(to) => {
                let rewrites = !self.contains(Some(&to), head)?;
                landing.head = Some(Move {
                    from: ours.head.clone(),
                    to,
                    rewrites,
                });
            }
            Err(conflict) => landing.conflict = Some(conflict),
        }
        Ok(landing.conflict.is_none())
    }

    /// Adds the objects to the real repository, and returns what its index must learn. Call this
    /// before any file changes.
    pub fn prepare(&self, landing: &Landing) -> Result<Vec<Difference>> {
        let named = landing.refs.iter().map(|(_, id, _)| id);
        let tips: Vec<_> = named
            .chain(landing.head.iter().map(|it| &it.to))
            .map(String::as_str)
            .collect();
        if !tips.is_empty() {
            self.quarantine.release(&self.real, &tips)?;
        }
        let Some(head) = &landing.head else {
            return Ok(Vec::new());
        };
        let staged = replay::staged(&self.real)?;
        let mut differences = replay::differences(&self.real, head.from.as_deref(), &head.to)?;
        // A version that the user staged, and has nowhere else, stays staged.
        differences.retain(|difference| {
            let blob = staged.get(&difference.path);
            blob == difference.before.as_ref()
                || blob.is_none_or(|blob| {
                    let file = Place::at(&self.repository.work_tree.join(&difference.path));
                    let on_disk = file.and_then(|file| file.read(paths::SMALL_FILE));
                    on_disk.is_ok_and(|it| self.real.run(["cat-file", "blob", &blob.id]) == Ok(it))
                })
        });
        Ok(differences)
    }

    /// Updates the index, then all the refs in one transaction.
    pub fn land(&self, session: &str, landing: &Landing, index: &[Difference]) -> Result<()> {
        if !index.is_empty() {
            replay::stage(&self.real, index)?;
        }
        let mut updates = landing.refs.clone();
        if let Some(Move { from, to, .. }) = landing.head.clone() {
            updates.push((HEAD.into(), to, from.unwrap_or_default()));
        }
        let mut commands = String::new();
        for (name, new, old) in updates {
            let verb = if old.is_empty() { "create" } else { "update" };
            let _ = writeln!(
                commands,
                "{}",
                format!("{verb} {name} {new} {old}").trim_end()
            );
        }
        let reason = format!("ramekin apply {session}");
        self.real.feed(
            ["update-ref", "-m", &reason, "--stdin"],
            commands.as_bytes(),
        )?;
        Ok(())
    }

    /// Whether `tip`'s history has `commit`. Every history has no commit.
    fn contains(&self, tip: Option<&str>, commit: Option<&str>) -> Result<bool> {
        let Some((tip, commit)) = tip.zip(commit) else {
            return Ok(commit.is_none());
        };
        let answer = self
            .quarantine
            .git
            .ask(["merge-base", "--is-ancestor", commit, tip])?;
        Ok(answer.is_some())
    }
}

/// A line for each commit that `tip` has and the session did not start with, oldest first.
fn new_commits(git: &Git, options: &[&str], start: &Refs, tip: &str) -> Result<Vec<String>> {
    let known = start.head.as_ref().map(|head| format!("^{head}"));
    let fixed = ["rev-list", "--reverse"].iter().chain(options).copied();
    let listing = git.run(fixed.chain([tip]).chain(known.as_deref()).chain(["--"]))?;
    Ok(line(&listing).lines().map(String::from).collect())
}
