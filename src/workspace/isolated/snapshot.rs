//! Filling a copy, and the record of how it began.
//!
//! Text is saved as it is copied, for diffs and merges. git's own objects would not do: filters
//! and line endings make them differ from the files, and there may be no repository.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::{OsStr, OsString},
    fs::FileTimes,
    io::{self, BufWriter, Read, Write},
    num::NonZero,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Mutex,
    thread,
};

use cap_std::fs::Metadata;
use fs_err::os::unix::fs::FileExt;
use serde::{Deserialize, Serialize};

use super::{
    Copy,
    refs::Refs,
    scan::is_reserved,
    version::{self, Name, Stamp, TEXT_LIMIT, Version},
};
use crate::{
    error::{Kind, Result},
    store,
    workspace::{
        Repository,
        git::{Git, fields},
        paths,
        place::Folder,
    },
};

/// Beyond this the file system's own locks are the limit.
const MAX_THREADS: usize = 8;

#[derive(Deserialize, Serialize)]
pub struct Snapshot {
    pub refs: Refs,
    pub entries: Vec<(Name, Entry)>,
    #[serde(skip)]
    directory: PathBuf,
}

#[derive(Deserialize, Serialize)]
pub enum Entry {
    Directory,
    Link(Name),
    /// The mode, the copy's stamp, and the contents.
    File(u32, Stamp, Contents),
}

#[derive(Deserialize, Serialize)]
pub enum Contents {
    /// Which file of saved text, where in it, and how long.
    Saved(usize, u64, usize),
    Digest(String),
}

/// Names to copy, by their directory.
type Batches = BTreeMap<PathBuf, BTreeSet<OsString>>;

impl Snapshot {
    /// Copies the workspace's files into the copy's tree. The `refs` are not needed until the end.
    pub fn take(copy: &Copy, git: Option<&Git>, refs: impl FnOnce() -> Result<Refs>) -> Result<()> {
        let root = &copy.workspace().root;
        let mut copiers = (0..threads())
            .map(|part| Copier::new(copy, part))
            .collect::<Result<Vec<_>>>()?;
        // A git directory with another name than `.git` is listed like any other.
        let repository = copy.workspace().repository.as_ref();
        let git_dir = repository.and_then(|it| it.common_dir.strip_prefix(root).ok());
        let mut directories = BTreeSet::new();
        let mut listed = list(root, Path::new(""), git)?;
        // git lists a submodule or a nested repository as one entry, which then needs its own listing.
        while !listed.is_empty() {
            let mut batches = Batches::new();
            for path in listed.drain(..) {
                let masked = copy.record.masks.iter().any(|mask| path.starts_with(mask))
                    || git_dir.is_some_and(|git_dir| path.starts_with(git_dir));
                if let (Some(parent), Some(name), false) = (path.parent(), path.file_name(), masked)
                {
                    batches
                        .entry(parent.into())
                        .or_default()
                        .insert(name.into());
                }
            }
            for directory in copy_all(&mut copiers, batches)? {
                if root.join(&directory).join(".git").exists() && git.is_some() {
                    let nested = Repository::at(&root.join(&directory)).ok().flatten();
                    let git = git.zip(nested).map(|(git, nested)| git.inside(&nested));
                    listed.extend(list(root, &directory, git.as_ref())?);
                }
            }
        }
        let mut entries = Vec::new();
        for mut copier in copiers {
            copier.saved.flush()?;
            directories.append(&mut copier.directories);
            entries.append(&mut copier.entries);
        }
        entries.extend(
            directories
                .iter()
                .map(|path| (Name::new(path), Entry::Directory)),
        );
        let snapshot = Self {
            refs: refs()?,
            entries,
            directory: PathBuf::new(),
        };
        store::write_atomic(
            &copy.directory.join("snapshot.json"),
            serde_json::to_vec(&snapshot)?,
        )
    }

    pub fn load(copy: &Copy) -> Result<Self> {
        let path = copy.directory.join("snapshot.json");
        let missing = || Kind::Io.error(format!("{} is missing", path.display()));
        let snapshot = store::read_json(&path)
            .and_then(|snapshot| snapshot.ok_or_else(missing))
            .map_err(|error| {
                error.hint(format!(
                    "the session's files are in {}",
                    copy.tree().display()
                ))
            })?;
        Ok(Self {
            directory: copy.directory.clone(),
            ..snapshot
        })
    }

