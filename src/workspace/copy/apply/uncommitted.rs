//! Keeping the work that the user had not committed when an isolated session began.
//!
//! It was in the copy too, where `git stash`, `git clean` or `git checkout .` may have removed it. That
//! is no wish of the agent's to remove it from the user's directory.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use bstr::ByteSlice;

use crate::{
    error::Result,
    workspace::copy::{
        RelPath, Side, Synchroniser, Version,
        files::{decide::Observed, merge::merge},
        git::inspect,
        version::{Id, blob_id, file_only},
    },
};

impl Synchroniser {
    /// Puts the user's uncommitted changes back into the agent's versions, and returns where it did.
    /// `texts` gains the merged ones.
    pub(super) fn restore_uncommitted(
        &self,
        files: &mut [Observed],
        texts: &mut HashMap<Id, Vec<u8>>,
    ) -> Result<Vec<RelPath>> {
        let mut committed = BTreeMap::new();
        for (root, pair) in &self.pairs {
            let start = self
                .baseline
                .repositories()
                .get(root)
                .and_then(|it| it.state.commit());
            let git = pair.objects.history.git.borrowing(&[&pair.host.objects()]);
            if files
                .iter()
                .any(|it| it.is_pending() && it.path.is_within(root))
            {
                committed.extend(
                    inspect::files(&git, start)?
                        .into_iter()
                        .map(|(path, (_, id))| (root.join(path), id)),
                );
            }
        }
        let id = |version: Option<Version>| version.and_then(Version::id);
        let arrived: BTreeSet<_> = files
            .iter()
            .filter(|it| it.is_pending())
            .filter_map(|it| id(it.now.copy))
            .collect();
        let is_dirty = |it: &Observed| {
            let is_in_repository = self
                .repository_of(&it.path)
                .is_some_and(|root| self.pairs.contains_key(&root));
            it.is_pending()
                && it.inward
                && is_in_repository
                && id(it.base) != committed.get(&it.path).copied()
        };
        let dirty = files.iter().filter(|it| is_dirty(it));
        let wanted = dirty.flat_map(|it| {
            [id(it.base), committed.get(&it.path).copied()].map(|id| Some((&it.path, id?)))
        });
        let earlier = self.recall_all(wanted.flatten())?;

        let mut spared = Vec::new();
        for it in files.iter_mut().filter(|it| is_dirty(it)) {
            let (head, base) = (
                committed.get(&it.path),
                id(it.base).and_then(|id| earlier.get(&id)),
            );
            let head_text = head
                .and_then(|id| earlier.get(id))
                .map(|text| as_checked_out(text, base));
            let is_converted = head_text.as_ref().is_some_and(|text| {
                Some(text) == base || text.starts_with(b"version https://git-lfs")
            });
            let is_moved = id(it.base).is_some_and(|id| arrived.contains(&id));
            let restored = match (file_only(it.base), it.now.copy) {
                _ if is_converted => continue,
                (_, theirs) if id(theirs).is_some() && id(theirs).as_ref() == head => it.base,
                (Some(_), None) if !is_moved => it.base,
                (Some(Version::File { .. }), Some(theirs @ Version::File { .. })) => {
                    let (Some(head), Some(base), Some(text)) =
                        (head_text, base, self.read_version(Side::Copy, it))
                    else {
                        continue;
                    };
                    let Some(merged) =
                        merge(self.original.git()?, &head, base, &text)?.filter(|it| *it != text)
                    else {
                        continue;
                    };
                    let merged_id = blob_id(self.baseline.hash(), &merged)?;
                    texts.insert(merged_id, merged);
                    Some(theirs.with_id(merged_id))
                }
                _ => continue,
            };
            it.now.copy = restored;
            spared.push(it.path.clone());
        }
        Ok(spared)
    }
}

/// A blob's text with the line endings of the file that was made from it.
fn as_checked_out(blob: &[u8], file: Option<&Vec<u8>>) -> Vec<u8> {
    match file {
        Some(file) if file.contains_str("\r\n") && !blob.contains_str("\r\n") => {
            blob.replace("\n", "\r\n")
        }
        _ => blob.into(),
    }
}
