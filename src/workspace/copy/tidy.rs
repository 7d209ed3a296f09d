//! Removing what is no longer needed: old records, the file versions that only they kept, and spare
//! copies. Work that exists nowhere else is never removed.

use std::{collections::HashSet, path::PathBuf};

use super::{
    Journal, Original, Status, Storage, Version, WorkspaceCopy, baseline::Baseline,
    contents::Contents, git::HostRepository, pool::has_own_work,
};
use crate::{error::Result, store, workspace::paths};

/// How many of a workspace's sessions can be undone.
const KEPT_JOURNALS: usize = 20;

/// How many idle copies wait for sessions that run side by side.
const KEPT_COPIES: usize = 4;

/// Call this when a session, `apply` or `undo` has ended.
pub fn after_session(original: &Original) -> Result<()> {
    let storage = &original.storage;
    let journals = Journal::list(storage);
    let in_use: Vec<_> = WorkspaceCopy::all(storage)
        .0
        .into_iter()
        .filter(WorkspaceCopy::has_work)
        .collect();
    let mut old: Vec<_> = journals
        .iter()
        .rev()
        .skip(KEPT_JOURNALS)
        .map(|(session, _)| session)
        .collect();
    old.retain(|session| in_use.iter().all(|copy| copy.session() != *session));
    for session in &old {
        let journal = Journal::open(storage, session);
        for path in journal.iter().flat_map(|it| it.net_git().into_keys()) {
            if let Ok(Some(repository)) = HostRepository::open(original, &original.path(path)) {
                repository.unpin(session)?;
            }
        }
        forget(storage, session)?;
    }
    if !old.is_empty() {
        sweep_contents(storage)?;
    }
    spare_copies(storage, KEPT_COPIES, true).map(drop)
}

/// Drops the record of a session whose changes were ramekin's own.
pub fn forget(storage: &Storage, session: &str) -> Result<()> {
    Ok(store::optional(fs_err::remove_file(storage.journals().join(session))).map(drop)?)
}

/// Removes the file versions that no record and no copy needs.
pub fn sweep_contents(storage: &Storage) -> Result<()> {
    if !storage.contents().exists() {
        return Ok(());
    }
    let _turn = storage.lock()?;
    let mut wanted = HashSet::new();
    for (session, _) in Journal::list(storage) {
        let steps = Journal::open(storage, &session)?
            .files
            .into_values()
            .flatten();
        wanted.extend(
            steps
                .flat_map(|(before, after)| [before, after])
                .flatten()
                .filter_map(Version::id),
        );
    }
    for dir in paths::children(&storage.copies()) {
        let baseline = Baseline::open(&WorkspaceCopy::baseline_in(&dir))?;
        wanted.extend(baseline.files().filter_map(|(_, it)| it.version.id()));
    }
    Contents::new(storage).retain(&wanted)
}

/// The idle copies that can be made again, apart from the latest `kept`, and what is left of copies
/// that were half removed. With `remove`, they are gone when this returns.
pub fn spare_copies(storage: &Storage, kept: usize, remove: bool) -> Result<Vec<PathBuf>> {
    if !storage.copies().exists() {
        return Ok(Vec::new());
    }
    let turn = storage.lock_pool()?;
    let mut spare = paths::children(&storage.copies());
    spare.retain(|dir| !WorkspaceCopy::has_record(dir));
    let (copies, _) = WorkspaceCopy::all(storage);
    for copy in copies
        .iter()
        .rev()
        .filter(|it| it.record.status == Status::Idle)
        .skip(kept)
    {
        if !has_own_work(copy) && !copy.is_in_use()? {
            spare.push(copy.dir.clone());
            if remove {
                copy.forget()?;
            }
        }
    }
    if remove && spare.len() == paths::children(&storage.copies()).len() {
        store::remove_tree(&storage.history())?;
    }
    drop(turn);
    if remove {
        spare.iter().try_for_each(|dir| store::remove_tree(dir))?;
    }
    Ok(spare)
}
