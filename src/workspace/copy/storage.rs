//! Where the store keeps a workspace's copies and what goes with them.

use std::path::{Path, PathBuf};

use crate::{
    error::Result,
    store::{self, Lock, Store},
    workspace::paths,
};

/// Naming a path creates nothing.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Storage {
    pub dir: PathBuf,
}

impl Storage {
    pub fn of(store: &Store, root: &Path) -> Self {
        let dir = paths::resolve(&store.workspace(root));
        Self { dir }
    }

    /// That of every workspace.
    pub fn all(store: &Store) -> Vec<Self> {
        let dirs = paths::children(&paths::resolve(&store.workspaces()));
        dirs.into_iter().map(|dir| Self { dir }).collect()
    }

    /// The workspace, if it has ever had a copy.
    pub fn root(&self) -> Option<PathBuf> {
        store::read_json(&self.dir.join("workspace.json")).ok()?
    }

    pub fn set_root(&self, root: &Path) -> Result<()> {
        if self.root().as_deref() == Some(root) {
            return Ok(());
        }
        store::write_json(&self.dir.join("workspace.json"), &root)
    }

    /// Holds a directory for each copy.
    pub fn copies(&self) -> PathBuf {
        self.dir.join("copies")
    }

    /// The git objects that the copies share.
    pub fn history(&self) -> PathBuf {
        self.dir.join("history")
    }

    /// Earlier versions of files, by id.
    pub fn contents(&self) -> PathBuf {
        self.dir.join("contents")
    }

    /// Holds a record for each session that changed the workspace.
    pub fn journals(&self) -> PathBuf {
        self.dir.join("journals")
    }

    /// Holds a directory for each session whose files gave way to the user's.
    pub fn kept(&self) -> PathBuf {
        self.dir.join("kept")
    }

    /// Each session that mounts the workspace's own caches shares this lock.
    pub fn caches_lock(&self) -> PathBuf {
        self.dir.join("caches.lock")
    }

    /// For taking a copy from the pool, and for asking whether one is in use.
    pub fn lock_pool(&self) -> Result<Lock> {
        Lock::exclusive(&self.dir.join("copies.lock"))
    }

    /// For changing the workspace. Sessions, `apply` and `undo` take turns, so none sees another's
    /// work half done.
    pub fn lock(&self) -> Result<Lock> {
        Lock::exclusive(&self.dir.join("workspace.lock"))
    }

    /// For reading it.
    pub fn lock_shared(&self) -> Result<Lock> {
        Lock::shared(&self.dir.join("workspace.lock"))
    }
}
