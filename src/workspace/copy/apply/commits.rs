//! Joining a session's commits to the user's, with git's own merge.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use crate::{
    error::{Kind, Result},
    workspace::{
        copy::{
            Original, RelPath, Side, Synchroniser, changes,
            files::{
                decide::Observed,
                merge::merge,
                write::{Keep, Source, Write, Writer},
            },
            git::{
                history::{History, read_blobs},
                inspect,
                state::{Index, Staged},
            },
            scratch::merge_commits,
            sync::pair::Pair,
            tree::LocalTree,
            version::{Id, TEXT_LIMIT, file_only, parse_id},
        },
        git::{Git, line},
    },
};

pub enum Joined {
    At(Id),
    Conflict(BTreeSet<RelPath>),
}

/// git with both sides' objects, which writes new ones to the copy's history.
pub struct Joiner<'a> {
    git: Git,
    pair: &'a Pair,
}

impl<'a> Joiner<'a> {
    pub fn new(original: &Original, pair: &'a Pair, history: &History) -> Result<Self> {
        history.use_attributes(original, &pair.path)?;
        Ok(Self {
            git: history.git.borrowing(&[&pair.host.objects()]),
            pair,
        })
    }

    /// Whether `commit` is `tip` or comes before it. No commit at all comes before anything.
    pub fn contains(&self, tip: Option<Id>, commit: Option<Id>) -> Result<bool> {
        let Some((tip, commit)) = tip.zip(commit) else {
            return Ok(commit.is_none());
        };
        let (tip, commit) = (tip.to_string(), commit.to_string());
        Ok(self
            .git
            .ask(["merge-base", "--is-ancestor", &commit, &tip])?
            .is_some())
    }

    /// Where the user's branch goes from `ours`, for a session that went from `start` to `tip`.
    pub fn join(
        &self,
        start: Option<Id>,
        ours: Option<Id>,
        tip: Id,
        fetched: &BTreeSet<Id>,
        session: &str,
    ) -> Result<Joined> {
        let Some(ours) = ours.filter(|it| Some(*it) != start && *it != tip) else {
            return Ok(Joined::At(tip));
        };
        let builds_on_start = self.contains(Some(tip), start)?;
        if builds_on_start && self.contains(Some(ours), Some(tip))? {
            return Ok(Joined::At(ours));
        }
        if self.contains(Some(tip), Some(ours))? && self.contains(Some(ours), start)? {
            return Ok(Joined::At(tip));
        }
        let mut known: BTreeSet<_> = start.into_iter().chain([ours]).collect();
        let commits = inspect::commits(&self.git, &[tip].into(), &known)?;
        known.extend(fetched.iter().chain(&self.pair.on_host.tips()));
        // Those that others may have must keep their ids, which only a merge allows.
        let is_private = inspect::commits(&self.git, &[tip].into(), &known)?.len() == commits.len();
        if is_private && !builds_on_start {
            let changed = inspect::differences(&self.git, start, tip)?
                .into_iter()
                .map(|it| it.path);
            return Ok(Joined::Conflict(
                changed
                    .chain([RelPath::from(
                        "(the session rewrote commits, and your branch has moved)",
                    )])
                    .collect(),
            ));
        }
        if is_private
            && commits.iter().all(|it| it.parents.len() == 1)
            && let Some(to) = self.replay(ours, &commits)?
        {
            return Ok(Joined::At(to));
        }
        let (tree, conflicts) = merge_commits(&self.git, &ours.to_string(), &tip.to_string())?;
        if !conflicts.is_empty() {
            return Ok(Joined::Conflict(conflicts));
        }
        let message = format!("Merge the work of session {session}");
        Ok(Joined::At(new_commit(
            &self.git,
            &self.pair.host.git,
            tree,
            &[ours, tip],
            &message,
        )?))
    }

    /// Makes `commits` again on top of `onto`, unless one of them conflicts.
    fn replay(&self, mut onto: Id, commits: &[inspect::Commit]) -> Result<Option<Id>> {
        for commit in commits {
            let (id, parent) = (commit.id.to_string(), commit.parents[0].to_string());
            let base_tree = self.git.run(["rev-parse", &format!("{onto}^{{tree}}")])?;
            // With the same parent as the commit, so that git takes that for the base.
            let sibling =
                self.git
                    .run(["commit-tree", "-m", "", "-p", &parent, &line(&base_tree)])?;
            let (tree, conflicts) = merge_commits(&self.git, &line(&sibling), &id)?;
            if !conflicts.is_empty() {
                return Ok(None);
            }
            // As in a rebase, a commit whose changes are there already is dropped.
            if parse_id(&base_tree) == Some(tree) && !commit.changes.is_empty() {
                continue;
            }
            let text = self.git.run(["cat-file", "commit", &id])?;
            let (headers, message) = text.split_once_str("\n\n").unwrap_or((&text, b""));
            let is_kept = |row: &&[u8]| {
                ["author ", "committer ", "encoding "]
                    .iter()
                    .any(|it| row.starts_with(it.as_bytes()))
            };
            let kept = bstr::join("\n", headers.lines().filter(is_kept));
            let text = [
                format!("tree {tree}\nparent {onto}\n").as_bytes(),
                &kept,
                b"\n\n",
                message,
            ]
            .concat();
            onto = write_commit(&self.git, &text)?;
        }
        Ok(Some(onto))
    }

