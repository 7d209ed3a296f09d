//! What one repository has that crosses between the host and the copy.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use crate::workspace::copy::{
    RelPath,
    changes::{self, Changes},
    version::{GIT_SUBMODULE, Id, parse_id},
};

pub const BRANCHES: &str = "refs/heads/";
pub const TAGS: &str = "refs/tags/";
pub const NOTES: &str = "refs/notes/";

/// In the git directory: each means that git is in the middle of something.
pub const OPERATION_MARKERS: [&str; 6] = [
    "rebase-merge",
    "rebase-apply",
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "sequencer",
];

/// These go with an operation, and may linger after it.
pub const OPERATION_DETAILS: [&str; 7] = [
    "AUTO_MERGE",
    "MERGE_AUTOSTASH",
    "MERGE_MODE",
    "MERGE_MSG",
    "ORIG_HEAD",
    "REBASE_HEAD",
    "refs/rewritten",
];

#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct GitState {
    /// Branches, tags and notes, by their full names.
    pub refs: BTreeMap<String, Id>,
    pub head: Head,
    pub index: Arc<Index>,
    /// The files of a merge, rebase or cherry-pick in progress, by their path in the git directory.
    pub operation: BTreeMap<RelPath, Vec<u8>>,
    /// Oldest first.
    pub stash: Vec<Stash>,
    /// The values of `branch.NAME.remote` and `branch.NAME.merge`, by NAME.
    pub upstreams: BTreeMap<String, (String, String)>,
}

#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Head {
    /// A full name, of a branch that may have no commit yet.
    Branch(String),
    Detached(Id),
}

impl Default for Head {
    fn default() -> Self {
        Self::Branch(format!("{BRANCHES}main"))
    }
}

impl Head {
    pub fn branch(&self) -> Option<&String> {
        match self {
            Self::Branch(name) => Some(name),
            Self::Detached(_) => None,
        }
    }
}

#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Stash {
    pub id: Id,
    pub message: String,
}

pub type Index = BTreeMap<RelPath, Staged>;

/// A mode as git has it, and an id.
pub type Blob = (u32, Id);

#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum Staged {
    Entry(Blob, Marks),
    /// From `git add --intent-to-add`, with the mode.
    Intended(u32),
    /// The common ancestor's version, ours and theirs.
    Conflict(Box<[Option<Blob>; 3]>),
}

/// What tells git not to look at a file. An agent's marks never come out, since they could hide its
/// changes from `git status`.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct Marks {
    pub skip_worktree: bool,
    pub assume_unchanged: bool,
}

impl Staged {
    pub fn plain(blob: Blob) -> Self {
        Self::Entry(blob, Marks::default())
    }

    pub fn blob(&self) -> Option<Blob> {
        match self {
            Self::Entry(blob, _) => Some(*blob),
            _ => None,
        }
    }

    pub fn blobs(&self) -> impl Iterator<Item = Blob> {
        let stages = match self {
            Self::Conflict(stages) => **stages,
            _ => [self.blob(), None, None],
        };
        stages.into_iter().flatten()
    }

    /// The objects that it needs. A submodule's commit is in another repository.
    pub fn objects(&self) -> impl Iterator<Item = Id> {
        let own = self.blobs().filter(|(mode, _)| *mode != GIT_SUBMODULE);
        own.map(|(_, id)| id)
    }

    pub fn marks(&self) -> Marks {
        match self {
            Self::Entry(_, marks) => *marks,
            _ => Marks::default(),
        }
    }

    pub fn with_marks(&self, marks: Marks) -> Self {
        (self.blob()).map_or_else(|| self.clone(), |blob| Self::Entry(blob, marks))
    }
}

/// The difference between two states.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct Delta {
    pub refs: Changes<String, Id>,
    pub head: Option<(Head, Head)>,
    pub index: Changes<RelPath, Staged>,
    pub operation: Changes<RelPath, Vec<u8>>,
    pub stash: Option<(Vec<Stash>, Vec<Stash>)>,
    pub upstreams: Changes<String, (String, String)>,
}

