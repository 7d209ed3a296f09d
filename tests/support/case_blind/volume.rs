//! The real files below the mount, by inode number and by any spelling of their names.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

use fs_err::File;
use fuser::{FileAttr, FileHandle, FileType, INodeNo, Owner, SetAttr, TimeOrNow};
use rustix::fs::{self, AtFlags, CWD, Gid, Mode, OFlags, RenameFlags, Timespec, Timestamps, Uid};
use rustix::io::Errno;

use super::names;

/// Its descriptor follows renames, and keeps the inode number from being used again.
struct Node {
    file: File,
    lookups: u64,
}

pub struct Entry {
    pub inode: INodeNo,
    pub kind: FileType,
    pub name: OsString,
}

/// Calls go through rustix, since `fs_err` hides the error numbers that the kernel is to be told.
pub struct Volume {
    nodes: HashMap<INodeNo, Node>,
    open: HashMap<FileHandle, OwnedFd>,
    listings: HashMap<FileHandle, Vec<Entry>>,
}

impl Volume {
    /// To be called before the mount covers `directory`.
    pub fn open(directory: &Path) -> io::Result<Self> {
        let file = File::open(directory)?;
        Ok(Self {
            nodes: [(INodeNo::ROOT, Node { file, lookups: 1 })].into(),
            open: HashMap::new(),
            listings: HashMap::new(),
        })
    }

    pub fn node(&self, inode: INodeNo) -> io::Result<&File> {
        Ok(&self.nodes.get(&inode).ok_or(Errno::STALE)?.file)
    }

    pub fn attributes(&self, inode: INodeNo) -> io::Result<FileAttr> {
        FileAttr::try_from(&self.node(inode)?.metadata()?)
    }

    pub fn look_up(&mut self, parent: INodeNo, name: &OsStr) -> io::Result<FileAttr> {
        let name = self.spelling(parent, name)?;
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let found = fs::openat(self.node(parent)?, &name, flags, Mode::empty())?;
        let file = File::from_parts(found.into(), name);
        let attributes = FileAttr::try_from(&file.metadata()?)?;
        let node = self.nodes.entry(attributes.ino);
        node.or_insert(Node { file, lookups: 0 }).lookups += 1;
        Ok(attributes)
    }

    pub fn forget(&mut self, inode: INodeNo, lookups: u64) {
        if let Some(node) = self.nodes.get_mut(&inode) {
            node.lookups = node.lookups.saturating_sub(lookups);
            if node.lookups == 0 {
                self.nodes.remove(&inode);
            }
        }
    }

    /// Has `make` add an entry to the directory, which it fails to do if any spelling is taken.
    pub fn add<T>(
        &mut self,
        parent: INodeNo,
        name: &OsStr,
        owner: Owner,
        make: impl FnOnce(&File, &OsStr) -> rustix::io::Result<T>,
    ) -> io::Result<(FileAttr, T)> {
        let (directory, name) = (self.node(parent)?, self.spelling(parent, name)?);
        let added = make(directory, &name)?;
        if rustix::process::geteuid().is_root() {
            let (uid, gid) = (Uid::from_raw(owner.uid), Gid::from_raw(owner.gid));
            fs::chownat(
                directory,
                &name,
                Some(uid),
                Some(gid),
                AtFlags::SYMLINK_NOFOLLOW,
            )?;
        }
        Ok((self.look_up(parent, &name)?, added))
    }

    pub fn link(&mut self, inode: INodeNo, parent: INodeNo, name: &OsStr) -> io::Result<FileAttr> {
        let (source, name) = (self.path(inode)?, self.spelling(parent, name)?);
        fs::linkat(
            CWD,
            source,
            self.node(parent)?,
            &name,
            AtFlags::SYMLINK_FOLLOW,
        )?;
        self.look_up(parent, &name)
    }

    pub fn remove(&self, parent: INodeNo, name: &OsStr, flags: AtFlags) -> io::Result<()> {
        let name = self.spelling(parent, name)?;
        Ok(fs::unlinkat(self.node(parent)?, name, flags)?)
    }

    /// A file that replaces another takes over that one's spelling.
    pub fn rename(
        &self,
        (parent, name): (INodeNo, &OsStr),
        (new_parent, new_name): (INodeNo, &OsStr),
        flags: RenameFlags,
    ) -> io::Result<()> {
        let new_name = if parent == new_parent && names::same(name, new_name) {
            new_name.into()
        } else {
            self.spelling(new_parent, new_name)?
        };
        let name = self.spelling(parent, name)?;
        let (from, to) = (self.node(parent)?, self.node(new_parent)?);
        Ok(fs::renameat_with(from, name, to, new_name, flags)?)
    }

