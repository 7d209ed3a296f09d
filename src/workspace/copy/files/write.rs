//! Changing files on one side, without losing what somebody writes there at the same moment.
//!
//! No system call replaces a file only if it is unchanged. So each new file is written in full in a
//! staging directory and swapped with the old one, which is then inspected, and put back if it is not
//! the version that was expected.

use std::{
    collections::BTreeSet,
    io::{self, Read, Write as _},
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
};

use rayon::prelude::*;

use super::STAGING;
use crate::workspace::copy::{
    RelPath, Version,
    contents::{Contents, move_out},
    tree::{Change, File, Stamp, Stat, Tree, permissions, system_time},
    version::{HashKind, Id, TEXT_LIMIT, blob_id, changed, copy_blob, is_text},
};

pub struct Write {
    pub path: RelPath,
    pub old: Option<Version>,
    pub old_stamp: Option<Stamp>,
    pub new: Option<Version>,
    pub source: Source,
    pub keep: Keep,
    /// Whether git has the new contents. If not they are flushed to disk, and kept if they are text.
    pub is_in_git: bool,
}

impl Write {
    /// The mode, if nothing else changes. The file then keeps its time.
    fn new_mode(&self) -> Option<u32> {
        match (self.old?, self.new?) {
            (Version::File { id: old, .. }, Version::File { id, mode }) if old == id => Some(mode),
            _ => None,
        }
    }
}

pub enum Source {
    /// The same path on the other side. While it has this stamp, it need not be hashed again.
    Other(Option<Stamp>),
    Bytes(Vec<u8>),
    /// The store's file of that id.
    Contents,
}

/// What becomes of the file that is replaced.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Keep {
    Nothing,
    ForUndo,
    /// Under its own path, for the user to look at.
    Aside,
}

/// For a file or a symlink, its stamp. An error of kind `ResourceBusy` calls for another look.
pub type Outcome = io::Result<Option<Stamp>>;

pub struct Writer<'a> {
    pub tree: &'a dyn Tree,
    pub other: &'a dyn Tree,
    pub contents: &'a Contents,
    pub hash: HashKind,
    /// Where files go that are kept aside.
    pub aside: PathBuf,
    pub flush: bool,
    /// Whether nobody else can be using the tree, so that new files need no staging.
    pub is_private: bool,
    /// For a first copy: with its old time, git inside trusts the index and need not read the file.
    pub keeps_times: bool,
    pub lacks_reflinks: AtomicBool,
    /// Whether a file that was taken from its place could not be put anywhere else.
    pub has_displaced: AtomicBool,
    /// Told of each file as it is written.
    pub progress: &'a (dyn Fn() + Sync),
    /// Paths that are mounts in a container, and must keep their inodes.
    pub is_pinned: &'a (dyn Fn(&RelPath) -> bool + Sync),
}

/// Writes whose new files are complete, with nothing changed yet.
pub struct Staged<'a> {
    writer: &'a Writer<'a>,
    writes: &'a [Write],
    dir: RelPath,
    outcomes: Vec<Outcome>,
}

impl<'a> Writer<'a> {
    /// One for a tree that somebody is using, with nothing special about it.
    pub fn new(
        tree: &'a dyn Tree,
        other: &'a dyn Tree,
        contents: &'a Contents,
        hash: HashKind,
        aside: PathBuf,
    ) -> Self {
        Self {
            tree,
            other,
            contents,
            hash,
            aside,
            flush: false,
            is_private: false,
            keeps_times: false,
            lacks_reflinks: AtomicBool::new(false),
            has_displaced: AtomicBool::new(false),
            progress: &|| (),
            is_pinned: &|_| false,
        }
    }

