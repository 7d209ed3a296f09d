//! Carrying out what was decided about files.

use std::{collections::BTreeSet, io::ErrorKind};

use bstr::ByteSlice;

use super::{Held, Synchroniser};
use crate::{
    error::Result,
    workspace::copy::{
        RelPath, Side, Sides, Version,
        baseline::{Agreed, Update},
        files::{
            STAGING,
            decide::{Action, Observed, merge_mode},
            merge::merge,
            scan::Scan,
            write::{Keep, Outcome, Source, Write, Writer},
        },
        git::state::Staged,
        rules::IGNORE_FILE,
        tree::FileKind,
        version::{Id, TEXT_LIMIT, blob_id, is_text},
    },
};

/// How the copy is written to.
#[derive(Clone, Copy)]
pub struct Filling<'a> {
    /// See [`Writer::is_private`].
    pub is_private: bool,
    pub keeps_times: bool,
    pub progress: &'a (dyn Fn() + Sync),
}

impl Filling<'_> {
    pub const RUNNING: Filling<'static> = Filling {
        is_private: false,
        keeps_times: false,
        progress: &|| (),
    };
}

impl Synchroniser {
    /// Returns whether the copy is left with files that the host lacks.
    pub(super) fn carry_files(&mut self, scan: &Scan, mut actions: Vec<Action>) -> Result<bool> {
        let Scan {
            observed,
            directories,
            ..
        } = scan;
        let listed: BTreeSet<_> = directories.host.iter().chain(&directories.copy).collect();
        self.holds
            .files
            .retain(|path, _| !listed.contains(&path.parent()));
        self.report
            .stuck
            .retain(|path, _| !listed.contains(&path.parent()));
        self.note_unread(scan);
        self.hold_files(observed, &mut actions)?;
        let mut is_pending = self.write_copy(observed, &actions, Filling::RUNNING)?;

        let outgoing = observed
            .iter()
            .zip(&actions)
            .filter(|(_, it)| **it == Action::ToHost);
        let outgoing: Vec<_> = outgoing.map(|(it, _)| it).collect();
        let mut batch: Vec<_> = outgoing.iter().map(|it| self.write_to_host(it)).collect();
        // The copy follows the permissions that the host's file keeps.
        for (it, _) in outgoing
            .iter()
            .zip(&batch)
            .filter(|(it, write)| write.new != it.now.copy)
        {
            self.dirty.add(it.path.parent(), false);
        }
        let hash = self.baseline.hash();
        let (mut writer, _, tree) = self.host_writer();
        let outcomes = writer.files(tree, hash, &mut batch, false)?;
        if outgoing
            .iter()
            .any(|it| it.path.folded() == ".ramekin/config.kdl" && !self.is_approved(it))
        {
            self.rules.remember_masks(&self.original)?;
        }
        is_pending |= !self.record(Side::Host, &outgoing, outcomes)?;
        let left = observed
            .iter()
            .zip(&actions)
            .filter(|(_, it)| **it == Action::Leave);
        is_pending |= left
            .into_iter()
            .any(|(it, _)| it.is_pending() && !it.user_changed());
        self.note_own(scan);
        Ok(is_pending || !scan.busy.is_empty() || !self.holds.files.is_empty())
    }

    /// What only the copy has, with the agent's changes to files that go in and do not come out.
    pub(super) fn note_own(&mut self, scan: &Scan) {
        let changed = scan
            .observed
            .iter()
            .filter(|it| !it.outward && it.agent_changed() && it.now.copy != it.now.host);
        let changed =
            changed.filter_map(|it| Some((it.path.clone(), self.tree.stat(&it.path).ok()??)));
        let mut own = scan.staying.copy.clone();
        own.extend(changed.filter(|(_, stat)| !stat.is_dir()));
        own.retain(|(path, _)| {
            path.is_plain() && path.name() != STAGING.as_bytes() && !self.rules.is_mounted(path)
        });
        own.sort_by(|a, b| a.0.cmp(&b.0));
        own.dedup_by(|a, b| a.0 == b.0);
        self.report.own = own;
    }

