//! Merging a session's files with the real ones, and putting the result in place.
//!
//! Every new file is written in full, beside the work tree's, before any is renamed into place. So a
//! full disk changes nothing, and after a kill each file is whole, either old or new.

use std::{
    collections::{BTreeMap, HashSet},
    ffi::{OsStr, OsString},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    thread,
};

use cap_std::fs::{Metadata, MetadataExt};

use super::{
    Change, Copy, Work, merge,
    scan::STAGING,
    version::{Stamp, TEXT_LIMIT, Version},
};
use crate::{
    error::{Kind, Result},
    store,
    workspace::{
        paths,
        place::{Folder, Place},
    },
};

const FLUSHED_AT_ONCE: usize = 32;

enum Action<'a> {
    Remove,
    MakeDirectory,
    Link(&'a Path),
    /// The session's file, with this mode.
    Take(&'a Change, u32),
    /// The real file, with this mode.
    Keep(u32),
    Write(Vec<u8>, u32),
}

struct Step<'a> {
    path: PathBuf,
    action: Action<'a>,
    /// What is there now.
    present: Option<Metadata>,
}

/// Digests of the merged files that an apply writes, by a digest of their path.
pub type Merges = BTreeMap<String, String>;

#[derive(Default)]
pub struct Steps<'a> {
    ordered: Vec<Step<'a>>,
    pub merges: Merges,
    /// The paths that both sides changed, and that no step settles.
    pub conflicts: Vec<PathBuf>,
    /// Those that a step leaves for the user to settle.
    pub marked: Vec<PathBuf>,
}

pub struct Planner<'a> {
    pub copy: &'a Copy,
    pub work: &'a Work,
    pub markers: bool,
    /// From an interrupted apply.
    pub earlier: &'a Merges,
}

