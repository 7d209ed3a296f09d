//! The mounts and caches that config asks for, beside the workspace's own.

use std::path::{Path, PathBuf};

use super::{HOME, Mount, MountKind, Plan, Resolver, SESSION_FILES, aws_directory, choice::Choice};
use crate::{
    config::{Entry, Item, Merged, MountRule, Setting, normalise},
    error::{Error, Result},
    text,
    workspace::paths,
};

/// The container needs these as they are.
const SYSTEM: [&str; 4] = ["/proc", "/sys", "/dev", SESSION_FILES];

/// Each one slows every launch, and each is weighed against the others.
pub(super) const MAX_MOUNTS: usize = 512;

/// As many symlinks as Linux follows in one path.
const MAX_LINKS: usize = 40;

pub(super) fn rules<'a>(settings: &Merged<'a>) -> impl Iterator<Item = (&'a Entry, &'a MountRule)> {
    settings.entries().filter_map(|entry| match &entry.item {
        Item::Mount(rule) => Some((entry, rule)),
        _ => None,
    })
}

pub(super) fn add(plan: &mut Plan, resolver: &Resolver, choice: &Choice) -> Result<()> {
    let is_mount = |entry: &&Entry| matches!(entry.key.field, "mounts" | "cache");
    if let Some(extra) = choice.settings.entries().filter(is_mount).nth(MAX_MOUNTS) {
        return Err(too_many(extra));
    }
    let (isolated, access) = (plan.isolated.as_deref(), choice.access());
    let read_only = choice
        .role
        .as_ref()
        .and_then(|role| role.value.read_only.as_ref());
    let origin = read_only
        .map(|setting| setting.origin.clone())
        .unwrap_or_default();
    for mount in super::workspace::mounts(&plan.workspace, isolated, &access)? {
        plan.mounts.push(Setting::new(mount, origin.clone()));
    }
    for entry in choice.settings.entries() {
        let mount = match &entry.item {
            Item::Mount(rule) => {
                let source = source(resolver, entry, rule)?;
                Mount {
                    kind: MountKind::Host,
                    directory: source.is_dir(),
                    source,
                    target: target(resolver, entry, &rule.target)?,
                    writable: rule.writable,
                }
            }
            Item::Cache(rule) => {
                let name = format!("{}-{}", text::slug(&rule.name), text::digest([&rule.name]));
                cache(resolver, &name, target(resolver, entry, &rule.target)?)
            }
            _ => continue,
        };
        check_mount_point(plan, entry, &mount)?;
        plan.put(choice.settings.setting(entry, mount));
    }
    aws_directory::make_usable(plan, resolver);
    Ok(())
}

pub(super) fn too_many(entry: &Entry) -> Error {
    entry
        .error(format!(
            "a session has at most {MAX_MOUNTS} mounts, masks and caches"
        ))
        .hint("name a directory instead of each file in it")
}

pub(super) fn cache(resolver: &Resolver, directory: &str, target: PathBuf) -> Mount {
    let caches = resolver
        .store()
        .workspace(&resolver.workspace().root)
        .join("caches");
    Mount {
        kind: MountKind::Cache,
        source: caches.join(directory),
        target,
        writable: true,
        directory: true,
    }
}

/// Where the rule's source leads, if an agent may have that.
fn source(resolver: &Resolver, entry: &Entry, rule: &MountRule) -> Result<PathBuf> {
    let source = paths::resolve(&rule.source);
    let (state, links_to_state) = paths::trace(resolver.store().root());
    if source.starts_with(&state) {
        return Err(entry
            .error(format!(
                "{} is ramekin's own state, and cannot be mounted",
                source.display()
            ))
            .hint("it holds logins and approvals; use `cache` for what should outlive a session"));
    }
    if source.to_str().is_none() {
        return Err(entry
            .error(format!(
                "this leads to {}, which is not UTF-8",
                source.display()
            ))
            .hint("Docker takes only paths that are; rename it"));
    }
    if !rule.writable {
        return Ok(source);
    }
    // Whoever can replace a symlink on the way to a file can replace the file.
    let directories = [
        resolver.host().config_dir(),
        resolver.workspace().root.join(".ramekin"),
    ];
    let mut steering = links_to_state;
    for path in directories.iter().chain(&resolver.config().user_files) {
        let (path, links) = paths::trace(path);
        steering.extend(links.into_iter().chain([path]));
    }
    // The workspace's own `.ramekin` can be guarded from above, as git's hooks are.
    let overlaps = |path: &&PathBuf| {
        source.starts_with(path) || path.starts_with(&source) && **path != directories[1]
    };
    match steering.iter().find(overlaps) {
        None => Ok(source),
        Some(path) => Err(entry
            .error(format!(
                "this would let the agent change ramekin's own config, {}",
                path.display()
            ))
            .hint("mount it read-only, or mount only the part that must be writable")),
    }
}

