//! Repositories as they appear and disappear, on either side.

use std::sync::Arc;

use super::{
    Synchroniser,
    pair::{Objects, Pair},
};
use crate::{
    error::Result,
    workspace::copy::{
        RelPath, Side,
        baseline::{AgreedRepository, Update},
        contents::move_out,
        files::{
            scan::{Discovered, Scan, Unknown},
            write::aside_path,
        },
        git::{
            CopyRepository, Found, GitDir, HostRepository, Inbound, WorkTree, history::History,
            shared, state::GitState,
        },
        rules::HeldPaths,
    },
};

impl Synchroniser {
    /// Scans, and has `adopt` deal with each new repository until there is none.
    pub(super) fn scan_with(
        &mut self,
        mut adopt: impl FnMut(&mut Self, &Discovered) -> Result<Option<Unknown>>,
    ) -> Result<Scan> {
        // A `.git` that is junk now may be a repository in a moment.
        self.unknown.clear();
        loop {
            let scan = self.scan()?;
            if scan.repositories.is_empty() {
                return Ok(scan);
            }
            for found in &scan.repositories {
                let unknown = match adopt(self, found) {
                    Err(error) if !found.path.is_root() => {
                        self.report
                            .stuck_repositories
                            .insert(found.path.clone(), error.message);
                        self.forget(&found.path)?;
                        Some(Unknown::Plain)
                    }
                    adopted => adopted?,
                };
                match unknown {
                    Some(unknown) => drop(self.unknown.insert(found.path.clone(), unknown)),
                    None => self.dirty.add(found.path.clone(), true),
                }
                let sides = Side::BOTH.map(|side| self.absolute(side, &found.path.join(".git")));
                self.to_watch.extend(sides);
            }
            self.find_held_paths();
        }
    }

    pub(super) fn find_held_paths(&mut self) {
        let (mut named, mut hooks) = self.rules.enclosing_controls();
        named.extend(
            self.rules
                .scope
                .held
                .iter()
                .map(|it| self.original.root.join(it)),
        );
        for pair in self.pairs.values() {
            named.extend(pair.on_host.config_files.iter().cloned());
            hooks.extend(pair.on_host.hooks_path.clone());
            hooks.push(pair.host.layout.common_dir.join("hooks"));
        }
        self.rules.held = HeldPaths::find(&self.original, &named, &hooks);
    }

    pub(super) fn found_in_copy(&self, path: &RelPath) -> Found {
        Found::at(&self.tree, &self.original.root, path)
    }

    /// The host's repository at `found`, or else what to make of the directory if the host decides that.
    pub(super) fn found_on_host(
        &self,
        found: &Discovered,
    ) -> Result<HostRepository, Option<Unknown>> {
        let opened = found
            .sides
            .host
            .then(|| HostRepository::open(&self.original, &self.original.path(&found.path)));
        match opened {
            None => Err(None),
            Some(Ok(Some(host))) => {
                let is_own = |pair: &Pair| {
                    found.path.is_within(&pair.path)
                        && pair.host.layout.common_dir == host.layout.common_dir
                };
                if self.pairs.values().any(is_own) {
                    Err(Some(Unknown::Worktree))
                } else {
                    Ok(host)
                }
            }
            Some(_) => Err(Some(Unknown::Plain)),
        }
    }

    /// Starts to track the host's repository, with nothing known of the copy's.
    pub(super) fn pair_with(&mut self, path: &RelPath, host: HostRepository) -> Result<Pair> {
        let objects = Objects::open(&self.original, &self.copy, path, host.hash)?;
        let mut pair = Pair::new(path.clone(), host, objects);
        let (prints, watched) = pair.fingerprints();
        pair.now = prints;
        self.to_watch.extend(watched);
        pair.read_host(&self.original, &mut self.rules)?;
        pair.objects.history.is_partial = pair.on_host.is_partial;
        Ok(pair)
    }

    /// Goes on with the repositories that an earlier process agreed on.
    pub(super) fn reopen_repositories(&mut self) -> Result<()> {
        for (path, agreed) in self.baseline.repositories().clone() {
            if !self.pairs.contains_key(&path)
                && let Some(host) =
                    HostRepository::open(&self.original, &self.original.path(&path))?
            {
                let mut pair = self.pair_with(&path, host)?;
                pair.objects.know(&agreed.state);
                self.pairs.insert(path.clone(), pair);
                self.locate_copy(&path)?;
            }
        }
        self.find_held_paths();
        Ok(())
    }

