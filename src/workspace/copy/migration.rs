//! Turning the isolated copies of format 1 into those of today.
//!
//! Such a copy had a `tree` whose git directory borrowed the real repository's objects, a
//! `snapshot.json` of how it began, and that snapshot's texts in `text-N`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use fs_err::os::unix::fs::FileExt;
use serde::Deserialize;

use super::{
    HISTORY_MOUNT, Original, Record, RelPath, Sides, Status, Storage, Version, WorkspaceCopy,
    baseline::{Agreed, AgreedRepository, Baseline, Update},
    git::{
        CopyRepository, Found, HostRepository,
        history::{History, Roots},
        inspect,
        state::{GitState, Head, Staged},
    },
    tree::{LocalTree, Stat, Tree},
    version::{HashKind, blob_id, parse_id},
};
use crate::{
    error::Result,
    store::{self, Lock},
    text,
    workspace::{Scope, paths},
};

#[derive(Deserialize)]
struct OldRecord {
    id: String,
    workspace: OldWorkspace,
    created: jiff::Timestamp,
    masks: Vec<PathBuf>,
    settled: bool,
}

#[derive(Deserialize)]
struct OldWorkspace {
    root: PathBuf,
}

#[derive(Deserialize)]
struct Snapshot {
    refs: Refs,
    entries: Vec<(Name, Entry)>,
}

