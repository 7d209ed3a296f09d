//! What is at one path, in a form that can be compared and stored.

use std::{
    ffi::OsStr,
    io,
    path::{Path, PathBuf},
};

use cap_std::fs::{Metadata, MetadataExt};
use serde::{Deserialize, Serialize};

use crate::{
    text,
    workspace::{paths, place::Folder},
};

/// Larger files are treated as binary: they are compared and copied, but not merged or shown.
pub const TEXT_LIMIT: u64 = 4 << 20;

#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Version {
    Directory,
    Link(PathBuf),
    File {
        mode: u32,
        digest: String,
    },
    /// A socket, FIFO or device, which is never copied.
    Special,
}

impl Version {
    pub fn read(folder: &Folder, name: &OsStr, found: &Metadata) -> io::Result<Self> {
        Ok(if found.is_dir() {
            Self::Directory
        } else if found.is_symlink() {
            Self::Link(folder.read_link(name)?)
        } else if found.is_file() {
            Self::File {
                mode: mode(found),
                digest: text::contents_digest(folder.file(name)?.0)?,
            }
        } else {
            Self::Special
        })
    }
}

/// The permissions, without set-id bits.
pub fn mode(found: &Metadata) -> u32 {
    found.mode() & 0o777
}

pub fn is_text(contents: &[u8]) -> bool {
    contents.len() as u64 <= TEXT_LIMIT && memchr::memchr(0, contents).is_none()
}

/// Differs whenever a file may have changed: nobody can set a change time back.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Stamp(u64, u64, i64, i64, i64);

impl Stamp {
    pub fn of(found: &Metadata) -> Self {
        Self(
            found.ino(),
            found.len(),
            found.mtime_nsec(),
            found.ctime(),
            found.ctime_nsec(),
        )
    }
}

/// A path as JSON can hold it, UTF-8 or not.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(untagged)]
pub enum Name {
    Text(String),
    Bytes(Vec<u8>),
}

impl Name {
    pub fn new(path: &Path) -> Self {
        match path.to_str() {
            Some(text) => Self::Text(text.into()),
            None => Self::Bytes(paths::to_bytes(path).into()),
        }
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Text(text) => Path::new(text),
            Self::Bytes(bytes) => paths::from_bytes(bytes),
        }
    }
}