impl<'a> Planner<'a> {
    /// Changes nothing.
    pub fn plan(&self) -> Result<Steps<'a>> {
        let mut plan = Steps {
            merges: self.earlier.clone(),
            ..Steps::default()
        };
        let (deletions, others): (Vec<_>, Vec<_>) =
            self.work.changes.iter().partition(|it| it.after.is_none());
        let mut removed = Removed::default();
        for change in deletions.into_iter().rev().chain(others) {
            self.plan_change(change, &mut plan, &mut removed)?;
        }
        plan.conflicts.sort();
        Ok(plan)
    }

    fn plan_change(
        &self,
        change: &'a Change,
        plan: &mut Steps<'a>,
        removed: &mut Removed,
    ) -> Result<()> {
        let root = &self.copy.workspace().root;
        let path = root.join(&change.path);
        let (mut present, mut ours) = (None, None);
        if let Ok(place) = Place::at(&path) {
            present = place
                .metadata()?
                .filter(|found| !removed.is_other_spelling(&path, found));
            ours = present
                .as_ref()
                .map(|found| Version::read(&place.folder, &place.name, found))
                .transpose()?;
        } else if change.after.is_some() && removed.blocks(root, &path) {
            plan.conflicts.push(change.path.clone());
            return Ok(());
        }
        let key = crate::text::digest([paths::to_bytes(&change.path)]);
        let merged_earlier = matches!(&ours, Some(Version::File { digest, .. }) if self.earlier.get(&key) == Some(digest));
        if ours == change.after || merged_earlier {
            return Ok(());
        }

        let directory = Some(Version::Directory);
        let emptied = || {
            paths::children(&path)
                .iter()
                .all(|child| removed.paths.contains(child))
        };
        // Swapping a file and a directory takes two steps, between which an apply may have died.
        let half_swapped =
            ours.is_none() && (change.before == directory || change.after == directory);
        let action = if change.before == directory && change.after.is_none() {
            // A directory in which the user has put something else stays.
            if ours != directory || !emptied() {
                return Ok(());
            }
            Some(Action::Remove)
        } else if half_swapped || (ours == change.before && (ours != directory || emptied())) {
            Some(Self::session_version(change))
        } else {
            self.merge(change, ours.as_ref(), &path, plan)?
        };

        match action {
            Some(action) => {
                if let Action::Write(contents, _) = &action {
                    plan.merges
                        .insert(key, crate::text::contents_digest(&contents[..])?);
                }
                if matches!(action, Action::Remove | Action::MakeDirectory) {
                    removed.insert(&path, present.as_ref());
                }
                plan.ordered.push(Step {
                    path,
                    action,
                    present,
                });
            }
            None if self.markers && change.after != directory => {
                plan.marked.push(change.path.clone());
                if change.after.is_some() {
                    let mut beside = path.into_os_string();
                    beside.push(format!(".session-{}", self.copy.id()));
                    let path = PathBuf::from(beside);
                    let present = Place::at(&path)
                        .ok()
                        .map(|it| it.metadata())
                        .transpose()?
                        .flatten();
                    plan.ordered.push(Step {
                        path,
                        action: Self::session_version(change),
                        present,
                    });
                }
            }
            None => plan.conflicts.push(change.path.clone()),
        }
        Ok(())
    }

    fn session_version(change: &'a Change) -> Action<'a> {
        match &change.after {
            None | Some(Version::Special) => Action::Remove,
            Some(Version::Directory) => Action::MakeDirectory,
            Some(Version::Link(destination)) => Action::Link(destination),
            Some(Version::File { mode, .. }) => Action::Take(change, *mode),
        }
    }

    /// For a path that both sides changed.
    fn merge(
        &self,
        change: &'a Change,
        ours: Option<&Version>,
        path: &Path,
        plan: &mut Steps,
    ) -> Result<Option<Action<'a>>> {
        let file = |version: Option<&Version>| match version {
            Some(Version::File { mode, digest }) => Some((*mode, digest.clone())),
            _ => None,
        };
        let (Some(ours), Some(theirs)) = (file(ours), file(change.after.as_ref())) else {
            return Ok(None);
        };
        let base = file(change.before.as_ref());
        let (base_mode, base_digest) = base.clone().unwrap_or((theirs.0, String::new()));
        // Each permission goes to the side that changed it.
        let mode = base_mode ^ ((base_mode ^ ours.0) | (base_mode ^ theirs.0));
        if let Some(digest) = merge::pick(&base_digest, &ours.1, &theirs.1) {
            return Ok(Some(if *digest == ours.1 {
                Action::Keep(mode)
            } else {
                Action::Take(change, mode)
            }));
        }
        let base = match base {
            Some(_) => self.work.text_before(change)?,
            None => Some(Vec::new()),
        };
        let ours = Place::at(path)?.read(TEXT_LIMIT).ok();
        let texts = base.zip(ours).zip(self.work.text_after(change));
        let merged = texts.and_then(|((base, ours), theirs)| merge::text(&base, &ours, &theirs));
        Ok(merged.filter(|it| it.clean || self.markers).map(|merged| {
            plan.marked
                .extend((!merged.clean).then(|| change.path.clone()));
            Action::Write(merged.text, mode)
        }))
    }
}

/// What earlier steps take out of the way.
#[derive(Default)]
struct Removed {
    paths: HashSet<PathBuf>,
    inodes: HashSet<(u64, u64)>,
}

impl Removed {
    fn insert(&mut self, path: &Path, present: Option<&Metadata>) {
        self.paths.insert(path.into());
        self.inodes
            .extend(present.map(|found| (found.dev(), found.ino())));
    }

    /// Where case does not count, a file that was renamed from `a` to `A` seems to be there already.
    fn is_other_spelling(&self, path: &Path, found: &Metadata) -> bool {
        self.inodes.contains(&(found.dev(), found.ino()))
            && !paths::children(path.parent().unwrap_or(path))
                .iter()
                .any(|it| it == path)
    }

    /// Whether a file or a symlink stands, and will stand, where `path` needs a directory.
    fn blocks(&self, root: &Path, path: &Path) -> bool {
        let parents = path
            .ancestors()
            .skip(1)
            .take_while(|parent| *parent != root);
        let in_the_way =
            parents.filter(|it| fs_err::symlink_metadata(it).is_ok_and(|it| !it.is_dir()));
        in_the_way
            .last()
            .is_some_and(|outermost| !self.paths.contains(outermost))
    }
}

