//! Checking what the agent did in git before it reaches the host.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use super::{Held, Pair, Plan, Planning};
use crate::{
    error::Result,
    workspace::copy::{
        Original, RelPath, changes,
        git::{
            history::{Roots, read_blobs},
            inspect::{self, FileChange},
            state::{Delta, GitState, Staged, short_name},
        },
        journal::Journal,
        rules::{Rules, is_ignore_file, read_ignores},
        version::{GIT_LINK, Id, TEXT_LIMIT},
    },
    workspace::{copy::git::state::Blob, git::Git, names},
};

/// A session may delete this many of the user's branches, tags and stashes without a question.
const FEW_DELETIONS: usize = 4;

/// When the agent's objects fail their check, this many tips are tried one by one.
const MAX_RETRIED_TIPS: usize = 20;

impl Pair {
    /// Takes out of the host's target what is held or broken. Returns whether there was any.
    pub(super) fn withhold(
        &mut self,
        plan: &mut Plan,
        planning: &mut Planning<'_>,
    ) -> Result<bool> {
        let wanted = plan.target.host.clone();
        let delta = plan.now.host.delta(&wanted);
        if delta.is_empty() {
            return Ok(false);
        }
        if !planning.rules.is_writable(&self.path) {
            plan.target.host = plan.now.host.clone();
            return Ok(true);
        }
        let (mut bad_tips, mut is_index_bad) = self.admit(&delta, &wanted, &mut plan.trouble);
        let mut tips = &delta.new_tips() - &bad_tips;
        // A tag that the user fetched is not yet theirs to have checked out.
        tips.extend(wanted.commit().filter(|it| !bad_tips.contains(it)));
        let git = self.objects.history.git.clone();
        let commits = inspect::commits(&git, &tips, &self.on_host.state.commits())?;

        let mut staged = staged_changes(&delta);
        if is_index_bad || wanted.commit().is_some_and(|it| bad_tips.contains(&it)) {
            staged.clear();
        }
        let all = commits.iter().flat_map(|it| &it.changes).chain(&staged);
        let mut suspects = self.suspects(all, planning);
        self.look_up(suspects.iter().map(|(path, _)| path))?;
        suspects.retain(|(path, blob)| {
            let held = Held::File(self.path.join(path), *blob);
            !planning.holds.approves(&held) && !blob.is_some_and(|it| self.is_users(path, it))
        });
        let held = |change: &FileChange| {
            let is_held = suspects.contains(&(change.path.clone(), change.after));
            is_held.then(|| Held::File(self.path.join(&change.path), change.after))
        };
        for commit in &commits {
            let own: Vec<_> = commit.changes.iter().filter_map(held).collect();
            if !own.is_empty() || commit.parents.iter().any(|it| bad_tips.contains(it)) {
                bad_tips.insert(commit.id);
            }
            plan.held.extend(own);
        }
        if staged.iter().any(|it| held(it).is_some()) {
            // A checkout drops what its commit lacks, and that commit has been judged above.
            let committed = inspect::files(&git, wanted.commit())?;
            staged.retain(|it| it.after.is_some() || committed.contains_key(&it.path));
            is_index_bad |= staged.iter().any(|it| held(it).is_some());
            plan.held.extend(staged.iter().filter_map(held));
        }
        // An annotated tag stands for its commit.
        for tip in delta
            .new_tips()
            .into_iter()
            .filter(|_| !plan.held.is_empty())
        {
            let commit = git.ask([
                "rev-parse",
                "--verify",
                "--quiet",
                &format!("{tip}^{{commit}}"),
            ])?;
            if commit
                .and_then(|it| it.parse::<Id>().ok())
                .is_some_and(|it| bad_tips.contains(&it))
            {
                bad_tips.insert(tip);
            }
        }

        let deletions = self.held_deletions(&delta, planning);
        let target = &mut plan.target.host;
        take_back(
            target,
            &plan.now.host,
            &delta,
            &bad_tips,
            &deletions,
            is_index_bad,
        );
        plan.held.extend(
            deletions
                .into_iter()
                .map(|name| Held::Deletion(self.path.clone(), name)),
        );
        let is_partly = *target != wanted;
        self.mark_left_out(target, &plan.now.copy, &delta);

        let crossing = commits.iter().filter(|it| !bad_tips.contains(&it.id));
        let mut changes: Vec<_> = crossing.flat_map(|it| it.changes.clone()).collect();
        let staged = staged_changes(&plan.now.host.delta(target));
        self.remember_secret_names(&changes, &staged, target.commit(), planning)?;
        changes.extend(staged);
        protect(
            planning.original,
            planning.rules,
            &self.path,
            &git,
            &changes,
        )?;
        Ok(is_partly)
    }

