//! What goes into a copy's git directory and never comes out.

use std::collections::{BTreeMap, BTreeSet};

use crate::workspace::copy::{RelPath, version::Id};

/// How the names of the records from [`Inbound::reserve`] start.
pub const RESERVED: &str = "ramekin-host-";

#[derive(Clone, Default)]
pub struct Inbound {
    /// Remote-tracking refs.
    pub refs: BTreeMap<String, Id>,
    pub settings: BTreeMap<String, Vec<String>>,
    /// Hooks, patterns and symbolic refs, by their path in the git directory.
    pub files: BTreeMap<RelPath, InboundFile>,
}

#[derive(Clone, Eq, PartialEq)]
pub enum InboundFile {
    File(Vec<u8>, u32),
    Link(Vec<u8>),
}

impl Inbound {
    /// Adds a worktree's record for each of `branches`, so that git inside refuses to check out or
    /// move what another of the user's worktrees has checked out.
    pub fn reserve(&mut self, branches: &BTreeSet<String>) {
        for (number, branch) in branches.iter().enumerate() {
            let files = [
                ("HEAD", format!("ref: {branch}\n")),
                ("commondir", "../..\n".into()),
                ("gitdir", format!("/on-the-host/{number}/.git\n")),
                ("locked", "it is outside the container\n".into()),
            ];
            self.files.extend(files.map(|(name, text)| {
                let path = format!("worktrees/{RESERVED}{number}/{name}");
                (RelPath::new(path), InboundFile::File(text.into(), 0o644))
            }));
        }
    }

    /// The commits at which a shallow clone's history ends.
    pub fn shallow(&self) -> &[u8] {
        match self.files.get(&b"shallow"[..]) {
            Some(InboundFile::File(text, _)) => text,
            _ => &[],
        }
    }
}
