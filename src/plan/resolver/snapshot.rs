//! Config as it stood at one moment, for launches that come later.
//!
//! A plan cannot be kept for this. Its masks and mounts describe the workspace as it was, and an
//! agent may since have put a symlink where a mount's source stood.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Resolver;
use crate::{
    config::{files::Texts, syntax::Problems},
    error::Result,
    host::Host,
    plan::facts::{Build, Reader},
    store::Store,
    workspace::Workspace,
};

/// Missions keep this in the store, so its JSON must stay readable.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ConfigSnapshot {
    root: PathBuf,
    start: PathBuf,
    texts: Texts,
    builds: Vec<Build>,
}

impl ConfigSnapshot {
    /// The workspace.
    pub fn root(&self) -> &Path {
        &self.root
    }
}

impl Resolver {
    /// The config files, and the project's image as the drafts made so far have it.
    pub fn snapshot(&self) -> ConfigSnapshot {
        ConfigSnapshot {
            root: self.workspace().root.clone(),
            start: self.workspace().start.clone(),
            texts: self.texts.clone(),
            builds: self.reader.builds(),
        }
    }

    /// The config of then, with the workspace of now.
    pub fn from_snapshot(host: &Host, store: &Store, snapshot: &ConfigSnapshot) -> Result<Self> {
        let mut workspace = Workspace::find(host, Some(&snapshot.root))?;
        // An agent may have removed the directory, or replaced it with a link.
        workspace.start = fs_err::canonicalize(&snapshot.start)
            .ok()
            .filter(|start| *start == snapshot.start && start.is_dir())
            .unwrap_or_else(|| workspace.root.clone());
        let reader = Reader::new(host, store, workspace).with_builds(&snapshot.builds);
        let mut problems = Problems::default();
        let resolver = Self::new(reader, snapshot.texts.clone(), &mut problems);
        problems.first()?;
        Ok(resolver)
    }
}
