//! Putting back what a session changed, and keeping what the user has changed since.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use super::{
    Journal, Original, RelPath, Version,
    baseline::Baseline,
    changes,
    diff::recall_recorded,
    files::{
        decide::merge_mode,
        merge::merge,
        write::{Keep, Source, Write},
    },
    git::{
        HostRepository,
        decide::merge_stash,
        state::{GitState, Head, short_name},
    },
    host_writer::{self, HostWriter},
    journal::{Entry, GitStep, Step},
    rules::Remembered,
    tree::Stat,
    version::{HashKind, Id, Known, TEXT_LIMIT, blob_id, file_only},
};
use crate::{
    error::{Kind, Result},
    text::printable,
    workspace::git::Git,
};

/// What an undo would do.
pub struct Undo {
    hash: HashKind,
    writes: Vec<Write>,
    repositories: Vec<(RelPath, HostRepository, GitState, GitState)>,
    /// The repositories that the session made, and that nobody has changed since.
    made: Vec<RelPath>,
    /// Those that it removed, and where they are now.
    removed: Vec<(RelPath, RelPath)>,
    /// What the user has changed since in a way that does not merge, and so stays as it is.
    pub left: Vec<String>,
}

impl Undo {
    /// With `paths`, only the files at or below them.
    pub fn plan(original: &Original, session: &str, paths: &[RelPath]) -> Result<Self> {
        let turn = original.storage.lock()?;
        let journal = &mut Journal::open(&original.storage, session)?;
        host_writer::recover(original, journal)?;
        drop(turn);
        let is_named =
            |path: &RelPath| paths.is_empty() || paths.iter().any(|it| path.is_within(it));
        if let Some(path) = paths
            .iter()
            .find(|it| !journal.files.keys().any(|path| path.is_within(it)))
        {
            return Err(Kind::Usage
                .error(format!("session {} did not change {path}", journal.session))
                .hint(format!(
                    "`ramekin diff {} --stat` lists what it changed",
                    journal.session
                )));
        }
        let hash = journal.hash();
        let mut undo = Self {
            hash,
            writes: Vec::new(),
            repositories: Vec::new(),
            made: Vec::new(),
            removed: Vec::new(),
            left: Vec::new(),
        };
        let mut listings = Listings {
            original,
            by_directory: HashMap::new(),
        };
        let mut found = Vec::new();
        for (path, steps) in journal.files.iter().filter(|(path, _)| is_named(path)) {
            match listings
                .stat(path)
                .map(|it| Version::read(&*original.tree, path, &it, hash))
                .transpose()
            {
                Ok(now) => found.push((path, steps, now)),
                Err(_) => undo.left.push(path.to_string()),
            }
        }
        let edited = found
            .iter()
            .filter(|(_, steps, now)| steps.len() > 1 || steps.iter().any(|it| it.1 != *now));
        let versions = edited.flat_map(|(path, steps, _)| {
            steps
                .iter()
                .flat_map(|it| [it.0, it.1])
                .filter_map(|it| Some((*path, it?.id()?)))
        });
        let mut texts = recall_recorded(original, versions)?;
        for (path, steps, now) in found {
            if let Some(id) = now
                .and_then(Version::id)
                .filter(|_| steps.len() > 1 || steps[0].1 != now)
            {
                texts.extend(
                    original
                        .tree
                        .read(path, TEXT_LIMIT)
                        .ok()
                        .map(|text| (id, text)),
                );
            }
            let before = take_back(original.git()?, steps, now, &mut texts)?;
            let source = |new: Option<Version>| match new.and_then(Version::id) {
                Some(id) if !original.contents.has(id) && now.and_then(Version::id) != Some(id) => {
                    texts.get(&id).cloned().map(Source::Bytes)
                }
                _ => Some(Source::Contents),
            };
            match before.and_then(|Known(new)| Some((new, source(new)?))) {
                Some((new, _)) if new == now => {}
                Some((new, source)) => undo.writes.push(Write {
                    path: path.clone(),
                    old: now,
                    old_stamp: None,
                    new,
                    source,
                    keep: Keep::ForUndo,
                    is_in_git: false,
                }),
                None => undo.left.push(path.to_string()),
            }
        }
        if paths.is_empty() {
            undo.plan_git(original, journal)?;
        }
        Ok(undo)
    }

