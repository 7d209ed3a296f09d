//! The work that a copy holds and the host lacks. Looking at it changes neither side.

use std::collections::BTreeSet;

use super::{Synchroniser, pair::Objects};
use crate::{
    error::Result,
    workspace::copy::{
        RelPath, Side, Sides, Version,
        files::{
            decide::Observed,
            scan::{Dirty, Discovered, Unknown},
        },
        git::{
            CopyRepository, Found,
            decide::staged_by_agent,
            history::{History, Roots, missing},
            ref_names::RefNames,
            state::{BRANCHES, GitState},
        },
        tree::FileKind,
        version::Id,
    },
};

#[derive(Default)]
pub struct Work {
    /// Every path that either side has changed, in order.
    pub files: Vec<Observed>,
    pub repositories: Vec<RepositoryWork>,
    /// What this session made that does not cross.
    pub ignored: Vec<RelPath>,
}

pub struct RepositoryWork {
    pub path: RelPath,
    pub base: GitState,
    /// The copy's, or why it cannot be read.
    pub state: Result<GitState>,
    /// Whether the host has none there.
    pub is_new: bool,
    pub repository: CopyRepository,
}

impl RepositoryWork {
    /// What the copy's remote-tracking refs point to.
    pub fn fetched(&self) -> BTreeSet<Id> {
        let refs = self.repository.refs().unwrap_or_default().into_iter();
        refs.filter(|(name, _)| name.starts_with("refs/remotes/"))
            .filter_map(|(_, id)| id)
            .collect()
    }
}

impl Work {
    pub fn changed_files(&self) -> impl Iterator<Item = &Observed> {
        self.files.iter().filter(|it| it.is_pending())
    }

    pub fn is_empty(&self) -> bool {
        self.changed_files().next().is_none() && self.repositories.is_empty()
    }
}

impl Synchroniser {
    /// With `whole`, it also finds what the user has changed elsewhere.
    pub fn survey(&mut self, whole: bool) -> Result<Work> {
        self.rules.reload(&self.original)?;
        if self.baseline.is_stale() {
            self.baseline = super::Baseline::open(&self.copy.baseline())?;
        }
        self.reopen_repositories()?;
        let mut work = Work::default();
        for (path, agreed) in self.baseline.repositories().clone() {
            self.locate_copy(&path)?;
            if let Some(copy) = self.pairs.get(&path).and_then(|it| it.copy.as_ref()) {
                let repository =
                    CopyRepository::open(self.original.git()?, copy.dir.clone(), copy.hash);
                self.add_repository(&mut work, path, agreed.state, repository, false)?;
            }
        }
        self.dirty = if whole {
            Dirty::everything()
        } else {
            Dirty::find(self.trees().copy, Side::Copy, &self.baseline)
        };
        let scan = self.scan_with(|this, found| this.survey_new(found, &mut work))?;
        self.note_own(&scan);
        self.note_unread(&scan);
        work.files = scan.observed;
        work.ignored = self.new_own_files();
        Ok(work)
    }

    fn survey_new(&mut self, found: &Discovered, work: &mut Work) -> Result<Option<Unknown>> {
        match (self.found_on_host(found), self.found_in_copy(&found.path)) {
            (Err(Some(Unknown::Worktree)), _) | (_, Found::Worktree) => Ok(Some(Unknown::Worktree)),
            (Err(None), Found::Repository(dir)) if found.outward => {
                let repository = CopyRepository::open_new(self.original.git()?, dir)?;
                self.add_repository(
                    work,
                    found.path.clone(),
                    GitState::default(),
                    repository,
                    true,
                )?;
                Ok(None)
            }
            _ => Ok(Some(Unknown::Plain)),
        }
    }

    fn add_repository(
        &mut self,
        work: &mut Work,
        path: RelPath,
        base: GitState,
        mut repository: CopyRepository,
        is_new: bool,
    ) -> Result<()> {
        let mut state = repository.read(&base);
        let tracking = self.rules.tracking.entry(path.clone()).or_default();
        tracking.excludes.copy = repository.excludes();
        if let Ok(state) = &mut state {
            tracking.indexes.copy = state.index.clone();
            tracking.arriving = state.index.clone();
            self.name_detached(&path, &repository, state)?;
        }
        let is_same = state.as_ref().is_ok_and(|it| {
            (&it.refs, &it.head, &it.operation, &it.stash)
                == (&base.refs, &base.head, &base.operation, &base.stash)
                && staged_by_agent(&base, it).is_empty()
        });
        if is_new || !is_same {
            work.repositories.push(RepositoryWork {
                path,
                base,
                state,
                is_new,
                repository,
            });
        }
        Ok(())
    }