    /// A secret's name from the user's history is not held, so it could be put back in git before the
    /// user has such a file. Only a checkout of a commit that has it makes it a tracked file like others.
    fn remember_secret_names(
        &self,
        committed: &[FileChange],
        staged: &[FileChange],
        head: Option<Id>,
        planning: &mut Planning<'_>,
    ) -> Result<()> {
        let is_unasked = |it: &&FileChange| {
            it.before.is_none()
                && names::is_secret(it.path.as_path())
                && !names::is_template(it.path.as_path())
                && !planning
                    .holds
                    .approves(&Held::File(self.path.join(&it.path), it.after))
        };
        let mut added: Vec<_> = staged.iter().filter(is_unasked).collect();
        if !added.is_empty() {
            let checked_out = inspect::files(&self.objects.history.git, head)?;
            added.retain(|it| !checked_out.contains_key(&it.path));
        }
        added.extend(committed.iter().filter(is_unasked));
        added.retain(|it| !self.on_host.state.index.contains_key(&it.path));
        let paths = added
            .iter()
            .map(|it| planning.original.path(&self.path.join(&it.path)));
        planning
            .rules
            .remembered
            .update(planning.original, |it| it.tracked.extend(paths))
    }

    /// Returns the tips that failed their check, and whether the index did.
    fn admit(
        &mut self,
        delta: &Delta,
        wanted: &GitState,
        trouble: &mut Option<String>,
    ) -> (BTreeSet<Id>, bool) {
        let mut passes = |tips: BTreeSet<Id>, with_index: bool| {
            let blobs = if with_index {
                delta.staged_objects()
            } else {
                BTreeSet::new()
            };
            let checked = self.copy.as_ref().map_or(Ok(()), |copy| {
                check_index(delta, with_index)?;
                self.objects.admit(
                    copy,
                    &Roots {
                        tips: tips.clone(),
                        blobs,
                    },
                )?;
                self.objects
                    .history
                    .require_kind(&(&tips & &wanted.commits()), "commit")
            });
            checked
                .map_err(|error| *trouble = Some(error.message))
                .is_ok()
        };
        let tips = delta.new_tips();
        if passes(tips.clone(), true) {
            return (BTreeSet::new(), false);
        }
        let is_few = tips.len() <= MAX_RETRIED_TIPS;
        let bad = tips
            .into_iter()
            .filter(|tip| !is_few || !passes([*tip].into(), false));
        (bad.collect(), !passes(BTreeSet::new(), true))
    }

    /// The changes that are held, unless they are approved or the user's own.
    fn suspects<'a>(
        &self,
        changes: impl Iterator<Item = &'a FileChange>,
        planning: &Planning<'_>,
    ) -> BTreeSet<(RelPath, Option<Blob>)> {
        let (rules, original) = (&*planning.rules, planning.original);
        let mut places = HashMap::new();
        let mut is_suspect = |change: &&FileChange| {
            let path = self.path.join(&change.path);
            let is_added = change.before.is_none() && change.after.is_some();
            let is_new_template = || {
                names::is_template(path.as_path())
                    && original.tree.stat(&path).is_ok_and(|it| it.is_none())
            };
            rules.held.includes(&path)
                || rules.is_masked(&path)
                // With it, a directory can pass for a repository and bring a config of its own.
                || (is_added && names::fold(RelPath::new(path.name()).as_path()) == "head")
                || (is_added && rules.keeps_out(original, &path, &mut places) && !is_new_template())
        };
        changes
            .filter(|it| is_suspect(it))
            .map(|it| (it.path.clone(), it.after))
            .collect()
    }

    /// The names of the user's refs and stashes that `delta` deletes, if the session has deleted many.
    fn held_deletions(&self, delta: &Delta, planning: &Planning<'_>) -> BTreeSet<String> {
        let (made, earlier) = made_and_deleted(planning.journal, &self.path);
        let mut deleted = &deleted_names(delta) - &made;
        if deleted.len() + (&earlier - &made).len() <= FEW_DELETIONS {
            deleted.clear();
        }
        deleted.retain(|name| {
            !planning
                .holds
                .approves(&Held::Deletion(self.path.clone(), name.clone()))
        });
        deleted
    }

    /// A new entry that a sparse checkout leaves out inside is left out on the host too.
    fn mark_left_out(&self, target: &mut GitState, copy: &GitState, delta: &Delta) {
        let added = delta
            .index
            .iter()
            .filter(|(_, (before, _))| self.on_host.is_sparse && before.is_none());
        for (path, _) in added {
            if let Some(entry) = copy.index.get(path).filter(|it| it.marks().skip_worktree)
                && target.index.contains_key(path)
            {
                let mut marks = entry.marks();
                marks.assume_unchanged = false;
                Arc::make_mut(&mut target.index).insert(path.clone(), entry.with_marks(marks));
            }
        }
    }
}

