//! The agent's requests for a kept-out file. It writes each as a file, and waits for the answer's.

use std::path::PathBuf;

use super::{
    RelPath, Synchroniser, WorkspaceCopy,
    tree::{Change, LocalTree, Tree},
};
use crate::{error::Result, workspace::paths};

const ENDING: &[u8] = b".share";

/// More at once than this is not a person's worth of questions.
const MAX_REQUESTS: usize = 8;

#[derive(Clone, Debug)]
pub struct Request {
    /// From the workspace's root.
    pub path: PathBuf,
    name: RelPath,
}

impl Request {
    pub fn answer(&self, copy: &WorkspaceCopy, is_granted: bool) {
        reply(
            copy,
            &self.name,
            if is_granted {
                "yes"
            } else {
                "the user did not share it"
            },
        );
    }
}

fn reply(copy: &WorkspaceCopy, name: &RelPath, text: &str) {
    // If the agent has made that impossible, it gets no answer.
    let _ = LocalTree::open(&copy.requests()).and_then(|tree| {
        let (tree, staged): (&dyn Tree, _) = (&tree, RelPath::from("staged"));
        tree.remove_all(&staged)?;
        tree.write(&staged, text.as_bytes(), 0o644)?;
        tree.change(
            &staged,
            Change::MoveOver(&RelPath::new([name.bytes(), b".answer"].concat())),
        )
    });
}

/// Removes what an earlier session left.
pub fn clear(copy: &WorkspaceCopy) -> Result<()> {
    let tree: &dyn Tree = &LocalTree::open(&copy.requests())?;
    let entries = tree.list(&RelPath::default())?;
    Ok(entries
        .into_iter()
        .try_for_each(|(name, _)| tree.remove_all(&RelPath::new(name)))?)
}

/// The new requests that need the user. The others are answered here.
pub fn take(synchroniser: &Synchroniser) -> Vec<Request> {
    let Ok(tree) = LocalTree::open(&synchroniser.copy.requests()) else {
        return Vec::new();
    };
    let tree: &dyn Tree = &tree;
    let names = tree
        .list(&RelPath::default())
        .unwrap_or_default()
        .into_iter();
    let names = names
        .map(|(name, _)| RelPath::new(name))
        .filter(|it| it.bytes().ends_with(ENDING));
    let judge = |name: RelPath| {
        let text = tree.read(&name, 4096).unwrap_or_default();
        tree.remove_all(&name).ok()?;
        let path = synchroniser.original.relative(paths::from_bytes(&text));
        let refusal = match path.filter(|it| it.is_plain() && str::from_utf8(it.bytes()).is_ok()) {
            None => "only a path in the workspace can be shared, and nothing in .git",
            Some(path) if synchroniser.rules.is_masked(&path) => "the user has masked it",
            Some(path) if synchroniser.rules.is_named_share(&path) => "yes",
            Some(path) => {
                return Some(Request {
                    path: path.as_path().into(),
                    name,
                });
            }
        };
        reply(&synchroniser.copy, &name, refusal);
        None
    };
    names.take(MAX_REQUESTS).filter_map(judge).collect()
}