    /// Makes `index` agree with a HEAD that moves to `to`. What the user has staged stays on top of
    /// that, where it merges. `inside` is the session's index.
    pub fn move_index(
        &self,
        index: &mut Index,
        from: Option<Id>,
        to: Id,
        inside: &Index,
    ) -> Result<()> {
        for change in inspect::differences(&self.git, from, to)? {
            let entry = index.get(&change.path);
            let mut marks = entry.map(Staged::marks).unwrap_or_default();
            marks.skip_worktree |= entry.is_none()
                && self.pair.on_host.is_sparse
                && inside
                    .get(&change.path)
                    .is_some_and(|it| it.marks().skip_worktree);
            let mut blob = change.after;
            if let (Some(base), Some(ours), Some(theirs)) =
                (change.before, entry.and_then(Staged::blob), change.after)
                && ours != base
            {
                let texts = read_blobs(&self.git, &[base.1, ours.1, theirs.1].into(), TEXT_LIMIT)?;
                if let [Some(base), Some(ours), Some(new)] =
                    [base.1, ours.1, theirs.1].map(|it| texts.get(&it))
                    && let Some(text) = merge(&self.git, base, ours, new)?
                {
                    let id = self.git.feed(["hash-object", "-w", "--stdin"], &text)?;
                    blob = parse_id(&id).map(|id| (theirs.0, id));
                }
            }
            changes::set(index, &change.path, blob.map(|it| Staged::Entry(it, marks)));
        }
        Ok(())
    }
}

/// A commit by the user whom `host` knows.
fn new_commit(git: &Git, host: &Git, tree: Id, parents: &[Id], message: &str) -> Result<Id> {
    let who = match host.ask(["var", "GIT_COMMITTER_IDENT"])? {
        Some(who) => who,
        None => format!(
            "ramekin <ramekin@localhost> {} +0000",
            jiff::Timestamp::now().as_second()
        ),
    };
    let parents: Vec<_> = parents.iter().map(|id| format!("parent {id}\n")).collect();
    let text = format!(
        "tree {tree}\n{}author {who}\ncommitter {who}\n\n{message}\n",
        parents.concat()
    );
    write_commit(git, text.as_bytes())
}

fn write_commit(git: &Git, text: &[u8]) -> Result<Id> {
    id_from(&git.feed(["hash-object", "-t", "commit", "-w", "--stdin"], text)?)
}

fn id_from(output: &[u8]) -> Result<Id> {
    parse_id(output).ok_or_else(|| Kind::Io.error(format!("git gave `{}` for an id", line(output))))
}

impl Synchroniser {
    /// `tip`, or if `files` differ from it, a commit of them on top. It is made in the user's
    /// repository, with its line endings and git-lfs.
    pub(super) fn commit_files(
        &self,
        pair: &Pair,
        tip: Option<Id>,
        files: &[Observed],
    ) -> Result<Option<Id>> {
        let files: Vec<_> = files
            .iter()
            .filter(|it| file_only(it.base).or(file_only(it.now.copy)).is_some())
            .collect();
        if files.is_empty() {
            return Ok(tip);
        }
        let scratch = tempfile::tempdir_in(&self.copy.dir)?;
        let root = scratch.path().join("tree");
        let work_tree = root.join(pair.path.as_path());
        fs_err::create_dir_all(&work_tree)?;
        let tree = LocalTree::open(&root)?;
        let writer = Writer {
            is_private: true,
            ..Writer::new(
                &tree,
                self.trees()[Side::Copy],
                &self.original.contents,
                self.baseline.hash(),
                self.aside(),
            )
        };
        let write = |it: &&Observed| Write {
            path: it.path.clone(),
            old: None,
            old_stamp: None,
            new: file_only(it.now.copy),
            source: Source::Other(None),
            keep: Keep::Nothing,
            is_in_git: true,
        };
        let batch: Vec<_> = files.iter().map(write).collect();
        writer
            .stage(&batch)?
            .commit()
            .into_iter()
            .try_for_each(|it| it.map(drop))?;

        let git = (pair.host.git.without_filters()?)
            .with("GIT_INDEX_FILE", scratch.path().join("index"))
            .with("GIT_WORK_TREE", &work_tree)
            .in_directory(&work_tree);
        let plain = ["-c", "core.sparseCheckout=false"];
        let run = |arguments: &[&str], input: &[u8]| git.feed(plain.iter().chain(arguments), input);
        run(
            &[
                "read-tree",
                &tip.map_or("--empty".into(), |id| id.to_string()),
            ],
            b"",
        )?;
        let before = run(&["write-tree", "--missing-ok"], b"")?;
        for (is_removal, options) in [
            (true, &["--force-remove"][..]),
            (false, &["--add", "--replace"]),
        ] {
            let paths = batch
                .iter()
                .filter(|it| it.new.is_none() == is_removal)
                .filter_map(|it| it.path.strip(&pair.path));
            run(
                &[&["update-index"], options, &["-z", "--stdin"]].concat(),
                &bstr::join("\0", paths),
            )?;
        }
        let after = run(&["write-tree", "--missing-ok"], b"")?;
        if after == before {
            return Ok(tip);
        }
        let message = format!("Uncommitted work of session {}", self.copy.session());
        new_commit(&git, &git, id_from(&after)?, &Vec::from_iter(tip), &message).map(Some)
    }
}
