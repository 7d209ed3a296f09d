//! What the agent's definition adds to a plan. It is the lowest layer: it never replaces a variable,
//! a secret or a mount that config has set.

mod admission;
mod carry;
mod command;
mod model_choice;
mod settings;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use self::{command::Command, settings::Settings};
use super::{Action, HOME, ImageFacts, Mount, MountKind, Plan, Variable, network, prompt};
use crate::{
    config::{
        Agent, HostPattern, NetworkMode, Origin, Secret, SecretSource, Setting,
        agent::{
            Case, Condition, Directory, Setup,
            template::{self, Placeholder},
        },
    },
    error::{Kind, Result},
    host::Host,
    store::{self, Store},
};

/// Where the container sees the appended prompt.
pub const PROMPT_FILE: &str = "/run/ramekin/prompt.md";

/// Where the agent leaves its proposals, relative to the container's home.
pub const OUTBOX: &str = ".ramekin/outbox";

/// What [`complete`] leaves for [`learn`].
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Launch {
    /// `None` when something other than the agent runs.
    command: Option<Command>,
    /// Templates, by path.
    files: BTreeMap<PathBuf, String>,
    /// What the templates quote of the user's settings, by pointer.
    quoted: BTreeMap<String, Vec<String>>,
    /// Whether nobody is there to answer the agent.
    pub headless: bool,
}

/// All that the store holds for one agent in one workspace.
pub fn state_root(store: &Store, plan: &Plan) -> PathBuf {
    let workspace = store.workspace(&plan.workspace.root);
    workspace.join("agents").join(&plan.agent.name)
}

/// What is mounted as `directory`. These lie side by side even where their targets nest, so that
/// no session can swap one for a symlink.
pub fn state_directory(store: &Store, plan: &Plan, directory: &Directory) -> PathBuf {
    state_root(store, plan).join(store::workspace_name(&directory.path))
}

/// What is mounted as the outbox.
pub fn outbox(store: &Store, plan: &Plan) -> PathBuf {
    let workspace = store.workspace(&plan.workspace.root);
    workspace.join("outbox").join(&plan.agent.name)
}

/// Adds the command, and the agent's variables, hosts, keys, mounts and files.
pub fn complete(
    plan: &mut Plan,
    host: &Host,
    store: &Store,
    profile_args: &[String],
    action: &Action,
) -> Result<()> {
    let agent = plan.agent.clone();
    let settings = Settings::read(&agent, host, store);
    let run_args = match action {
        Action::Agent(args) | Action::Headless(args) => args.as_slice(),
        Action::Command(_) => &[],
    };
    let args = [profile_args, run_args].concat();
    forward_endpoints(plan, host)?;
    add_providers(plan, host, &settings);

    let mut setup = agent.setup.clone();
    let holds = |condition: &Condition| holds(condition, plan, host, store, &settings, &args);
    for case in applicable(&agent.cases, holds) {
        setup.flags.extend(case.setup.flags.clone());
        setup.env.extend(case.setup.env.clone());
        setup.files.extend(case.setup.files.clone());
        allow(plan, &case.hosts);
    }
    let mut mode = Vec::new();
    if let Action::Headless(_) = action {
        let headless = agent
            .headless
            .clone()
            .ok_or_else(|| no_headless_mode(&agent))?;
        setup.env.extend(headless.env);
        mode = headless.args;
        plan.launch.headless = true;
    }

    add_state(plan, store);
    carry::add_mounts(plan, host, &settings);
    add_setup(plan, &setup, &settings);
    if let Action::Command(command) = action {
        plan.command.clone_from(command);
    } else {
        let command = Command::new(plan, mode, setup.flags, (profile_args, run_args), &settings);
        plan.command = command.words(&agent, None);
        plan.launch.command = Some(command);
    }
    Ok(())
}