    /// For each entry, whether it is a file that nothing has touched since it was copied into `tree`.
    pub fn untouched(&self, tree: &Folder) -> Vec<bool> {
        let check = |entries: &[(Name, Entry)]| {
            let mut verdicts = Vec::with_capacity(entries.len());
            for siblings in entries.chunk_by(|a, b| a.0.path().parent() == b.0.path().parent()) {
                let folder = siblings[0]
                    .0
                    .path()
                    .parent()
                    .and_then(|it| tree.below(it).ok());
                let now = |name: &Name| folder.as_ref()?.metadata(name.path().file_name()?).ok()?;
                verdicts.extend(siblings.iter().map(|(name, entry)| {
                    matches!(entry, Entry::File(_, then, _) if now(name).is_some_and(|it| Stamp::of(&it) == *then))
                }));
            }
            verdicts
        };
        thread::scope(|scope| {
            let shares = self.entries.chunks(self.entries.len() / threads() + 1);
            let workers: Vec<_> = shares
                .map(|share| scope.spawn(move || check(share)))
                .collect();
            workers.into_iter().flat_map(joined).collect()
        })
    }

    pub fn version(&self, entry: &Entry) -> Result<Version> {
        Ok(match entry {
            Entry::Directory => Version::Directory,
            Entry::Link(destination) => Version::Link(destination.path().into()),
            Entry::File(mode, _, contents) => Version::File {
                mode: *mode,
                digest: match contents {
                    Contents::Digest(digest) => digest.clone(),
                    Contents::Saved(..) => {
                        crate::text::contents_digest(&*self.text(entry)?.unwrap_or_default())?
                    }
                },
            },
        })
    }

    /// What a text file held.
    pub fn text(&self, entry: &Entry) -> Result<Option<Vec<u8>>> {
        let Entry::File(_, _, Contents::Saved(part, offset, length)) = *entry else {
            return Ok(None);
        };
        let mut text = vec![0; length];
        fs_err::File::open(saved_file(&self.directory, part))?.read_exact_at(&mut text, offset)?;
        Ok(Some(text))
    }
}

fn threads() -> usize {
    thread::available_parallelism()
        .map_or(1, NonZero::get)
        .min(MAX_THREADS)
}

pub fn joined<T>(worker: thread::ScopedJoinHandle<T>) -> T {
    worker
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn saved_file(directory: &Path, part: usize) -> PathBuf {
    directory.join(format!("text-{part}"))
}

/// What to copy in `below`: all that `git` does not ignore, or without it, all.
fn list(root: &Path, below: &Path, git: Option<&Git>) -> Result<Vec<PathBuf>> {
    let mut listed: Vec<PathBuf> = if let Some(git) = git {
        let names = git.run([
            "ls-files",
            "-z",
            "--cached",
            "--others",
            "--exclude-standard",
        ])?;
        fields(&names)
            .map(|name| below.join(paths::from_bytes(name)))
            .collect()
    } else {
        let walk = walkdir::WalkDir::new(root.join(below))
            .min_depth(1)
            .into_iter();
        let found = walk
            .filter_entry(|entry| !is_reserved(entry.file_name()))
            .flatten();
        found
            .filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.into()))
            .collect()
    };
    // An agent may have written the index.
    listed.retain(|path| path.is_relative() && !path.iter().any(is_reserved));
    Ok(listed)
}

/// Returns the listed entries that turned out to be directories.
fn copy_all(copiers: &mut [Copier], batches: Batches) -> Result<Vec<PathBuf>> {
    let queue = Mutex::new(batches.into_iter());
    let next = || queue.lock().ok()?.next();
    thread::scope(|scope| {
        let work = |copier: &mut Copier| {
            let mut directories = Vec::new();
            while let Some((parent, names)) = next() {
                directories.append(&mut copier.copy_batch(&parent, &names)?);
            }
            Result::<_>::Ok(directories)
        };
        let workers: Vec<_> = copiers
            .iter_mut()
            .map(|copier| scope.spawn(move || work(copier)))
            .collect();
        let mut directories = Vec::new();
        for worker in workers {
            directories.append(&mut joined(worker)?);
        }
        Ok(directories)
    })
}

