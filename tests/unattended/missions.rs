//! Missions that run their course.

use super::{resume, run_mission, runs, with_mission};
use crate::support::TestHost;

#[test]
fn the_list_has_the_built_in_mission_and_the_users() {
    let host = with_mission(r#"description "Mine"; step "a"; step "b""#);
    insta::assert_snapshot!(host.ramekin(["mission", "list"]).dir(host.home()).run(), @r"
    --- stdout
    MISSION  STEPS                DESCRIPTION
    build    plan, build, review  Plan a change, make it, then review it
    m        a, b                 Mine
    --- status 0
    ");
}

#[test]
fn a_dry_run_shows_who_takes_each_step_and_writes_nothing() {
    let host = TestHost::new().project_config(
        r#"mission "m" {
            step "plan" role="planner" pause=#true
            step "build" profile="codex" { check "cargo test"; }
        }"#,
    );
    let args = [
        "mission",
        "run",
        "m",
        "--dry-run",
        "-p",
        "claude",
        "-r",
        "implementer",
    ];
    insta::assert_snapshot!(host.ramekin(args).run(), @r#"
    --- stdout
    STEP   PROFILE  AGENT   ROLE         THEN
    plan   claude   claude  planner      pause
    build  codex    codex   implementer  check `cargo test`
    --- stderr
    ramekin: this project needs your approval to:
    - run its mission `m`: plan as `planner`, build on the profile `codex` checked by "cargo test"
    --- status 0
    "#);
    assert!(!host.store().exists());
}

#[test]
#[ignore = "needs an engine"]
fn each_step_gets_the_task_its_own_prompt_and_the_earlier_answers() {
    let host = with_mission(
        r#"step "a" { prompt "Only for a"; }; step "b"; step "c" { prompt "Only for c"; }"#,
    );
    let output = run_mission(&host).run();
    output
        .success()
        .stdout_is("answer of c\n")
        .stderr_has("[2/3] b: asking worker");
    assert_eq!(host.read("log"), "a\nb\nc\n");
    let prompt = host.read("c.prompt");
    for part in [
        ">\nThe task\n</",
        ">\nanswer of a\n</",
        ">\nanswer of b\n</",
        "Only for c",
    ] {
        assert!(prompt.contains(part), "{prompt}");
    }
    assert!(!prompt.contains("Only for a"));
    assert_eq!(runs(&host), serde_json::json!([]));
}

#[test]
#[ignore = "needs an engine"]
fn in_the_built_in_mission_only_the_builder_can_write() {
    let host = TestHost::new().user_config(
        r#"agent "writer" { command "sh"; headless "-c" "touch made && echo wrote || echo read"; }"#,
    );
    let output = host
        .ramekin(["mission", "run", "build", "x", "-p", "writer", "--json"])
        .run();
    let result = output.success().json();
    let steps = result["steps"].as_array().unwrap().iter();
    let steps: Vec<_> = steps.map(|step| [&step["role"], &step["answer"]]).collect();
    assert_eq!(
        steps,
        [
            ["planner", "read\n"],
            ["implementer", "wrote\n"],
            ["reviewer", "read\n"]
        ]
    );
    assert_eq!(
        [&result["state"], &result["answer"]],
        ["finished", "read\n"]
    );
}

#[test]
#[ignore = "needs an engine"]
fn checks_run_in_a_container_in_order() {
    let host = with_mission(r#"step "a" { check "uname -n >> log"; check "echo second >> log"; }"#);
    run_mission(&host).run().success();
    assert_eq!(host.read("log"), "a\nramekin\nsecond\n");
}

#[test]
#[ignore = "needs an engine"]
fn on_a_terminal_a_pause_shows_the_answer_and_waits() {
    let host = with_mission(r#"step "a" pause=#true; step "b" pause=#true; step "c" pause=#true"#);
    let mut terminal = run_mission(&host).terminal_sized(50, 200);
    terminal.wait_for("answer of a").wait_for("Go on to `b`?");
    assert_eq!(host.read("log"), "a\n");
    terminal
        .send_line("y")
        .wait_for("Go on to `c`?")
        .send_line("n");
    terminal.wait_for("ramekin mission resume").exits_with(75);
    resume(&host)
        .terminal()
        .wait_for("answer of c")
        .exits_with(0);
}

#[test]
#[ignore = "needs an engine"]
fn isolated_steps_and_checks_share_one_copy_across_a_pause() {
    let host = with_mission(r#"step "a" pause=#true { check "test -e log"; }; step "b""#);
    run_mission(&host).arg("--isolate").run().code(75);
    let id = runs(&host)[0]["run"].as_str().unwrap().to_owned();
    let output = resume(&host).run();
    output.success().stderr_has(&format!("ramekin apply {id}"));
    assert!(!host.exists("log"));
    host.ramekin(["apply", &id]).run().success();
    assert_eq!(host.read("log"), "a\nb\n");
}

#[test]
#[ignore = "needs an engine"]
fn a_direct_run_stays_direct_after_a_pause() {
    let host = with_mission(r#"step "a" pause=#true; step "b" { check "touch checked"; }"#);
    run_mission(&host).arg("--direct").run().code(75);
    resume(&host).arg("--isolate").run().code(2);
    resume(&host).run().success();
    assert!(host.exists("checked"));
}
