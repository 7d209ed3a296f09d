//! Where the next scan should look.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::candidate::is_unchanged;
use crate::workspace::copy::{
    RelPath, Side,
    baseline::Baseline,
    path::below,
    tree::{Stat, Tree},
};

/// The directories to look at, each with whether to look at all below it too.
#[derive(Clone, Debug, Default)]
pub struct Dirty(BTreeMap<RelPath, bool>);

impl Dirty {
    pub fn everything() -> Self {
        Self([(RelPath::default(), true)].into())
    }

    pub fn add(&mut self, dir: RelPath, recursive: bool) {
        *self.0.entry(dir).or_default() |= recursive;
    }

    pub fn extend(&mut self, other: Self) {
        (other.0.into_iter()).for_each(|(dir, recursive)| self.add(dir, recursive));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn is_recursive_at(&self, dir: &RelPath) -> bool {
        self.0.get(dir) == Some(&true)
    }

    pub(super) fn reaches(&self, dir: &RelPath) -> bool {
        self.0.contains_key(dir) || below(&self.0, dir.bytes()).next().is_some()
    }

    /// Where one side differs from the baseline. This is half the work of a scan of both.
    pub fn find(tree: &dyn Tree, side: Side, baseline: &Baseline) -> Self {
        let differs = |dir: &RelPath| {
            let agreed = baseline.listing(dir.bytes());
            let is_same = |(name, stat): &(Vec<u8>, Stat)| {
                let agreed = agreed.and_then(|it| it.get(&name[..]));
                agreed.is_some_and(|it| is_unchanged(it, side, stat))
            };
            !tree.list(dir).is_ok_and(|entries| {
                entries.len() == agreed.map_or(0, BTreeMap::len) && entries.iter().all(is_same)
            })
        };
        let changed = baseline.directories().into_par_iter().filter(differs);
        Self(changed.map(|dir| (dir, false)).collect())
    }
}
