//! A session's directory in the store: its lock, its control socket and what it mounts.

use std::{
    io,
    path::{Path, PathBuf},
};

use tokio::net::{UnixListener, UnixStream};

use crate::{
    error::Result,
    store::{Lock, Store, optional, remove_tree},
};

const LOCK: &str = "lock";
const SOCKET: &str = "control";

/// The shortest limit on a socket's path, which is macOS's.
const MAX_SOCKET_PATH: usize = 103;

/// Whoever holds this owns the session: its supervisor, or after that one's death, a sweeper.
pub struct Directory {
    pub id: String,
    pub path: PathBuf,
    _lock: Lock,
}

impl Directory {
    pub fn create(store: &Store, id: &str) -> Result<Self> {
        // Until its own lock is taken, a new directory would look abandoned.
        let _creating = Lock::shared(&store.sessions().join(LOCK))?;
        let path = store.sessions().join(id);
        Ok(Self {
            id: id.into(),
            _lock: Lock::exclusive(&path.join(LOCK))?,
            path,
        })
    }

    /// Takes over the directories whose supervisors are dead.
    pub fn abandoned(store: &Store) -> Result<Vec<Self>> {
        let _listing = Lock::exclusive(&store.sessions().join(LOCK))?;
        let take = |id: String| {
            let path = store.sessions().join(&id);
            // A failure here is a directory that its owner is removing.
            let lock = Lock::try_exclusive(&path.join(LOCK)).ok()??;
            Some(Self {
                id,
                path,
                _lock: lock,
            })
        };
        Ok(ids(store)?.into_iter().filter_map(take).collect())
    }

    pub fn listen(&self) -> io::Result<UnixListener> {
        let (path, _link) = socket_path(&self.path)?;
        UnixListener::bind(path)
    }

    pub fn remove(self) -> Result<()> {
        remove_tree(&self.path)
    }
}

/// The sessions that have a directory, alive or not.
pub fn ids(store: &Store) -> io::Result<Vec<String>> {
    let mut ids = Vec::new();
    for entry in optional(fs_err::read_dir(store.sessions()))?
        .into_iter()
        .flatten()
    {
        let entry = entry?;
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            ids.extend(entry.file_name().into_string());
        }
    }
    Ok(ids)
}

pub async fn connect(store: &Store, id: &str) -> io::Result<UnixStream> {
    let (path, _link) = socket_path(&store.sessions().join(id))?;
    UnixStream::connect(path).await
}

/// A path to the control socket that is short enough: under a long home, through a passing symlink.
fn socket_path(directory: &Path) -> io::Result<(PathBuf, Option<tempfile::TempDir>)> {
    let direct = directory.join(SOCKET);
    if direct.as_os_str().len() <= MAX_SOCKET_PATH {
        return Ok((direct, None));
    }
    let short = tempfile::tempdir_in("/tmp")?;
    let link = short.path().join("session");
    fs_err::os::unix::fs::symlink(directory, &link)?;
    Ok((link.join(SOCKET), Some(short)))
}
