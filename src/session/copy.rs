//! Getting a session its copy of the workspace.

use std::{
    path::Path,
    sync::{
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
    thread,
    time::Duration,
};

use crate::{
    compose::CopyPaths,
    engine::image::{Progress, Report},
    error::Result,
    host::Host,
    plan::{Draft, FileMode, MountKind, Plan},
    store::Store,
    workspace::{
        Scope,
        copy::{
            Original, Synchroniser, WorkspaceCopy,
            pool::{self, Claim},
        },
    },
};

/// How often a slow copy tells of its progress.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);

/// Where a launch's copy comes from.
#[derive(Clone, Copy)]
pub enum CopySource<'a> {
    /// From the workspace's pool, for this session.
    Pool,
    /// The directory of a mission's copy. With `None`, the launch is only to be checked and not run.
    Mission(Option<&'a Path>),
}

/// One copy for all of `drafts`, or `None` if they all work in the real directory.
pub fn claim(
    host: &Host,
    store: &Store,
    drafts: &[Draft],
    id: &str,
    report: &mut Report<'_>,
) -> Result<Option<Claim>> {
    let drafts: Vec<_> = drafts
        .iter()
        .filter(|it| it.file_mode.value.uses_copy())
        .collect();
    let Some(first) = drafts.first() else {
        return Ok(None);
    };
    let original = Original::open(host, store, first.workspace.root.clone())?;
    let mounts = drafts.iter().flat_map(|it| it.mounts.mounts());
    let caches: Vec<_> = mounts
        .filter(|it| it.kind == MountKind::Cache)
        .map(|it| it.source.clone())
        .collect();
    let request = pool::Request {
        session: id,
        isolated: drafts
            .iter()
            .any(|it| it.file_mode.value == FileMode::Isolated),
        scope: &drafts
            .iter()
            .map(|it| it.scope.clone())
            .reduce(Scope::with)
            .unwrap_or_default(),
        caches: &caches,
    };
    let (done, total) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let count = |so_far, of| {
        done.fetch_max(so_far, Ordering::Relaxed);
        total.store(of, Ordering::Relaxed);
    };
    let (finished, result) = mpsc::channel();
    thread::scope(|scope| {
        let claiming = scope.spawn(|| (pool::claim(&original, &request, &count), drop(finished)).0);
        while result.recv_timeout(PROGRESS_INTERVAL)
            == Err::<(), _>(mpsc::RecvTimeoutError::Timeout)
        {
            report(Progress::Files(
                done.load(Ordering::Relaxed),
                total.load(Ordering::Relaxed),
            ));
        }
        claiming
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            .map(Some)
    })
}

pub(super) fn paths(copy: &WorkspaceCopy, plan: &Plan) -> CopyPaths {
    CopyPaths {
        tree: copy.tree(),
        history: copy.history(),
        requests: (!plan.headless).then(|| copy.requests()),
        caches: copy.record.isolated.then(|| copy.caches()),
    }
}

/// For the session of `scope`, which may be one step of a mission.
pub(super) fn open(
    host: &Host,
    store: &Store,
    mut copy: WorkspaceCopy,
    scope: Scope,
) -> Result<Synchroniser> {
    let original = Original::open(host, store, copy.record.root.clone())?;
    let masks = &mut copy.record.scope.masks;
    let added: Vec<_> = scope
        .masks
        .into_iter()
        .filter(|it| !masks.contains(it))
        .collect();
    masks.extend(added);
    let mut synchroniser = Synchroniser::open(original, copy)?;
    synchroniser.restrict(scope.writable.as_ref());
    Ok(synchroniser)
}
