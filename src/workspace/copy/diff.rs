//! What a session did: to the user's directory, and in its copy without that having crossed.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;

use super::{
    Journal, Original, RelPath, Side, Synchroniser, Version,
    git::{
        HostRepository,
        history::read_blobs,
        inspect,
        state::{Delta, short_name},
    },
    journal::{GitStep, Step},
    scratch::{Files, Scratch},
    sync::{Work, some_of},
    undo::take_back,
    version::{Id, TEXT_LIMIT, file_only},
};
use crate::{
    error::{Error, Result},
    workspace::{git::Git, paths, unasked},
};

#[derive(Clone, Debug, Serialize)]
pub struct Commit {
    pub id: String,
    pub subject: String,
}

#[derive(Default)]
pub struct Diff {
    /// Oldest first.
    pub commits: Vec<Commit>,
    /// The branches and tags that were made, moved or deleted, but for the one that was checked out.
    pub refs: BTreeSet<String>,
    /// Files and symlinks.
    pub files: BTreeMap<RelPath, Step>,
    /// The changed paths that the host acts on unasked, and symlinks that lead out of the workspace.
    pub review: BTreeSet<RelPath>,
    /// What the session made that does not cross.
    pub left_behind: Vec<RelPath>,
    /// Why some commits cannot be shown.
    pub unreadable: Vec<Error>,
    is_git_changed: bool,
    /// Where the user edited a file between the session's changes, each of those changes.
    interleaved: BTreeMap<RelPath, Vec<Step>>,
    /// The agent's versions that have not crossed, and what they were made from.
    texts: HashMap<Id, Vec<u8>>,
}

/// The word for what a step did.
pub fn status(step: Step) -> &'static str {
    match step {
        (None, _) => "added",
        (_, None) => "deleted",
        _ => "modified",
    }
}

impl Diff {
    /// What reached the user's directory.
    pub fn recorded(original: &Original, journal: &Journal) -> Result<Self> {
        let mut diff = Self::default();
        for (path, steps) in &journal.files {
            let (first, last) = (
                steps.first().and_then(|it| it.0),
                steps.last().and_then(|it| it.1),
            );
            diff.add_file(original, path, (first, last), || {
                original.contents.read(last?.id()?)
            });
            if steps.len() > 1 {
                diff.interleaved.insert(path.clone(), steps.clone());
            }
        }
        for (path, delta) in journal.net_git() {
            let steps: Vec<_> = journal
                .git
                .iter()
                .filter(|step| step.repository == *path)
                .collect();
            let Ok(Some(mut repository)) = HostRepository::open(original, &original.path(path))
            else {
                continue;
            };
            diff.is_git_changed |= !delta.is_empty();
            let mut tips = delta.new_tips();
            let stashed = delta.stash.iter().flat_map(|(_, new)| new);
            tips = &tips - &stashed.map(|it| it.id).collect();
            if tips.is_empty() && delta.refs.is_empty() {
                continue;
            }
            let host = repository.read()?;
            let first = steps.first().and_then(|step| step.commits.0);
            let commits = inspect::commits(&repository.git, &tips, &first.into_iter().collect())?;
            let made = made_by_session(&commits, &steps);
            diff.add_commits(
                path,
                commits.iter().filter(|it| made.contains(&it.id)),
                |_| false,
            );
            diff.add_refs(
                &delta,
                host.state.head.branch().filter(|_| delta.head.is_none()),
            );
        }
        diff.is_git_changed |= !journal.repositories.is_empty() || !journal.removals.is_empty();
        Ok(diff)
    }

