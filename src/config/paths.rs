//! What the paths in config mean, on the host and in the container.

use std::path::{Component, Path, PathBuf};

use super::syntax::Value;
use crate::error::Result;

/// The container's home directory, whoever the user is.
pub const HOME: &str = "/root";

/// The longest path that Linux takes.
const MAX_LENGTH: usize = 4096;

/// The directories that paths start from.
#[derive(Clone, Debug, Default)]
pub struct Paths {
    /// The host's home directory.
    pub home: PathBuf,
    pub workspace: PathBuf,
}

impl Paths {
    /// A path on the host. `..` stays, since only the file system knows where it leads.
    pub(super) fn source(&self, value: &Value) -> Result<PathBuf> {
        self.expand(value, &self.home)
    }

    /// A path in the container.
    pub(super) fn target(&self, value: &Value) -> Result<PathBuf> {
        Ok(normalise(&self.expand(value, Path::new(HOME))?))
    }

    fn expand(&self, value: &Value, home: &Path) -> Result<PathBuf> {
        let typed = value.as_typed()?;
        let refuse = |message: &str, hint: &str| Err(value.error(message).hint(hint));
        if typed.is_empty() {
            return refuse("this path is empty", "name a file or a directory");
        }
        if typed.len() > MAX_LENGTH {
            return refuse("this path is too long", "a path has at most 4096 bytes");
        }
        if typed.starts_with("$HOME") || typed.starts_with("${") {
            return refuse(
                "paths do not expand variables",
                "write `~` for the home directory, or spell the path out",
            );
        }
        let path = match typed.strip_prefix('~') {
            None => self.workspace.join(typed),
            Some(rest) if rest.is_empty() || rest.starts_with('/') => {
                home.join(rest.trim_start_matches('/'))
            }
            Some(_) => {
                return refuse(
                    "`~` stands only for your own home directory",
                    "write `~/name`, an absolute path, or `./~name` for a file of that name",
                );
            }
        };
        Ok(path.components().collect())
    }
}

/// `path` with each `..` taken back, without asking the file system.
pub fn normalise(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(normal.pop()),
            Component::CurDir => {}
            _ => normal.push(component),
        }
    }
    normal
}
