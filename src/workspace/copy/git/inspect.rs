//! What commits change, and what the user's own history has had.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;

use bstr::ByteSlice;

use super::{
    history::{lines, negated, parse_entry},
    state::Blob,
};
use crate::{
    error::Result,
    workspace::{
        copy::{
            RelPath,
            version::{Id, parse_id},
        },
        git::{Git, fields, on_files},
    },
};

pub struct Commit {
    pub id: Id,
    pub parents: Vec<Id>,
    pub subject: String,
    /// In a merge, only the paths that differ from every parent.
    pub changes: Vec<FileChange>,
}

#[derive(Clone)]
pub struct FileChange {
    pub path: RelPath,
    /// In the first parent.
    pub before: Option<Blob>,
    pub after: Option<Blob>,
}

const RAW: [&str; 6] = [
    "--raw",
    "-z",
    "--no-renames",
    "--no-abbrev",
    "--no-ext-diff",
    "--ignore-submodules=none",
];

/// The commits that `tips` reach and `known` do not, parents first.
pub fn commits(git: &Git, tips: &BTreeSet<Id>, known: &BTreeSet<Id>) -> Result<Vec<Commit>> {
    log(git, &(tips - known), known, &["-c"], &[])
}

/// Every version that the commits which `tips` reach have had at each of `paths`.
pub fn versions(
    git: &Git,
    tips: &BTreeSet<Id>,
    paths: &[&RelPath],
) -> Result<BTreeSet<(RelPath, Blob)>> {
    let mut versions = BTreeSet::new();
    // A command line has room for only so many.
    for paths in paths.chunks(500) {
        let commits = log(
            git,
            tips,
            &BTreeSet::new(),
            &["-c", "--full-history"],
            paths,
        )?;
        let changes = commits.into_iter().flat_map(|commit| commit.changes);
        versions.extend(changes.filter_map(|it| Some((it.path, it.after?))));
    }
    Ok(versions)
}

fn log(
    git: &Git,
    tips: &BTreeSet<Id>,
    known: &BTreeSet<Id>,
    options: &[&str],
    paths: &[&RelPath],
) -> Result<Vec<Commit>> {
    if tips.is_empty() {
        return Ok(Vec::new());
    }
    let fixed = [
        "log",
        "--topo-order",
        "--reverse",
        "--root",
        "--no-show-signature",
        "--format=%x00%H %P%x09%s",
    ];
    let arguments = [&fixed[..], &RAW, options, &["--ignore-missing", "--stdin"]].concat();
    let paths: Vec<_> = paths.iter().map(|it| it.as_path()).collect();
    let output = git.feed(
        on_files(&arguments, &paths),
        (lines(tips) + &negated(known)).as_bytes(),
    )?;
    let mut commits: Vec<Commit> = Vec::new();
    let mut items = fields(&output);
    while let Some(item) = items.next().map(<[u8]>::trim_ascii_start) {
        if item.starts_with(b":") {
            let change = parse_change(item, items.next().unwrap_or_default());
            if let Some(commit) = commits.last_mut() {
                commit.changes.push(change);
            }
        } else if let Some((ids, subject)) = item.split_once_str("\t") {
            let mut ids = ids.split_str(" ").filter_map(parse_id);
            commits.extend(ids.next().map(|id| Commit {
                id,
                parents: ids.collect(),
                subject: subject.to_str_lossy().into(),
                changes: Vec::new(),
            }));
        }
    }
    Ok(commits)
}

/// From one commit or tree to another. `None` is the empty one.
pub fn differences(git: &Git, from: Option<Id>, to: Id) -> Result<Vec<FileChange>> {
    let [from, to] = [from.unwrap_or(Id::empty_tree(to.kind())), to].map(|id| id.to_string());
    compare(git, ["diff-tree", "-r"], &[&from, &to])
}

/// From a commit or tree to the index.
pub fn staged(git: &Git, from: Id) -> Result<Vec<FileChange>> {
    compare(git, ["diff-index", "--cached"], &[&from.to_string()])
}

fn compare(git: &Git, command: [&str; 2], trees: &[&str]) -> Result<Vec<FileChange>> {
    let output = git.run([&command[..], &RAW, trees].concat())?;
    let items: Vec<_> = fields(&output).collect();
    Ok(items
        .chunks_exact(2)
        .map(|pair| parse_change(pair[0], pair[1]))
        .collect())
}

/// `:MODE MODE ID ID STATUS`, with one more colon, mode and id for each further parent.
fn parse_change(item: &[u8], path: &[u8]) -> FileChange {
    let parents = item.iter().take_while(|byte| **byte == b':').count();
    let words: Vec<_> = item[parents..].split_str(" ").collect();
    let blob = |at: usize| {
        let mode = u32::from_str_radix(words.get(at)?.to_str().ok()?, 8).ok()?;
        Some((mode, parse_id(words.get(at + parents + 1)?)?)).filter(|_| mode != 0)
    };
    FileChange {
        path: RelPath::new(path),
        before: blob(0),
        after: blob(parents),
    }
}

/// Every file of a commit.
pub fn files(git: &Git, commit: Option<Id>) -> Result<BTreeMap<RelPath, Blob>> {
    files_named(git, commit, &[])
}

/// With no `paths`, all of them.
pub fn files_named(
    git: &Git,
    commit: Option<Id>,
    paths: &[RelPath],
) -> Result<BTreeMap<RelPath, Blob>> {
    let Some(commit) = commit else {
        return Ok(BTreeMap::new());
    };
    let command = [
        "--literal-pathspecs",
        "ls-tree",
        "-r",
        "-z",
        "--full-tree",
        &commit.to_string(),
        "--",
    ];
    let paths = paths.iter().map(|it| it.as_path().as_os_str());
    let listing = git.run(command.map(OsStr::new).into_iter().chain(paths))?;
    Ok(fields(&listing).filter_map(parse_entry).collect())
}
