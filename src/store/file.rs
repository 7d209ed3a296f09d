//! Reading, replacing and locking single files.

use std::{
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use serde::{Serialize, de::DeserializeOwned};

use crate::error::{Kind, Result};

/// Turns "not found" into `None`.
pub fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// Replaces a file in one step, making its directory if need be. The file keeps its mode (a new one
/// is private), and a symlink to it stays a symlink, so `path` must not be an agent's to write.
pub fn write_atomic(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    Ok(replace(path, contents.as_ref(), false)?)
}

/// [`write_atomic`] for what cannot be made again: it survives a power cut too, at some cost in time.
pub fn write_durable(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    Ok(replace(path, contents.as_ref(), true)?)
}

fn replace(path: &Path, contents: &[u8], flush: bool) -> io::Result<()> {
    let path = optional(fs_err::canonicalize(path))?.unwrap_or_else(|| path.into());
    let directory = path.parent().unwrap_or(&path);
    fs_err::create_dir_all(directory)?;
    let mut staged = tempfile::NamedTempFile::new_in(directory)?;
    staged.write_all(contents)?;
    if let Some(old) = optional(fs_err::metadata(&path))? {
        fs_err::set_permissions(staged.path(), old.permissions())?;
    }
    if flush {
        staged.as_file().sync_all()?;
    }
    fs_err::rename(staged.path(), &path)?;
    staged.disable_cleanup(true);
    Ok(())
}

/// The mode for a file that ramekin makes for a container: anyone may read it, and run a script.
pub fn file_mode(text: &str) -> u32 {
    if text.starts_with("#!") { 0o755 } else { 0o644 }
}

/// Reads a record, if there is one.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let parse = |bytes: Vec<u8>| {
        serde_json::from_slice(&bytes).map_err(|cause| {
            Kind::Io
                .error(format!("{} is damaged: {cause}", path.display()))
                .hint("repair the file, or move it aside to start without it")
        })
    };
    optional(fs_err::read(path))?.map(parse).transpose()
}

/// Writes a record with [`write_atomic`].
pub fn write_json(path: &Path, record: &impl Serialize) -> Result<()> {
    write_atomic(path, serde_json::to_vec_pretty(record)?)
}

/// Removes a directory if it exists, even where tools have made parts of it read-only, as Go does.
pub fn remove_tree(path: &Path) -> Result<()> {
    if optional(fs_err::remove_dir_all(path)).is_err() {
        unlock_directories(path)?;
        fs_err::remove_dir_all(path)?;
    }
    Ok(())
}

fn unlock_directories(path: &Path) -> io::Result<()> {
    fs_err::set_permissions(path, PermissionsExt::from_mode(0o700))?;
    for entry in fs_err::read_dir(path)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            unlock_directories(&entry.path())?;
        }
    }
    Ok(())
}

/// An advisory lock on a file. It ends when dropped or when its process does, however that ends.
#[derive(Debug)]
pub struct Lock {
    _file: fs_err::File,
}

impl Lock {
    /// Waits to be the only holder.
    pub fn exclusive(path: &Path) -> Result<Self> {
        let file = Self::open(path)?;
        file.file().lock()?;
        Ok(Self { _file: file })
    }

    /// Waits to be one of any number of holders, none of them exclusive.
    pub fn shared(path: &Path) -> Result<Self> {
        let file = Self::open(path)?;
        file.file().lock_shared()?;
        Ok(Self { _file: file })
    }

    /// Becomes the only holder, unless there is one already.
    pub fn try_exclusive(path: &Path) -> Result<Option<Self>> {
        let file = Self::open(path)?;
        match file.file().try_lock() {
            Ok(()) => Ok(Some(Self { _file: file })),
            Err(std::fs::TryLockError::WouldBlock) => Ok(None),
            Err(cause) => Err(io::Error::from(cause).into()),
        }
    }

    fn open(path: &Path) -> io::Result<fs_err::File> {
        fs_err::create_dir_all(path.parent().unwrap_or(path))?;
        fs_err::OpenOptions::new()
            .create(true)
            .append(true)
            .open(path)
    }
}
