//! Keeping a workspace's login file in step with the one that all workspaces share.
//!
//! The file is copied, not mounted, because agents replace it by renaming. A record of what was last
//! copied tells which side has changed since, even after a session was killed.

use std::{
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde_json::{Map, Value, json};

use super::state::State;
use crate::{
    config::agent::{Login, document},
    error::Result,
    store::{self, Lock},
    text,
};

pub(super) struct SharedLogin {
    login: Login,
    shared: PathBuf,
    /// Holds a digest of the login as it was last copied, in either direction.
    record: PathBuf,
    /// Both files as they were when last compared.
    seen: Option<[Option<Stamp>; 2]>,
}

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
struct Stamp {
    modified: SystemTime,
    inode: u64,
    size: u64,
}

/// What the workspace's file holds.
enum Local {
    Missing,
    /// Half written, or not a file at all.
    Invalid,
    Valid {
        /// `None` if there is nothing to share.
        login: Option<Vec<u8>>,
        /// The members that stay in this workspace.
        rest: Map<String, Value>,
    },
}

impl SharedLogin {
    pub fn new(login: &Login, logins: &Path, records: &Path) -> Self {
        Self {
            shared: logins.join(&login.name),
            record: records.join(&login.name),
            login: login.clone(),
            seen: None,
        }
    }

    /// Copies whichever side has changed; if both have, the newer.
    pub fn sync(&mut self, state: &State) -> Result<()> {
        let stamps =
            [state.path.join(&self.login.name), self.shared.clone()].map(|path| stamp(&path));
        let starting = self.seen.is_none();
        if self.seen == Some(stamps) || starting && stamps == [None; 2] {
            self.seen = Some(stamps);
            return Ok(());
        }
        let _lock = Lock::exclusive(&self.shared.with_file_name(".lock"))?;
        let shared = store::optional(fs_err::read(&self.shared))?;
        let last = store::optional(fs_err::read_to_string(&self.record))?.unwrap_or_default();
        let shared_changed = digest(shared.as_deref()) != last;
        let local_is_newer = stamps[0] > stamp(&self.shared);

        let agreed = match self.read(state) {
            Local::Valid { login, .. } if login == shared => login,
            Local::Valid { login, .. }
                if digest(login.as_deref()) != last
                    && (!shared_changed || login.is_some() && local_is_newer) =>
            {
                self.publish(login)?
            }
            Local::Valid { rest, .. } => self.fetch(state, shared, rest)?,
            // Only a running agent logs out. A file that went while none ran was tidied away.
            Local::Missing if !starting && !shared_changed => self.publish(None)?,
            // The agent may be in the middle of writing it.
            Local::Invalid if !starting => {
                self.seen = Some(stamps);
                return Ok(());
            }
            Local::Missing | Local::Invalid => self.fetch(state, shared, Map::new())?,
        };
        self.seen = Some(stamps);
        if digest(agreed.as_deref()) != last {
            store::write_atomic(&self.record, digest(agreed.as_deref()))?;
        }
        Ok(())
    }

    fn publish(&self, login: Option<Vec<u8>>) -> Result<Option<Vec<u8>>> {
        match &login {
            // A refresh token is spent once it is used, so this copy cannot be made again.
            Some(login) => store::write_durable(&self.shared, login)?,
            None => drop(store::optional(fs_err::remove_file(&self.shared))?),
        }
        Ok(login)
    }

    fn fetch(
        &self,
        state: &State,
        shared: Option<Vec<u8>>,
        mut rest: Map<String, Value>,
    ) -> Result<Option<Vec<u8>>> {
        let name = &self.login.name;
        match &shared {
            Some(bytes) if rest.is_empty() => state.write(name, bytes)?,
            None if rest.is_empty() => state.remove_file(name)?,
            _ => {
                let members = shared.as_deref().map(serde_json::from_slice::<Map<_, _>>);
                rest.extend(members.and_then(Result::ok).unwrap_or_default());
                state.write(name, &serde_json::to_vec_pretty(&rest)?)?;
            }
        }
        Ok(shared)
    }

    fn read(&self, state: &State) -> Local {
        let bytes = match state.read(&self.login.name) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Local::Missing,
            Ok(bytes) if !bytes.is_empty() => bytes,
            _ => return Local::Invalid,
        };
        if self.login.opaque {
            let (login, rest) = (Some(bytes), Map::new());
            return Local::Valid { login, rest };
        }
        let Ok(members) = serde_json::from_slice::<Map<String, Value>>(&bytes) else {
            return Local::Invalid;
        };
        let (mut login, rest): (Map<_, _>, Map<_, _>) = members
            .into_iter()
            .partition(|(name, value)| self.is_shared(name, value));
        login.sort_keys();
        let login = (!login.is_empty()).then(|| format!("{:#}", Value::from(login)).into_bytes());
        Local::Valid { login, rest }
    }

    fn is_shared(&self, name: &str, value: &Value) -> bool {
        let Login { only, except, .. } = &self.login;
        if !only.is_empty() && !only.iter().any(|listed| listed == name) {
            return false;
        }
        let member = json!({ name: value });
        !except.iter().any(|(pointer, marks)| {
            let is_marked = |text: &str| marks.iter().any(|mark| text.contains(mark));
            let mut found = document::find(&member, pointer).into_iter();
            found.any(|value| marks.is_empty() || value.as_str().is_some_and(is_marked))
        })
    }
}

fn digest(login: Option<&[u8]>) -> String {
    login.map(|bytes| text::digest([bytes])).unwrap_or_default()
}

fn stamp(path: &Path) -> Option<Stamp> {
    let metadata = fs_err::symlink_metadata(path).ok()?;
    Some(Stamp {
        modified: metadata.modified().ok()?,
        inode: metadata.ino(),
        size: metadata.len(),
    })
}
