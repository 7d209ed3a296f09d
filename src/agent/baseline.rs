//! The user's config as a session found it, so that a proposal cannot undo a later change unnoticed.

use std::{
    collections::BTreeSet,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::{config::agent::Directory, error::Result, host::Host, store};

/// Names are listed on every launch, so only this many.
const MAX_NAMES: usize = 500;
const MAX_DEPTH: usize = 4;
const MAX_PROPOSALS: usize = 10_000;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Baseline {
    pub began: Timestamp,
    /// The definition that the session ran with, which later config cannot redirect.
    pub directory: Directory,
    pub on_host: PathBuf,
    /// The config files that the host had, relative to the directory.
    pub files: BTreeSet<String>,
}

impl Baseline {
    /// Notes that a session begins. If `joins_others`, an earlier one still runs, and since they share
    /// the outbox, that one's baseline must serve for both.
    pub(super) fn record(
        host: &Host,
        directory: &Directory,
        outbox: &Path,
        joins_others: bool,
    ) -> Result<()> {
        let mut baselines = Self::of(outbox);
        if joins_others && !baselines.is_empty() {
            return Ok(());
        }
        let proposals = WalkDir::new(outbox)
            .min_depth(1)
            .into_iter()
            .take(MAX_PROPOSALS);
        let in_use: BTreeSet<_> = proposals
            .flatten()
            .filter(|item| item.file_type().is_file())
            .filter_map(|item| fs_err::symlink_metadata(item.path()).ok())
            .filter_map(|found| Self::at(&baselines, written(&found)))
            .map(|baseline| baseline.began)
            .collect();
        baselines.retain(|baseline| in_use.contains(&baseline.began));
        baselines.push(Self::take(host, directory));
        store::write_json(&file(outbox), &baselines)
    }

    pub fn take(host: &Host, directory: &Directory) -> Self {
        let (began, on_host) = (Timestamp::now(), directory.on_host(host));
        let relative = |path: &Path| Some(path.strip_prefix(&on_host).ok()?.to_str()?.to_owned());
        let is_config = |name: String| directory.accepts_proposal(name.as_ref());
        let walk = WalkDir::new(&on_host).min_depth(1).max_depth(MAX_DEPTH);
        let files = walk
            .follow_links(true)
            .into_iter()
            .filter_entry(|item| relative(item.path()).is_some_and(is_config))
            .take(MAX_NAMES)
            .flatten()
            .filter(|item| item.file_type().is_file())
            .filter_map(|item| relative(item.path()))
            .collect();
        Self {
            began,
            directory: directory.clone(),
            on_host,
            files,
        }
    }

    /// The baselines of an outbox, oldest first. A damaged record must not stop a launch.
    pub fn of(outbox: &Path) -> Vec<Self> {
        let baselines = store::read_json(&file(outbox));
        baselines.ok().flatten().unwrap_or_default()
    }

    /// The one that was in force at `time`.
    pub fn at(baselines: &[Self], time: Timestamp) -> Option<&Self> {
        let mut newest_first = baselines.iter().rev();
        let found = newest_first.find(|baseline| baseline.began <= time);
        found.or(baselines.first())
    }
}

/// Beside the outbox, where the agent cannot reach it. No agent's name starts with a dot.
fn file(outbox: &Path) -> PathBuf {
    let agent = outbox.file_name().unwrap_or_default();
    outbox.with_file_name(format!(".{}.json", agent.display()))
}

/// When a file or its name last changed. No program can set this.
pub fn changed(found: &impl MetadataExt) -> Timestamp {
    time(found.ctime(), found.ctime_nsec())
}

/// When a file's contents were last written, at the latest.
pub fn written(found: &impl MetadataExt) -> Timestamp {
    time(found.mtime(), found.mtime_nsec()).min(changed(found))
}

fn time(seconds: i64, nanoseconds: i64) -> Timestamp {
    Timestamp::new(seconds, nanoseconds.try_into().unwrap_or(0)).unwrap_or(Timestamp::MIN)
}
