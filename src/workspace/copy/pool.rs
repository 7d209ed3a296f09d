//! A workspace's copies: each running session has one, and they are used again.

use std::path::PathBuf;

use super::{
    Original, Progress, Record, RelPath, Status, Storage, Synchroniser, WorkspaceCopy,
    baseline::Update,
    host_writer, migration, seeding,
    sync::{is_dependency, some_of},
    tree::Stat,
};
use crate::{
    error::{Kind, Result},
    store::{self, Lock},
    text,
    workspace::Scope,
};

/// The ignored files that the project may need, as the last launch found them.
const KEPT_OUT: &str = "kept-out.json";

pub struct Request<'a> {
    /// A session's id, or a mission's run's.
    pub session: &'a str,
    pub isolated: bool,
    pub scope: &'a Scope,
    /// The directories of the caches that the session mounts.
    pub caches: &'a [PathBuf],
}

/// A copy that is one session's for as long as this lasts.
pub struct Claim {
    pub copy: WorkspaceCopy,
    pub notices: Vec<String>,
    _hold: Lock,
}

/// Takes a copy for `request`. A new one is filled now, with `progress`. One from the pool is left
/// for the session to bring up to date while its container is made.
///
/// The containers of killed sessions must be gone.
pub fn claim(original: &Original, request: &Request<'_>, progress: Progress<'_>) -> Result<Claim> {
    let storage = &original.storage;
    migration::run(original, storage)?;
    let turn = storage.lock_pool()?;
    storage.set_root(&original.root)?;
    let mut notices = recover(original)?;
    let (copies, _) = WorkspaceCopy::all(storage);
    let is_resumed =
        |it: &&WorkspaceCopy| request.isolated && it.has_work() && it.session() == request.session;
    if let Some(copy) = copies.iter().find(is_resumed) {
        let mut copy = copy.clone();
        let hold = copy.hold()?;
        copy.set_status(Status::Open)?;
        seeding::lend_caches(&copy, request.caches)?;
        return Ok(Claim {
            copy,
            notices,
            _hold: hold,
        });
    }

    let mut idle = Vec::new();
    for copy in copies
        .iter()
        .filter(|it| it.record.status == Status::Idle && it.tree().is_dir())
    {
        // A discard would take what earlier sessions left, and unapplied work would tie it up.
        let is_spare = copy.record.own.is_empty() || (copy.record.isolated && !has_own_work(copy));
        if (is_spare || !request.isolated) && !copy.is_in_use()? {
            idle.push(copy);
        }
    }
    let reused = idle.into_iter().max_by_key(|it| {
        (
            it.record.isolated == request.isolated,
            !it.record.own.is_empty(),
        )
    });
    let copy = WorkspaceCopy {
        dir: reused.map_or_else(
            || text::random_id().map(|id| storage.copies().join(id)),
            |it| Ok(it.dir.clone()),
        )?,
        record: Record {
            session: request.session.into(),
            root: original.root.clone(),
            inode: Stat::at(&original.root).map_or(0, |it| it.stamp.inode),
            started: jiff::Timestamp::now(),
            status: Status::Filling,
            isolated: request.isolated,
            scope: request.scope.clone(),
            own: reused.map(|it| it.record.own.clone()).unwrap_or_default(),
        },
    };
    let hold = copy.hold()?;
    for dir in [copy.tree(), copy.history(), copy.requests()] {
        fs_err::create_dir_all(dir)?;
    }
    copy.save()?;
    drop(turn);

    if reused.is_none() {
        let is_jj = original.root.join(".jj").is_dir() && !storage.dir.join(KEPT_OUT).exists();
        notices.extend(is_jj.then(|| "this is a jj repository, and the agent gets git alone; `--direct` gives it jj's files too".into()));
        let is_seeded = seeding::from_sibling(&copy, &copies)?;
        let filled = Synchroniser::open(original.clone(), copy.clone()).and_then(|mut it| {
            // A sibling's build outputs must not look newer than these sources.
            it.fill(!is_seeded, progress)?;
            note_kept_out(storage, &it.report.kept_out)
        });
        match filled {
            Ok(notice) => notices.extend(notice),
            Err(error) => return copy.remove().and(Err(error)),
        }
    }
    if request.isolated {
        store::remove_tree(&copy.caches())?;
        seeding::lend_caches(&copy, request.caches)?;
    }
    Ok(Claim {
        copy,
        notices,
        _hold: hold,
    })
}

/// Whether it holds files that exist nowhere else and cannot be made again.
pub(super) fn has_own_work(copy: &WorkspaceCopy) -> bool {
    copy.record
        .own
        .iter()
        .any(|path| !is_dependency(&path.as_path().into()))
}