/// Where a mount on `written` lands, if one may.
pub(super) fn target(resolver: &Resolver, entry: &Entry, written: &Path) -> Result<PathBuf> {
    let root = &resolver.workspace().root;
    let target = through_workspace_links(root, written).ok_or_else(|| {
        entry
            .error(format!("{} is a loop of symlinks", written.display()))
            .hint("mend the link, or choose another target")
    })?;
    let is_system = |path: &&str| target.starts_with(path) || Path::new(path).starts_with(&target);
    let (fault, hint) = if target == *root {
        (
            "it is the workspace",
            "a role can make the workspace read-only",
        )
    } else if target == Path::new(HOME) {
        (
            "it is the container's home",
            r#"name a place in it, or another: target="~/host""#,
        )
    } else if !target.starts_with(root) && SYSTEM.iter().any(is_system) {
        (
            "the container needs it",
            r#"choose another place: target="/mnt/host""#,
        )
    } else {
        return Ok(target);
    };
    let shown = target.display();
    let place = if target == written {
        shown.to_string()
    } else {
        format!("{shown}, where the symlink {} leads", written.display())
    };
    Err(entry
        .error(format!("nothing can be mounted on {place}: {fault}"))
        .hint(hint))
}

/// The container sees the workspace's symlinks, and none of the host's others.
fn through_workspace_links(root: &Path, path: &Path) -> Option<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let inside = path.ancestors().take_while(|part| part.starts_with(root));
        let links = inside.filter_map(|part| Some((part, fs_err::read_link(part).ok()?)));
        let Some((link, destination)) = links.last() else {
            return Some(path);
        };
        let rest = path.strip_prefix(link).ok()?;
        path = normalise(&link.parent()?.join(destination).join(rest));
    }
    None
}

/// Docker's own message for a directory on a file, or the reverse, names neither the rule nor a fix.
fn check_mount_point(plan: &Plan, entry: &Entry, mount: &Mount) -> Result<()> {
    let Mount { target, .. } = mount;
    let in_workspace = target.starts_with(&plan.workspace.root);
    if !in_workspace || !target.exists() || target.is_dir() == mount.directory {
        return Ok(());
    }
    let kind = |directory| if directory { "a directory" } else { "a file" };
    Err(entry
        .error(format!(
            "{} is {}, so {} cannot be mounted on it",
            target.display(),
            kind(!mount.directory),
            kind(mount.directory)
        ))
        .hint("choose another target"))
}

impl Plan {
    /// Adds a mount, in place of any that has its target.
    pub(super) fn put(&mut self, mount: Setting<Mount>) {
        let target = &mount.value.target;
        let same = self
            .mounts
            .iter()
            .position(|old| old.value.target == *target);
        let mount = match same {
            Some(at) => self.mounts.remove(at).overridden_by(mount),
            None => mount,
        };
        self.mounts.push(mount);
    }

    /// The mount that decides what is seen at `target`.
    pub(super) fn mount_at(&self, target: &Path) -> Option<&Mount> {
        let mut mounts = self.mounts.iter().map(|mount| &mount.value);
        let exact = mounts.find(|mount| mount.target == target);
        exact.or_else(|| self.mount_above(target))
    }
}

impl Mount {
    /// Where the container sees `path`, which lies in `source`, the host directory that this shows.
    pub(super) fn place_of(&self, source: &Path, path: &Path) -> Option<PathBuf> {
        let inside = path.strip_prefix(source).ok()?;
        Some(self.target.join(inside).components().collect())
    }
}
