//! The user's own directory.

use std::{path::PathBuf, sync::Arc};

use super::{
    RelPath, Storage,
    contents::Contents,
    tree::{LocalTree, Tree},
};
use crate::{
    error::Result,
    host::Host,
    store::Store,
    workspace::{Workspace, git::Git},
};

#[derive(Clone)]
pub struct Original {
    pub root: PathBuf,
    pub tree: Arc<dyn Tree>,
    pub host: Host,
    pub storage: Storage,
    pub contents: Contents,
    git: Result<Git>,
}

impl Original {
    pub fn open(host: &Host, store: &Store, root: PathBuf) -> Result<Self> {
        let storage = Storage::of(store, &root);
        Ok(Self {
            tree: Arc::new(LocalTree::open(&root)?),
            git: Git::require(host, &Workspace::plain(&root)),
            host: host.clone(),
            contents: Contents::new(&storage),
            storage,
            root,
        })
    }

    /// git in no repository. A plain directory can be kept in step without it.
    pub fn git(&self) -> Result<&Git> {
        self.git.as_ref().map_err(Clone::clone)
    }

    pub fn path(&self, path: &RelPath) -> PathBuf {
        self.root.join(path.as_path()).components().collect()
    }

    /// The inverse of [`Original::path`].
    pub fn relative(&self, path: &std::path::Path) -> Option<RelPath> {
        Some(
            crate::config::normalise(path)
                .strip_prefix(&self.root)
                .ok()?
                .into(),
        )
    }
}
