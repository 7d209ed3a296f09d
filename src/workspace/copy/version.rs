//! What is at one path, in a form that can be compared and stored.

use std::io::{self, Read, Write};

pub use gix_hash::{Kind as HashKind, ObjectId as Id};
use serde::{Deserialize, Serialize};

use super::{
    RelPath,
    tree::{FileKind, Stat, Tree},
};

/// Larger files are treated as binary: they are compared and copied, but not merged or shown.
pub const TEXT_LIMIT: u64 = 4 << 20;

/// An id is the one that git gives to these bytes as a blob, with no filter, so a file that matches
/// the index is known to be in git.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
pub enum Version {
    Directory,
    Link(Id),
    File { id: Id, mode: u32 },
}

pub const GIT_FILE: u32 = 0o100_644;
pub const GIT_PROGRAM: u32 = 0o100_755;
pub const GIT_LINK: u32 = 0o120_000;
pub const GIT_SUBMODULE: u32 = 0o160_000;

impl Version {
    /// Fails if the entry is not the one that `stat` describes, or changes while it is read.
    pub fn read(tree: &dyn Tree, path: &RelPath, stat: &Stat, hash: HashKind) -> io::Result<Self> {
        match stat.kind {
            FileKind::Directory => Ok(Self::Directory),
            FileKind::Link => Ok(Self::Link(blob_id(hash, &tree.read_link(path)?)?)),
            FileKind::File => {
                let mut file = tree.open(path)?;
                let id = copy_blob(hash, &mut file, stat.stamp.size, &mut io::sink())?;
                if Stat::of(&file)?.stamp != stat.stamp {
                    return Err(changed());
                }
                let mode = stat.mode;
                Ok(Self::File { id, mode })
            }
            FileKind::Special => Err(io::Error::other(format!("{path} is not a regular file"))),
        }
    }

    /// From a mode as git has it.
    pub fn from_git(mode: u32, id: Id) -> Self {
        match mode {
            GIT_LINK => Self::Link(id),
            GIT_PROGRAM => Self::File { id, mode: 0o755 },
            _ => Self::File { id, mode: 0o644 },
        }
    }

    /// The mode and id that git would record.
    pub fn in_git(self) -> Option<(u32, Id)> {
        match self {
            Self::Directory => None,
            Self::Link(id) => Some((GIT_LINK, id)),
            Self::File { id, mode } if mode & 0o100 == 0 => Some((GIT_FILE, id)),
            Self::File { id, .. } => Some((GIT_PROGRAM, id)),
        }
    }

    pub fn id(self) -> Option<Id> {
        self.in_git().map(|(_, id)| id)
    }

    /// The same kind of entry, with other contents.
    pub fn with_id(self, id: Id) -> Self {
        match self {
            Self::Directory => self,
            Self::Link(_) => Self::Link(id),
            Self::File { mode, .. } => Self::File { id, mode },
        }
    }
}

/// `version`, unless it is a directory, which a list of files need not show.
pub fn file_only(version: Option<Version>) -> Option<Version> {
    version.filter(|it| *it != Version::Directory)
}

pub fn is_text(contents: &[u8]) -> bool {
    contents.len() as u64 <= TEXT_LIMIT && memchr::memchr(0, contents).is_none()
}

pub fn blob_id(hash: HashKind, mut contents: &[u8]) -> io::Result<Id> {
    let size = contents.len() as u64;
    copy_blob(hash, &mut contents, size, &mut io::sink())
}

/// Copies the `size` bytes that `from` must hold, for their id.
pub fn copy_blob(
    hash: HashKind,
    from: &mut impl Read,
    size: u64,
    to: &mut impl Write,
) -> io::Result<Id> {
    let mut hasher = gix_hash::hasher(hash);
    hasher.update(format!("blob {size}\0").as_bytes());
    let mut left = usize::try_from(size).map_err(io::Error::other)?;
    let mut buffer = vec![0; left.min(1 << 17)];
    while left > 0 {
        let room = left.min(buffer.len());
        let count = from.read(&mut buffer[..room])?;
        if count == 0 {
            return Err(changed());
        }
        hasher.update(&buffer[..count]);
        to.write_all(&buffer[..count])?;
        left -= count;
    }
    hasher.try_finalize().map_err(io::Error::other)
}

/// The error for a file that somebody changed under us, which only calls for another look.
pub fn changed() -> io::Error {
    io::Error::new(io::ErrorKind::ResourceBusy, "it is being changed")
}

/// An object id in hex, with any white space around it.
pub fn parse_id(text: &[u8]) -> Option<Id> {
    Id::from_hex(text.trim_ascii()).ok()
}

/// What is known to be at a path, which may be nothing.
#[derive(Clone, Copy)]
pub struct Known(pub Option<Version>);
