//! One repository on both sides.

pub mod outgoing;

use std::{
    collections::{BTreeSet, HashMap},
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use super::holds::{Held, Holds};
use crate::{
    error::Result,
    workspace::copy::{
        Original, RelPath, Side, Sides, WorkspaceCopy, changes,
        git::{
            CopyRepository, Fingerprint, HostRepository, HostState, Inbound,
            decide::{self, Context},
            history::{History, Roots},
            inspect, shared,
            state::{Blob, GitState, Index, Staged},
        },
        journal::Journal,
        rules::{Rules, Tracking, is_ignore_file},
        version::{HashKind, Id},
    },
};

/// A lock that lasts longer belongs to a command that waits for an editor, or to one that crashed.
const BRIEF_LOCK: Duration = Duration::from_secs(3);

pub struct Pair {
    pub path: RelPath,
    pub host: HostRepository,
    /// As it was last read.
    pub on_host: HostState,
    /// `None` while the copy's git directory is gone or replaced.
    pub copy: Option<CopyRepository>,
    pub objects: Objects,
    /// What has been written to the copy.
    pub inbound: Inbound,
    /// Whether the copy has commits or staged work that the host lacks.
    pub has_pending: bool,
    /// As of the last plan that was carried out.
    seen: Option<Sides<Fingerprint>>,
    /// As of the last read of the host.
    host_read: Option<Fingerprint>,
    pub now: Sides<Fingerprint>,
    locked_since: Option<Instant>,
    /// Whether each of the user's stashes holds a kept-out file.
    secret_stashes: HashMap<Id, bool>,
    /// The versions that the user's history has at the paths asked about, and at which tips.
    users_versions: (BTreeSet<Id>, HashMap<RelPath, BTreeSet<Blob>>),
}

/// A copy's own stores of objects for one repository.
pub struct Objects {
    pub history: History,
    unchecked: PathBuf,
    hash: HashKind,
    /// The history has all that these reach.
    pub known: BTreeSet<Id>,
}

impl Objects {
    pub fn open(
        original: &Original,
        copy: &WorkspaceCopy,
        path: &RelPath,
        hash: HashKind,
    ) -> Result<Self> {
        let name = History::name(path);
        Ok(Self {
            history: History::open(original.git()?, copy.history().join(&name), hash)?,
            unchecked: copy.unchecked().join(name),
            hash,
            known: BTreeSet::new(),
        })
    }

    /// Checks the agent's objects, and adds them to the history.
    pub fn admit(&mut self, from: &CopyRepository, roots: &Roots) -> Result<()> {
        shared::forget_filling(&self.history)?;
        let unchecked = History::open(&self.history.git, self.unchecked.clone(), self.hash)?;
        self.history
            .admit(&from.dir, &unchecked, roots, &self.known)?;
        self.known.extend(&roots.tips);
        Ok(())
    }

    /// Adds what the host has gained since `base`.
    pub fn receive(
        &mut self,
        host: &HostRepository,
        now: &HostState,
        base: &GitState,
    ) -> Result<()> {
        self.history.is_partial = now.is_partial;
        if self.history.set_shallow(now.inbound.shallow())? {
            self.known.clear();
        }
        let roots = Roots {
            tips: &now.tips() | &now.state.temporary_tips(),
            blobs: base.delta(&now.state).staged_objects(),
        };
        shared::extend(host, &self.history, &roots, &self.known)?;
        self.know(&now.state);
        self.known.extend(now.inbound.refs.values());
        Ok(())
    }

    pub fn know(&mut self, state: &GitState) {
        self.known.extend(state.tips());
        self.known.extend(state.stash.iter().map(|it| it.id));
    }
}

/// Where both sides of a repository go in one round.
pub struct Plan {
    pub now: Sides<GitState>,
    pub target: Sides<GitState>,
    pub parked: Vec<(String, String)>,
    /// See [`decide::Decision::abandoned`]. They start at the workspace's root, and come with the
    /// agent's committed version.
    pub abandoned: Vec<(RelPath, Option<Blob>)>,
    pub held: BTreeSet<Held>,
    /// Why some of the agent's work cannot cross.
    pub trouble: Option<String>,
}

/// What a plan depends on beyond the repository.
pub struct Planning<'a> {
    pub original: &'a Original,
    pub rules: &'a mut Rules,
    pub holds: &'a Holds,
    pub journal: &'a Journal,
}

