//! Where a session's commits, branches and tags go in the user's repository.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    Options,
    commits::{Joined, Joiner},
};
use crate::{
    error::{Error, Kind, Result},
    workspace::copy::{
        RelPath, Synchroniser, changes,
        git::{
            decide::{Context, decide, position},
            history::History,
            ref_names::RefNames,
            state::{self, BRANCHES, GitState, Head, TAGS},
        },
        sync::{RepositoryWork, Work, pair::Pair},
        version::Id,
    },
};

pub struct Landing {
    pub path: RelPath,
    /// It has every object that `target` needs.
    pub history: History,
    pub now: GitState,
    pub target: GitState,
    /// The branch that takes the work, uncommitted files included, in place of the user's checkout.
    pub branch: Option<String>,
    /// Where the commits do not fit the user's. They then have a branch of their own.
    pub conflicts: BTreeSet<RelPath>,
    pub replaced: Option<Id>,
}

impl Synchroniser {
    /// Changes nothing on the host.
    pub(super) fn plan_landings(&mut self, work: &Work, options: &Options) -> Result<Vec<Landing>> {
        let branch = options
            .branch
            .as_ref()
            .map(|name| format!("{BRANCHES}{name}"));
        if let Some(name) = &options.branch {
            let refused = |why: &str| {
                Err(Kind::Usage.error(format!("cannot make the branch `{name}`: {why}")))
            };
            let full = branch.as_deref().unwrap_or_default();
            let Some(root) = self.pairs.get(&RelPath::default()) else {
                return refused("the workspace is no repository")
                    .map_err(|it: Error| it.hint("leave out `--branch`"));
            };
            if !state::crosses(full) || RefNames::new(root.on_host.state.refs.keys()).block(full) {
                return refused("that name is taken, or is not one that git allows")
                    .map_err(|it: Error| it.hint("choose another"));
            }
        }
        let mut landings = Vec::new();
        for repository in &work.repositories {
            let id = self.copy.session().to_owned();
            let files_only =
                format!("`ramekin apply {id} --files-only` brings the files without the commits");
            let history = self.admit(repository).map_err(|error| {
                let message = format!(
                    "git's state in {} cannot be taken: {}",
                    repository.path.join(".git"),
                    error.message
                );
                Kind::Io.error(message).hint(&files_only)
            })?;
            let theirs = repository.state.clone()?;
            if !theirs.operation.is_empty() && theirs.operation != repository.base.operation {
                return Err(Kind::Conflict
                    .error("the session is in the middle of a rebase, merge or cherry-pick")
                    .hint(format!(
                        "if it still runs, have the agent finish or abort that; or {files_only}, as they stand; `ramekin discard {id}` drops it"
                    )));
            }
            landings.push(match self.pairs.get(&repository.path) {
                Some(pair) => self.plan_landing(pair, repository, &history, branch.as_ref())?,
                None => Landing::new(&repository.path, history, GitState::default(), theirs),
            });
        }
        // With `--branch`, a repository in which only files changed needs one too.
        let roots: BTreeSet<_> = work
            .changed_files()
            .filter_map(|it| self.repository_of(&it.path))
            .collect();
        for (path, pair) in self
            .pairs
            .iter()
            .filter(|(path, _)| branch.is_some() && roots.contains(*path))
        {
            if landings.iter().all(|it| it.path != *path) {
                let now = &pair.on_host.state;
                let mut landing =
                    Landing::new(path, pair.objects.history.clone(), now.clone(), now.clone());
                let start = self
                    .baseline
                    .repositories()
                    .get(path)
                    .and_then(|it| it.state.commit());
                landing.put_on(
                    branch.as_deref().unwrap_or_default(),
                    start,
                    self.copy.session(),
                );
                landings.push(landing);
            }
        }
        Ok(landings)
    }

