//! The end of a session: the last changes cross, the rest is named, and the copy goes back to the pool.

use std::{
    thread,
    time::{Duration, Instant},
};

use super::{Next, Pace, Synchroniser, some_of};
use crate::{
    error::Result,
    workspace::{
        copy::{RelPath, Side, Status, diff::Diff, git::state::short_name, seeding},
        names,
    },
};

/// How long to keep trying while git on the host has a lock, or the user is saving a file.
const TIMEOUT: Duration = Duration::from_secs(3);

/// Whether a package manager or a build can make `path` again.
pub fn is_dependency(path: &RelPath) -> bool {
    let is_named = |name: &[u8]| {
        names::DEPENDENCY_DIRECTORIES
            .iter()
            .any(|it| it.as_bytes() == name)
    };
    // Where git does not ignore the whole of it, a directory called `target` may be anything.
    let mut above = path.ancestors().map(RelPath::new);
    is_named(path.name())
        || above.any(|it| is_named(it.name()) && it.name() != b"target")
        || names::is_editor_file(path.as_path())
}

impl Synchroniser {
    /// Call this once the agent has stopped. Returns what the user should know. `is_own` unless the
    /// copy is a mission's, which outlasts the session.
    pub fn finish(&mut self, is_own: bool) -> Vec<String> {
        let is_live = !self.copy.record.isolated;
        let drained = match self.report.stopped.take() {
            Some(error) => Err(error),
            None if is_live => self.drain(),
            None => Ok(()),
        };
        let mut notices = self.take_notices();
        if is_live {
            notices.extend(self.explain_pending());
        }
        // After a failure the copy is kept, whether or not it can be looked at.
        self.report.has_pending |= drained.is_err();
        let errors = self.report.errors.drain(..).chain(drained.err());
        notices.extend(errors.map(|error| error.message));
        match is_own.then(|| self.release(is_live)) {
            Some(Ok(lines)) => notices.extend(lines),
            Some(Err(error)) => notices.push(format!(
                "the session's files are kept in {}: {error}",
                self.copy.tree().display()
            )),
            None => {}
        }
        notices
    }

    /// Carries all that can be.
    fn drain(&mut self) -> Result<()> {
        let deadline = Instant::now() + TIMEOUT;
        loop {
            self.look_at(Side::Copy);
            let next = self.round(Pace::Now)?;
            if self.park_detached() {
                continue;
            }
            match next {
                Next::Again(pause) if self.report.has_pending && Instant::now() < deadline => {
                    thread::sleep(pause);
                }
                _ => return Ok(()),
            }
        }
    }

    /// Gives a branch to each commit that only a reflog knows. Returns whether there was any.
    fn park_detached(&mut self) -> bool {
        let mut has_parked = false;
        for (path, agreed) in self.baseline.repositories().clone() {
            let Some(mut copy) = self.pairs.get_mut(&path).and_then(|it| it.copy.take()) else {
                continue;
            };
            let mut park = || {
                if copy.detached_commits().is_empty() {
                    return Ok(());
                }
                let state = copy.read(&agreed.state)?;
                let mut parked = state.clone();
                let names = self.name_detached(&path, &copy, &mut parked)?;
                self.report.detached.extend(names);
                copy.write(
                    &state.delta(&parked),
                    &state.index,
                    self.work_tree(Side::Copy, &path),
                )?;
                has_parked |= parked != state;
                Result::<_>::Ok(())
            };
            // A git directory that cannot be read is reported by the round.
            let _ = park();
            self.pairs
                .entry(path)
                .and_modify(|pair| pair.copy = Some(copy));
        }
        has_parked
    }

    /// What an earlier session left in the copy that was in the way of the workspace's files.
    pub fn take_launch_notices(&mut self) -> Vec<String> {
        let moved = std::mem::take(&mut self.report.overruled);
        let place = self.original.host.abbreviate(&self.aside());
        Vec::from_iter((!moved.is_empty()).then(|| {
            format!(
                "an earlier session's {} moved from the copy to {place}",
                some_of(moved)
            )
        }))
    }

