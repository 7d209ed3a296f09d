//! What a launch will do.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use super::Dockerfile;
use crate::{
    config::{
        Agent, HostPattern, NetworkMode, Origin, PortMapping, Secret, Service, Setting, Variable,
    },
    workspace::Workspace,
};

/// Where the container sees the files that ramekin makes for the session. Read-only.
pub const SESSION_FILES: &str = "/run/ramekin";

/// `config`, the launch, the agent's prompt and the approval screen all read this. It holds no value
/// from the host's environment.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Plan {
    /// The profile's name, and who selected it.
    pub profile: Setting<String>,
    pub agent: Agent,
    pub role: Option<Setting<String>>,
    /// The role's text and its directives, as the agent gets them.
    pub role_prompt: Option<String>,
    pub workspace: Workspace,
    /// The private copy that stands in for the workspace.
    pub isolated: Option<PathBuf>,
    pub command: Vec<String>,
    pub image: Image,
    pub env: Vec<Setting<Variable>>,
    /// Everything that is mounted except [`SESSION_FILES`], one entry for each target.
    pub mounts: Vec<Setting<Mount>>,
    /// Host paths that a mask names and the session would see, but that do not exist yet.
    pub absent_masks: Vec<PathBuf>,
    /// Read-only files made for this session, by their path in the container.
    pub files: BTreeMap<PathBuf, String>,
    pub network: Network,
    pub secrets: Vec<Setting<Secret>>,
    pub services: Vec<Setting<Service>>,
    pub limits: Limits,
    pub ssh_agent: Setting<bool>,
    pub sudo: Setting<bool>,
    pub launch: super::agent::Launch,
    /// What the project asks for beyond the user's own config.
    pub grants: Vec<Grant>,
    /// Advice that `ramekin config` shows.
    pub notes: Vec<String>,
    /// What a launch says too.
    pub warnings: Vec<String>,
}

/// What a session runs.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Action {
    /// The agent, with these arguments last.
    Agent(Vec<String>),
    /// The agent, answering one prompt from stdin.
    Headless(Vec<String>),
    /// This command instead of the agent.
    Command(Vec<String>),
}

impl Default for Action {
    fn default() -> Self {
        Self::Agent(Vec::new())
    }
}

/// A command as a person would type it.
pub fn shell_words(words: &[String]) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    quoter
        .join(words.iter().map(String::as_str))
        .unwrap_or_default()
}

/// One thing that needs the user's approval.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Grant {
    /// What it lets the session do, in plain words.
    pub summary: String,
    /// The approval is bound to this: the summary, and any contents that it stands for.
    pub key: String,
    pub origin: Origin,
}

#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Mount {
    pub kind: MountKind,
    /// With symlinks resolved. For a mask, `/dev/null`.
    pub source: PathBuf,
    pub target: PathBuf,
    pub writable: bool,
    /// Whether the target is a directory.
    pub directory: bool,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum MountKind {
    /// The workspace, its private copy, or a git directory that it needs.
    Workspace,
    /// A part of the workspace that is read-only or cannot be moved. Made at launch if missing.
    Protection,
    /// A host path that config names.
    Host,
    Mask,
    /// A directory in the store. Made at launch.
    Cache,
    /// The agent's history or outbox: a directory in the store. Made at launch.
    AgentState,
    /// The user's own config for the agent.
    AgentConfig,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Image {
    /// A ready image, which replaces the base, the packages, the Dockerfile and the agent's install.
    pub ready: Option<Setting<String>>,
    pub packages: Vec<Setting<String>>,
    pub dockerfile: Option<Dockerfile>,
    /// Files that belong to root in the image, by absolute path.
    pub files: BTreeMap<PathBuf, String>,
    /// Shell commands, by name, whose output becomes [`ImageFacts::answers`].
    pub questions: BTreeMap<String, String>,
}

/// What an image says about itself. It is asked once, when it is built.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct ImageFacts {
    /// The URLs of the registries that its npm and apt use.
    pub registries: Vec<String>,
    pub answers: BTreeMap<String, String>,
    pub agent_version: Option<String>,
    /// The terminal types that it has entries for.
    pub terminals: Vec<String>,
    pub node_version: Option<String>,
    /// Whether it has a Perl with sockets.
    pub perl: bool,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Network {
    pub mode: Setting<NetworkMode>,
    pub allow: Vec<Setting<HostPattern>>,
    pub deny: Vec<Setting<HostPattern>>,
    pub host_ports: Vec<Setting<u16>>,
    pub ports: Vec<Setting<PortMapping>>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Limits {
    /// In bytes.
    pub memory: Option<Setting<u64>>,
    pub cpus: Option<Setting<f64>>,
    pub pids: Setting<u32>,
}
