//! A mask names one place in the container, and hides what is there from every mount that shows it.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    ptr,
};

use super::{HOME, Mount, MountKind, Plan, Resolver, mounts};
use crate::{
    config::{Entry, Item, Merged, Origin, Setting},
    error::Result,
    workspace::paths,
};

fn rules<'a>(settings: &Merged<'a>) -> impl Iterator<Item = (&'a Entry, &'a Path)> {
    settings.entries().filter_map(|entry| match &entry.item {
        Item::Mask(target) => Some((entry, target.as_path())),
        _ => None,
    })
}

/// Hides what the mounts so far would show.
pub(super) fn add(plan: &mut Plan, resolver: &Resolver, settings: &Merged) -> Result<()> {
    let mut masks = Vec::new();
    for (entry, written) in rules(settings) {
        let hidden = host_paths(resolver, settings, written);
        let mut found = Vec::new();
        for path in hidden.iter().filter(|path| path.exists()) {
            found.extend(covers(plan, path, path.is_dir(), |mount| {
                lifts(settings, mount, entry)
            }));
        }
        if written == plan.workspace.root {
            return Err(entry
                .error("this mask would hide the whole workspace")
                .hint("name what is to be hidden, or use `ramekin ask --no-workspace`"));
        }
        // With no mount there, it can only mean a part of the image.
        if plan.mount_at(written).is_none() && !written.starts_with(HOME) {
            let target = mounts::target(resolver, entry, written)?;
            found.push(mask(target, hidden.iter().any(|path| path.is_dir())));
        }
        masks.extend(found.into_iter().map(|mask| settings.setting(entry, mask)));
        if masks.len() > mounts::MAX_MOUNTS {
            return Err(mounts::too_many(entry));
        }
    }
    // Logins, approvals and the sockets that control sessions are there.
    let state = paths::resolve(resolver.store().root());
    let state = covers(plan, &state, true, |_| true);
    masks.extend(state.into_iter().map(Setting::built_in));

    // Outer masks go first: one that lies directly in another would show its name.
    masks.sort_by(|a, b| a.value.target.cmp(&b.value.target));
    for mask in masks {
        let at = plan.mount_at(&mask.value.target);
        if at.is_none_or(|at| at.kind != MountKind::Mask) {
            plan.put(mask);
        }
    }
    Ok(())
}

/// A mask of something that does not exist is no mount, since Docker would create that thing. The
/// session watches for it instead.
pub(super) fn note_absent(plan: &mut Plan, resolver: &Resolver, settings: &Merged) {
    for (_, target) in rules(settings) {
        let (present, absent): (Vec<_>, Vec<_>) = host_paths(resolver, settings, target)
            .into_iter()
            .partition(|path| path.exists());
        let watched: Vec<_> = absent
            .into_iter()
            .filter(|it| would_show(plan, it))
            .collect();
        let is_hidden = (plan.mount_at(target)).is_some_and(|at| at.kind == MountKind::Mask);
        if present.is_empty() && !is_hidden {
            let shown = plan.workspace.show(target);
            let watch = match watched[..] {
                [] => "",
                _ => "; a session stops if it appears",
            };
            let note = format!("{shown} does not exist, so its mask hides nothing{watch}");
            plan.notes.push(note);
        }
        plan.absent_masks.extend(watched);
    }
}

/// Whether the session would see the host's `path` if someone other than the launch made it.
fn would_show(plan: &Plan, path: &Path) -> bool {
    let is_copied = plan.isolated.is_some() && path.starts_with(&plan.workspace.root);
    let holds_no_mount = |place: &Mount| {
        let mut mounts = plan.mounts.iter();
        mounts.all(|it| !it.value.target.starts_with(&place.target))
    };
    !is_copied
        && covers(plan, path, false, |_| true)
            .iter()
            .any(holds_no_mount)
}

/// What the masks among some settings hide on the host.
pub(super) struct Masks<'a> {
    settings: &'a Merged<'a>,
    hidden: Vec<(&'a Entry, PathBuf)>,
}

impl<'a> Masks<'a> {
    pub fn of(resolver: &Resolver, settings: &'a Merged<'a>) -> Self {
        let hidden = rules(settings).flat_map(|(entry, target)| {
            let paths = host_paths(resolver, settings, target).into_iter();
            paths.map(move |path| (entry, path))
        });
        Self {
            settings,
            hidden: hidden.collect(),
        }
    }

    pub fn hidden(&self) -> &[(&'a Entry, PathBuf)] {
        &self.hidden
    }

    /// The masks that `path` lies in.
    pub fn over(&self, path: &Path) -> impl Iterator<Item = &'a Entry> {
        let around = self.hidden.iter().filter(move |it| path.starts_with(&it.1));
        around.map(|(mask, _)| *mask)
    }

    /// Whether all of `mount`, which shows `source`, is hidden.
    pub fn hide_mount(&self, mount: &Entry, source: &Path) -> bool {
        self.over(source)
            .any(|mask| !lifts(self.settings, &mount.origin, mask))
    }
}

/// What `target` stands for on the host: by its spelling, and by the mount that it lies in.
pub(super) fn host_paths(
    resolver: &Resolver,
    settings: &Merged,
    target: &Path,
) -> BTreeSet<PathBuf> {
    let spelled = match target.strip_prefix(HOME) {
        Ok(inside) if !target.starts_with(&resolver.workspace().root) => {
            resolver.host().home.join(inside)
        }
        _ => target.into(),
    };
    let mounted = mounts::rules(settings)
        .filter_map(|(_, rule)| Some(rule.source.join(target.strip_prefix(&rule.target).ok()?)));
    mounted
        .chain([spelled])
        .map(|path| paths::resolve(&path))
        .collect()
}

/// The masks that it takes to hide the host's `path`, except from the mounts that may name it.
fn covers(
    plan: &Plan,
    path: &Path,
    directory: bool,
    may_name: impl Fn(&Origin) -> bool,
) -> Vec<Mount> {
    let root = &plan.workspace.root;
    let cover = |Setting {
                     value: mount,
                     origin,
                     ..
                 }: &Setting<Mount>| {
        // A private copy has what the workspace has.
        let source = match mount.kind {
            MountKind::Workspace if mount.target.starts_with(root) => &mount.target,
            MountKind::Workspace | MountKind::Host | MountKind::AgentConfig => &mount.source,
            _ => return None,
        };
        if source.starts_with(path) {
            let stays = match mount.kind {
                MountKind::Workspace => root.starts_with(path) || !path.starts_with(root),
                _ => may_name(origin),
            };
            return (!stays).then(|| mask(mount.target.clone(), mount.directory));
        }
        let place = mount.place_of(source, path)?;
        let shown = plan.mount_at(&place).is_some_and(|at| ptr::eq(at, mount));
        shown.then(|| mask(place, directory))
    };
    plan.mounts.iter().filter_map(cover).collect()
}

/// A mount of the hidden thing itself is meant, if it outranks the mask or stands beside it.
fn lifts(settings: &Merged, mount: &Origin, mask: &Entry) -> bool {
    let beside = (mount.layer, &mount.definition) == (mask.origin.layer, &mask.origin.definition);
    let mut later = settings
        .entries()
        .skip_while(|entry| !ptr::eq(*entry, mask));
    mount.file.is_some() && (beside || later.any(|entry| entry.origin == *mount))
}

fn mask(target: PathBuf, directory: bool) -> Mount {
    Mount {
        kind: MountKind::Mask,
        source: "/dev/null".into(),
        target,
        writable: false,
        directory,
    }
}
