//! The grants that are whole definitions: the profile, the agent, the role, a mission, a build.

use std::{collections::HashSet, path::PathBuf};

use super::{Comparison, items, list, show};
use crate::{
    config::{Agent, Layer, Mission, Origin, Step},
    plan::{Dockerfile, Grant, dockerfile::Content, shell_words},
};

/// How many of the files that a build copies are named.
const INPUTS_SHOWN: usize = 5;

impl Comparison<'_> {
    pub(super) fn selection(&self) -> Option<Grant> {
        let (chosen, own) = (&self.with.profile, self.without.config.selection().value);
        (chosen.origin.in_project && chosen.value != own).then(|| {
            let summary = format!("use the profile `{}` instead of `{own}`", chosen.value);
            Grant::new(summary, &chosen.origin)
        })
    }

    pub(super) fn command(&self) -> Vec<Grant> {
        let (with, without) = (&self.with.settings, &self.without.settings);
        let (Some(chosen), Ok(agent)) = (with.scalar("agent"), self.with.agent()) else {
            return Vec::new();
        };
        let mut grants = Vec::new();
        let profile = &self.with.profile.value;
        if with.agent() != without.agent() {
            let summary = format!("run the agent {} in the profile `{profile}`", agent.name);
            grants.push(Grant::new(summary, &chosen.origin));
        }
        let args = with.args();
        if args != without.args() {
            let summary = match &args[..] {
                [] => format!(
                    "run {} without your arguments, in the profile `{profile}`",
                    agent.name
                ),
                args => format!("pass {} the arguments: {}", agent.name, shell_words(args)),
            };
            grants.push(Grant::new(
                summary,
                &with.scalar("args").unwrap_or(chosen).origin,
            ));
        }
        // Only an agent that a file defines can differ from the user's.
        if let Some(node) = self.with.config.agent_node(&agent.name) {
            let own = self.without.config.agent(&agent.name).ok();
            if own.map(contents) != Some(contents(agent)) {
                let summary = self.describe(agent);
                grants.push(Grant::standing_for(
                    summary,
                    &contents(agent),
                    &node.origin(),
                ));
                let redirections = redirections(agent, own);
                grants.extend(redirections.map(|summary| Grant::new(summary, &node.origin())));
            }
            grants.extend(
                personal_files(agent, own).map(|summary| Grant::new(summary, &node.origin())),
            );
        }
        grants
    }

    /// Names all that an agent's definition takes from the host.
    fn describe(&self, agent: &Agent) -> String {
        let files = self
            .facts
            .agent_sources
            .iter()
            .map(|path| show(self.facts, path));
        let keys = agent
            .keys
            .iter()
            .map(|(name, hosts)| format!("{name} to {}", list(hosts)));
        let more_hosts = agent.cases.iter().flat_map(|case| &case.hosts);
        let parts = [
            ("runs", shell_words(&agent.command)),
            ("installs", list(&agent.npm)),
            ("reads", list(files)),
            ("reaches", list(agent.hosts.iter().chain(more_hosts))),
            ("sends the host's", list(keys)),
            ("listens on port", list(&agent.login_ports)),
        ];
        let parts = parts.iter().filter(|(_, objects)| !objects.is_empty());
        let parts: Vec<_> = parts
            .map(|(verb, objects)| format!("{verb} {objects}"))
            .collect();
        format!(
            "define the agent {}, which gets any login saved under that name and {}",
            agent.name,
            parts.join("; ")
        )
    }

    /// A role narrows, so replacing or dropping one of the user's may widen.
    pub(super) fn access(&self) -> Option<Grant> {
        let own = self.without.role.as_ref()?;
        let allowed = self.without.writable_paths()?;
        let is_new = |path: &&PathBuf| !allowed.iter().any(|own| path.starts_with(own));
        let gained = match self.with.writable_paths() {
            None => "the workspace".into(),
            Some(writable) => list(writable.iter().filter(is_new).map(|path| path.display())),
        };
        let origin = &self.with.role.as_ref().unwrap_or(own).value.origin;
        let summary = format!(
            "write to {gained}, which the role `{}` forbids",
            own.value.name
        );
        (!gained.is_empty()).then(|| Grant::new(summary, origin))
    }
}

