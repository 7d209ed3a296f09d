//! Reading and writing where an agent can write too.
//!
//! No symlink is followed, in any part of a path, so nothing here can be led out of the directory
//! that it was meant for, however the agent races it.

use std::{
    ffi::{OsStr, OsString},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, File, Metadata, MetadataExt, OpenOptions, OpenOptionsExt};

use crate::store::optional;

/// An open directory.
pub struct Folder {
    dir: Dir,
    path: PathBuf,
}

/// A name in an open directory.
pub struct Place {
    pub folder: Folder,
    pub name: OsString,
}

/// What tells one file from another that later takes its name, and its inode number.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Identity(u64, u64, Option<std::time::SystemTime>);

impl Identity {
    pub fn of(path: &Path) -> Option<Self> {
        let found = Metadata::from_just_metadata(fs_err::symlink_metadata(path).ok()?);
        let born = found
            .created()
            .ok()
            .map(cap_std::time::SystemTime::into_std);
        Some(Self(found.dev(), found.ino(), born))
    }
}

impl Folder {
    /// `path` is absolute, with its symlinks resolved.
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::walk(path, false)
    }

    /// [`Folder::open`], making what is missing.
    pub fn create(path: &Path) -> io::Result<Self> {
        Self::walk(path, true)
    }

    fn walk(path: &Path, create: bool) -> io::Result<Self> {
        let top = Self {
            dir: Dir::open_ambient_dir("/", cap_std::ambient_authority())?,
            path: "/".into(),
        };
        top.descend(path.strip_prefix("/").unwrap_or(path), create)
    }

    fn descend(&self, path: &Path, create: bool) -> io::Result<Self> {
        let top = Self {
            dir: self.dir.try_clone()?,
            path: self.path.clone(),
        };
        path.iter().try_fold(top, |folder, name| {
            if create && folder.metadata(name)?.is_none() {
                folder.create_dir(name)?;
            }
            folder.child(name)
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn child(&self, name: &OsStr) -> io::Result<Self> {
        Ok(Self {
            dir: self.named(name, self.dir.open_dir_nofollow(name))?,
            path: self.path.join(name),
        })
    }

    pub fn names(&self) -> io::Result<Vec<OsString>> {
        let entries = self.named(OsStr::new(""), self.dir.entries())?;
        entries.map(|entry| Ok(entry?.file_name())).collect()
    }

    pub fn metadata(&self, name: &OsStr) -> io::Result<Option<Metadata>> {
        optional(self.named(name, self.dir.symlink_metadata(name)))
    }

    /// Opens a regular file. A FIFO would hang the reader.
    pub fn file(&self, name: &OsStr) -> io::Result<(File, Metadata)> {
        let mut options = OpenOptions::new();
        options.read(true).follow(FollowSymlinks::No).nonblock(true);
        let file = self.named(name, self.dir.open_with(name, &options))?;
        let metadata = file.metadata()?;
        if metadata.is_file() {
            Ok((file, metadata))
        } else {
            self.named(name, Err(io::Error::other("not a regular file")))
        }
    }

    pub fn read(&self, name: &OsStr, limit: u64) -> io::Result<Vec<u8>> {
        let (file, metadata) = self.file(name)?;
        if metadata.len() > limit {
            return self.named(name, Err(io::ErrorKind::FileTooLarge.into()));
        }
        let mut contents = Vec::new();
        file.take(limit).read_to_end(&mut contents)?;
        Ok(contents)
    }

    fn create_file(&self, name: &OsStr, mode: u32) -> io::Result<File> {
        let mut options = OpenOptions::new();
        options.write(true).create_new(true).mode(mode);
        self.named(name, self.dir.open_with(name, &options))
    }

    fn create_dir(&self, name: &OsStr) -> io::Result<()> {
        self.named(name, self.dir.create_dir(name))
    }

    pub fn rename(&self, name: &OsStr, to: &Place) -> io::Result<()> {
        let renamed = self.dir.rename(name, &to.folder.dir, &to.name);
        to.folder.named(&to.name, renamed)
    }

    pub fn remove_file(&self, name: &OsStr) -> io::Result<()> {
        self.named(name, self.dir.remove_file(name))
    }

    /// Removes a directory if it is empty.
    pub fn remove_dir(&self, name: &OsStr) -> io::Result<()> {
        self.named(name, self.dir.remove_dir(name))
    }

    /// cap-std's errors, unlike fs-err's, do not say which path they are about.
    fn named<T>(&self, name: &OsStr, result: io::Result<T>) -> io::Result<T> {
        result.map_err(|cause| {
            let path = self.path.join(name);
            io::Error::new(cause.kind(), format!("{}: {cause}", path.display()))
        })
    }
}

impl Place {
    pub fn at(path: &Path) -> io::Result<Self> {
        Self::within(path, Folder::open)
    }

    /// [`Place::at`], making the directories that lead there.
    pub fn create(path: &Path) -> io::Result<Self> {
        Self::within(path, Folder::create)
    }

    fn within(path: &Path, open: fn(&Path) -> io::Result<Folder>) -> io::Result<Self> {
        let (parent, name) = path
            .parent()
            .zip(path.file_name())
            .ok_or(io::ErrorKind::InvalidFilename)?;
        Ok(Self {
            folder: open(parent)?,
            name: name.into(),
        })
    }

    pub fn metadata(&self) -> io::Result<Option<Metadata>> {
        self.folder.metadata(&self.name)
    }

    pub fn read(&self, limit: u64) -> io::Result<Vec<u8>> {
        self.folder.read(&self.name, limit)
    }

    /// Puts a file here in one step.
    pub fn replace(&self, contents: &[u8]) -> io::Result<()> {
        let old = self.metadata()?.filter(Metadata::is_file);
        let staged = self.spare_name()?;
        let mode = old.map_or(0o644, |old| old.mode() & 0o666 | 0o600);
        self.folder
            .create_file(&staged, mode)?
            .write_all(contents)?;
        self.folder.rename(&staged, self)
    }

    /// A name in the same directory that nobody could have taken beforehand.
    fn spare_name(&self) -> io::Result<OsString> {
        let mut name = self.name.clone();
        let random = getrandom::u32().map_err(io::Error::other)?;
        name.push(format!(".ramekin-{random:08x}"));
        Ok(name)
    }
}