    pub(super) fn add_work(&mut self, synchroniser: &mut Synchroniser, work: &Work) -> Result<()> {
        for it in work.changed_files() {
            let text = synchroniser.read_version(Side::Copy, it);
            let before = self
                .files
                .remove(&it.path)
                .map_or(it.base, |(first, _)| first);
            self.interleaved.remove(&it.path);
            self.add_file(
                &synchroniser.original,
                &it.path,
                (before, it.now.copy),
                || text.clone(),
            );
            self.texts
                .extend(it.now.copy.and_then(Version::id).zip(text));
            if self.files.contains_key(&it.path) && synchroniser.rules.held.includes(&it.path) {
                self.review.insert(it.path.clone());
            }
        }
        let bases = work
            .changed_files()
            .filter_map(|it| Some((&it.path, it.base?.id()?)));
        self.texts.extend(synchroniser.recall_all(bases)?);
        for repository in &work.repositories {
            let read = synchroniser.admit(repository).and_then(|history| {
                let (base, state) = (
                    &repository.base,
                    repository.state.as_ref().map_err(Clone::clone)?,
                );
                let delta = base.delta(state);
                let mut tips: BTreeSet<_> = delta.refs.values().filter_map(|it| it.1).collect();
                tips.extend(state.commit());
                let commits = inspect::commits(&history.git, &tips, &base.tips())?;
                Ok((delta, commits))
            });
            match read {
                Ok((delta, commits)) => {
                    let (rules, original, mut places) =
                        (&synchroniser.rules, &synchroniser.original, HashMap::new());
                    self.add_commits(&repository.path, commits.iter(), |change| {
                        let path = repository.path.join(&change.path);
                        rules.held.includes(&path)
                            || (change.before.is_none()
                                && rules.keeps_out(original, &path, &mut places))
                    });
                    self.add_refs(&delta, repository.base.head.branch());
                    self.is_git_changed = true;
                }
                Err(error) => self.unreadable.push(error),
            }
        }
        self.left_behind.clone_from(&work.ignored);
        Ok(())
    }

    fn add_file(
        &mut self,
        original: &Original,
        path: &RelPath,
        step: Step,
        text: impl FnOnce() -> Option<Vec<u8>>,
    ) {
        let step = (file_only(step.0), file_only(step.1));
        if step.0 == step.1 {
            return;
        }
        let leads_out = || {
            let destination = original
                .path(&path.parent())
                .join(paths::from_bytes(&text()?));
            let inside = original.relative(&paths::resolve(&destination));
            Some(inside.is_none_or(|it| !it.is_root() && !it.is_plain()))
        };
        if unasked::includes(path.as_path())
            || (matches!(step.1, Some(Version::Link(_))) && leads_out() == Some(true))
        {
            self.review.insert(path.clone());
        }
        self.files.insert(path.clone(), step);
    }

    fn add_commits<'a>(
        &mut self,
        repository: &RelPath,
        commits: impl Iterator<Item = &'a inspect::Commit>,
        mut needs_review: impl FnMut(&inspect::FileChange) -> bool,
    ) {
        for commit in commits {
            self.commits.push(Commit {
                id: commit.id.to_string(),
                subject: commit.subject.clone(),
            });
            let changes = commit
                .changes
                .iter()
                .filter(|it| unasked::includes(it.path.as_path()) || needs_review(it));
            self.review
                .extend(changes.map(|it| repository.join(&it.path)));
        }
    }

    fn add_refs(&mut self, delta: &Delta, checked_out: Option<&String>) {
        let has_commits = !self.commits.is_empty();
        let names = delta
            .refs
            .keys()
            .filter(|name| !has_commits || Some(*name) != checked_out);
        self.refs.extend(names.cloned());
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && !self.is_git_changed
    }

    /// Such as "3 files changed, 1 commit".
    pub fn summary(&self) -> Option<String> {
        let count = |number: usize, what: &str| match number {
            0 => None,
            1 => Some(format!("1 {what}")),
            _ => Some(format!("{number} {what}s")),
        };
        let refs = self
            .refs
            .iter()
            .map(|name| crate::text::printable(short_name(name)));
        let parts = [
            count(self.files.len(), "file").map(|it| it + " changed"),
            count(self.commits.len(), "commit"),
            match self.refs.len() {
                1 | 2 => Some(format!(
                    "{} changed",
                    refs.collect::<Vec<_>>().join(" and ")
                )),
                number => count(number, "ref").map(|it| it + " changed"),
            },
        ];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        if parts.is_empty() {
            self.is_git_changed
                .then(|| "git's index, HEAD or stash changed".into())
        } else {
            Some(parts.join(", "))
        }
    }

    pub fn review_notice(&self) -> Option<String> {
        (!self.review.is_empty()).then(|| {
            format!("review these, which tools on this machine act on unasked or which lead outside: {}", some_of(&self.review))
        })
    }

    /// The changes to files as `git diff` shows them, in a `format` such as `--patch`. Binary files
    /// and those over 4 MiB are named.
    pub fn render(&self, original: &Original, format: &str) -> Result<Vec<u8>> {
        if self.files.is_empty() {
            return Ok(Vec::new());
        }
        let steps = self.files.iter().chain(
            self.interleaved
                .iter()
                .flat_map(|(path, steps)| steps.iter().map(move |it| (path, it))),
        );
        let versions = steps
            .flat_map(|(path, step)| [step.0, step.1].map(|it| Some((path, it?.id()?))))
            .flatten();
        let mut texts = recall_recorded(
            original,
            versions.filter(|(_, id)| !self.texts.contains_key(id)),
        )?;
        texts.extend(self.texts.clone());
        let (mut before, mut after) = (Files::new(), Files::new());
        for (path, (first, last)) in &self.files {
            // The last version less the session's own changes, so that the user's do not show.
            let without = self.interleaved.get(path).and_then(|steps| {
                take_back(original.git().ok()?, steps, *last, &mut texts).ok()?
            });
            before.extend(
                without
                    .map_or(*first, |it| it.0)
                    .map(|it| (path.clone(), it)),
            );
            after.extend(last.map(|it| (path.clone(), it)));
        }
        let scratch = Scratch::new(original, &[("before", &before), ("after", &after)], &texts)?;
        let fixed = [
            "-c",
            "core.quotepath=false",
            "diff-tree",
            "-r",
            "--find-renames",
        ];
        scratch
            .git
            .run([&fixed[..], &[format, "before", "after"]].concat())
    }
}

