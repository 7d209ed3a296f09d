//! The kernel's requests, answered from a [`Volume`].
//!
//! Locks, mappings and sockets need no answers: the kernel handles them on its one inode for a file.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use fuser::{
    Errno, FileAttr, FileHandle, FileType, Filesystem, FopenFlags, Generation, INodeNo, LockOwner,
    Mode, OpenFlags, Owner, RenameFlags, ReplyAttr, ReplyCreate, ReplyData, ReplyDirectory,
    ReplyEmpty, ReplyEntry, ReplyOpen, ReplyStatfs, ReplyWrite, Request, SecurityContext, SetAttr,
    WriteFlags,
};
use rustix::fs::{self, AtFlags, OFlags};

use super::names::Respellings;
use super::volume::{Volume, permissions};

/// A remembered name would outlive its file's removal under another spelling.
const UNCACHED: &Duration = &Duration::ZERO;
/// Contents change only through the mount, so the kernel's pages stay true.
const KEEP_PAGES: FopenFlags = FopenFlags::FOPEN_KEEP_CACHE;

pub struct Requests {
    volume: Mutex<Volume>,
    respellings: Mutex<Respellings>,
}

impl Requests {
    pub fn new(volume: Volume) -> Self {
        Self {
            volume: Mutex::new(volume),
            respellings: Mutex::default(),
        }
    }

    fn volume(&self) -> MutexGuard<'_, Volume> {
        self.volume.lock().unwrap()
    }

    fn respellings(&self) -> MutexGuard<'_, Respellings> {
        self.respellings.lock().unwrap()
    }
}

impl Filesystem for Requests {
    fn lookup(&self, request: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        if self.respellings().note_lookup(request.pid(), parent, name) {
            return reply.error(Errno::ENOENT);
        }
        reply_entry(reply, self.volume().look_up(parent, name));
    }

    fn forget(&self, _: &Request, inode: INodeNo, lookups: u64) {
        self.volume().forget(inode, lookups);
    }

    fn getattr(&self, request: &Request, inode: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        self.respellings().note_attributes(request.pid());
        reply_attributes(reply, self.volume().attributes(inode));
    }

    fn setattr(
        &self,
        _: &Request,
        inode: INodeNo,
        changes: SetAttr,
        handle: Option<FileHandle>,
        _: bool,
        reply: ReplyAttr,
    ) {
        reply_attributes(reply, self.volume().change(inode, &changes, handle));
    }

    fn readlink(&self, _: &Request, inode: INodeNo, reply: ReplyData) {
        let read = |link| Ok(fs::readlinkat(link, "", Vec::new())?.into_bytes());
        reply_data(reply, self.volume().node(inode).and_then(read));
    }

