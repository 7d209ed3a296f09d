//! A bare repository that only ramekin writes, through which all objects pass.
//!
//! A copy borrows from its own, which it sees read-only. It holds what the host's carried refs reach,
//! and those of the agent's objects that have been checked.

use std::{
    collections::{BTreeSet, HashMap},
    fmt::Write as _,
    io::{self, Read, Seek},
    path::{Path, PathBuf},
    process::Stdio,
};

use bstr::ByteSlice;

use super::{HostRepository, directory::GitDir, lfs, state::Blob};
use crate::{
    error::{Kind, Result},
    store,
    workspace::{
        copy::{
            Original, RelPath,
            contents::copy_out,
            version::{HashKind, Id, TEXT_LIMIT, parse_id},
        },
        git::{Git, input_file, line},
        paths,
    },
};

/// Faults of form that old, well-known repositories have, and that harm nobody.
const STRICT: &str = "--strict=zeroPaddedFilemode=ignore,badTimezone=ignore,badDate=ignore,\
    zeroPaddedDate=ignore,badEmail=ignore,missingEmail=ignore,missingSpaceBeforeDate=ignore,\
    missingSpaceBeforeEmail=ignore,missingNameBeforeEmail=ignore,missingTaggerEntry=ignore";

/// As git's own `transfer.unpackLimit`: fewer objects than this are stored loose.
const UNPACK_LIMIT: usize = 100;

/// Objects to move, with all that they lead to.
#[derive(Clone, Default)]
pub struct Roots {
    pub tips: BTreeSet<Id>,
    /// Files' contents, from an index.
    pub blobs: BTreeSet<Id>,
}

impl Roots {
    pub fn is_empty(&self) -> bool {
        self.tips.is_empty() && self.blobs.is_empty()
    }
}

#[derive(Clone)]
pub struct History {
    pub dir: PathBuf,
    pub git: Git,
    /// In a partial clone, an object may be missing without harm.
    pub is_partial: bool,
}

/// A pack that was added, and the LFS objects that its files point to.
#[derive(Default, serde::Deserialize, serde::Serialize)]
pub struct Received {
    pub packs: Vec<String>,
    pub lfs: BTreeSet<String>,
}

impl History {
    /// The name of its directory for the repository at `path`.
    pub fn name(path: &RelPath) -> String {
        crate::text::digest([path.bytes()])
    }

    /// Makes it if it is not there.
    pub fn open(git: &Git, dir: PathBuf, hash: HashKind) -> Result<Self> {
        let config = format!(
            "[core]\n\trepositoryformatversion = 1\n\tbare = true\n[extensions]\n\tobjectformat = {hash}\n\
             [pack]\n\twriteReverseIndex = false\n[user]\n\tname = ramekin\n\temail = ramekin@localhost\n"
        );
        if store::optional(fs_err::read(dir.join("config")))?.as_deref() != Some(config.as_bytes())
        {
            store::remove_tree(&dir)?;
            for name in ["refs", "objects/pack"] {
                fs_err::create_dir_all(dir.join(name))?;
            }
            fs_err::write(dir.join("HEAD"), "ref: refs/heads/main\n")?;
            fs_err::write(dir.join("config"), config)?;
        }
        Ok(Self {
            git: git.private(&dir),
            dir,
            is_partial: false,
        })
    }

    pub fn objects(&self) -> PathBuf {
        self.dir.join("objects")
    }

    pub fn lfs_objects(&self) -> PathBuf {
        self.dir.join("lfs/objects")
    }

    /// Has git merge and compare by the attributes of the user's repository at `path`, such as
    /// `merge=union`. They name no program here, since this repository defines none.
    pub fn use_attributes(&self, original: &Original, path: &RelPath) -> Result<()> {
        let text = original
            .tree
            .read(&path.join(".gitattributes"), paths::SMALL_FILE);
        store::write_atomic(&self.dir.join("info/attributes"), text.unwrap_or_default())
    }

