//! `apply` gives what git would.

use proptest::{collection::vec, prelude::*};

use super::{
    differential::{
        CRLF, EDITS, Kind, LFS, PARTIAL, PLAIN, Pick, SHALLOW, SPARSE, files, pick, run_at, twins,
    },
    sh, work_in_copy,
};
use crate::support::seeded;

const TREE: &str =
    "git rev-parse HEAD^{tree}; git status --porcelain; git fsck --connectivity-only --no-dangling";

/// Each side makes one commit of its edits, and the twin merges the two.
fn compare(kind: Kind, agents: &[Pick], users: &[Pick]) {
    let (host, plain) = twins(kind);
    let edits: Vec<_> = EDITS
        .iter()
        .copied()
        .filter(|it| !it.contains("commit"))
        .collect();
    let script = |picks: &[Pick], first: usize| {
        let commands = picks
            .iter()
            .zip(first..)
            .map(|(it, number)| format!("({}) 2>/dev/null || true\n", it.command(&edits, number)));
        commands.collect::<Vec<_>>().concat()
            + &format!("touch by-{first}; git add -A; git commit -qm {first}")
    };
    let (agent, user) = (script(agents, 10), script(users, 20));
    work_in_copy(&host, "one", &[], &agent);
    sh(&host, &user);
    let both = format!("git switch -qc agent\n{agent}\ngit switch -q main\n{user}");
    run_at(&host, &plain, &both, 0).success();

    let before = files(host.workspace());
    let (merged, applied) = (
        run_at(&host, &plain, "git merge -q --no-edit agent", 1),
        host.ramekin(["apply"]).run(),
    );
    let log = format!("{both}\n{merged}\n{applied}");
    assert_eq!(applied.status, merged.status, "{log}");
    if merged.status == 0 {
        // git converts line endings only in the files that it checks out.
        let texts = |dir| {
            files(dir)
                .into_iter()
                .map(|(path, mode, text)| (path, mode, text.replace('\r', "")))
        };
        let describe = |dir| {
            (
                run_at(&host, dir, TREE, 0).stdout,
                texts(dir).collect::<Vec<_>>(),
            )
        };
        assert_eq!(describe(host.workspace()), describe(&plain), "{log}");
    } else {
        assert_eq!(files(host.workspace()), before, "{log}");
    }
}

macro_rules! merges {
    ($($name:ident: $kind:expr, $cases:literal $(, $mark:meta)?;)*) => {$(
        proptest! {
            #![proptest_config(seeded($cases))]
            #[test]
            $(#[$mark])?
            fn $name(agents in vec(pick(), 1..4), users in vec(pick(), 1..4)) {
                compare($kind, &agents, &users);
            }
        }
    )*};
}

merges! {
    random_work_ends_as_gits_merge_does: PLAIN, 16;
    with_crlf: CRLF, 3;
    in_a_shallow_clone: SHALLOW, 3;
    in_a_sparse_clone: SPARSE, 3;
    in_a_partial_clone: PARTIAL, 3;
}

#[test]
#[ignore = "needs an engine"]
fn lfs_objects_come_with_their_commits() {
    let (host, _) = twins(LFS);
    work_in_copy(
        &host,
        "one",
        &[],
        "printf 'y\\0' > big.bin; git commit -qam One; printf 'z\\0' > big.bin; git commit -qam Two",
    );
    sh(&host, "git commit -q --allow-empty -m User");
    host.ramekin(["apply"]).run().success();
    assert_eq!(
        sh(
            &host,
            "git status --short; cat big.bin; git checkout -q HEAD~; cat big.bin"
        ),
        "z\0y\0"
    );
}

#[test]
fn commits_from_upstream_keep_their_ids() {
    let (host, _) = twins(PLAIN);
    work_in_copy(
        &host,
        "one",
        &[],
        "git merge -q --no-edit -X theirs origin/side",
    );
    sh(&host, "touch mine; git add mine; git commit -qm Mine");
    host.ramekin(["apply"]).run().success();
    assert_eq!(
        sh(
            &host,
            "git merge-base --is-ancestor origin/side HEAD; git log --format=%s | grep -c Side; git status --short"
        ),
        "2\n"
    );
}

#[test]
fn work_on_another_branch_arrives_as_that_branch_and_leaves_the_tree_alone() {
    let (host, _) = twins(PLAIN);
    work_in_copy(
        &host,
        "one",
        &[],
        "git switch -q side; echo x > b; git commit -qam Agent; echo y > b",
    );
    let before = files(host.workspace());
    host.ramekin(["apply"]).run().success();
    assert_eq!(files(host.workspace()), before);
    assert_eq!(
        sh(&host, "git status -sb; git show side~:b side:b"),
        "## main...origin/main\nx\ny\n"
    );
}

#[test]
fn all_of_it_goes_on_a_named_branch() {
    let (host, _) = twins(PLAIN);
    work_in_copy(
        &host,
        "one",
        &[],
        "echo x > b; git commit -qam Agent; echo y > new",
    );
    sh(&host, "echo mine > b");
    for taken in ["main", "no..name"] {
        host.ramekin(["apply", "--branch", taken]).run().code(2);
    }
    host.ramekin(["apply", "--branch", "try"]).run().success();
    assert_eq!(
        sh(
            &host,
            "cat b; git log -1 --format=%s; git show try:b try:new"
        ),
        "mine\nMain\nx\ny\n"
    );
}

#[test]
fn a_half_done_rebase_is_not_applied() {
    let (host, _) = twins(PLAIN);
    work_in_copy(&host, "one", &[], "git rebase -q origin/side || true");
    let before = files(host.workspace());
    host.ramekin(["apply"]).run().code(1).stderr_has("rebase");
    assert_eq!(files(host.workspace()), before);
}

#[test]
fn the_users_uncommitted_work_outlives_a_stash_inside() {
    let (host, _) = twins(PLAIN);
    sh(&host, "echo mine >> a; echo draft > draft");
    work_in_copy(
        &host,
        "one",
        &[],
        "git stash -qu; git stash drop -q; echo x > b; git commit -qam Agent",
    );
    host.ramekin(["apply"]).run().success();
    assert_eq!(
        sh(&host, "git status --short; cat b"),
        " M a\n?? draft\nx\n"
    );
}

#[test]
fn work_follows_a_workspace_that_was_moved() {
    let (host, _) = twins(PLAIN);
    work_in_copy(&host, "one", &[], "echo x > b; git commit -qam Agent");
    sh(&host, "mv ../app ../moved");
    let moved = host.root().join("moved");
    host.ramekin(["apply"]).dir(&moved).run().success();
    let state = host
        .shell("git log -1 --format=%s; git status --short")
        .dir(moved)
        .run();
    state.stdout_is("Agent\n");
}