/// Finishes the command and writes the prompt. This comes last, since the prompt describes the rest.
pub fn learn(plan: &mut Plan, facts: &ImageFacts) -> Result<()> {
    let prompt = prompt::render(plan);
    if let Some(mut command) = plan.launch.command.take() {
        command.learn(&plan.agent, facts);
        plan.command = command.words(&plan.agent, Some(&prompt));
    }
    for (path, template) in std::mem::take(&mut plan.launch.files) {
        let text = expand(plan, &template, &prompt);
        plan.files.insert(path, text);
    }
    plan.files.insert(PROMPT_FILE.into(), prompt);
    Ok(())
}

fn no_headless_mode(agent: &Agent) -> crate::error::Error {
    Kind::ProfileIneligible
        .error(format!("agent `{}` has no headless mode", agent.name))
        .hint(r#"add `headless "ARG"` to its definition, with the args that answer one prompt from stdin"#)
}

/// The first case that holds in each run of alternatives.
fn applicable(cases: &[Case], holds: impl Fn(&Condition) -> bool) -> Vec<&Case> {
    let applies = |case: &&Case| case.conditions.is_empty() || case.conditions.iter().any(&holds);
    let runs = cases.chunk_by(|_, next| next.otherwise);
    runs.filter_map(|run| run.iter().find(applies)).collect()
}

fn holds(
    condition: &Condition,
    plan: &Plan,
    host: &Host,
    store: &Store,
    settings: &Settings,
    args: &[String],
) -> bool {
    match condition {
        Condition::Env(name) => match variable(plan, name) {
            Some(Variable {
                value: Some(value), ..
            }) => !value.is_empty(),
            Some(_) => host.var(name).is_some(),
            None => has_secret(plan, name) && plan.network.mode.value == NetworkMode::Filtered,
        },
        Condition::Login(file, member) => {
            let path = store.login(&plan.agent.name).join(file);
            let has = |member: &str| {
                let login = store::read_json::<serde_json::Value>(&path).ok().flatten();
                login.is_some_and(|login| login.get(member).is_some())
            };
            member.as_deref().map_or_else(|| path.exists(), has)
        }
        Condition::Arg(start) => args.iter().any(|arg| {
            let value = arg.split_once('=').map_or("", |(_, value)| value);
            arg.starts_with(start) || value.starts_with(start)
        }),
        Condition::Setting(pointer, start) => settings
            .strings(pointer)
            .any(|text| text.starts_with(start)),
    }
}

fn variable<'a>(plan: &'a Plan, name: &str) -> Option<&'a Variable> {
    network::variable(plan, name).map(|setting| &setting.value)
}

fn has_secret(plan: &Plan, name: &str) -> bool {
    plan.secrets.iter().any(|secret| secret.value.name == name)
}

/// A key in the user's shell belongs with the URL beside it. Taking one without the other would send
/// that key, and the prompts, to a provider that the user had turned away from.
fn forward_endpoints(plan: &mut Plan, host: &Host) -> Result<()> {
    for name in plan.agent.endpoints.clone() {
        let Some(url) = host.var(&name).filter(|_| variable(plan, &name).is_none()) else {
            continue;
        };
        if url::Url::parse(url)
            .is_ok_and(|url| !url.username().is_empty() || url.password().is_some())
        {
            return Err(Kind::ConfigInvalid
                .error(format!("{name} holds a login, which the agent could read"))
                .hint(format!(
                    "take the login out of the URL, or hand it over with `env {{ {name} }}`"
                )));
        }
        plan.env
            .push(Setting::built_in(Variable { name, value: None }));
    }
    Ok(())
}

/// Allows the providers that the user has set up, and hides their keys.
fn add_providers(plan: &mut Plan, host: &Host, settings: &Settings) {
    allow(plan, &plan.agent.hosts.clone());
    let mut moved = BTreeMap::<&str, Vec<HostPattern>>::new();
    for (pattern, keys) in settings.providers() {
        allow(plan, std::slice::from_ref(&pattern));
        for key in keys {
            moved.entry(key).or_default().push(pattern.clone());
        }
    }
    for (name, usual) in plan.agent.keys.clone() {
        let hosts = moved.remove(name.as_str()).unwrap_or(usual);
        if variable(plan, &name).is_some() {
            allow(plan, &hosts);
        } else if host.var(&name).is_some() && !has_secret(plan, &name) {
            allow(plan, &hosts);
            let source = SecretSource::Variable;
            plan.secrets.push(Setting::built_in(Secret {
                name,
                source,
                hosts,
            }));
        }
    }
}

