//! From a request to a draft: chooses a profile, has the facts read, and runs the stages.

mod eligibility;
mod snapshot;

use std::{path::Path, sync::OnceLock};

pub use eligibility::{Ineligible, Reason};
pub use snapshot::ConfigSnapshot;

use super::{
    Approvals, Draft, Grant, MountTable, Request,
    choice::Choice,
    facts::Reader,
    grants,
    matching::{self, Match},
};
use crate::{
    config::{Config, Family, Paths, files::Texts, syntax::Problems},
    error::{Kind, Result},
    host::Host,
    store::Store,
    workspace::Workspace,
};

/// The workspace and the config, read once, so that every plan made from them agrees.
pub struct Resolver {
    reader: Reader,
    texts: Texts,
    config: Config,
    /// The config without the project's.
    own_config: OnceLock<Config>,
    /// Whether the workspace is an empty directory of ramekin's own.
    is_scratch: bool,
}

pub fn resolve(host: &Host, store: &Store, request: &Request) -> Result<Draft> {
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
        let is_scratch = no_workspace.is_some();
        let mut problems = Problems::default();
        let texts = Texts::read(host, &workspace.root, !is_scratch, &mut problems);
        let resolver = Self::new(Reader::new(host, store, workspace), texts, &mut problems);
        problems.first()?;
        Ok(Self {
            is_scratch,
            ..resolver
        })
    }

    /// For looking at config: this works in any directory, and mistakes go to `problems`.
    pub fn inspect(host: &Host, store: &Store, problems: &mut Problems) -> Result<Self> {
        let located = Workspace::locate(host, None)?;
        let workspace = located.clone().admit(host).unwrap_or(located);
        let texts = Texts::read(host, &workspace.root, true, problems);
        Ok(Self::new(
            Reader::new(host, store, workspace),
            texts,
            problems,
        ))
    }

    fn new(reader: Reader, texts: Texts, problems: &mut Problems) -> Self {
        let paths = Paths {
            home: reader.host.home.clone(),
            workspace: reader.workspace.root.clone(),
        };
        Self {
            config: Config::from_texts(&texts, &paths, problems),
            reader,
            texts,
            own_config: OnceLock::new(),
            is_scratch: false,
        }
    }

    /// The host, with no directory of the workspace on its PATH.
    pub fn host(&self) -> &Host {
        &self.reader.host
    }

    pub fn store(&self) -> &Store {
        &self.reader.store
    }

    pub fn workspace(&self) -> &Workspace {
        &self.reader.workspace
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn approvals(&self) -> Result<Approvals> {
        Approvals::load(self.store(), &self.workspace().root)
    }

    /// The draft for `request`, whose `dir` and `no_workspace` were used on loading.
    pub fn resolve(&self, request: &Request) -> Result<Draft> {
        let choice = self.choose(request)?;
        MountTable::check_count(&choice.settings)?;
        let grants = self.grants(&choice, request)?;
        let (choice, facts) = self.reader.gather(&choice, request.list_default_masks)?;
        Draft::new(&choice, &request.action, &facts, grants)
    }

    /// The grants of every profile, role and mission that could be launched here, some repeated.
    pub fn all_grants(&self) -> Result<Vec<Grant>> {
        let named = |family| {
            let names = self.config.names(family).into_iter();
            names.map(|name| Some(name.into()))
        };
        let profiles = named(Family::Profile).map(|profile| (profile, None));
        let roles = named(Family::Role).map(|role| (None, role));
        let mut grants = Vec::new();
        for (profile, role) in [(None, None)].into_iter().chain(profiles).chain(roles) {
            let request = Request {
                profile,
                role,
                ..Request::default()
            };
            if let Ok(choice) = self.choose(&request) {
                grants.extend(self.grants(&choice, &request)?);
            }
        }
        let missions = self.config.missions().into_values();
        grants.extend(missions.filter_map(grants::of_mission));
        Ok(grants)
    }

    fn grants(&self, choice: &Choice, request: &Request) -> Result<Vec<Grant>> {
        let baseline = self.config.project_file.as_ref().map(|_| {
            choice.baseline(
                self.own_config
                    .get_or_init(|| self.config.without_project()),
            )
        });
        let facts = self.reader.for_grants(choice, baseline.as_ref())?;
        let mission = (request.mission.as_ref()).map(|name| self.config.mission(name));
        Ok(grants::resolve(&facts, mission.transpose()?))
    }

    /// The roles that suit `task`, best first. It fails if none does.
    pub fn rank_roles(&self, task: &str) -> Result<Vec<Match>> {
        matching::rank(&self.config, task, || self.reader.file_names())
    }

    /// The role that the command line names.
    fn role_for(&self, request: &Request) -> Result<Option<String>> {
        match (request.role.as_deref(), &request.task) {
            (Some("auto"), None) => Err(Kind::Usage
                .error("`-r auto` needs a task to pick a role from")
                .hint("use it with `ramekin ask`, or name a role from `ramekin role list`")),
            (Some("auto"), Some(task)) => Ok(Some(self.rank_roles(task)?.swap_remove(0).role)),
            _ => Ok(request.role.clone()),
        }
    }
}
