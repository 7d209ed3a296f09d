//! The files that are hidden with no config.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::{
    Workspace,
    git::{Git, fields, on_files},
    paths,
};
use crate::{
    error::Result,
    host::Host,
    store::{self, Store},
};

pub fn has_default_name(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str());
    name.is_some_and(|name| matches!(name, ".env" | ".envrc") || name.starts_with(".env."))
}

/// The `.env`, `.env.*` and `.envrc` files at `root`. A symlink stands for the file that it leads
/// to; outside the workspace, that is out of sight already.
pub fn candidates(root: &Path) -> BTreeSet<PathBuf> {
    paths::children(root)
        .iter()
        .filter(|path| has_default_name(path))
        .map(|path| paths::resolve(path))
        .filter(|path| path.starts_with(root) && path.is_file())
        .collect()
}

/// The [`candidates`] that are untracked.
pub fn by_default(host: &Host, store: &Store, workspace: &Workspace) -> Result<BTreeSet<PathBuf>> {
    let root = &workspace.root;
    let mut files = candidates(root);
    if files.is_empty() || workspace.repository.is_none() {
        return Ok(files);
    }
    let Some(git) = Git::find(host, workspace) else {
        return Ok(files);
    };
    let tracked = git.run(on_files(&["ls-files", "-z"], &Vec::from_iter(&files)))?;
    let hidden_before = remembered(store, root)?;
    for name in fields(&tracked).map(paths::from_bytes) {
        let file = root.join(name);
        // An agent can put any name in the index, but not contents that it has never seen.
        let in_git = || {
            let staged = git.run(["cat-file", "blob", &format!(":0:{}", name.display())]);
            staged.is_ok_and(|staged| paths::read_small(&file).is_ok_and(|now| now == staged))
        };
        if !hidden_before.contains(&file) || in_git() {
            files.remove(&file);
        }
    }
    Ok(files)
}

/// Notes that a session had `files` hidden by default, so that it cannot lift those masks for the next.
pub fn remember(store: &Store, root: &Path, files: BTreeSet<PathBuf>) -> Result<()> {
    let mut all = remembered(store, root)?;
    if files.is_subset(&all) {
        return Ok(());
    }
    all.extend(files);
    store::write_json(&record(store, root), &all)
}

fn remembered(store: &Store, root: &Path) -> Result<BTreeSet<PathBuf>> {
    Ok(store::read_json(&record(store, root))?.unwrap_or_default())
}

fn record(store: &Store, root: &Path) -> PathBuf {
    store.workspace(root).join("masked.json")
}

/// The tracked files at or below `masked` that git would see as changed once they are hidden.
pub fn seen_by_git(git: &Git, masked: &[PathBuf]) -> Result<Vec<PathBuf>> {
    if masked.is_empty() {
        return Ok(Vec::new());
    }
    let listing = git.run(on_files(&["ls-files", "-z", "-t"], masked))?;
    let names = fields(&listing).filter_map(|entry| entry.strip_prefix(b"H "));
    Ok(names.map(|name| paths::from_bytes(name).into()).collect())
}

/// Sets or clears a flag on tracked `files`.
pub fn mark(git: &Git, flag: &str, files: &[PathBuf]) -> Result<()> {
    if !files.is_empty() {
        let names: Vec<_> = files.iter().map(|file| paths::to_bytes(file)).collect();
        git.update_index(&[flag, "-z", "--stdin"], &names.join(&0))?;
    }
    Ok(())
}
