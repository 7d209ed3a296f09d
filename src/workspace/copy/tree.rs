//! A directory that somebody else may be changing, through which no symlink is ever followed.

use std::{
    io::{self, Read, Write},
    os::fd::{AsFd, OwnedFd},
    path::{Path, PathBuf},
};

use rustix::{
    fs::{self, AtFlags, FileType, Mode, OFlags, RenameFlags},
    io::Errno,
};
use serde::{Deserialize, Serialize};

use super::RelPath;
use crate::workspace::paths;

#[expect(
    clippy::disallowed_types,
    reason = "opened by descriptor, and `io::copy` makes reflinks only between these"
)]
pub type File = std::fs::File;

/// All access to the user's directory and to its copy goes through this, so a copy can be anywhere
/// that offers it.
pub trait Tree: Send + Sync {
    fn list(&self, dir: &RelPath) -> io::Result<Vec<(Vec<u8>, Stat)>>;

    /// `None` if nothing is there, or if the way there is not made of directories.
    fn stat(&self, path: &RelPath) -> io::Result<Option<Stat>>;

    /// Opens a regular file for reading.
    fn open(&self, path: &RelPath) -> io::Result<File>;

    fn read_link(&self, path: &RelPath) -> io::Result<Vec<u8>>;

    /// Opens an empty regular file for writing. Unless `overwrite`, it must be a new one.
    fn create(&self, path: &RelPath, mode: u32, overwrite: bool) -> io::Result<File>;

