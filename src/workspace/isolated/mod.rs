//! Private copies of a workspace, and the way back for the work done in them.
//!
//! A copy's directory in the store holds the tree that the agent gets and, out of its reach, a
//! snapshot of how that tree began. The tree is only ever read as plain files: git never runs in it.

mod apply;
mod files;
mod history;
mod merge;
mod objects;
mod patch;
mod refs;
mod replay;
mod scan;
mod seed;
mod snapshot;
mod version;
mod work;

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::Duration,
};

pub use apply::{Applied, Options};
pub use history::Commit;
use serde::{Deserialize, Serialize};
use snapshot::Snapshot;
pub use work::{Change, Work};

use super::{Workspace, git::Git, paths};
use crate::{
    error::{Kind, Result},
    host::Host,
    store::{self, Lock, Store},
};

/// Removing more files than this takes long enough to notice.
const REMOVED_AT_ONCE: usize = 2000;

/// A copy that has no record after this long was left half made.
const ABANDONED: Duration = Duration::from_hours(1);

#[derive(Clone, Debug, Deserialize, Serialize)]
struct Record {
    id: String,
    workspace: Workspace,
    created: jiff::Timestamp,
    /// From the root. These were not copied, and nothing comes back to them.
    masks: Vec<PathBuf>,
    /// Whether all that is left in the copy is what `apply` leaves behind.
    settled: bool,
}

#[derive(Clone, Debug)]
pub struct Copy {
    directory: PathBuf,
    record: Record,
}

impl Copy {
    /// Where the tree of session `id` is, or will be.
    pub fn path(store: &Store, workspace: &Workspace, id: &str) -> PathBuf {
        paths::resolve(&shelf(&store.workspace(&workspace.root)))
            .join(id)
            .join("tree")
    }

    /// Copies the workspace, but for what git ignores and the `masks`.
    pub fn create(
        host: &Host,
        store: &Store,
        workspace: &Workspace,
        id: &str,
        masks: &[PathBuf],
    ) -> Result<Self> {
        store.create()?;
        let mut directory = Self::path(store, workspace, id);
        directory.pop();
        remove_abandoned(&shelf(&store.workspace(&workspace.root)))?;
        let relative = |mask: &PathBuf| mask.strip_prefix(&workspace.root).unwrap_or(mask).into();
        let copy = Self {
            directory,
            record: Record {
                id: id.into(),
                workspace: workspace.clone(),
                created: jiff::Timestamp::now(),
                masks: masks.iter().map(relative).collect(),
                settled: false,
            },
        };
        fs_err::create_dir_all(&copy.directory)?;
        fs_err::create_dir(copy.tree())?;
        match copy.fill(host) {
            Ok(()) => Ok(copy),
            Err(error) => store::remove_tree(&copy.directory).and(Err(error)),
        }
    }

    fn fill(&self, host: &Host) -> Result<()> {
        let workspace = self.workspace();
        let Some(repository) = &workspace.repository else {
            Snapshot::take(self, None, || Ok(refs::Refs::default()))?;
            return self.save();
        };
        let git = Git::require(host, workspace)?;
        thread::scope(|scope| {
            let seeding =
                scope.spawn(|| seed::git_dir(&git, repository, &self.tree(), &self.record.masks));
            Snapshot::take(self, Some(&git), || snapshot::joined(seeding))
        })?;
        self.save()
    }

    /// The copy whose tree is at `path`.
    pub fn open(path: &Path) -> Result<Self> {
        Self::read(path.parent().unwrap_or(path))?.ok_or_else(|| {
            Kind::Usage
                .error(format!("the private copy at {} is gone", path.display()))
                .hint("it was applied or discarded; start again with `--isolate`")
        })
    }

    /// Oldest first. Only those whose id starts with `prefix` are read, so a damaged one blocks no other.
    fn list_in(workspaces: &[PathBuf], prefix: &str) -> Result<Vec<Self>> {
        let mut copies = Vec::new();
        for workspace in workspaces {
            for directory in paths::children(&paths::resolve(&shelf(workspace))) {
                let id = directory.file_name().unwrap_or_default();
                if id.as_encoded_bytes().starts_with(prefix.as_bytes()) {
                    copies.extend(Self::read(&directory)?);
                }
            }
        }
        copies.sort_by_key(|copy| copy.record.created);
        Ok(copies)
    }

    /// The copies that a user may mean: those whose id starts with `session`, or else this workspace's.
    pub fn matching(host: &Host, store: &Store, session: Option<&str>) -> Result<Vec<Self>> {
        if let Some(prefix) = session.filter(|prefix| !prefix.is_empty()) {
            return Self::list_in(&paths::children(&store.workspaces()), prefix);
        }
        // A session that was given a DIR has that as its workspace, whatever repository is around it.
        let located = Workspace::locate(host, None)?;
        let candidates = located
            .start
            .ancestors()
            .take_while(|it| it.starts_with(&located.root));
        let shelves: Vec<_> = candidates.map(|root| store.workspace(root)).collect();
        Self::list_in(&shelves, "")
    }