impl Delta {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Adds the changes that came after.
    pub fn append(&mut self, later: &Self) {
        fn chain<T: Clone + PartialEq>(change: &mut Option<(T, T)>, later: Option<&(T, T)>) {
            if let Some((before, after)) = later.cloned() {
                let first = change.take().map_or(before, |(first, _)| first);
                *change = (first != after).then_some((first, after));
            }
        }
        changes::append(&mut self.refs, &later.refs);
        changes::append(&mut self.index, &later.index);
        changes::append(&mut self.operation, &later.operation);
        changes::append(&mut self.upstreams, &later.upstreams);
        chain(&mut self.head, later.head.as_ref());
        chain(&mut self.stash, later.stash.as_ref());
    }

    /// What the refs, a detached HEAD and the stash newly point to.
    pub fn new_tips(&self) -> BTreeSet<Id> {
        let mut tips: BTreeSet<_> = self.refs.values().filter_map(|(_, after)| *after).collect();
        if let Some((_, Head::Detached(id))) = self.head {
            tips.insert(id);
        }
        if let Some((old, new)) = &self.stash {
            tips.extend(new.iter().filter(|it| !old.contains(it)).map(|it| it.id));
        }
        tips
    }

    /// The objects that the new index entries need.
    pub fn staged_objects(&self) -> BTreeSet<Id> {
        let entries = self.index.values().filter_map(|(_, after)| after.as_ref());
        entries.flat_map(Staged::objects).collect()
    }
}

impl GitState {
    /// The commit that is checked out, if there is one yet.
    pub fn commit(&self) -> Option<Id> {
        match &self.head {
            Head::Branch(name) => self.refs.get(name).copied(),
            Head::Detached(id) => Some(*id),
        }
    }

    /// What the refs and HEAD point to.
    pub fn tips(&self) -> BTreeSet<Id> {
        self.refs.values().copied().chain(self.commit()).collect()
    }

    /// What the branches, HEAD and the stash point to.
    pub fn commits(&self) -> BTreeSet<Id> {
        let branches = self
            .refs
            .iter()
            .filter(|(name, _)| name.starts_with(BRANCHES));
        let stashed = self.stash.iter().map(|it| it.id);
        branches
            .map(|(_, id)| *id)
            .chain(self.commit())
            .chain(stashed)
            .collect()
    }

    /// What the stash and an operation in progress need. Some of the latter may not exist.
    pub fn temporary_tips(&self) -> BTreeSet<Id> {
        // A message or a patch may mention any id, so only the start of a line counts.
        let lines = (self.operation.values()).flat_map(|text| text.split(|byte| *byte == b'\n'));
        let words = lines.flat_map(|line| line.split(|byte| *byte == b' ').take(2));
        let stashed = self.stash.iter().map(|stash| stash.id);
        words.filter_map(parse_id).chain(stashed).collect()
    }

    pub fn is_rebasing(&self) -> bool {
        let mut files = self.operation.keys();
        files.any(|path| path.bytes().starts_with(b"rebase-"))
    }

    pub fn delta(&self, to: &Self) -> Delta {
        Delta {
            refs: changes::between(&self.refs, &to.refs),
            head: (self.head != to.head).then(|| (self.head.clone(), to.head.clone())),
            index: changes::between(&self.index, &to.index),
            operation: changes::between(&self.operation, &to.operation),
            stash: (self.stash != to.stash).then(|| (self.stash.clone(), to.stash.clone())),
            upstreams: changes::between(&self.upstreams, &to.upstreams),
        }
    }

    pub fn apply(&mut self, delta: &Delta) {
        changes::apply(&mut self.refs, &delta.refs);
        if !delta.index.is_empty() {
            changes::apply(Arc::make_mut(&mut self.index), &delta.index);
        }
        changes::apply(&mut self.operation, &delta.operation);
        changes::apply(&mut self.upstreams, &delta.upstreams);
        if let Some((_, head)) = &delta.head {
            self.head = head.clone();
        }
        if let Some((_, stash)) = &delta.stash {
            self.stash.clone_from(stash);
        }
    }
}

/// Whether `name` is a branch, tag or note that git's commands would take for one.
pub fn crosses(name: &str) -> bool {
    let short = [BRANCHES, TAGS, NOTES].map(|kind| name.strip_prefix(kind));
    let is_usable = |short: &str| short != "HEAD" && !short.starts_with('-');
    short.into_iter().flatten().any(is_usable) && gix_validate::reference::name(name.into()).is_ok()
}

/// `name` without `refs/heads/` or the like.
pub fn short_name(name: &str) -> &str {
    name.splitn(3, '/').nth(2).unwrap_or(name)
}
