//! Looking at both sides. A name is only ever taken from a side's own listing, so no spelling that
//! an agent chooses can lead to another file on a host that ignores case.

mod candidate;
mod dirty;
mod walk;

use std::{collections::BTreeMap, io};

use candidate::Candidate;
pub use dirty::Dirty;
use rayon::prelude::*;

use super::decide::Observed;
use crate::workspace::copy::{
    RelPath, Side, Sides,
    baseline::Baseline,
    rules::Rules,
    tree::{self, Stat, Tree},
};

/// The most that may cross. Past it, a copy costs more time and space than it is worth.
pub const MAX_FILES: u64 = 500_000;
pub const MAX_BYTES: u64 = 20 << 30;

#[derive(Default)]
pub struct Scan {
    /// Sorted by path.
    pub observed: Vec<Observed>,
    /// Directories with a `.git` that the scan was not told about. It did not look inside them.
    pub repositories: Vec<Discovered>,
    /// Those that were listed.
    pub directories: Sides<Vec<RelPath>>,
    /// What each side has that does not cross. A directory stands for all that is in it.
    pub staying: Sides<Vec<(RelPath, Stat)>>,
    /// Paths that changed while they were read.
    pub busy: Vec<RelPath>,
    pub unreadable: Vec<(Side, RelPath, io::Error)>,
    /// How many files and bytes cross, in each directory of the root.
    pub sizes: BTreeMap<RelPath, (u64, u64)>,
    pub is_too_large: bool,
    candidates: Vec<Candidate>,
}

pub struct Discovered {
    pub path: RelPath,
    /// Which sides have the `.git`.
    pub sides: Sides<bool>,
    /// Whether one that the agent made may come out.
    pub outward: bool,
}

/// What to do at a directory that has a `.git` and is not a known repository.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Unknown {
    /// Its files are like any others.
    Plain,
    /// It is a linked worktree, and stays on its side.
    Worktree,
}

pub struct Scanner<'a> {
    pub trees: Sides<&'a dyn Tree>,
    pub rules: &'a Rules,
    pub baseline: &'a Baseline,
    pub dirty: &'a Dirty,
    pub unknown: &'a BTreeMap<RelPath, Unknown>,
}

impl Scanner<'_> {
    pub fn scan(&self) -> Scan {
        let started = tree::now();
        let mut scan = walk::walk(self);
        if scan.is_too_large || !scan.repositories.is_empty() {
            return scan;
        }
        let hash = self.baseline.hash();
        let candidates = std::mem::take(&mut scan.candidates).into_par_iter();
        let read: Vec<_> = candidates
            .map(|it| it.read(&self.trees, hash, started))
            .collect();
        for result in read {
            match result {
                Ok(observed) => scan.observed.extend(observed),
                Err((side, path, cause)) => scan.fail(side, path, cause),
            }
        }
        scan.observed
            .par_sort_unstable_by(|a, b| a.path.cmp(&b.path));
        scan
    }
}

impl Scan {
    fn fail(&mut self, side: Side, path: RelPath, cause: io::Error) {
        use io::ErrorKind::{NotADirectory, NotFound, ResourceBusy};
        match cause.kind() {
            ResourceBusy | NotFound | NotADirectory => self.busy.push(path),
            _ => self.unreadable.push((side, path, cause)),
        }
    }

    fn append(&mut self, mut other: Self) {
        self.candidates.append(&mut other.candidates);
        self.repositories.append(&mut other.repositories);
        self.busy.append(&mut other.busy);
        self.unreadable.append(&mut other.unreadable);
        for side in Side::BOTH {
            self.directories[side].append(&mut other.directories[side]);
            self.staying[side].append(&mut other.staying[side]);
        }
        for (top, (files, bytes)) in other.sizes {
            let size = self.sizes.entry(top).or_default();
            *size = (size.0 + files, size.1 + bytes);
        }
    }

    fn stay(&mut self, path: &RelPath, stats: Sides<Option<Stat>>) {
        for side in Side::BOTH {
            self.staying[side].extend(stats[side].map(|stat| (path.clone(), stat)));
        }
    }
}
