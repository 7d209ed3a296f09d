//! One copy's directory in the store, and what it is being used for.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Storage, tree};
use crate::{
    error::{Kind, Result},
    store::{self, Lock},
    workspace::{Scope, paths},
};

/// Where a container sees its copy's history, read-only.
pub const HISTORY_MOUNT: &str = "/var/lib/ramekin/objects";

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// In the pool, for the next session.
    Idle,
    /// A session has it, and it is not yet equal to the workspace.
    Filling,
    /// A session has it, or had it when it was killed.
    Open,
    /// Its session has ended, and it holds work for `apply`.
    Waiting,
    /// All that is left in it is files that git ignores, for `apply --ignored`.
    Applied,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Record {
    /// The session or the mission's run that has it, or had it last.
    pub session: String,
    pub root: PathBuf,
    /// The root's inode, by which a workspace that was moved is known again.
    pub inode: u64,
    pub started: jiff::Timestamp,
    pub status: Status,
    pub isolated: bool,
    pub scope: Scope,
    /// What only the copy has, as of the end of its last session.
    pub own: Vec<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct WorkspaceCopy {
    pub dir: PathBuf,
    pub record: Record,
}

const RECORD: &str = "record.json";

impl WorkspaceCopy {
    pub fn open(dir: &Path) -> Result<Self> {
        Self::read(dir)?.ok_or_else(|| {
            Kind::Conflict
                .error(format!("the copy at {} is gone", dir.display()))
                .hint("start again")
        })
    }

    fn read(dir: &Path) -> Result<Option<Self>> {
        let record = store::read_json(&dir.join(RECORD)).map_err(|error| {
            error.hint(format!(
                "take any work from {0}/tree, then delete {0}",
                dir.display()
            ))
        })?;
        Ok(record.map(|record| Self {
            dir: dir.into(),
            record,
        }))
    }

    /// A workspace's copies, the latest last, and the errors of those whose records are damaged.
    pub fn all(storage: &Storage) -> (Vec<Self>, Vec<crate::error::Error>) {
        let (mut copies, mut damaged) = (Vec::new(), Vec::new());
        for dir in paths::children(&storage.copies())
            .iter()
            .filter(|it| it.is_dir())
        {
            match Self::read(dir) {
                Ok(copy) => copies.extend(copy),
                Err(error) => damaged.push(error),
            }
        }
        copies.sort_by_key(|copy| copy.record.started);
        (copies, damaged)
    }

    pub fn save(&self) -> Result<()> {
        store::write_json(&self.dir.join(RECORD), &self.record)
    }

    pub fn set_status(&mut self, status: Status) -> Result<()> {
        self.record.status = status;
        self.save()
    }

    pub fn session(&self) -> &str {
        &self.record.session
    }

    /// Whether it is a session's, and not the pool's.
    pub fn has_work(&self) -> bool {
        matches!(
            self.record.status,
            Status::Open | Status::Waiting | Status::Applied
        )
    }

    pub fn storage(&self) -> Storage {
        let dir = self.dir.ancestors().nth(2).unwrap_or(&self.dir).into();
        Storage { dir }
    }

    /// What the container sees as the workspace.
    pub fn tree(&self) -> PathBuf {
        self.dir.join("tree")
    }

    /// What it sees at [`HISTORY_MOUNT`].
    pub fn history(&self) -> PathBuf {
        self.dir.join("history")
    }

    /// Where the agent asks for a kept-out file.
    pub fn requests(&self) -> PathBuf {
        self.dir.join("requests")
    }

    /// An isolated session's own caches.
    pub fn caches(&self) -> PathBuf {
        self.dir.join("caches")
    }

    /// The agent's git objects, before they are checked.
    pub(super) fn unchecked(&self) -> PathBuf {
        self.dir.join("unchecked")
    }

    pub(super) fn baseline(&self) -> PathBuf {
        Self::baseline_in(&self.dir)
    }

    pub(super) fn baseline_in(dir: &Path) -> PathBuf {
        dir.join("baseline")
    }

    /// Whether a file was changed after its session began.
    pub(super) fn is_newer(&self, stat: &tree::Stat) -> bool {
        i128::from(stat.stamp.changed) >= self.record.started.as_nanosecond()
    }

    /// Keeps it from being reused or discarded.
    pub fn hold(&self) -> Result<Lock> {
        Lock::shared(&self.dir.join("lock"))
    }

    /// The caller has the pool's lock, so that two who look do not take each other for a session.
    pub(super) fn is_in_use(&self) -> Result<bool> {
        Ok(Lock::try_exclusive(&self.dir.join("lock"))?.is_none())
    }

    /// Without its record, what a kill leaves of it is removed by `prune`.
    pub(super) fn remove(&self) -> Result<()> {
        self.forget()?;
        store::remove_tree(&self.dir)
    }

    pub(super) fn forget(&self) -> Result<()> {
        Ok(fs_err::remove_file(self.dir.join(RECORD))?)
    }

    pub(super) fn has_record(dir: &Path) -> bool {
        !matches!(dir.join(RECORD).try_exists(), Ok(false))
    }
}