    pub(super) fn note_unread(&mut self, scan: &Scan) {
        scan.busy
            .iter()
            .for_each(|path| self.dirty.add(path.parent(), false));
        let unreadable = scan
            .unreadable
            .iter()
            .filter(|(side, ..)| *side == Side::Copy);
        self.report.stuck.extend(unreadable.map(|(_, path, cause)| {
            (
                path.clone(),
                std::io::Error::new(cause.kind(), cause.to_string()),
            )
        }));
    }

    fn is_approved(&self, it: &Observed) -> bool {
        self.holds.approves(&Held::File(
            it.path.clone(),
            it.now.copy.and_then(Version::in_git),
        ))
    }

    /// Leaves each change that needs the user's yes.
    fn hold_files(&mut self, observed: &[Observed], actions: &mut [Action]) -> Result<()> {
        for (it, action) in observed.iter().zip(actions) {
            let is_file = |side| it.now[side].and_then(Version::id).is_some();
            if *action == Action::ToHost
                && Side::BOTH.into_iter().any(is_file)
                && self.rules.held.includes(&it.path)
                && !self.is_approved(it)
                && !self.is_from_history(it)?
            {
                *action = Action::Leave;
                let held = Held::File(it.path.clone(), it.now.copy.and_then(Version::in_git));
                self.holds.files.insert(it.path.clone(), held);
            }
        }
        Ok(())
    }

    /// Whether the user's own commits have had the new version, or for a deletion, whether they have
    /// the old one and the index is dropping it.
    fn is_from_history(&mut self, it: &Observed) -> Result<bool> {
        let is_deletion = it.now.copy.and_then(Version::id).is_none();
        let side = if is_deletion { Side::Host } else { Side::Copy };
        let (Some(root), Some((mode, id))) = (
            self.repository_of(&it.path),
            it.now[side].and_then(Version::in_git),
        ) else {
            return Ok(false);
        };
        let inside = RelPath::new(it.path.strip(&root).unwrap_or_default());
        let is_staying = self
            .rules
            .tracking
            .get(&root)
            .is_some_and(|it| it.arriving.contains_key(&inside));
        let text = self.read_version(side, it).unwrap_or_default();
        let Some(pair) = self
            .pairs
            .get_mut(&root)
            .filter(|_| !(is_deletion && is_staying))
        else {
            return Ok(false);
        };
        pair.look_up([&inside].into_iter())?;
        // As it is, and as git stores it where line endings are converted.
        let ids = [
            blob_id(pair.host.hash, &text)?,
            blob_id(pair.host.hash, &text.replace("\r\n", "\n"))?,
        ];
        let mut ids = ids.into_iter().filter(|_| !text.is_empty()).chain([id]);
        Ok(ids.any(|id| pair.is_users(&inside, (mode, id))))
    }

    /// The innermost one.
    pub(in super::super) fn repository_of(&self, path: &RelPath) -> Option<RelPath> {
        let mut above = path.ancestors().rev();
        above
            .find(|it| self.rules.tracking.contains_key(*it))
            .map(RelPath::new)
    }

    /// The contents of a side's file or symlink, if it is small and still as observed.
    pub(in super::super) fn read_version(&self, side: Side, it: &Observed) -> Option<Vec<u8>> {
        let (tree, version) = (self.trees()[side], it.now[side]?);
        let contents = match version {
            Version::Link(_) => tree.read_link(&it.path),
            _ => tree.read(&it.path, TEXT_LIMIT),
        };
        contents
            .ok()
            .filter(|it| blob_id(self.baseline.hash(), it).ok() == version.id())
    }

    /// The contents of versions that were once agreed, where they are small.
    pub(in super::super) fn recall_all<'a>(
        &self,
        wanted: impl Iterator<Item = (&'a RelPath, Id)>,
    ) -> Result<std::collections::HashMap<Id, Vec<u8>>> {
        let git_of = |root: &RelPath| {
            let pair = self.pairs.get(root)?;
            Some(pair.objects.history.git.borrowing(&[&pair.host.objects()]))
        };
        crate::workspace::copy::diff::recall(
            &self.original,
            wanted,
            |path| self.repository_of(path),
            git_of,
        )
    }

