//! Bringing the work in a copy to the user's directory, all at once and as git would.

mod commits;
mod files;
mod landing;
mod uncommitted;

use std::collections::BTreeSet;

use landing::Landing;

use super::{
    RelPath, Side, Sides, Status, Synchroniser,
    baseline::{Agreed, Update},
    diff::Diff,
    git::{history::Roots, inspect},
    pool,
    sync::{Work, is_dependency, pair::outgoing::protect, some_of},
};
use crate::error::{Kind, Result};

#[derive(Clone, Default)]
pub struct Options {
    /// On a conflict, apply the rest and leave conflict markers.
    pub markers: bool,
    /// Bring the new files that git ignores too.
    pub ignored: bool,
    pub files_only: bool,
    /// Put all of the work on this new branch.
    pub branch: Option<String>,
}

pub struct Applied {
    /// The work, as it was in the copy.
    pub diff: Diff,
    /// The branches and tags that were made or moved, but for the one that is checked out.
    pub refs: Vec<String>,
    /// The branches that took work in place of the user's files.
    pub branches: Vec<String>,
    /// The commit that a rewritten branch was at.
    pub replaced: Option<String>,
    pub conflicts: Vec<RelPath>,
    /// The user's uncommitted work that the session had removed, and that stays.
    pub spared: Vec<RelPath>,
    /// Whether the copy still holds something.
    pub kept: bool,
}

impl Synchroniser {
    /// Nothing changes unless all of it fits, or `options.markers`.
    pub fn apply(&mut self, options: &Options) -> Result<Applied> {
        let is_running = pool::is_in_use(&self.copy)?;
        let _hold = self.copy.hold()?;
        let turn = self.original.storage.lock()?;
        let mut work = self.survey(true)?;
        if options.ignored {
            self.include_ignored(&mut work)?;
        }
        if options.files_only {
            work.repositories.clear();
        }
        let mut diff = Diff::default();
        diff.add_work(self, &work)?;
        let landings = self.plan_landings(&work, options)?;
        let is_on_branch = |path: &RelPath| {
            let root = self.repository_of(path);
            landings
                .iter()
                .any(|it| Some(&it.path) == root.as_ref() && it.branch.is_some())
        };
        let (on_branch, in_tree): (Vec<_>, Vec<_>) = work
            .files
            .iter()
            .cloned()
            .partition(|it| is_on_branch(&it.path));
        let mut files = self.plan_files(in_tree, options.markers)?;
        let mut conflicts: BTreeSet<_> = files.conflicts.iter().cloned().collect();
        conflicts.extend(
            landings
                .iter()
                .flat_map(|it| it.conflicts.iter().map(|path| it.path.join(path))),
        );
        if !conflicts.is_empty() && !options.markers {
            let paths: String = conflicts
                .iter()
                .map(|path| format!("\n  {path}"))
                .collect::<Vec<_>>()
                .concat();
            return Err(Kind::Conflict
                .error(format!("the work conflicts with yours, so nothing was changed:{paths}"))
                .hint("`--markers` applies the rest and marks the conflicts; `--branch NAME` puts all of it on a branch"));
        }

        let mut applied = Applied {
            diff,
            refs: Vec::new(),
            branches: Vec::new(),
            replaced: landings
                .iter()
                .find_map(|it| it.replaced)
                .map(|id| id.to_string()),
            conflicts: conflicts.into_iter().collect(),
            spared: std::mem::take(&mut files.spared),
            kept: true,
        };
        let hash = self.baseline.hash();
        let (mut writer, _, tree) = self.host_writer();
        let outcomes = writer.files(tree, hash, &mut files.writes, true)?;
        let failed = files
            .writes
            .iter()
            .zip(outcomes)
            .filter_map(|(it, outcome)| Some((&it.path, outcome.err()?)));
        let failed: Vec<_> = failed.collect();
        if let Some((_, cause)) = failed.first() {
            return Err(Kind::Conflict
                .error(format!(
                    "{} could not be written: {cause}",
                    some_of(failed.iter().map(|it| it.0))
                ))
                .hint("the other files are in place; clear the way, then apply again"));
        }
        for landing in landings {
            let files = on_branch.iter().filter(|it| {
                it.is_pending() && self.repository_of(&it.path).as_ref() == Some(&landing.path)
            });
            let files: Vec<_> = files.cloned().collect();
            self.land(landing, &work, &files, &mut applied)?;
        }
        // While the session runs, what is on a branch stays its uncommitted work, for the next time.
        let is_done = |path: &RelPath| {
            !is_running || on_branch.binary_search_by(|it| it.path.cmp(path)).is_err()
        };
        self.agree_on(&work, is_done)?;
        drop(turn);

        if !is_running {
            let is_left = !self.survey(false)?.is_empty();
            let is_own = |path: &RelPath| !is_dependency(path);
            let has_ignored = self.copy.record.isolated
                && !options.ignored
                && self.new_own_files().iter().any(is_own);
            let status = match (is_left, has_ignored) {
                (true, _) => Status::Waiting,
                (false, true) => Status::Applied,
                (false, false) => Status::Idle,
            };
            if !is_left {
                super::seeding::return_caches(&self.copy)?;
            }
            self.set_released(status)?;
            applied.kept = status != Status::Idle;
        }
        Ok(applied)
    }

