//! Looking at both sides. A name is only ever taken from a side's own listing, so no spelling that
//! an agent chooses can lead to another file on a host that ignores case.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    sync::atomic::{AtomicU64, Ordering},
};

use rayon::prelude::*;

use super::decide::Observed;
use crate::workspace::{
    copy::{
        RelPath, Side, Sides, Version,
        baseline::{Agreed, Baseline},
        path::below,
        rules::{Access, IGNORE_FILE, Place, Rules, read_ignores},
        tree::{self, FileKind, Stat, Tree},
        version::HashKind,
    },
    names, paths,
};

/// The most that may cross. Past it, a copy costs more time and space than it is worth.
pub const MAX_FILES: u64 = 500_000;
pub const MAX_BYTES: u64 = 20 << 30;

/// Deeper than any project, and shallow enough for the stack.
const MAX_DEPTH: usize = 100;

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

    fn reaches(&self, dir: &RelPath) -> bool {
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

fn is_unchanged(agreed: &Agreed, side: Side, stat: &Stat) -> bool {
    match agreed.version {
        Version::Directory => stat.is_dir(),
        _ => agreed.stamps[side] == Some(stat.stamp),
    }
}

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

/// A path whose stamps are not as agreed.
struct Candidate {
    observed: Observed,
    agreed: Option<Agreed>,
    /// The sides whose version is still to be read.
    unread: Sides<Option<Stat>>,
    /// On a side whose sparse checkout leaves the path out, the version that its index has.
    left_out: Option<Option<Version>>,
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

struct Walk<'a> {
    scanner: &'a Scanner<'a>,
    files: AtomicU64,
    bytes: AtomicU64,
}

type Entries = BTreeMap<RelPath, Sides<Option<Stat>>>;

impl Scanner<'_> {
    pub fn scan(&self) -> Scan {
        let started = tree::now();
        let walk = Walk {
            scanner: self,
            files: AtomicU64::new(0),
            bytes: AtomicU64::new(0),
        };
        let root = RelPath::default();
        let walked = walk.directory(
            &self.rules.start(),
            &root,
            Sides::each(|_| true),
            false,
            true,
        );
        let mut scan = walked.0;
        scan.is_too_large = walk.is_too_large();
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

/// What a directory holds on one side.
#[derive(Clone, Copy, Default, Eq, Ord, PartialEq, PartialOrd)]
enum Holds {
    #[default]
    Nothing,
    /// Only what stays on its side. Such a directory is neither made nor removed on the other.
    Staying,
    Crossing,
}

impl Walk<'_> {
    fn is_too_large(&self) -> bool {
        self.files.load(Ordering::Relaxed) > MAX_FILES
            || self.bytes.load(Ordering::Relaxed) > MAX_BYTES
    }

    /// `None` in place of what it holds if it could not be looked at.
    fn directory(
        &self,
        above: &Place<'_>,
        dir: &RelPath,
        exists: Sides<bool>,
        recursive: bool,
        mut may_leave: bool,
    ) -> (Scan, Option<Sides<Holds>>) {
        let Scanner {
            trees,
            rules,
            baseline,
            dirty,
            unknown,
        } = self.scanner;
        let mut scan = Scan::default();
        let mut entries = Entries::new();
        for side in Side::BOTH.into_iter().filter(|side| exists[*side]) {
            let listing = match trees[side].list(dir) {
                Ok(listing) => listing,
                Err(cause) => {
                    scan.fail(side, dir.clone(), cause);
                    return (scan, None);
                }
            };
            for (name, stat) in listing {
                entries.entry(RelPath::new(name)).or_default()[side] = Some(stat);
            }
            scan.directories[side].push(dir.clone());
        }
        if let Some(found) = entries
            .get(&b".git"[..])
            .filter(|_| !rules.tracking.contains_key(dir))
        {
            match unknown.get(dir) {
                Some(Unknown::Plain) => {}
                Some(Unknown::Worktree) => {
                    scan.stay(
                        dir,
                        Sides::each(|side| found[side].and_then(|_| trees[side].stat(dir).ok()?)),
                    );
                    return (scan, None);
                }
                None => {
                    let is_submodule = above.staged(dir, |it| &it.arriving).is_some();
                    let is_offered = dir.is_root() || is_submodule || above.directory(dir).outward;
                    scan.repositories.push(Discovered {
                        path: dir.clone(),
                        sides: Sides::each(|side| found[side].is_some()),
                        outward: may_leave && is_offered && rules.is_writable(dir),
                    });
                    return (scan, None);
                }
            }
        }
        let agreed = baseline.listing(dir.bytes());
        for name in agreed.into_iter().flat_map(BTreeMap::keys) {
            if !entries.contains_key(name) {
                entries.insert(name.clone(), Sides::default());
            }
        }

        let ignores = entries
            .get(IGNORE_FILE.as_bytes())
            .copied()
            .unwrap_or_default();
        let texts = Sides::each(|side| {
            ignores[side].map_or_else(Vec::new, |_| read_ignores(trees[side], dir))
        });
        let place = above.enter(dir, &texts, exists.host);
        if place.is_paused() || self.is_too_large() {
            return (scan, None);
        }
        let recursive = recursive || dirty.0.get(dir) == Some(&true) || texts.host != texts.copy;
        let reserved = repository_parts(&entries);
        may_leave &= exists.host || reserved.is_empty();

        let mut holds = Sides::<Holds>::default();
        let (mut subdirectories, mut size) = (Vec::new(), (0, 0));
        for (name, stats) in entries {
            let agreed = agreed.and_then(|it| it.get(&name)).copied();
            let entry = Entry {
                may_leave: may_leave && !reserved.contains(&name),
                path: dir.join(name),
                stats,
                agreed,
            };
            if entry.is_or_was_directory() {
                subdirectories.push(entry);
                continue;
            }
            let crosses = self.file(&place, entry, &mut scan);
            for side in Side::BOTH {
                holds[side] = holds[side].max(Holds::of(stats[side], crosses[side]));
            }
            if crosses.host || crosses.copy {
                let largest = Side::BOTH.map(|side| stats[side].map_or(0, |it| it.stamp.size));
                size = (size.0 + 1, size.1 + largest[0].max(largest[1]));
            }
        }
        self.files.fetch_add(size.0, Ordering::Relaxed);
        self.bytes.fetch_add(size.1, Ordering::Relaxed);
        let top = dir
            .bytes()
            .split(|byte| *byte == b'/')
            .next()
            .unwrap_or_default();
        scan.sizes.insert(RelPath::new(top), size);

        let visit = |entry: Entry| (entry.stats, self.subdirectory(&place, entry, recursive));
        let visited: Vec<_> = subdirectories.into_par_iter().map(visit).collect();
        for (stats, (inner, crosses)) in visited {
            scan.append(inner);
            for side in Side::BOTH {
                holds[side] = holds[side].max(Holds::of(stats[side], crosses[side]));
            }
        }
        (scan, Some(holds))
    }

    /// Returns whether each side's file is one that crosses.
    fn file(&self, place: &Place<'_>, entry: Entry, scan: &mut Scan) -> Sides<bool> {
        let access = self.access(place, &entry);
        let crosses = Sides {
            host: access.inward || (access.outward && entry.agreed.is_some()),
            copy: access.outward
                || (access.inward && (entry.agreed.is_some() || entry.stats.host.is_some())),
        };
        let staying = Sides::each(|side| entry.stats[side].filter(|_| !crosses[side]));
        scan.stay(&entry.path, staying);
        let is_as_agreed = |side| {
            let both = entry.agreed.zip(entry.stats[side]);
            both.is_some_and(|(agreed, stat)| is_unchanged(&agreed, side, &stat))
        };
        let is_settled = access.inward && Side::BOTH.into_iter().all(is_as_agreed);
        if !is_settled && (entry.agreed.is_some() || access.any()) {
            scan.candidates
                .push(entry.candidate(place, access, Sides::default()));
        }
        crosses
    }

    fn access(&self, place: &Place<'_>, entry: &Entry) -> Access {
        let Entry { path, stats, .. } = entry;
        let is_special = |side| stats[side].is_some_and(|it: Stat| it.kind == FileKind::Special);
        let mut access = place.file(path);
        access.inward = access.inward || (stats.host.is_none() && place.was_tracked(path));
        if let Some(stat) = stats
            .host
            .filter(|_| !access.inward && place.is_tracked_by_agent(path))
        {
            // What git has is no secret.
            let staged = place
                .staged(path, |it| &it.indexes.host)
                .and_then(|it| it.blob());
            let read = |hash| Version::read(self.scanner.trees.host, path, &stat, hash).ok();
            access.inward = access.outward
                && staged.is_some_and(|(_, id)| read(id.kind()).and_then(Version::id) == Some(id));
        }
        let is_kept_out =
            !access.inward && entry.agreed.is_none() && stats.host.is_some_and(|it| !it.is_dir());
        access.outward &= entry.may_leave && !is_kept_out;
        if is_special(Side::Host) || (is_special(Side::Copy) && stats.host.is_none()) {
            return Access::default();
        }
        access
    }

    fn subdirectory(
        &self,
        place: &Place<'_>,
        entry: Entry,
        recursive: bool,
    ) -> (Scan, Sides<bool>) {
        let Scanner {
            baseline, dirty, ..
        } = self.scanner;
        let Entry { path, stats, .. } = &entry;
        let is_dir = Sides::each(|side| stats[side].is_some_and(|it| it.is_dir()));
        let is_agreed = entry
            .agreed
            .is_some_and(|it| it.version == Version::Directory);
        let is_as_agreed = is_agreed && is_dir.host && is_dir.copy;
        if is_as_agreed && !recursive && !dirty.reaches(path) {
            return (Scan::default(), Sides::each(|_| true));
        }
        let mut access = place.directory(path);
        access.outward &= entry.may_leave;
        let is_wanted = access.any() || place.has_exceptions(path) || baseline.has_below(path);
        let (mut scan, holds) = if is_wanted && path.ancestors().count() < MAX_DEPTH {
            self.directory(
                place,
                path,
                is_dir,
                recursive || !is_as_agreed,
                entry.may_leave,
            )
        } else {
            let mut scan = Scan::default();
            scan.stay(
                path,
                Sides::each(|side| stats[side].filter(|_| is_dir[side])),
            );
            (scan, Some(Sides::each(|_| Holds::Staying)))
        };
        let Some(holds) = holds else {
            return (scan, Sides::each(|_| is_agreed));
        };

        let when_empty = Sides {
            host: access.inward,
            copy: access.outward || is_agreed,
        };
        let mut crosses = Sides::each(|side| match holds[side] {
            _ if !is_dir[side] => false,
            Holds::Nothing => when_empty[side],
            holds => holds == Holds::Crossing,
        });
        // What stays on its side is a directory only where the other side has something at that path.
        let known = Sides::each(|side| {
            let other = side.other();
            let matters = crosses[side]
                || crosses[other]
                || (stats[other].is_some() && (!is_dir[other] || is_agreed));
            is_dir[side].then_some(matters.then_some(Version::Directory))
        });
        if Side::BOTH
            .into_iter()
            .any(|side| stats[side].is_some() && !is_dir[side])
        {
            let file = self.access(place, &entry);
            for side in Side::BOTH.into_iter().filter(|side| !is_dir[*side]) {
                crosses[side] = if side == Side::Host {
                    file.inward
                } else {
                    file.outward
                };
                scan.staying[side].extend(
                    stats[side]
                        .filter(|_| !crosses[side])
                        .map(|it| (path.clone(), it)),
                );
            }
            // A file that stays on its side leaves no room for the other side's directory.
            if stats.host.is_some()
                && !is_dir.host
                && !file.inward
                && entry.agreed.is_none_or(|_| is_agreed)
            {
                scan.candidates.clear();
                scan.stay(
                    path,
                    Sides {
                        host: None,
                        copy: stats.copy,
                    },
                );
                return (scan, Sides::default());
            }
            access = Access {
                inward: file.inward || crosses.host,
                outward: if is_dir.copy {
                    crosses.copy
                } else {
                    file.outward
                },
            };
        } else {
            let is_file = entry.agreed.is_some() && !is_agreed;
            access = Access {
                inward: true,
                outward: entry.may_leave
                    && if is_file {
                        place.file(path).outward
                    } else {
                        crosses.copy || self.scanner.rules.is_writable(path)
                    },
            };
        }
        if access.any() || entry.agreed.is_some() {
            scan.candidates.push(entry.candidate(place, access, known));
        }
        (scan, crosses)
    }
}

impl Holds {
    fn of(stat: Option<Stat>, crosses: bool) -> Self {
        match stat {
            None => Self::Nothing,
            Some(_) if crosses => Self::Crossing,
            Some(_) => Self::Staying,
        }
    }
}

/// One name in a directory.
struct Entry {
    path: RelPath,
    stats: Sides<Option<Stat>>,
    agreed: Option<Agreed>,
    may_leave: bool,
}

impl Entry {
    fn is_or_was_directory(&self) -> bool {
        self.agreed
            .is_some_and(|it| it.version == Version::Directory)
            || Side::BOTH
                .iter()
                .any(|side| self.stats[*side].is_some_and(|it| it.is_dir()))
    }

    /// `known` are the versions that need no reading.
    fn candidate(
        self,
        place: &Place<'_>,
        access: Access,
        known: Sides<Option<Option<Version>>>,
    ) -> Candidate {
        let sparse = Side::BOTH.map(|side| {
            let staged = place.staged(&self.path, |it| &it.indexes[side]);
            staged.filter(|it| it.marks().skip_worktree && self.stats[side].is_none())
        });
        let base = self.agreed.map(|it| it.version);
        let mut now = Sides::each(|side| known[side].flatten());
        // What the agent's sparse checkout leaves out is not deleted. The host's is followed inside.
        if sparse[1].is_some() {
            now.copy = base.filter(|_| self.stats.host.is_some());
        }
        let left_out = sparse[0].filter(|_| base.is_none());
        Candidate {
            unread: Sides::each(|side| self.stats[side].filter(|_| known[side].is_none())),
            left_out: left_out.map(|it| it.blob().map(|(mode, id)| Version::from_git(mode, id))),
            agreed: self.agreed,
            observed: Observed {
                path: self.path,
                base,
                now,
                stamps: Sides::default(),
                inward: access.inward,
                outward: access.outward,
            },
        }
    }
}

impl Candidate {
    /// `None` if it turns out to be as agreed.
    fn read(
        self,
        trees: &Sides<&dyn Tree>,
        hash: HashKind,
        started: i64,
    ) -> Result<Option<Observed>, (Side, RelPath, io::Error)> {
        let mut it = self.observed;
        for side in Side::BOTH {
            let Some(stat) = self.unread[side].filter(|stat| stat.kind != FileKind::Special) else {
                continue;
            };
            let version = match self
                .agreed
                .filter(|agreed| is_unchanged(agreed, side, &stat))
            {
                Some(agreed) => {
                    it.stamps[side] = Some(stat.stamp);
                    Ok(agreed.version)
                }
                None => Version::read(trees[side], &it.path, &stat, hash),
            };
            it.now[side] = Some(version.map_err(|cause| (side, it.path.clone(), cause))?);
            it.stamps[side] =
                it.stamps[side].or(Some(stat.stamp).filter(|it| it.is_older_than(started)));
        }
        if let Some(staged) = self.left_out {
            it.outward &= staged.and_then(Version::id) != it.now.copy.and_then(Version::id);
        }
        let is_as_agreed = it.inward
            && !it.agent_changed()
            && !it.user_changed()
            && self.agreed.is_none_or(|agreed| agreed.stamps == it.stamps);
        Ok((!is_as_agreed).then_some(it))
    }
}

/// The names that must not come out, if with them git would take this directory for a bare
/// repository and obey its config.
fn repository_parts(entries: &Entries) -> BTreeSet<RelPath> {
    let fold = |name: &RelPath| names::fold(paths::from_bytes(name.bytes()));
    let short = entries
        .iter()
        .filter(|(name, _)| name.bytes().len() == 4 || !name.bytes().is_ascii());
    if !short.into_iter().any(|(name, _)| fold(name) == "head") {
        return BTreeSet::new();
    }
    let is_repository = |sides: &[Side]| {
        let has = |wanted: &str| {
            let mut found = entries.iter().filter(|(name, _)| fold(name) == wanted);
            found.any(|(_, stats)| sides.iter().any(|side| stats[*side].is_some()))
        };
        has("head") && (has("commondir") || (has("objects") && has("refs")))
    };
    let parts: &[&str] = if is_repository(&[Side::Host]) {
        &["commondir", "config", "config.worktree", "hooks"]
    } else if is_repository(&Side::BOTH) {
        &["commondir", "head", "objects", "refs"]
    } else {
        &[]
    };
    let named = entries
        .keys()
        .filter(|name| parts.contains(&fold(name).as_str()));
    named.cloned().collect()
}
