//! The changes that wait for the user's yes.

use std::collections::{BTreeMap, BTreeSet};

use crate::workspace::copy::{RelPath, git::state::Blob};

#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Held {
    /// A version of a file, in the work tree, the index or a commit. `None` deletes it.
    File(RelPath, Option<Blob>),
    /// One of many deleted branches, tags and stashes: the repository, and the name.
    Deletion(RelPath, String),
}

#[derive(Default)]
pub struct Holds {
    approved: BTreeSet<Held>,
    /// Every later version of these is approved too.
    trusted: BTreeSet<RelPath>,
    pub files: BTreeMap<RelPath, Held>,
    /// By repository.
    pub git: BTreeMap<RelPath, BTreeSet<Held>>,
}

impl Holds {
    pub fn approves(&self, held: &Held) -> bool {
        self.approved.contains(held)
            || matches!(held, Held::File(path, _) if self.trusted.contains(path))
    }
}

impl super::Synchroniser {
    pub fn held(&self) -> BTreeSet<Held> {
        let git = self.holds.git.values().flatten();
        self.holds.files.values().chain(git).cloned().collect()
    }

    /// The next round carries these. With `from_now_on`, later changes to the same files cross too.
    pub fn approve(&mut self, approved: BTreeSet<Held>, from_now_on: bool) {
        for held in approved {
            if let Held::File(path, _) = &held {
                self.dirty.add(path.parent(), false);
                self.holds.trusted.extend(from_now_on.then(|| path.clone()));
            }
            self.holds.approved.insert(held);
        }
        self.pairs.values_mut().for_each(super::Pair::review_again);
    }
}