    fn change(&self, path: &RelPath, change: Change<'_>) -> io::Result<()>;
}

#[derive(Clone, Copy, Debug)]
pub enum Change<'a> {
    CreateDir,
    CreateLink(&'a [u8]),
    /// Makes a file that shares this one's blocks. Most Linux file systems cannot.
    Reflink(&'a File),
    RemoveFile,
    /// Fails unless it is empty.
    RemoveDir,
    /// Gives the owner of a directory full access to it.
    Unlock,
    /// Fails if the new name is taken.
    Move(&'a RelPath),
    MoveOver(&'a RelPath),
    /// The two paths trade contents.
    Swap(&'a RelPath),
    /// To a path outside the tree, on the same file system.
    MoveOut(&'a Path),
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum FileKind {
    File,
    Directory,
    Link,
    /// A socket, FIFO or device.
    Special,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Stat {
    pub kind: FileKind,
    /// The permissions, without set-id bits.
    pub mode: u32,
    pub links: u64,
    pub device: u64,
    pub owner: (u32, u32),
    pub stamp: Stamp,
}

/// Differs whenever a file may have changed: nobody can set a change time back.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Stamp {
    pub inode: u64,
    pub size: u64,
    /// In nanoseconds since 1970, as is `changed`.
    pub modified: i64,
    pub changed: i64,
}

pub const SECOND: i64 = 1_000_000_000;

/// The present, as a [`Stamp`] has it.
pub fn now() -> i64 {
    i64::try_from(jiff::Timestamp::now().as_nanosecond()).unwrap_or(i64::MAX)
}

/// The inverse of [`now`].
pub fn system_time(nanoseconds: i64) -> std::time::SystemTime {
    std::time::UNIX_EPOCH
        + std::time::Duration::from_nanos(nanoseconds.try_into().unwrap_or_default())
}

impl Stamp {
    /// Whether any write after `time` must change the stamp. File times move in ticks, of up to
    /// 10 ms on most file systems and of seconds on some.
    pub fn is_older_than(&self, time: i64) -> bool {
        let tick = match self.changed % SECOND {
            0 => 2 * SECOND,
            _ => SECOND / 50,
        };
        self.changed.saturating_add(tick) < time
    }

    /// Whether this is `earlier` after a rename, which sets the change time.
    pub fn is_renamed(&self, earlier: &Self) -> bool {
        Self {
            changed: earlier.changed,
            ..*self
        } == *earlier
    }
}

impl Stat {
    pub fn of(file: impl AsFd) -> io::Result<Self> {
        Ok(fs::fstat(file)?.into())
    }

    /// For a path that no agent can write. Symlinks are followed.
    pub fn at(path: &Path) -> Option<Self> {
        fs::stat(path).ok().map(Self::from)
    }

    /// What tells a directory from another that takes its name.
    pub fn identity(&self) -> (u64, u64) {
        (self.device, self.stamp.inode)
    }

    pub fn is_dir(&self) -> bool {
        self.kind == FileKind::Directory
    }
}

impl From<fs::Stat> for Stat {
    #[allow(
        clippy::cast_possible_wrap,
        clippy::cast_sign_loss,
        clippy::cast_lossless,
        clippy::unnecessary_cast,
        reason = "the fields' types differ between platforms"
    )]
    fn from(stat: fs::Stat) -> Self {
        let time = |seconds: i64, rest: i64| seconds.saturating_mul(SECOND).saturating_add(rest);
        Self {
            kind: match FileType::from_raw_mode(stat.st_mode) {
                FileType::RegularFile => FileKind::File,
                FileType::Directory => FileKind::Directory,
                FileType::Symlink => FileKind::Link,
                _ => FileKind::Special,
            },
            mode: stat.st_mode as u32 & 0o777,
            links: stat.st_nlink as u64,
            device: stat.st_dev as u64,
            owner: (stat.st_uid, stat.st_gid),
            stamp: Stamp {
                inode: stat.st_ino,
                size: stat.st_size as u64,
                modified: time(stat.st_mtime, stat.st_mtime_nsec as i64),
                changed: time(stat.st_ctime, stat.st_ctime_nsec as i64),
            },
        }
    }
}

impl dyn Tree + '_ {
    /// A regular file of at most `limit` bytes.
    pub fn read(&self, path: &RelPath, limit: u64) -> io::Result<Vec<u8>> {
        let mut contents = Vec::new();
        self.open(path)?
            .take(limit + 1)
            .read_to_end(&mut contents)?;
        if contents.len() as u64 > limit {
            let message = format!("{path} is larger than {}", bytesize::ByteSize(limit));
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
        }
        Ok(contents)
    }

    /// Writes a file, making its directories. A reader may see it half written.
    pub fn write(&self, path: &RelPath, contents: &[u8], mode: u32) -> io::Result<()> {
        self.create_dirs(&path.parent())?;
        self.create(path, mode, true)?.write_all(contents)
    }

    pub fn create_dirs(&self, dir: &RelPath) -> io::Result<()> {
        if dir.is_root() || self.stat(dir)?.is_some_and(|it| it.is_dir()) {
            return Ok(());
        }
        self.create_dirs(&dir.parent())?;
        self.change(dir, Change::CreateDir)
    }

    /// Removes whatever is at `path`, even where tools have made it read-only, as Go does.
    pub fn remove_all(&self, path: &RelPath) -> io::Result<()> {
        self.stat(path)?.map_or(Ok(()), |it| self.remove(path, &it))
    }

    fn remove(&self, path: &RelPath, stat: &Stat) -> io::Result<()> {
        if !stat.is_dir() {
            return self.change(path, Change::RemoveFile);
        }
        if stat.mode & 0o700 != 0o700 {
            self.change(path, Change::Unlock)?;
        }
        for (name, stat) in self.list(path)? {
            self.remove(&path.join(name), &stat)?;
        }
        self.change(path, Change::RemoveDir)
    }

    /// Every entry below `dir`, each directory before what is in it, until `visit` says to stop.
    /// Returns whether it got to the end. What cannot be listed is passed over.
    pub fn walk(&self, dir: &RelPath, visit: &mut dyn FnMut(&RelPath, &Stat) -> bool) -> bool {
        let entries = self.list(dir).unwrap_or_default();
        entries.iter().all(|(name, stat)| {
            let path = dir.join(name);
            visit(&path, stat) && (!stat.is_dir() || self.walk(&path, visit))
        })
    }
}

/// A directory on this machine.
pub struct LocalTree {
    root: OwnedFd,
    path: PathBuf,
}

const DIRECTORY: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY);

/// Linux's limit. It also bounds the depth of every walk.
const MAX_PATH: usize = 4096;

impl LocalTree {
    pub fn open(path: &Path) -> io::Result<Self> {
        let root = fs::open(path, DIRECTORY | OFlags::CLOEXEC, Mode::empty());
        Ok(Self {
            root: named(path, root)?,
            path: path.into(),
        })
    }

    fn named<T>(&self, path: &RelPath, result: rustix::io::Result<T>) -> io::Result<T> {
        result.or_else(|cause| named(&self.path.join(path.as_path()), Err(cause)))
    }

    fn open_at(&self, path: &[u8], flags: OFlags, mode: u32) -> rustix::io::Result<OwnedFd> {
        if path.len() >= MAX_PATH {
            return Err(Errno::NAMETOOLONG);
        }
        let path = if path.is_empty() { b"." } else { path };
        let flags = flags | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
        let mode = permissions(mode);
        #[cfg(target_os = "linux")]
        match fs::openat2(
            &self.root,
            path,
            flags,
            mode,
            fs::ResolveFlags::NO_SYMLINKS | fs::ResolveFlags::BENEATH,
        ) {
            // Before Linux 5.6.
            Err(Errno::NOSYS) => {}
            result => return result,
        }
        let mut names = path.split(|byte| *byte == b'/').peekable();
        let mut reached: Option<OwnedFd> = None;
        while let Some(name) = names.next().filter(|name| *name != b"..") {
            let dir = reached.as_ref().unwrap_or(&self.root);
            if names.peek().is_none() {
                return fs::openat(dir, name, flags, mode);
            }
            let step = DIRECTORY | OFlags::CLOEXEC | OFlags::NOFOLLOW;
            reached = Some(fs::openat(dir, name, step, Mode::empty())?);
        }
        Err(Errno::INVAL)
    }

    /// The directory that holds `path`, and its name there.
    fn locate<'a>(&self, path: &'a RelPath) -> rustix::io::Result<(OwnedFd, &'a [u8])> {
        let (dir, name) = path.split();
        let name = if name.is_empty() { b"." } else { name };
        Ok((self.open_at(dir, DIRECTORY, 0)?, name))
    }

    fn regular(&self, path: &RelPath, flags: OFlags, mode: u32) -> io::Result<File> {
        let file = self.named(path, self.open_at(path.bytes(), flags, mode))?;
        if flags.contains(OFlags::EXCL) || Stat::of(&file)?.kind == FileKind::File {
            return Ok(file.into());
        }
        Err(io::Error::other(format!("{path} is not a regular file")))
    }

    fn apply(&self, path: &RelPath, change: Change<'_>) -> rustix::io::Result<()> {
        let (dir, name) = self.locate(path)?;
        match change {
            Change::CreateDir => fs::mkdirat(&dir, name, permissions(0o777)),
            Change::CreateLink(destination) => fs::symlinkat(destination, &dir, name),
            Change::Reflink(source) => reflink(source, (&dir, name)),
            Change::RemoveFile => fs::unlinkat(&dir, name, AtFlags::empty()),
            Change::RemoveDir => fs::unlinkat(&dir, name, AtFlags::REMOVEDIR),
            Change::Unlock => {
                let opened = self.open_at(path.bytes(), DIRECTORY, 0)?;
                fs::fchmod(opened, permissions(0o755))
            }
            Change::MoveOut(to) => fs::renameat(&dir, name, fs::CWD, to),
            Change::MoveOver(to) => {
                let (to_dir, to) = self.locate(to)?;
                fs::renameat(&dir, name, &to_dir, to)
            }
            Change::Move(to) => {
                let (to_dir, to) = self.locate(to)?;
                rename_new((&dir, name), (&to_dir, to))
            }
            Change::Swap(other) => {
                let (other_dir, other) = self.locate(other)?;
                swap((&dir, name), (&other_dir, other))
            }
        }
    }
}

type Located<'a> = (&'a OwnedFd, &'a [u8]);

#[cfg(target_os = "macos")]
fn reflink(source: &File, to: Located<'_>) -> rustix::io::Result<()> {
    fs::fclonefileat(source, to.0, to.1, fs::CloneFlags::NOFOLLOW)
}

#[cfg(not(target_os = "macos"))]
fn reflink(source: &File, to: Located<'_>) -> rustix::io::Result<()> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let file = fs::openat(to.0, to.1, flags, permissions(0o600))?;
    fs::ioctl_ficlone(file, source)
        .or_else(|cause| fs::unlinkat(to.0, to.1, AtFlags::empty()).and(Err(cause)))
}

/// NFS, and some FUSE file systems, take no flags on a rename.
fn lacks_flags(result: rustix::io::Result<()>) -> bool {
    matches!(result, Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP))
}

fn rename_new(from: Located<'_>, to: Located<'_>) -> rustix::io::Result<()> {
    let result = fs::renameat_with(from.0, from.1, to.0, to.1, RenameFlags::NOREPLACE);
    if !lacks_flags(result) {
        return result;
    }
    match fs::statat(to.0, to.1, AtFlags::SYMLINK_NOFOLLOW) {
        Ok(_) => Err(Errno::EXIST),
        Err(_) => fs::renameat(from.0, from.1, to.0, to.1),
    }
}

fn swap(first: Located<'_>, second: Located<'_>) -> rustix::io::Result<()> {
    let result = fs::renameat_with(first.0, first.1, second.0, second.1, RenameFlags::EXCHANGE);
    if !lacks_flags(result) {
        return result;
    }
    let aside = [first.1, b".aside"].concat();
    fs::renameat(second.0, second.1, first.0, &aside[..])?;
    let placed = rename_new(first, second);
    let rest = if placed.is_ok() { first } else { second };
    rename_new((first.0, &aside), rest).and(placed)
}

impl Tree for LocalTree {
    fn list(&self, dir: &RelPath) -> io::Result<Vec<(Vec<u8>, Stat)>> {
        let list = || {
            let mut listing = fs::Dir::new(self.open_at(dir.bytes(), DIRECTORY, 0)?)?;
            let mut entries = Vec::new();
            while let Some(entry) = listing.read() {
                let entry = entry?;
                let name = entry.file_name();
                if matches!(name.to_bytes(), b"." | b"..") {
                    continue;
                }
                match fs::statat(listing.fd()?, name, AtFlags::SYMLINK_NOFOLLOW) {
                    Err(Errno::NOENT) => {}
                    stat => entries.push((name.to_bytes().to_vec(), stat?.into())),
                }
            }
            Ok(entries)
        };
        self.named(dir, list())
    }

