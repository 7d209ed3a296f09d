//! What config says about which paths cross between a workspace and its copy.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Every path starts at the workspace's root, and covers what is below it.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct Scope {
    /// Kept out, tracked or not. The names that are secret by default need no entry.
    pub masks: Vec<PathBuf>,
    /// A cache or a host path is mounted there, so nothing is carried.
    pub mounted: Vec<PathBuf>,
    /// These cross although git ignores them.
    pub shared: Vec<PathBuf>,
    /// The agent's personal project files, such as `CLAUDE.local.md`. They go in although git
    /// ignores them, and match in any directory.
    pub personal: Vec<PathBuf>,
    /// The user's own config for the agent, in a dotfiles repository. Changes to it are held.
    pub held: Vec<PathBuf>,
    /// Under a read-only role, the only paths whose changes come out.
    pub writable: Option<Vec<PathBuf>>,
}

impl Scope {
    /// For a copy that two steps of a mission share: what either must not see stays out.
    pub fn with(mut self, mut other: Self) -> Self {
        self.masks.append(&mut other.masks);
        self.mounted.append(&mut other.mounted);
        self.personal.append(&mut other.personal);
        self.held.append(&mut other.held);
        self.shared.retain(|path| other.shared.contains(path));
        self.writable = self
            .writable
            .zip(other.writable)
            .map(|(ours, theirs)| [ours, theirs].concat());
        self
    }
}
