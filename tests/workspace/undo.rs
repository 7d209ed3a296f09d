//! `undo`, and `diff` of a session that has ended.

use super::{contents, prepared_here, session::Session, sh, work_in_copy};
use crate::support::TestHost;

const STATE: &str = "git for-each-ref refs/heads refs/tags; git symbolic-ref HEAD; git status --short; git stash list";

fn after(script: &str) -> (TestHost, impl Fn(&TestHost) -> bool + use<>) {
    let host = prepared_here(
        "seq 9 > a; echo b > b; git add .; git commit -qm Files; git switch -qc old; git commit -q --allow-empty -m Old
        git switch -q main; echo stashed > b; git stash -q; echo staged > b; git add b; echo draft > c",
    );
    let describe = |host: &TestHost| (contents(host.workspace()), sh(host, STATE));
    let start = describe(&host);
    let mut session = Session::live(&host, "a1");
    session.inside(script);
    session.end();
    (host, move |host: &TestHost| describe(host) == start)
}

#[test]
fn files_refs_and_uncommitted_work_come_back_and_an_undo_can_be_undone() {
    let (host, is_at_start) = after(
        "git reset -q --hard; git clean -qf; git branch -qD old; git stash drop -q
        git switch -qc new; mkdir d; git mv a d; git commit -qm Moved; git tag v1",
    );
    let changed = (contents(host.workspace()), sh(&host, STATE));
    sh(
        &host,
        "git reflog expire --expire=now --all; git gc -q --prune=now",
    );
    host.ramekin(["undo"]).run().code(2).stderr_has("--yes");
    host.ramekin(["undo", "--yes"]).run().success();
    assert!(is_at_start(&host), "{}", sh(&host, STATE));
    sh(&host, "git fsck --no-dangling");
    host.ramekin(["undo", "--yes"]).run().success();
    assert_eq!((contents(host.workspace()), sh(&host, STATE)), changed);
}

#[test]
fn a_branch_that_the_agent_added_to_and_then_deleted_comes_back() {
    let host = prepared_here("git switch -qc old; git commit -q --allow-empty -m Mine");
    let mut session = Session::live(&host, "a1");
    session.inside("git commit -q --allow-empty -m Agent");
    session.inside("git switch -q main; git branch -qD old");
    session.end();
    sh(
        &host,
        "git reflog expire --expire=now --all; git gc -q --prune=now",
    );
    host.ramekin(["undo", "--yes"]).run().success();
    assert_eq!(host.git(["log", "-1", "--format=%s", "old"]), "Mine");
}

#[test]
fn a_file_comes_back_whose_permissions_were_changed_first() {
    let host = prepared_here("echo draft > a; git add a");
    let mut session = Session::live(&host, "a1");
    session.inside("chmod +x a");
    session.inside("echo agent > a");
    session.end();
    host.ramekin(["undo", "--yes"]).run().success();
    assert_eq!(sh(&host, "test ! -x a; cat a"), "draft\n");
}

#[test]
fn the_users_later_edits_stay() {
    let (host, _) = after("sed -i 1s/1/agent/ a; echo agent > c; touch d");
    sh(&host, "sed -i 9s/9/user/ a; echo user > c");
    host.ramekin(["diff", "--stat"])
        .run()
        .success()
        .stdout_has("3 files changed");
    host.ramekin(["undo", "--yes"])
        .run()
        .code(1)
        .stderr_has("\n  c");
    assert_eq!(
        sh(&host, "sed -n '1p;$p' a; cat c; ls"),
        "1\nuser\nuser\na\nb\nc\n"
    );
}

#[test]
fn named_paths_come_back_alone() {
    let (host, _) = after("rm a c");
    host.ramekin(["undo", "a1", "b", "--yes"])
        .run()
        .code(2)
        .stderr_has("did not change b");
    host.ramekin(["undo", "c", "--yes"]).run().success();
    assert_eq!(sh(&host, "ls"), "b\nc\n");
    host.ramekin(["undo", "a", "--yes"]).run().success();
    assert_eq!(sh(&host, "ls"), "a\nb\nc\n");
}

#[test]
fn one_branchs_files_are_not_put_on_another() {
    let (host, _) =
        after("git reset -q --hard; git switch -q old; git rm -q a; git commit -qm Agent");
    let commits = host.ramekin(["diff"]).run();
    commits.stdout_has(" Agent\n").lacks(" Old\n");
    sh(&host, "git commit -q --allow-empty -m Mine");
    host.ramekin(["undo", "--yes"])
        .run()
        .code(1)
        .stderr_has("check out main first");
    assert!(!host.exists("a"));
}

#[test]
fn an_apply_is_undone() {
    let (host, is_at_start) = after("true");
    work_in_copy(
        &host,
        "b2",
        &[],
        "echo more | tee -a a >> c; git commit -qm More a",
    );
    host.ramekin(["apply"]).run().success();
    assert!(!is_at_start(&host));
    host.ramekin(["undo", "--yes"]).run().success();
    assert!(is_at_start(&host), "{}", sh(&host, STATE));
}