    /// `writes` are sorted by path.
    pub fn stage(&'a self, writes: &'a [Write]) -> io::Result<Staged<'a>> {
        // In the git directory, no file watcher and no `git add` sees it.
        let git = RelPath::from(".git");
        let dir = match self.tree.stat(&git)? {
            Some(stat) if stat.is_dir() => git.join(STAGING),
            _ => STAGING.into(),
        };
        let mut staged = Staged {
            writer: self,
            writes,
            dir,
            outcomes: Vec::new(),
        };
        if !writes.is_empty() {
            self.recover()?;
            self.tree.change(&staged.dir, Change::CreateDir)?;
            if staged.dir.parent().is_root() {
                self.tree
                    .write(&staged.dir.join(".gitignore"), b"*\n", 0o644)?;
            }
        }
        let stage = |(index, write): (usize, &Write)| match write.new {
            Some(new) if new != Version::Directory && !self.is_direct(write) => {
                self.create(&staged.name(index), write, new, false)
            }
            _ => Ok(None),
        };
        staged.outcomes = writes.par_iter().enumerate().map(stage).collect();
        Ok(staged)
    }

    /// Clears away what a killed writer left. A displaced file may be among it.
    pub fn recover(&self) -> io::Result<()> {
        for dir in [RelPath::from(".git").join(STAGING), STAGING.into()] {
            if self.tree.stat(&dir)?.is_none() {
                continue;
            }
            for (name, stat) in self.tree.list(&dir).unwrap_or_default() {
                let (path, name) = (dir.join(&name), String::from_utf8_lossy(&name));
                let found = Version::read(self.tree, &path, &stat, self.hash).ok();
                match found.and_then(Version::id).filter(|_| self.flush) {
                    Some(id) if name.contains(&id.to_string()) => {
                        self.contents.take(self.tree, &path, id)?;
                    }
                    Some(_) if name != ".gitignore" && stat.stamp.size > 0 => {
                        move_out(self.tree, &path, &free_name(&self.aside.join(STAGING)))?;
                    }
                    _ => {}
                }
            }
            self.tree.remove_all(&dir)?;
        }
        Ok(())
    }

    fn is_direct(&self, write: &Write) -> bool {
        let is_file = |version| matches!(version, Some(Version::File { .. }));
        (self.is_private && write.old.is_none())
            || write.new_mode().is_some()
            || (is_file(write.old) && is_file(write.new) && (self.is_pinned)(&write.path))
    }

    fn create(&self, at: &RelPath, write: &Write, new: Version, overwrite: bool) -> Outcome {
        let (id, mode) = match new {
            Version::File { id, mode } => (id, mode),
            Version::Link(id) => {
                let destination = match &write.source {
                    Source::Other(_) => self.verified(self.other.read_link(&write.path)?, id)?,
                    Source::Bytes(bytes) => bytes.clone(),
                    Source::Contents => fs_err::read(self.contents.path(id))?,
                };
                self.contents.save(id, &destination)?;
                self.tree.change(at, Change::CreateLink(&destination))?;
                return Ok(self.tree.stat(at)?.map(|it| it.stamp));
            }
            Version::Directory => return Ok(None),
        };
        let (file, filled) = if !overwrite && self.reflink(at, write) {
            (self.tree.open(at)?, Ok(()))
        } else {
            let mut file = self.tree.create(at, mode, overwrite)?;
            let filled = self.fill(&mut file, write, id);
            (file, filled)
        };
        if filled.is_err() && !overwrite {
            self.tree.change(at, Change::RemoveFile)?;
        }
        filled?;
        if self.keeps_times
            && let Some(source) = self.other.stat(&write.path)?
        {
            file.set_modified(system_time(source.stamp.modified))?;
        }
        let mut stat = Stat::of(&file)?;
        if stat.mode != mode {
            rustix::fs::fchmod(&file, permissions(mode))?;
            stat = Stat::of(&file)?;
        }
        // After a power cut, the old file would be gone and this one empty.
        if self.flush && !write.is_in_git && write.old.is_some() {
            rustix::fs::fsync(&file)?;
        }
        Ok(Some(stat.stamp))
    }

    /// Whether it could. A text that git lacks is read instead, since it must be kept too.
    fn reflink(&self, at: &RelPath, write: &Write) -> bool {
        let Source::Other(Some(stamp)) = write.source else {
            return false;
        };
        let attempt = || {
            let source = self.other.open(&write.path).ok()?;
            let made = self.tree.change(at, Change::Reflink(&source));
            let is_fruitless = made
                .as_ref()
                .is_err_and(|it| it.kind() != io::ErrorKind::NotFound);
            self.lacks_reflinks.store(is_fruitless, Ordering::Relaxed);
            made.ok()?;
            let is_whole = Stat::of(&source).is_ok_and(|it| it.stamp == stamp)
                && (self.keeps_times
                    || self
                        .tree
                        .open(at)
                        .and_then(|it| it.set_modified(std::time::SystemTime::now()))
                        .is_ok());
            (is_whole || self.tree.change(at, Change::RemoveFile).is_err()).then_some(())
        };
        (write.is_in_git || stamp.size > TEXT_LIMIT)
            && !self.lacks_reflinks.load(Ordering::Relaxed)
            && attempt().is_some()
    }

    fn fill(&self, file: &mut File, write: &Write, id: Id) -> io::Result<()> {
        let stamp = match &write.source {
            Source::Bytes(bytes) => return self.put(file, write, id, bytes),
            Source::Contents => {
                let mut stored = fs_err::File::open(self.contents.path(id))?;
                return io::copy(stored.file_mut(), file).map(drop);
            }
            Source::Other(stamp) => *stamp,
        };
        let mut source = self.other.open(&write.path)?;
        let found = Stat::of(&source)?.stamp;
        let is_known = |source: &File| Ok::<_, io::Error>(stamp == Some(Stat::of(source)?.stamp));
        if found.size <= TEXT_LIMIT {
            let mut bytes = vec![0; usize::try_from(found.size).unwrap_or_default()];
            source.read_exact(&mut bytes).map_err(|_| changed())?;
            if !is_known(&source)? {
                bytes = self.verified(bytes, id)?;
            }
            self.put(file, write, id, &bytes)?;
        } else if stamp == Some(found) {
            io::copy(&mut source, file)?;
            is_known(&source)?.then_some(()).ok_or_else(changed)?;
        } else if copy_blob(self.hash, &mut source, found.size, file)? != id {
            return Err(changed());
        }
        Ok(())
    }

    fn put(&self, file: &mut File, write: &Write, id: Id, bytes: &[u8]) -> io::Result<()> {
        if !write.is_in_git && is_text(bytes) {
            self.contents.save(id, bytes)?;
        }
        file.write_all(bytes)
    }

    fn verified(&self, bytes: Vec<u8>, id: Id) -> io::Result<Vec<u8>> {
        (blob_id(self.hash, &bytes)? == id)
            .then_some(bytes)
            .ok_or_else(changed)
    }

    fn set_aside(&self, from: &RelPath, path: &RelPath) -> io::Result<()> {
        let moved = move_out(self.tree, from, &aside_path(&self.aside, path));
        self.has_displaced
            .fetch_or(moved.is_err(), Ordering::Relaxed);
        moved
    }
}