impl Synchroniser {
    /// Adds the work that is only in the copy, with the new files that git ignores if `ignored`.
    pub fn add_to(&mut self, diff: &mut Diff, ignored: bool) -> Result<()> {
        let _turn = self.original.storage.lock()?;
        let mut work = self.survey(false)?;
        if ignored {
            self.include_ignored(&mut work)?;
        }
        diff.add_work(self, &work)
    }
}

/// Those of `commits` that a step brought, and that the host did not have before it.
fn made_by_session(commits: &[inspect::Commit], steps: &[&GitStep]) -> BTreeSet<Id> {
    let mut unseen: HashMap<_, _> = commits.iter().map(|it| (it.id, &it.parents)).collect();
    let mut reach = |mut tips: Vec<Id>| {
        let mut reached = Vec::new();
        while let Some(id) = tips.pop() {
            if let Some(parents) = unseen.remove(&id) {
                tips.extend(parents);
                reached.push(id);
            }
        }
        reached
    };
    let mut made = BTreeSet::new();
    for step in steps {
        reach(step.known.iter().copied().collect());
        made.extend(reach(step.delta.new_tips().into_iter().collect()));
    }
    made
}

/// The texts of versions in a record. What git had is not in the store, so it is asked for those.
pub(super) fn recall_recorded<'a>(
    original: &Original,
    wanted: impl Iterator<Item = (&'a RelPath, Id)>,
) -> Result<HashMap<Id, Vec<u8>>> {
    let mut roots = HashMap::new();
    recall(
        original,
        wanted,
        |path| {
            let has_git = |dir: &RelPath| {
                original
                    .tree
                    .stat(&dir.join(".git"))
                    .is_ok_and(|it| it.is_some())
            };
            let root = roots
                .entry(path.parent())
                .or_insert_with(|| path.ancestors().rev().map(RelPath::new).find(has_git));
            root.clone()
        },
        |root| {
            Some(
                HostRepository::open(original, &original.path(root))
                    .ok()??
                    .git,
            )
        },
    )
}

/// Each text from the store, or else from the git of the repository that its path is in.
pub(super) fn recall<'a>(
    original: &Original,
    wanted: impl Iterator<Item = (&'a RelPath, Id)>,
    mut repository_of: impl FnMut(&RelPath) -> Option<RelPath>,
    git_of: impl Fn(&RelPath) -> Option<Git>,
) -> Result<HashMap<Id, Vec<u8>>> {
    let (mut texts, mut in_git) = (HashMap::new(), BTreeMap::<_, BTreeSet<_>>::new());
    for (path, id) in wanted {
        if let Some(text) = original.contents.read(id) {
            texts.insert(id, text);
        } else if let Some(root) = repository_of(path) {
            in_git.entry(root).or_default().insert(id);
        }
    }
    for (root, ids) in in_git {
        if let Some(git) = git_of(&root) {
            texts.extend(read_blobs(&git, &ids, TEXT_LIMIT)?);
        }
    }
    Ok(texts)
}
