//! The workspace's part of a plan: its mounts, its default masks, and git inside the container.

mod git;
mod protections;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Mount, MountKind, Plan};
use crate::{
    config::Setting,
    error::{Kind, Result},
    host::Host,
    store::Store,
    workspace::{SHARED_OBJECTS, Workspace, git::Git, git_config::Entry, masks, paths},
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
            let (target, links) = paths::trace(&root.join(exception));
            // The repository chooses where its symlinks lead, and could so widen the role.
            if let Some(link) = links.first() {
                return Err(Kind::ConfigInvalid
                    .error(format!(
                        "the role's writable path `{}` goes through the symlink {}",
                        exception.display(),
                        link.display()
                    ))
                    .hint("have the role name the real path, if the agent should write there"));
            }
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
    let files = masks::by_default(host, store, workspace)?;
    Ok(files.into_iter().map(mask).collect())
}

fn mask(file: PathBuf) -> Mount {
    Mount {
        kind: MountKind::Mask,
        source: "/dev/null".into(),
        target: file,
        writable: false,
        directory: false,
    }
}

/// The settings that the host's git has in `workspace`.
pub fn git_settings(host: &Host, workspace: &Workspace) -> Result<Vec<Entry>> {
    match Git::find(host, workspace).as_ref().map(Git::settings) {
        Some(settings) if workspace.repository.is_some() => settings,
        // On macOS, `git` may be only an offer to install it.
        settings => Ok(settings.and_then(Result::ok).unwrap_or_default()),
    }
}

/// Adds what depends on the merged mounts: the protections, and git's settings inside.
pub fn complete(plan: &mut Plan, host: &Host, settings: &[Entry]) -> Result<()> {
    for entry in settings {
        let store = entry.credential_store(&host.home, &plan.workspace.root);
        if let Some(file) = store.map(|file| paths::resolve(&file))
            && file.is_file()
            && plan.mount_above(&file).is_some_and(Mount::shows_workspace)
            && !plan.is_mounted_on(&file)
        {
            plan.mounts.push(Setting::built_in(mask(file)));
        }
    }
    warn_of_borrowed_objects(plan);
    if plan.isolated.is_none() {
        let git = Git::find(host, &plan.workspace);
        protections::add(plan, host, git.as_ref(), settings)?;
    }
    git::configure(plan, host, settings);
    Ok(())
}

/// `git clone --reference` leaves objects in another repository. An agent can write the file that
/// names it, so mounting that is for the user to decide.
fn warn_of_borrowed_objects(plan: &mut Plan) {
    let Some(repository) = &plan.workspace.repository else {
        return;
    };
    let objects = repository.common_dir.join("objects");
    let alternates = paths::read_small(&objects.join("info/alternates")).unwrap_or_default();
    let alternates = String::from_utf8_lossy(&alternates);
    let named = alternates
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mut lenders = named.map(|line| paths::resolve(&objects.join(line)));
    if let Some(lender) = lenders.find(|it| plan.mount_above(&it.join("pack")).is_none()) {
        plan.warnings.push(format!(
            "git borrows objects from {}, which the agent cannot see; add that to `mounts` if git needs it",
            lender.display()
        ));
    }
}

impl Plan {
    /// Whether a mount or one of the session's files is at `target`.
    pub fn is_mounted_on(&self, target: &Path) -> bool {
        self.files.contains_key(target) || self.mounts.iter().any(|it| it.value.target == target)
    }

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
