//! Which sources and targets config may name.

use std::path::{Path, PathBuf};

use crate::{
    config::Entry,
    error::Result,
    plan::{
        COPY_STATE, HOME, SESSION_FILES,
        facts::{Facts, HostPath, MountPaths, Target},
    },
};

/// The container needs these as they are.
const SYSTEM: [&str; 4] = ["/proc", "/sys", "/dev", SESSION_FILES];

/// Fails unless an agent may have the mount's source, in the way that it is asked for.
pub(super) fn check_source(mount: &MountPaths, facts: &Facts) -> Result<()> {
    let (entry, source) = (mount.entry, &mount.source.path);
    if source.starts_with(&facts.own.state) {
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
    if !mount.rule.writable {
        return Ok(());
    }
    // A mount around the workspace shows no more of `.ramekin` than the workspace's own does.
    let root = &facts.workspace.root;
    let project = root.join(".ramekin");
    let overlaps =
        |path: &&PathBuf| source.starts_with(path) || path.starts_with(source) && **path != project;
    if let Some(path) = facts.own.config.iter().find(overlaps) {
        return Err(entry
            .error(format!(
                "this would let the agent change ramekin's own config, {}",
                path.display()
            ))
            .hint("mount it read-only, or mount only the part that must be writable"));
    }
    let is_part = source.starts_with(root) && source != root;
    let exposes = |control: &&HostPath| {
        source.starts_with(&control.path) || is_part && control.path.starts_with(source)
    };
    match facts.git.controls.iter().find(exposes) {
        None => Ok(()),
        Some(control) => Err(entry
            .error(format!(
                "{} steers programs on the host, so it cannot be writable",
                control.path.display()
            ))
            .hint("remove `writable`, or mount only the part that must be writable")),
    }
}

/// Where a mount on `target` lands, if one may.
pub(super) fn place<'a>(root: &Path, entry: &Entry, target: &'a Target) -> Result<&'a HostPath> {
    let written = target.written;
    let place = target.place.as_ref().ok_or_else(|| {
        entry
            .error(format!("{} is a loop of symlinks", written.display()))
            .hint("mend the link, or choose another target")
    })?;
    let path = &place.path;
    let overlaps = |system: &&str| path.starts_with(system) || Path::new(system).starts_with(path);
    let is_needed = SYSTEM.iter().any(overlaps) || path.starts_with(COPY_STATE);
    let (fault, hint) = if path == root {
        (
            "it is the workspace",
            "a role can make the workspace read-only",
        )
    } else if path == Path::new(HOME) {
        (
            "it is the container's home",
            r#"name a place in it, or another: target="~/host""#,
        )
    } else if is_needed && !path.starts_with(root) {
        (
            "the container needs it",
            r#"choose another place: target="/mnt/host""#,
        )
    } else {
        return Ok(place);
    };
    let shown = path.display();
    let named = if path == written {
        shown.to_string()
    } else {
        format!("{shown}, where the symlink {} leads", written.display())
    };
    Err(entry
        .error(format!("nothing can be mounted on {named}: {fault}"))
        .hint(hint))
}

/// The [`place`] for a directory or a file. Docker's own message for a directory on a file, or the
/// reverse, names neither the rule nor a fix.
pub(super) fn mount_point(
    root: &Path,
    entry: &Entry,
    target: &Target,
    directory: bool,
) -> Result<PathBuf> {
    let place = place(root, entry, target)?;
    if !place.path.starts_with(root) || !place.exists || place.directory == directory {
        return Ok(place.path.clone());
    }
    let kind = |directory| if directory { "a directory" } else { "a file" };
    Err(entry
        .error(format!(
            "{} is {}, so {} cannot be mounted on it",
            place.path.display(),
            kind(place.directory),
            kind(directory)
        ))
        .hint("choose another target"))
}
