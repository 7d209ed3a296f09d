//! The plain files of a git directory, on either side.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, Write},
    sync::Arc,
};

use super::state::{OPERATION_DETAILS, OPERATION_MARKERS};
use crate::{
    store::optional,
    workspace::copy::{
        RelPath,
        changes::Changes,
        tree::{self, Change, File, FileKind, Stat, Tree},
        version::changed,
    },
};

/// Room for a million packed refs, or an index of a million files.
pub const MAX_FILE: u64 = 256 << 20;

#[derive(Clone)]
pub struct GitDir {
    pub tree: Arc<dyn Tree>,
    pub path: RelPath,
}

/// Changes whenever a repository's state may have.
#[derive(Clone, Debug, Default)]
pub struct Fingerprint {
    digest: u64,
    /// Whether a file is so new that another write might leave it looking the same.
    is_fresh: bool,
    /// Whether a git command is at work.
    pub is_locked: bool,
    /// Those whose entries count, from the root of their tree.
    pub directories: Vec<RelPath>,
}

impl Fingerprint {
    pub fn looks_like(&self, other: &Self) -> bool {
        self.digest == other.digest
    }

    /// Whether what was read at the time of `self` still holds at the time of `later`.
    pub fn holds_at(&self, later: &Self) -> bool {
        self.looks_like(later) && !self.is_fresh
    }

    pub fn add(&mut self, name: &[u8], stat: &Stat) {
        let (mut hasher, stamp) = (DefaultHasher::new(), stat.stamp);
        (name, stamp.inode, stamp.size, stamp.changed).hash(&mut hasher);
        self.digest = self.digest.wrapping_add(hasher.finish());
        self.is_fresh |= !stamp.is_older_than(tree::now());
    }
}

impl GitDir {
    pub fn at(&self, name: impl AsRef<[u8]>) -> RelPath {
        self.path.join(name)
    }

    pub fn stat(&self, name: impl AsRef<[u8]>) -> Option<Stat> {
        self.tree.stat(&self.at(name)).ok().flatten()
    }

    pub fn read(&self, name: impl AsRef<[u8]>) -> io::Result<Option<Vec<u8>>> {
        optional(self.tree.read(&self.at(name), MAX_FILE))
    }

    /// Each file or symlink that is `name` or lies below it, by its path in this directory.
    pub fn files(&self, name: &str) -> Vec<(RelPath, Stat)> {
        let mut found = Vec::from_iter(self.stat(name).map(|stat| (name.into(), stat)));
        if found
            .iter()
            .any(|(_, stat): &(RelPath, Stat)| stat.is_dir())
        {
            self.tree.walk(&self.at(name), &mut |path, stat| {
                found.extend(path.strip(&self.path).map(|it| (RelPath::new(it), *stat)));
                true
            });
        }
        found.retain(|(_, stat)| !stat.is_dir());
        found
    }

    /// Takes in these entries, and all that is below them.
    pub fn fingerprint(&self, names: &[&str], into: &mut Fingerprint) {
        into.directories.push(self.path.clone());
        let mut add = |path: &RelPath, stat: &Stat| {
            if stat.is_dir() {
                into.directories.push(path.clone());
            } else if path.bytes().ends_with(b".lock") {
                into.is_locked = true;
            } else {
                into.add(path.bytes(), stat);
            }
            true
        };
        for (name, stat) in self.tree.list(&self.path).unwrap_or_default() {
            let stem = name.strip_suffix(b".lock").unwrap_or(&name);
            let mut wanted = names.iter().chain(&OPERATION_MARKERS);
            if wanted.any(|it| it.as_bytes() == stem) {
                let path = self.at(&name);
                add(&path, &stat);
                if stat.is_dir() {
                    self.tree.walk(&path, &mut add);
                }
            }
        }
        // Dropping an older stash changes only this.
        if let Some(stat) = self.stat("logs/refs/stash") {
            into.directories.push(self.at("logs/refs"));
            into.add(b"stash", &stat);
        }
    }

    /// The files of a merge, rebase or cherry-pick in progress.
    pub fn operation(&self) -> io::Result<BTreeMap<RelPath, Vec<u8>>> {
        let mut files: Vec<_> = OPERATION_MARKERS
            .iter()
            .flat_map(|it| self.files(it))
            .collect();
        if !files.is_empty() {
            files.extend(OPERATION_DETAILS.iter().flat_map(|it| self.files(it)));
        }
        files.retain(|(_, stat)| stat.kind == FileKind::File);
        if files.iter().map(|(_, stat)| stat.stamp.size).sum::<u64>() > MAX_FILE {
            return Err(io::Error::other(
                "the state of its rebase or merge is too large",
            ));
        }
        let read =
            |(path, _): (RelPath, _)| Ok((path.clone(), self.read(path)?.ok_or_else(changed)?));
        files.into_iter().map(read).collect()
    }

    pub fn write_operation(&self, changes: &Changes<RelPath, Vec<u8>>) -> io::Result<()> {
        for (name, (_, after)) in changes {
            match after {
                Some(contents) => self.tree.write(&self.at(name), contents, 0o644)?,
                // It stays after an operation, as it does when git ends one.
                None if name.bytes() == b"ORIG_HEAD" => {}
                None => self.tree.remove_all(&self.at(name))?,
            }
        }
        for marker in OPERATION_MARKERS {
            let is_affected = changes.keys().any(|it| it.is_within(&marker.into()));
            if is_affected && self.files(marker).is_empty() {
                self.tree.remove_all(&self.at(marker))?;
            }
        }
        Ok(())
    }

    /// Takes git's lock on a file. It fails with `ResourceBusy` if git has it.
    pub fn lock(&self, name: impl AsRef<[u8]>) -> io::Result<GitLock<'_>> {
        let target = self.at(name);
        let path = RelPath::new([target.bytes(), b".lock"].concat());
        self.tree.create_dirs(&path.parent())?;
        match self.tree.create(&path, 0o666, false) {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Err(changed()),
            file => Ok(GitLock {
                file: Some(file?),
                tree: &*self.tree,
                path,
                target,
            }),
        }
    }
}

pub struct GitLock<'a> {
    /// `None` once the lock has become the file.
    file: Option<File>,
    tree: &'a dyn Tree,
    path: RelPath,
    target: RelPath,
}

impl GitLock<'_> {
    /// `finish` gets the written file.
    pub fn commit_with(
        mut self,
        contents: &[u8],
        finish: impl FnOnce(&File) -> io::Result<()>,
    ) -> io::Result<()> {
        if let Some(file) = &mut self.file {
            file.write_all(contents)?;
            finish(file)?;
        }
        self.tree
            .change(&self.path, Change::MoveOver(&self.target))?;
        self.file = None;
        Ok(())
    }

    pub fn commit(self, contents: &[u8]) -> io::Result<()> {
        self.commit_with(contents, |_| Ok(()))
    }
}

impl Drop for GitLock<'_> {
    fn drop(&mut self) {
        if self.file.is_some() {
            // git says what to do about a lock that stays.
            let _ = self.tree.change(&self.path, Change::RemoveFile);
        }
    }
}
