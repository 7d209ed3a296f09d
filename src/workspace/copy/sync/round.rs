//! One round of carrying changes both ways.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use super::{
    Synchroniser,
    pair::{Pair, Plan, Planning},
};
use crate::{
    error::Result,
    workspace::copy::{
        RelPath, Side, Version,
        baseline::Update,
        files::{
            decide::{self, Action, Observed},
            scan::Dirty,
        },
        git::history::Roots,
    },
};

/// How long to wait for a git command to finish.
const GIT_PAUSE: Duration = Duration::from_millis(10);

/// How long a file must be missing to count as deleted. An editor that saves by renaming is quicker.
const DELETION_PAUSE: Duration = Duration::from_millis(60);

/// After a failure that another try may not meet.
const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// Under a stream of changes, a round goes ahead after this many that were put off.
const MAX_DELAYS: u32 = 5;

#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Pace {
    /// Wait for commands and editors that are in the middle of a change.
    Patient,
    /// The agent has stopped.
    Now,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Next {
    /// Nothing is left to do until something changes.
    Rest,
    Again(Duration),
}

type Plans = BTreeMap<RelPath, Plan>;

impl Synchroniser {
    /// An error of kind `Conflict` or `Usage` means that carrying cannot go on.
    pub fn round(&mut self, pace: Pace) -> Result<Next> {
        self.report.has_pending = true;
        self.check_roots()?;
        let _turn = self.original.storage.lock()?;
        self.rules.reload(&self.original)?;
        if self.pairs.is_empty() {
            self.reopen_repositories()?;
        }
        self.check_repositories()?;
        if self.look_at_git() && pace == Pace::Patient {
            return Ok(Next::Again(GIT_PAUSE));
        }
        let (plans, mut is_done) = self.plan_git();
        let known = self.pairs.len();
        let scan = self.scan_with(Self::adopt)?;
        let mut actions = decide::both_ways(&scan.observed);
        if pace == Pace::Patient || self.pairs.len() > known {
            // The files must go with the git state that was read.
            let is_stale = self.pairs.len() > known || self.has_git_moved();
            let is_unsure = self.defer_deletions(&scan.observed, &mut actions, &plans);
            if (is_stale && self.delays < MAX_DELAYS) || (is_unsure && self.delays == 0) {
                self.delays += 1;
                return Ok(Next::Again(if is_unsure {
                    DELETION_PAUSE
                } else {
                    GIT_PAUSE
                }));
            }
        }
        self.delays = 0;
        if pace == Pace::Now {
            self.missing.clear();
        }
        for (path, committed) in plans.values().flat_map(|plan| &plan.abandoned) {
            if let Ok(at) = scan.observed.binary_search_by(|it| it.path.cmp(path))
                && let it = &scan.observed[at]
                && it.inward
                && it.is_pending()
            {
                let is_parked = it.now.copy.and_then(Version::in_git) == *committed;
                actions[at] = if is_parked {
                    Action::ToCopy
                } else {
                    decide::overrule(it)
                };
            }
        }

        let looked_at = std::mem::take(&mut self.dirty);
        self.redirty_deferred();
        let carried = self.carry_files(&scan, actions);
        if carried.is_err() {
            self.dirty.extend(looked_at);
        }
        let files_pending = carried?;
        for (path, plan) in plans {
            is_done &= self.carry_git(&path, plan);
        }
        let git_pending = self.pairs.values().any(|pair| pair.has_pending);
        self.report.has_pending = files_pending || git_pending || !is_done;
        let (expired, is_waiting) = self.rules.vanished.expire();
        for dir in expired {
            self.dirty.add(dir, true);
        }
        is_done &= !is_waiting || pace == Pace::Now;
        Ok(match (is_done, self.dirty.is_empty()) {
            (true, true) => Next::Rest,
            (false, true) => Next::Again(RETRY_PAUSE),
            (_, false) if self.missing.is_empty() => Next::Again(GIT_PAUSE),
            (_, false) => Next::Again(DELETION_PAUSE),
        })
    }

    /// Takes each repository's fingerprints, and returns whether git is at work in any.
    fn look_at_git(&mut self) -> bool {
        let (mut is_busy, tree) = (false, self.copy.tree());
        for pair in self.pairs.values_mut() {
            let (prints, watched) = pair.fingerprints();
            self.to_watch.extend(watched);
            self.to_watch.extend(
                prints
                    .copy
                    .directories
                    .iter()
                    .map(|it| tree.join(it.as_path())),
            );
            pair.now = prints;
            is_busy |= pair.is_busy();
        }
        is_busy
    }

    fn has_git_moved(&self) -> bool {
        self.pairs.values().any(|pair| {
            let (now, _) = pair.fingerprints();
            let has_moved = |side| {
                !now[side].looks_like(&pair.now[side])
                    || now[side].is_locked != pair.now[side].is_locked
            };
            Side::BOTH.into_iter().any(has_moved)
        })
    }

