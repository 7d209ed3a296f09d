//! Whether a profile can be launched, and if not, why.

use serde::Serialize;

use super::Resolver;
use crate::{
    config::{FileMode, Item},
    error::{Error, Kind},
    plan::{Action, Request, check_source, choice::Choice, unapproved},
};

#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    NotFound,
    BrokenAncestry,
    Disabled,
    NoAgent,
    BrokenAgent,
    BrokenRole,
    MissingSource,
    NoHeadlessMode,
    /// Its Dockerfile, or the record of its approvals, cannot be read.
    BrokenProject,
    Unapproved,
}

impl Reason {
    /// A few words, for a list.
    pub fn label(self) -> &'static str {
        match self {
            Self::NotFound => "not defined",
            Self::BrokenAncestry => "broken ancestry",
            Self::Disabled => "disabled",
            Self::NoAgent => "base, no agent",
            Self::BrokenAgent => "broken agent",
            Self::BrokenRole => "broken role",
            Self::MissingSource => "missing mount source",
            Self::NoHeadlessMode => "no headless mode",
            Self::BrokenProject => "broken project",
            Self::Unapproved => "unapproved",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Ineligible {
    pub reason: Reason,
    /// What a launch would fail with.
    pub error: Error,
}

impl From<Ineligible> for Error {
    fn from(ineligible: Ineligible) -> Self {
        ineligible.error
    }
}

fn because(reason: Reason) -> impl Fn(Error) -> Ineligible {
    move |error| Ineligible { reason, error }
}

impl Resolver {
    /// Whether `request` could be launched now, with no question asked.
    pub fn eligibility(&self, request: &Request) -> Result<(), Ineligible> {
        let choice = self.choose(request)?;
        let pending = self
            .grants(&choice, request)
            .and_then(|grants| match grants[..] {
                [] => Ok(grants),
                _ => Ok(self.approvals()?.pending(grants)),
            });
        match &pending.map_err(because(Reason::BrokenProject))?[..] {
            [] => Ok(()),
            pending => Err(because(Reason::Unapproved)(unapproved(pending))),
        }
    }

    /// All of eligibility but approval, which a launch can still ask for.
    pub(super) fn choose(&self, request: &Request) -> Result<Choice<'_>, Ineligible> {
        let choice =
            Choice::new(self.config(), request.profile.as_deref()).map_err(
                |error| match error.kind {
                    Kind::ProfileNotFound => because(Reason::NotFound)(error),
                    _ => because(Reason::BrokenAncestry)(error),
                },
            )?;
        let profile = &choice.profile.value;

        let disabled = choice.settings.scalar("disabled");
        if let Some(entry) = disabled.filter(|entry| entry.item == Item::Disabled(true)) {
            let error = Kind::ProfileIneligible
                .error(format!("the profile `{profile}` is disabled"))
                .hint("give it `disabled #false`, or choose another with `-p`");
            return Err(because(Reason::Disabled)(entry.blame(error, "")));
        }

        let agent = choice.agent().map_err(match choice.settings.agent() {
            None => because(Reason::NoAgent),
            Some(_) => because(Reason::BrokenAgent),
        })?;
        if matches!(request.action, Action::Headless(_)) && agent.headless.is_none() {
            let error = Kind::ProfileIneligible
                .error(format!(
                    "the profile `{profile}` cannot run unattended: its agent `{}` has no headless mode",
                    agent.name
                ))
                .hint("add `headless` to the agent's definition, or choose another profile");
            return Err(because(Reason::NoHeadlessMode)(error));
        }

        for entry in choice.settings.entries() {
            if let Item::Mount(rule) = &entry.item {
                check_source(entry, rule).map_err(because(Reason::MissingSource))?;
            }
        }

        let role = self
            .role_for(request)
            .map_err(because(Reason::BrokenRole))?;
        // There is nothing to copy from an empty directory of ramekin's own.
        let file_mode = self
            .is_scratch
            .then_some(FileMode::Direct)
            .or(request.files);
        choice
            .with_file_mode(file_mode)
            .with_role(role.as_deref())
            .map_err(because(Reason::BrokenRole))
    }
}