    fn is_in_git(&self, path: &RelPath, version: Option<Version>) -> bool {
        let root = self
            .repository_of(path)
            .filter(|it| self.pairs.contains_key(it));
        let staged = root.and_then(|root| {
            self.rules
                .tracking
                .get(&root)?
                .arriving
                .get(path.strip(&root)?)
        });
        staged
            .and_then(Staged::blob)
            .is_some_and(|(_, id)| version.and_then(Version::id) == Some(id))
    }

    fn write_to_host(&self, it: &Observed) -> Write {
        let new = match (it.now.host, it.now.copy) {
            (
                Some(Version::File {
                    id: old,
                    mode: ours,
                }),
                Some(Version::File { id, mode }),
            ) => Some(Version::File {
                id,
                mode: merge_mode(ours, ours, mode, old != id),
            }),
            (_, new) => new,
        };
        Write {
            path: it.path.clone(),
            old: it.now.host,
            old_stamp: it.stamps.host,
            new,
            // A file that is mapped into memory can change and keep its stamp.
            source: Source::Other(None),
            keep: Keep::ForUndo,
            is_in_git: self.is_in_git(&it.path, new),
        }
    }

    /// Does all that changes only the copy or the baseline. Returns whether that leaves work in the
    /// copy for the next round.
    pub(super) fn write_copy(
        &mut self,
        observed: &[Observed],
        actions: &[Action],
        filling: Filling<'_>,
    ) -> Result<bool> {
        let (mut written, mut writes, mut agreed) = (Vec::new(), Vec::new(), Vec::new());
        let mut is_pending = false;
        for (it, action) in observed.iter().zip(actions) {
            let mut write = Write {
                path: it.path.clone(),
                old: it.now.copy,
                old_stamp: it.stamps.copy,
                new: it.now.host,
                source: Source::Other(it.stamps.host),
                keep: Keep::Nothing,
                is_in_git: self.is_in_git(&it.path, it.now.host),
            };
            match action {
                Action::Leave | Action::ToHost => continue,
                Action::Agree | Action::Forget => {
                    let version = it.now.host.filter(|_| *action == Action::Agree);
                    if version.is_some() && version != it.base && !write.is_in_git {
                        self.keep_base(Side::Host, it)?;
                    }
                    agreed.push((
                        it.path.clone(),
                        version.map(|version| Agreed {
                            version,
                            stamps: it.stamps,
                        }),
                    ));
                    continue;
                }
                Action::Withdraw => write.new = None,
                Action::Merge if let Some((version, text)) = self.merged(it)? => {
                    self.keep_base(Side::Host, it)?;
                    // The next round finds the result to be the agent's change, and takes it out.
                    self.dirty.add(it.path.parent(), false);
                    is_pending = true;
                    (write.new, write.source, write.is_in_git) =
                        (Some(version), Source::Bytes(text), false);
                }
                Action::Merge | Action::Overrule => write.keep = Keep::Aside,
                // A directory of the agent's ignored files may be in the way.
                _ if it.now.copy == Some(Version::Directory) => write.keep = Keep::Aside,
                Action::ToCopy => {}
            }
            written.push(it);
            writes.push(write);
        }
        self.baseline.update(Update::Files(agreed))?;

        let is_pinned = |path: &RelPath| self.rules.is_pinned(path);
        let into_copy = Writer {
            is_private: filling.is_private,
            keeps_times: filling.keeps_times,
            progress: filling.progress,
            is_pinned: &is_pinned,
            ..Writer::new(
                &*self.tree,
                &*self.original.tree,
                &self.original.contents,
                self.baseline.hash(),
                self.aside(),
            )
        };
        let outcomes = into_copy.stage(&writes)?.commit();
        for (write, _) in writes
            .iter()
            .zip(&outcomes)
            .filter(|(it, outcome)| it.keep == Keep::Aside && outcome.is_ok())
        {
            if write.old != Some(Version::Directory)
                || self.aside().join(write.path.as_path()).exists()
            {
                self.report.overruled.insert(write.path.clone());
            }
        }
        let withdrawn: Vec<_> = written
            .iter()
            .zip(&writes)
            .map(|(it, write)| match write.new {
                None => Observed {
                    now: Sides::default(),
                    ..(*it).clone()
                },
                Some(_) => (*it).clone(),
            })
            .collect();
        self.record(Side::Copy, &Vec::from_iter(&withdrawn), outcomes)?;
        Ok(is_pending)
    }

