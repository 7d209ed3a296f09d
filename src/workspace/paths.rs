//! Looking at paths that a repository or an agent may have arranged.

use std::{
    ffi::OsStr,
    io::{self, Read},
    os::unix::ffi::OsStrExt,
    path::{Component, Path, PathBuf},
};

use fs_err::os::unix::fs::OpenOptionsExt;
use rustix::fs::OFlags;

/// As many symlinks as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// No config, pointer or ignore file is larger.
pub const SMALL_FILE: u64 = 4 << 20;

/// Where the absolute `path` leads, or would lead once it exists.
pub fn resolve(path: &Path) -> PathBuf {
    trace(path).0
}

/// Where `path` leads, and the symlinks that take it there.
pub fn trace(path: &Path) -> (PathBuf, Vec<PathBuf>) {
    fn follow(reached: &mut PathBuf, path: &Path, links: &mut Vec<PathBuf>) {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(reached.pop()),
                _ => reached.push(component),
            }
            if links.len() < MAX_LINKS
                && let Ok(destination) = fs_err::read_link(&*reached)
            {
                links.push(reached.clone());
                reached.pop();
                follow(reached, &destination, links);
            }
        }
    }
    let mut traced = (PathBuf::new(), Vec::new());
    follow(&mut traced.0, path, &mut traced.1);
    traced
}

/// What is in `dir`, in order; nothing if it cannot be listed.
pub fn children(dir: &Path) -> Vec<PathBuf> {
    let entries = fs_err::read_dir(dir).into_iter().flatten().flatten();
    let mut children: Vec<_> = entries.map(|entry| entry.path()).collect();
    children.sort();
    children
}

/// Reads a small regular file. A symlink, a FIFO or a huge file is an error, not a leak or a hang.
pub fn read_small(path: &Path) -> io::Result<Vec<u8>> {
    let file = fs_err::OpenOptions::new()
        .read(true)
        .custom_flags((OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed())
        .open(path)?;
    let found = file.metadata()?;
    if !found.is_file() || found.len() > SMALL_FILE {
        let message = format!("{} is not a small regular file", path.display());
        return Err(io::Error::other(message));
    }
    let mut contents = Vec::new();
    file.take(SMALL_FILE).read_to_end(&mut contents)?;
    Ok(contents)
}

pub fn from_bytes(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub fn to_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}
