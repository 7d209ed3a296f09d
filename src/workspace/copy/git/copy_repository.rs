//! One repository's git directory in the copy. Whatever is there may have been written by an agent.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Write as _,
    io,
    path::Path,
    sync::Arc,
};

use bstr::ByteSlice;

use super::{
    directory::{Fingerprint, GitDir},
    inbound::{Inbound, InboundFile, RESERVED},
    index::{IndexFile, WorkTree},
    settings,
    state::{self, Delta, GitState, Head, Index, Stash},
};
use crate::{
    config::normalise,
    error::Result,
    workspace::{
        copy::{
            RelPath,
            changes::{self, Changes},
            tree::{Change, FileKind, Tree},
            version::{HashKind, Id, changed, parse_id},
        },
        git::Git,
        git_config::{self, Entry},
        paths,
    },
};

/// Tells the git directory that ramekin made from one that has taken its place.
const TOKEN: &str = "ramekin-token";
const STASH: &str = "refs/stash";
const STASH_LOG: &str = "logs/refs/stash";

/// What a directory's `.git` turns out to be.
pub enum Found {
    Nothing,
    /// A linked worktree.
    Worktree,
    Repository(GitDir),
}

impl Found {
    /// `root` is the workspace's path, by which a `.git` file may name its directory.
    pub fn at(tree: &Arc<dyn Tree>, root: &Path, work_tree: &RelPath) -> Self {
        let mut path = work_tree.join(".git");
        if let Ok(text) = tree.read(&path, 4096) {
            let named = text
                .strip_prefix(b"gitdir: ")
                .unwrap_or_default()
                .trim_ascii_end();
            let named = normalise(
                &root
                    .join(work_tree.as_path())
                    .join(paths::from_bytes(named)),
            );
            match named.strip_prefix(root) {
                Ok(inside) => path = inside.into(),
                Err(_) => return Self::Nothing,
            }
        }
        let dir = GitDir {
            tree: tree.clone(),
            path,
        };
        let is_in_git_dir = dir.path.bytes().split_str("/").any(|name| name == b".git");
        match (dir.stat("HEAD"), dir.stat("commondir")) {
            (Some(_), Some(_)) => Self::Worktree,
            (Some(_), None) if is_in_git_dir => Self::Repository(dir),
            _ => Self::Nothing,
        }
    }
}

pub struct CopyRepository {
    pub dir: GitDir,
    pub hash: HashKind,
    /// In no repository, to parse config.
    git: Git,
    index: IndexFile,
    config: (Vec<u8>, Vec<Entry>),
}

impl CopyRepository {
    pub fn open(git: &Git, dir: GitDir, hash: HashKind) -> Self {
        Self {
            dir,
            hash,
            git: git.clone(),
            index: IndexFile::empty(hash),
            config: Default::default(),
        }
    }

    /// One that the agent made, whose settings say which hash it uses.
    pub fn open_new(git: &Git, dir: GitDir) -> Result<Self> {
        let mut repository = Self::open(git, dir, HashKind::Sha1);
        let format = git_config::last(repository.settings()?, "extensions.objectformat");
        let hash = format
            .and_then(|it| it.value.parse().ok())
            .unwrap_or(HashKind::Sha1);
        Ok(Self::open(git, repository.dir, hash))
    }

    /// Makes the git directory of `work_tree` an empty one that borrows from `objects`, the
    /// directory's path in the container. Of what was there, only the linked worktrees stay, and the
    /// index for its times.
    pub fn reset(
        git: &Git,
        tree: &Arc<dyn Tree>,
        work_tree: &RelPath,
        hash: HashKind,
        (token, objects): (&str, &Path),
    ) -> Result<Self> {
        let dir = GitDir {
            tree: tree.clone(),
            path: work_tree.join(".git"),
        };
        if !tree.stat(&dir.path)?.is_some_and(|it| it.is_dir()) {
            tree.remove_all(&dir.path)?;
            tree.create_dirs(&dir.path)?;
        }
        let mut repository = Self::open(git, dir.clone(), hash);
        let has_index = repository.index.refresh(&dir, &"index".into()).is_ok();
        for (name, _) in tree.list(&dir.at("worktrees")).unwrap_or_default() {
            if name.starts_with(RESERVED.as_bytes()) {
                tree.remove_all(&dir.at("worktrees").join(name))?;
            }
        }
        let has_worktrees = !dir.files("worktrees").is_empty();
        for (name, _) in tree.list(&dir.path)? {
            match &name[..] {
                b"index" if has_index => {}
                b"worktrees" | b"objects" if has_worktrees => {}
                _ => tree.remove_all(&dir.at(name))?,
            }
        }
        tree.remove_all(&dir.at("objects/info"))?;
        for name in ["refs/heads", "refs/tags", "hooks", "objects/pack"] {
            tree.create_dirs(&dir.at(name))?;
        }
        let alternates = [paths::to_bytes(objects), b"\n"].concat();
        tree.write(&dir.at("objects/info/alternates"), &alternates, 0o644)?;
        tree.write(&dir.at("HEAD"), b"ref: refs/heads/main\n", 0o644)?;
        let fixed = settings::fixed(hash);
        repository.config = (git_config::render(&fixed).into(), fixed);
        tree.write(&dir.at("config"), &repository.config.0, 0o644)?;
        repository.mark(token)?;
        Ok(repository)
    }

