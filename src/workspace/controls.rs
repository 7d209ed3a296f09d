//! The paths through which a workspace steers the host's git, jj and ramekin.

use std::path::{Path, PathBuf};

use super::{
    Repository, Workspace,
    git_config::{self, Entry},
    paths,
};
use crate::host::Host;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Control {
    Directory,
    File,
    GitConfig,
}

/// Paths are as the host's tools spell them, symlinks and all, and need not exist.
#[derive(Clone, Debug, Default)]
pub struct Controls {
    pub read_only: Vec<(PathBuf, Control)>,
    /// The git directories that are covered.
    pub git_dirs: Vec<PathBuf>,
}

impl Controls {
    /// `settings` are the host's, in this workspace.
    pub fn find(host: &Host, workspace: &Workspace, settings: &[Entry]) -> Self {
        let root = &workspace.root;
        let mut controls = Self::default();
        controls.add(root.join(".ramekin"), Control::Directory);
        controls.add_jj(&root.join(".jj"));
        if let Some(repository) = &workspace.repository {
            controls.add_repository(repository, settings);
        }
        for dir in checkouts_within(workspace) {
            let git_dir = dir.join(".git");
            if git_dir.join("HEAD").is_file() && paths::resolve(&git_dir) == git_dir {
                controls.add_git_dir(git_dir);
            }
        }
        for entry in settings {
            // The user's own config may be a symlink into a repository of dotfiles.
            controls.add(entry.file.clone(), Control::GitConfig);
            if let Some(included) = entry.included(&host.home) {
                controls.add(included, Control::GitConfig);
            }
        }
        if let Some(hooks) = hooks_path(host, root, settings) {
            controls.add_hooks(hooks);
        }
        controls
    }

    fn add_repository(&mut self, repository: &Repository, settings: &[Entry]) {
        let Repository {
            work_tree, git_dir, ..
        } = repository;
        self.add_if_file(work_tree.join(".git"));
        for dir in repository.control_dirs() {
            self.add_git_dir(dir);
        }
        let per_worktree =
            git_config::last(settings, "extensions.worktreeconfig").is_some_and(Entry::is_true);
        if per_worktree {
            let main = repository.common_dir.join("config.worktree");
            self.add(main, Control::GitConfig);
        }
        for record in repository.worktree_records() {
            let in_reach = record == *git_dir
                || Repository::work_tree_of(&record)
                    .is_some_and(|tree| tree.starts_with(work_tree));
            let own_config = record.join("config.worktree");
            if own_config.exists() || (per_worktree && in_reach) {
                self.add(own_config, Control::GitConfig);
            }
            if in_reach {
                self.add_if_file(record.join("commondir"));
                self.add_if_file(record.join("gitdir"));
                self.git_dirs.push(record);
            } else {
                self.add(record, Control::Directory);
            }
        }
    }

    fn add_git_dir(&mut self, dir: PathBuf) {
        self.add(dir.join("config"), Control::GitConfig);
        if dir.join("config.worktree").exists() {
            self.add(dir.join("config.worktree"), Control::GitConfig);
        }
        self.add_hooks(dir.join("hooks"));
        self.git_dirs.push(dir);
    }

    fn add_hooks(&mut self, dir: PathBuf) {
        for hook in paths::children(&dir) {
            if hook.is_symlink() {
                self.add_if_file(hook);
            }
        }
        self.add(dir, Control::Directory);
    }

    fn add_jj(&mut self, jj: &Path) {
        if !jj.is_dir() {
            return;
        }
        self.add(jj.join("workspace-config.toml"), Control::File);
        if jj.join("repo").is_dir() {
            self.add(jj.join("repo/config.toml"), Control::File);
        }
        for pointer in [
            "repo",
            "repo/config-id",
            "workspace-config-id",
            "repo/store/git_target",
        ] {
            self.add_if_file(jj.join(pointer));
        }
        let backing = jj.join("repo/store/git");
        if backing.is_dir() {
            self.add_git_dir(backing);
        }
    }

    fn add_if_file(&mut self, path: PathBuf) {
        if path.is_file() {
            self.add(path, Control::File);
        }
    }

    fn add(&mut self, path: PathBuf, control: Control) {
        if !self.read_only.iter().any(|(known, _)| *known == path) {
            self.read_only.push((path, control));
        }
    }
}

/// Where other repositories can be found without a walk: a repository's submodules, which may hold
/// their own git directories, or the projects in a folder of projects.
fn checkouts_within(workspace: &Workspace) -> Vec<PathBuf> {
    let root = &workspace.root;
    if workspace.repository.is_none() {
        return paths::children(root);
    }
    let mut submodules = git_config::skim(&root.join(".gitmodules"), "path");
    submodules.retain(|path| path.starts_with(root) && path != root);
    submodules
}

/// The directory of hooks that `core.hooksPath` chooses.
fn hooks_path(host: &Host, root: &Path, settings: &[Entry]) -> Option<PathBuf> {
    let setting = git_config::last(settings, "core.hookspath")?;
    let mut dir = setting.path(&host.home, root);
    // husky's hooks, in `_`, only run their namesakes one level up.
    if dir.ends_with("_") && dir.parent() != Some(root) {
        dir.pop();
    }
    (!setting.value.is_empty()).then_some(dir)
}