/// One thread's share of the copying.
struct Copier {
    source: Folder,
    tree: Folder,
    part: usize,
    saved: BufWriter<fs_err::File>,
    offset: u64,
    entries: Vec<(Name, Entry)>,
    directories: BTreeSet<PathBuf>,
}

impl Copier {
    fn new(copy: &Copy, part: usize) -> Result<Self> {
        let saved = fs_err::File::create(saved_file(&copy.directory, part))?;
        Ok(Self {
            source: Folder::open(&copy.workspace().root)?,
            tree: Folder::open(&copy.tree())?,
            part,
            saved: BufWriter::with_capacity(1 << 20, saved),
            offset: 0,
            entries: Vec::new(),
            directories: BTreeSet::new(),
        })
    }

    fn copy_batch(&mut self, parent: &Path, names: &BTreeSet<OsString>) -> Result<Vec<PathBuf>> {
        // git still lists files whose directory was deleted, or replaced by a file or a symlink.
        let Ok(from) = self.source.below(parent) else {
            return Ok(Vec::new());
        };
        self.make_directory(parent)?;
        let to = self.tree.below(parent)?;
        let mut directories = Vec::new();
        for name in names {
            let path = parent.join(name);
            let entry = match from.file(name) {
                Ok((file, found)) => self.copy_file(file, &found, &to, name)?,
                Err(cause) => match from.metadata(name)? {
                    Some(found) if found.is_symlink() => {
                        let destination = from.read_link(name)?;
                        to.create_link(name, &destination)?;
                        Entry::Link(Name::new(&destination))
                    }
                    Some(found) if found.is_dir() => {
                        self.make_directory(&path)?;
                        directories.push(path);
                        continue;
                    }
                    // What the user cannot read, the agent could not have read either.
                    Some(found)
                        if found.is_file() && cause.kind() != io::ErrorKind::PermissionDenied =>
                    {
                        return Err(cause.into());
                    }
                    _ => continue,
                },
            };
            self.entries.push((Name::new(&path), entry));
        }
        Ok(directories)
    }

    fn make_directory(&mut self, path: &Path) -> io::Result<()> {
        let named = path.ancestors().filter(|it| !it.as_os_str().is_empty());
        self.directories.extend(named.map(PathBuf::from));
        fs_err::create_dir_all(self.tree.path().join(path))
    }

    fn copy_file(
        &mut self,
        source: cap_std::fs::File,
        found: &Metadata,
        to: &Folder,
        name: &OsStr,
    ) -> io::Result<Entry> {
        let mode = version::mode(found) | 0o400;
        let mut source = source.into_std();
        let mut target = to.create_file(name, mode)?.into_std();
        let contents = if found.len() > TEXT_LIMIT {
            // Between two files this makes a reflink, where the file system has them.
            io::copy(&mut source, &mut target)?;
            Contents::Digest(crate::text::contents_digest(to.file(name)?.0)?)
        } else {
            let mut contents = Vec::with_capacity(usize::try_from(found.len()).unwrap_or_default());
            source.take(found.len()).read_to_end(&mut contents)?;
            target.write_all(&contents)?;
            self.save(&contents)?
        };
        // With the old time, git inside trusts its index and need not read every file.
        target.set_times(FileTimes::new().set_modified(found.modified()?.into_std()))?;
        let mut written = Metadata::from_just_metadata(target.metadata()?);
        if version::mode(&written) != mode {
            target.set_permissions(PermissionsExt::from_mode(mode))?;
            written = Metadata::from_just_metadata(target.metadata()?);
        }
        Ok(Entry::File(mode, Stamp::of(&written), contents))
    }

    fn save(&mut self, contents: &[u8]) -> io::Result<Contents> {
        if !version::is_text(contents) {
            return crate::text::contents_digest(contents).map(Contents::Digest);
        }
        self.saved.write_all(contents)?;
        let saved = Contents::Saved(self.part, self.offset, contents.len());
        self.offset += contents.len() as u64;
        Ok(saved)
    }
}
