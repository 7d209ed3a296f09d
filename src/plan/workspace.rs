//! The workspace's part of a plan: its mounts, its default masks, and git inside the container.

mod git;
mod protections;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Mount, MountKind, Plan};
use crate::{
    error::{Kind, Result},
    host::Host,
    store::Store,
    workspace::{SHARED_OBJECTS, Workspace, git::Git, masks, paths},
};

/// What the agent may write in the workspace.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub enum Access {
    #[default]
    Writable,
    /// Nothing but these paths, absolute or from the root.
    ReadOnly { writable: Vec<PathBuf> },
}

/// The workspace, or its private copy `isolated`, and the git directories that it needs.
pub fn mounts(
    workspace: &Workspace,
    isolated: Option<&Path>,
    access: &Access,
) -> Result<Vec<Mount>> {
    let root = &workspace.root;
    let writable = *access == Access::Writable;
    let mount = |source: &Path, target: &Path, writable| Mount {
        kind: MountKind::Workspace,
        source: source.into(),
        target: target.into(),
        writable,
        directory: !target.is_file(),
    };
    let source = isolated.map_or_else(|| root.clone(), paths::resolve);
    let mut mounts = vec![mount(&source, root, writable)];
    if let Some(repository) = &workspace.repository {
        let common = &repository.common_dir;
        if isolated.is_some() {
            let objects = common.join("objects");
            mounts.push(mount(&objects, Path::new(SHARED_OBJECTS), false));
        } else if !common.starts_with(root) {
            mounts.push(mount(common, common, writable));
        }
    }
    if let Access::ReadOnly { writable } = access {
        for exception in writable {
            let target = paths::resolve(&root.join(exception));
            let inside = target.strip_prefix(root).map_err(|_| {
                Kind::ConfigInvalid
                    .error(format!(
                        "the role's writable path `{}` leads outside the workspace",
                        exception.display()
                    ))
                    .hint("a role only narrows; `mounts` is the way to add a host path")
            })?;
            mounts.retain(|mount| mount.target != target);
            let source: PathBuf = source.join(inside).components().collect();
            mounts.push(mount(&source, &target, true));
        }
    }
    Ok(mounts)
}

/// Masks for the untracked `.env`, `.env.*` and `.envrc` files at the root.
pub fn default_masks(host: &Host, store: &Store, workspace: &Workspace) -> Result<Vec<Mount>> {
    let mask = |target| Mount {
        kind: MountKind::Mask,
        source: "/dev/null".into(),
        target,
        writable: false,
        directory: false,
    };
    let files = masks::by_default(host, store, workspace)?;
    Ok(files.into_iter().map(mask).collect())
}

/// Adds what depends on the merged mounts: the protections, and git's settings inside.
pub fn complete(plan: &mut Plan, host: &Host) -> Result<()> {
    let host_git = Git::find(host, &plan.workspace);
    let settings = match &host_git {
        Some(git) => git.settings()?,
        None => Vec::new(),
    };
    if plan.isolated.is_none() {
        protections::add(plan, host, host_git.as_ref(), &settings)?;
    }
    git::configure(plan, host, &settings);
    Ok(())
}

impl Plan {
    /// The masked paths in the workspace, from its root.
    pub fn masked_paths(&self) -> Vec<PathBuf> {
        self.mounts_of(MountKind::Mask)
            .filter_map(|mask| {
                let hidden = paths::resolve(&mask.target);
                Some(hidden.strip_prefix(&self.workspace.root).ok()?.into())
            })
            .collect()
    }

    /// The innermost mount that `target` lies below.
    pub fn mount_above(&self, target: &Path) -> Option<&Mount> {
        let mounts = self.mounts.iter().map(|mount| &mount.value);
        mounts
            .filter(|mount| target != mount.target && target.starts_with(&mount.target))
            .max_by_key(|mount| mount.target.as_os_str().len())
    }

    pub fn mounts_of(&self, kind: MountKind) -> impl Iterator<Item = &Mount> {
        let mounts = self.mounts.iter().map(|mount| &mount.value);
        mounts.filter(move |mount| mount.kind == kind)
    }
}

impl Mount {
    /// Whether this shows the workspace, its copy or its git directories, or a part of them.
    pub fn shows_workspace(&self) -> bool {
        matches!(self.kind, MountKind::Workspace | MountKind::Protection)
    }
}