    fn plan_landing(
        &self,
        pair: &Pair,
        work: &RepositoryWork,
        history: &History,
        branch: Option<&String>,
    ) -> Result<Landing> {
        let (base, host, theirs) = (&work.base, &pair.on_host.state, &work.state.clone()?);
        let session = self.copy.session();
        let context = Context {
            session,
            checked_out: &pair.on_host.checked_out,
            remotes: &pair.on_host.remotes,
        };
        let land = |theirs: &GitState| {
            Landing::new(
                &pair.path,
                history.clone(),
                host.clone(),
                decide(base, host, theirs, &context).target,
            )
        };
        // What was held in a live session, or finishes the user's own rebase, goes on as it would have.
        let is_continued = !self.copy.record.isolated || !base.operation.is_empty();
        if is_continued && branch.is_none() && position(host) == position(base) {
            return Ok(land(theirs));
        }

        let joiner = Joiner::new(&self.original, pair, history)?;
        let (start, tip) = (base.commit(), theirs.commit());
        let is_same_line =
            theirs.head == base.head || (theirs.head.branch().or(base.head.branch())).is_none();
        let fits_checkout = is_same_line
            && (tip == start || host.head == base.head || joiner.contains(host.commit(), start)?);
        let mut others = self.other_refs(base, theirs);
        if let Some(name) = theirs
            .head
            .branch()
            .filter(|_| fits_checkout || branch.is_some())
        {
            changes::set(&mut others.refs, name, base.refs.get(name).copied());
        }
        let mut landing = land(&others);
        if branch.is_some() || !fits_checkout {
            let detached = format!("{BRANCHES}detached");
            let name = branch.or(theirs.head.branch());
            let is_usable = |it: &&String| {
                let is_in_use =
                    host.head.branch() == Some(*it) || context.checked_out.contains(*it);
                branch.is_some() || (!is_in_use && landing.target.refs.get(*it).copied() == tip)
            };
            match name.filter(is_usable) {
                Some(name) => landing.put_on(name, tip, session),
                None => landing.branch = landing.park(name.unwrap_or(&detached), tip, session),
            }
            return Ok(landing);
        }
        let Some(tip) = tip.filter(|it| Some(*it) != start) else {
            return Ok(landing);
        };
        match joiner.join(start, host.commit(), tip, &work.fetched(), session)? {
            Joined::At(to) if Some(to) == host.commit() => {}
            Joined::At(_) if !host.operation.is_empty() || pair.host.is_index_locked() => {
                return Err(Kind::Conflict
                    .error(format!(
                        "git is in the middle of something in {}",
                        pair.path.join(".git")
                    ))
                    .hint("finish or abort that, then apply again"));
            }
            Joined::At(to) => {
                landing.replaced = host
                    .commit()
                    .filter(|it| joiner.contains(Some(to), Some(*it)) == Ok(false));
                joiner.move_index(
                    Arc::make_mut(&mut landing.target.index),
                    host.commit(),
                    to,
                    &theirs.index,
                )?;
                match host.head.branch() {
                    Some(name) => drop(landing.target.refs.insert(name.clone(), to)),
                    None => landing.target.head = Head::Detached(to),
                }
            }
            Joined::Conflict(paths) => {
                landing.conflicts = paths;
                let detached = format!("{BRANCHES}detached");
                landing.park(
                    theirs.head.branch().unwrap_or(&detached),
                    Some(tip),
                    session,
                );
            }
        }
        Ok(landing)
    }

    /// `base`, with what the session did to refs and upstreams. An isolated session deletes none of
    /// the user's and moves no tag, and its stashes become branches.
    fn other_refs(&self, base: &GitState, theirs: &GitState) -> GitState {
        let mut others = GitState {
            refs: theirs.refs.clone(),
            upstreams: theirs.upstreams.clone(),
            ..base.clone()
        };
        if !self.copy.record.isolated {
            others.stash.clone_from(&theirs.stash);
            return others;
        }
        let (session, mut names) = (self.copy.session(), RefNames::new(theirs.refs.keys()));
        for (name, (before, after)) in changes::between(&base.refs, &theirs.refs) {
            if before.is_some() && (after.is_none() || name.starts_with(TAGS)) {
                changes::set(&mut others.refs, &name, before);
                after.map(|id| names.park(&mut others.refs, session, &name, id));
            }
        }
        let stashes = theirs
            .stash
            .iter()
            .rev()
            .filter(|it| !base.stash.contains(it));
        for (number, stash) in stashes.enumerate() {
            names.park(
                &mut others.refs,
                session,
                &format!("{BRANCHES}stash-{number}"),
                stash.id,
            );
        }
        others
    }
}

impl Landing {
    fn new(path: &RelPath, history: History, now: GitState, target: GitState) -> Self {
        Self {
            path: path.clone(),
            history,
            now,
            target,
            branch: None,
            conflicts: BTreeSet::new(),
            replaced: None,
        }
    }

    fn put_on(&mut self, name: &str, tip: Option<Id>, session: &str) {
        if self
            .target
            .refs
            .get(name)
            .is_some_and(|it| Some(*it) != tip)
        {
            self.branch = self.park(name, tip, session);
        } else {
            changes::set(&mut self.target.refs, &name.into(), tip);
            self.branch = Some(name.into());
        }
    }

    fn park(&mut self, name: &str, tip: Option<Id>, session: &str) -> Option<String> {
        let mut names = RefNames::new(self.target.refs.keys());
        Some(names.park(&mut self.target.refs, session, name, tip?))
    }
}
