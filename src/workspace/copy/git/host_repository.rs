//! One of the user's repositories.

use std::{
    collections::BTreeSet,
    fmt::Write as _,
    path::{Path, PathBuf},
    sync::Arc,
};

use bstr::ByteSlice;

use super::{
    directory::{Fingerprint, GitDir},
    inbound::{Inbound, InboundFile},
    index::{IndexFile, WorkTree},
    settings,
    staged_secrets::StagedSecrets,
    state::{self, Delta, GitState, Head, Marks, Staged, Stash, short_name},
};
use crate::{
    error::Result,
    workspace::{
        Repository,
        copy::{
            Original, RelPath,
            changes::Changes,
            tree::{Change, FileKind, LocalTree, Stat},
            version::{HashKind, Id, changed, parse_id},
        },
        git::{Git, fields, line},
        git_config::{self, Entry},
        paths,
    },
};

const STASH: &str = "refs/stash";
const PINS: &str = "refs/ramekin";

/// With the reftable format, git keeps these among the refs and not as files.
const PSEUDO_REFS: [&str; 3] = ["CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD"];

pub struct HostRepository {
    pub layout: Repository,
    pub git: Git,
    pub hash: HashKind,
    host: crate::host::Host,
    own: GitDir,
    common: GitDir,
    identity: Option<(u64, u64)>,
    /// The index, in `own`.
    index_name: RelPath,
    index: IndexFile,
    staged_secrets: StagedSecrets,
    settings: Vec<Entry>,
    settings_seen: Fingerprint,
}

/// All that the host has for one repository.
#[derive(Clone, Default)]
pub struct HostState {
    pub state: GitState,
    pub inbound: Inbound,
    /// The branches that other worktrees have checked out.
    pub checked_out: BTreeSet<String>,
    pub remotes: BTreeSet<String>,
    /// The user's global patterns, then `info/exclude`.
    pub excludes: Vec<u8>,
    pub hooks_path: Option<PathBuf>,
    /// The files that git's settings and patterns come from.
    pub config_files: Vec<PathBuf>,
    pub is_partial: bool,
    pub is_sparse: bool,
}

impl HostState {
    /// What all carried refs point to.
    pub fn tips(&self) -> BTreeSet<Id> {
        let mut tips = self.state.tips();
        tips.extend(self.inbound.refs.values());
        tips
    }
}

impl HostRepository {
    /// The repository whose work tree is `dir`.
    pub fn open(original: &Original, dir: &Path) -> Result<Option<Self>> {
        let Some(layout) = Repository::at(dir)? else {
            return Ok(None);
        };
        let open = |dir: &Path| {
            let (tree, path) = (Arc::new(LocalTree::open(dir)?), RelPath::default());
            Result::<_>::Ok(GitDir { tree, path })
        };
        // In a hook of `git commit -a`, this is what is about to be committed.
        let named = original
            .host
            .var("GIT_INDEX_FILE")
            .map(|it| paths::resolve(&dir.join(it)));
        let named = named.filter(|it| it.parent() == Some(&layout.git_dir) && it.exists());
        let git = original.git()?.inside(&layout);
        let mut repository = Self {
            own: open(&layout.git_dir)?,
            common: open(&layout.common_dir)?,
            identity: identity(&layout.git_dir),
            index_name: Path::new(
                named
                    .as_ref()
                    .and_then(|it| it.file_name())
                    .unwrap_or("index".as_ref()),
            )
            .into(),
            index: IndexFile::empty(HashKind::Sha1),
            staged_secrets: StagedSecrets::default(),
            hash: HashKind::Sha1,
            settings: Vec::new(),
            settings_seen: Fingerprint::default(),
            host: original.host.clone(),
            layout,
            git,
        };
        repository.read_settings()?;
        let format = git_config::last(&repository.settings, "extensions.objectformat");
        repository.hash = format
            .and_then(|it| it.value.parse().ok())
            .unwrap_or(HashKind::Sha1);
        repository.index = IndexFile::empty(repository.hash);
        Ok(Some(repository))
    }

