//! What the workspace holds that shapes a launch: its Dockerfile, its maps, and a role's paths.

use std::{
    collections::{BTreeSet, HashMap},
    path::PathBuf,
    sync::{Mutex, PoisonError},
};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::{
    ConfigPaths, Reader,
    dockerfile::{Dockerfile, Input},
};
use crate::{
    config::Merged,
    error::Result,
    plan::choice::Choice,
    workspace::{masks, names, paths},
};

const MAPS: [&str; 2] = [".ramekin/REPO_MAP.md", ".ramekin/SURFACES.md"];

/// How much of the workspace is listed for matching roles.
const FILE_DEPTH: usize = 3;
const FILES_READ: usize = 20_000;
const BUILD_DIRECTORIES: [&str; 5] = [".git", ".venv", "node_modules", "target", "vendor"];

pub struct ProjectFacts {
    /// `None` too if a ready image takes its place.
    pub dockerfile: Option<Dockerfile>,
    pub has_dockerfile: bool,
    /// The files in which the project describes itself.
    pub maps: Vec<PathBuf>,
    pub writable_paths: Vec<WritablePath>,
}

/// A path that a read-only role leaves writable.
pub struct WritablePath {
    /// From the root.
    pub path: PathBuf,
    /// The first symlink on the way to it.
    pub link: Option<PathBuf>,
    pub is_file: bool,
}

impl ProjectFacts {
    pub(super) fn read(reader: &Reader, choice: &Choice, located: &ConfigPaths) -> Result<Self> {
        let root = &reader.workspace.root;
        let writable = |path: &PathBuf| {
            let (end, links) = paths::trace(&root.join(path));
            WritablePath {
                path: path.clone(),
                link: links.into_iter().next(),
                is_file: end.is_file(),
            }
        };
        let maps = MAPS.into_iter().map(|name| root.join(name));
        let exceptions = choice.writable_paths().unwrap_or_default();
        Ok(Self {
            dockerfile: reader.dockerfile(&choice.settings, located)?,
            has_dockerfile: root.join(Dockerfile::PATH).exists(),
            maps: maps.filter(|map| map.is_file()).collect(),
            writable_paths: exceptions.iter().map(writable).collect(),
        })
    }
}

/// A Dockerfile with its inputs, which a plan leaves out when it is serialised.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Build {
    masked: Vec<PathBuf>,
    dockerfile: Option<Dockerfile>,
    inputs: Vec<Input>,
}

impl Reader {
    /// The project's Dockerfile, unless a ready image takes its place.
    pub(super) fn dockerfile(
        &self,
        settings: &Merged,
        located: &ConfigPaths,
    ) -> Result<Option<Dockerfile>> {
        let root = &self.workspace.root;
        if settings.scalar("image").is_some() || !root.join(".ramekin").exists() {
            return Ok(None);
        }
        let masked: Vec<_> = (located.hidden_by_config().map(|it| it.path.clone())).collect();
        let mut read = (self.dockerfiles.lock()).unwrap_or_else(PoisonError::into_inner);
        if let Some(dockerfile) = read.get(&masked) {
            return Ok(dockerfile.clone());
        }
        let dockerfile = Dockerfile::read(root, &masked, |files| self.secrets_among(files))?;
        read.insert(masked, dockerfile.clone());
        Ok(dockerfile)
    }

    /// The untracked secrets and editors' files among `files`, and the files that those link to.
    fn secrets_among(&self, files: &BTreeSet<PathBuf>) -> Result<BTreeSet<PathBuf>> {
        let named = (files.iter()).filter(|it| names::is_secret(it) || names::is_editor_file(it));
        let suspects = named
            .flat_map(|file| [file.clone(), paths::resolve(file)])
            .chain(self.root_candidates().iter().cloned())
            .filter(|file| files.contains(file));
        let hidden = masks::to_hide(&self.host, &self.store, &self.workspace, suspects.collect())?;
        Ok(hidden.files)
    }

    /// The Dockerfiles that were read so far.
    pub fn builds(&self) -> Vec<Build> {
        let read = (self.dockerfiles.lock()).unwrap_or_else(PoisonError::into_inner);
        let builds = read.iter().map(|(masked, dockerfile)| Build {
            masked: masked.clone(),
            dockerfile: dockerfile.clone(),
            inputs: (dockerfile.iter().flat_map(|file| file.inputs.clone())).collect(),
        });
        builds.collect()
    }

    /// A reader that takes `builds` for what is on the disk.
    pub fn with_builds(self, builds: &[Build]) -> Self {
        let mut read = HashMap::new();
        for build in builds {
            let inputs = build.inputs.clone();
            let dockerfile = (build.dockerfile.clone()).map(|file| Dockerfile { inputs, ..file });
            // In what the first release stored, the default masks come before config's.
            let stated = build.masked.iter().skip_while(|it| names::is_secret(it));
            read.entry(stated.cloned().collect())
                .or_insert_with(|| dockerfile.clone());
            read.insert(build.masked.clone(), dockerfile);
        }
        Self {
            dockerfiles: Mutex::new(read),
            ..self
        }
    }

    /// The paths near the top of the workspace, from its root.
    pub fn file_names(&self) -> Vec<PathBuf> {
        let root = &self.workspace.root;
        let walk = WalkDir::new(root).min_depth(1).max_depth(FILE_DEPTH);
        walk.into_iter()
            .filter_entry(|entry| !BUILD_DIRECTORIES.iter().any(|it| entry.file_name() == *it))
            .take(FILES_READ)
            .flatten()
            .filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.into()))
            .collect()
    }
}
