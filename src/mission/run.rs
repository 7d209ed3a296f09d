//! One run of a mission, as the store keeps it.
//!
//! Its directory holds what was fixed at the start, the progress, and a file for each answer. Every
//! write is durable, since an answer is paid for and cannot be made again.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{Itinerary, Progress};
use crate::{
    error::{Error, Kind, Result},
    plan::{ConfigSnapshot, Draft, FileMode, Resolver},
    store::{self, Lock, Store},
    text,
    workspace::paths,
};

const RECORD: &str = "run.json";
const FIXED: &str = "fixed.json";

/// How many finished runs a workspace keeps.
const KEPT: usize = 20;

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Running,
    Paused,
    Failed,
    /// Cancelled or killed.
    Interrupted,
    Finished,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Run {
    /// Its private copy has the same one.
    pub id: String,
    pub started: jiff::Timestamp,
    /// The start of the task, for lists.
    pub title: String,
    pub isolated: bool,
    pub itinerary: Itinerary,
    pub state: State,
    /// The latest one, which outlives a killed run for a moment.
    pub(super) session: Option<String>,
    #[serde(skip)]
    pub directory: PathBuf,
}

/// What no step and no later edit can change.
#[derive(Deserialize, Serialize)]
pub(super) struct Fixed {
    pub task: String,
    pub config: ConfigSnapshot,
    /// The keys of the grants at the start. `--trust` covers these, and none that a step brings about.
    pub grants: BTreeSet<String>,
}

impl Fixed {
    pub fn new(task: &str, resolver: &Resolver, drafts: &[Draft]) -> Self {
        let grants = Itinerary::grants(drafts).into_iter();
        Self {
            task: task.into(),
            config: resolver.snapshot(),
            grants: grants.map(|grant| grant.key).collect(),
        }
    }
}

impl Run {
    pub(super) fn create(
        store: &Store,
        id: &str,
        itinerary: Itinerary,
        isolated: bool,
        fixed: &Fixed,
    ) -> Result<(Self, Lock)> {
        store.create()?;
        let root = fixed.config.root();
        // A damaged record of another run is no reason to refuse this one.
        let mut finished = Self::all(store, root).unwrap_or_default();
        finished.retain(|run| run.state == State::Finished);
        for old in finished.iter().rev().skip(KEPT - 1) {
            store::remove_tree(&old.directory)?;
        }
        let first_line = fixed.task.trim().lines().next().unwrap_or_default();
        let run = Self {
            id: id.into(),
            started: jiff::Timestamp::now(),
            title: first_line.chars().take(50).collect(),
            isolated,
            itinerary,
            state: State::Running,
            session: None,
            directory: shelf(store, root).join(id),
        };
        let lock = Lock::exclusive(&run.lock_file())?;
        store::write_durable(&run.directory.join(FIXED), serde_json::to_vec(fixed)?)?;
        run.save()?;
        Ok((run, lock))
    }

    /// The runs of the workspace at `root`, oldest first.
    pub fn all(store: &Store, root: &Path) -> Result<Vec<Self>> {
        let mut runs = Vec::new();
        for directory in paths::children(&shelf(store, root)) {
            let Some(mut run) = Self::read(directory)? else {
                continue;
            };
            if run.state == State::Running && Lock::try_exclusive(&run.lock_file())?.is_some() {
                run.state = State::Interrupted;
            }
            runs.push(run);
        }
        runs.sort_by_key(|run| run.started);
        Ok(runs)
    }

    /// The one unfinished run that `typed` fits: as the start of its id, or as its mission's name.
    pub fn choose(store: &Store, root: &Path, typed: Option<&str>) -> Result<Self> {
        let mut runs = Self::all(store, root)?;
        runs.retain(|run| run.state != State::Finished);
        runs.retain(|run| {
            typed.is_none_or(|typed| run.id.starts_with(typed) || run.itinerary.mission == typed)
        });
        let place = typed.map_or(String::new(), |typed| format!(" like `{typed}`"));
        match runs.len() {
            0 => Err(Kind::Usage
                .error(format!("this workspace has no unfinished run{place}"))
                .hint("`ramekin mission list --all` shows its runs")),
            1 => Ok(runs.remove(0)),
            _ => {
                let describe = |run: &Self| format!("{} ({})", run.id, run.title);
                let ids: Vec<_> = runs.iter().map(describe).collect();
                Err(Kind::Usage
                    .error(format!("this workspace has several unfinished runs{place}"))
                    .hint(format!("name one of {}", ids.join(", "))))
            }
        }
    }

    /// Becomes the only process that has this run, and reads it again: the last one may have gone on.
    pub(super) fn claim(self) -> Result<(Self, Lock)> {
        let lock = Lock::try_exclusive(&self.lock_file())?.ok_or_else(|| {
            Kind::Conflict
                .error(format!("run {} is still going in another process", self.id))
                .hint("wait for it, or end it there with Ctrl-C")
        })?;
        let run = Self::read(self.directory.clone())?.ok_or_else(|| self.lacks(RECORD))?;
        Ok((run, lock))
    }

    /// Forgets the run and its answers. The work stays, in the workspace or the private copy.
    pub fn discard(self) -> Result<()> {
        let (run, _lock) = self.claim()?;
        store::remove_tree(&run.directory)
    }

    /// The file mode of every step, unless each goes by its config.
    pub fn files(&self) -> Option<FileMode> {
        (self.isolated.then_some(FileMode::Isolated)).or(self.itinerary.files)
    }

    /// Later steps read the answer from this file, so the user may edit it in a pause.
    pub fn answer_file(&self, index: usize) -> PathBuf {
        self.step_file(index, "md")
    }

    /// The answer of step `index`, if it has given one.
    pub fn answer(&self, index: usize) -> Result<Option<Vec<u8>>> {
        let answered = self.itinerary.stages[index].progress != Progress::Waiting;
        Ok(answered
            .then(|| fs_err::read(self.answer_file(index)))
            .transpose()?)
    }

    pub(super) fn step_file(&self, index: usize, extension: &str) -> PathBuf {
        let name = text::slug(&self.itinerary.stages[index].step.name);
        (self.directory).join(format!("{}-{name}.{extension}", index + 1))
    }

    pub(super) fn fixed(&self) -> Result<Fixed> {
        store::read_json(&self.directory.join(FIXED))?.ok_or_else(|| self.lacks(FIXED))
    }

    pub(super) fn save(&self) -> Result<()> {
        store::write_durable(
            &self.directory.join(RECORD),
            serde_json::to_vec_pretty(self)?,
        )
    }

    fn read(directory: PathBuf) -> Result<Option<Self>> {
        if !directory.is_dir() {
            return Ok(None);
        }
        let run = store::read_json::<Self>(&directory.join(RECORD))?;
        Ok(run.map(|run| Self { directory, ..run }))
    }

    fn lock_file(&self) -> PathBuf {
        self.directory.join("lock")
    }

    fn lacks(&self, file: &str) -> Error {
        Kind::Io
            .error(format!("{} is gone", self.directory.join(file).display()))
            .hint("start the mission again with `ramekin mission run`")
    }
}

fn shelf(store: &Store, root: &Path) -> PathBuf {
    store.workspace(root).join("missions")
}