impl Staged<'_> {
    /// The first file that could not be written.
    pub fn failure(&self) -> Option<(&RelPath, &io::Error)> {
        let mut both = self.writes.iter().zip(&self.outcomes);
        both.find_map(|(write, outcome)| Some((&write.path, outcome.as_ref().err()?)))
    }

    /// Its name says which two versions it may hold, for [`Writer::recover`].
    fn name(&self, index: usize) -> RelPath {
        let Write { old, new, .. } = &self.writes[index];
        let [old, new] = [old, new].map(|it| it.and_then(Version::id).map(|id| id.to_string()));
        let (old, new) = (old.unwrap_or_default(), new.unwrap_or_default());
        self.dir.join(format!("{index}-{old}-{new}"))
    }

    /// Removals go first, so that a change of case, or a file that becomes a directory, finds room.
    pub fn commit(mut self) -> Vec<Outcome> {
        let is_file = |version: Option<Version>| version.and_then(Version::id).is_some();
        self.each_file(|this, index, write| {
            if is_file(write.old) && !is_file(write.new) {
                Some(this.remove(index, write))
            } else {
                None
            }
        });
        let failed = self.directories();
        self.each_file(|this, index, write| {
            let blocked = (!failed.is_empty()
                && write.path.ancestors().any(|it| failed.contains(it)))
            .then(|| Err(io::Error::other("its directory could not be made")));
            blocked.or_else(|| is_file(write.new).then(|| this.place(index, write)))
        });
        std::mem::take(&mut self.outcomes)
    }

    fn each_file(&mut self, act: impl Fn(&Self, usize, &Write) -> Option<Outcome> + Sync) {
        let pending = self.writes.par_iter().enumerate();
        let pending = pending.filter(|(index, _)| self.outcomes[*index].is_ok());
        let done = pending.filter_map(|(index, write)| Some((index, act(self, index, write)?)));
        for (index, outcome) in done.collect::<Vec<_>>() {
            self.outcomes[index] = outcome;
        }
    }

    /// Removes and makes them, and returns those that could not be made.
    fn directories(&mut self) -> BTreeSet<RelPath> {
        let Writer {
            tree, is_pinned, ..
        } = self.writer;
        let directory = Some(Version::Directory);
        let mut spared = Vec::new();
        for (write, outcome) in self.writes.iter().zip(&mut self.outcomes).rev() {
            if write.old != directory
                || write.new == directory
                || outcome.is_err()
                || is_pinned(&write.path)
            {
                continue;
            }
            match tree.change(&write.path, Change::RemoveDir) {
                // What is left in it stays on this side.
                Err(cause) if cause.kind() == io::ErrorKind::DirectoryNotEmpty => match write.new {
                    None => spared.push(&write.path),
                    Some(_) if write.keep == Keep::Aside => {
                        *outcome = self
                            .writer
                            .set_aside(&write.path, &write.path)
                            .map(|()| None);
                    }
                    Some(_) => *outcome = Err(cause),
                },
                Err(cause) if cause.kind() != io::ErrorKind::NotFound => *outcome = Err(cause),
                _ => {}
            }
        }
        let mut failed = BTreeSet::new();
        for (Write { path, new, .. }, outcome) in self.writes.iter().zip(&mut self.outcomes) {
            if *new != directory {
                continue;
            }
            if outcome.is_ok() && !path.ancestors().any(|it| failed.contains(it)) {
                let mut made = with_parents(*tree, path, || tree.change(path, Change::CreateDir));
                if made.is_err()
                    && let Some(other) = spared
                        .iter()
                        .find(|it| it.bytes().eq_ignore_ascii_case(path.bytes()))
                {
                    made = tree.change(other, Change::MoveOver(path));
                }
                *outcome = made.map(|()| None);
            } else if outcome.is_ok() {
                *outcome = Err(io::Error::other("its directory could not be made"));
            }
            if outcome.is_err() {
                failed.insert(path.clone());
            }
        }
        failed
    }

    fn remove(&self, index: usize, write: &Write) -> Outcome {
        let (tree, staged) = (self.writer.tree, self.name(index));
        self.check(&write.path, write)?;
        tree.change(&write.path, Change::Move(&staged))
            .map_err(gone_is_busy)?;
        if let Err(cause) = self.check(&staged, write) {
            if tree.change(&staged, Change::Move(&write.path)).is_err() {
                self.writer.set_aside(&staged, &write.path)?;
            }
            return Err(cause);
        }
        self.dispose(&staged, write).map(|()| None)
    }

    fn place(&self, index: usize, write: &Write) -> Outcome {
        let (writer, staged) = (self.writer, self.name(index));
        let (tree, path) = (writer.tree, &write.path);
        (writer.progress)();
        if let Some(mode) = write.new_mode() {
            self.check(path, write)?;
            rustix::fs::fchmod(tree.open(path)?, permissions(mode))?;
            return Ok(None);
        }
        if let Some(new) = write.new.filter(|_| writer.is_direct(write)) {
            return with_parents(tree, path, || {
                writer.create(path, write, new, write.old.is_some())
            });
        }
        let written = self.outcomes[index].as_ref().ok().copied().flatten();
        let is_ours = |stat: &Stat| written.is_some_and(|it| stat.stamp.is_renamed(&it));
        if write.old.and_then(Version::id).is_none() {
            with_parents(tree, path, || tree.change(&staged, Change::Move(path)))?;
        } else {
            tree.change(&staged, Change::Swap(path))
                .map_err(gone_is_busy)?;
            if let Err(cause) = self.check(&staged, write) {
                // If this fails, the user has removed the file since.
                let _ = tree.change(&staged, Change::Swap(path));
                if !tree.stat(&staged)?.is_some_and(|it| is_ours(&it)) {
                    writer.set_aside(&staged, path)?;
                }
                return Err(cause);
            }
            self.dispose(&staged, write)?;
        }
        if !writer.is_private {
            return Ok(None);
        }
        Ok(tree.stat(path)?.filter(is_ours).map(|it| it.stamp))
    }

    /// Whether `at` has the version that `write` expects to replace.
    fn check(&self, at: &RelPath, write: &Write) -> io::Result<()> {
        let Writer { tree, hash, .. } = self.writer;
        let stat = tree.stat(at)?.ok_or_else(changed)?;
        let has_mode = !matches!(write.old, Some(Version::File { mode, .. }) if mode != stat.mode);
        let is_expected = (has_mode
            && write.old_stamp.is_some_and(|it| stat.stamp.is_renamed(&it)))
            || Version::read(*tree, at, &stat, *hash).ok() == write.old;
        is_expected.then_some(()).ok_or_else(changed)
    }

    /// If it cannot be kept, the change is taken back.
    fn dispose(&self, displaced: &RelPath, write: &Write) -> io::Result<()> {
        let writer = self.writer;
        let kept = match (write.keep, write.old.and_then(Version::id)) {
            (Keep::ForUndo, Some(id)) => writer.contents.take(writer.tree, displaced, id),
            (Keep::Aside, _) => writer.set_aside(displaced, &write.path),
            _ => writer.tree.change(displaced, Change::RemoveFile),
        };
        kept.or_else(|cause| {
            writer
                .tree
                .change(displaced, Change::MoveOver(&write.path))
                .and(Err(cause))
        })
    }
}