    /// Makes an empty one, with nothing from any template.
    pub fn create(original: &Original, path: &RelPath, hash: HashKind) -> Result<Self> {
        // Where case is ignored, another spelling would lead into a directory of the user's.
        for dir in path
            .ancestors()
            .map(RelPath::new)
            .chain([path.clone()])
            .filter(|it| !it.is_root())
        {
            let listing = original.tree.list(&dir.parent())?;
            if !listing
                .iter()
                .any(|(name, stat)| name == dir.name() && stat.is_dir())
            {
                original.tree.change(&dir, Change::CreateDir)?;
            }
        }
        original
            .tree
            .change(&path.join(".git"), Change::CreateDir)?;
        let (dir, format) = (original.path(path), format!("--object-format={hash}"));
        let git = original
            .git()?
            .with("GIT_DIR", dir.join(".git"))
            .in_directory(&dir);
        git.run(["init", "--quiet", "--template=", &format])?;
        Self::open(original, &dir)?.ok_or_else(|| changed().into())
    }

    /// Whether the git directory is still the one that was opened.
    pub fn is_in_place(&self) -> bool {
        let now = Repository::git_dir_of(&self.layout.work_tree);
        now.is_some_and(|dir| identity(&dir) == self.identity)
    }

    pub fn objects(&self) -> PathBuf {
        self.layout.common_dir.join("objects")
    }

    pub fn lfs_objects(&self) -> PathBuf {
        let storage = git_config::last(&self.settings, "lfs.storage");
        let common = &self.layout.common_dir;
        let dir = storage.map_or_else(|| common.join("lfs"), |it| it.path(&self.host.home, common));
        dir.join("objects")
    }

    /// Also returns the directories whose entries count.
    pub fn fingerprint(&self) -> (Fingerprint, Vec<PathBuf>) {
        let mut print = self.settings_fingerprint();
        let index = String::from_utf8_lossy(self.index_name.bytes());
        let own = ["HEAD", &index, "info", "reftable"];
        let common = [
            "refs",
            "packed-refs",
            "shallow",
            "hooks",
            "info",
            "reftable",
        ];
        let mut watched = Vec::new();
        let Repository {
            git_dir,
            common_dir,
            ..
        } = &self.layout;
        let parts = if git_dir == common_dir {
            vec![(&self.own, git_dir, [&own[..], &common].concat())]
        } else {
            vec![
                (&self.own, git_dir, own.into()),
                (&self.common, common_dir, common.into()),
            ]
        };
        for (dir, path, names) in parts {
            dir.fingerprint(&names, &mut print);
            watched.extend(
                print
                    .directories
                    .drain(..)
                    .map(|it| path.join(it.as_path()).components().collect::<PathBuf>()),
            );
        }
        // Which branches are checked out elsewhere.
        let mut heads = self.layout.worktree_records();
        watched.extend(heads.iter().cloned());
        heads.push(common_dir.clone());
        for head in heads.iter().filter_map(|dir| Stat::at(&dir.join("HEAD"))) {
            print.add(b"worktree", &head);
        }
        (print, watched)
    }

