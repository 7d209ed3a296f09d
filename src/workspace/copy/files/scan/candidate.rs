//! Finding out what is at a path that may have changed.

use std::io;

use crate::workspace::copy::{
    RelPath, Side, Sides, Version,
    baseline::Agreed,
    files::decide::Observed,
    rules::{Access, Place},
    tree::{FileKind, Stat, Tree},
    version::{HashKind, Known},
};

/// A path whose stamps are not as agreed.
pub struct Candidate {
    observed: Observed,
    agreed: Option<Agreed>,
    /// The sides whose version is still to be read.
    unread: Sides<Option<Stat>>,
    /// On a side whose sparse checkout leaves the path out, the version that its index has.
    left_out: Option<Known>,
}

/// One name in a directory.
pub struct Entry {
    pub path: RelPath,
    pub stats: Sides<Option<Stat>>,
    pub agreed: Option<Agreed>,
    pub may_leave: bool,
}

impl Entry {
    pub fn is_directory(&self) -> Sides<bool> {
        Sides::each(|side| self.stats[side].is_some_and(|it| it.is_dir()))
    }

    pub fn was_directory(&self) -> bool {
        self.agreed
            .is_some_and(|it| it.version == Version::Directory)
    }

    pub fn is_or_was_directory(&self) -> bool {
        let is_dir = self.is_directory();
        self.was_directory() || is_dir.host || is_dir.copy
    }

    /// `known` are the versions that need no reading.
    pub fn candidate(
        self,
        place: &Place<'_>,
        access: Access,
        known: Sides<Option<Known>>,
    ) -> Candidate {
        let sparse = Side::BOTH.map(|side| {
            let staged = place.staged(&self.path, |it| &it.indexes[side]);
            staged.filter(|it| it.marks().skip_worktree && self.stats[side].is_none())
        });
        let base = self.agreed.map(|it| it.version);
        let mut now = Sides::each(|side| known[side].and_then(|it| it.0));
        // What the agent's sparse checkout leaves out is not deleted. The host's is followed inside.
        if sparse[1].is_some() {
            now.copy = base.filter(|_| self.stats.host.is_some());
        }
        let left_out = sparse[0].filter(|_| base.is_none());
        Candidate {
            unread: Sides::each(|side| self.stats[side].filter(|_| known[side].is_none())),
            left_out: left_out
                .map(|it| Known(it.blob().map(|(mode, id)| Version::from_git(mode, id)))),
            agreed: self.agreed,
            observed: Observed {
                path: self.path,
                base,
                now,
                stamps: Sides::default(),
                inward: access.inward,
                outward: access.outward,
            },
        }
    }
}

impl Candidate {
    /// `None` if it turns out to be as agreed.
    pub fn read(
        self,
        trees: &Sides<&dyn Tree>,
        hash: HashKind,
        started: i64,
    ) -> Result<Option<Observed>, (Side, RelPath, io::Error)> {
        let mut it = self.observed;
        for side in Side::BOTH {
            let Some(stat) = self.unread[side].filter(|stat| stat.kind != FileKind::Special) else {
                continue;
            };
            let version = match self
                .agreed
                .filter(|agreed| is_unchanged(agreed, side, &stat))
            {
                Some(agreed) => {
                    it.stamps[side] = Some(stat.stamp);
                    Ok(agreed.version)
                }
                None => Version::read(trees[side], &it.path, &stat, hash),
            };
            it.now[side] = Some(version.map_err(|cause| (side, it.path.clone(), cause))?);
            it.stamps[side] =
                it.stamps[side].or(Some(stat.stamp).filter(|it| it.is_older_than(started)));
        }
        if let Some(Known(staged)) = self.left_out {
            it.outward &= staged.and_then(Version::id) != it.now.copy.and_then(Version::id);
        }
        let is_as_agreed = it.inward
            && !it.agent_changed()
            && !it.user_changed()
            && self.agreed.is_none_or(|agreed| agreed.stamps == it.stamps);
        Ok((!is_as_agreed).then_some(it))
    }
}

pub fn is_unchanged(agreed: &Agreed, side: Side, stat: &Stat) -> bool {
    match agreed.version {
        Version::Directory => stat.is_dir(),
        _ => agreed.stamps[side] == Some(stat.stamp),
    }
}
