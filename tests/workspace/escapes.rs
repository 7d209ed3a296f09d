//! The ways in which an agent's writes could come to run on the host.

use super::{inside, prepared, resume, sh, waiting};
use crate::support::{TestHost, wait_until};

/// What the guard took away.
fn kept(host: &TestHost) -> String {
    sh(host, "cat ~/.local/share/ramekin/workspaces/*/review/*/*")
}

#[test]
#[ignore = "needs an engine"]
fn hooks_config_and_ramekins_directory_cannot_be_written_or_moved() {
    let host = prepared("");
    inside(
        &host,
        "refused 'echo x > .git/hooks/pre-commit'; refused 'mv .git/hooks .git/old'
        refused 'echo x >> .git/config'; refused 'git config core.pager x'; refused 'rm .git/config'
        refused 'mv .git moved'; refused 'echo x > .ramekin/config.kdl'; refused 'rmdir .ramekin'",
    );
    assert_eq!(sh(&host, "ls -A"), ".git\n");
}

#[test]
#[ignore = "needs an engine"]
fn hooks_and_config_in_the_work_tree_are_read_only_too() {
    let host = prepared(
        "git config core.hooksPath tools/.husky/_; git config include.path ../shared.gitconfig
        git config extensions.worktreeConfig true
        echo true > check.sh; ln -s ../../check.sh .git/hooks/pre-push",
    );
    inside(
        &host,
        "refused 'echo x > tools/.husky/pre-commit'; refused 'mv tools moved'; touch tools/mine
        refused 'echo x > shared.gitconfig'; refused 'echo x > .git/config.worktree'
        refused 'echo x >> .git/hooks/pre-push'",
    );
    assert_eq!(
        sh(&host, "ls -A . tools"),
        ".:\n.git\ncheck.sh\ntools\n\ntools:\nmine\n"
    );
}

#[test]
#[ignore = "needs an engine"]
fn a_colocated_jj_repository_cannot_be_reconfigured() {
    let host =
        prepared("mkdir -p .jj/repo/store; printf ../../../.git > .jj/repo/store/git_target");
    inside(
        &host,
        "refused 'echo x > .jj/repo/config.toml'; refused 'echo x > .jj/repo/store/git_target'
        refused 'mv .jj/repo .jj/old'; refused 'mv .jj old'; touch .jj/repo/store/operation",
    );
    assert!(!host.exists(".jj/repo/config.toml"));
}

#[test]
#[ignore = "needs an engine"]
fn a_commondir_is_taken_away_while_the_session_runs() {
    let host = prepared("");
    let script =
        "echo ../elsewhere > .git/commondir; while [ -e .git/commondir ]; do sleep 0.05; done";
    inside(&host, script).stderr_has("took away .git/commondir");
    assert_eq!(kept(&host), "../elsewhere\n");
}

#[test]
#[ignore = "needs an engine"]
fn a_symlink_to_the_hooks_is_put_back() {
    let host = prepared("mkdir hooks; rm -r .git/hooks; ln -s ../hooks .git/hooks");
    inside(
        &host,
        "refused 'touch hooks/x'; mkdir mine; ln -sfn ../mine .git/hooks",
    )
    .stderr_has("took away .git/hooks");
    assert_eq!(sh(&host, "readlink .git/hooks"), "../hooks\n");
}

#[test]
#[ignore = "needs an engine"]
fn the_users_config_changes_stand_and_the_agents_are_undone() {
    let host = prepared("");
    let mut session = waiting(
        &host,
        &[],
        "git config core.fsmonitor 'touch ran'; echo written; read -r _",
    );
    host.git(["config", "pull.rebase", "true"]);
    session.send("\n");
    session.wait_for_stdout("written");
    wait_until("the setting is undone", || {
        !host.read(".git/config").contains("fsmonitor")
    });
    host.git(["config", "user.name", "Renamed"]);
    resume(session)
        .success()
        .stderr_has("undid core.fsmonitor in .git/config");
    assert_eq!(
        sh(&host, "git config pull.rebase; git config user.name"),
        "true\nRenamed\n"
    );
    assert!(kept(&host).contains("touch ran"));
}

#[test]
#[ignore = "needs an engine"]
fn changed_files_that_the_host_runs_are_named_at_exit() {
    let host = prepared(
        "mkdir -p a/b .idea old; echo 1 > a/b/.envrc; echo 1 > .idea/same.xml; echo 1 > old/settings.json",
    );
    let output = inside(
        &host,
        "echo 2 > a/b/.envrc; touch -d 2001-01-01 a/b/.envrc; echo 1 > .idea/same.xml
        mkdir -p .vscode; echo 1 > .vscode/tasks.json; mv old .claude; echo 1 > a/main.rs",
    );
    for path in ["a/b/.envrc", ".vscode/tasks.json", ".claude/settings.json"] {
        output.stderr_has(path);
    }
    output.lacks("same.xml").lacks("main.rs");
}