    fn config_files(&self) -> Vec<PathBuf> {
        let included = self
            .settings
            .iter()
            .filter_map(|it| it.included(&self.host.home));
        let sources = self.settings.iter().map(|entry| entry.file.clone());
        let own = [
            self.layout.common_dir.join("config"),
            self.layout.git_dir.join("config.worktree"),
        ];
        let files = sources
            .chain(included)
            .chain(own)
            .chain([self.excludes_file()]);
        files.collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn excludes_file(&self) -> PathBuf {
        match git_config::last(&self.settings, "core.excludesfile") {
            Some(entry) => entry.path(&self.host.home, &self.layout.work_tree),
            None => self
                .host
                .xdg("XDG_CONFIG_HOME", ".config")
                .join("git/ignore"),
        }
    }

    fn settings_fingerprint(&self) -> Fingerprint {
        let mut print = Fingerprint::default();
        for file in self.config_files() {
            Stat::at(&file).inspect(|stat| print.add(paths::to_bytes(&file), stat));
        }
        print
    }

    fn read_settings(&mut self) -> Result<()> {
        if self.settings.is_empty() || !self.settings_seen.holds_at(&self.settings_fingerprint()) {
            self.settings = self.git.settings()?;
            // A change since git read them makes this fresh, so it does not count as seen.
            self.settings_seen = self.settings_fingerprint();
        }
        Ok(())
    }

    pub fn read(&mut self) -> Result<HostState> {
        self.read_settings()?;
        let is_own = |entry: &&Entry| {
            let dir = entry.file.parent().map(paths::resolve);
            entry.local
                && [&self.layout.git_dir, &self.layout.common_dir]
                    .map(Some)
                    .contains(&dir.as_ref())
        };
        let own: Vec<_> = self.settings.iter().filter(is_own).cloned().collect();
        let enabled = |key| git_config::last(&self.settings, key).is_some_and(Entry::is_true);
        let hooks_path =
            git_config::last(&self.settings, "core.hookspath").filter(|it| !it.value.is_empty());
        let remotes = self
            .settings
            .iter()
            .filter_map(|it| it.key.strip_prefix("remote.")?.strip_suffix(".url"));
        let read = |path: PathBuf| paths::read_small(&paths::resolve(&path)).unwrap_or_default();
        let excludes = [
            self.excludes_file(),
            self.layout.common_dir.join("info/exclude"),
        ];
        let mut host = HostState {
            remotes: remotes.map(Into::into).collect(),
            excludes: excludes.map(read).join(&b'\n'),
            hooks_path: hooks_path.map(|it| it.path(&self.host.home, &self.layout.work_tree)),
            config_files: self.config_files(),
            is_partial: own
                .iter()
                .any(|it| it.is("*.promisor extensions.partialclone")),
            is_sparse: enabled("core.sparsecheckout"),
            ..HostState::default()
        };
        host.inbound.settings = settings::inward(&own);
        host.state.upstreams = settings::upstreams(&own);
        self.read_refs(&mut host)?;
        self.read_inbound_files(&mut host.inbound);
        host.state.index = self.read_index()?;
        host.state.operation = self.own.operation()?;
        for name in self.pseudo_refs() {
            if let Some(id) = self.git.ask(["rev-parse", "--verify", "--quiet", name])?
                && (name != "REBASE_HEAD" || host.state.is_rebasing())
            {
                host.state
                    .operation
                    .insert(name.into(), format!("{id}\n").into());
            }
        }
        self.staged_secrets.hide(&self.git, &mut host.state)?;
        host.inbound.reserve(&host.checked_out);
        Ok(host)
    }

    fn pseudo_refs(&self) -> Vec<&'static str> {
        self.own
            .stat("reftable")
            .into_iter()
            .flat_map(|_| PSEUDO_REFS)
            .collect()
    }

    fn read_refs(&self, host: &mut HostState) -> Result<()> {
        let format = "--format=%(objectname) %(refname) %(symref) \
            %(if)%(HEAD)%(then)here%(else)%(if)%(worktreepath)%(then)elsewhere%(end)%(end)";
        let kinds = [
            "refs/heads",
            "refs/tags",
            "refs/notes",
            "refs/remotes",
            STASH,
        ];
        let listing = self
            .git
            .run(["for-each-ref", format].iter().chain(&kinds))?;
        let mut head = None;
        for row in listing.lines().filter_map(|row| row.to_str().ok()) {
            let [id, name, target, place] = row.split(' ').collect::<Vec<_>>()[..] else {
                continue;
            };
            let Some(id) = parse_id(id.as_bytes()) else {
                continue;
            };
            if !target.is_empty() {
                let text = format!("ref: {target}\n").into();
                host.inbound
                    .files
                    .insert(name.into(), InboundFile::File(text, 0o644));
            } else if name == STASH {
                host.state.stash = self.stash()?;
            } else if state::crosses(name) {
                host.state.refs.insert(name.into(), id);
                match place {
                    "here" => head = Some(Head::Branch(name.into())),
                    "elsewhere" => drop(host.checked_out.insert(name.into())),
                    _ => {}
                }
            } else {
                host.inbound.refs.insert(name.into(), id);
            }
        }
        if head.is_none() {
            let commit = self.git.ask(["rev-parse", "--verify", "--quiet", "HEAD"])?;
            head = commit
                .and_then(|id| parse_id(id.as_bytes()))
                .map(Head::Detached);
        }
        if head.is_none() {
            head = self
                .git
                .ask(["symbolic-ref", "--quiet", "HEAD"])?
                .map(Head::Branch);
        }
        host.state.head = head.unwrap_or_default();
        Ok(())
    }