    fn plan_git(&mut self, original: &Original, journal: &Journal) -> Result<()> {
        let stepped = journal.git.iter().map(|step| &step.repository);
        for path in stepped
            .chain(&journal.repositories)
            .collect::<BTreeSet<_>>()
        {
            let Some(mut repository) = HostRepository::open(original, &original.path(path))? else {
                continue;
            };
            let host = repository.read()?;
            let (mut target, mut left) = (host.state.clone(), BTreeSet::new());
            for step in journal.git.iter().rev().filter(|it| it.repository == *path) {
                left.extend(take_back_git(&mut target, step));
            }
            refuse_if_left_on_other_branch(journal, path, &target)?;
            for name in &host.checked_out {
                if target.refs.get(name) != host.state.refs.get(name) {
                    changes::set(&mut target.refs, name, host.state.refs.get(name).copied());
                    left.insert(name.clone());
                }
            }
            self.left
                .extend(left.iter().map(|name| printable(short_name(name))));
            if journal.repositories.contains(path)
                && target.refs.is_empty()
                && target.index.is_empty()
            {
                self.made.push(path.clone());
            } else if target != host.state {
                self.repositories
                    .push((path.clone(), repository, host.state, target));
            }
        }
        let is_free = |(path, _): &&(RelPath, _)| {
            !journal.repositories.contains(path)
                && original
                    .tree
                    .stat(&path.join(".git"))
                    .is_ok_and(|it| it.is_none())
        };
        self.removed = journal.removals.iter().filter(is_free).cloned().collect();
        Ok(())
    }

    /// Each file and ref that changes, with a word for what happens to it.
    pub fn changes(&self) -> Vec<(&'static str, String)> {
        let word = |is_kept: bool| if is_kept { "restore" } else { "remove" };
        let files = self
            .writes
            .iter()
            .filter(|it| file_only(it.old).or(file_only(it.new)).is_some());
        let mut changes: Vec<_> = files
            .map(|it| (word(file_only(it.new).is_some()), it.path.to_string()))
            .collect();
        for (path, _, now, target) in &self.repositories {
            let delta = now.delta(target);
            let place = if path.is_root() {
                String::new()
            } else {
                format!(" in {path}")
            };
            changes.extend(
                delta
                    .refs
                    .iter()
                    .map(|(name, (_, new))| (word(new.is_some()), printable(name) + &place)),
            );
            let parts = [
                ("HEAD", delta.head.is_some()),
                ("the index", !delta.index.is_empty()),
                ("the stash", delta.stash.is_some()),
            ];
            changes.extend(
                parts
                    .iter()
                    .filter(|it| it.1)
                    .map(|it| (word(true), format!("{}{place}", it.0))),
            );
        }
        changes.extend(
            self.made
                .iter()
                .map(|it| (word(false), it.join(".git").to_string())),
        );
        changes.extend(
            self.removed
                .iter()
                .map(|it| (word(true), it.0.join(".git").to_string())),
        );
        changes
    }

    pub fn is_empty(&self) -> bool {
        self.writes.is_empty()
            && self.repositories.is_empty()
            && self.made.is_empty()
            && self.removed.is_empty()
    }

    /// Does it, recorded as `session`. What the user has changed since it was planned is added to `left`.
    pub fn perform(&mut self, original: &Original, session: &str) -> Result<()> {
        let _turn = original.storage.lock()?;
        let (mut journal, mut remembered) = (
            Journal::open(&original.storage, session)?,
            Remembered::load(original)?,
        );
        let mut writer = HostWriter {
            original,
            journal: &mut journal,
            remembered: &mut remembered,
        };
        for (path, repository, ..) in &self.repositories {
            if repository.is_index_locked() {
                return Err(Kind::Conflict
                    .error(format!("git is at work in {path}"))
                    .hint("let it finish, then undo again"));
            }
        }
        for path in &self.made {
            writer.remove_repository(path)?;
        }
        let outcomes = writer.files(&*original.tree, self.hash, &mut self.writes, true)?;
        let failed = self
            .writes
            .iter()
            .zip(outcomes)
            .filter(|(_, outcome)| outcome.is_err());
        self.left
            .extend(failed.map(|(write, _)| write.path.to_string()));
        for (path, repository, now, target) in &self.repositories {
            writer.git(
                (path, repository),
                &Baseline::empty()?,
                &mut now.clone(),
                target,
                now.tips(),
            )?;
        }
        for (path, place) in &self.removed {
            original.tree.create_dirs(path)?;
            fs_err::rename(
                original.storage.kept().join(place.as_path()),
                original.path(&path.join(".git")),
            )?;
            writer.journal.record(Entry::Repository(path.clone()))?;
        }
        Ok(())
    }
}