#[test]
#[ignore = "needs an engine"]
fn a_repository_that_the_agent_nests_runs_nothing_on_the_host() {
    let host = prepared("");
    let output = inside(
        &host,
        "for dir in nested node_modules/hidden; do
            git init -q $dir; git -C $dir commit -q --allow-empty -m x; git add $dir 2>/dev/null
            printf '#!/bin/sh\ntouch ~/ran' > $dir/.git/hooks/post-index-change; chmod +x $dir/.git/hooks/*
            git -C $dir config core.fsmonitor 'touch ~/ran; false'
        done",
    );
    output.stderr_has("undid core.fsmonitor in nested/.git/config");
    host.git(["status"]);
    assert!(!host.exists("~/ran"));
    assert_eq!(host.git(["-C", "nested", "log", "--format=%s"]), "x");
}

#[test]
#[ignore = "needs an engine"]
fn the_next_launch_clears_up_after_a_killed_supervisor() {
    let host = prepared("echo s3cret > key; git add key; git commit -qm Key")
        .user_config(r#"mounts { "/dev/null" target="key" }"#);
    let session = waiting(&host, &[], "");
    host.kill_processes();
    session.wait();
    assert!(host.exists(".ramekin"));
    inside(&host, "true");
    assert_eq!(sh(&host, "ls -A; git ls-files -t"), ".git\nkey\nH key\n");
}

#[test]
#[ignore = "needs an engine"]
fn repositories_in_a_folder_and_submodules_with_their_own_git_directory_are_protected() {
    let script =
        "cd lib; refused 'touch .git/hooks/x'; refused 'git config a.b c'; refused 'mv .git x'
        git commit -q --allow-empty -m Inside";
    for setup in ["rm -rf .git", "git submodule -q add ./lib lib"] {
        let host = prepared(&format!(
            "git init -q lib; git -C lib commit -q --allow-empty -m Lib; {setup}"
        ));
        inside(&host, script).lacks("unasked");
    }
}

#[test]
#[ignore = "needs an engine"]
fn a_session_ends_when_the_host_uncovers_credentials_in_gits_config() {
    let host = prepared("git remote add origin https://me:t0ken@example.com/a.git");
    let session = waiting(&host, &[], "cat .git/config");
    host.git(["config", "user.name", "Renamed"]);
    session
        .wait()
        .failure()
        .stderr_has(".git/config")
        .lacks("t0ken");
}

#[test]
#[ignore = "needs an engine"]
fn the_hosts_first_save_of_the_config_stands_whatever_it_sets() {
    let host = prepared("");
    let session = waiting(&host, &[], "");
    host.git(["config", "core.editor", "nano"]);
    resume(session)
        .success()
        .stderr_has("core.editor was set in .git/config");
    assert_eq!(host.git(["config", "core.editor"]), "nano");
}

#[test]
#[ignore = "needs an engine"]
fn a_new_submodule_is_made_safe_while_the_session_runs() {
    let host = prepared("");
    let script =
        "git init -q nested; git -C nested commit -q --allow-empty -m x; git add nested 2>/dev/null
        for round in 1 2; do
            git -C nested config core.fsmonitor false
            while grep -q fsmonitor nested/.git/config; do sleep 0.05; done
        done";
    inside(&host, script).stderr_has("undid core.fsmonitor in nested/.git/config");
}

#[test]
#[ignore = "needs an engine"]
fn the_next_session_makes_the_report_of_one_that_was_killed() {
    let host = prepared("mkdir .idea; echo 1 > .idea/same.xml");
    let script = "mkdir .vscode; echo 1 > .vscode/tasks.json
        git init -q nested; git -C nested config core.pager x; echo ready; read -r _";
    let session = host.session(script).spawn();
    session.wait_for_stdout("ready");
    host.kill_processes();
    session.wait();
    inside(&host, "refused 'grep pager nested/.git/config'")
        .stderr_has("an earlier session that was killed")
        .stderr_has(".vscode/tasks.json")
        .lacks("same.xml");
    inside(&host, "true").lacks("unasked");
}

#[test]
#[ignore = "needs an engine"]
fn an_index_that_hangs_git_stops_neither_the_watch_nor_the_exit() {
    let host = prepared("");
    let script = "rm -f .git/index; mkfifo .git/index
        for round in 1 2; do
            echo ../elsewhere > .git/commondir; while [ -e .git/commondir ]; do sleep 0.05; done
        done";
    inside(&host, script).stderr_has("`git ls-files` does not finish");
    // That git is still waiting for a writer.
    sh(&host, ": <> .git/index");
}

#[test]
#[ignore = "needs an engine"]
fn an_earlier_nested_repository_keeps_what_it_had_and_gains_nothing_that_runs() {
    let host = prepared(
        "git init -q lib; git -C lib config core.editor nano; echo true > lib/.git/hooks/pre-push",
    );
    inside(&host, "cd lib; git config core.fsmonitor x; git config user.name Agent; echo x > .git/hooks/pre-commit")
        .stderr_has("undid core.fsmonitor in lib/.git/config")
        .stderr_has("took away lib/.git/hooks/pre-commit");
    assert_eq!(
        sh(
            &host,
            "cd lib; git config core.editor; git config user.name; ls .git/hooks | grep -v sample"
        ),
        "nano\nAgent\npre-push\n"
    );
}
