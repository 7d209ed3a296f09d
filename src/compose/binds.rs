//! Everything that a session mounts, each with a real source on the host.

use std::path::{Path, PathBuf};

use crate::plan::{MountKind, Plan, SESSION_FILES};

pub struct Bind<'a> {
    pub source: PathBuf,
    pub target: &'a Path,
    pub writable: bool,
    pub directory: bool,
    pub backing: Backing<'a>,
}

/// Who provides a bind's source.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Backing<'a> {
    /// The workspace, whose guard makes the mount points in it.
    Workspace,
    /// The user.
    Host,
    /// The launch: a directory if there is none yet.
    Directory,
    /// The launch: a file with this text.
    File(&'a str),
}

/// The host's side of [`SESSION_FILES`].
pub fn files_dir(session: &Path) -> PathBuf {
    session.join("files")
}

/// Sorted by target, so that each comes after those that contain it.
pub fn binds<'a>(plan: &'a Plan, session: &Path) -> Vec<Bind<'a>> {
    let made = |source: PathBuf, target: &'a Path, backing: Backing<'a>| Bind {
        source,
        target,
        writable: false,
        directory: backing == Backing::Directory,
        backing,
    };
    let mut binds = vec![made(
        files_dir(session),
        Path::new(SESSION_FILES),
        Backing::Directory,
    )];
    let numbered = |binds: &[Bind<'_>]| session.join("mounts").join(binds.len().to_string());
    for (target, text) in plan
        .files
        .iter()
        .filter(|(target, _)| !target.starts_with(SESSION_FILES))
    {
        binds.push(made(numbered(&binds), target, Backing::File(text)));
    }
    for mount in plan.mounts.iter().map(|mount| &mount.value) {
        let backing = match mount.kind {
            // Not /dev/null, which would swallow writes, and not a tmpfs, which Podman fills with
            // a copy of what it covers.
            MountKind::Mask => {
                let backing = if mount.directory {
                    Backing::Directory
                } else {
                    Backing::File("")
                };
                binds.push(made(numbered(&binds), &mount.target, backing));
                continue;
            }
            MountKind::Workspace | MountKind::Protection => Backing::Workspace,
            MountKind::Host | MountKind::AgentConfig => Backing::Host,
            MountKind::Cache | MountKind::AgentState => Backing::Directory,
        };
        binds.push(Bind {
            source: mount.source.clone(),
            target: &mount.target,
            writable: mount.writable,
            directory: mount.directory,
            backing,
        });
    }
    binds.sort_by_key(|bind| bind.target);
    binds
}
