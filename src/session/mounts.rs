//! Making the sources and mount points that a session's binds need.
//!
//! Docker would make a missing mount point itself, but as root, where the user could not remove it.

use std::{
    io,
    os::unix::fs::PermissionsExt,
    path::{Component, Path},
};

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, OpenOptions};

use crate::{
    compose::{self, Backing, Bind},
    error::{Kind, Result},
    plan::{Plan, SESSION_FILES},
    store::file_mode,
};

/// `extra` are further files for [`SESSION_FILES`], by name.
pub fn prepare(plan: &Plan, session: &Path, extra: &[(String, String)]) -> Result<()> {
    let planned = plan
        .files
        .iter()
        .filter_map(|(path, text)| Some((path.strip_prefix(SESSION_FILES).ok()?, text)));
    for (name, text) in planned.chain(extra.iter().map(|(name, text)| (Path::new(name), text))) {
        write(&compose::files_dir(session).join(name), text)?;
    }
    let binds = compose::binds(plan, session);
    let mut enclosing: Vec<&Bind<'_>> = Vec::new();
    for bind in &binds {
        match bind.backing {
            Backing::Directory => fs_err::create_dir_all(&bind.source)?,
            Backing::File(text) => write(&bind.source, text)?,
            Backing::Workspace | Backing::Host => {}
        }
        while enclosing
            .pop_if(|outer| !bind.target.starts_with(outer.target))
            .is_some()
        {}
        if let Some(outer) = enclosing.last()
            && (matches!(outer.backing, Backing::Directory | Backing::Workspace)
                || (outer.backing == Backing::Host && outer.writable))
        {
            make_mount_point(outer, bind).map_err(|cause| {
                Kind::Io
                    .error(format!(
                        "cannot mount at {}: {cause}",
                        bind.target.display()
                    ))
                    .hint(format!(
                        "remove what is in its way under {}",
                        outer.source.display()
                    ))
            })?;
        }
        enclosing.push(bind);
    }
    Ok(())
}

/// Readable by any user inside, whatever the host's umask; the store around it is private.
fn write(path: &Path, text: &str) -> io::Result<()> {
    fs_err::create_dir_all(path.parent().unwrap_or(path))?;
    fs_err::write(path, text)?;
    fs_err::set_permissions(path, PermissionsExt::from_mode(file_mode(text)))
}

/// An earlier agent may have written to `outer`, so no link in it is followed.
fn make_mount_point(outer: &Bind<'_>, inner: &Bind<'_>) -> io::Result<()> {
    let mut directory = Dir::open_ambient_dir(&outer.source, cap_std::ambient_authority())?;
    let mut names = inner
        .target
        .components()
        .skip(outer.target.components().count())
        .map(Component::as_os_str)
        .peekable();
    while let Some(name) = names.next() {
        let is_file = names.peek().is_none() && !inner.directory;
        if outer.backing == Backing::Directory
            && directory
                .symlink_metadata(name)
                .is_ok_and(|found| found.is_symlink())
        {
            directory.remove_file(name)?;
        }
        let made = if is_file {
            directory
                .open_with(name, OpenOptions::new().write(true).create_new(true))
                .map(drop)
        } else {
            directory.create_dir(name)
        };
        made.or_else(|cause| {
            if cause.kind() == io::ErrorKind::AlreadyExists {
                Ok(())
            } else {
                Err(cause)
            }
        })?;
        if !is_file {
            directory = directory.open_dir_nofollow(name)?;
        }
    }
    Ok(())
}