    /// Returns whether that changes where history ends.
    pub fn set_shallow(&self, commits: &[u8]) -> Result<bool> {
        let file = self.dir.join("shallow");
        if store::optional(fs_err::read(&file))?.unwrap_or_default() == commits {
            return Ok(false);
        }
        match commits {
            [] => fs_err::remove_file(file)?,
            _ => store::write_atomic(&file, commits)?,
        }
        Ok(true)
    }

    /// Adds the host's objects. It has all that the `known` tips reach.
    pub fn receive(
        &self,
        host: &HostRepository,
        roots: &Roots,
        known: &BTreeSet<Id>,
    ) -> Result<Received> {
        let source = self.git.borrowing(&[&host.objects()]);
        let mut listing = list(&source, &roots.tips, known)?;
        let mut blobs = missing(&self.git, &roots.blobs)?;
        if self.is_partial {
            blobs = &blobs - &missing(&source, &blobs)?;
        }
        listing.extend(lines(&blobs).into_bytes());
        let mut received = Received::default();
        if !listing.is_empty() {
            let base = self.objects().join("pack/pack");
            let arguments = [
                "pack-objects",
                "--quiet",
                "--honor-pack-keep",
                "--delta-base-offset",
                "--non-empty",
                "--window=0",
            ];
            let names = source.feed(
                arguments
                    .map(AsRef::as_ref)
                    .into_iter()
                    .chain([base.as_os_str()]),
                &listing,
            )?;
            received.packs = line(&names)
                .lines()
                .map(|name| format!("pack-{name}"))
                .collect();
            received.packs.iter().try_for_each(|pack| self.keep(pack))?;
        }
        if host.lfs_objects().exists() {
            listing.extend(lines(&roots.blobs).into_bytes());
            received.lfs = lfs::pointers(&self.git, &listing)?;
        }
        Ok(received)
    }

    /// git leaves the objects of a pack with this mark out of later ones.
    pub fn keep(&self, pack: &str) -> io::Result<()> {
        let mut marks = ["keep"]
            .into_iter()
            .chain(self.is_partial.then_some("promisor"));
        marks.try_for_each(|mark| {
            fs_err::write(self.objects().join(format!("pack/{pack}.{mark}")), "")
        })
    }

    /// Adds the agent's objects from `from`, or fails if any is broken or missing.
    ///
    /// A file there is only as honest as whoever wrote it. It is copied to `raw`, out of the agent's
    /// reach, and what is wanted passes through `index-pack`, which names each object by its real
    /// contents and refuses paths such as `.git` and `..`.
    pub fn admit(
        &self,
        from: &GitDir,
        raw: &Self,
        roots: &Roots,
        known: &BTreeSet<Id>,
    ) -> Result<()> {
        let tips = &roots.tips - known;
        let blobs = missing(&self.git, &roots.blobs)?;
        if tips.is_empty() && blobs.is_empty() {
            return Ok(());
        }
        raw.collect(from)?;
        let source = self.git.borrowing(&[&raw.objects()]);
        let mut listing = list(&source, &tips, known)?;
        let unavailable = if self.is_partial {
            missing(&source, &blobs)?
        } else {
            BTreeSet::new()
        };
        listing.extend(lines(&(&blobs - &unavailable)).into_bytes());
        if let Some((pack, _)) = self.pack(&source, &listing, &["--honor-pack-keep"])? {
            let checks = if self.is_partial {
                "--fsck-objects"
            } else {
                STRICT
            };
            let said = self.git.pipe(
                ["index-pack", checks, "--stdin"],
                pack.into(),
                Stdio::piped(),
            )?;
            self.keep(&format!(
                "pack-{}",
                line(&said).split_whitespace().nth(1).unwrap_or_default()
            ))?;
        }
        // What was filed under a false name has not arrived.
        let mut wanted = lines(&(&tips | &(&blobs - &unavailable)));
        wanted.push_str(&negated(&(known - &missing(&self.git, known)?)));
        let policy = if self.is_partial {
            "--missing=allow-any"
        } else {
            "--missing=error"
        };
        self.git.feed(
            ["rev-list", "--objects", "--quiet", policy, "--stdin"],
            wanted.as_bytes(),
        )?;
        Ok(())
    }

