//! Merging a session's files with the user's.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use bstr::ByteSlice;

use crate::{
    error::Result,
    workspace::copy::{
        RelPath, Side, Synchroniser, Version,
        files::{
            decide::{self, Action, Observed, merge_mode},
            write::{Keep, Source, Write},
        },
        git::{history::read_blobs, inspect},
        scratch::{Files, Scratch, merge_commits},
        version::{Id, TEXT_LIMIT, blob_id, file_only},
    },
};

/// The names of the two sides, as conflict markers show them.
const OURS: &str = "workspace";
const THEIRS: &str = "session";

#[derive(Default)]
pub struct FilePlan {
    /// Sorted by path.
    pub writes: Vec<Write>,
    pub conflicts: BTreeSet<RelPath>,
    pub spared: Vec<RelPath>,
}

/// What each path on the host should become.
type Wanted = BTreeMap<RelPath, Option<Version>>;

impl Synchroniser {
    /// `files` are all that either side has changed.
    pub(super) fn plan_files(&self, mut files: Vec<Observed>, markers: bool) -> Result<FilePlan> {
        let (mut plan, mut texts) = (FilePlan::default(), HashMap::new());
        let inside: HashMap<_, _> = files
            .iter()
            .map(|it| (it.path.clone(), it.now.copy))
            .collect();
        if self.copy.record.isolated {
            plan.spared = self.restore_uncommitted(&mut files, &mut texts)?;
        }
        let mut wanted = Wanted::new();
        let mut needs_merge = false;
        for (it, action) in files
            .iter()
            .zip(decide::both_ways(&files))
            .filter(|(it, _)| it.is_pending())
        {
            match action {
                Action::ToHost => drop(wanted.insert(it.path.clone(), it.now.copy)),
                // The user has a kept-out file there.
                _ if !it.inward => drop(plan.conflicts.insert(it.path.clone())),
                _ => needs_merge = true,
            }
        }
        if needs_merge {
            plan.conflicts
                .append(&mut self.merge_files(&files, &mut wanted, &mut texts)?);
        }

        let found = |path: &RelPath| {
            files
                .binary_search_by(|it| it.path.cmp(path))
                .ok()
                .map(|at| &files[at])
        };
        for it in plan.conflicts.iter().filter_map(found).filter(|_| markers) {
            let is_marked = wanted.get(&it.path).is_some_and(Option::is_some);
            if let Some(theirs) = file_only(it.now.copy).filter(|_| !is_marked) {
                let beside = [
                    it.path.bytes(),
                    b".session-",
                    self.copy.session().as_bytes(),
                ]
                .concat();
                wanted.insert(RelPath::new(beside), Some(theirs));
            }
        }
        for (path, mut new) in wanted {
            let it = found(&path).cloned().unwrap_or_default();
            if let (Some(Version::File { mode, id }), Some(Version::File { mode: ours, .. })) =
                (&mut new, it.now.host)
            {
                *mode = match (it.base, it.now.copy) {
                    (
                        Some(Version::File {
                            mode: base,
                            id: old,
                        }),
                        Some(Version::File { mode: theirs, .. }),
                    ) => merge_mode(base, ours, theirs, old != *id),
                    _ => merge_mode(ours, ours, *mode, true),
                };
            }
            let id = new.and_then(Version::id);
            let source = match id.and_then(|id| texts.get(&id)) {
                Some(text) => Source::Bytes(text.clone()),
                None if id.is_none()
                    || id == inside.get(&path).copied().flatten().and_then(Version::id) =>
                {
                    Source::Other(None)
                }
                None => {
                    // A binary file that arrives under another name.
                    let from = files.iter().find_map(|it| {
                        Side::BOTH
                            .into_iter()
                            .find(|side| it.now[*side].and_then(Version::id) == id)
                            .map(|side| (side, it))
                    });
                    if let Some(((side, from), id)) = from.zip(id) {
                        self.original
                            .contents
                            .copy_in(self.trees()[side], &from.path, id)?;
                    }
                    Source::Contents
                }
            };
            if new != it.now.host {
                plan.writes.push(Write {
                    path,
                    old: it.now.host,
                    old_stamp: it.stamps.host,
                    new,
                    source,
                    keep: Keep::ForUndo,
                    is_in_git: false,
                });
            }
        }
        Ok(plan)
    }

