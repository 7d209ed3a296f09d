//! The one way in which a session, `apply` or `undo` changes the user's directory. Whatever is
//! replaced is recorded first, and kept.

use std::collections::BTreeSet;

use super::{
    Original, RelPath, Side, Version,
    baseline::Baseline,
    contents::move_out,
    files::write::{Keep, Outcome, Source, Write, Writer, aside_path},
    git::{
        HostRepository, WorkTree,
        state::{Delta, GitState, Head},
    },
    git::{inspect, state::Staged},
    journal::{Entry, GitStep, Journal},
    rules::{Remembered, is_ignore_file, read_ignores},
    tree::Tree,
    version::parse_id,
    version::{HashKind, Id, TEXT_LIMIT, blob_id, changed},
};
use crate::error::{Error, Result};

pub struct HostWriter<'a> {
    pub original: &'a Original,
    pub journal: &'a mut Journal,
    pub remembered: &'a mut Remembered,
}

fn writer<'a>(
    original: &'a Original,
    from: &'a dyn Tree,
    hash: HashKind,
    session: &str,
) -> Writer<'a> {
    let aside = original.storage.kept().join(session);
    Writer {
        flush: true,
        ..Writer::new(&*original.tree, from, &original.contents, hash, aside)
    }
}

/// After a kill in the middle of a batch, keeps the user's files that it had just replaced, and
/// corrects the record. The caller has the workspace's lock.
pub fn recover(original: &Original, journal: &mut Journal) -> Result<()> {
    if journal.unconfirmed.is_empty() {
        return Ok(());
    }
    let (tree, hash) = (&*original.tree, journal.hash());
    writer(original, tree, hash, &journal.session).recover()?;
    let mut unwritten = Vec::new();
    for (path, (before, after)) in &journal.unconfirmed {
        let now = tree
            .stat(path)?
            .map(|stat| Version::read(tree, path, &stat, hash));
        // Between a file and a directory, there is nothing for a moment.
        let is_between = |now: &Option<_>| {
            now.is_none() && [*before, *after].contains(&Some(Version::Directory))
        };
        let now = now
            .transpose()
            .ok()
            .filter(|now| now == before || is_between(now));
        unwritten.extend(now.map(|now| (path.clone(), now)));
    }
    journal.record(Entry::Written(unwritten))
}

