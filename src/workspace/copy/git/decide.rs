//! From what was last agreed and what each side has now, the state that both should have.
//!
//! Nothing here reads or writes a repository.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    ref_names::RefNames,
    state::{BRANCHES, GitState, Head, Index, Staged, Stash},
};
use crate::workspace::copy::{
    RelPath,
    changes::{self, Changes},
    path::below,
    version::Id,
};

/// What the host's repository is like, beyond its state.
pub struct Context<'a> {
    pub session: &'a str,
    /// The branches that other worktrees have checked out.
    pub checked_out: &'a BTreeSet<String>,
    pub remotes: &'a BTreeSet<String>,
}

#[derive(Debug)]
pub struct Decision {
    pub target: GitState,
    /// The agent's refs that gave way to the user's, each with the name that it has now.
    pub parked: Vec<(String, String)>,
    /// Where the agent's HEAD gave way, the files that went with it. They are not uncommitted work,
    /// so they must not be written over the user's checkout.
    pub abandoned: Vec<RelPath>,
}

pub fn decide(base: &GitState, host: &GitState, copy: &GitState, context: &Context) -> Decision {
    let mut decision = Decision {
        target: host.clone(),
        parked: Vec::new(),
        abandoned: Vec::new(),
    };
    let staged = staged_by_agent(base, copy);
    let agent_moved = position(copy) != position(base);
    let user_moved = position(host) != position(base);
    let is_elsewhere = copy.head != host.head
        && (copy.head.branch()).is_some_and(|it| context.checked_out.contains(it));
    let index = merge_index(&host.index, &staged);
    let fits = index.is_some()
        && match (agent_moved, user_moved) {
            (true, true) => position(copy) == position(host),
            (true, false) => !is_elsewhere && may_take_branch(base, host, copy),
            (false, _) => true,
        };

    if let Some(index) = index.filter(|_| fits) {
        decision.target.index = index;
        if agent_moved {
            decision.target.head = copy.head.clone();
            decision.target.operation = copy.operation.clone();
        }
    } else if agent_moved {
        decision.abandoned = staged.into_keys().collect();
        if let Head::Detached(id) = copy.head
            && copy.commit() != base.commit()
        {
            let mut names = RefNames::new(host.refs.keys());
            decision.park(&mut names, &format!("{BRANCHES}detached"), id, context);
        }
    }
    decision.merge_refs(base, copy, fits && agent_moved, context);
    decision.target.stash = merge_stash(&base.stash, &host.stash, &copy.stash);

    for (branch, (before, after)) in changes::between(&base.upstreams, &copy.upstreams) {
        // A remote that the host lacks could be a URL, and the user's next push would go there.
        let is_known =
            |(remote, _): &(String, _)| remote == "." || context.remotes.contains(remote);
        if host.upstreams.get(&branch) == before.as_ref() && after.as_ref().is_none_or(is_known) {
            changes::set(&mut decision.target.upstreams, &branch, after);
        }
    }
    decision
}

/// What is checked out, and what git is in the middle of.
pub fn position(state: &GitState) -> (&Head, Option<Id>, &BTreeMap<RelPath, Vec<u8>>) {
    (&state.head, state.commit(), &state.operation)
}

/// Whether the branch that the agent has checked out can be at the same commit on the host.
fn may_take_branch(base: &GitState, host: &GitState, copy: &GitState) -> bool {
    copy.head.branch().is_none_or(|name| {
        let (ours, theirs) = (host.refs.get(name), copy.refs.get(name));
        let stays = |it: &&String| copy.refs.contains_key(*it) || !base.refs.contains_key(*it);
        let is_free =
            || ours.is_some() || !RefNames::new(host.refs.keys().filter(stays)).block(name);
        ours == theirs || (ours == base.refs.get(name) && is_free())
    })
}

/// The agent's changes to the index, apart from its marks.
pub fn staged_by_agent(base: &GitState, copy: &GitState) -> Changes<RelPath, Staged> {
    let mut staged = changes::between(&base.index, &copy.index);
    staged.retain(|_, (before, after)| !is_same(before.as_ref(), after.as_ref()));
    staged
}

/// Apart from their marks.
fn is_same(first: Option<&Staged>, second: Option<&Staged>) -> bool {
    let blobs = [first, second].map(|it| it.and_then(Staged::blob));
    first == second || (blobs[0].is_some() && blobs[0] == blobs[1])
}

/// `None` if the user staged something else at one of the same paths.
fn merge_index(host: &Arc<Index>, staged: &Changes<RelPath, Staged>) -> Option<Arc<Index>> {
    let mut merged = host.clone();
    for (path, (before, after)) in staged {
        let ours = host.get(path);
        if !is_same(ours, before.as_ref()) && !is_same(ours, after.as_ref()) {
            return None;
        }
        let marks = ours.map(Staged::marks).unwrap_or_default();
        let after = after.as_ref().map(|entry| entry.with_marks(marks));
        changes::set(Arc::make_mut(&mut merged), path, after);
    }
    let is_file_and_directory = |path: &RelPath| {
        merged.get(path).is_some_and(|it| it.blob().is_some())
            && (below(&merged, path.bytes()).any(|(_, it)| it.blob().is_some())
                || (path.ancestors())
                    .any(|up| merged.get(up).is_some_and(|it| it.blob().is_some())))
    };
    (!staged.keys().any(is_file_and_directory)).then_some(merged)
}

