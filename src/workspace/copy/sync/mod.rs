//! Keeping a copy and the user's directory in step.
//!
//! Each round looks at both sides, decides with a pure function, and writes. Events only say where to
//! look, so a round that looks everywhere always brings the sides together.

mod ending;
mod files;
mod holds;
mod launch;
pub mod pair;
mod report;
mod repositories;
mod round;
mod survey;

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

pub use ending::is_dependency;
pub use holds::Held;
use holds::Holds;
pub use launch::Progress;
use pair::Pair;
pub use report::{Report, some_of};
pub use round::{Next, Pace};
pub use survey::{RepositoryWork, Work};

use super::{
    HISTORY_MOUNT, Original, RelPath, Side, Sides, WorkspaceCopy,
    baseline::Baseline,
    files::scan::{Dirty, MAX_BYTES, MAX_FILES, Scan, Scanner, Unknown},
    host_writer::HostWriter,
    journal::Journal,
    rules::Rules,
    tree::{LocalTree, Stat, Tree},
};
use crate::error::{Error, Kind, Result};

pub struct Synchroniser {
    pub original: Original,
    pub copy: WorkspaceCopy,
    /// The copy's files.
    pub tree: Arc<dyn Tree>,
    /// Where git inside finds the copy's history.
    pub history_inside: PathBuf,
    pub report: Report,
    pub(super) journal: Journal,
    pub(super) baseline: Baseline,
    pub(super) rules: Rules,
    /// By the path of the work tree.
    pub(super) pairs: BTreeMap<RelPath, Pair>,
    unknown: BTreeMap<RelPath, Unknown>,
    holds: Holds,
    dirty: Dirty,
    /// The files that were missing at an earlier look, and since when.
    missing: HashMap<(Side, RelPath), Instant>,
    /// How many rounds in a row have been put off.
    delays: u32,
    /// The directories that have been looked at since the watcher was last told.
    to_watch: Vec<PathBuf>,
    roots: Sides<Option<(u64, u64)>>,
}

impl Synchroniser {
    pub fn open(original: Original, copy: WorkspaceCopy) -> Result<Self> {
        let paths = Sides {
            host: original.root.clone(),
            copy: copy.tree(),
        };
        let damaged = |error: Error| {
            error.hint(format!(
                "take any work from {}, then run `ramekin discard {}`",
                paths.copy.display(),
                copy.session()
            ))
        };
        Ok(Self {
            tree: Arc::new(LocalTree::open(&paths.copy)?),
            history_inside: HISTORY_MOUNT.into(),
            journal: Journal::open(&original.storage, copy.session())?,
            report: Report::default(),
            baseline: Baseline::open(&copy.baseline()).map_err(damaged)?,
            rules: Rules::new(&original, &copy.record.scope)?,
            pairs: BTreeMap::new(),
            unknown: BTreeMap::new(),
            holds: Holds::default(),
            dirty: Dirty::everything(),
            missing: HashMap::new(),
            delays: 0,
            to_watch: Vec::new(),
            roots: Sides::each(|side| Stat::at(&paths[side]).map(|it| it.identity())),
            original,
            copy,
        })
    }

    /// For one step of a mission, whose role may be read-only although the copy's scope is not.
    pub fn restrict(&mut self, writable: Option<&Vec<PathBuf>>) {
        self.rules.restrict(writable);
    }

    /// Notes that something happened at `path`, an absolute one on either side. With `is_new`, a
    /// directory may have been put there, in which nothing is watched yet.
    pub fn hint(&mut self, path: &Path, is_new: bool) {
        let (tree, root) = (self.copy.tree(), &self.original.root);
        if let Ok(inside) = path.strip_prefix(tree).or_else(|_| path.strip_prefix(root)) {
            let inside = RelPath::from(inside);
            // Every round looks at the git directories that it knows.
            let git_dir = inside
                .ancestors()
                .map(RelPath::new)
                .chain([inside.clone()])
                .find(|it| it.name() == b".git");
            match git_dir.map(|it| it.parent()) {
                Some(work_tree) if self.pairs.contains_key(&work_tree) => {}
                Some(work_tree) => self.dirty.add(work_tree, false),
                None => {
                    self.dirty.add(
                        inside.parent(),
                        inside.name() == super::rules::IGNORE_FILE.as_bytes(),
                    );
                    if is_new
                        && self
                            .baseline
                            .get(&inside)
                            .is_some_and(|it| it.version.id().is_none())
                    {
                        self.dirty.add(inside, true);
                    }
                }
            }
        }
    }

