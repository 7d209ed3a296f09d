//! Making a copy equal to the workspace, one way. Nothing from an earlier session comes out.

use std::{
    collections::BTreeSet,
    io,
    path::Path,
    sync::atomic::{AtomicUsize, Ordering},
};

use super::{Synchroniser, files::Filling};
use crate::{
    error::{Error, Result},
    store,
    workspace::{
        copy::{
            RelPath, Side, Status,
            baseline::Update,
            files::{
                decide::{self, Action},
                scan::{Dirty, Discovered, Scan, Unknown},
            },
            git::{CopyRepository, Found, history::History},
            tree::FileKind,
        },
        names, paths,
    },
};

/// A file that keeps changing is left to the session's first round.
const MAX_TRIES: usize = 3;

/// An ignored file with one of these is likely to be config that the project reads.
const CONFIG_ENDINGS: [&str; 11] = [
    ".yml",
    ".yaml",
    ".toml",
    ".ini",
    ".conf",
    ".properties",
    ".json",
    ".key",
    ".pem",
    ".tfvars",
    "rc",
];

/// How many files have been written, and how many there are.
pub type Progress<'a> = &'a (dyn Fn(usize, usize) + Sync);

impl Synchroniser {
    /// No container may be using the copy. `keeps_times` is for one that has no build outputs yet.
    pub fn fill(&mut self, keeps_times: bool, progress: Progress<'_>) -> Result<()> {
        let _turn = self.original.storage.lock_shared()?;
        self.rules.reload(&self.original)?;
        store::remove_tree(&self.copy.unchecked())?;
        for tries in 1..=MAX_TRIES {
            let scan = self.scan_with(Self::adopt_from_host)?;
            if tries == 1 {
                self.report.kept_out = self.needed_files(&scan);
            }
            let actions: Vec<_> = scan.observed.iter().map(|it| self.one_way(it)).collect();
            let total = actions.iter().filter(|it| **it != Action::Agree).count();
            let done = AtomicUsize::new(0);
            let filling = Filling {
                is_private: true,
                keeps_times,
                progress: &|| progress(done.fetch_add(1, Ordering::Relaxed) + 1, total),
            };
            self.dirty = Dirty::default();
            self.report.stuck.clear();
            self.note_unread(&scan);
            self.write_copy(&scan.observed, &actions, filling)?;
            if keeps_times && self.report.stuck.is_empty() && scan.busy.is_empty() {
                self.dirty = Dirty::default();
            }
            if self.dirty.is_empty() {
                break;
            }
        }
        if let Some((path, cause)) = self
            .report
            .stuck
            .pop_first()
            .filter(|_| self.dirty.is_empty())
        {
            let error = Error::from(io::Error::new(
                cause.kind(),
                format!("cannot copy {path}: {cause}"),
            ));
            if cause.kind() != io::ErrorKind::PermissionDenied || keeps_times {
                return Err(error);
            }
            // An earlier agent may have locked a directory, or used `sudo`.
            self.copy.set_status(Status::Applied)?;
            let session = self.copy.session();
            return Err(error.hint(format!(
                "launch again for a new copy; `ramekin discard {session}` removes this one"
            )));
        }
        self.seed_repositories()?;
        self.baseline.compact()
    }

    /// A shared path that only the copy has is one that the user has asked for.
    fn one_way(&self, it: &decide::Observed) -> Action {
        let is_asked_for = it.base.is_none()
            && it.now.host.is_none()
            && (self.rules.is_shared(&it.path) || self.rules.is_pinned(&it.path));
        if is_asked_for {
            Action::Leave
        } else {
            decide::one_way(it)
        }
    }