    /// Also returns whether every repository could be read.
    fn plan_git(&mut self) -> (Plans, bool) {
        let changed: Vec<_> = self
            .pairs
            .values()
            .filter(|it| it.is_changed())
            .map(|it| it.path.clone())
            .collect();
        let before: BTreeMap<_, _> = changed
            .iter()
            .map(|it| (it, self.rules.tracking.get(it).cloned().unwrap_or_default()))
            .collect();
        let (mut plans, mut is_done) = (Plans::new(), true);
        let mut unread = Vec::new();
        for pair in self
            .pairs
            .values_mut()
            .filter(|it| changed.contains(&it.path))
        {
            if let Err(error) = pair.read_host(&self.original, &mut self.rules) {
                self.report
                    .stuck_repositories
                    .insert(pair.path.clone(), error.message);
                unread.push(pair.path.clone());
                is_done = false;
            }
        }
        if !changed.is_empty() {
            self.find_held_paths();
        }
        for pair in self
            .pairs
            .values_mut()
            .filter(|it| changed.contains(&it.path) && !unread.contains(&it.path))
        {
            let path = pair.path.clone();
            let base = self
                .baseline
                .repositories()
                .get(&path)
                .map(|it| it.state.clone())
                .unwrap_or_default();
            let mut planning = Planning {
                original: &self.original,
                rules: &mut self.rules,
                holds: &self.holds,
                journal: &self.journal,
            };
            self.report.stuck_repositories.remove(&path);
            match pair.plan(&base, &mut planning) {
                Ok(Some(plan)) => drop(plans.insert(path.clone(), plan)),
                Ok(None) => pair.mark_seen(),
                Err(error) => {
                    // It stays as it is until somebody changes it, or the session ends.
                    pair.mark_seen();
                    self.report
                        .stuck_repositories
                        .insert(path.clone(), error.message);
                }
            }
            if let (Some(old), Some(new)) = (before.get(&path), self.rules.tracking.get(&path)) {
                self.dirty.extend(new.affected_since(old, &path));
            }
        }
        for path in self.holds.files.keys().filter(|_| !changed.is_empty()) {
            self.dirty.add(path.parent(), false);
        }
        (plans, is_done)
    }

    /// Leaves each deletion that has not been seen before, unless git made it. Returns whether any was.
    fn defer_deletions(
        &mut self,
        observed: &[Observed],
        actions: &mut [Action],
        plans: &Plans,
    ) -> bool {
        let earlier = std::mem::take(&mut self.missing);
        let has_checkout = plans.values().any(|it| {
            Side::BOTH
                .iter()
                .any(|side| it.now[*side].commit() != it.target[*side].commit())
        });
        let mut is_unsure = false;
        for (it, action) in observed.iter().zip(actions).filter(|_| !has_checkout) {
            let side = match action {
                Action::ToHost => Side::Copy,
                Action::ToCopy | Action::Overrule => Side::Host,
                _ => continue,
            };
            let is_gone = |now: Option<Version>| now.is_none() && it.base.is_some();
            let key = (side, it.path.clone());
            let since = earlier.get(&key).copied().unwrap_or_else(Instant::now);
            if is_gone(it.now[side]) {
                if since.elapsed() < DELETION_PAUSE {
                    *action = Action::Leave;
                    is_unsure = true;
                }
                self.missing.insert(key, since);
            }
        }
        is_unsure
    }

    fn redirty_deferred(&mut self) {
        self.missing
            .retain(|_, since| since.elapsed() < 2 * DELETION_PAUSE);
        let mut dirty = Dirty::default();
        self.missing
            .keys()
            .for_each(|(_, path)| dirty.add(path.parent(), false));
        self.dirty.extend(dirty);
    }

    /// Returns whether it is done.
    fn carry_git(&mut self, path: &RelPath, plan: Plan) -> bool {
        let Some(mut pair) = self.pairs.remove(path) else {
            return true;
        };
        self.holds.git.insert(path.clone(), plan.held.clone());
        let written = self.write_git(&mut pair, &plan);
        let is_done = written.is_ok();
        let trouble = match written {
            Ok(()) => {
                pair.mark_seen();
                plan.trouble
            }
            Err(error) => Some(error.message),
        };
        self.report
            .stuck_repositories
            .extend(trouble.map(|it| (path.clone(), it)));
        self.pairs.insert(path.clone(), pair);
        is_done
    }

    /// The copy goes first. Each side's write is then a step that the baseline can follow by itself.
    fn write_git(&mut self, pair: &mut Pair, plan: &Plan) -> Result<()> {
        pair.review_again();
        let path = &pair.path.clone();
        let (Some(copy), Some(agreed)) = (&mut pair.copy, self.baseline.repositories().get(path))
        else {
            return Ok(());
        };
        let caught_up = agreed.state.delta(&plan.now.host);
        copy.write_inbound(&pair.inbound, &pair.on_host.inbound)?;
        pair.inbound = pair.on_host.inbound.clone();
        let inward = plan.now.copy.delta(&plan.target.copy);
        copy.write(
            &inward,
            &plan.target.copy.index,
            self.work_tree(Side::Copy, path),
        )?;
        self.report.parked.extend(plan.parked.iter().cloned());
        self.baseline
            .update(Update::Git(path.clone(), caught_up.into()))?;

        let outward = plan.now.host.delta(&plan.target.host);
        if outward.is_empty() {
            return Ok(());
        }
        if !outward.index.is_empty() && pair.host.is_index_locked() {
            return Err(crate::error::Kind::Io.error("git on the host has the index locked"));
        }
        let roots = Roots {
            tips: outward.new_tips(),
            blobs: outward.staged_objects(),
        };
        pair.objects
            .history
            .send(&pair.host, Some(&copy.dir), &roots, &pair.on_host.tips())?;
        let mut reached = plan.now.host.clone();
        let (mut writer, baseline, _) = self.host_writer();
        let written = writer.git(
            (path, &pair.host),
            baseline,
            &mut reached,
            &plan.target.host,
            pair.on_host.tips(),
        );
        self.baseline.update(Update::Git(
            path.clone(),
            plan.now.host.delta(&reached).into(),
        ))?;
        written
    }
}
