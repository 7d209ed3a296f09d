//! From a request to a plan.

mod frozen;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Mutex, OnceLock, PoisonError},
};

pub use frozen::Frozen;

use super::{
    Action, Dockerfile, ImageFacts, Plan, aliases, choice::Choice, masks, mounts, network,
    workspace,
};
use crate::{
    config::{Config, Entry, Item, Merged, Paths, files::Texts, syntax::Problems},
    error::{Kind, Result},
    host::Host,
    store::Store,
    workspace::{Workspace, git_config},
};

/// What the command line asks for.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub dir: Option<PathBuf>,
    pub profile: Option<String>,
    pub role: Option<String>,
    /// What `-r auto` picks a role for.
    pub task: Option<String>,
    /// The mission that this launch is a step of.
    pub mission: Option<String>,
    pub action: Action,
    /// The private copy to work in.
    pub isolated: Option<PathBuf>,
    /// An empty directory to work in, with no project layer.
    pub no_workspace: Option<PathBuf>,
}

/// The workspace and the config, read once, so that every plan made from them agrees.
pub struct Resolver {
    host: Host,
    store: Store,
    workspace: Workspace,
    texts: Texts,
    config: Config,
    own_config: OnceLock<Config>,
    git_settings: OnceLock<Result<Vec<git_config::Entry>>>,
    /// The masks that apply with no config.
    pub(super) masks: Vec<Entry>,
    /// The project's Dockerfile, by what is hidden from its build.
    dockerfiles: Mutex<HashMap<Vec<PathBuf>, Option<Dockerfile>>>,
}

pub fn resolve(host: &Host, store: &Store, request: &Request) -> Result<Plan> {
    let (dir, no_workspace) = (request.dir.as_deref(), request.no_workspace.as_deref());
    Resolver::load(host, store, dir, no_workspace)?.resolve(request)
}

impl Resolver {
    /// For launching: the workspace must be one that an agent may have, and the config valid.
    pub fn load(
        host: &Host,
        store: &Store,
        dir: Option<&Path>,
        no_workspace: Option<&Path>,
    ) -> Result<Self> {
        let workspace = match no_workspace {
            Some(empty) => Workspace::plain(empty),
            None => Workspace::find(host, dir)?,
        };
        let mut problems = Problems::default();
        let resolver = Self::new(
            host,
            store,
            workspace,
            no_workspace.is_none(),
            &mut problems,
        )?;
        problems.first()?;
        Ok(resolver)
    }

    /// For looking at config: this works in any directory, and mistakes go to `problems`.
    pub fn inspect(host: &Host, store: &Store, problems: &mut Problems) -> Result<Self> {
        let located = Workspace::locate(host, None)?;
        let workspace = located.clone().admit(host).unwrap_or(located);
        Self::new(host, store, workspace, true, problems)
    }

    fn new(
        host: &Host,
        store: &Store,
        workspace: Workspace,
        with_project: bool,
        problems: &mut Problems,
    ) -> Result<Self> {
        let texts = Texts::read(host, &workspace.root, with_project, problems);
        Self::from_texts(host, store, workspace, texts, problems)
    }

    fn from_texts(
        host: &Host,
        store: &Store,
        workspace: Workspace,
        texts: Texts,
        problems: &mut Problems,
    ) -> Result<Self> {
        let host = host.outside(&workspace.root);
        let paths = Paths {
            home: host.home.clone(),
            workspace: workspace.root.clone(),
        };
        let masks = workspace::default_masks(&host, store, &workspace)?.into_iter();
        Ok(Self {
            config: Config::from_texts(&texts, &paths, problems),
            texts,
            own_config: OnceLock::new(),
            git_settings: OnceLock::new(),
            masks: masks
                .map(|mask| Entry::built_in(Item::Mask(mask.target)))
                .collect(),
            dockerfiles: Mutex::default(),
            store: store.clone(),
            host,
            workspace,
        })
    }

