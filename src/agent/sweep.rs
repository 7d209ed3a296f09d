//! Clearing out config that an agent wrote for itself.
//!
//! Where the user has no file of some name, nothing is mounted there and the agent can make one. Left
//! alone, it would steer later sessions or shadow what the user adds. It becomes a proposal instead.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::state::State;
use crate::{
    config::agent::{Directory, Entry, EntryKind, document},
    error::Result,
    store,
};

/// Past these, what is left is a tool's output and not config that anyone would review.
const MAX_DEPTH: usize = 8;
const MAX_FILES: usize = 2000;

/// Moves the agent's own config files to the outbox. If no other session is running, it also removes
/// all that is left under config's names; otherwise those may be that session's mount points.
pub(super) fn sweep(
    state: &State,
    directory: &Directory,
    outbox: Option<&State>,
    alone: bool,
) -> Result<()> {
    for item in state.dir.entries()? {
        let item = item?;
        let name = PathBuf::from(item.file_name());
        let Some(entry) = directory.entry(&name) else {
            continue;
        };
        if let Some(outbox) = outbox.filter(|_| entry.kind == EntryKind::Config) {
            let mut budget = MAX_FILES;
            propose(state, outbox, entry, &name, &mut budget);
        }
        let Ok(left) = state.dir.symlink_metadata(&name) else {
            continue;
        };
        let is_mount_point = left.is_dir() || left.is_file() && left.len() == 0;
        if alone && left.is_dir() {
            store::remove_tree(&state.path.join(&name))?;
        } else if alone || !is_mount_point && entry.scratch.is_empty() {
            state.remove_file(&name)?;
        }
    }
    Ok(())
}

/// What cannot be moved is left for the caller to remove.
fn propose(state: &State, outbox: &State, entry: &Entry, path: &Path, budget: &mut usize) {
    let within: PathBuf = path.iter().skip(1).collect();
    let is_scratch = entry.scratch.contains(&format!("/{}", within.display()));
    if is_scratch || *budget == 0 || path.iter().count() > MAX_DEPTH {
        return;
    }
    *budget -= 1;
    if state
        .dir
        .symlink_metadata(path)
        .is_ok_and(|found| found.is_dir())
    {
        for item in state.dir.read_dir(path).into_iter().flatten().flatten() {
            propose(state, outbox, entry, &path.join(item.file_name()), budget);
        }
    } else if state
        .read(path)
        .is_ok_and(|bytes| is_worth_review(entry, path, &bytes))
    {
        let parent = path.parent().unwrap_or(path);
        let _ = outbox.dir.create_dir_all(parent);
        let _ = state.dir.rename(path, &outbox.dir, path);
    }
}

fn is_worth_review(entry: &Entry, path: &Path, bytes: &[u8]) -> bool {
    match document::parse(path, bytes) {
        Some(settings) => has_more_than_scratch(&settings, "", &entry.scratch),
        None => !bytes.is_empty(),
    }
}

fn has_more_than_scratch(value: &Value, pointer: &str, scratch: &[String]) -> bool {
    let in_member =
        |(name, value)| has_more_than_scratch(value, &format!("{pointer}/{name}"), scratch);
    !scratch.iter().any(|listed| listed == pointer)
        && value
            .as_object()
            .is_none_or(|members| members.iter().any(in_member))
}