    fn stash(&self) -> Result<Vec<Stash>> {
        let arguments = [
            "log",
            "--walk-reflogs",
            "--no-show-signature",
            "--format=%H %gs",
            STASH,
            "--",
        ];
        let listing = self.git.run(arguments)?;
        let entries = listing.lines().rev().filter_map(|row| {
            let (id, message) = row.split_once_str(" ").unwrap_or((row, b""));
            let message = message.to_str_lossy().into();
            Some(Stash {
                id: parse_id(id)?,
                message,
            })
        });
        Ok(entries.collect())
    }

    fn read_inbound_files(&self, inbound: &mut Inbound) {
        let common =
            ["hooks", "shallow", "info/exclude", "info/attributes"].map(|it| (&self.common, it));
        for (dir, name) in common
            .into_iter()
            .chain([(&self.own, "info/sparse-checkout")])
        {
            for (path, stat) in dir.files(name) {
                let file = match stat.kind {
                    _ if path.bytes().ends_with(b".sample") => continue,
                    FileKind::Link => dir.tree.read_link(&path).ok().map(InboundFile::Link),
                    _ => dir
                        .read(&path)
                        .ok()
                        .flatten()
                        .map(|it| InboundFile::File(it, stat.mode)),
                };
                inbound.files.extend(file.map(|file| (path, file)));
            }
        }
    }

    fn read_index(&mut self) -> Result<Arc<state::Index>> {
        if self.own.stat(&self.index_name).is_none() {
            self.index_name = "index".into();
        }
        if self.index.refresh(&self.own, &self.index_name)? && self.index.is_sparse {
            let file = self.layout.git_dir.join(self.index_name.as_path());
            let listing = self
                .git
                .with("GIT_INDEX_FILE", file)
                .run(["ls-files", "--stage", "-z"])?;
            let entries = Arc::make_mut(&mut self.index.entries);
            for (path, blob) in fields(&listing).filter_map(super::history::parse_entry) {
                let marks = Marks {
                    skip_worktree: true,
                    ..Marks::default()
                };
                entries.entry(path).or_insert(Staged::Entry(blob, marks));
            }
        }
        Ok(self.index.entries.clone())
    }

    pub fn is_index_locked(&self) -> bool {
        self.own
            .stat([self.index_name.bytes(), b".lock"].concat())
            .is_some()
    }

    /// Fails with `ResourceBusy` if the index has changed since it was read, or git is writing it.
    pub fn write_index(&self, entries: &state::Index, files: WorkTree<'_>) -> std::io::Result<()> {
        let encoded = self
            .index
            .encode(&self.staged_secrets.put_back(entries), files)?;
        encoded.commit(self.index.lock(&self.own, &self.index_name)?)
    }

    /// Each ref must still have its old value.
    pub fn write_refs(&self, refs: &Changes<String, Id>, reason: &str) -> Result<()> {
        // git cannot delete `a` and create `a/b` in one transaction.
        let (mut deletions, mut updates) = (String::new(), String::new());
        for (name, change) in refs {
            let _ = match change {
                (Some(old), None) => writeln!(deletions, "delete {name} {old}"),
                (Some(old), Some(new)) => writeln!(updates, "update {name} {new} {old}"),
                (None, Some(new)) => writeln!(updates, "create {name} {new}"),
                (None, None) => Ok(()),
            };
        }
        self.update_refs(reason, &deletions)?;
        self.update_refs(reason, &updates)
    }