    pub fn change(
        &self,
        inode: INodeNo,
        changes: &SetAttr,
        handle: Option<FileHandle>,
    ) -> io::Result<FileAttr> {
        let path = self.path(inode)?;
        if changes.uid.is_some() || changes.gid.is_some() {
            fs::chown(
                &path,
                changes.uid.map(Uid::from_raw),
                changes.gid.map(Gid::from_raw),
            )?;
        }
        if let Some(mode) = changes.mode {
            fs::chmod(&path, permissions(mode))?;
        }
        match (changes.size, handle) {
            (Some(size), Some(handle)) => fs::ftruncate(self.file(handle)?, size)?,
            (Some(size), None) => fs::ftruncate(self.reopen(inode, OFlags::WRONLY)?, size)?,
            (None, _) => {}
        }
        if changes.atime.is_some() || changes.mtime.is_some() {
            let times = Timestamps {
                last_access: timespec(changes.atime),
                last_modification: timespec(changes.mtime),
            };
            fs::utimensat(CWD, &path, &times, AtFlags::empty())?;
        }
        self.attributes(inode)
    }

    pub fn reopen(&self, inode: INodeNo, access: OFlags) -> io::Result<OwnedFd> {
        Ok(fs::open(
            self.path(inode)?,
            access | OFlags::CLOEXEC,
            Mode::empty(),
        )?)
    }

    pub fn keep_open(&mut self, file: OwnedFd) -> FileHandle {
        let handle = FileHandle(file.as_raw_fd().cast_unsigned().into());
        self.open.insert(handle, file);
        handle
    }

    pub fn file(&self, handle: FileHandle) -> io::Result<&OwnedFd> {
        Ok(self.open.get(&handle).ok_or(Errno::BADF)?)
    }

    pub fn close(&mut self, handle: FileHandle) {
        self.open.remove(&handle);
        self.listings.remove(&handle);
    }

    /// An open directory's entries as they were at offset 0, so that removing some skips no others.
    pub fn listing(&mut self, handle: FileHandle, offset: u64) -> io::Result<&[Entry]> {
        if offset == 0 || !self.listings.contains_key(&handle) {
            self.listings.insert(handle, entries(self.file(handle)?)?);
        }
        Ok(&self.listings[&handle])
    }

    /// The name as the directory has it, or as it is given if the directory has none like it.
    fn spelling(&self, parent: INodeNo, name: &OsStr) -> io::Result<OsString> {
        if fs::statat(self.node(parent)?, name, AtFlags::SYMLINK_NOFOLLOW).is_ok() {
            return Ok(name.into());
        }
        let entries = entries(&self.reopen(parent, OFlags::RDONLY)?)?;
        let mut taken = entries.into_iter().map(|entry| entry.name);
        Ok(taken
            .find(|taken| names::same(taken, name))
            .unwrap_or_else(|| name.into()))
    }

    /// For the calls that take no `O_PATH` descriptor. It leads to a symlink and no further.
    fn path(&self, inode: INodeNo) -> io::Result<String> {
        Ok(format!("/proc/self/fd/{}", self.node(inode)?.as_raw_fd()))
    }
}

pub fn permissions(mode: fuser::Mode) -> Mode {
    Mode::from_raw_mode(mode.bits().into())
}

fn entries(directory: &OwnedFd) -> io::Result<Vec<Entry>> {
    let entry = |found: fs::DirEntry| Entry {
        inode: INodeNo(found.ino()),
        kind: match found.file_type() {
            fs::FileType::Directory => FileType::Directory,
            fs::FileType::Symlink => FileType::Symlink,
            fs::FileType::Fifo => FileType::NamedPipe,
            fs::FileType::Socket => FileType::Socket,
            _ => FileType::RegularFile,
        },
        name: OsStr::from_bytes(found.file_name().to_bytes()).into(),
    };
    fs::Dir::read_from(directory)?
        .map(|found| Ok(entry(found?)))
        .collect()
}

fn timespec(time: Option<TimeOrNow>) -> Timespec {
    let special = |tv_nsec| Timespec { tv_sec: 0, tv_nsec };
    match time {
        None => special(fs::UTIME_OMIT),
        Some(TimeOrNow::Now) => special(fs::UTIME_NOW),
        Some(TimeOrNow::SpecificTime(time)) => match time.duration_since(UNIX_EPOCH) {
            Ok(after) => after.try_into().unwrap(),
            Err(before) => -Timespec::try_from(before.duration()).unwrap(),
        },
    }
}
