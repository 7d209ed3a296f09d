//! The masks that apply with no config.

use std::{collections::BTreeSet, path::PathBuf};

use super::Reader;
use crate::{
    config::{Entry, Item, Merged},
    error::Result,
    workspace::{masks, names, paths},
};

/// How deep a direct session looks for secrets: `apps/web/config/.env`.
const DEPTH: usize = 4;

static NONE: DefaultMasks = DefaultMasks {
    entries: Vec::new(),
    tracked: Vec::new(),
};

pub(super) struct DefaultMasks {
    pub entries: Vec<Entry>,
    /// The masked files that git tracks without the skip-worktree mark.
    pub tracked: Vec<PathBuf>,
}

impl Reader {
    /// The secrets at the root, for a session in a copy. A copy keeps them out by name, so git is
    /// asked only if the caller says that they are needed, or if that would not be enough.
    pub(super) fn root_masks(&self, settings: &Merged, is_needed: bool) -> Result<&DefaultMasks> {
        let root = &self.workspace.root;
        let mounts_a_part = |entry: &Entry| match &entry.item {
            Item::Mount(rule) => {
                rule.target.starts_with(root) || paths::resolve(&rule.source).starts_with(root)
            }
            _ => false,
        };
        let candidates = self.root_candidates();
        let is_behind_symlink = |file: &PathBuf| !names::is_secret(file);
        if candidates.is_empty()
            || !(is_needed
                || candidates.iter().any(is_behind_symlink)
                || settings.entries().any(mounts_a_part))
        {
            return Ok(&NONE);
        }
        let masks = self
            .root_masks
            .get_or_init(|| self.masks_of(candidates.clone()));
        masks.as_ref().map_err(Clone::clone)
    }

    /// The secrets down to [`DEPTH`], for a direct session.
    pub(super) fn nested_masks(&self) -> Result<&DefaultMasks> {
        let read = || self.masks_of(masks::candidates(&self.workspace.root, DEPTH));
        let masks = self.nested_masks.get_or_init(read);
        masks.as_ref().map_err(Clone::clone)
    }

    pub(super) fn root_candidates(&self) -> &BTreeSet<PathBuf> {
        (self.root_candidates).get_or_init(|| masks::candidates(&self.workspace.root, 1))
    }

    fn masks_of(&self, candidates: BTreeSet<PathBuf>) -> Result<DefaultMasks> {
        let hidden = masks::to_hide(&self.host, &self.store, &self.workspace, candidates)?;
        let items = hidden.files.into_iter().map(Item::Mask);
        Ok(DefaultMasks {
            entries: items.map(Entry::built_in).collect(),
            tracked: hidden.tracked,
        })
    }
}
