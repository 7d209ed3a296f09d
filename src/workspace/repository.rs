//! Finding a work tree's git directories by reading files, as git does.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{git_config, paths};
use crate::error::{Kind, Result};

/// Every path has its symlinks resolved.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Repository {
    pub work_tree: PathBuf,
    /// Holds this work tree's `HEAD` and index.
    pub git_dir: PathBuf,
    /// Holds objects, refs, config and hooks. It differs from `git_dir` in a linked worktree.
    pub common_dir: PathBuf,
}

impl Repository {
    /// The repository whose work tree is `root`.
    ///
    /// Whoever can write `root` can point its `.git` anywhere, and what it points at gets mounted.
    /// So a git directory outside `root` counts only if it points back.
    pub fn at(root: &Path) -> Result<Option<Self>> {
        let Some(git_dir) = Self::git_dir_of(root) else {
            return Ok(None);
        };
        let mut repository = Self {
            work_tree: root.into(),
            common_dir: git_dir.clone(),
            git_dir: git_dir.clone(),
        };
        if let Some(common_dir) = Self::common_dir_of(&git_dir) {
            repository.common_dir = common_dir;
        }
        let linked = repository.common_dir != git_dir;
        let vouched = if git_dir.starts_with(root) {
            repository.common_dir.starts_with(root)
        } else if linked {
            Self::work_tree_of(&git_dir).is_some_and(|tree| tree == root)
        } else {
            configured_work_tree(&git_dir).is_some_and(|tree| tree == root)
        };
        if vouched {
            return Ok(Some(repository));
        }
        let repair = if linked {
            "git worktree repair"
        } else {
            "git config core.worktree \"$PWD\""
        };
        Err(Kind::Usage
            .error(format!(
                "{}/.git leads to {}, which does not name this directory as its work tree",
                root.display(),
                git_dir.display()
            ))
            .hint(format!(
                "if the agent should have that repository, run `{repair}` here; if not, remove `.git`"
            )))
    }

    /// Where `dir/.git` leads, if that is a git directory. Nothing vouches for it.
    pub fn git_dir_of(dir: &Path) -> Option<PathBuf> {
        let entry = paths::resolve(&dir.join(".git"));
        let git_dir = pointer(&entry, "gitdir: ").map_or(entry, |to| paths::resolve(&dir.join(to)));
        git_dir.join("HEAD").is_file().then_some(git_dir)
    }

    /// The repository that holds the worktree record `git_dir`, if the record agrees.
    pub fn common_dir_of(git_dir: &Path) -> Option<PathBuf> {
        let named = paths::resolve(&git_dir.join(pointer(&git_dir.join("commondir"), "")?));
        (git_dir.parent()? == named.join("worktrees")).then_some(named)
    }

    /// The work tree that the worktree record `git_dir` belongs to.
    pub fn work_tree_of(git_dir: &Path) -> Option<PathBuf> {
        let entry = git_dir.join(pointer(&git_dir.join("gitdir"), "")?);
        Some(paths::resolve(entry.parent()?))
    }

    /// Whether `.git` reaches the git directory through a symlink, which a container would not have.
    pub fn points_through_symlink(&self) -> bool {
        pointer(&self.work_tree.join(".git"), "gitdir: ")
            .is_some_and(|to| !paths::trace(&self.work_tree.join(to)).1.is_empty())
    }

    /// The records of all linked worktrees.
    pub fn worktree_records(&self) -> Vec<PathBuf> {
        real_directories(&self.common_dir.join("worktrees"))
    }

    /// The directories with a config and hooks of their own: the repository's, then its submodules'.
    pub fn control_dirs(&self) -> Vec<PathBuf> {
        let mut found = vec![self.common_dir.clone()];
        let mut pending = vec![self.common_dir.join("modules")];
        if self.git_dir != self.common_dir {
            pending.push(self.git_dir.join("modules"));
        }
        while let Some(parent) = pending.pop() {
            for dir in real_directories(&parent) {
                if dir.join("HEAD").is_file() {
                    pending.push(dir.join("modules"));
                    found.push(dir);
                } else {
                    pending.push(dir);
                }
            }
        }
        found
    }
}

fn real_directories(parent: &Path) -> Vec<PathBuf> {
    let mut found = paths::children(parent);
    found.retain(|path| path.is_dir() && !path.is_symlink() && !parent.is_symlink());
    found
}

/// The path in a one-line file such as `.git` or `commondir`.
fn pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    let contents = paths::read_small(file).ok()?;
    let path = contents.strip_prefix(prefix.as_bytes())?.trim_ascii_end();
    Some(paths::from_bytes(path).into())
}

/// `core.worktree`, by which a submodule's git directory names its checkout.
fn configured_work_tree(git_dir: &Path) -> Option<PathBuf> {
    let files = ["config.worktree", "config"].map(|name| git_dir.join(name));
    files
        .iter()
        .find_map(|file| git_config::skim(file, "worktree").pop())
}
