//! What a copy and the user's directory last agreed on.
//!
//! It is always a state that the host had. The copy differs from it by the work that has not crossed.

use std::{collections::BTreeMap, path::Path};

use serde::{Deserialize, Serialize};

use super::{
    RelPath, Sides, Version, changes,
    git::state::{Delta, GitState},
    log::Log,
    tree::Stamp,
    version::HashKind,
};
use crate::error::Result;

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Agreed {
    pub version: Version,
    /// While a side's file has this stamp, it need not be read.
    pub stamps: Sides<Option<Stamp>>,
}

/// A directory's entries, by name.
pub type Listing = BTreeMap<RelPath, Agreed>;

#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct AgreedRepository {
    pub state: GitState,
    pub hash: HashKind,
    /// The copy's git directory holds this too, unless it has been replaced.
    pub token: String,
    /// Whether the agent made it, in this session.
    pub is_new: bool,
}

#[derive(Default, Deserialize, Serialize)]
struct State {
    /// The kind of every file's id: that of the root's repository, when the copy was made.
    hash: Option<HashKind>,
    directories: BTreeMap<RelPath, Listing>,
    /// By the path of the work tree.
    repositories: BTreeMap<RelPath, AgreedRepository>,
}

#[derive(Deserialize, Serialize)]
pub enum Update {
    Hash(HashKind),
    Files(Vec<(RelPath, Option<Agreed>)>),
    Repository(RelPath, Option<AgreedRepository>),
    Git(RelPath, Box<Delta>),
}

/// Written with `S = &State`.
#[derive(Deserialize, Serialize)]
enum Record<S, U> {
    Whole(S),
    Update(U),
}

pub struct Baseline {
    state: State,
    log: Log,
    /// How many entries the updates in the log hold.
    appended: usize,
}

/// Below this many entries, updates cost no time worth saving.
const SHORT_LOG: usize = 2000;

impl Baseline {
    pub fn open(path: &Path) -> Result<Self> {
        let (log, records) = Log::open::<Record<State, Update>>(path)?;
        let mut baseline = Self {
            state: State::default(),
            log,
            appended: 0,
        };
        for record in records {
            match record {
                Record::Whole(state) => baseline.state = state,
                Record::Update(update) => baseline.absorb(update),
            }
        }
        Ok(baseline)
    }

    /// One that knows of no file, and that nothing is written to.
    pub fn empty() -> Result<Self> {
        Self::open("".as_ref())
    }

    pub fn hash(&self) -> HashKind {
        self.state.hash.unwrap_or(HashKind::Sha1)
    }

    pub fn is_empty(&self) -> bool {
        self.state.directories.is_empty()
    }

    /// Whether `apply` has moved it on since it was opened.
    pub fn is_stale(&self) -> bool {
        self.log.is_stale()
    }

    pub fn listing(&self, dir: &[u8]) -> Option<&Listing> {
        self.state.directories.get(dir)
    }

    pub fn get(&self, path: &RelPath) -> Option<&Agreed> {
        let (dir, name) = path.split();
        self.listing(dir)?.get(name)
    }

    /// Whether anything is agreed below `dir`.
    pub fn has_below(&self, dir: &RelPath) -> bool {
        let directories = &self.state.directories;
        directories.contains_key(dir)
            || super::path::below(directories, dir.bytes())
                .next()
                .is_some()
    }

    pub fn files(&self) -> impl Iterator<Item = (RelPath, &Agreed)> {
        let directories = self.state.directories.iter();
        directories.flat_map(|(dir, listing)| listing.iter().map(|(name, it)| (dir.join(name), it)))
    }

    /// The root and every agreed directory.
    pub fn directories(&self) -> Vec<RelPath> {
        let listings = self.state.directories.iter();
        let below = listings.flat_map(|(dir, listing)| {
            let dirs = listing
                .iter()
                .filter(|it| it.1.version == Version::Directory);
            dirs.map(|(name, _)| dir.join(name))
        });
        below.chain([RelPath::default()]).collect()
    }

    pub fn repositories(&self) -> &BTreeMap<RelPath, AgreedRepository> {
        &self.state.repositories
    }

    /// It counts from now on even if it cannot be saved, since the files have changed already.
    pub fn update(&mut self, update: Update) -> Result<()> {
        let is_empty = match &update {
            Update::Files(files) => files.is_empty(),
            Update::Git(_, delta) => delta.is_empty(),
            Update::Repository(path, new) => self.repositories().get(path) == new.as_ref(),
            Update::Hash(hash) => self.state.hash == Some(*hash),
        };
        if is_empty {
            return Ok(());
        }
        let saved = self.log.append(&Record::<(), _>::Update(&update), false);
        self.absorb(update);
        saved
    }

    /// Makes the file quick to read again, if it has grown long.
    pub fn compact(&mut self) -> Result<()> {
        if self.appended > SHORT_LOG {
            self.log.replace(&Record::<_, ()>::Whole(&self.state))?;
            self.appended = 0;
        }
        Ok(())
    }

    fn absorb(&mut self, update: Update) {
        let state = &mut self.state;
        match update {
            Update::Hash(hash) => state.hash = Some(hash),
            Update::Files(files) => {
                self.appended += files.len();
                for (path, agreed) in files {
                    let listing = state.directories.entry(path.parent()).or_default();
                    changes::set(listing, &RelPath::new(path.name()), agreed);
                    if listing.is_empty() {
                        state.directories.remove(path.split().0);
                    }
                }
            }
            Update::Repository(path, repository) => {
                self.appended += 1 + repository.as_ref().map_or(0, |it| it.state.index.len());
                changes::set(&mut state.repositories, &path, repository);
            }
            Update::Git(path, delta) => {
                self.appended += 1 + delta.index.len() + delta.refs.len();
                if let Some(repository) = state.repositories.get_mut(&path) {
                    repository.state.apply(&delta);
                }
            }
        }
    }
}
