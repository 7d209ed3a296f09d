//! The directory that the agent works in: git facts, protections and isolated copies.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Workspace {
    /// With symlinks resolved.
    pub root: PathBuf,
    /// Where the agent starts: the root, or a directory below it.
    pub start: PathBuf,
}
