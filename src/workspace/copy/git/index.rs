//! Reading and writing git's index.
//!
//! Only the entries cross. The rest of the file is caches, such as the ids of trees and the times of
//! files, with which an agent could make a commit or `git status` lie.

use std::{io, sync::Arc, time::UNIX_EPOCH};

use gix_index::{
    decode,
    entry::{self, Flags, Mode, Stage, stat::Time},
    write,
};

use super::{
    directory::{GitDir, GitLock, MAX_FILE},
    state::{Blob, Index, Marks, Staged},
};
use crate::workspace::copy::{
    RelPath, Side,
    baseline::Baseline,
    tree::{self, SECOND, Stamp, Stat, Tree},
    version::{
        GIT_FILE, GIT_LINK, GIT_PROGRAM, GIT_SUBMODULE, HashKind, Id, TEXT_LIMIT, changed, is_text,
    },
};

/// An index as it was read.
pub struct IndexFile {
    pub entries: Arc<Index>,
    /// Whether whole directories stand in it for their files, which `entries` then lacks.
    pub is_sparse: bool,
    /// `None` if there is no file.
    pub stamp: Option<Stamp>,
    read_at: i64,
    raw: gix_index::State,
}

/// One side's files of one repository.
#[derive(Clone, Copy)]
pub struct WorkTree<'a> {
    pub tree: &'a dyn Tree,
    pub root: &'a RelPath,
    pub side: Side,
    pub baseline: &'a Baseline,
}

impl IndexFile {
    pub fn empty(hash: HashKind) -> Self {
        Self {
            entries: Arc::default(),
            is_sparse: false,
            stamp: None,
            read_at: 0,
            raw: gix_index::State::new(hash),
        }
    }

    /// Reads it again, unless it is unchanged. Returns whether it did.
    pub fn refresh(&mut self, dir: &GitDir, name: &RelPath) -> io::Result<bool> {
        let (read_at, hash) = (tree::now(), self.raw.object_hash());
        let stamp = dir.stat(name).map(|stat| stat.stamp);
        if stamp == self.stamp && stamp.is_none_or(|it| it.is_older_than(self.read_at)) {
            return Ok(false);
        }
        let Some(bytes) = dir.read(name)? else {
            *self = Self::empty(hash);
            return Ok(true);
        };
        let raw =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| decode(dir, &bytes, hash)));
        let raw = raw.unwrap_or_else(|_| Err(damaged("it cannot be parsed")))?;
        let entries = entries(&raw)?;
        *self = Self {
            // With the same map, a comparison takes no time.
            entries: if *self.entries == entries {
                self.entries.clone()
            } else {
                Arc::new(entries)
            },
            is_sparse: raw.entries().iter().any(|it| it.mode.is_sparse()),
            stamp,
            read_at,
            raw,
        };
        Ok(true)
    }

    /// The file that holds `entries`, and the time that it must have.
    ///
    /// git compares a file's contents with its entry whenever the file is no older than the index. So
    /// the index keeps its old time, and git itself checks each file that has changed since.
    pub fn encode(&self, entries: &Index, files: WorkTree<'_>) -> io::Result<Encoded> {
        let time = self.stamp.map_or_else(tree::now, |it| it.modified - 1000);
        let hash = self.raw.object_hash();
        let mut state = gix_index::State::new(hash);
        let mut old = self.raw.entries().iter().peekable();
        for (path, staged) in entries {
            let mut push = |stat, (mode, id): Blob, mut flags: Flags| {
                flags.set(
                    Flags::EXTENDED,
                    flags.intersects(Flags::INTENT_TO_ADD | Flags::SKIP_WORKTREE),
                );
                state.dangerously_push_entry(
                    stat,
                    id,
                    flags,
                    Mode::from_bits_retain(mode),
                    path.bytes().into(),
                );
            };
            match staged {
                Staged::Entry(blob, marks) => {
                    while old
                        .next_if(|it| it.path(&self.raw) < path.bytes())
                        .is_some()
                    {}
                    let same = old.peek().filter(|it| {
                        it.path(&self.raw) == path.bytes()
                            && (it.mode.bits(), it.id) == *blob
                            && it.stage_raw() == 0
                    });
                    let mut flags = Flags::empty();
                    flags.set(Flags::SKIP_WORKTREE, marks.skip_worktree);
                    flags.set(Flags::ASSUME_VALID, marks.assume_unchanged);
                    push(
                        files.stat(path, *blob, same.map(|it| it.stat), time),
                        *blob,
                        flags,
                    );
                }
                Staged::Intended(mode) => {
                    push(
                        entry::Stat::default(),
                        (*mode, Id::empty_blob(hash)),
                        Flags::INTENT_TO_ADD,
                    );
                }
                Staged::Conflict(blobs) => {
                    for (blob, stage) in blobs.iter().zip([Stage::Base, Stage::Ours, Stage::Theirs])
                    {
                        blob.inspect(|it| {
                            push(entry::Stat::default(), *it, Flags::from_stage(stage));
                        });
                    }
                }
            }
        }
        let mut bytes = Vec::new();
        let options = write::Options {
            extensions: write::Extensions::None,
            skip_hash: false,
        };
        let file = gix_index::File::from_state(state, "");
        file.write_to(&mut bytes, options)
            .map_err(io::Error::other)?;
        Ok(Encoded { bytes, time })
    }

    /// Takes git's lock, unless the file has changed since it was read.
    pub fn lock<'a>(&self, dir: &'a GitDir, name: &RelPath) -> io::Result<GitLock<'a>> {
        let lock = dir.lock(name)?;
        let is_same = dir.stat(name).map(|stat| stat.stamp) == self.stamp;
        is_same.then_some(lock).ok_or_else(changed)
    }
}

