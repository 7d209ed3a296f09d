//! Bringing a session's work to the real workspace.
//!
//! All is planned before anything changes. Each step can be repeated, so an apply that was cut short
//! is finished by running it again; the journal holds the little that cannot be worked out afresh.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{
    Copy, Work,
    files::{self, Merges, Planner, Steps},
    history::{Landing, Move},
};
use crate::{
    error::{Error, Kind, Result},
    host::Host,
    store::{self, Lock},
    text,
    workspace::Repository,
};

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Apply what merges, and mark the rest for the user to settle.
    pub markers: bool,
    /// Bring the new files that git ignores too.
    pub ignored: bool,
    /// Leave the commits in the copy.
    pub files_only: bool,
}

pub struct Applied {
    pub work: Work,
    /// Whether the session's commits are on the current branch.
    pub committed: bool,
    /// The commit that the branch had, if the session rewrote it away.
    pub replaced: Option<String>,
    /// The other branches and tags that were made or moved.
    pub refs: Vec<String>,
    /// The conflicts that were marked.
    pub marked: Vec<PathBuf>,
    /// Whether the copy is kept, for what was not brought over.
    pub kept: bool,
}

#[derive(Default, Deserialize, Serialize)]
struct Journal {
    merges: Merges,
    head: Option<Move>,
}

impl Copy {
    pub fn apply(mut self, host: &Host, options: Options) -> Result<Applied> {
        let _claim = self.claim()?;
        let _turn = Lock::exclusive(&self.directory.with_file_name("apply.lock"))?;
        self.check_workspace()?;
        let work = self.work(host, options.ignored)?;
        if let Some(error) = work.refused_commits.clone().filter(|_| !options.files_only) {
            return Err(error);
        }
        let earlier: Journal = store::read_json(&self.journal())?.unwrap_or_default();
        let history = work.history.as_ref().filter(|_| !options.files_only);
        let landing = history
            .map(|it| it.plan(self.id(), earlier.head.as_ref()))
            .transpose()?
            .unwrap_or_default();
        let planner = Planner {
            copy: &self,
            work: &work,
            markers: options.markers,
            earlier: &earlier.merges,
        };
        let steps = planner.plan()?;
        if !steps.conflicts.is_empty() || (landing.conflict.is_some() && !options.markers) {
            return Err(self.conflict(&steps, &landing, options));
        }

        let journal = Journal {
            merges: steps.merges.clone(),
            head: landing.head.clone().or(earlier.head),
        };
        let carry_out = || {
            steps.stage(&self, &work)?;
            let index = history
                .map(|it| it.prepare(&landing))
                .transpose()?
                .unwrap_or_default();
            store::write_durable(&self.journal(), serde_json::to_vec(&journal)?)?;
            steps.verify()?;
            let finish = |error: Error| {
                error.hint("nothing is lost; put that right and apply again to finish")
            };
            steps.commit(&self).map_err(finish)?;
            history
                .map_or(Ok(()), |it| it.land(self.id(), &landing, &index))
                .map_err(finish)
        };
        let outcome = carry_out();
        outcome.and(files::remove_staging(&self))?;

        let marked = steps.marked;
        let commits_left =
            options.files_only && (work.history.is_some() || work.refused_commits.is_some());
        let kept = commits_left || !work.left_behind.is_empty() || !marked.is_empty();
        if !kept {
            self.remove(host, work.snapshot.entries.len())?;
        } else if !commits_left {
            self.settle()?;
        }
        Ok(Applied {
            committed: history.is_some() && landing.conflict.is_none() && journal.head.is_some(),
            replaced: landing
                .head
                .filter(|head| head.rewrites)
                .and_then(|head| head.from),
            refs: landing.refs.into_iter().map(|(name, ..)| name).collect(),
            marked,
            kept,
            work,
        })
    }

    fn journal(&self) -> PathBuf {
        self.directory.join("journal.json")
    }

    /// git is about to run with the recorded directories, so they must still be this workspace's.
    fn check_workspace(&self) -> Result<()> {
        let workspace = self.workspace();
        let then = workspace.repository.as_ref().map(|it| &it.git_dir);
        let same = then.is_none()
            || Repository::at(&workspace.root)?
                .map(|it| it.git_dir)
                .as_ref()
                == then;
        if workspace.root.is_dir() && same {
            return Ok(());
        }
        Err(Kind::Conflict
            .error(format!(
                "{} is no longer what this session copied",
                workspace.root.display()
            ))
            .hint(format!(
                "move it back, or take the files from {}",
                self.tree().display()
            )))
    }

    fn conflict(&self, steps: &Steps, landing: &Landing, options: Options) -> Error {
        let mut lines =
            vec!["nothing was applied, because you and the session both changed:".to_owned()];
        lines.extend(
            steps
                .conflicts
                .iter()
                .map(|path| self.workspace().show(path)),
        );
        if steps.conflicts.is_empty() {
            lines.extend(landing.conflict.as_deref().map(text::printable));
        }
        Kind::Conflict.error(lines.join("\n  ")).hint(if options.markers {
            "a file of yours stands where the session has a directory; move it aside".into()
        } else {
            format!("`ramekin apply {} --markers` applies the rest and marks these for you to settle", self.id())
        })
    }
}