    /// The host, with no directory of the workspace on its PATH.
    pub fn host(&self) -> &Host {
        &self.host
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The config without the project's.
    pub(super) fn own_config(&self) -> &Config {
        self.own_config
            .get_or_init(|| self.config.without_project())
    }

    fn git_settings(&self) -> Result<&[git_config::Entry]> {
        let read = || workspace::git_settings(&self.host, &self.workspace);
        let settings = self.git_settings.get_or_init(read);
        settings.as_deref().map_err(Clone::clone)
    }

    /// The plan for `request`, whose `dir` and `no_workspace` were settled on loading.
    pub fn resolve(&self, request: &Request) -> Result<Plan> {
        let choice = self.choose(request)?;
        let Choice { settings, .. } = &choice;
        let access = choice.access();
        let mut plan = Plan {
            profile: choice.profile.clone(),
            agent: choice.agent()?.clone(),
            role: choice.role.clone().map(|role| role.map(|role| role.name)),
            role_prompt: choice.role.as_ref().map(|role| role.value.text()),
            workspace: self.workspace.clone(),
            isolated: request.isolated.clone(),
            grants: self.grants(&choice, request)?,
            warnings: choice.warnings.iter().map(ToString::to_string).collect(),
            ..Plan::default()
        };
        take_settings(&mut plan, settings);
        plan.image.dockerfile = self.dockerfile(settings)?;

        mounts::add(&mut plan, self, &choice)?;
        // The agent's config must keep clear of the masks, and may then need some of its own.
        masks::add(&mut plan, self, settings)?;
        super::agent::complete(
            &mut plan,
            &self.host,
            &self.store,
            &settings.args(),
            &request.action,
        )?;
        masks::add(&mut plan, self, settings)?;
        workspace::complete(&mut plan, &self.host, self.git_settings()?)?;
        aliases::guard(&mut plan, &access, settings)?;
        masks::note_absent(&mut plan, self, settings);
        network::complete(&mut plan, &self.host, &self.store)?;
        Ok(plan)
    }

    /// The role that the command line names.
    pub(super) fn role_for(&self, request: &Request) -> Result<Option<String>> {
        match (request.role.as_deref(), &request.task) {
            (Some("auto"), None) => Err(Kind::Usage
                .error("`-r auto` needs a task to pick a role from")
                .hint("use it with `ramekin ask`, or name a role from `ramekin role list`")),
            (Some("auto"), Some(task)) => {
                super::matching::choose(&self.config, &self.workspace.root, task).map(Some)
            }
            _ => Ok(request.role.clone()),
        }
    }

    /// The project's Dockerfile, unless a ready image takes its place.
    pub(super) fn dockerfile(&self, settings: &Merged) -> Result<Option<Dockerfile>> {
        if settings.scalar("image").is_some() || !self.workspace.root.join(".ramekin").exists() {
            return Ok(None);
        }
        let masks = masks::Masks::of(self, settings);
        let masked: Vec<_> = masks
            .hidden()
            .iter()
            .map(|(_, path)| path.clone())
            .collect();
        let mut read = self
            .dockerfiles
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(dockerfile) = read.get(&masked) {
            return Ok(dockerfile.clone());
        }
        let dockerfile = Dockerfile::read(&self.workspace.root, &masked)?;
        read.insert(masked, dockerfile.clone());
        Ok(dockerfile)
    }
}

/// Copies over the settings that need no facts about the host.
fn take_settings(plan: &mut Plan, settings: &Merged) {
    for entry in settings.entries() {
        let won = settings.setting(entry, ());
        match entry.item.clone() {
            Item::Env(variable) => plan.env.push(won.with(variable)),
            Item::Secret(secret) => plan.secrets.push(won.with(secret)),
            Item::Service(service) => plan.services.push(won.with(service)),
            Item::Network(mode) => plan.network.mode = won.with(mode),
            Item::Allow(pattern) => plan.network.allow.push(won.with(pattern)),
            Item::Deny(pattern) => plan.network.deny.push(won.with(pattern)),
            Item::HostPort(port) => plan.network.host_ports.push(won.with(port)),
            Item::Port(mapping) => plan.network.ports.push(won.with(mapping)),
            Item::Package(name) => plan.image.packages.push(won.with(name)),
            Item::Image(name) => plan.image.ready = Some(won.with(name)),
            Item::Memory(bytes) => plan.limits.memory = Some(won.with(bytes)),
            Item::Cpus(count) => plan.limits.cpus = Some(won.with(count)),
            Item::Pids(count) => plan.limits.pids = won.with(count),
            Item::SshAgent(on) => plan.ssh_agent = won.with(on),
            Item::Sudo(on) => plan.sudo = won.with(on),
            _ => {}
        }
    }
    if let Some(ready) = &plan.image.ready {
        let has_dockerfile = plan.workspace.root.join(Dockerfile::PATH).exists();
        if has_dockerfile || !plan.image.packages.is_empty() {
            plan.notes.push(format!(
                "{} is a ready image, so `packages` and {} are not used",
                ready.value,
                Dockerfile::PATH
            ));
        }
        plan.image.packages.clear();
    }
}

impl Plan {
    /// Adds what could only be known once the image was. Call it once.
    pub fn learn(&mut self, facts: &ImageFacts) -> Result<()> {
        network::learn(self, facts);
        super::agent::learn(self, facts)
    }
}