impl Pair {
    pub fn new(path: RelPath, host: HostRepository, objects: Objects) -> Self {
        Self {
            path,
            host,
            on_host: HostState::default(),
            copy: None,
            objects,
            inbound: Inbound::default(),
            has_pending: false,
            seen: None,
            host_read: None,
            now: Sides::default(),
            locked_since: None,
            secret_stashes: HashMap::new(),
            users_versions: Default::default(),
        }
    }

    /// Each side's fingerprint, and the host's directories that count.
    pub fn fingerprints(&self) -> (Sides<Fingerprint>, Vec<PathBuf>) {
        let (host, watched) = self.host.fingerprint();
        let copy = self
            .copy
            .as_ref()
            .map(CopyRepository::fingerprint)
            .unwrap_or_default();
        (Sides { host, copy }, watched)
    }

    /// Whether a git command is at work, and will probably finish soon.
    pub fn is_busy(&mut self) -> bool {
        let is_locked = self.now.host.is_locked || self.now.copy.is_locked;
        self.locked_since = is_locked.then(|| self.locked_since.unwrap_or_else(Instant::now));
        self.locked_since
            .is_some_and(|since| since.elapsed() < BRIEF_LOCK)
    }

    pub fn is_changed(&self) -> bool {
        let holds = |seen: &Sides<Fingerprint>| {
            Side::BOTH
                .iter()
                .all(|it| seen[*it].holds_at(&self.now[*it]))
        };
        !self.seen.as_ref().is_some_and(holds)
    }

    pub fn mark_seen(&mut self) {
        self.seen = Some(self.now.clone());
    }

    pub fn review_again(&mut self) {
        self.seen = None;
    }

    /// Reads the host's side if it has changed, and tells the rules.
    pub fn read_host(&mut self, original: &Original, rules: &mut Rules) -> Result<()> {
        if !self
            .host_read
            .as_ref()
            .is_some_and(|it| it.holds_at(&self.now.host))
        {
            self.on_host = self.host.read()?;
            self.host_read = None;
        }
        let (host, tracking) = (
            &self.on_host,
            rules.tracking.entry(self.path.clone()).or_default(),
        );
        tracking.indexes.host = host.state.index.clone();
        tracking.arriving = host.state.index.clone();
        tracking.excludes.host.clone_from(&host.excludes);
        tracking.hooks = (host.hooks_path.as_ref())
            .and_then(|it| original.relative(it))
            .filter(|it| *it != self.path);
        if self.host_read.is_none() {
            self.hide_secret_stashes(original, rules)?;
            self.host_read = Some(self.now.host.clone());
        }
        Ok(())
    }

    /// `git stash --all` takes ignored files too.
    fn hide_secret_stashes(&mut self, original: &Original, rules: &Rules) -> Result<()> {
        let mut places = HashMap::new();
        for id in self.on_host.state.stash.iter().map(|it| it.id) {
            if !self.secret_stashes.contains_key(&id) {
                let base = self.host.git.ask(["rev-parse", &format!("{id}^")])?;
                let base = base.and_then(|it| it.parse().ok()).into_iter().collect();
                let commits = inspect::commits(&self.host.git, &[id].into(), &base)?;
                let changes = commits.iter().flat_map(|it| &it.changes);
                // With untracked files, it may have taken the pattern that kept one of them out.
                let hides_pattern = commits.iter().any(|it| it.parents.len() > 2)
                    && changes.clone().any(|it| is_ignore_file(&it.path));
                let is_secret = hides_pattern
                    || changes.filter(|it| it.after.is_some()).any(|change| {
                        let path = self.path.join(&change.path);
                        rules.is_masked(&path)
                            || (change.before.is_none()
                                && rules.keeps_out(original, &path, &mut places))
                    });
                self.secret_stashes.insert(id, is_secret);
            }
        }
        let secret = &self.secret_stashes;
        self.on_host
            .state
            .stash
            .retain(|it| secret.get(&it.id) != Some(&true));
        Ok(())
    }

