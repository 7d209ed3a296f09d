//! The sessions that have left something: work in a copy, or a record of what they changed.

use std::{collections::BTreeMap, path::PathBuf};

use super::{
    Journal, Original, RelPath, Status, Storage, WorkspaceCopy,
    baseline::Baseline,
    contents::Contents,
    git::{HostRepository, history::missing},
    migration,
    tree::Stat,
};
use crate::{
    error::Result,
    host::Host,
    store::{self, Store},
    workspace::{Workspace, paths},
};

pub struct Session {
    pub id: String,
    pub root: PathBuf,
    /// When it began, or last changed the workspace.
    pub time: jiff::Timestamp,
    /// Unless that has gone back to the pool.
    pub copy: Option<WorkspaceCopy>,
    pub has_journal: bool,
}

impl Session {
    /// Whether it has work that only `apply` brings over.
    pub fn is_unapplied(&self) -> bool {
        let is_waiting = |it: &WorkspaceCopy| match it.record.status {
            Status::Open => it.record.isolated,
            status => status == Status::Waiting,
        };
        self.copy.as_ref().is_some_and(is_waiting)
    }
}

/// Those whose id starts with `typed`, in any workspace; or else this workspace's. The latest is last.
pub fn find(host: &Host, store: &Store, typed: Option<&str>) -> Result<Vec<Session>> {
    let here = Workspace::locate(host, None)?;
    // A session that was given a DIR has that as its workspace, whatever repository is around it.
    let roots = here
        .start
        .ancestors()
        .take_while(|it| it.starts_with(&here.root));
    let own: Vec<_> = roots.map(|root| Storage::of(store, root)).collect();
    let mut sessions = list(
        host,
        store,
        if typed.is_some() {
            Storage::all(store)
        } else {
            own.clone()
        },
        typed,
    )?;
    if sessions.iter().all(|it| !it.root.exists()) && follow_move(host, store, &here, typed)? {
        sessions = list(host, store, own, typed)?;
    }
    Ok(sessions)
}

/// Those of every workspace.
pub fn all(host: &Host, store: &Store) -> Result<Vec<Session>> {
    list(host, store, Storage::all(store), Some(""))
}

fn list(
    host: &Host,
    store: &Store,
    storages: Vec<Storage>,
    typed: Option<&str>,
) -> Result<Vec<Session>> {
    let is_meant = |id: &str| id.starts_with(typed.unwrap_or_default());
    let mut sessions = Vec::new();
    for storage in storages {
        if let Some((_, root)) = migration::waiting(&storage)
            .into_iter()
            .find(|(id, root)| is_meant(id) && root.exists())
        {
            store.create()?;
            migration::run(&Original::open(host, store, root)?, &storage)?;
        }
        let (copies, mut damaged) = WorkspaceCopy::all(&storage);
        // It may be the one that is meant.
        if let Some(error) = damaged.pop().filter(|_| typed.is_none()) {
            return Err(error);
        }
        let Some(root) = storage.root() else { continue };
        let mut found = BTreeMap::new();
        for (id, time) in Journal::list(&storage) {
            found.insert(
                id.clone(),
                Session {
                    id,
                    root: root.clone(),
                    time,
                    copy: None,
                    has_journal: true,
                },
            );
        }
        for copy in copies.into_iter().filter(WorkspaceCopy::has_work) {
            let (id, time) = (copy.session().to_owned(), copy.record.started);
            let new = Session {
                id: id.clone(),
                root: root.clone(),
                time,
                copy: None,
                has_journal: false,
            };
            let session = found.entry(id).or_insert(new);
            if !session.is_unapplied() {
                session.copy = Some(copy);
            }
        }
        sessions.extend(found.into_values().filter(|it| is_meant(&it.id)));
    }
    sessions.sort_by_key(|it| it.time);
    Ok(sessions)
}

/// Takes over the work and the records of a workspace that is gone, if `here` is where it went.
fn follow_move(host: &Host, store: &Store, here: &Workspace, typed: Option<&str>) -> Result<bool> {
    let inode = Stat::at(&here.root).map(|it| it.stamp.inode);
    let is_typed = |id: &str| typed.is_some_and(|typed| id.starts_with(typed));
    for storage in Storage::all(store) {
        let is_gone = |root: &PathBuf| matches!(root.try_exists(), Ok(false));
        let old = migration::waiting(&storage);
        let is_old = old.iter().any(|(id, root)| is_typed(id) && is_gone(root));
        if !is_old && !storage.root().as_ref().is_some_and(is_gone) {
            continue;
        }
        let original = Original::open(host, store, here.root.clone())?;
        let mut copies = WorkspaceCopy::all(&storage).0;
        let mut is_here = is_old;
        for copy in copies
            .iter()
            .filter(|it| is_typed(it.session()) || Some(it.record.inode) == inode)
        {
            is_here = is_here || has_start_of(&original, copy, Some(copy.record.inode) == inode)?;
        }
        if !is_here || here.clone().admit(host).is_err() {
            continue;
        }
        migration::run(&original, &storage)?;
        let (new, _turn) = (&original.storage, storage.lock_pool()?);
        new.set_root(&original.root)?;
        original.contents.adopt(&Contents::new(&storage))?;
        fs_err::create_dir_all(new.copies())?;
        for (from, to) in [
            (storage.journals(), new.journals()),
            (storage.kept(), new.kept()),
        ] {
            fs_err::create_dir_all(&to)?;
            for entry in paths::children(&from) {
                fs_err::rename(&entry, to.join(entry.file_name().unwrap_or_default()))?;
            }
        }
        // What agents did to the ignore files and the masks still holds.
        for name in ["ignored.json", "masked.json"]
            .iter()
            .filter(|it| !new.dir.join(it).exists())
        {
            store::optional(fs_err::copy(storage.dir.join(name), new.dir.join(name)))?;
        }
        for copy in &mut copies {
            if !copy.is_in_use()? {
                let dir = new.copies().join(copy.dir.file_name().unwrap_or_default());
                fs_err::rename(&copy.dir, &dir)?;
                (copy.dir, copy.record.root) = (dir, original.root.clone());
                copy.save()?;
            }
        }
        return Ok(true);
    }
    Ok(false)
}

/// Whether `original` is what `copy` was made from: by its commit, or else by one of its files.
fn has_start_of(original: &Original, copy: &WorkspaceCopy, has_inode: bool) -> Result<bool> {
    let baseline = Baseline::open(&copy.baseline())?;
    let start = baseline
        .repositories()
        .get(&RelPath::default())
        .and_then(|it| it.state.commit());
    Ok(
        match (start, HostRepository::open(original, &original.root)?) {
            (Some(start), Some(repository)) => {
                missing(&repository.git, &[start].into())?.is_empty()
            }
            (Some(_), None) => false,
            (None, _) => {
                let is_there = |(path, _): (RelPath, _)| {
                    original.tree.stat(&path).is_ok_and(|it| it.is_some())
                };
                (has_inode || copy.record.root.file_name() == original.root.file_name())
                    && baseline.files().any(is_there)
            }
        },
    )
}