impl Steps<'_> {
    /// Writes the new files into the staging directory, which is on the work tree's file system.
    pub fn stage(&self, copy: &Copy, work: &Work) -> Result<()> {
        remove_staging(copy)?;
        if self.ordered.is_empty() {
            return Ok(());
        }
        let staging = Folder::create(&staging(copy))?;
        staging
            .create_file(OsStr::new(".gitignore"), 0o600)?
            .write_all(b"*\n")?;
        let mut unflushed = Vec::new();
        for (index, step) in self.ordered.iter().enumerate() {
            let name = staged_name(index);
            let mut write = |contents: &mut dyn io::Read, mode: u32| {
                let mut file = staging.create_file(&name, 0o600)?.into_std();
                io::copy(contents, &mut file)?;
                file.set_permissions(PermissionsExt::from_mode(mode))?;
                unflushed.push(fs_err::File::from_parts(file, &step.path));
                io::Result::Ok(())
            };
            let open = |place: Place| place.folder.file(&place.name).map(|(file, _)| file);
            match &step.action {
                Action::Remove | Action::MakeDirectory => {}
                Action::Link(destination) => staging.create_link(&name, destination)?,
                Action::Take(change, mode) => write(&mut open(work.file_after(change)?)?, *mode)?,
                Action::Keep(mode) => write(&mut open(Place::at(&step.path)?)?, *mode)?,
                Action::Write(contents, mode) => write(&mut &contents[..], *mode)?,
            }
            if unflushed.len() == FLUSHED_AT_ONCE {
                flush(std::mem::take(&mut unflushed))?;
            }
        }
        Ok(flush(unflushed)?)
    }

    /// Checks that the real files are as they were when the steps were planned.
    pub fn verify(&self) -> Result<()> {
        for step in &self.ordered {
            if let Some(present) = step.present.as_ref().filter(|found| !found.is_dir()) {
                let now = Place::at(&step.path)?.metadata()?;
                if now.as_ref().map(Stamp::of) != Some(Stamp::of(present)) {
                    return Err(changed_meanwhile(&step.path));
                }
            }
        }
        Ok(())
    }

    /// Renames the staged files into place.
    pub fn commit(&self, copy: &Copy) -> Result<()> {
        for (index, step) in self.ordered.iter().enumerate() {
            let place = Place::create(&step.path)?;
            let Place { folder, name } = &place;
            let replaces = !matches!(step.action, Action::Remove | Action::MakeDirectory);
            match (&step.present, place.metadata()?) {
                (None, Some(_)) => return Err(changed_meanwhile(&step.path)),
                (_, Some(now)) if now.is_dir() => folder.remove_dir(name)?,
                (_, Some(_)) if !replaces => folder.remove_file(name)?,
                _ => {}
            }
            if replaces {
                Folder::open(&staging(copy))?.rename(&staged_name(index), &place)?;
            } else if matches!(step.action, Action::MakeDirectory) {
                folder.create_dir(name)?;
            }
        }
        Ok(())
    }
}

/// The copy, with the only other version of these files, is about to be deleted. Flushes that wait
/// together share a trip to the disk.
fn flush(files: Vec<fs_err::File>) -> io::Result<()> {
    let flushes = files
        .into_iter()
        .map(|file| thread::Builder::new().spawn(move || file.sync_all()));
    let flushes = flushes.collect::<io::Result<Vec<_>>>()?;
    flushes.into_iter().try_for_each(|flush| {
        flush
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn changed_meanwhile(path: &Path) -> crate::error::Error {
    Kind::Conflict
        .error(format!(
            "{} changed while the work was being applied",
            path.display()
        ))
        .hint("nothing is lost; apply again")
}

fn staged_name(index: usize) -> OsString {
    index.to_string().into()
}

fn staging(copy: &Copy) -> PathBuf {
    copy.workspace()
        .root
        .join(format!("{STAGING}{}", copy.id()))
}

pub fn remove_staging(copy: &Copy) -> Result<()> {
    store::remove_tree(&staging(copy))
}