/// The files that a session's checkout replaced must not be put on the branch that it switched to.
fn refuse_if_left_on_other_branch(
    journal: &Journal,
    repository: &RelPath,
    target: &GitState,
) -> Result<()> {
    let switch = journal.net_git().remove(repository).and_then(|it| it.head);
    let Some((before, after)) = switch.filter(|(_, after)| target.head == *after) else {
        return Ok(());
    };
    let [before, after] = [before, after].map(|head| match head {
        Head::Branch(name) => printable(short_name(&name)),
        Head::Detached(id) => format!("{:.12}", id.to_string()),
    });
    Err(Kind::Conflict
        .error(format!("session {} switched from {before} to {after}, which has moved since, so nothing was undone", journal.session))
        .hint(format!("check out {before} first, or name the paths to undo")))
}

/// What a file that is at `now` would be without `steps`, or `None` if that cannot be told. `texts`
/// gains each merged version.
pub(super) fn take_back(
    git: &Git,
    steps: &[Step],
    mut now: Option<Version>,
    texts: &mut HashMap<Id, Vec<u8>>,
) -> Result<Option<Known>> {
    for (before, after) in steps.iter().rev().copied() {
        now = match (before, after, now) {
            _ if now == after || now == before => before,
            (
                Some(Version::File {
                    id: old,
                    mode: old_mode,
                }),
                Some(Version::File {
                    id: base,
                    mode: base_mode,
                }),
                Some(Version::File { id, mode }),
            ) => {
                let mode = merge_mode(base_mode, mode, old_mode, false);
                let id = match [base, id, old].map(|it| texts.get(&it)) {
                    _ if old == base || old == id => id,
                    _ if id == base => old,
                    [Some(base), Some(ours), Some(old)]
                        if let Some(text) = merge(git, base, ours, old)? =>
                    {
                        let merged = blob_id(id.kind(), &text)?;
                        texts.insert(merged, text);
                        merged
                    }
                    _ => return Ok(None),
                };
                Some(Version::File { id, mode })
            }
            _ => return Ok(None),
        };
    }
    Ok(Some(Known(now)))
}

/// Returns the refs that the user has moved since.
fn take_back_git(state: &mut GitState, step: &GitStep) -> Vec<String> {
    let delta = &step.delta;
    // HEAD and the index go with the commit that was checked out.
    let is_in_place = state.commit() == step.commits.1;
    if is_in_place {
        if let Some((before, _)) = delta
            .head
            .as_ref()
            .filter(|(_, after)| state.head == *after)
        {
            state.head = before.clone();
        }
        if !delta.index.is_empty() {
            changes::revert(Arc::make_mut(&mut state.index), &delta.index);
        }
        changes::revert(&mut state.operation, &delta.operation);
    }
    let checked_out = state.head.branch().filter(|_| !is_in_place).cloned();
    let checked_out: BTreeMap<_, _> = checked_out
        .and_then(|name| Some((name.clone(), *state.refs.get(&name)?)))
        .into_iter()
        .collect();
    let mut left = changes::revert(&mut state.refs, &delta.refs);
    // Moving a branch under a checkout would make its files look changed.
    for (name, id) in checked_out {
        if state.refs.insert(name.clone(), id) != Some(id) {
            left.push(name);
        }
    }
    changes::revert(&mut state.upstreams, &delta.upstreams);
    if let Some((before, after)) = &delta.stash {
        state.stash = merge_stash(after, &state.stash, before);
    }
    left
}

/// Looks paths up by their exact spelling, so that `a` is not taken for `A` where case is ignored.
struct Listings<'a> {
    original: &'a Original,
    by_directory: HashMap<RelPath, HashMap<Vec<u8>, Stat>>,
}

impl Listings<'_> {
    fn stat(&mut self, path: &RelPath) -> Option<Stat> {
        let dir = path.parent();
        if !self.by_directory.contains_key(&dir) {
            let exists = dir.is_root() || self.stat(&dir).is_some_and(|it| it.is_dir());
            let entries = exists.then(|| self.original.tree.list(&dir).ok()).flatten();
            self.by_directory
                .insert(dir.clone(), entries.into_iter().flatten().collect());
        }
        self.by_directory.get(&dir)?.get(path.name()).copied()
    }
}