    /// What gave way to the user's since the last call.
    fn take_notices(&mut self) -> Vec<String> {
        let mut notices = Vec::new();
        let overruled = std::mem::take(&mut self.report.overruled);
        if !overruled.is_empty() {
            let place = self.original.host.abbreviate(&self.aside());
            notices.push(format!(
                "your version stays in {}; the agent's is in {place}",
                some_of(overruled)
            ));
        }
        let printable = |name: &str| crate::text::printable(short_name(name));
        let parked = std::mem::take(&mut self.report.parked).into_iter();
        notices.extend(parked.map(|(name, parked)| {
            format!(
                "your {} stays as you have it; the agent's is now {}",
                printable(&name),
                printable(&parked)
            )
        }));
        let detached = std::mem::take(&mut self.report.detached).into_iter();
        notices.extend(detached.map(|name| {
            format!(
                "commits that were left on a detached HEAD are on {}",
                printable(&name)
            )
        }));
        notices
    }

    /// After [`Synchroniser::drain`]: what did not cross, and why.
    pub fn explain_pending(&self) -> Vec<String> {
        let held: std::collections::BTreeSet<_> =
            self.held().iter().map(ToString::to_string).collect();
        let mut notices = Vec::from_iter(
            (!held.is_empty()).then(|| format!("held until you approve: {}", some_of(held))),
        );
        let files = self.report.stuck.iter().take(3);
        notices.extend(files.map(|(path, cause)| format!("{path} did not cross: {cause}")));
        for (path, pair) in &self.pairs {
            let git_dir = path.join(".git");
            let operation = pair
                .copy
                .as_ref()
                .and_then(|it| it.dir.operation().ok())
                .unwrap_or_default();
            if pair.copy.is_none() && self.tree.stat(path).is_ok_and(|it| it.is_some()) {
                notices.push(format!(
                    "the agent removed or replaced its {git_dir}; yours is untouched"
                ));
            } else if !operation.is_empty() && operation != pair.on_host.state.operation {
                notices.push(format!(
                    "the agent left a merge or rebase unfinished in {git_dir}; look for conflict markers in the files that crossed"
                ));
            }
        }
        let repositories = self.report.stuck_repositories.iter();
        notices.extend(repositories.map(|(path, cause)| {
            format!(
                "git's state in {} did not cross: {cause}",
                path.join(".git")
            )
        }));
        notices
    }

    /// Ends the session's use of the copy, and says what it did and what is left. `is_drained` if the
    /// last round has just looked at all that the agent changed.
    pub fn release(&mut self, is_drained: bool) -> Result<Vec<String>> {
        let has_work = if is_drained {
            self.report.has_pending
        } else {
            !self.survey(false)?.is_empty()
        };
        let mut own = self.new_own_files();
        own.retain(|path| !is_dependency(path));
        let (id, isolated) = (self.copy.session().to_owned(), self.copy.record.isolated);
        let mut notices = Vec::new();
        let status = if has_work {
            let what = if isolated {
                "the work"
            } else {
                "what did not cross"
            };
            notices.push(format!(
                "`ramekin diff {id}` shows {what}, `ramekin apply {id}` brings it over"
            ));
            Status::Waiting
        } else if isolated && !own.is_empty() {
            notices.push(format!(
                "only files that git ignores changed: {}; `ramekin apply {id} --ignored` brings them, `ramekin discard {id}` removes them",
                some_of(&own)
            ));
            Status::Applied
        } else {
            Status::Idle
        };
        if !isolated && !own.is_empty() {
            let place = self.original.host.abbreviate(&self.copy.tree());
            notices.push(format!(
                "what the session wrote in {} does not cross, and stays in {place}",
                some_of(own)
            ));
        }
        self.set_released(status)?;
        if !isolated {
            let diff = Diff::recorded(&self.original, &self.journal)?;
            notices.extend(diff.review_notice());
            notices.extend(diff.summary().map(|it| {
                format!("{it}; `ramekin diff {id}` shows it, `ramekin undo {id}` takes it back")
            }));
        }
        Ok(notices)
    }

    pub(in super::super) fn set_released(&mut self, status: Status) -> Result<()> {
        if status == Status::Idle {
            seeding::return_caches(&self.copy)?;
        }
        let own = self
            .report
            .own
            .iter()
            .map(|(path, _)| path.as_path().to_string_lossy().into_owned());
        self.copy.record.own = own.map(Into::into).collect();
        self.copy.set_status(status)?;
        self.baseline.compact()
    }
}
