//! The empty directory of `--no-workspace`.
//!
//! It is in the store, since an engine in a VM often cannot see the system's temporary directory.

use std::path::{Path, PathBuf};

use crate::{
    error::Result,
    outbox::Outbox,
    store::{Lock, Store, remove_tree},
    workspace::{Workspace, paths},
};

const LOCK: &str = "lock";
const TREE: &str = "empty";

/// Dropping it removes the directory, and all that the store kept for it as a workspace. While
/// its agent's proposals wait for review, the directory is only emptied.
pub struct Scratch {
    store: Store,
    directory: PathBuf,
    _lock: Lock,
}

impl Scratch {
    /// Makes one for session `id`, and removes those that killed runs left.
    pub fn create(store: &Store, id: &str) -> Result<Self> {
        store.create()?;
        let shelf = paths::resolve(&store.root().join("scratch"));
        // Until its own lock is taken, a new directory would look abandoned.
        let _listing = Lock::exclusive(&shelf.join(LOCK))?;
        for directory in paths::children(&shelf) {
            let session = store
                .sessions()
                .join(directory.file_name().unwrap_or_default());
            if directory.is_dir() && !session.exists() {
                drop(Self::claim(store, directory));
            }
        }
        let directory = shelf.join(id);
        let scratch = Self {
            store: store.clone(),
            _lock: Lock::exclusive(&directory.join(LOCK))?,
            directory,
        };
        fs_err::create_dir(scratch.path())?;
        Ok(scratch)
    }

    fn claim(store: &Store, directory: PathBuf) -> Option<Self> {
        Some(Self {
            _lock: Lock::try_exclusive(&directory.join(LOCK)).ok()??,
            store: store.clone(),
            directory,
        })
    }

    pub fn path(&self) -> PathBuf {
        self.directory.join(TREE)
    }

    pub fn has_proposals(&self) -> bool {
        Outbox::find(&self.store, &Workspace::plain(self.path()))
            .is_ok_and(|outbox| !outbox.proposals.is_empty())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let remove = |path: &Path| remove_tree(path).is_ok();
        if self.has_proposals() {
            let _ = remove(&self.path()) && fs_err::create_dir(self.path()).is_ok();
            return;
        }
        // The directory goes last, so that the next run finds whatever is left.
        let _ = remove(&self.store.workspace(&self.path())) && remove(&self.directory);
    }
}