    /// Gives the copy a git directory with the host's state, apart from the index.
    pub(super) fn seed(&mut self, pair: &mut Pair) -> Result<()> {
        let (path, git) = (&pair.path.clone(), self.original.git()?);
        let earlier = self
            .baseline
            .repositories()
            .get(path)
            .filter(|it| it.hash == pair.host.hash);
        let token = earlier.map_or_else(crate::text::random_id, |it| Ok(it.token.clone()))?;
        let update = match earlier.filter(|it| !it.is_new) {
            Some(earlier) => Update::Git(
                path.clone(),
                earlier.state.delta(&pair.on_host.state).into(),
            ),
            None => Update::Repository(
                path.clone(),
                Some(AgreedRepository {
                    state: pair.on_host.state.clone(),
                    hash: pair.host.hash,
                    token: token.clone(),
                    is_new: false,
                }),
            ),
        };
        shared::fill(
            &self.original,
            path,
            &pair.host,
            &pair.on_host,
            &pair.objects.history,
        )?;
        pair.objects.know(&pair.on_host.state);
        pair.objects
            .known
            .extend(pair.on_host.inbound.refs.values());
        let objects = self
            .history_inside
            .join(History::name(path))
            .join("objects");
        let mut copy =
            CopyRepository::reset(git, &self.tree, path, pair.host.hash, (&token, &objects))?;
        copy.write_inbound(&Inbound::default(), &pair.on_host.inbound)?;
        let state = GitState {
            index: Arc::default(),
            ..pair.on_host.state.clone()
        };
        copy.write(
            &GitState::default().delta(&state),
            &state.index,
            self.work_tree(Side::Copy, path),
        )?;
        pair.inbound = pair.on_host.inbound.clone();
        self.rules
            .tracking
            .entry(path.clone())
            .or_default()
            .excludes
            .copy = copy.excludes();
        pair.copy = Some(copy);
        self.baseline.update(update)
    }

    /// The rest of [`Synchroniser::seed`], once the files are there.
    pub(super) fn seed_index(&mut self, path: &RelPath) -> Result<()> {
        let Some(mut pair) = self.pairs.remove(path) else {
            return Ok(());
        };
        let mut index = pair.on_host.state.index.clone();
        let masked: Vec<_> = (!self.rules.scope.masks.is_empty())
            .then(|| {
                index
                    .iter()
                    .filter(|(inside, _)| self.rules.is_masked(&path.join(inside)))
            })
            .into_iter()
            .flatten()
            .map(|(inside, it)| (inside.clone(), it.clone()))
            .collect();
        for (inside, entry) in masked {
            let mut marks = entry.marks();
            marks.skip_worktree = true;
            Arc::make_mut(&mut index).insert(inside, entry.with_marks(marks));
        }
        let written = pair
            .copy
            .as_mut()
            .map(|copy| copy.write_index(&index, self.work_tree(Side::Copy, path)));
        self.pairs.insert(path.clone(), pair);
        Ok(written.transpose().map(drop)?)
    }

    pub(super) fn work_tree<'a>(&'a self, side: Side, root: &'a RelPath) -> WorkTree<'a> {
        WorkTree {
            tree: self.trees()[side],
            root,
            side,
            baseline: &self.baseline,
        }
    }

    /// While a session runs.
    pub(super) fn adopt(&mut self, found: &Discovered) -> Result<Option<Unknown>> {
        let path = &found.path;
        let pair = match (self.found_on_host(found), self.found_in_copy(path)) {
            (Err(Some(unknown)), _) => return Ok(Some(unknown)),
            (_, Found::Worktree) => return Ok(Some(Unknown::Worktree)),
            (Ok(host), Found::Nothing) => {
                let mut pair = self.pair_with(path, host)?;
                self.seed(&mut pair)?;
                self.pairs.insert(path.clone(), pair);
                return self.seed_index(path).map(|()| None);
            }
            // Each side has made its own, so only the files cross.
            (Ok(host), Found::Repository(_)) => self.pair_with(path, host)?,
            (Err(None), Found::Repository(dir)) if found.outward => {
                self.create_on_host(path, dir)?
            }
            (Err(None), _) => return Ok(Some(Unknown::Plain)),
        };
        self.pairs.insert(path.clone(), pair);
        Ok(None)
    }