    /// Keeps a side's text, as the base of a later merge.
    pub(in super::super) fn keep_base(&self, side: Side, it: &Observed) -> Result<()> {
        if let Some(id) = it.now[side]
            .and_then(Version::id)
            .filter(|id| !self.original.contents.has(*id))
            && let Some(text) = self.read_version(side, it).filter(|it| is_text(it))
        {
            self.original.contents.save(id, &text)?;
        }
        Ok(())
    }

    /// A file that both sides changed, if their changes fit together.
    fn merged(&self, it: &Observed) -> Result<Option<(Version, Vec<u8>)>> {
        let (
            Some(Version::File {
                id: ours,
                mode: our_mode,
            }),
            Some(Version::File {
                id: theirs,
                mode: their_mode,
            }),
        ) = (it.now.host, it.now.copy)
        else {
            return Ok(None);
        };
        let (base, base_mode) = match it.base {
            Some(Version::File { id, mode }) => (Some(id), mode),
            _ => (None, their_mode),
        };
        let (Some(our_text), Some(their_text)) = (
            self.read_version(Side::Host, it),
            self.read_version(Side::Copy, it),
        ) else {
            return Ok(None);
        };
        let text = match base {
            _ if ours == theirs || base == Some(ours) => Some(their_text),
            _ if base == Some(theirs) => Some(our_text),
            Some(base)
                if let (Some(base), Ok(git)) = (
                    self.recall_all([(&it.path, base)].into_iter())?
                        .remove(&base),
                    self.original.git(),
                ) =>
            {
                merge(git, &base, &our_text, &their_text)?
            }
            _ => None,
        };
        let mode = merge_mode(base_mode, our_mode, their_mode, base != Some(theirs));
        text.map(|text| {
            Ok((
                Version::File {
                    id: blob_id(self.baseline.hash(), &text)?,
                    mode,
                },
                text,
            ))
        })
        .transpose()
    }

    /// Moves the baseline on for the writes to `side` that were made. Returns whether all were.
    fn record(
        &mut self,
        side: Side,
        written: &[&Observed],
        outcomes: Vec<Outcome>,
    ) -> Result<bool> {
        let (mut agreed, mut removed_dirs, mut is_done) = (Vec::new(), Vec::new(), true);
        for (it, outcome) in written.iter().zip(outcomes) {
            let path = it.path.clone();
            let stamp = match outcome {
                Ok(stamp) => stamp,
                Err(cause) => {
                    is_done = false;
                    // A name that is taken may be another spelling of one that stays, so that is no news.
                    if cause.kind() == ErrorKind::ResourceBusy
                        || self.trees()[side].list(&path.parent()).is_ok_and(|all| {
                            cause.kind() == ErrorKind::AlreadyExists
                                && all.iter().any(|(name, stat)| {
                                    name == path.name() && stat.kind != FileKind::Special
                                })
                        })
                    {
                        self.dirty.add(path.parent(), false);
                    }
                    self.report.stuck.insert(path, cause);
                    continue;
                }
            };
            if path.name() == IGNORE_FILE.as_bytes() {
                self.dirty.add(path.parent(), true);
            }
            let mut stamps = it.stamps;
            stamps[side] = stamp;
            match it.now[side.other()] {
                None if it.base == Some(Version::Directory) => removed_dirs.push(path),
                version => agreed.push((path, version.map(|version| Agreed { version, stamps }))),
            }
        }
        self.baseline.update(Update::Files(agreed))?;
        // One stays agreed while something in it does, such as a file whose deletion is held.
        let mut gone = Vec::new();
        for dir in removed_dirs.into_iter().rev() {
            let mut inside = self.baseline.listing(dir.bytes()).into_iter().flatten();
            if inside.all(|(name, _)| {
                gone.binary_search_by(|(it, _): &(RelPath, _)| dir.join(name).cmp(it))
                    .is_ok()
            }) {
                gone.push((dir, None));
            }
        }
        self.baseline.update(Update::Files(gone))?;
        Ok(is_done)
    }
}
