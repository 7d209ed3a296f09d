//! Which images were used where and when, so that pruning knows what to leave.
//!
//! Each use is a file: its time says when it last happened, and its lock that it still goes on.

use std::{
    collections::BTreeSet,
    io::Write,
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde::{Deserialize, Serialize};

use super::{Progress, Recipe, Report, lock, recipe::probe_file};
use crate::{
    error::Result,
    plan::Draft,
    store::{Lock, Store, read_json},
    text,
    workspace::paths,
};

const USES: &str = "uses";
/// Builds and new leases share it, and pruning needs it alone.
const LOCK: &str = "images.lock";

#[derive(Default, Deserialize, Serialize)]
struct Record {
    workspace: PathBuf,
    profile: String,
    tags: Vec<String>,
}

/// While this lives, the recipe's images and the workspace's caches are not pruned.
pub struct Lease {
    _lock: Lock,
}

impl Lease {
    pub fn take(store: &Store, recipe: &Recipe, draft: &Draft) -> Result<Self> {
        // Runs without a workspace each get a passing directory in the store, and count as one use.
        let (root, store_root) = (&draft.workspace.root, paths::resolve(store.root()));
        let workspace = if root.starts_with(&store_root) {
            store_root
        } else {
            root.clone()
        };
        let record = serde_json::to_vec(&Record {
            workspace,
            profile: draft.profile.value.clone(),
            tags: recipe.tags().map(Into::into).collect(),
        })?;
        let path = recipe.probes.join(USES).join(text::digest([&record]));
        let _registering = Ledger::keep_from_pruning(&recipe.probes)?;
        let lock = Lock::shared(&path)?;
        // In place, to keep the lock. The name comes from the contents, so writers cannot disagree.
        fs_err::OpenOptions::new()
            .write(true)
            .open(&path)?
            .write_all(&record)?;
        Ok(Self { _lock: lock })
    }
}

/// One profile's use of some images in one workspace.
pub struct Use {
    pub workspace: PathBuf,
    pub profile: String,
    pub tags: Vec<String>,
    pub last: SystemTime,
    /// Whether a launch holds its lease now.
    pub active: bool,
    pub file: PathBuf,
}

/// Every use. While this lives, nothing is built and no launch begins.
pub struct Ledger {
    /// Newest first.
    pub uses: Vec<Use>,
    probes: PathBuf,
    _lock: Lock,
}

impl Ledger {
    pub async fn open(store: &Store, report: &mut Report<'_>) -> Result<Self> {
        let probes = store.probes();
        let lock = lock(&probes.join(LOCK), || {
            report(Progress::Step("waiting for a build to finish"));
        })
        .await?;
        let mut uses = Vec::new();
        for file in paths::children(&probes.join(USES)) {
            // A damaged record is the use of nothing, in a workspace that is gone.
            let record: Record = read_json(&file).ok().flatten().unwrap_or_default();
            uses.push(Use {
                workspace: record.workspace,
                profile: record.profile,
                tags: record.tags,
                last: fs_err::metadata(&file)?.modified()?,
                active: Lock::try_exclusive(&file)?.is_none(),
                file,
            });
        }
        uses.sort_by_key(|used| std::cmp::Reverse(used.last));
        Ok(Self {
            uses,
            probes,
            _lock: lock,
        })
    }

    /// Holds off pruning, which could not tell a half-made image from a leftover.
    pub fn keep_from_pruning(probes: &Path) -> Result<Lock> {
        Lock::shared(&probes.join(LOCK))
    }

    /// The files about images other than those of `tags`.
    pub fn probes_besides(&self, tags: &BTreeSet<&str>) -> Vec<PathBuf> {
        let wanted: BTreeSet<_> = tags
            .iter()
            .flat_map(|tag| ["json", "lock"].map(|kind| probe_file(&self.probes, tag, kind)))
            .collect();
        let mut files = paths::children(&self.probes);
        files.retain(|file| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            name.starts_with("ramekin-") && !wanted.contains(file)
        });
        files
    }
}
