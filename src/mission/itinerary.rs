//! A mission's steps, as one run takes them.

use serde::{Deserialize, Serialize};

use crate::{
    ask::Report,
    config::Step,
    error::{Error, Result},
    plan::{Action, Draft, FileMode, Grant, Request, Resolver},
};

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Itinerary {
    pub mission: String,
    pub stages: Vec<Stage>,
    /// The command line's file mode, which holds for every step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<FileMode>,
}

/// A step, with what the command line adds to it and how far it has come.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Stage {
    pub step: Step,
    pub progress: Progress,
    /// About its latest answer.
    pub report: Option<Report>,
}

#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Progress {
    Waiting,
    /// Its checks are still to pass.
    Answered,
    CheckFailed {
        command: String,
        output: String,
    },
    Done,
}

impl Itinerary {
    /// The mission `name` with a draft for each step. `defaults` has the task, and the profile and
    /// role for steps that name none.
    pub fn resolve(
        resolver: &Resolver,
        name: &str,
        defaults: &Request,
    ) -> Result<(Self, Vec<Draft>)> {
        let mut itinerary = Self {
            mission: name.into(),
            stages: Vec::new(),
            files: defaults.files,
        };
        let mut drafts = Vec::new();
        for step in &resolver.config().mission(name)?.steps {
            let mut step = step.clone();
            step.profile = step.profile.or_else(|| defaults.profile.clone());
            step.role = step.role.or_else(|| defaults.role.clone());
            let request = Request {
                task: defaults.task.clone(),
                ..itinerary.request(&step, Action::Headless(Vec::new()), defaults.files)
            };
            let draft = (resolver.resolve(&request)).map_err(|error| in_step(&step, error))?;
            // A role is guessed once: the files that the guess rests on will change.
            step.role = step.role.and(draft.role.clone().map(|role| role.value));
            drafts.push(draft);
            itinerary.stages.push(Stage {
                step,
                progress: Progress::Waiting,
                report: None,
            });
        }
        Ok((itinerary, drafts))
    }

    /// What `drafts` need approved, taken together.
    pub fn grants(drafts: &[Draft]) -> Vec<Grant> {
        drafts
            .iter()
            .flat_map(|draft| draft.grants.clone())
            .collect()
    }

    /// The first step that is not done.
    pub fn next(&self) -> Option<usize> {
        (self.stages.iter()).position(|stage| stage.progress != Progress::Done)
    }

    pub(super) fn request(&self, step: &Step, action: Action, files: Option<FileMode>) -> Request {
        Request {
            profile: step.profile.clone(),
            role: step.role.clone(),
            mission: Some(self.mission.clone()),
            files,
            action,
            ..Request::default()
        }
    }
}

pub(super) fn in_step(step: &Step, error: Error) -> Error {
    Error {
        message: format!("step `{}`: {}", step.name, error.message),
        ..error
    }
}
