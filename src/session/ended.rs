//! Sessions that ended while nobody watched, kept so that their output and report can be read.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Ending, Running};
use crate::{
    error::Result,
    store::{Store, optional, read_json, write_atomic, write_json},
};

const KEPT: usize = 20;

#[derive(Deserialize, Serialize)]
pub struct Ended {
    pub session: Running,
    pub ending: Ending,
    /// Whether the user has been shown the notices.
    pub reported: bool,
}

impl Ended {
    /// Oldest first. A damaged record is passed over.
    pub fn all(store: &Store) -> Result<Vec<Self>> {
        let entries = optional(fs_err::read_dir(store.ended()))?
            .into_iter()
            .flatten()
            .flatten();
        let records = entries
            .map(|entry| entry.path())
            .filter(|path| path.extension() == Some("json".as_ref()));
        let mut all: Vec<Self> = records.filter_map(|path| read_json(&path).ok()?).collect();
        all.sort_by_key(|ended| ended.session.started);
        Ok(all)
    }

    /// The notices of this workspace's sessions that nobody has seen, which now count as seen.
    pub fn take_unreported(store: &Store, workspace: &Path) -> Result<Vec<String>> {
        let mut notices = Vec::new();
        for mut ended in Self::all(store)? {
            if !ended.reported && ended.session.workspace == workspace {
                let id = &ended.session.id;
                notices.extend(
                    ended
                        .ending
                        .notices
                        .iter()
                        .map(|notice| format!("from session {id}: {notice}")),
                );
                ended.mark_reported(store)?;
            }
        }
        Ok(notices)
    }

    pub fn mark_reported(&mut self, store: &Store) -> Result<()> {
        self.reported = true;
        write_json(&self.path(store, "json"), self)
    }

    pub fn transcript(&self, store: &Store) -> Result<String> {
        Ok(optional(fs_err::read_to_string(self.path(store, "txt")))?.unwrap_or_default())
    }

    pub(super) fn save(&self, store: &Store, transcript: &str) -> Result<()> {
        write_atomic(&self.path(store, "txt"), transcript)?;
        write_json(&self.path(store, "json"), self)?;
        let all = Self::all(store)?;
        let dispensable = |old: &&Self| old.reported || old.ending.notices.is_empty();
        for old in all.iter().rev().skip(KEPT).filter(dispensable) {
            optional(fs_err::remove_file(old.path(store, "txt")))?;
            optional(fs_err::remove_file(old.path(store, "json")))?;
        }
        Ok(())
    }

    fn path(&self, store: &Store, extension: &str) -> PathBuf {
        store
            .ended()
            .join(&self.session.id)
            .with_extension(extension)
    }
}