    fn read(directory: &Path) -> Result<Option<Self>> {
        if !directory.is_dir() {
            return Ok(None);
        }
        // Without its record a copy counts as abandoned, so moving that aside is no way out.
        let record = store::read_json(&directory.join("record.json")).map_err(|error| {
            error.hint(format!(
                "take the work from {0}/tree, then delete {0}; other sessions can be named by id meanwhile",
                directory.display()
            ))
        })?;
        Ok(record.map(|record| Self {
            directory: directory.into(),
            record,
        }))
    }

    pub fn id(&self) -> &str {
        &self.record.id
    }

    pub fn workspace(&self) -> &Workspace {
        &self.record.workspace
    }

    pub fn created(&self) -> jiff::Timestamp {
        self.record.created
    }

    /// Whether it is kept only for what `apply` leaves behind, such as ignored files.
    pub fn is_settled(&self) -> bool {
        self.record.settled
    }

    pub fn tree(&self) -> PathBuf {
        self.directory.join("tree")
    }

    /// Keeps the copy from being applied or removed while a session or a mission uses it.
    pub fn hold(&self) -> Result<Lock> {
        let lock = Lock::shared(&self.directory.join("lock"))?;
        let mut current = Self::open(&self.tree())?;
        if std::mem::take(&mut current.record.settled) {
            current.save()?;
        }
        Ok(lock)
    }

    /// After the last session: drops a copy in which nothing changed, or says how to get at the work.
    pub fn finish(mut self, host: &Host) -> Option<String> {
        let _lock = self.claim().ok()?;
        let id = self.id().to_owned();
        let next =
            format!("`ramekin diff {id}` shows the work, `ramekin apply {id}` brings it over");
        match self.conclude(host) {
            Ok(Some(true)) => Some(next),
            Ok(Some(false)) => Some(format!(
                "only files that `apply` leaves behind changed; `ramekin diff {id}` names them, `ramekin discard {id}` removes them"
            )),
            Ok(None) => None,
            Err(error) => Some(format!(
                "the private copy is kept, but reading it failed ({error}); {next}"
            )),
        }
    }

    /// Whether there is work to apply, or `None` if the copy was dropped.
    fn conclude(&mut self, host: &Host) -> Result<Option<bool>> {
        let snapshot = Snapshot::load(self)?;
        if !refs::Refs::of_copy(self, &snapshot.refs)?
            .moved_since(&snapshot.refs)
            .is_empty()
        {
            return Ok(Some(true));
        }
        let found = scan::scan(self, host, &snapshot, &[], scan::Extent::Glance)?;
        if !found.changes.is_empty() {
            return Ok(Some(true));
        }
        if !found.left_behind.is_empty() {
            self.settle()?;
            return Ok(Some(false));
        }
        self.remove(host, snapshot.entries.len())?;
        Ok(None)
    }

    /// Deletes the copy and the work in it.
    pub fn discard(self, host: &Host) -> Result<()> {
        let _lock = self.claim()?;
        files::remove_staging(&self)?;
        self.remove(host, 0)
    }

    fn remove(&self, host: &Host, files: usize) -> Result<()> {
        fs_err::remove_file(self.directory.join("record.json"))?;
        let remover = host.outside(&self.workspace().root).find_program("rm");
        match remover.filter(|_| files > REMOVED_AT_ONCE) {
            // What this fails to remove counts as abandoned.
            Some(rm) => drop(
                Command::new(rm)
                    .arg("-rf")
                    .arg(&self.directory)
                    .stdin(Stdio::null())
                    .stdout(Stdio::null())
                    .stderr(Stdio::null())
                    .spawn()?,
            ),
            None => store::remove_tree(&self.directory)?,
        }
        Ok(())
    }

    fn claim(&self) -> Result<Lock> {
        Self::open(&self.tree())?;
        Lock::try_exclusive(&self.directory.join("lock"))?.ok_or_else(|| {
            Kind::Conflict
                .error(format!("session {} is still using its copy", self.id()))
                .hint(format!(
                    "let it finish, or end it with `ramekin stop {}`",
                    self.id()
                ))
        })
    }

    fn settle(&mut self) -> Result<()> {
        self.record.settled = true;
        self.save()
    }

    fn save(&self) -> Result<()> {
        store::write_json(&self.directory.join("record.json"), &self.record)
    }
}

/// Removes the copies that were never finished or never fully removed. They hold no work.
pub fn prune(store: &Store) -> Result<()> {
    let workspaces = paths::children(&store.workspaces());
    workspaces
        .iter()
        .try_for_each(|workspace| remove_abandoned(&shelf(workspace)))
}

fn remove_abandoned(shelf: &Path) -> Result<()> {
    for directory in paths::children(shelf) {
        let modified = fs_err::metadata(&directory).and_then(|found| found.modified());
        let old = modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED));
        if old && directory.is_dir() && !fs_err::exists(directory.join("record.json"))? {
            store::remove_tree(&directory)?;
        }
    }
    Ok(())
}

fn shelf(workspace: &Path) -> PathBuf {
    workspace.join("isolated")
}
