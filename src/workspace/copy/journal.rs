//! What one session changed in the user's directory. Each change is recorded before it is made.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use serde::{Deserialize, Serialize};

use super::{
    RelPath, Storage, Version,
    git::state::Delta,
    log::Log,
    version::{HashKind, Id},
};
use crate::{error::Result, workspace::paths};

/// A file's version before and after.
pub type Step = (Option<Version>, Option<Version>);

#[derive(Deserialize, Serialize)]
pub enum Entry {
    Files(Vec<(RelPath, Step)>),
    Git(GitStep),
    /// A repository was made at this path.
    Repository(RelPath),
    /// The git directory at this path was moved to that one in the store.
    Removal(RelPath, RelPath),
    /// The last files have been written, but for these, which are at another version.
    Written(Vec<(RelPath, Option<Version>)>),
}

#[derive(Deserialize, Serialize)]
pub struct GitStep {
    pub repository: RelPath,
    pub delta: Box<Delta>,
    /// What was checked out before and after.
    pub commits: (Option<Id>, Option<Id>),
    /// What the host's refs pointed to before, as far as no earlier step says so.
    pub known: BTreeSet<Id>,
}

pub struct Journal {
    pub session: String,
    /// The last files, until they are known to be written. A kill leaves them so.
    pub unconfirmed: BTreeMap<RelPath, Step>,
    /// For each path, oldest first. There are several where the user edited it in between.
    pub files: BTreeMap<RelPath, Vec<Step>>,
    pub git: Vec<GitStep>,
    pub repositories: Vec<RelPath>,
    pub removals: Vec<(RelPath, RelPath)>,
    log: Log,
    storage: Storage,
}

impl Journal {
    pub fn open(storage: &Storage, session: &str) -> Result<Self> {
        let (log, entries) = Log::open(&storage.journals().join(session))?;
        let mut journal = Self {
            session: session.into(),
            files: BTreeMap::new(),
            unconfirmed: BTreeMap::new(),
            git: Vec::new(),
            repositories: Vec::new(),
            removals: Vec::new(),
            log,
            storage: storage.clone(),
        };
        for entry in entries {
            journal.absorb(entry);
        }
        Ok(journal)
    }

    /// The sessions that have one, and when each last changed anything. The latest comes last.
    pub fn list(storage: &Storage) -> Vec<(String, jiff::Timestamp)> {
        let describe = |path: PathBuf| {
            let time = fs_err::metadata(&path).ok()?.modified().ok()?;
            Some((path.file_name()?.to_str()?.into(), time.try_into().ok()?))
        };
        let journals = paths::children(&storage.journals()).into_iter();
        let mut sessions: Vec<(String, _)> = journals.filter_map(describe).collect();
        sessions.sort_by_key(|(_, time)| *time);
        sessions
    }

    pub fn record(&mut self, entry: Entry) -> Result<()> {
        if matches!(&entry, Entry::Files(files) if files.is_empty()) {
            return Ok(());
        }
        if self.log.is_stale() {
            *self = Self::open(&self.storage, &self.session)?;
        }
        // What is replaced is kept under its id, and only this says which path it had.
        let displaces = |(path, (before, _)): &(_, Step)| self.is_users(path, *before);
        let flush = matches!(&entry, Entry::Files(files) if files.iter().any(displaces));
        self.log.append(&entry, flush)?;
        self.absorb(entry);
        Ok(())
    }

    /// Whether `version` is a file that this session did not itself put at `path`.
    pub fn is_users(&self, path: &RelPath, version: Option<Version>) -> bool {
        let last = self.files.get(path).and_then(|steps| steps.last());
        let id = version.and_then(Version::id);
        // A change of permissions leaves the user's contents in place.
        let is_own =
            |(before, after): &Step| *after == version && before.and_then(Version::id) != id;
        id.is_some() && !last.is_some_and(is_own)
    }

    /// The kind of the files' ids.
    pub fn hash(&self) -> HashKind {
        let mut versions = self
            .files
            .values()
            .flatten()
            .chain(self.unconfirmed.values());
        let id = versions.find_map(|it| it.0.or(it.1)?.id());
        id.map_or(HashKind::Sha1, |id| id.kind())
    }

    pub fn is_empty(&self) -> bool {
        let mut git = self.net_git().into_values();
        self.files.is_empty()
            && self.repositories.is_empty()
            && self.removals.is_empty()
            && git.all(|it| it.is_empty())
    }

    /// For each repository, what all the steps come to.
    pub fn net_git(&self) -> BTreeMap<&RelPath, Delta> {
        let mut net = BTreeMap::<_, Delta>::new();
        for step in &self.git {
            net.entry(&step.repository).or_default().append(&step.delta);
        }
        net
    }

    fn add_step(&mut self, path: &RelPath, (mut before, after): Step) {
        let steps = self.files.entry(path.clone()).or_default();
        if let Some((first, _)) = steps.pop_if(|(_, last)| *last == before) {
            before = first;
        }
        if before != after {
            steps.push((before, after));
        } else if steps.is_empty() {
            self.files.remove(path);
        }
    }

    fn absorb(&mut self, entry: Entry) {
        match entry {
            Entry::Files(files) => {
                self.unconfirmed = files.iter().cloned().collect();
                for (path, step) in files {
                    self.add_step(&path, step);
                }
            }
            Entry::Written(failed) => {
                let last = std::mem::take(&mut self.unconfirmed);
                for (path, now) in failed {
                    if let Some((_, after)) = last.get(&path) {
                        self.add_step(&path, (*after, now));
                    }
                }
            }
            Entry::Git(step) => self.git.push(step),
            Entry::Repository(path) => self.repositories.push(path),
            Entry::Removal(path, place) => self.removals.push((path, place)),
        }
    }
}