impl HostWriter<'_> {
    /// `batch` is sorted by path, and `from` has its files. With `all_or_none`, a file that cannot
    /// be staged is an error, and nothing has changed.
    pub fn files(
        &mut self,
        from: &dyn Tree,
        hash: HashKind,
        batch: &mut [Write],
        all_or_none: bool,
    ) -> Result<Vec<Outcome>> {
        if batch.is_empty() {
            return Ok(Vec::new());
        }
        let original = self.original;
        recover(original, self.journal)?;
        for write in batch.iter_mut() {
            let is_users = self.journal.is_users(&write.path, write.old);
            write.keep = if is_users {
                Keep::ForUndo
            } else {
                Keep::Nothing
            };
            if is_ignore_file(&write.path) {
                self.note_ignores(from, hash, write)?;
            }
        }
        let writer = writer(original, from, hash, &self.journal.session);
        let staged = writer.stage(batch)?;
        if let Some((path, cause)) = staged.failure().filter(|_| all_or_none) {
            return Err(
                std::io::Error::new(cause.kind(), format!("cannot write {path}: {cause}")).into(),
            );
        }
        let steps = batch.iter().map(|it| (it.path.clone(), (it.old, it.new)));
        self.journal.record(Entry::Files(steps.collect()))?;
        let outcomes = staged.commit();
        let failed = batch
            .iter()
            .zip(&outcomes)
            .filter(|(_, outcome)| outcome.is_err());
        // Without this, the next writer finds out.
        let _ = self.journal.record(Entry::Written(
            failed.map(|(it, _)| (it.path.clone(), it.old)).collect(),
        ));
        Ok(outcomes)
    }

    /// Remembers what the new ignore file would let in, and fixes its text so that no other is written.
    fn note_ignores(&mut self, from: &dyn Tree, hash: HashKind, write: &mut Write) -> Result<()> {
        let text = match (&write.source, write.new) {
            (Source::Bytes(text), Some(Version::File { .. })) => text.clone(),
            (Source::Other(_), Some(Version::File { id, .. })) => {
                let text = from.read(&write.path, TEXT_LIMIT).unwrap_or_default();
                // If it has changed the write fails, and if it is huge it counts as empty.
                if blob_id(hash, &text)? == id {
                    write.source = Source::Bytes(text.clone());
                    text
                } else if from
                    .stat(&write.path)?
                    .is_some_and(|it| it.stamp.size > TEXT_LIMIT)
                {
                    Vec::new()
                } else {
                    return Err(changed().into());
                }
            }
            // `undo` puts back the user's own.
            (Source::Contents, _) => return Ok(()),
            _ => Vec::new(),
        };
        let (original, dir) = (self.original, write.path.parent());
        let before = read_ignores(&*original.tree, &dir);
        self.remembered
            .update(original, |it| it.note_edit(&dir, &before, &text))
    }

    /// Moves the git directory of the repository at `path` to the store.
    pub fn remove_repository(&mut self, path: &RelPath) -> Result<()> {
        let (git_dir, kept) = (path.join(".git"), self.original.storage.kept());
        let place = aside_path(&kept.join(&self.journal.session), &git_dir);
        let inside = place.strip_prefix(&kept).unwrap_or(&place);
        self.journal
            .record(Entry::Removal(path.clone(), inside.into()))?;
        Ok(move_out(&*self.original.tree, &git_dir, &place)?)
    }

    /// Makes an empty repository for one that an agent made.
    pub fn create_repository(&mut self, path: &RelPath, hash: HashKind) -> Result<HostRepository> {
        self.remembered
            .update(self.original, |it| it.note_repository(path))?;
        let repository = HostRepository::create(self.original, path, hash)?;
        self.journal.record(Entry::Repository(path.clone()))?;
        Ok(repository)
    }

    /// Takes the repository at `path`, which has the objects, from `state` to `target`. If that fails
    /// part of the way, `state` is where it got to.
    pub fn git(
        &mut self,
        (path, host): (&RelPath, &HostRepository),
        baseline: &Baseline,
        state: &mut GitState,
        target: &GitState,
        known: BTreeSet<Id>,
    ) -> Result<()> {
        let delta = state.delta(target);
        if delta.is_empty() {
            return Ok(());
        }
        let mut lost = self.lost_tips(path, host, &delta, target)?;
        lost.extend(self.lost_staged(path, host, state, &delta)?);
        host.pin(&self.journal.session, &lost)?;
        self.record(path, state, target, delta.clone(), known)?;
        let files = WorkTree {
            tree: &*self.original.tree,
            root: path,
            side: Side::Host,
            baseline,
        };
        // In git's own order: in between, the new commit's changes look staged, and not reverted.
        let mut write = || {
            if !delta.index.is_empty() {
                host.write_index(&target.index, files)?;
                state.index = target.index.clone();
            }
            host.write_refs(
                &delta.refs,
                &format!("ramekin: session {}", self.journal.session),
            )?;
            state.refs.clone_from(&target.refs);
            host.write_rest(&delta)?;
            *state = target.clone();
            Ok(())
        };
        write().or_else(|error: Error| {
            self.record(path, target, state, target.delta(state), BTreeSet::new())
                .and(Err(error))
        })
    }

    fn record(
        &mut self,
        path: &RelPath,
        from: &GitState,
        to: &GitState,
        delta: Delta,
        mut known: BTreeSet<Id>,
    ) -> Result<()> {
        known.retain(|id| self.journal.git.iter().all(|step| !step.known.contains(id)));
        self.journal.record(Entry::Git(GitStep {
            repository: path.clone(),
            delta: delta.into(),
            commits: (from.commit(), to.commit()),
            known,
        }))
    }

    /// What this session has done to the repository at `path` so far.
    fn deltas(&self, path: &RelPath) -> impl Iterator<Item = &Delta> {
        let steps = self.journal.git.iter();
        steps
            .filter(move |step| step.repository == *path)
            .map(|step| &*step.delta)
    }

    /// A tree of what the user had staged and not committed, where `delta` replaces it.
    fn lost_staged(
        &self,
        path: &RelPath,
        host: &HostRepository,
        state: &GitState,
        delta: &Delta,
    ) -> Result<Option<Id>> {
        let replaced = delta
            .index
            .values()
            .filter_map(|(before, _)| before.as_ref());
        let mut replaced: BTreeSet<_> = replaced.flat_map(Staged::objects).collect();
        for own in self.deltas(path).flat_map(Delta::staged_objects) {
            replaced.remove(&own);
        }
        if replaced.is_empty() {
            return Ok(None);
        }
        let staged = inspect::staged(
            &host.git,
            state.commit().unwrap_or(Id::empty_tree(host.hash)),
        )?;
        let lost: BTreeSet<_> = staged.iter().filter_map(|it| Some(it.after?.1)).collect();
        let entries: Vec<_> = lost
            .intersection(&replaced)
            .map(|id| format!("100644 blob {id}\t{id}\n"))
            .collect();
        if entries.is_empty() {
            return Ok(None);
        }
        let tree = host
            .git
            .feed(["mktree", "--missing"], entries.concat().as_bytes())?;
        Ok(parse_id(tree.trim_ascii()))
    }

    /// The commits that `delta` leaves unreachable, or may. The user's may lie below the agent's.
    fn lost_tips(
        &self,
        path: &RelPath,
        host: &HostRepository,
        delta: &Delta,
        target: &GitState,
    ) -> Result<BTreeSet<Id>> {
        let mut moves: Vec<_> = delta.refs.values().copied().collect();
        if let Some((Head::Detached(id), _)) = delta.head {
            moves.push((Some(id), target.commit()));
        }
        let mut lost = BTreeSet::new();
        for (before, after) in moves {
            if let Some(before) = before
                && !after.map_or(Ok(false), |after| host.is_ancestor(before, after))?
            {
                lost.insert(before);
            }
        }
        if let Some((old, new)) = &delta.stash {
            let own: BTreeSet<_> = self.deltas(path).flat_map(Delta::new_tips).collect();
            lost.extend(
                old.iter()
                    .filter(|it| !new.contains(it) && !own.contains(&it.id))
                    .map(|it| it.id),
            );
        }
        Ok(lost)
    }
}
