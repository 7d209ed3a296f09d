//! What the command line asks for.

use std::path::PathBuf;

use crate::config::FileMode;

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
    /// The mode to use in place of config's.
    pub files: Option<FileMode>,
    /// An empty directory to work in directly, with no project layer.
    pub no_workspace: Option<PathBuf>,
    /// Lists the default masks even where a copy keeps those files out by name. It may start git.
    pub list_default_masks: bool,
}

/// What a session runs.
#[derive(Clone, Debug, Eq, PartialEq)]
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
