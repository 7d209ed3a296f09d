//! Files that the agent does not see.

use super::{inside, prepared, resume, sh, waiting};
use crate::support::Signal;

#[test]
#[ignore = "needs an engine"]
fn untracked_env_files_are_hidden_and_tracked_ones_are_not() {
    let host = prepared(
        "echo example > .env.example; git add .; git commit -qm Example
        mkdir conf; for file in .env .env.local conf/real; do echo s3cret > $file; done; ln -s conf/real .envrc",
    );
    inside(
        &host,
        "cat .env .env.local .envrc conf/real .env.example; refused 'mv conf moved'; git add -A",
    )
    .stdout_is("example\n");
    assert_eq!(host.read(".env"), "s3cret\n");
}

#[test]
#[ignore = "needs an engine"]
fn an_agent_cannot_lift_a_default_mask_by_tracking_the_name() {
    let host = prepared("echo s3cret > .env");
    inside(
        &host,
        "git update-index --add --cacheinfo 100644,$(git hash-object -w --stdin </dev/null),.env",
    );
    inside(&host, "cat .env").lacks("s3cret");
}

#[test]
#[ignore = "needs an engine"]
fn a_masked_tracked_file_is_never_committed_empty() {
    let host =
        prepared("mkdir keys; echo s3cret | tee key > keys/a; git add .; git commit -qm Keys")
            .user_config(r#"mounts { "/dev/null" target="key"; "/dev/null" target="keys" }"#);
    inside(&host, "cat key; git status --short; echo x > new; git add -A; git stash -q; git stash pop -q; git commit -qam New")
        .stdout_is("");
    assert_eq!(host.git(["show", "--format=", "--name-only"]), "new");
    assert_eq!(host.git(["ls-files", "-t"]), "H key\nH keys/a\nH new");
}

#[test]
#[ignore = "needs an engine"]
fn an_unattended_session_ends_when_the_host_replaces_a_masked_file() {
    let host = prepared("echo s3cret > .env");
    let session = waiting(&host, &[], "cat .env");
    sh(&host, "sed -i s/s3cret/s3cret2/ .env");
    session.wait().failure().stderr_has(".env").lacks("s3cret");
}

#[test]
#[ignore = "needs an engine"]
fn a_new_env_file_freezes_a_session_on_a_terminal_once_it_holds_something() {
    let host = prepared("echo KEY= > .env.example; git add .; git commit -qm Example");
    let script =
        "cp .env.example .env; touch .env.local; echo A= > .env.sample; echo ready; read -r _";
    let mut terminal = host.session(script).terminal();
    terminal.wait_for("ready");
    host.write(".env.local", "s3cret");
    terminal.wait_for(".env.local").wait_for("frozen");
    terminal.signal(Signal::TERM);
    terminal.wait();
}

#[test]
#[ignore = "needs an engine"]
fn a_new_env_file_ends_an_unattended_session_that_cannot_have_made_it() {
    let host = prepared("");
    let session = waiting(&host, &["-r", "reviewer"], "cat .env");
    host.write(".env", "s3cret");
    session.wait().failure().stderr_has(".env").lacks("s3cret");
}

#[test]
#[ignore = "needs an engine"]
fn an_unattended_agent_can_write_an_env_file_and_it_is_named() {
    let host = prepared("");
    resume(waiting(&host, &[], "echo PORT=1 > .env"))
        .success()
        .stderr_has(".env appeared during the session");
}

#[test]
#[ignore = "needs an engine"]
fn an_env_file_made_while_the_launch_waits_is_not_shown() {
    let host =
        prepared("mkdir .ramekin; echo 'network { allow \"example.com\" }' > .ramekin/config.kdl");
    let mut terminal = host.session("cat .env").terminal();
    terminal.wait_for("y/N");
    host.write(".env", "s3cret");
    terminal.send_line("y").wait_for(".env appeared");
    assert_ne!(terminal.wait(), 0);
    assert!(!terminal.transcript().contains("s3cret"));
}