    /// Copies the object files of `from` that are not here yet.
    fn collect(&self, from: &GitDir) -> Result<()> {
        let is_hex = |name: &[u8]| name.iter().all(u8::is_ascii_hexdigit);
        for (path, _) in from.files("objects") {
            let (group, name) = (path.parent(), path.name());
            let here = self.dir.join(path.as_path());
            if path.ancestors().count() != 3 || here.exists() {
                continue;
            }
            // git may have packed it meanwhile, and a damaged pack matters only if something is
            // then missing.
            if group.name() == b"pack" && name.ends_with(b".pack") {
                if copy_out(&*from.tree, &from.at(&path), &here).is_ok() {
                    self.git.output(["index-pack".as_ref(), here.as_os_str()])?;
                }
            } else if is_hex(group.name()) && is_hex(name) {
                store::optional(copy_out(&*from.tree, &from.at(&path), &here))?;
            }
        }
        Ok(())
    }

    /// Gives the host these objects, and the LFS objects that `copy` has for them. The host has all
    /// that the `known` tips reach.
    pub fn send(
        &self,
        host: &HostRepository,
        copy: Option<&GitDir>,
        roots: &Roots,
        known: &BTreeSet<Id>,
    ) -> Result<()> {
        let mut listing = list(&self.git, &roots.tips, known)?;
        let mut blobs = missing(&host.git, &roots.blobs)?;
        if self.is_partial {
            blobs = &blobs - &missing(&self.git, &blobs)?;
        }
        listing.extend(lines(&blobs).into_bytes());
        if let Some((pack, count)) = self.pack(&self.git, &listing, &[])? {
            let arguments = if count < UNPACK_LIMIT {
                ["unpack-objects", "-q"]
            } else {
                ["index-pack", "--stdin"]
            };
            host.git.pipe(arguments, pack.into(), Stdio::null())?;
        }
        if let Some(copy) = copy.filter(|it| it.stat("lfs/objects").is_some()) {
            listing.extend(lines(&roots.blobs).into_bytes());
            lfs::take(
                copy,
                &host.lfs_objects(),
                &lfs::pointers(&self.git, &listing)?,
            )?;
        }
        Ok(())
    }

    /// A pack of the listed objects and how many it has, unless that is none.
    fn pack(
        &self,
        git: &Git,
        listing: &[u8],
        options: &[&str],
    ) -> Result<Option<(super::super::tree::File, usize)>> {
        if listing.is_empty() {
            return Ok(None);
        }
        let mut pack = tempfile::tempfile_in(&self.dir)?;
        let arguments = [
            "pack-objects",
            "--quiet",
            "--stdout",
            "--delta-base-offset",
            "--window=0",
        ];
        git.pipe(
            arguments.iter().chain(options),
            input_file(listing)?,
            pack.try_clone()?.into(),
        )?;
        pack.rewind()?;
        let mut header = [[0; 4]; 3];
        pack.read_exact(header.as_flattened_mut())?;
        pack.rewind()?;
        let count = u32::from_be_bytes(header[2]) as usize;
        Ok((count > 0).then_some((pack, count)))
    }

    /// Fails unless each of `ids` is an object of this kind.
    pub fn require_kind(&self, ids: &BTreeSet<Id>, kind: &str) -> Result<()> {
        match describe(&self.git, ids)?
            .into_iter()
            .find(|it| it.1.as_ref().is_some_and(|it| it.0 != kind))
        {
            Some((id, _)) => Err(Kind::Io.error(format!("{id} is not a {kind}"))),
            None => Ok(()),
        }
    }
}