    /// `None` while the agent is in the middle of a merge or a rebase, or has no git directory.
    pub fn plan(&mut self, base: &GitState, planning: &mut Planning<'_>) -> Result<Option<Plan>> {
        let tracking = planning
            .rules
            .tracking
            .entry(self.path.clone())
            .or_default();
        tracking.earlier = base.index.clone();
        tracking.is_paused = false;
        let Some(repository) = &mut self.copy else {
            return Ok(None);
        };
        self.has_pending = true;
        tracking.excludes.copy = repository.excludes();
        let copy = repository.read(base)?;
        tracking.indexes.copy = copy.index.clone();
        if !copy.operation.is_empty() && copy.operation != base.operation {
            tracking.is_paused = copy.is_rebasing();
            return Ok(None);
        }
        self.objects.receive(&self.host, &self.on_host, base)?;
        let context = Context {
            session: &planning.journal.session,
            checked_out: &self.on_host.checked_out,
            remotes: &self.on_host.remotes,
        };
        let host = self.on_host.state.clone();
        let decision = decide::decide(base, &host, &copy, &context);
        let mut inside = decision.target.clone();
        inside.index = self.index_inside(&base.index, &copy.index, &inside.index, planning.rules);
        // One that could not cross stays as the agent set it.
        for (branch, (before, after)) in changes::between(&base.upstreams, &copy.upstreams) {
            if host.upstreams.get(&branch) == before.as_ref() {
                changes::set(&mut inside.upstreams, &branch, after);
            }
        }
        let abandoned = decision.abandoned.iter().map(|path| {
            (
                self.path.join(path),
                copy.index.get(path).and_then(Staged::blob),
            )
        });
        let mut plan = Plan {
            abandoned: abandoned.collect(),
            now: Sides { host, copy },
            target: Sides {
                host: decision.target,
                copy: inside,
            },
            parked: decision.parked,
            held: BTreeSet::new(),
            trouble: None,
        };
        self.has_pending = self.withhold(&mut plan, planning)?;
        // The files of commits that only lost a race stay, as uncommitted changes.
        if !plan.abandoned.is_empty() && self.only_committed(base, &plan.now) {
            plan.abandoned.clear();
        }
        let tracking: &mut Tracking = planning
            .rules
            .tracking
            .entry(self.path.clone())
            .or_default();
        tracking.arriving = plan.target.host.index.clone();
        Ok(Some(plan))
    }

    /// Whether both sides are on the branch that they were on, and the agent has only added to it.
    fn only_committed(&self, base: &GitState, now: &Sides<GitState>) -> bool {
        let Some((start, tip)) = base.commit().zip(now.copy.commit()) else {
            return false;
        };
        let question = [
            "merge-base",
            "--is-ancestor",
            &start.to_string(),
            &tip.to_string(),
        ];
        let is_in_place = |it: &GitState| it.head == base.head && it.operation.is_empty();
        is_in_place(&now.host)
            && is_in_place(&now.copy)
            && self
                .objects
                .history
                .git
                .ask(question)
                .is_ok_and(|it| it.is_some())
    }

    /// The copy's index with the entries of `target`. It keeps the agent's marks and takes the host's
    /// new ones, and a masked file is marked so that it does not look deleted.
    pub fn index_inside(
        &self,
        base: &Index,
        copy: &Arc<Index>,
        target: &Index,
        rules: &Rules,
    ) -> Arc<Index> {
        let mut inside = copy.clone();
        for (path, (old, new)) in changes::between(copy, target) {
            let entry = new.map(|new| {
                let is_hosts =
                    base.get(&path).map(Staged::marks).unwrap_or_default() != new.marks();
                let mut marks = old
                    .as_ref()
                    .filter(|_| !is_hosts)
                    .map_or(new.marks(), Staged::marks);
                marks.skip_worktree |= rules.is_masked(&self.path.join(&path));
                new.with_marks(marks)
            });
            if old != entry {
                changes::set(Arc::make_mut(&mut inside), &path, entry);
            }
        }
        inside
    }

    /// Learns which versions the user's own commits have had at `paths`.
    pub fn look_up<'a>(&mut self, paths: impl Iterator<Item = &'a RelPath>) -> Result<()> {
        let tips = self.on_host.state.commits();
        if self.users_versions.0 != tips {
            self.users_versions = (tips, HashMap::new());
        }
        let (tips, known) = &mut self.users_versions;
        let new = Vec::from_iter(
            paths
                .filter(|it| !known.contains_key(*it))
                .collect::<BTreeSet<_>>(),
        );
        let found = inspect::versions(&self.host.git, tips, &new)?;
        known.extend(new.into_iter().map(|path| (path.clone(), BTreeSet::new())));
        for (path, blob) in found {
            if let Some(versions) = known.get_mut(&path) {
                versions.insert(blob);
            }
        }
        Ok(())
    }

    /// After [`Pair::look_up`].
    pub fn is_users(&self, path: &RelPath, blob: Blob) -> bool {
        self.users_versions
            .1
            .get(path)
            .is_some_and(|it| it.contains(&blob))
    }
}