/// What an approval of `agent` is bound to. Its personal files are grants of their own, so an
/// approval outlasts a release that adds one to the built-in agent that it extends.
fn contents(agent: &Agent) -> String {
    let agent = Agent {
        personal: Vec::new(),
        ..agent.clone()
    };
    serde_json::to_string(&agent).unwrap_or_default()
}

/// A personal file goes in although git ignores it, so a project could name a secret as one.
/// Those of the user's own definition, or of the built-in one for the same program, need no approval.
fn personal_files(agent: &Agent, own: Option<&Agent>) -> impl Iterator<Item = String> {
    let is_known = move |path: &PathBuf| {
        let mut built_in = Agent::BUILT_IN.into_iter().filter_map(Agent::built_in);
        own.is_some_and(|own| own.personal.contains(path))
            || built_in.any(|it| it.command == agent.command && it.personal.contains(path))
    };
    let added = agent.personal.iter().filter(move |path| !is_known(path));
    added.map(|path| {
        format!(
            "read any {} in the workspace, even if git ignores it",
            path.display()
        )
    })
}

/// An agent's keys and the network's rules follow its own variables too.
fn redirections(agent: &Agent, own: Option<&Agent>) -> impl Iterator<Item = String> {
    fn variables(agent: &Agent) -> impl Iterator<Item = (&String, &String)> {
        let cases = agent.cases.iter().flat_map(|case| &case.setup.env);
        let headless = agent.headless.iter().flat_map(|headless| &headless.env);
        agent.setup.env.iter().chain(cases).chain(headless)
    }
    let known: HashSet<_> = own.into_iter().flat_map(variables).collect();
    // The values are templates, so none can be taken for a local address.
    variables(agent)
        .filter(move |variable| !known.contains(variable) && items::redirects(variable.0, ""))
        .map(|(name, value)| items::redirection(name, value))
}

/// A mission chooses profiles and roles, and runs commands.
pub fn of_mission(mission: &Mission) -> Option<Grant> {
    let step = |step: &Step| {
        let mut parts = vec![step.name.clone()];
        parts.extend(
            step.profile
                .iter()
                .map(|name| format!("on the profile `{name}`")),
        );
        parts.extend(step.role.iter().map(|name| format!("as `{name}`")));
        parts.extend(
            step.checks
                .iter()
                .map(|command| format!("checked by {command:?}")),
        );
        parts.join(" ")
    };
    let steps = list(mission.steps.iter().map(step));
    let summary = format!("run its mission `{}`: {steps}", mission.name);
    mission
        .origin
        .in_project
        .then(|| Grant::new(summary, &mission.origin))
}

/// A build has the whole network, so the files that it copies count as much as its instructions.
pub(super) fn of_build(dockerfile: &Dockerfile) -> Grant {
    let files: Vec<_> = (dockerfile.inputs.iter())
        .filter(|input| !matches!(input.content, Content::Directory))
        .map(|input| input.path.display())
        .collect();
    let copies = match files.len() {
        0 => String::new(),
        count @ ..=INPUTS_SHOWN => format!("; it copies {}", list(&files[..count])),
        count => format!(
            "; it copies {count} files: {}, ...",
            list(&files[..INPUTS_SHOWN])
        ),
    };
    let origin = Origin {
        layer: Layer::Project,
        file: Some(dockerfile.path.to_string_lossy().into()),
        in_project: true,
        ..Origin::default()
    };
    let summary = format!("build {}, with an open network{copies}", Dockerfile::PATH);
    Grant::standing_for(summary, &dockerfile.digest(), &origin)
}