    /// HEAD, an operation's files, the stash and the upstreams.
    pub fn write_rest(&self, delta: &Delta) -> Result<()> {
        if let Some((old, new)) = &delta.head {
            let [from, to] = [old, new].map(|head| match head {
                Head::Branch(name) => short_name(name).to_owned(),
                Head::Detached(id) => id.to_string(),
            });
            // In git's own words, from which `git switch -` knows the way back.
            let reason = format!("checkout: moving from {from} to {to}");
            match new {
                Head::Branch(name) => self.git.run(["symbolic-ref", "-m", &reason, "HEAD", name]),
                Head::Detached(_) => {
                    self.git
                        .run(["update-ref", "--no-deref", "-m", &reason, "HEAD", &to])
                }
            }?;
        }
        let mut files = delta.operation.clone();
        for name in self.pseudo_refs() {
            match files.remove(name.as_bytes()) {
                Some((_, Some(id))) => {
                    self.git
                        .run(["update-ref", "--no-deref", name, &line(&id)])?
                }
                Some(_) => self.git.run(["update-ref", "--no-deref", "-d", name])?,
                None => continue,
            };
        }
        self.own.write_operation(&files)?;
        if let Some((old, new)) = &delta.stash {
            self.write_stash(old, new)?;
        }
        for (branch, (_, upstream)) in &delta.upstreams {
            for (key, value) in settings::upstream_settings(branch, upstream.as_ref()) {
                match value {
                    Some(value) => self
                        .git
                        .run(["config", "--local", "--replace-all", &key, &value])
                        .map(drop),
                    None => self
                        .git
                        .ask(["config", "--local", "--unset-all", &key])
                        .map(drop),
                }?;
            }
        }
        Ok(())
    }

    /// The real list may hold more than `old`, and those entries stay.
    fn write_stash(&self, old: &[Stash], new: &[Stash]) -> Result<()> {
        let kept = old.iter().filter(|it| new.contains(it));
        let in_place = kept.zip(new).take_while(|(old, new)| old == new).count();
        let is_dropped = |it: &Stash| old.contains(it) && !new[..in_place].contains(it);
        if old.iter().any(is_dropped) {
            let real = self.stash()?;
            // The oldest first, so that the numbers of the others hold.
            let numbered = real.iter().zip((0..real.len()).rev());
            for (_, number) in numbered.filter(|(it, _)| is_dropped(it)) {
                let entry = format!("{STASH}@{{{number}}}");
                self.git
                    .run(["reflog", "delete", "--updateref", "--rewrite", &entry])?;
            }
            if real.iter().all(is_dropped) {
                self.git.run(["update-ref", "-d", STASH])?;
            }
        }
        for Stash { id, message } in &new[in_place..] {
            let message = if message.is_empty() { "WIP" } else { message };
            self.git.run([
                "update-ref",
                "--create-reflog",
                "-m",
                message,
                STASH,
                &id.to_string(),
            ])?;
        }
        Ok(())
    }

    /// Keeps `commits` from being pruned while `session` can be undone.
    pub fn pin(&self, session: &str, objects: &BTreeSet<Id>) -> Result<()> {
        let commands = objects
            .iter()
            .map(|id| format!("update {PINS}/{session}/{id} {id}\n"));
        self.update_refs("ramekin: keep for undo", &commands.collect::<String>())
    }

    pub fn unpin(&self, session: &str) -> Result<()> {
        let pattern = format!("{PINS}/{session}/");
        let commands = self
            .git
            .run(["for-each-ref", "--format=delete %(refname)", &pattern])?;
        self.update_refs("ramekin: forget", &commands.to_str_lossy())
    }

    fn update_refs(&self, reason: &str, commands: &str) -> Result<()> {
        if !commands.is_empty() {
            let arguments = ["update-ref", "--no-deref", "-m", reason, "--stdin"];
            self.git.feed(arguments, commands.as_bytes())?;
        }
        Ok(())
    }

    pub fn is_ancestor(&self, commit: Id, tip: Id) -> Result<bool> {
        let (commit, tip) = (commit.to_string(), tip.to_string());
        Ok(self
            .git
            .ask(["merge-base", "--is-ancestor", &commit, &tip])?
            .is_some())
    }
}

fn identity(dir: &Path) -> Option<(u64, u64)> {
    Stat::at(dir).map(|stat| stat.identity())
}
