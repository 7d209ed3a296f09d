//! A temporary repository, in which git compares and merges files that it does not otherwise have.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    io::Write,
};

use tempfile::TempDir;

use super::{
    Original, RelPath, Version,
    git::{history::History, state::Blob},
    version::{HashKind, Id, blob_id, is_text},
};
use crate::{
    error::{Kind, Result},
    workspace::git::{Git, fields, line},
};

/// Versions of files and symlinks, by path.
pub type Files = BTreeMap<RelPath, Version>;

pub struct Scratch {
    pub git: Git,
    /// The id that each blob here stands for.
    real_ids: HashMap<Id, Id>,
    _dir: TempDir,
}

impl Scratch {
    /// Has a branch for each of `trees`, where the first is the parent of the others. A file that
    /// `texts` lacks becomes a short binary one, which differs wherever the real one does.
    pub fn new(
        original: &Original,
        trees: &[(&str, &Files)],
        texts: &HashMap<Id, Vec<u8>>,
    ) -> Result<Self> {
        let dir = tempfile::tempdir()?;
        let history = History::open(original.git()?, dir.path().join("git"), HashKind::Sha1)?;
        history.use_attributes(original, &RelPath::default())?;
        let (mut script, mut real_ids) = (Vec::new(), HashMap::new());
        for (index, (name, files)) in trees.iter().enumerate() {
            writeln!(
                script,
                "commit refs/heads/{name}\ncommitter ramekin <> {index} +0000\ndata 0"
            )?;
            if index > 0 {
                writeln!(script, "from refs/heads/{}\ndeleteall", trees[0].0)?;
            }
            for (path, (mode, id)) in files
                .iter()
                .filter_map(|(path, it)| Some((path, it.in_git()?)))
            {
                let stand_in = format!("\0{id}");
                let contents = texts
                    .get(&id)
                    .map(Vec::as_slice)
                    .filter(|it| is_text(it))
                    .unwrap_or(stand_in.as_bytes());
                real_ids.insert(blob_id(HashKind::Sha1, contents)?, id);
                writeln!(
                    script,
                    "M {mode:o} inline {}\ndata {}",
                    crate::workspace::git::quoted(path.bytes()),
                    contents.len()
                )?;
                script.extend(contents);
            }
        }
        history.git.feed(["fast-import", "--quiet"], &script)?;
        Ok(Self {
            git: history.git,
            real_ids,
            _dir: dir,
        })
    }

    /// What a blob here stands for, unless git made it.
    pub fn real(&self, (mode, id): Blob) -> Option<Version> {
        Some(Version::from_git(mode, *self.real_ids.get(&id)?))
    }
}

/// The tree of a merge as `git merge` would make it, and the paths that conflict.
pub fn merge_commits(git: &Git, ours: &str, theirs: &str) -> Result<(Id, BTreeSet<RelPath>)> {
    // With only the changed files to see, git would take a directory for renamed too readily.
    let arguments = [
        "-c",
        "merge.directoryRenames=false",
        "merge-tree",
        "--write-tree",
        "--allow-unrelated-histories",
        "-z",
        "--name-only",
        "--no-messages",
    ];
    let output = git.output(arguments.iter().chain(&[ours, theirs]))?;
    let mut items = fields(&output.stdout);
    match items.next().and_then(super::version::parse_id) {
        Some(tree) => Ok((tree, items.map(RelPath::new).collect())),
        None => Err(Kind::Io
            .error(format!("`git merge-tree` failed: {}", line(&output.stderr)))
            .hint(
                "merging needs git 2.38 or later on this machine; `--branch NAME` needs no merge",
            )),
    }
}
