//! Earlier versions of files: for merges, for `diff` and for `undo`.

use std::{
    collections::HashSet,
    io::{self, Write},
    path::{Path, PathBuf},
};

use super::{
    RelPath, Storage,
    tree::{Change, FileKind, Stat, Tree},
    version::{Id, TEXT_LIMIT, changed, copy_blob, parse_id},
};
use crate::{error::Result, store::optional, workspace::paths};

/// A plain file for each id.
#[derive(Clone)]
pub struct Contents {
    dir: PathBuf,
}

impl Contents {
    pub fn new(storage: &Storage) -> Self {
        let dir = storage.contents();
        Self { dir }
    }

    pub fn path(&self, id: Id) -> PathBuf {
        self.dir.join(id.to_string())
    }

    pub fn has(&self, id: Id) -> bool {
        self.path(id).exists()
    }

    /// Unless it is too large to be text.
    pub fn read(&self, id: Id) -> Option<Vec<u8>> {
        let size = fs_err::metadata(self.path(id)).ok()?.len();
        (size <= TEXT_LIMIT).then(|| fs_err::read(self.path(id)).ok())?
    }

    pub fn save(&self, id: Id, contents: &[u8]) -> io::Result<()> {
        if self.has(id) {
            return Ok(());
        }
        put(&self.path(id), |file| file.write_all(contents))
    }

    /// Keeps the file at `path`, of any size, unless it turns out not to have this id.
    pub fn copy_in(&self, tree: &dyn Tree, path: &RelPath, id: Id) -> io::Result<()> {
        put(&self.path(id), |file| {
            let mut source = tree.open(path)?;
            let size = Stat::of(&source)?.stamp.size;
            (copy_blob(id.kind(), &mut source, size, file)? == id)
                .then_some(())
                .ok_or_else(changed)
        })
    }

    /// Takes over the user's file at `path`, which has this id. It keeps its inode where it can, so
    /// a program that still has it open loses nothing.
    pub fn take(&self, tree: &dyn Tree, path: &RelPath, id: Id) -> io::Result<()> {
        match tree.stat(path)? {
            Some(stat) if stat.kind == FileKind::Link => self.save(id, &tree.read_link(path)?),
            // With a second name, it could still be edited.
            Some(stat) if stat.links > 1 => copy_out(tree, path, &self.path(id)),
            _ => move_out(tree, path, &self.path(id)),
        }
    }

    /// Removes all but the `wanted`.
    pub fn retain(&self, wanted: &HashSet<Id>) -> Result<()> {
        for path in paths::children(&self.dir) {
            let name = path.file_name().unwrap_or_default();
            if !parse_id(name.as_encoded_bytes()).is_some_and(|id| wanted.contains(&id)) {
                optional(fs_err::remove_file(path))?;
            }
        }
        Ok(())
    }

    /// Adds all that `other` has.
    pub fn adopt(&self, other: &Self) -> Result<()> {
        fs_err::create_dir_all(&self.dir)?;
        for path in paths::children(&other.dir) {
            let ours = self.dir.join(path.file_name().unwrap_or_default());
            if !ours.exists() {
                fs_err::hard_link(path, ours)?;
            }
        }
        Ok(())
    }
}

/// Moves what is at `path` into the store, which may be on another file system.
pub fn move_out(tree: &dyn Tree, path: &RelPath, to: &Path) -> io::Result<()> {
    match with_directory(to, || tree.change(path, Change::MoveOut(to))) {
        Err(cause) if cause.kind() == io::ErrorKind::CrossesDevices => {}
        result => return result,
    }
    match tree.stat(path)?.map(|stat| stat.kind) {
        Some(FileKind::Directory) => {
            for (name, _) in tree.list(path)? {
                move_out(tree, &path.join(&name), &to.join(paths::from_bytes(&name)))?;
            }
            with_directory(to, || fs_err::create_dir_all(to))?;
        }
        Some(FileKind::Link) => {
            let destination = tree.read_link(path)?;
            let link = || fs_err::os::unix::fs::symlink(paths::from_bytes(&destination), to);
            with_directory(to, link)?;
        }
        _ => copy_out(tree, path, to)?,
    }
    tree.remove_all(path)
}

pub fn copy_out(tree: &dyn Tree, path: &RelPath, to: &Path) -> io::Result<()> {
    put(to, |file| io::copy(&mut tree.open(path)?, file).map(drop))
}

/// Makes a file that is whole or absent.
fn put(path: &Path, fill: impl FnOnce(&mut super::tree::File) -> io::Result<()>) -> io::Result<()> {
    let dir = path.parent().unwrap_or(path);
    let mut staged = with_directory(path, || tempfile::NamedTempFile::new_in(dir))?;
    fill(staged.as_file_mut())?;
    staged.persist(path)?;
    Ok(())
}

/// Runs `make`, and again if the directory of `path` first has to be made.
pub fn with_directory<T>(path: &Path, make: impl Fn() -> io::Result<T>) -> io::Result<T> {
    optional(make())?.map_or_else(
        || fs_err::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| make()),
        Ok,
    )
}