/// A line for each object that `tips` reach and `known` do not. Missing ones are left out.
pub fn list(git: &Git, tips: &BTreeSet<Id>, known: &BTreeSet<Id>) -> Result<Vec<u8>> {
    let tips = tips - known;
    if tips.is_empty() {
        return Ok(Vec::new());
    }
    let arguments = [
        "rev-list",
        "--objects",
        "--missing=allow-any",
        "--ignore-missing",
        "--stdin",
    ];
    git.feed(arguments, (lines(&tips) + &negated(known)).as_bytes())
}

/// An object's kind and size, if it is there.
type Description = Option<(String, u64)>;

fn describe(git: &Git, ids: &BTreeSet<Id>) -> Result<Vec<(Id, Description)>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let answers = git.feed(
        ["cat-file", "--batch-check", "--buffer"],
        lines(ids).as_bytes(),
    )?;
    let parse = |row: &[u8]| {
        let mut words = row.to_str().ok()?.split(' ').skip(1);
        Some((words.next()?.to_owned(), words.next()?.parse().ok()?))
    };
    Ok(ids
        .iter()
        .copied()
        .zip(answers.lines().map(parse))
        .collect())
}

pub fn missing(git: &Git, ids: &BTreeSet<Id>) -> Result<BTreeSet<Id>> {
    let described = describe(git, ids)?.into_iter();
    Ok(described
        .filter(|(_, found)| found.is_none())
        .map(|(id, _)| id)
        .collect())
}

/// The contents of those of `ids` that are blobs of at most `limit` bytes.
pub fn read_blobs(git: &Git, ids: &BTreeSet<Id>, limit: u64) -> Result<HashMap<Id, Vec<u8>>> {
    let described = describe(git, ids)?.into_iter();
    let sizes =
        described.filter_map(|(id, found)| Some((id, found.filter(|it| it.0 == "blob")?.1)));
    let sizes: Vec<_> = sizes
        .filter(|(_, size)| *size <= limit.min(TEXT_LIMIT))
        .collect();
    if sizes.is_empty() {
        return Ok(HashMap::new());
    }
    let wanted = lines(sizes.iter().map(|(id, _)| id));
    let output = git.feed(["cat-file", "--batch=", "--buffer"], wanted.as_bytes())?;
    let mut rest = &output[..];
    // Each is an empty header line, the contents, and a newline.
    let blobs = sizes.into_iter().map_while(|(id, size)| {
        let (contents, after) = rest.get(1..)?.split_at_checked(size.try_into().ok()?)?;
        rest = after.get(1..)?;
        Some((id, contents.to_vec()))
    });
    Ok(blobs.collect())
}

/// One item of `ls-files --stage -z` or `ls-tree -z`.
pub fn parse_entry(item: &[u8]) -> Option<(RelPath, Blob)> {
    let (details, path) = item.split_once_str("\t")?;
    let mut words = details.split_str(" ");
    let mode = u32::from_str_radix(words.next()?.to_str().ok()?, 8).ok()?;
    Some((RelPath::new(path), (mode, words.find_map(parse_id)?)))
}

pub fn lines<'a>(ids: impl IntoIterator<Item = &'a Id>) -> String {
    prefixed("", ids)
}

pub fn negated<'a>(ids: impl IntoIterator<Item = &'a Id>) -> String {
    prefixed("^", ids)
}

fn prefixed<'a>(prefix: &str, ids: impl IntoIterator<Item = &'a Id>) -> String {
    ids.into_iter().fold(String::new(), |mut text, id| {
        let _ = writeln!(text, "{prefix}{id}");
        text
    })
}

/// The files of the packs in `history`, each with its pack's name.
pub fn pack_files(history: &Path) -> Vec<(String, PathBuf)> {
    let files = paths::children(&history.join("objects/pack")).into_iter();
    files
        .filter_map(|file| Some((file.file_stem()?.to_str()?.to_owned(), file)))
        .collect()
}