    /// Gives each [unreferenced](Self::unreferenced) commit a branch in `state`, and returns their names.
    pub(super) fn name_detached(
        &mut self,
        path: &RelPath,
        repository: &CopyRepository,
        state: &mut GitState,
    ) -> Result<Vec<String>> {
        let commits = self.unreferenced(path, repository, state)?;
        let (mut names, name) = (
            RefNames::new(state.refs.keys()),
            format!("{BRANCHES}detached"),
        );
        let park = |id| names.park(&mut state.refs, self.copy.session(), &name, id);
        Ok(commits.into_iter().map(park).collect())
    }

    /// The commits that the agent left on a detached HEAD, and that no ref reaches.
    fn unreferenced(
        &mut self,
        path: &RelPath,
        repository: &CopyRepository,
        state: &GitState,
    ) -> Result<BTreeSet<Id>> {
        let mut left = &repository.detached_commits() - &state.tips();
        if left.is_empty() {
            return Ok(left);
        }
        let mut objects = self.objects(path, repository)?;
        let roots = Roots {
            tips: &left | &state.tips(),
            ..Roots::default()
        };
        if objects.admit(repository, &roots).is_err() {
            return Ok(BTreeSet::new());
        }
        let commits = crate::workspace::copy::git::inspect::commits(
            &objects.history.git,
            &left,
            &state.tips(),
        )?;
        let parents: BTreeSet<_> = commits.iter().flat_map(|it| &it.parents).collect();
        left.retain(|id| commits.iter().any(|it| it.id == *id) && !parents.contains(id));
        Ok(left)
    }

    fn objects(&self, path: &RelPath, repository: &CopyRepository) -> Result<Objects> {
        let mut objects = Objects::open(&self.original, &self.copy, path, repository.hash)?;
        if let Some(pair) = self.pairs.get(path) {
            objects.known.clone_from(&pair.objects.known);
            let remote = pair.on_host.inbound.refs.values().copied().collect();
            objects
                .known
                .extend(&remote - &missing(&objects.history.git, &remote)?);
            objects.history.is_partial = pair.on_host.is_partial;
        }
        Ok(objects)
    }

    /// Checks the agent's objects, for the repository that then has them and the host's too.
    pub fn admit(&mut self, work: &RepositoryWork) -> Result<History> {
        let state = work.state.as_ref().map_err(Clone::clone)?;
        let delta = work.base.delta(state);
        let mut objects = self.objects(&work.path, &work.repository)?;
        let mut roots = Roots {
            tips: delta.new_tips(),
            blobs: delta.staged_objects(),
        };
        roots.tips.extend(state.commit());
        super::pair::outgoing::check_index(&delta, true)?;
        objects.admit(&work.repository, &roots)?;
        // They only tell which commits came from upstream, so a broken one does no harm.
        let fetched = Roots {
            tips: work.fetched(),
            ..Roots::default()
        };
        let _ = objects.admit(&work.repository, &fetched);
        Ok(objects.history)
    }

    /// Of what only the copy has, that which this session has changed.
    pub fn new_own_files(&self) -> Vec<RelPath> {
        let is_new = |(path, stat): &&(RelPath, _)| {
            self.copy.is_newer(stat)
                || !self
                    .tree
                    .walk(path, &mut |_, stat| !self.copy.is_newer(stat))
        };
        self.report
            .own
            .iter()
            .filter(is_new)
            .map(|(path, _)| path.clone())
            .collect()
    }

    /// Adds each new file below `work.ignored` to the work, as if git did not ignore it.
    pub fn include_ignored(&self, work: &mut Work) -> Result<()> {
        let mut found = Vec::new();
        for top in std::mem::take(&mut work.ignored) {
            let above = top.ancestors().map(RelPath::new).filter(|it| !it.is_root());
            for path in above.chain([top.clone()]) {
                found.extend(self.tree.stat(&path)?.map(|stat| (path, stat)));
            }
            self.tree.walk(&top, &mut |path, stat| {
                found.extend(
                    (stat.is_dir() || self.copy.is_newer(stat)).then(|| (path.clone(), *stat)),
                );
                true
            });
        }
        found.retain(|(path, stat)| {
            path.is_plain() && stat.kind != FileKind::Special && !self.rules.is_masked(path)
        });
        let mut added = Vec::new();
        for (path, _) in found {
            let read = |side| {
                let (tree, hash) = (self.trees()[side], self.baseline.hash());
                tree.stat(&path)?
                    .map(|stat| Version::read(tree, &path, &stat, hash))
                    .transpose()
            };
            let now = Sides {
                host: read(Side::Host)?,
                copy: read(Side::Copy)?,
            };
            let base = self.baseline.get(&path).map(|it| it.version);
            added.push(Observed {
                path,
                base,
                now,
                stamps: Sides::default(),
                inward: false,
                outward: true,
            });
        }
        // These come first, so that they stay.
        added.append(&mut work.files);
        added.sort_by(|a, b| a.path.cmp(&b.path));
        added.dedup_by(|a, b| a.path == b.path);
        work.files = added;
        Ok(())
    }
}
