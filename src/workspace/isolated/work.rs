//! What a session did in its copy.

use std::path::PathBuf;

use super::{
    Commit, Copy,
    history::History,
    refs::HEAD,
    scan::{Extent, scan},
    snapshot::Snapshot,
    version::{self, TEXT_LIMIT, Version},
};
use crate::{
    error::{Error, Result},
    host::Host,
    workspace::{paths, place::Place, unasked},
};

#[derive(Clone, Debug)]
pub struct Change {
    /// From the root. Every part of it is a name that was listed in a directory.
    pub path: PathBuf,
    pub(super) before: Option<Version>,
    pub(super) after: Option<Version>,
    /// The index of its entry in the snapshot.
    pub(super) origin: Option<usize>,
    pub(super) ignored: bool,
}

impl Change {
    pub fn status(&self) -> &'static str {
        match (&self.before, &self.after) {
            (None, _) => "added",
            (_, None) => "deleted",
            _ => "modified",
        }
    }

    /// Whether it only adds or removes a directory, which a list of files need not show.
    pub fn is_directory(&self) -> bool {
        self.before
            .iter()
            .chain(&self.after)
            .all(|it| *it == Version::Directory)
    }
}

/// Everything that a session did.
pub struct Work {
    pub changes: Vec<Change>,
    pub left_behind: Vec<PathBuf>,
    /// The changed paths that the host acts on unasked, and symlinks that lead out of the workspace.
    pub review: Vec<PathBuf>,
    /// Why the commits could not be read.
    pub refused_commits: Option<Error>,
    pub(super) history: Option<History>,
    pub(super) snapshot: Snapshot,
    tree: PathBuf,
}

impl Copy {
    /// With `ignored`, the new files that git ignores count as changes.
    pub fn work(&self, host: &Host, ignored: bool) -> Result<Work> {
        let snapshot = Snapshot::load(self)?;
        let (history, refused_commits) = match History::read(self, host, &snapshot.refs) {
            Ok(history) => (history, None),
            Err(error) => (None, Some(error)),
        };
        let committed = history.as_ref().map_or(&[][..], |history| &history.paths);
        let extent = if ignored {
            Extent::WithIgnored
        } else {
            Extent::Changes
        };
        let mut found = scan(self, host, &snapshot, committed, extent)?;
        if self.is_settled() {
            found.changes.retain(|change| change.ignored);
        }
        let root = &self.workspace().root;
        let escapes = |change: &&Change| match (&change.after, change.path.parent()) {
            (Some(Version::Link(to)), Some(parent)) => {
                let destination = paths::resolve(&root.join(parent).join(to));
                !destination.starts_with(root) || destination.starts_with(root.join(".git"))
            }
            _ => false,
        };
        let files = found.changes.iter().filter(|change| !change.is_directory());
        let mut review: Vec<_> = files
            .clone()
            .map(|change| &change.path)
            .chain(committed.iter().filter(|_| !self.is_settled()))
            .filter(|path| {
                // With a `HEAD`, a directory may pass for a repository and bring a config of its own.
                let mut known = found.controls.iter().chain(&self.record.masks);
                unasked::includes(path)
                    || path.ends_with(HEAD)
                    || known.any(|it| path.starts_with(it))
            })
            .chain(files.filter(escapes).map(|change| &change.path))
            .cloned()
            .collect();
        review.sort();
        review.dedup();
        Ok(Work {
            changes: found.changes,
            left_behind: found.left_behind,
            review,
            refused_commits,
            history: history.filter(|_| !self.is_settled()),
            snapshot,
            tree: self.tree(),
        })
    }
}

impl Work {
    pub fn commits(&self) -> &[Commit] {
        self.history
            .as_ref()
            .map_or(&[], |history| &history.commits)
    }

    /// The branches and tags that the session made or moved, but for the branch that it started on.
    pub fn refs(&self) -> impl Iterator<Item = &str> {
        let own = self
            .snapshot
            .refs
            .branch
            .as_deref()
            .filter(|_| !self.commits().is_empty());
        let names = self.history.iter().flat_map(|history| history.moved.keys());
        names
            .map(String::as_str)
            .filter(move |name| *name != HEAD && Some(*name) != own)
    }

    /// What the file held at the start, if that was text.
    pub(super) fn text_before(&self, change: &Change) -> Result<Option<Vec<u8>>> {
        let entry = change.origin.map(|index| &self.snapshot.entries[index].1);
        entry.map_or(Ok(None), |entry| self.snapshot.text(entry))
    }

    /// What the file holds now, if that is text.
    pub(super) fn text_after(&self, change: &Change) -> Option<Vec<u8>> {
        let contents = self
            .file_after(change)
            .and_then(|file| file.read(TEXT_LIMIT));
        contents.ok().filter(|contents| version::is_text(contents))
    }

    pub(super) fn file_after(&self, change: &Change) -> std::io::Result<Place> {
        Place::at(&self.tree.join(&change.path))
    }
}
