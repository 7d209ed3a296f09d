//! Keeps a mount of a host path from being a way round the protections of the workspace.

use std::path::{Path, PathBuf};

use super::{Mount, MountKind, Plan, mounts, workspace::Access};
use crate::{
    config::{Merged, Setting},
    error::Result,
    workspace::paths,
};

pub(super) fn guard(plan: &mut Plan, access: &Access, settings: &Merged) -> Result<()> {
    let frozen = frozen(plan, access);
    let exceptions: Vec<_> = plan
        .mounts_of(MountKind::Workspace)
        .filter(|mount| mount.writable)
        .map(|mount| mount.source.clone())
        .collect();
    for Setting { value: mount, .. } in &mut plan.mounts {
        let within = |paths: &[PathBuf]| paths.iter().any(|path| mount.source.starts_with(path));
        if mount.kind == MountKind::Host && within(&frozen) && !within(&exceptions) {
            mount.writable = false;
        }
    }

    let controls = plan.workspace.controls.read_only.iter();
    let controls: Vec<_> = controls.map(|(path, _)| paths::resolve(path)).collect();
    for (entry, rule) in mounts::rules(settings).filter(|(_, rule)| rule.writable) {
        let source = paths::resolve(&rule.source);
        if let Some(control) = controls.iter().find(|path| source.starts_with(path)) {
            return Err(entry
                .error(format!(
                    "{} steers programs on the host, so it cannot be writable",
                    control.display()
                ))
                .hint("remove `writable`; with `--isolate`, the agent has a copy of its own"));
        }
    }

    let aliases: Vec<_> = plan.mounts_of(MountKind::Host).cloned().collect();
    for alias in &aliases {
        repeat_substitutes(plan, alias);
        if alias.writable {
            for path in frozen.iter().chain(&controls) {
                protect(plan, alias, path);
            }
            pin_parents(plan, alias);
        }
    }
    Ok(())
}

/// The host directories that this session must not change at all.
fn frozen(plan: &Plan, access: &Access) -> Vec<PathBuf> {
    if plan.isolated.is_none() && *access == Access::Writable {
        return Vec::new();
    }
    let repository = plan.workspace.repository.iter();
    let git = repository.map(|repository| repository.common_dir.clone());
    [plan.workspace.root.clone()]
        .into_iter()
        .chain(git)
        .collect()
}

/// Where the container sees the host's `path` through `alias`, unless something else is there.
fn seen_at(plan: &Plan, alias: &Mount, path: &Path) -> Option<PathBuf> {
    let place = alias.place_of(&alias.source, path)?;
    (plan.mount_at(&place) == Some(alias) && !plan.files.contains_key(&place)).then_some(place)
}

/// A file of the workspace that is shown without its credentials is shown so everywhere.
fn repeat_substitutes(plan: &mut Plan, alias: &Mount) {
    let repeated: Vec<_> = (plan.files.iter())
        .filter(|(path, _)| path.starts_with(&alias.source) && **path != alias.source)
        .filter(|(path, _)| plan.mount_above(path).is_some_and(Mount::shows_workspace))
        .filter_map(|(path, text)| Some((seen_at(plan, alias, path)?, text.clone())))
        .collect();
    plan.files.extend(repeated);
}

fn protect(plan: &mut Plan, alias: &Mount, path: &Path) {
    if let Some(target) = seen_at(plan, alias, path) {
        // One that is missing is made at launch, as what its first protection says it is.
        let first = plan
            .mounts_of(MountKind::Protection)
            .find(|it| it.source == path);
        plan.put(Setting::built_in(Mount {
            kind: MountKind::Protection,
            source: path.into(),
            target,
            writable: false,
            directory: first.map_or(!path.is_file(), |first| first.directory),
        }));
    }
}

/// Moving a directory would take the masks and protections in it along, and leave their paths free
/// for something else. A directory that is itself a mount cannot be moved.
fn pin_parents(plan: &mut Plan, alias: &Mount) {
    let guards = plan
        .mounts_of(MountKind::Mask)
        .chain(plan.mounts_of(MountKind::Protection));
    let pins: Vec<_> = guards
        .flat_map(|guard| guard.target.ancestors().skip(1))
        .filter(|parent| parent.starts_with(&alias.target) && *parent != alias.target)
        .filter(|parent| plan.mount_at(parent) == Some(alias))
        .filter_map(|parent| {
            Some(Mount {
                source: alias.source.join(parent.strip_prefix(&alias.target).ok()?),
                target: parent.into(),
                ..alias.clone()
            })
        })
        .collect();
    for pin in pins {
        if plan.mounts.iter().all(|mount| mount.value != pin) {
            plan.mounts.push(Setting::built_in(pin));
        }
    }
}