    /// Has git merge all the changed files, so that it sees renames. Returns the conflicts.
    fn merge_files(
        &self,
        files: &[Observed],
        wanted: &mut Wanted,
        texts: &mut HashMap<Id, Vec<u8>>,
    ) -> Result<BTreeSet<RelPath>> {
        let (mut base, mut ours, mut theirs) = (Files::new(), Files::new(), Files::new());
        let crossing = files
            .iter()
            .filter(|it| it.inward && (it.user_changed() || it.is_pending()));
        for it in crossing.clone() {
            let inside = if it.outward { it.now.copy } else { it.base };
            for (tree, version) in [
                (&mut base, it.base),
                (&mut ours, it.now.host),
                (&mut theirs, inside),
            ] {
                tree.extend(file_only(version).map(|version| (it.path.clone(), version)));
            }
            for side in Side::BOTH {
                if let Some(id) = it.now[side]
                    .and_then(Version::id)
                    .filter(|id| !texts.contains_key(id))
                {
                    texts.extend(self.read_version(side, it).map(|text| (id, text)));
                }
            }
        }
        let bases = crossing.filter_map(|it| Some((&it.path, it.base?.id()?)));
        let recalled = self.recall_all(bases.filter(|(_, id)| !texts.contains_key(id)))?;
        texts.extend(recalled);
        let scratch = Scratch::new(
            &self.original,
            &[("base", &base), (OURS, &ours), (THEIRS, &theirs)],
            texts,
        )?;
        let (tree, conflicts) = merge_commits(&scratch.git, OURS, THEIRS)?;
        // Where a file and a directory meet, git moves the file to a name of its own.
        let original_name = |path: &RelPath| {
            let stem = [OURS, THEIRS].into_iter().find_map(|side| {
                path.bytes()
                    .strip_suffix(side.as_bytes())?
                    .strip_suffix(b"~")
            });
            stem.filter(|_| !ours.contains_key(path) && !theirs.contains_key(path))
                .map_or(path.clone(), RelPath::new)
        };
        let conflicts: BTreeSet<_> = conflicts.iter().map(original_name).collect();
        let merged = inspect::files(&scratch.git, Some(tree))?;
        let made = merged
            .values()
            .filter(|it| scratch.real(**it).is_none())
            .map(|it| it.1);
        let mut made = read_blobs(&scratch.git, &made.collect(), TEXT_LIMIT)?;

        for path in ours.keys().chain(theirs.keys()).collect::<BTreeSet<_>>() {
            let mut version = merged.get(path).and_then(|it| scratch.real(*it));
            let mut is_marked = false;
            if let Some((mode, id)) = merged.get(path).filter(|_| version.is_none()) {
                let text = made.remove(id).ok_or_else(|| {
                    std::io::Error::other(format!("the merged {path} is too large"))
                })?;
                let id = blob_id(self.baseline.hash(), &text)?;
                is_marked = text.contains_str("<<<<<<<");
                texts.insert(id, text.clone());
                made.insert(merged[path].1, text);
                version = Some(Version::from_git(*mode, id));
            }
            let is_conflict =
                conflicts.contains(path) || path.ancestors().any(|it| conflicts.contains(it));
            // git knows only two modes.
            let exact = [theirs.get(path), ours.get(path)]
                .into_iter()
                .flatten()
                .find(|it| it.in_git() == version.and_then(Version::in_git));
            match exact.copied().or(version) {
                _ if is_conflict && !is_marked => drop(wanted.remove(path)),
                None if wanted.get(path) == Some(&Some(Version::Directory))
                    || !ours.contains_key(path) && !wanted.contains_key(path) => {}
                version => drop(wanted.insert(path.clone(), version)),
            }
        }
        Ok(conflicts)
    }
}