    /// Makes an empty repository on the host for one that the agent made.
    pub(in super::super) fn create_on_host(&mut self, path: &RelPath, dir: GitDir) -> Result<Pair> {
        let copy = CopyRepository::open_new(self.original.git()?, dir)?;
        let token = crate::text::random_id()?;
        copy.mark(&token)?;
        let host = self.host_writer().0.create_repository(path, copy.hash)?;
        let mut pair = self.pair_with(path, host)?;
        let agreed = AgreedRepository {
            state: pair.on_host.state.clone(),
            hash: copy.hash,
            token,
            is_new: true,
        };
        self.baseline
            .update(Update::Repository(path.clone(), Some(agreed)))?;
        // The host's settings are those of any new repository, and the agent's may be better.
        pair.inbound = pair.on_host.inbound.clone();
        pair.copy = Some(copy);
        Ok(pair)
    }

    /// git moves a submodule's directory at times, and an agent may remove or replace one.
    pub(super) fn locate_copy(&mut self, path: &RelPath) -> Result<()> {
        let agreed = self.baseline.repositories().get(path);
        let dir = match (self.found_in_copy(path), agreed) {
            (Found::Repository(dir), Some(agreed))
                if CopyRepository::has_token(&dir, &agreed.token) =>
            {
                Some(dir)
            }
            _ => None,
        };
        let git = self.original.git()?;
        if let Some(pair) = self.pairs.get_mut(path)
            && pair.copy.as_ref().map(|it| &it.dir.path) != dir.as_ref().map(|it| &it.path)
        {
            pair.copy = dir.map(|dir| CopyRepository::open(git, dir, pair.host.hash));
            pair.has_pending = false;
            pair.review_again();
        }
        Ok(())
    }

    /// Follows the removal of a repository on the host, or of one that the agent made and removed.
    pub(super) fn check_repositories(&mut self) -> Result<()> {
        for path in self.pairs.keys().cloned().collect::<Vec<_>>() {
            self.locate_copy(&path)?;
            let (dot_git, agreed) = (path.join(".git"), self.baseline.repositories().get(&path));
            let Some(pair) = self.pairs.get_mut(&path) else {
                continue;
            };
            if !pair.host.is_in_place() {
                let is_carried = !pair.has_pending
                    && pair.copy.as_mut().zip(agreed).is_some_and(|(copy, it)| {
                        copy.read(&it.state).is_ok_and(|now| now == it.state)
                    });
                self.remove_git_dir(&path, is_carried)?;
            } else if let Some(agreed) = agreed.filter(|it| it.is_new)
                && self.tree.stat(&dot_git)?.is_none()
                && pair.host.read()?.state == agreed.state
            {
                self.host_writer().0.remove_repository(&path)?;
            } else {
                continue;
            }
            self.forget(&path)?;
            self.dirty.add(path, true);
        }
        Ok(())
    }

    /// Removes the copy's, and keeps it aside unless the host has had all that is in it.
    pub(super) fn remove_git_dir(&mut self, path: &RelPath, is_carried: bool) -> Result<()> {
        let dot_git = path.join(".git");
        if let Found::Repository(dir) = self.found_in_copy(path)
            && !is_carried
        {
            move_out(&*self.tree, &dir.path, &aside_path(&self.aside(), &dot_git))?;
            self.report.overruled.insert(dot_git.clone());
        }
        Ok(self.tree.remove_all(&dot_git)?)
    }

    pub(super) fn forget(&mut self, path: &RelPath) -> Result<()> {
        self.pairs.remove(path);
        self.rules.tracking.remove(path);
        self.holds.git.remove(path);
        self.baseline.update(Update::Repository(path.clone(), None))
    }

    /// Where this session's files go that give way to the user's.
    pub fn aside(&self) -> std::path::PathBuf {
        self.original.storage.kept().join(self.copy.session())
    }
}