    fn adopt_from_host(&mut self, found: &Discovered) -> Result<Option<Unknown>> {
        let path = &found.path;
        let agreed = self.baseline.repositories().get(path);
        let is_ours = match (self.found_in_copy(path), agreed) {
            (Found::Worktree, _) if !path.is_root() => return Ok(Some(Unknown::Worktree)),
            (Found::Repository(dir), Some(agreed)) => {
                CopyRepository::has_token(&dir, &agreed.token)
            }
            _ => false,
        };
        let host = self.found_on_host(found);
        if found.sides.copy && !(is_ours && host.is_ok()) {
            self.remove_git_dir(path, is_ours)?;
        }
        let host = match host {
            Ok(host) => host,
            Err(unknown) => return Ok(unknown.or(Some(Unknown::Plain))),
        };
        if path.is_root() && self.baseline.is_empty() {
            self.baseline.update(Update::Hash(host.hash))?;
        }
        let pair = self.pair_with(path, host)?;
        let tracking = self.rules.tracking.entry(path.clone()).or_default();
        tracking.excludes.copy.clone_from(&tracking.excludes.host);
        self.pairs.insert(path.clone(), pair);
        Ok(None)
    }

    fn seed_repositories(&mut self) -> Result<()> {
        let gone = self
            .baseline
            .repositories()
            .keys()
            .filter(|it| !self.pairs.contains_key(*it));
        gone.cloned()
            .collect::<Vec<_>>()
            .iter()
            .try_for_each(|path| self.forget(path))?;
        let wanted: BTreeSet<_> = self.pairs.keys().map(History::name).collect();
        for dir in paths::children(&self.copy.history()) {
            if !wanted.iter().any(|name| dir.ends_with(name)) {
                store::remove_tree(&dir)?;
            }
        }
        for path in self.pairs.keys().cloned().collect::<Vec<_>>() {
            if let Some(mut pair) = self.pairs.remove(&path) {
                self.seed(&mut pair)?;
                self.pairs.insert(path.clone(), pair);
                self.seed_index(&path)?;
            }
        }
        Ok(())
    }

    /// The host's kept-out files that the project may need to run, the shallowest first.
    fn needed_files(&self, scan: &Scan) -> Vec<RelPath> {
        let is_needed = |path: &RelPath| {
            let name = RelPath::new(path.name()).folded();
            !names::is_editor_file(path.as_path())
                && !self.rules.is_masked(path)
                && !self.rules.is_mounted(path)
                && !name.contains("lock")
                && (names::is_secret(path.as_path())
                    || CONFIG_ENDINGS.iter().any(|it| name.ends_with(it)))
        };
        let files = scan
            .staying
            .host
            .iter()
            .filter(|(_, stat)| stat.kind != FileKind::Directory);
        let mut needed: Vec<_> = files
            .map(|(path, _)| path.clone())
            .filter(is_needed)
            .collect();
        needed.sort_by_key(|path| {
            (
                path.ancestors().count(),
                !names::is_secret(path.as_path()),
                path.clone(),
            )
        });
        needed.dedup();
        needed
    }

    /// Lets `paths` cross from now on. An isolated session gets them as they are now.
    pub fn share(&mut self, paths: &[impl AsRef<Path>]) -> Result<()> {
        for path in paths.iter().map(AsRef::as_ref) {
            self.rules.share(path);
            self.dirty.add(path.into(), true);
            self.dirty.add(RelPath::from(path).parent(), false);
        }
        self.copy.record.scope = self.rules.scope.clone();
        self.copy.save()?;
        if !self.copy.record.isolated {
            return Ok(());
        }
        let _turn = self.original.storage.lock()?;
        if self.baseline.is_stale() {
            self.baseline = super::Baseline::open(&self.copy.baseline())?;
        }
        let scan = self.scan_with(|_, _| Ok(Some(Unknown::Plain)))?;
        let action = |it: &decide::Observed| {
            let is_named = paths
                .iter()
                .any(|path| it.path.is_within(&path.as_ref().into()));
            let is_new = it.base.is_none() && it.now[Side::Host].is_some();
            if is_named && is_new {
                decide::one_way(it)
            } else {
                Action::Leave
            }
        };
        let actions: Vec<_> = scan.observed.iter().map(action).collect();
        self.write_copy(&scan.observed, &actions, Filling::RUNNING)
            .map(drop)
    }
}
