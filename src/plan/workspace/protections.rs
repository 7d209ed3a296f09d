//! The mounts that keep an agent from steering the host's git, jj or ramekin.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use crate::{
    config::Setting,
    error::{Kind, Result},
    host::Host,
    plan::{Mount, MountKind, Plan},
    workspace::{
        controls::{Control, Controls},
        git::Git,
        git_config::{self, Entry},
        paths,
    },
};

pub fn add(plan: &mut Plan, host: &Host, git: Option<&Git>, settings: &[Entry]) -> Result<()> {
    let controls = Controls::find(host, &plan.workspace, settings);
    let mut protected = BTreeMap::new();
    for (path, control) in &controls.read_only {
        protected.insert(paths::resolve(path), *control);
    }
    if let Some(repository) = &plan.workspace.repository
        && repository.points_through_symlink()
    {
        let pointer = format!("gitdir: {}\n", repository.git_dir.display());
        plan.files.insert(plan.workspace.root.join(".git"), pointer);
    }
    // Parents sort first, so what lies in a protected directory needs no mount of its own.
    for (path, control) in &protected {
        if *path == plan.workspace.root {
            return Err(Kind::Usage
                .error("git's hooks or `.ramekin` lead to the workspace's root, so they cannot be made read-only")
                .hint("move them to a directory of their own, or use `--isolate`"));
        }
        for mount in &mut plan.mounts {
            if mount.value.kind == MountKind::Workspace && mount.value.target.starts_with(path) {
                mount.value.writable = false;
            }
        }
        let visible = plan.mount_above(path).is_some_and(Mount::shows_workspace);
        if *control == Control::GitConfig
            && visible
            && !plan.is_mounted_on(path)
            && let Some(text) = git_config::substitute(git, path)?
        {
            plan.files.insert(path.clone(), text);
        }
        let directory = path.is_dir() || (*control == Control::Directory && !path.exists());
        protect(plan, path, directory, false);
    }

    // A mount moves with its parent, which would leave the path free for something else; but a
    // directory that is itself a mount cannot be moved.
    let masks = plan.mounts_of(MountKind::Mask).map(|mask| &mask.target);
    let mut parents: Vec<PathBuf> = masks
        .chain(protected.keys())
        .flat_map(|path| path.ancestors().skip(1))
        .map(PathBuf::from)
        .collect();
    parents.sort();
    parents.dedup();
    for parent in parents {
        if paths::resolve(&parent) == parent {
            protect(plan, &parent, true, true);
        }
    }
    plan.workspace.controls = controls;
    Ok(())
}

/// Mounts `path` over itself, if the agent could otherwise write it.
fn protect(plan: &mut Plan, path: &Path, directory: bool, writable: bool) {
    let exposed = plan
        .mount_above(path)
        .is_some_and(|above| above.shows_workspace() && above.writable);
    if exposed && !plan.is_mounted_on(path) {
        plan.mounts.push(Setting::built_in(Mount {
            kind: MountKind::Protection,
            source: path.into(),
            target: path.into(),
            writable,
            directory,
        }));
    }
}