    /// Finds what no event has told of.
    pub fn look_at(&mut self, side: Side) {
        let found = Dirty::find(self.trees()[side], side, &self.baseline);
        self.dirty.extend(found);
    }

    pub fn look_everywhere(&mut self) {
        self.dirty = Dirty::everything();
    }

    /// The directories that should be watched, of those looked at since the last call.
    pub fn take_directories(&mut self) -> Vec<PathBuf> {
        std::mem::take(&mut self.to_watch)
    }

    pub(super) fn trees(&self) -> Sides<&dyn Tree> {
        Sides {
            host: &*self.original.tree,
            copy: &*self.tree,
        }
    }

    fn absolute(&self, side: Side, path: &RelPath) -> PathBuf {
        match side {
            Side::Host => self.original.path(path),
            Side::Copy => self.copy.tree().join(path.as_path()).components().collect(),
        }
    }

    pub(super) fn host_writer(&mut self) -> (HostWriter<'_>, &Baseline, &dyn Tree) {
        let writer = HostWriter {
            original: &self.original,
            journal: &mut self.journal,
            remembered: &mut self.rules.remembered,
        };
        (writer, &self.baseline, &*self.tree)
    }

    /// What was agreed describes these two directories, and no others that take their place.
    fn check_roots(&self) -> Result<()> {
        for (side, what) in [
            (Side::Host, "the workspace"),
            (Side::Copy, "the session's copy"),
        ] {
            let path = self.absolute(side, &RelPath::default());
            if Stat::at(&path).map(|it| it.identity()) != self.roots[side] {
                return Err(Kind::Conflict
                    .error(format!(
                        "{what}, {}, was moved, deleted or replaced",
                        path.display()
                    ))
                    .hint(format!(
                        "changes no longer cross; `ramekin apply {}` brings what is left",
                        self.copy.session()
                    )));
            }
        }
        Ok(())
    }

    fn scan(&mut self) -> Result<Scan> {
        let scanner = Scanner {
            trees: self.trees(),
            rules: &self.rules,
            baseline: &self.baseline,
            dirty: &self.dirty,
            unknown: &self.unknown,
        };
        let scan = scanner.scan();
        if scan.is_too_large {
            return Err(too_large(&scan));
        }
        for side in Side::BOTH {
            let dirs: Vec<_> = scan.directories[side]
                .iter()
                .map(|dir| self.absolute(side, dir))
                .collect();
            self.to_watch.extend(dirs);
        }
        Ok(scan)
    }
}

fn too_large(scan: &Scan) -> Error {
    let mut sizes: Vec<_> = scan.sizes.iter().collect();
    let share = |(files, bytes): &(u64, u64)| (files * (MAX_BYTES / MAX_FILES)).max(*bytes);
    sizes.sort_by_key(|(_, size)| std::cmp::Reverse(share(size)));
    let largest = sizes.iter().take(3).map(|(dir, (files, bytes))| {
        format!(
            "\n  {dir}: at least {files} files, {}",
            bytesize::ByteSize(*bytes)
        )
    });
    Kind::Usage
        .error(format!(
            "the workspace is too large to copy: the limits are {MAX_FILES} files and {}. The largest parts:{}",
            bytesize::ByteSize(MAX_BYTES),
            largest.collect::<String>()
        ))
        .hint(r#"have git ignore them, mount them with `mounts { "DIR" }`, name a smaller workspace, or use `--direct`"#)
}