    pub fn mark(&self, token: &str) -> io::Result<()> {
        self.dir
            .tree
            .write(&self.dir.at(TOKEN), token.as_bytes(), 0o644)
    }

    pub fn has_token(dir: &GitDir, token: &str) -> bool {
        dir.read(TOKEN).ok().flatten().as_deref() == Some(token.as_bytes())
    }

    pub fn fingerprint(&self) -> Fingerprint {
        let mut print = Fingerprint::default();
        let names = [
            "HEAD",
            "index",
            "refs",
            "packed-refs",
            "config",
            "info",
            "reftable",
        ];
        self.dir.fingerprint(&names, &mut print);
        print
    }

    pub fn excludes(&self) -> Vec<u8> {
        let text = self
            .dir
            .tree
            .read(&self.dir.at("info/exclude"), paths::SMALL_FILE);
        text.unwrap_or_default()
    }

    fn settings(&mut self) -> Result<&[Entry]> {
        let text = self.dir.read("config")?.unwrap_or_default();
        if text != self.config.0 {
            self.config = (text.clone(), self.git.parse_settings(&text)?);
        }
        Ok(&self.config.1)
    }

    /// What cannot be made sense of counts as it is in `base`, or else fails.
    pub fn read(&mut self, base: &GitState) -> Result<GitState> {
        let unsupported = |what: &str| Err(io::Error::other(what.to_owned()).into());
        if self.dir.stat("reftable").is_some() {
            return unsupported("its refs are in the reftable format");
        }
        self.index.refresh(&self.dir, &"index".into())?;
        if self.index.is_sparse {
            return unsupported(
                "its index is sparse; `git sparse-checkout reapply --no-sparse-index` mends that",
            );
        }
        let mut refs = self.refs()?;
        refs.retain(|name, _| state::crosses(name));
        let known = |(name, id): (String, Option<Id>)| {
            Some((name.clone(), id.or(base.refs.get(&name).copied())?))
        };
        let state = GitState {
            refs: refs.into_iter().filter_map(known).collect(),
            head: self.head("HEAD")?,
            index: match self.index.stamp {
                Some(_) => self.index.entries.clone(),
                None => base.index.clone(),
            },
            operation: self.dir.operation()?,
            stash: self.stash()?,
            upstreams: settings::upstreams(self.settings()?),
        };
        let lost = state
            .head
            .branch()
            .filter(|it| state.commit().is_none() && base.refs.contains_key(*it));
        if let Some(name) = lost {
            return unsupported(&format!("{name} is checked out and has no commit"));
        }
        Ok(state)
    }

    fn head(&self, file: impl AsRef<[u8]>) -> io::Result<Head> {
        let text = self.dir.read(file)?.unwrap_or_default();
        let head = match text.strip_prefix(b"ref:") {
            Some(name) => (name.trim_ascii().to_str().ok())
                .filter(|name| name.starts_with(state::BRANCHES) && state::crosses(name))
                .map(|name| Head::Branch(name.into())),
            None => self.id(&text).map(Head::Detached),
        };
        head.ok_or_else(|| io::Error::other("its HEAD names no branch or commit"))
    }

    fn id(&self, text: &[u8]) -> Option<Id> {
        parse_id(text).filter(|id| id.kind() == self.hash && !id.is_null())
    }

    fn packed_refs(&self) -> io::Result<BTreeMap<String, Id>> {
        let text = self.dir.read("packed-refs")?.unwrap_or_default();
        let rows = text.lines().filter_map(|row| row.split_once_str(" "));
        Ok(rows
            .filter_map(|(id, name)| Some((name.to_str().ok()?.into(), self.id(id)?)))
            .collect())
    }

