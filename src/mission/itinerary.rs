//! A mission's steps, as one run takes them.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{
    ask::Report,
    config::Step,
    error::{Error, Result},
    plan::{Action, Grant, Plan, Request, Resolver},
};

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Itinerary {
    pub mission: String,
    pub stages: Vec<Stage>,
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
    /// The mission `name` with a plan for each step. `defaults` has the task, and the profile and
    /// role for steps that name none.
    pub fn resolve(
        resolver: &Resolver,
        name: &str,
        defaults: &Request,
    ) -> Result<(Self, Vec<Plan>)> {
        let mut itinerary = Self {
            mission: name.into(),
            stages: Vec::new(),
        };
        let mut plans = Vec::new();
        for step in &resolver.config().mission(name)?.steps {
            let mut step = step.clone();
            step.profile = step.profile.or_else(|| defaults.profile.clone());
            step.role = step.role.or_else(|| defaults.role.clone());
            let request = Request {
                task: defaults.task.clone(),
                ..itinerary.request(
                    &step,
                    Action::Headless(Vec::new()),
                    defaults.isolated.clone(),
                )
            };
            let plan = (resolver.resolve(&request)).map_err(|error| in_step(&step, error))?;
            // A role is guessed once: the files that the guess rests on will change.
            step.role = step.role.and(plan.role.clone().map(|role| role.value));
            plans.push(plan);
            itinerary.stages.push(Stage {
                step,
                progress: Progress::Waiting,
                report: None,
            });
        }
        Ok((itinerary, plans))
    }

    /// What `plans` need approved, taken together.
    pub fn grants(plans: &[Plan]) -> Vec<Grant> {
        plans.iter().flat_map(|plan| plan.grants.clone()).collect()
    }

    /// The first step that is not done.
    pub fn next(&self) -> Option<usize> {
        (self.stages.iter()).position(|stage| stage.progress != Progress::Done)
    }

    pub(super) fn request(&self, step: &Step, action: Action, copy: Option<PathBuf>) -> Request {
        Request {
            profile: step.profile.clone(),
            role: step.role.clone(),
            mission: Some(self.mission.clone()),
            isolated: copy,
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