/// Also records them as the agent's own, so that an unattended run fails at once if one refuses it.
fn allow(plan: &mut Plan, hosts: &[HostPattern]) {
    for host in hosts {
        network::allow(plan, host.clone(), Origin::default());
        if !plan.agent.hosts.contains(host) {
            plan.agent.hosts.push(host.clone());
        }
    }
}

fn add_state(plan: &mut Plan, store: &Store) {
    let directories = plan.agent.directories.iter();
    let mut state: Vec<_> = directories
        .map(|directory| {
            (
                state_directory(store, plan, directory),
                directory.path.clone(),
            )
        })
        .collect();
    if plan.agent.config_directory().is_some() {
        state.push((outbox(store, plan), OUTBOX.into()));
    }
    for (source, path) in state {
        let mount = Mount {
            kind: MountKind::AgentState,
            source,
            target: Path::new(HOME).join(path),
            writable: true,
            directory: true,
        };
        add_mount(plan, mount);
    }
}

fn add_mount(plan: &mut Plan, mount: Mount) {
    if !plan
        .mounts
        .iter()
        .any(|known| known.value.target == mount.target)
    {
        plan.mounts.push(Setting::built_in(mount));
    }
}

fn add_setup(plan: &mut Plan, setup: &Setup, settings: &Settings) {
    for template in setup.files.values().chain(setup.env.values()) {
        for placeholder in template::placeholders(template) {
            if let Placeholder::Setting(pointer) | Placeholder::Each(pointer) = placeholder {
                let quoted = settings.strings(pointer).map(Into::into).collect();
                plan.launch.quoted.insert(pointer.into(), quoted);
            }
        }
    }
    for (name, template) in &setup.env {
        if variable(plan, name).is_none() && !has_secret(plan, name) {
            let (name, value) = (name.clone(), Some(expand(plan, template, "")));
            plan.env.push(Setting::built_in(Variable { name, value }));
        }
    }
    plan.launch.files.clone_from(&setup.files);
    // Nothing is added to a ready image, so it gets these as mounts.
    let files = match plan.image.ready {
        Some(_) => &mut plan.files,
        None => &mut plan.image.files,
    };
    files.extend(plan.agent.image_files.clone());
    let is_mounted = |path: &PathBuf| plan.mounts.iter().any(|mount| mount.value.target == *path);
    plan.launch.files.retain(|path, _| !is_mounted(path));
    plan.files.retain(|path, _| !is_mounted(path));
    model_choice::ask_image(plan);
}

fn expand(plan: &Plan, template: &str, prompt: &str) -> String {
    template::expand(template, |placeholder| lookup(plan, prompt, placeholder))
}

/// What the plan has for a placeholder.
pub fn lookup(plan: &Plan, prompt: &str, placeholder: Placeholder) -> Option<String> {
    let quoted = |pointer| plan.launch.quoted.get(pointer);
    let text = match placeholder {
        Placeholder::RawPrompt => return Some(prompt.into()),
        Placeholder::Each(pointer) => {
            let items = quoted(pointer)?.iter();
            return Some(items.map(|item| template::literal(item) + ",").collect());
        }
        Placeholder::Prompt => prompt,
        Placeholder::Workspace => plan.workspace.root.to_str()?,
        Placeholder::Env(name) => variable(plan, name)?.value.as_deref()?,
        Placeholder::KeyTail(name) => template::key_tail(variable(plan, name)?.value.as_deref()?),
        Placeholder::Setting(pointer) => quoted(pointer)?.first()?,
        Placeholder::Text(text) => text,
    };
    Some(template::literal(text))
}
