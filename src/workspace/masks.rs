//! The files that are hidden with no config, and what git makes of a hidden file.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use walkdir::{DirEntry, WalkDir};

use super::{
    Repository, Workspace,
    git::{Git, fields, on_files},
    names, paths,
};
use crate::{
    error::Result,
    host::Host,
    store::{self, Store},
};

/// How many paths go on one command line.
const BATCH: usize = 500;

/// The files with a secret's name, down to `depth` below `root`. A symlink stands for the file
/// that it leads to; outside the workspace, that is out of sight already.
pub fn candidates(root: &Path, depth: usize) -> BTreeSet<PathBuf> {
    let is_searched = |entry: &DirEntry| {
        let mut skipped = names::DEPENDENCY_DIRECTORIES.iter().chain(&[".git"]);
        !skipped.any(|name| entry.file_name() == *name)
    };
    let walk = WalkDir::new(root).min_depth(1).max_depth(depth);
    (walk.into_iter().filter_entry(is_searched).flatten())
        .filter(|entry| names::is_secret(entry.path()))
        .map(|entry| paths::resolve(entry.path()))
        .filter(|path| path.starts_with(root) && path.is_file())
        .collect()
}

#[derive(Default)]
pub struct Hidden {
    pub files: BTreeSet<PathBuf>,
    /// Those that git tracks without the skip-worktree mark.
    pub tracked: Vec<PathBuf>,
}

/// Those of `files` that are untracked, or that were hidden before and differ from what git has.
pub fn to_hide(
    host: &Host,
    store: &Store,
    workspace: &Workspace,
    mut files: BTreeSet<PathBuf>,
) -> Result<Hidden> {
    let indexes = indexes(host, workspace, &files)?;
    let mut tracked = Vec::new();
    if indexes.iter().all(|index| index.entries.is_empty()) {
        return Ok(Hidden { files, tracked });
    }
    let hidden_before = remembered(store, &workspace.root)?;
    for index in &indexes {
        for IndexEntry {
            name,
            skip_worktree,
        } in &index.entries
        {
            let file = index.work_tree.join(name);
            // An agent can put any name in the index, but not contents that it has never seen.
            let in_git = || {
                let blob = format!(":0:{}", name.display());
                let staged = index.git.run(["cat-file", "blob", &blob]);
                staged.is_ok_and(|staged| paths::read_small(&file).is_ok_and(|now| now == staged))
            };
            if !hidden_before.contains(&file) || in_git() {
                files.remove(&file);
            } else if !skip_worktree {
                tracked.push(file);
            }
        }
    }
    Ok(Hidden { files, tracked })
}

/// The files at or below `masked` that git tracks without the skip-worktree mark.
pub fn tracked(
    host: &Host,
    workspace: &Workspace,
    masked: &BTreeSet<PathBuf>,
) -> Result<Vec<PathBuf>> {
    let indexes = indexes(host, workspace, masked)?;
    let files = indexes.iter().flat_map(|index| {
        let unmarked = index.entries.iter().filter(|entry| !entry.skip_worktree);
        unmarked.map(|entry| index.work_tree.join(&entry.name))
    });
    Ok(files.collect())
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

/// What one repository tracks of the paths that were asked about.
struct Index {
    git: Git,
    work_tree: PathBuf,
    entries: Vec<IndexEntry>,
}

struct IndexEntry {
    /// From the work tree.
    name: PathBuf,
    skip_worktree: bool,
}

/// Asks the innermost repository around each of `files`, which may be a submodule.
fn indexes(host: &Host, workspace: &Workspace, files: &BTreeSet<PathBuf>) -> Result<Vec<Index>> {
    let mut groups = BTreeMap::new();
    for file in files {
        let parents = file.ancestors().skip(1);
        let nested = (parents.take_while(|parent| *parent != workspace.root))
            .find_map(|parent| Repository::at(parent).ok().flatten());
        if let Some(repository) = nested.or_else(|| workspace.repository.clone()) {
            let group = groups.entry(repository.work_tree.clone());
            group.or_insert((repository, Vec::new())).1.push(file);
        }
    }
    let git = (!groups.is_empty()).then(|| Git::find(host, workspace));
    let Some(git) = git.flatten() else {
        return Ok(Vec::new());
    };
    let index = |(work_tree, (repository, files)): (PathBuf, (Repository, Vec<_>))| {
        let git = git.inside(&repository);
        let entries = match index_entries(&git, &files) {
            // A broken repository in some subdirectory is no reason to refuse a launch.
            Err(_) if work_tree != workspace.root => Vec::new(),
            entries => entries?,
        };
        Ok(Index {
            git,
            work_tree,
            entries,
        })
    };
    groups.into_iter().map(index).collect()
}

fn index_entries(git: &Git, files: &[impl AsRef<Path>]) -> Result<Vec<IndexEntry>> {
    let mut entries = Vec::new();
    for batch in files.chunks(BATCH) {
        let listing = git.run(on_files(&["ls-files", "-z", "-t"], batch))?;
        entries.extend(fields(&listing).filter_map(|entry| {
            let (tag, name) = entry.split_at_checked(2)?;
            Some(IndexEntry {
                name: paths::from_bytes(name).into(),
                skip_worktree: tag == b"S ",
            })
        }));
    }
    Ok(entries)
}
