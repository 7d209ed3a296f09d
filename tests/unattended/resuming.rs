//! Missions that stop, and what holds when they go on.

use super::{resume, run_mission, runs, with_mission};
use crate::support::{Signal, wait_until};

const PAUSING: &str = r#"step "a" pause=#true; step "b""#;

#[test]
#[ignore = "needs an engine"]
fn without_a_terminal_a_pause_stops_and_the_answer_may_be_edited() {
    let host = with_mission(PAUSING);
    let output = run_mission(&host).run();
    output
        .code(75)
        .stdout_is("answer of a\n")
        .stderr_has("ramekin mission resume");
    let run = runs(&host)[0].take();
    assert_eq!([&run["state"], &run["next_step"]], ["paused", "b"]);
    let directory = run["directory"].as_str().unwrap().replace("[HOME]", "~");
    host.write(format!("{directory}/1-a.md"), "a better plan");
    resume(&host).args(["-p", "pi"]).run().code(2);
    resume(&host)
        .arg("m")
        .run()
        .success()
        .stdout_is("answer of b\n");
    assert!(host.read("b.prompt").contains("a better plan"));
    resume(&host).run().code(2).stderr_has("no unfinished run");
}

#[test]
#[ignore = "needs an engine"]
fn of_several_runs_one_must_be_named() {
    let host = with_mission(PAUSING);
    run_mission(&host).run().code(75);
    run_mission(&host).run().code(75);
    let id = runs(&host)[0]["run"].as_str().unwrap().to_owned();
    resume(&host).run().code(2).stderr_has(&id);
    host.ramekin(["mission", "discard", &id]).run().success();
    resume(&host).run().success();
}

#[test]
#[ignore = "needs an engine"]
fn a_failed_step_stops_the_run_and_is_the_first_to_run_again() {
    let host = with_mission(r#"step "a"; step "b"; step "c""#);
    host.write("b.sh", "rm b.sh; exit 5");
    run_mission(&host)
        .run()
        .code(5)
        .stdout_is("")
        .stderr_has("step `b`");
    assert_eq!(runs(&host)[0]["state"], "failed");
    resume(&host).run().success();
    assert_eq!(host.read("log"), "a\nb\nb\nc\n");
}

#[test]
#[ignore = "needs an engine"]
fn the_retry_of_a_failed_check_gets_its_output() {
    let host = with_mission(r#"step "a" { check "cat mended"; }; step "b""#);
    run_mission(&host).run().code(1).stderr_has("No such file");
    host.write("a.sh", "touch mended");
    resume(&host).run().success();
    assert_eq!(host.read("log"), "a\na\nb\n");
    let prompt = host.read("a.prompt");
    assert!(
        prompt.contains("No such file") && prompt.contains("answer of a"),
        "{prompt}"
    );
}

#[test]
#[ignore = "needs an engine"]
fn work_that_the_user_mended_needs_no_retry() {
    let host = with_mission(r#"step "a" { check "cat mended"; }; step "b""#);
    run_mission(&host).run().code(1);
    host.write("mended", "");
    resume(&host).run().success();
    assert_eq!(host.read("log"), "a\nb\n");
}

#[test]
#[ignore = "needs an engine"]
fn a_crash_of_every_process_during_a_check_does_not_repeat_the_agent() {
    let host = with_mission(r#"step "a" { check "[ -e began ] || { touch began; sleep 600; }"; }"#);
    let mission = run_mission(&host).spawn();
    wait_until("the check runs", || host.exists("began"));
    host.kill_processes();
    mission.wait().failure();
    resume(&host).run().success().stdout_is("answer of a\n");
    assert_eq!(host.read("log"), "a\n");
    host.wait_for_no_containers();
}

#[test]
#[ignore = "needs an engine"]
fn a_killed_runs_agent_has_stopped_before_its_step_starts_again() {
    let host = with_mission(r#"step "a""#);
    let script = "exec 9> busy; flock -n 9 || exit 1
        [ -e began ] || { trap '' TERM; touch began; sleep 600; }";
    host.write("a.sh", script);
    let mission = run_mission(&host).spawn();
    wait_until("the step runs", || host.exists("began"));
    mission.signal(Signal::KILL);
    mission.wait();
    resume(&host).run().success();
}

#[test]
#[ignore = "needs an engine"]
fn config_is_fixed_at_the_start_but_masks_follow_the_workspace() {
    let host = with_mission(PAUSING).project_config(r#"env { WHEN "start"; }"#);
    host.write("b.sh", "echo $WHEN; cat .env");
    run_mission(&host).run().code(75);
    let host = host
        .project_config(r#"env { WHEN "later"; }"#)
        .user_config("{ broken");
    host.write(".env", "SECRET=1\n");
    assert_eq!(runs(&host)[0]["state"], "paused");
    resume(&host)
        .run()
        .success()
        .stdout_is("start\nanswer of b\n");
}

#[test]
#[ignore = "needs an engine"]
fn approval_must_still_hold_on_resuming() {
    let host = with_mission(PAUSING).project_config(r#"network { allow "docs.test"; }"#);
    host.ramekin(["trust", "--yes"]).run().success();
    run_mission(&host).run().code(75);
    host.ramekin(["trust", "--revoke"]).run().success();
    resume(&host).run().code(77);
    assert_eq!(host.read("log"), "a\n");
    resume(&host).arg("--trust").run().success();
}

#[test]
#[ignore = "needs an engine"]
fn trust_does_not_cover_a_mount_that_a_step_has_redirected() {
    let host = with_mission(r#"step "a"; step "b""#);
    host.write(
        "~/.config/ramekin/data.kdl",
        r#"mounts { "data/set" target="/data"; }"#,
    );
    host.mkdir("data/set");
    let private = host.mkdir("~/private/set");
    let swap = format!(
        "mv data old; ln -s {} data",
        private.parent().unwrap().display()
    );
    host.write("a.sh", swap);
    run_mission(&host).arg("--trust").run().code(77);
    assert_eq!(host.read("log"), "a\n");
}

#[test]
#[ignore = "needs an engine"]
fn a_steps_edit_of_a_copied_file_does_not_reach_the_image() {
    let host = with_mission(PAUSING);
    let approved = "approved\n";
    host.write("input", approved);
    host.write(
        ".ramekin/Dockerfile",
        "FROM ramekin-agent\nCOPY input /input\n",
    );
    host.write("a.sh", "echo edited > input");
    host.write("b.sh", "cat /input");
    host.ramekin(["trust", "--yes"]).run().success();
    run_mission(&host).run().code(75);
    resume(&host).run().success().stdout_has(approved);
}

#[test]
#[ignore = "needs an engine"]
fn an_answer_that_cannot_be_saved_is_shown() {
    let host = with_mission(r#"step "one""#);
    host.write("one.sh", "until [ -e go ]; do sleep 0.1; done");
    let run = run_mission(&host).spawn();
    wait_until("the agent runs", || host.exists("log"));
    host.shell("mkdir $(echo ~/.local/share/ramekin/workspaces/*/missions/*)/1-one.md")
        .run()
        .success();
    host.write("go", "");
    run.wait().code(74).stderr_has("answer of one");
}