pub struct Encoded {
    bytes: Vec<u8>,
    time: i64,
}

impl Encoded {
    pub fn commit(&self, lock: GitLock<'_>) -> io::Result<()> {
        lock.commit_with(&self.bytes, |file| {
            file.set_modified(tree::system_time(self.time))
        })
    }
}

impl WorkTree<'_> {
    /// What the index should say about the file at `path`. Zeros make git read it at the next look.
    fn stat(
        self,
        path: &RelPath,
        blob: Blob,
        old: Option<entry::Stat>,
        index_time: i64,
    ) -> entry::Stat {
        let path = self.root.join(path);
        let agreed = self.baseline.get(&path);
        let stamp = agreed.and_then(|it| it.stamps[self.side]);
        if let Some(old) = old
            && (agreed.is_none()
                || stamp.is_some_and(|it| time(it.modified).secs == old.mtime.secs))
        {
            return old;
        }
        let matches = agreed.and_then(|it| it.version.in_git()) == Some(blob);
        let is_safe = |stat: &Stat| {
            // git takes another size for a change, without a look, so the file must be the entry's.
            let is_entrys = || matches || (old.is_none() && self.may_be_converted(&path));
            (matches && stamp == Some(stat.stamp))
                || (stat.stamp.modified >= index_time && is_entrys())
        };
        let found = self.tree.stat(&path).ok().flatten();
        #[expect(clippy::cast_possible_truncation, reason = "git keeps the low 32 bits")]
        let describe = |stat: Stat| entry::Stat {
            mtime: time(stat.stamp.modified),
            ctime: time(stat.stamp.changed),
            dev: stat.device as u32,
            ino: stat.stamp.inode as u32,
            uid: stat.owner.0,
            gid: stat.owner.1,
            size: stat.stamp.size as u32,
        };
        found
            .filter(is_safe)
            .map(describe)
            .or(old)
            .unwrap_or_default()
    }

    /// Whether line endings or LFS could be why a file differs from its blob.
    fn may_be_converted(self, path: &RelPath) -> bool {
        let contents = self.tree.read(path, TEXT_LIMIT).ok();
        contents.is_none_or(|it| !is_text(&it) || it.contains(&b'\r'))
    }
}

fn time(nanoseconds: i64) -> Time {
    Time {
        secs: (nanoseconds / SECOND).try_into().unwrap_or_default(),
        nsecs: (nanoseconds % SECOND).try_into().unwrap_or_default(),
    }
}

fn decode(dir: &GitDir, bytes: &[u8], hash: HashKind) -> io::Result<gix_index::State> {
    let options = decode::Options {
        thread_limit: Some(1),
        alloc_limit_bytes: usize::try_from(MAX_FILE).ok(),
        ..decode::Options::default()
    };
    let (state, _) =
        gix_index::State::from_bytes(bytes, UNIX_EPOCH.into(), hash, options).map_err(damaged)?;
    let Some(link) = state.link() else {
        return Ok(state);
    };
    // A split index has its other half beside it, which the library opens by path.
    let name = format!("sharedindex.{}", link.shared_index_checksum);
    let scratch = tempfile::tempdir()?;
    fs_err::write(
        scratch.path().join(&name),
        dir.read(&name)?.ok_or_else(changed)?,
    )?;
    fs_err::write(scratch.path().join("index"), bytes)?;
    let file = gix_index::File::at(scratch.path().join("index"), hash, true, options);
    Ok(file.map_err(damaged)?.into_parts().0)
}

fn entries(raw: &gix_index::State) -> io::Result<Index> {
    let mut entries: Vec<(RelPath, Staged)> = Vec::with_capacity(raw.entries().len());
    for entry in raw.entries().iter().filter(|it| !it.mode.is_sparse()) {
        let (path, blob) = (
            RelPath::new(entry.path(raw).to_vec()),
            (entry.mode.bits(), entry.id),
        );
        if ![GIT_FILE, GIT_PROGRAM, GIT_LINK, GIT_SUBMODULE].contains(&blob.0) {
            return Err(damaged(format!("{path} has an unknown mode")));
        }
        let staged = match entry.stage_raw() as usize {
            0 if entry.flags.contains(Flags::INTENT_TO_ADD) => Staged::Intended(blob.0),
            0 => Staged::Entry(
                blob,
                Marks {
                    skip_worktree: entry.flags.contains(Flags::SKIP_WORKTREE),
                    assume_unchanged: entry.flags.contains(Flags::ASSUME_VALID),
                },
            ),
            stage => {
                let mut blobs = match entries.pop_if(|(last, _)| *last == path) {
                    Some((_, Staged::Conflict(blobs))) => blobs,
                    _ => Box::default(),
                };
                blobs[stage - 1] = Some(blob);
                Staged::Conflict(blobs)
            }
        };
        entries.push((path, staged));
    }
    Ok(entries.into_iter().collect())
}

fn damaged(cause: impl std::fmt::Display) -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidData,
        format!("its index is damaged: {cause}"),
    )
}