    /// Changes one repository on the host. `files` are the uncommitted ones that go on its branch.
    fn land(
        &mut self,
        mut landing: Landing,
        work: &Work,
        files: &[super::files::decide::Observed],
        applied: &mut Applied,
    ) -> Result<()> {
        let path = landing.path.clone();
        let source = work.repositories.iter().find(|it| it.path == path);
        let copy_dir = source.map(|it| it.repository.dir.clone());
        let mut pair = match (self.pairs.remove(&path), copy_dir.clone()) {
            (Some(pair), _) => pair,
            (None, Some(dir)) => self.create_on_host(&path, dir)?,
            (None, None) => return Ok(()),
        };
        pair.on_host = pair.host.read()?;
        let now = if source.is_some_and(|it| it.is_new) {
            pair.on_host.state.clone()
        } else {
            landing.now.clone()
        };
        let delta = now.delta(&landing.target);
        let roots = Roots {
            tips: delta.new_tips(),
            blobs: delta.staged_objects(),
        };
        landing
            .history
            .send(&pair.host, copy_dir.as_ref(), &roots, &pair.on_host.tips())?;
        let commits = inspect::commits(&pair.host.git, &roots.tips, &pair.on_host.state.commits())?;
        let changes: Vec<_> = commits.into_iter().flat_map(|it| it.changes).collect();
        protect(
            &self.original,
            &mut self.rules,
            &path,
            &pair.host.git,
            &changes,
        )?;
        if let Some(branch) = &landing.branch {
            let tip = self.commit_files(&pair, landing.target.refs.get(branch).copied(), files)?;
            super::changes::set(&mut landing.target.refs, branch, tip);
            applied.branches.push(branch.clone());
        }
        let names = now
            .delta(&landing.target)
            .refs
            .into_iter()
            .filter(|(_, (_, new))| new.is_some());
        applied.refs.extend(
            names
                .map(|(name, _)| name)
                .filter(|it| Some(it) != landing.target.head.branch()),
        );
        let (mut writer, baseline, _) = self.host_writer();
        writer.git(
            (&path, &pair.host),
            baseline,
            &mut now.clone(),
            &landing.target,
            pair.on_host.tips(),
        )?;
        self.pairs.insert(path, pair);
        Ok(())
    }

    /// Makes the copy's side the baseline, so that the next `apply` brings only what is new.
    pub(super) fn agree_on(
        &mut self,
        work: &Work,
        is_done: impl Fn(&RelPath) -> bool,
    ) -> Result<()> {
        let mut agreed = Vec::new();
        for it in work
            .files
            .iter()
            .filter(|it| it.outward && it.agent_changed() && is_done(&it.path))
        {
            if it.now.copy != it.now.host {
                self.keep_base(Side::Copy, it)?;
            }
            let stamps = Sides {
                host: None,
                copy: it.stamps.copy,
            };
            agreed.push((
                it.path.clone(),
                it.now.copy.map(|version| Agreed { version, stamps }),
            ));
        }
        self.baseline.update(Update::Files(agreed))?;
        for repository in &work.repositories {
            if let (Ok(state), Some(agreed)) = (
                &repository.state,
                self.baseline.repositories().get(&repository.path),
            ) {
                self.baseline.update(Update::Git(
                    repository.path.clone(),
                    agreed.state.delta(state).into(),
                ))?;
            }
        }
        Ok(())
    }
}