/// Makes sure that these changes in git, which are about to reach the host, let no kept-out file in.
pub fn protect(
    original: &Original,
    rules: &mut Rules,
    repository: &RelPath,
    git: &Git,
    changes: &[FileChange],
) -> Result<()> {
    let mut places = HashMap::new();
    let added = changes
        .iter()
        .filter(|it| it.before.is_none())
        .map(|it| repository.join(&it.path));
    let is_users = |path: &RelPath| {
        original
            .tree
            .stat(path)
            .is_ok_and(|it| it.is_some_and(|it| !it.is_dir()))
    };
    let tracked =
        added.filter(|path| is_users(path) && rules.keeps_out(original, path, &mut places));
    let tracked: Vec<_> = tracked.map(|path| original.path(&path)).collect();

    let edits: Vec<_> = changes
        .iter()
        .filter(|it| is_ignore_file(&it.path))
        .collect();
    let ids = edits.iter().filter_map(|it| Some(it.after?.1));
    let texts = read_blobs(git, &ids.collect(), TEXT_LIMIT)?;
    rules.remembered.update(original, |remembered| {
        remembered.tracked.extend(tracked);
        for edit in edits {
            let dir = repository.join(edit.path.parent());
            // git takes nothing from a symlink.
            let file = edit.after.filter(|(mode, _)| *mode != GIT_LINK);
            let after = file.and_then(|(_, id)| texts.get(&id));
            remembered.note_edit(
                &dir,
                &read_ignores(&*original.tree, &dir),
                after.map_or(&[], Vec::as_slice),
            );
        }
    })
}

/// Leaves in `target` only what does not depend on a bad tip or a held deletion.
fn take_back(
    target: &mut GitState,
    host: &GitState,
    delta: &Delta,
    bad_tips: &BTreeSet<Id>,
    deletions: &BTreeSet<String>,
    is_index_bad: bool,
) {
    let is_checkout_bad = is_index_bad || target.commit().is_some_and(|it| bad_tips.contains(&it));
    for (name, (before, after)) in &delta.refs {
        let is_checked_out = is_checkout_bad && host.head.branch() == Some(name);
        if is_checked_out
            || deletions.contains(name)
            || after.is_some_and(|it| bad_tips.contains(&it))
        {
            changes::set(&mut target.refs, name, *before);
        }
    }
    if is_checkout_bad {
        target.head = host.head.clone();
        target.index = host.index.clone();
        target.operation = host.operation.clone();
    }
    if host
        .stash
        .iter()
        .any(|it| deletions.contains(&stash_name(it.id)))
    {
        target.stash.clone_from(&host.stash);
    }
    target.stash.retain(|it| !bad_tips.contains(&it.id));
}

pub fn staged_changes(delta: &Delta) -> Vec<FileChange> {
    let mut changes = Vec::new();
    for (path, (before, after)) in &delta.index {
        let before = before.as_ref().and_then(|it| it.blobs().next());
        let mut add = |after| {
            changes.push(FileChange {
                path: path.clone(),
                before,
                after,
            });
        };
        match after {
            None => add(None),
            Some(Staged::Intended(mode)) => {
                add(Some((*mode, Id::empty_blob(gix_hash::Kind::Sha1))));
            }
            Some(entry) => entry.blobs().map(Some).for_each(add),
        }
    }
    changes
}

/// git refuses these in a commit, but takes an index on trust.
pub fn check_index(delta: &Delta, wanted: bool) -> Result<()> {
    let is_refused = |change: &FileChange| {
        let is_linked_modules = change.path.folded().ends_with(".gitmodules");
        change.after.is_some_and(|(mode, _)| {
            !change.path.is_plain() || (mode == GIT_LINK && is_linked_modules)
        })
    };
    match staged_changes(delta)
        .into_iter()
        .find(|it| wanted && is_refused(it))
    {
        Some(change) => {
            Err(crate::error::Kind::Io.error(format!("its index names {}", change.path)))
        }
        None => Ok(()),
    }
}

fn stash_name(id: Id) -> String {
    format!("refs/stash/stash {}", id.to_hex_with_len(8))
}

fn deleted_names(delta: &Delta) -> BTreeSet<String> {
    let refs = delta.refs.iter().filter(|(_, (_, after))| after.is_none());
    let stashes = delta
        .stash
        .iter()
        .flat_map(|(old, new)| old.iter().filter(|it| !new.contains(it)));
    refs.map(|(name, _)| name.clone())
        .chain(stashes.map(|it| stash_name(it.id)))
        .collect()
}

/// The refs and stashes that the session has made, and those that it has deleted.
fn made_and_deleted(
    journal: &Journal,
    repository: &RelPath,
) -> (BTreeSet<String>, BTreeSet<String>) {
    let (mut made, mut deleted) = (BTreeSet::new(), BTreeSet::new());
    for step in journal.git.iter().filter(|it| it.repository == *repository) {
        let refs = step
            .delta
            .refs
            .iter()
            .filter(|(_, (before, _))| before.is_none());
        made.extend(refs.map(|(name, _)| name.clone()));
        made.extend(step.delta.new_tips().into_iter().map(stash_name));
        deleted.extend(deleted_names(&step.delta));
    }
    (made, deleted)
}

impl std::fmt::Display for Held {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::File(path, _) => path.fmt(formatter),
            Self::Deletion(_, name) => write!(
                formatter,
                "the deletion of {}",
                crate::text::printable(short_name(name))
            ),
        }
    }
}