    fn mknod(
        &self,
        _: &Request,
        parent: INodeNo,
        name: &OsStr,
        kind: FileType,
        mode: Mode,
        _: Mode,
        _: u32,
        owner: Owner,
        _: &[SecurityContext<'_>],
        reply: ReplyEntry,
    ) {
        let kind = match kind {
            FileType::RegularFile => fs::FileType::RegularFile,
            FileType::NamedPipe => fs::FileType::Fifo,
            FileType::Socket => fs::FileType::Socket,
            _ => return reply.error(Errno::EPERM),
        };
        let added = self.volume().add(parent, name, owner, |directory, name| {
            fs::mknodat(directory, name, kind, permissions(mode), 0)
        });
        reply_entry(reply, added.map(|added| added.0));
    }

    fn mkdir(
        &self,
        _: &Request,
        parent: INodeNo,
        name: &OsStr,
        mode: Mode,
        _: Mode,
        owner: Owner,
        _: &[SecurityContext<'_>],
        reply: ReplyEntry,
    ) {
        let added = self.volume().add(parent, name, owner, |directory, name| {
            fs::mkdirat(directory, name, permissions(mode))
        });
        reply_entry(reply, added.map(|added| added.0));
    }

    fn symlink(
        &self,
        _: &Request,
        parent: INodeNo,
        name: &OsStr,
        target: &Path,
        owner: Owner,
        _: &[SecurityContext<'_>],
        reply: ReplyEntry,
    ) {
        let added = self.volume().add(parent, name, owner, |directory, name| {
            fs::symlinkat(target, directory, name)
        });
        reply_entry(reply, added.map(|added| added.0));
    }

    fn create(
        &self,
        _: &Request,
        parent: INodeNo,
        name: &OsStr,
        mode: Mode,
        _: Mode,
        flags: OpenFlags,
        _: bool,
        owner: Owner,
        _: &[SecurityContext<'_>],
        reply: ReplyCreate,
    ) {
        // The kernel has just found no such name, and holds the directory's lock.
        let flags = access(flags) | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mut volume = self.volume();
        let added = volume.add(parent, name, owner, |directory, name| {
            fs::openat(directory, name, flags, permissions(mode))
        });
        match added {
            Ok((attributes, file)) => {
                let handle = volume.keep_open(file);
                reply.created(UNCACHED, &attributes, Generation(0), handle, KEEP_PAGES);
            }
            Err(error) => reply.error(error.into()),
        }
    }

    fn link(&self, _: &Request, inode: INodeNo, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        reply_entry(reply, self.volume().link(inode, parent, name));
    }

    fn unlink(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        reply_empty(reply, self.volume().remove(parent, name, AtFlags::empty()));
    }

    fn rmdir(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        reply_empty(
            reply,
            self.volume().remove(parent, name, AtFlags::REMOVEDIR),
        );
    }

    fn rename(
        &self,
        _: &Request,
        parent: INodeNo,
        name: &OsStr,
        new_parent: INodeNo,
        new_name: &OsStr,
        flags: RenameFlags,
        _: Option<Owner>,
        reply: ReplyEmpty,
    ) {
        let (from, to) = ((parent, name), (new_parent, new_name));
        let flags = fs::RenameFlags::from_bits_retain(flags.bits());
        reply_empty(reply, self.volume().rename(from, to, flags));
    }

    fn open(&self, _: &Request, inode: INodeNo, flags: OpenFlags, _: bool, reply: ReplyOpen) {
        let mut volume = self.volume();
        match volume.reopen(inode, access(flags)) {
            Ok(file) => reply.opened(volume.keep_open(file), KEEP_PAGES),
            Err(error) => reply.error(error.into()),
        }
    }

    fn read(
        &self,
        _: &Request,
        _: INodeNo,
        handle: FileHandle,
        offset: u64,
        size: u32,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        let read = |file| {
            let mut data = vec![0; size as usize];
            let length = rustix::io::pread(file, &mut data, offset)?;
            data.truncate(length);
            Ok(data)
        };
        reply_data(reply, self.volume().file(handle).and_then(read));
    }

    fn write(
        &self,
        _: &Request,
        _: INodeNo,
        handle: FileHandle,
        offset: u64,
        data: &[u8],
        _: WriteFlags,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyWrite,
    ) {
        let write = |file| Ok(rustix::io::pwrite(file, data, offset)?);
        match self.volume().file(handle).and_then(write) {
            Ok(length) => reply.written(length.try_into().unwrap()),
            Err(error) => reply.error(error.into()),
        }
    }

    fn release(
        &self,
        _: &Request,
        _: INodeNo,
        handle: FileHandle,
        _: OpenFlags,
        _: Option<LockOwner>,
        _: bool,
        reply: ReplyEmpty,
    ) {
        self.volume().close(handle);
        reply.ok();
    }

    fn opendir(&self, request: &Request, inode: INodeNo, flags: OpenFlags, reply: ReplyOpen) {
        self.open(request, inode, flags, false, reply);
    }

    fn readdir(
        &self,
        _: &Request,
        _: INodeNo,
        handle: FileHandle,
        offset: u64,
        mut reply: ReplyDirectory,
    ) {
        match self.volume().listing(handle, offset) {
            Ok(entries) => {
                for (next, entry) in (1..).zip(entries).skip(offset.try_into().unwrap()) {
                    let full = reply.add(entry.inode, next, entry.kind, &entry.name);
                    if full {
                        break;
                    }
                }
                reply.ok();
            }
            Err(error) => reply.error(error.into()),
        }
    }

    fn releasedir(
        &self,
        request: &Request,
        inode: INodeNo,
        handle: FileHandle,
        flags: OpenFlags,
        reply: ReplyEmpty,
    ) {
        self.release(request, inode, handle, flags, None, false, reply);
    }

    fn statfs(&self, _: &Request, inode: INodeNo, reply: ReplyStatfs) {
        let narrow = |size: u64| size.try_into().unwrap();
        match self
            .volume()
            .node(inode)
            .and_then(|file| Ok(fs::fstatvfs(file)?))
        {
            Ok(it) => reply.statfs(
                it.f_blocks,
                it.f_bfree,
                it.f_bavail,
                it.f_files,
                it.f_ffree,
                narrow(it.f_bsize),
                narrow(it.f_namemax),
                narrow(it.f_frsize),
            ),
            Err(error) => reply.error(error.into()),
        }
    }
}

/// The kernel does the appending and truncating itself.
fn access(flags: OpenFlags) -> OFlags {
    OFlags::from_bits_retain(flags.0.cast_unsigned()) & OFlags::RWMODE
}

fn reply_entry(reply: ReplyEntry, result: io::Result<FileAttr>) {
    match result {
        Ok(attributes) => reply.entry(UNCACHED, &attributes, Generation(0)),
        Err(error) => reply.error(error.into()),
    }
}

fn reply_attributes(reply: ReplyAttr, result: io::Result<FileAttr>) {
    match result {
        Ok(attributes) => reply.attr(UNCACHED, &attributes),
        Err(error) => reply.error(error.into()),
    }
}

fn reply_data(reply: ReplyData, result: io::Result<Vec<u8>>) {
    match result {
        Ok(data) => reply.data(&data),
        Err(error) => reply.error(error.into()),
    }
}

fn reply_empty(reply: ReplyEmpty, result: io::Result<()>) {
    match result {
        Ok(()) => reply.ok(),
        Err(error) => reply.error(error.into()),
    }
}
