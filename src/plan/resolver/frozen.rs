//! Config as it stood at one moment, for launches that come later.
//!
//! A plan cannot be kept for this. Its masks and mounts describe the workspace as it was, and an
//! agent may since have put a symlink where a mount's source stood.

use std::{
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use serde::{Deserialize, Serialize};

use super::Resolver;
use crate::{
    config::{files::Texts, syntax::Problems},
    error::Result,
    host::Host,
    plan::{Dockerfile, dockerfile::Input},
    store::Store,
    workspace::Workspace,
};

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Frozen {
    root: PathBuf,
    start: PathBuf,
    texts: Texts,
    builds: Vec<Build>,
}

/// A Dockerfile with its inputs, which a plan leaves out when it is serialised.
#[derive(Clone, Debug, Deserialize, Serialize)]
struct Build {
    masked: Vec<PathBuf>,
    dockerfile: Option<Dockerfile>,
    inputs: Vec<Input>,
}

impl Frozen {
    /// The workspace.
    pub fn root(&self) -> &Path {
        &self.root
    }
}

impl Resolver {
    /// The config files, and the project's image as the plans made so far have it.
    pub fn freeze(&self) -> Frozen {
        let read = (self.dockerfiles.lock()).unwrap_or_else(PoisonError::into_inner);
        let builds = read.iter().map(|(masked, dockerfile)| Build {
            masked: masked.clone(),
            dockerfile: dockerfile.clone(),
            inputs: (dockerfile.iter().flat_map(|file| file.inputs.clone())).collect(),
        });
        Frozen {
            root: self.workspace.root.clone(),
            start: self.workspace.start.clone(),
            texts: self.texts.clone(),
            builds: builds.collect(),
        }
    }

    /// The config of then, with the workspace of now.
    pub fn thaw(host: &Host, store: &Store, frozen: &Frozen) -> Result<Self> {
        let mut workspace = Workspace::find(host, Some(&frozen.root))?;
        // An agent may have removed the directory, or replaced it with a link.
        workspace.start = fs_err::canonicalize(&frozen.start)
            .ok()
            .filter(|start| *start == frozen.start && start.is_dir())
            .unwrap_or_else(|| workspace.root.clone());
        let mut problems = Problems::default();
        let texts = frozen.texts.clone();
        let mut resolver = Self::from_texts(host, store, workspace, texts, &mut problems)?;
        problems.first()?;
        let builds = frozen.builds.iter().cloned().map(|build| {
            let inputs = build.inputs;
            let dockerfile = build.dockerfile.map(|file| Dockerfile { inputs, ..file });
            (build.masked, dockerfile)
        });
        resolver.dockerfiles = Mutex::new(builds.collect());
        Ok(resolver)
    }
}