#[derive(Deserialize)]
struct Refs {
    head: Option<String>,
    branch: Option<String>,
    named: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Name {
    Text(String),
    Bytes(Vec<u8>),
}

#[derive(Deserialize)]
enum Entry {
    Directory,
    Link(Name),
    File(u32, serde::de::IgnoredAny, Contents),
}

#[derive(Deserialize)]
enum Contents {
    /// Which file of text, where in it, and how long.
    Saved(usize, u64, usize),
    /// The SHA-256 of a binary or large file.
    Digest(String),
}

impl Name {
    fn into_bytes(self) -> Vec<u8> {
        match self {
            Self::Text(text) => text.into(),
            Self::Bytes(bytes) => bytes,
        }
    }
}

/// The workspace of each copy of format 1 that `storage` has, with the session's id.
pub fn waiting(storage: &Storage) -> Vec<(String, PathBuf)> {
    let dirs = paths::children(&storage.dir.join("isolated")).into_iter();
    let records =
        dirs.filter_map(|dir| store::read_json::<OldRecord>(&dir.join("record.json")).ok()?);
    records.map(|it| (it.id, it.workspace.root)).collect()
}

/// Migrates those in `from`, which is the workspace's own storage unless the workspace has moved.
/// One that a session of the old release is still using is left for later.
pub fn run(original: &Original, from: &Storage) -> Result<()> {
    let shelf = from.dir.join("isolated");
    if !shelf.exists() {
        return Ok(());
    }
    let _turn = original.storage.lock_pool()?;
    original.storage.set_root(&original.root)?;
    let _contents = original.storage.lock_shared()?;
    for dir in paths::children(&shelf).iter().filter(|it| it.is_dir()) {
        if let Some(_unused) = Lock::try_exclusive(&dir.join("lock"))?
            && let Ok(Some(record)) = store::read_json::<OldRecord>(&dir.join("record.json"))
            && let Ok(Some(snapshot)) = store::read_json::<Snapshot>(&dir.join("snapshot.json"))
        {
            migrate(original, dir, record, snapshot)?;
        }
    }
    // It stays if a copy does.
    let _ = fs_err::remove_dir(shelf);
    Ok(())
}

/// All is prepared in place and then moved, so a kill leaves either the old copy or the new one.
fn migrate(original: &Original, dir: &Path, old: OldRecord, snapshot: Snapshot) -> Result<()> {
    let mut copy = WorkspaceCopy {
        dir: dir.into(),
        record: Record {
            session: old.id,
            root: original.root.clone(),
            inode: Stat::at(&original.root).map_or(0, |it| it.stamp.inode),
            started: old.created,
            status: if old.settled {
                Status::Applied
            } else {
                Status::Waiting
            },
            isolated: true,
            scope: Scope {
                masks: old.masks,
                ..Scope::default()
            },
            own: Vec::new(),
        },
    };
    let tree: Arc<dyn Tree> = Arc::new(LocalTree::open(&copy.tree())?);
    store::optional(fs_err::remove_file(copy.baseline()))?;
    for dir in [copy.history(), copy.requests()] {
        fs_err::create_dir_all(dir)?;
    }
    let mut baseline = Baseline::open(&copy.baseline())?;
    let host = HostRepository::open(original, &original.root)?;
    let hash = host.as_ref().map_or(HashKind::Sha1, |it| it.hash);
    baseline.update(Update::Hash(hash))?;

    let mut files = Vec::new();
    for (name, entry) in snapshot.entries {
        let path = RelPath::new(name.into_bytes());
        let version = version(original, (dir, &*tree), &path, entry, hash)?;
        files.push((
            path,
            Some(Agreed {
                version,
                stamps: Sides::default(),
            }),
        ));
    }
    baseline.update(Update::Files(files))?;
    if let (Some(host), Found::Repository(git_dir)) =
        (host, Found::at(&tree, &original.root, &RelPath::default()))
    {
        let repository = CopyRepository::open(original.git()?, git_dir, hash);
        let agreed = migrate_git(original, &copy, host, &repository, &snapshot.refs)?;
        baseline.update(Update::Repository(RelPath::default(), Some(agreed)))?;
    }
    if old.settled {
        let mut synchroniser = super::Synchroniser::open(original.clone(), copy.clone())?;
        let work = synchroniser.survey(false)?;
        synchroniser.agree_on(&work, |_| true)?;
    }

    let new = original.storage.copies().join(copy.session());
    fs_err::create_dir_all(original.storage.copies())?;
    copy.save()?;
    fs_err::rename(dir, &new)?;
    copy.dir = new;
    for file in paths::children(&copy.dir) {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        if name == "snapshot.json" || name.starts_with("text-") {
            fs_err::remove_file(&file)?;
        }
    }
    Ok(())
}

fn version(
    original: &Original,
    (dir, tree): (&Path, &dyn Tree),
    path: &RelPath,
    entry: Entry,
    hash: HashKind,
) -> Result<Version> {
    let save = |text: &[u8]| {
        let id = blob_id(hash, text)?;
        original.contents.save(id, text).map(|()| id)
    };
    Ok(match entry {
        Entry::Directory => Version::Directory,
        Entry::Link(destination) => Version::Link(save(&destination.into_bytes())?),
        Entry::File(mode, _, Contents::Saved(part, offset, length)) => {
            let mut text = vec![0; length];
            fs_err::File::open(dir.join(format!("text-{part}")))?
                .read_exact_at(&mut text, offset)?;
            Version::File {
                id: save(&text)?,
                mode,
            }
        }
        Entry::File(mode, _, Contents::Digest(digest)) => {
            let unchanged = |tree: &dyn Tree| {
                let stat = tree.stat(path).ok()??;
                let is_same = text::contents_digest(tree.open(path).ok()?).ok()? == digest;
                is_same.then(|| Version::read(tree, path, &stat, hash).ok()?.id())?
            };
            // If both sides have changed it, any id that neither has will do.
            let id = unchanged(tree).or_else(|| unchanged(&*original.tree));
            Version::File {
                id: id.map_or_else(|| blob_id(hash, digest.as_bytes()), Ok)?,
                mode,
            }
        }
    })
}

fn migrate_git(
    original: &Original,
    copy: &WorkspaceCopy,
    mut host: HostRepository,
    repository: &CopyRepository,
    refs: &Refs,
) -> Result<AgreedRepository> {
    let id = |text: &String| parse_id(text.as_bytes());
    let detached = refs.head.as_ref().and_then(id).map(Head::Detached);
    let mut state = GitState {
        refs: refs
            .named
            .iter()
            .filter_map(|(name, at)| Some((name.clone(), id(at)?)))
            .collect(),
        head: refs
            .branch
            .clone()
            .map(Head::Branch)
            .or(detached)
            .unwrap_or_default(),
        ..GitState::default()
    };
    // It could see every object of the host's, so it gets each one that it names.
    let now = host.read()?;
    let name = History::name(&RelPath::default());
    let mut history = History::open(original.git()?, copy.history().join(&name), host.hash)?;
    history.is_partial = now.is_partial;
    history.set_shallow(now.inbound.shallow())?;
    let mut reader = CopyRepository::open(original.git()?, repository.dir.clone(), host.hash);
    let inside = reader.read(&state).unwrap_or_default();
    let mut roots = Roots {
        tips: &state.tips() | &now.tips(),
        blobs: GitState::default().delta(&inside).staged_objects(),
    };
    roots
        .tips
        .extend(repository.refs()?.into_values().flatten());
    roots.blobs = &roots.blobs - &super::git::history::missing(&host.git, &roots.blobs)?;
    history.receive(&host, &roots, &std::collections::BTreeSet::new())?;
    let files = inspect::files(&history.git, state.commit()).unwrap_or_default();
    state.index = Arc::new(
        files
            .into_iter()
            .map(|(path, blob)| (path, Staged::plain(blob)))
            .collect(),
    );
    state.upstreams = inside.upstreams;

    let token = text::random_id()?;
    repository.mark(&token)?;
    let alternates = format!("{HISTORY_MOUNT}/{name}/objects\n");
    repository.dir.tree.write(
        &repository.dir.at("objects/info/alternates"),
        alternates.as_bytes(),
        0o644,
    )?;
    Ok(AgreedRepository {
        state,
        hash: host.hash,
        token,
        is_new: false,
    })
}