/// Saves the list for later launches. The first time, it returns a line that names them.
pub fn note_kept_out(storage: &Storage, paths: &[RelPath]) -> Result<Option<String>> {
    let file = storage.dir.join(KEPT_OUT);
    let is_first = !file.exists();
    let names: Vec<PathBuf> = paths
        .iter()
        .take(40)
        .map(|it| it.to_string().into())
        .collect();
    if is_first || kept_out(storage) != names {
        store::write_json(&file, &names)?;
    }
    Ok((is_first && !paths.is_empty()).then(|| {
        format!(
            "kept out of the session: {}; `ramekin share --save PATH` lets one in",
            some_of(paths)
        )
    }))
}

pub fn kept_out(storage: &Storage) -> Vec<PathBuf> {
    store::read_json(&storage.dir.join(KEPT_OUT))
        .ok()
        .flatten()
        .unwrap_or_default()
}

/// Deals with the copies of killed sessions. What had not crossed stays as work for `apply`.
fn recover(original: &Original) -> Result<Vec<String>> {
    let mut notices = Vec::new();
    for mut copy in WorkspaceCopy::all(&original.storage).0 {
        if !matches!(copy.record.status, Status::Filling | Status::Open) || copy.is_in_use()? {
            continue;
        }
        if copy.record.status == Status::Filling {
            // It may have half-written files, which nobody should take for an agent's.
            if copy.record.own.is_empty() {
                copy.remove()?;
            } else {
                copy.set_status(Status::Idle)?;
            }
            continue;
        }
        let released = Synchroniser::open(original.clone(), copy.clone()).and_then(|mut it| {
            let turn = original.storage.lock()?;
            host_writer::recover(original, &mut it.journal)?;
            drop(turn);
            it.release(false)
        });
        let lines = released.or_else(|error| {
            copy.set_status(Status::Waiting)?;
            Result::<_>::Ok(vec![format!(
                "its files are in {}, and cannot be read: {error}",
                copy.tree().display()
            )])
        })?;
        notices.extend(
            lines
                .iter()
                .map(|line| format!("session {} was cut off: {line}", copy.session())),
        );
    }
    Ok(notices)
}

/// Whether a session or a mission is using `copy`.
pub fn is_in_use(copy: &WorkspaceCopy) -> Result<bool> {
    let _turn = copy.storage().lock_pool()?;
    copy.is_in_use()
}

/// Deletes the work in `copy`, with all that its session wrote in ignored files and caches.
/// `original` is `None` if the workspace is gone.
pub fn discard(original: Option<Original>, copy: &WorkspaceCopy) -> Result<()> {
    let _turn = copy.storage().lock_pool()?;
    let copy = WorkspaceCopy::open(&copy.dir)
        .map(|now| (now.session() == copy.session() && now.has_work()).then_some(now))?;
    let Some(copy) = copy else {
        return Ok(());
    };
    if copy.is_in_use()? {
        let id = copy.session();
        return Err(Kind::Conflict
            .error(format!("session {id} is still using its copy"))
            .hint(format!("let it finish, or end it with `ramekin stop {id}`")));
    }
    store::remove_tree(&copy.caches())?;
    let has_earlier_work = has_own_work(&copy) && !copy.record.isolated;
    let (siblings, _) = WorkspaceCopy::all(&copy.storage());
    let is_wanted = has_earlier_work || siblings.iter().all(|it| it.record.status != Status::Idle);
    let opened = original
        .filter(|_| is_wanted)
        .and_then(|it| Synchroniser::open(it, copy.clone()).ok());
    match opened.map(clear) {
        Some(Ok(())) => Ok(()),
        Some(Err(error)) if has_earlier_work => Err(error.hint(format!(
            "the copy also has files of earlier sessions; take those from {0}/tree, then delete {0}",
            copy.dir.display()
        ))),
        _ => copy.remove(),
    }
}

/// Removes what the session changed, so that the next launch only has to fill the gaps.
fn clear(mut synchroniser: Synchroniser) -> Result<()> {
    let work = synchroniser.survey(false)?;
    if let Some((_, cause)) = synchroniser.report.stuck.pop_first() {
        return Err(cause.into());
    }
    let changed = work.files.iter().rev().filter(|it| it.agent_changed());
    let mut forgotten = Vec::new();
    for it in changed {
        let is_directory = it.now.copy == Some(super::Version::Directory);
        let holds_own = || {
            synchroniser
                .report
                .own
                .iter()
                .any(|(own, _)| own.is_within(&it.path))
        };
        if !is_directory || !holds_own() {
            synchroniser.tree.remove_all(&it.path)?;
        }
        forgotten.push((it.path.clone(), None));
    }
    synchroniser.baseline.update(Update::Files(forgotten))?;
    let repositories = work
        .repositories
        .iter()
        .map(|it| &it.path)
        .chain(synchroniser.baseline.repositories().keys());
    for path in repositories
        .map(|it| it.join(".git"))
        .chain(work.ignored.iter().cloned())
    {
        synchroniser.tree.remove_all(&path)?;
    }
    synchroniser
        .report
        .own
        .retain(|(path, _)| work.ignored.binary_search(path).is_err());
    synchroniser.set_released(Status::Idle)
}