impl Drop for Staged<'_> {
    fn drop(&mut self) {
        // After a panic or a failure, a displaced file may still be there. What is not removed is recovered later.
        if !self.writes.is_empty()
            && !std::thread::panicking()
            && !self.writer.has_displaced.load(Ordering::Relaxed)
        {
            let _ = self.writer.tree.remove_all(&self.dir);
        }
    }
}

/// Runs `make`, and again if a directory on the way to `path` was removed and has to be made.
fn with_parents<T>(
    tree: &dyn Tree,
    path: &RelPath,
    make: impl Fn() -> io::Result<T>,
) -> io::Result<T> {
    match make() {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
            // Another thread may be making it too.
            let _ = tree.create_dirs(&path.parent());
            make()
        }
        result => result,
    }
}

fn gone_is_busy(cause: io::Error) -> io::Error {
    match cause.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => changed(),
        _ => cause,
    }
}

/// Where the version of `path` goes that is kept in `aside`. What is there already came from an
/// agent and may be a symlink, so it is never written through.
pub fn aside_path(aside: &Path, path: &RelPath) -> PathBuf {
    let mut place = aside.to_owned();
    for name in path.parent().as_path() {
        place.push(name);
        while fs_err::symlink_metadata(&place).is_ok_and(|found| !found.is_dir()) {
            place.as_mut_os_string().push("+");
        }
    }
    free_name(&place.join(RelPath::new(path.name()).as_path()))
}

fn free_name(wanted: &Path) -> PathBuf {
    let mut path = wanted.to_owned();
    let mut number = 1;
    while fs_err::symlink_metadata(&path).is_ok() {
        number += 1;
        wanted.clone_into(&mut path);
        path.as_mut_os_string().push(format!(".{number}"));
    }
    path
}