    /// Every ref. `None` for one that holds no id.
    pub fn refs(&self) -> io::Result<BTreeMap<String, Option<Id>>> {
        // git writes the packed file before it removes the loose ones, so read those first.
        let mut refs = BTreeMap::new();
        for (path, _) in self.dir.files("refs") {
            let Some(name) = path
                .bytes()
                .to_str()
                .ok()
                .filter(|it| it.strip_suffix(".lock").is_none())
            else {
                continue;
            };
            match self.dir.tree.read(&self.dir.at(name), 1024) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                text => drop(refs.insert(name.to_owned(), text.ok().and_then(|it| self.id(&it)))),
            }
        }
        for (name, id) in self.packed_refs()? {
            refs.entry(name).or_insert(Some(id));
        }
        Ok(refs)
    }

    /// The old id, the new one and the message of each entry in a reflog.
    fn reflog(&self, file: impl AsRef<[u8]>) -> io::Result<Vec<(Option<Id>, Id, String)>> {
        let text = self.dir.read(file)?.unwrap_or_default();
        let entries = text.lines().filter_map(|row| {
            let (ids, message) = row.split_once_str("\t").unwrap_or((row, b""));
            let mut ids = ids.split_str(" ").map(|id| self.id(id));
            // As git stores it.
            let words = message.to_str_lossy().replace('\0', " ");
            Some((
                ids.next()?,
                ids.next()??,
                words.split_whitespace().collect::<Vec<_>>().join(" "),
            ))
        });
        Ok(entries.collect())
    }

    fn stash(&self) -> io::Result<Vec<Stash>> {
        let entries = self.reflog(STASH_LOG)?.into_iter();
        Ok(entries
            .map(|(_, id, message)| Stash { id, message })
            .collect())
    }

    /// The commits that were left behind on a detached HEAD, here or in a linked worktree.
    pub fn detached_commits(&self) -> BTreeSet<Id> {
        let log = self.reflog("logs/HEAD").unwrap_or_default();
        let left = log.windows(2).filter_map(|pair| {
            let from = pair[1]
                .2
                .strip_prefix("checkout: moving from ")?
                .split(' ')
                .next()?;
            self.id(from.as_bytes())
                .filter(|_| !pair[0].2.starts_with("checkout:"))
        });
        let heads = self.dir.files("worktrees").into_iter();
        let heads =
            heads.filter(|(path, _)| path.name() == b"HEAD" && path.ancestors().count() == 3);
        let detached = heads.filter_map(|(path, _)| match self.head(path) {
            Ok(Head::Detached(id)) => Some(id),
            _ => None,
        });
        left.chain(detached).collect()
    }

    /// Makes the changes of `delta`, whose index ends up as `index`: all of them, or none if git is at
    /// work or the state is no longer the one that `delta` starts from.
    pub fn write(&mut self, delta: &Delta, index: &Index, files: WorkTree<'_>) -> Result<()> {
        let (dir, index_name) = (self.dir.clone(), RelPath::from("index"));
        let encoded = (!delta.index.is_empty())
            .then(|| self.index.encode(index, files))
            .transpose()?;
        let moves = delta.head.is_some() || !delta.refs.is_empty() || encoded.is_some();
        // With these two, no commit or checkout is half done, and none can start.
        let locks = if moves {
            Some((self.index.lock(&dir, &index_name)?, dir.lock("HEAD")?))
        } else {
            None
        };
        let mut refs = delta.refs.clone();
        if let Some((old, new)) = &delta.stash {
            if self.stash()? != *old {
                return Err(changed().into());
            }
            let top = new.last().map(|it| it.id);
            refs.insert(
                STASH.into(),
                (self.refs()?.get(STASH).copied().flatten(), top),
            );
        }
        if delta
            .head
            .as_ref()
            .is_some_and(|(old, _)| self.head("HEAD").ok().as_ref() != Some(old))
        {
            return Err(changed().into());
        }
        let upstreams = delta.upstreams.iter();
        let settings = upstreams
            .flat_map(|(branch, (_, it))| settings::upstream_settings(branch, it.as_ref()));
        self.write_settings(
            &settings
                .map(|(key, value)| (key, Vec::from_iter(value)))
                .collect(),
        )?;
        self.write_refs(&refs, true)?;
        if let Some((_, stash)) = &delta.stash {
            self.write_stash_log(stash)?;
        }
        dir.write_operation(&delta.operation)?;
        if let Some((index_lock, head_lock)) = locks {
            encoded.map(|it| it.commit(index_lock)).transpose()?;
            match delta.head.as_ref().map(|(_, head)| head) {
                Some(Head::Branch(name)) => {
                    head_lock.commit(format!("ref: {name}\n").as_bytes())?;
                }
                Some(Head::Detached(id)) => head_lock.commit(format!("{id}\n").as_bytes())?,
                None => {}
            }
        }
        Ok(())
    }

    /// Writes the index even if its entries are right, since its caches may not be.
    pub fn write_index(&mut self, index: &Index, files: WorkTree<'_>) -> io::Result<()> {
        let lock = self.index.lock(&self.dir, &"index".into())?;
        self.index.encode(index, files)?.commit(lock)
    }

    /// With `check`, each ref must still have its old value.
    fn write_refs(&self, refs: &Changes<String, Id>, check: bool) -> io::Result<()> {
        if refs.is_empty() {
            return Ok(());
        }
        let packed_lock = self.dir.lock("packed-refs")?;
        let mut locks = BTreeMap::new();
        // A new ref needs none: one that git makes meanwhile is loose, and so wins.
        for (name, _) in refs.iter().filter(|(_, (old, _))| check && old.is_some()) {
            let folded = RelPath::from(&**name).folded();
            if let std::collections::btree_map::Entry::Vacant(slot) = locks.entry(folded) {
                slot.insert(self.dir.lock(name)?);
            }
        }
        let now = self.refs()?;
        let has_moved = |(name, (old, _)): (&String, &(_, _))| {
            now.get(name)
                .map_or(Some(None), |it| it.map(Some))
                .is_some_and(|it| it != *old)
        };
        if check && refs.iter().any(has_moved) {
            return Err(changed());
        }
        let mut packed = self.packed_refs()?;
        changes::apply(&mut packed, refs);
        let mut text = String::new();
        for (name, id) in packed {
            let _ = writeln!(text, "{id} {name}");
        }
        packed_lock.commit(text.as_bytes())?;
        for name in refs.keys().filter(|name| now.contains_key(*name)) {
            if self
                .dir
                .stat(name)
                .is_some_and(|it| it.kind == FileKind::File)
            {
                self.dir
                    .tree
                    .change(&self.dir.at(name), Change::RemoveFile)?;
            }
        }
        Ok(())
    }

    fn write_stash_log(&self, stash: &[Stash]) -> io::Result<()> {
        let (mut text, mut last) = (String::new(), Id::null(self.hash));
        let now = jiff::Timestamp::now().as_second();
        for Stash { id, message } in stash {
            let _ = writeln!(
                text,
                "{last} {id} git stash <git@stash> {now} +0000\t{message}"
            );
            last = *id;
        }
        match stash {
            [] => self.dir.tree.remove_all(&self.dir.at(STASH_LOG)),
            _ => self.dir.lock(STASH_LOG)?.commit(text.as_bytes()),
        }
    }

    /// Gives each key these values, and leaves the others as the agent has them.
    fn write_settings(&mut self, values: &BTreeMap<String, Vec<String>>) -> Result<()> {
        if values.is_empty() {
            return Ok(());
        }
        let dir = self.dir.clone();
        let lock = dir.lock("config")?;
        let mut settings = self.settings()?.to_vec();
        settings.retain(|entry| !values.contains_key(&entry.key));
        for (key, values) in values {
            settings.extend(values.iter().map(|value| Entry::new(key, value)));
        }
        self.config = (git_config::render(&settings).into(), settings);
        Ok(lock.commit(&self.config.0)?)
    }

    /// Makes the changes that the host has made since `old`.
    pub fn write_inbound(&mut self, old: &Inbound, new: &Inbound) -> Result<()> {
        let settings = changes::between(&old.settings, &new.settings).into_iter();
        self.write_settings(
            &settings
                .map(|(key, (_, values))| (key, values.unwrap_or_default()))
                .collect(),
        )?;
        self.write_refs(&changes::between(&old.refs, &new.refs), false)?;
        let tree = &self.dir.tree;
        for (name, (_, file)) in changes::between(&old.files, &new.files) {
            let path = self.dir.at(name);
            tree.remove_all(&path)?;
            match file {
                Some(InboundFile::File(contents, mode)) => tree.write(&path, &contents, mode)?,
                Some(InboundFile::Link(destination)) => {
                    tree.create_dirs(&path.parent())?;
                    tree.change(&path, Change::CreateLink(&destination))?;
                }
                None => {}
            }
        }
        Ok(())
    }
}