    fn stat(&self, path: &RelPath) -> io::Result<Option<Stat>> {
        let found = self.locate(path);
        match found.and_then(|(dir, name)| fs::statat(dir, name, AtFlags::SYMLINK_NOFOLLOW)) {
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
            found => self.named(path, found).map(|stat| Some(stat.into())),
        }
    }

    fn open(&self, path: &RelPath) -> io::Result<File> {
        self.regular(path, OFlags::RDONLY, 0)
    }

    fn read_link(&self, path: &RelPath) -> io::Result<Vec<u8>> {
        let found = self.locate(path);
        let link = found.and_then(|(dir, name)| fs::readlinkat(dir, name, Vec::new()));
        Ok(self.named(path, link)?.into_bytes())
    }

    fn create(&self, path: &RelPath, mode: u32, overwrite: bool) -> io::Result<File> {
        let existing = if overwrite {
            OFlags::TRUNC
        } else {
            OFlags::EXCL
        };
        self.regular(path, OFlags::WRONLY | OFlags::CREATE | existing, mode)
    }

    fn change(&self, path: &RelPath, change: Change<'_>) -> io::Result<()> {
        let subject = match change {
            Change::Move(to) | Change::MoveOver(to) | Change::Swap(to) => to,
            _ => path,
        };
        self.named(subject, self.apply(path, change))
    }
}

#[allow(
    clippy::cast_possible_truncation,
    clippy::unnecessary_cast,
    reason = "a mode has 16 bits on macOS"
)]
pub fn permissions(mode: u32) -> Mode {
    Mode::from_raw_mode(mode as fs::RawMode)
}

fn named<T>(path: &Path, result: rustix::io::Result<T>) -> io::Result<T> {
    result.map_err(|cause| {
        let shown = String::from_utf8_lossy(paths::to_bytes(path));
        io::Error::new(cause.kind(), format!("{shown}: {cause}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_symlink_is_followed_even_one_that_stays_inside() {
        let root = tempfile::tempdir().unwrap();
        let tree: &dyn Tree = &LocalTree::open(root.path()).unwrap();
        tree.write(&"real/file".into(), b"text", 0o644).unwrap();
        for (link, to) in [("dir", "real"), ("link", "real/file")] {
            let change = Change::CreateLink(to.as_bytes());
            tree.change(&link.into(), change).unwrap();
        }
        assert_eq!(tree.read(&"real/file".into(), 9).unwrap(), b"text");
        for path in ["dir/file", "link"].map(RelPath::from) {
            assert!(tree.read(&path, 9).is_err(), "{path}");
            assert!(tree.create(&path, 0o644, true).is_err(), "{path}");
        }
        assert!(tree.list(&"dir".into()).is_err());
        assert_eq!(tree.stat(&"dir/file".into()).unwrap(), None);
    }
}