impl Decision {
    fn merge_refs(
        &mut self,
        base: &GitState,
        copy: &GitState,
        moves_head: bool,
        context: &Context,
    ) {
        let mut changed = Vec::from_iter(changes::between(&base.refs, &copy.refs));
        // Deleting `a` makes room for `a/b`.
        changed.sort_by_key(|(_, (_, after))| after.is_some());
        if changed.is_empty() {
            return;
        }
        let mut names = RefNames::new(self.target.refs.keys());
        for (name, (before, after)) in changed {
            let ours = self.target.refs.get(&name).copied();
            // Moving a branch under a checkout would make its files look changed.
            let is_in_use = context.checked_out.contains(&name)
                || (!moves_head && self.target.head.branch() == Some(&name));
            let is_free = ours == before && !is_in_use && (ours.is_some() || !names.block(&name));
            match after {
                _ if ours == after => {}
                _ if is_free => names.set(&mut self.target.refs, &name, after),
                Some(id) => self.park(&mut names, &name, id, context),
                None => {}
            }
        }
    }

    fn park(&mut self, names: &mut RefNames, name: &str, id: Id, context: &Context) {
        let parked = names.park(&mut self.target.refs, context.session, name, id);
        self.parked.push((name.into(), parked));
    }
}

pub fn merge_stash(base: &[Stash], host: &[Stash], copy: &[Stash]) -> Vec<Stash> {
    if host == base {
        return copy.into();
    }
    let has = |list: &[Stash], entry: &Stash| list.iter().any(|it| it.id == entry.id);
    let kept = host.iter().filter(|it| has(copy, it) || !has(base, it));
    let added = copy.iter().filter(|it| !has(base, it) && !has(host, it));
    kept.chain(added).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::{super::state::Marks, *};
    use crate::workspace::copy::version::GIT_FILE;

    fn id(number: u8) -> Id {
        [number; 20].into()
    }

    /// On the first of `branches`.
    fn state(branches: &[(&str, u8)], files: &[(&str, u8)]) -> GitState {
        let name = |branch| format!("{BRANCHES}{branch}");
        let entry = |(path, at): &(&str, u8)| ((*path).into(), Staged::plain((GIT_FILE, id(*at))));
        GitState {
            refs: branches
                .iter()
                .map(|(it, at)| (name(it), id(*at)))
                .collect(),
            head: Head::Branch(name(&branches[0].0)),
            index: Arc::new(files.iter().map(entry).collect()),
            ..GitState::default()
        }
    }

    fn decided(base: &GitState, host: &GitState, copy: &GitState) -> Decision {
        let context = Context {
            session: "s",
            checked_out: &[format!("{BRANCHES}elsewhere")].into(),
            remotes: &["origin".to_owned()].into(),
        };
        decide(base, host, copy, &context)
    }

    #[test]
    fn a_commit_crosses_while_the_user_stages_another_file() {
        let base = state(&[("main", 1)], &[("a", 1), ("b", 1)]);
        let host = state(&[("main", 1)], &[("a", 2), ("b", 1)]);
        let copy = state(&[("main", 2)], &[("a", 1), ("b", 2)]);
        let expected = state(&[("main", 2)], &[("a", 2), ("b", 2)]);
        assert_eq!(decided(&base, &host, &copy).target, expected);
    }

    #[test]
    fn when_both_commit_the_users_stays_and_the_agents_is_parked() {
        let base = state(&[("main", 1)], &[("a", 1), ("b", 1)]);
        let host = state(&[("main", 2)], &[("a", 2), ("b", 1)]);
        let copy = state(&[("main", 3)], &[("a", 1), ("b", 3)]);
        let decision = decided(&base, &host, &copy);
        let expected = state(&[("main", 2), ("ramekin/s/main", 3)], &[("a", 2), ("b", 1)]);
        assert_eq!(decision.target, expected);
        assert_eq!(decision.abandoned, ["b".into()]);
    }

    #[test]
    fn a_branch_that_another_worktree_has_is_neither_moved_nor_checked_out() {
        let base = state(&[("main", 1), ("elsewhere", 1)], &[]);
        let copy = state(&[("elsewhere", 2), ("main", 1)], &[]);
        let branches = [("main", 1), ("elsewhere", 1), ("ramekin/s/elsewhere", 2)];
        assert_eq!(decided(&base, &base, &copy).target, state(&branches, &[]));
    }

    #[test]
    fn a_name_that_differs_only_in_case_is_parked() {
        let base = state(&[("main", 1)], &[]);
        let copy = state(&[("main", 1), ("Main", 2)], &[]);
        let expected = state(&[("main", 1), ("ramekin/s/Main", 2)], &[]);
        assert_eq!(decided(&base, &base, &copy).target, expected);
    }

    #[test]
    fn the_agent_cannot_hide_a_file_from_status() {
        let base = state(&[("main", 1)], &[("a", 1)]);
        let mut copy = base.clone();
        let marks = Marks {
            skip_worktree: true,
            assume_unchanged: true,
        };
        let marked = Staged::Entry((GIT_FILE, id(2)), marks);
        Arc::make_mut(&mut copy.index).insert("a".into(), marked);
        let expected = state(&[("main", 1)], &[("a", 2)]);
        assert_eq!(decided(&base, &base, &copy).target, expected);
    }

    #[test]
    fn an_upstream_crosses_only_to_a_remote_that_the_host_has() {
        let base = state(&[("main", 1)], &[]);
        let mut copy = base.clone();
        for (branch, remote) in [("a", "origin"), ("b", "https://example.com/b")] {
            let upstream = (remote.into(), "refs/heads/x".into());
            copy.upstreams.insert(branch.into(), upstream);
        }
        let crossed = decided(&base, &base, &copy).target.upstreams;
        assert_eq!(crossed.into_keys().collect::<Vec<_>>(), ["a"]);
    }
}
