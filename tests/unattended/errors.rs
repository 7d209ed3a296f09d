//! Each kind of failure: its status, its JSON, and that no container starts or stays.

use super::{resume, run_mission, with_mission};
use crate::support::{Command, Output, Signal, TestHost, wait_until};

#[track_caller]
fn assert_error(output: &Output, status: i32, kind: &str) -> String {
    let json = output.code(status).json();
    let error = json["error"].as_object().unwrap();
    assert_eq!(json.as_object().unwrap().len(), 1, "{output}");
    assert_eq!(
        error.keys().collect::<Vec<_>>(),
        ["kind", "message", "hint"]
    );
    assert_eq!(error["kind"], kind, "{output}");
    error["message"].as_str().unwrap().into()
}

/// Fails in this way before the engine is so much as looked for: `DOCKER_HOST` is a socket that
/// would record a connection, and every container needs a supervisor, which leaves a directory.
#[track_caller]
fn refused(host: &TestHost, args: &[&str], status: i32, kind: &str) -> String {
    let socket = tempfile::Builder::new().make_in(host.root(), |path| {
        std::os::unix::net::UnixListener::bind(path)
    });
    let socket = socket.unwrap();
    host.own(socket.path());
    let command = || {
        let address = format!("unix://{}", socket.path().display());
        host.ramekin(args.iter().copied())
            .env("DOCKER_HOST", address)
    };
    command()
        .run()
        .code(status)
        .stdout_is("")
        .stderr_has(if status == 2 { "" } else { "help:" });
    let message = assert_error(&command().arg("--json").run(), status, kind);
    socket.as_file().set_nonblocking(true).unwrap();
    assert!(socket.as_file().accept().is_err(), "the engine was called");
    assert!(!host.store().join("sessions").exists());
    message
}

fn without_engine(host: &TestHost, command: Command) -> Output {
    let address = format!("unix://{}/none.sock", host.root().display());
    command.env("DOCKER_HOST", address).arg("--json").run()
}

#[test]
fn wrong_usage_is_2() {
    let host = with_mission(r#"step "a""#);
    for args in [
        &["ask"][..],
        &["ask", " "],
        &["ask", "x", "--timeout", "soon"],
        &["ask", "x", "-d"],
        &["-d", "ask", "x"],
        &["ask", "x", "--isolate", "--no-workspace"],
        &["mission", "run", "m"],
        &["mission", "run", "m", "x", "-d"],
        &["mission", "run", "biuld", "x"],
        &["mission", "resume"],
        &["--isolate", "mission", "list"],
    ] {
        refused(&host, args, 2, "usage");
    }
}

#[test]
fn faults_in_the_config_or_the_choice_are_78() {
    let host = TestHost::new().stand_in().user_config(
        r#"profile "off" { agent "pi"; disabled #true; }
        agent "screen-only" { command "vi"; }"#,
    );
    for (option, name, kind) in [
        ("-p", "nobody", "profile-not-found"),
        ("-p", "off", "profile-ineligible"),
        ("-p", "screen-only", "profile-ineligible"),
        ("-r", "nobody", "role-not-found"),
        ("-r", "auto", "no-match"),
    ] {
        refused(&host, &["ask", "xyzzy", option, name], 78, kind);
    }
    let host = host.project_config("nonsense");
    refused(&host, &["ask", "x"], 78, "config-invalid");
}

#[test]
fn a_fault_in_the_last_step_keeps_the_first_from_starting() {
    let host = with_mission(r#"step "a"; step "b" profile="nobody""#);
    let message = refused(
        &host,
        &["mission", "run", "m", "x"],
        78,
        "profile-not-found",
    );
    assert!(message.contains("step `b`"), "{message}");
}

#[test]
fn approval_is_checked_first_then_the_profile_then_the_engine() {
    let host = TestHost::new().stand_in().project_config("sudo #true");
    refused(&host, &["ask", "x"], 77, "untrusted");
    refused(&host, &["ask", "x", "-p", "nobody"], 77, "untrusted");
    refused(
        &host,
        &["mission", "run", "build", "x", "-p", "nobody"],
        77,
        "untrusted",
    );
    refused(
        &host,
        &["ask", "x", "-p", "nobody", "--trust"],
        78,
        "profile-not-found",
    );
    let output = without_engine(&host, host.ramekin(["ask", "x", "--trust"]));
    assert_error(&output, 69, "engine-unavailable");
}

#[test]
fn a_projects_mission_needs_approval() {
    let host = TestHost::new().stand_in();
    let host = host.project_config(r#"mission "theirs" { step "a" { check "make"; }; }"#);
    let message = refused(&host, &["mission", "run", "theirs", "x"], 77, "untrusted");
    assert!(message.contains("make"), "{message}");
}

#[test]
fn a_mission_that_cannot_start_leaves_no_run() {
    let host = with_mission(r#"step "a""#);
    assert_error(
        &without_engine(&host, run_mission(&host)),
        69,
        "engine-unavailable",
    );
    assert_eq!(super::runs(&host), serde_json::json!([]));
}

#[test]
fn a_store_that_cannot_be_used_is_74_and_no_fault_of_the_config() {
    let host = TestHost::new().stand_in();
    host.write("~/.local/share", "a file");
    assert_error(&host.ramekin(["ask", "x", "--json"]).run(), 74, "io");
}

#[test]
#[ignore = "needs an engine"]
fn a_failed_build_is_69() {
    let host = TestHost::new().stand_in();
    host.write(".ramekin/Dockerfile", "FROM ramekin-agent\nRUN false\n");
    let output = host.ramekin(["ask", "true", "--trust", "--json"]).run();
    assert_error(&output, 69, "build-failed");
    host.wait_for_no_containers();
}

#[test]
#[ignore = "needs an engine"]
fn a_failed_agent_gives_its_status_and_its_reason_and_no_answer() {
    let host = TestHost::new().stand_in();
    let ask = || host.ramekin(["ask", "echo half; echo out of credit >&2; exit 9"]);
    ask()
        .run()
        .code(9)
        .stdout_is("")
        .stderr_has("out of credit");
    let message = assert_error(&ask().arg("--json").run(), 9, "agent-failed");
    assert!(message.contains("out of credit"), "{message}");
}

#[test]
#[ignore = "needs an engine"]
fn a_timeout_is_124_and_leaves_no_container() {
    let host = TestHost::new().stand_in();
    let output = host
        .ramekin(["ask", "trap '' TERM; sleep 600", "--timeout=2s", "--json"])
        .run();
    assert_error(&output, 124, "timeout");
    assert!(host.containers().is_empty());
}

#[test]
#[ignore = "needs an engine"]
fn a_signal_is_128_plus_its_number_and_leaves_no_container() {
    for (signal, status) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let host = TestHost::new().stand_in();
        let ask = host
            .ramekin(["ask", "-n", "touch began; sleep 600", "--json"])
            .spawn();
        wait_until("the agent runs", || host.exists("began"));
        ask.signal(signal);
        assert_error(&ask.wait(), status, "cancelled");
        assert!(host.containers().is_empty());
    }
}

#[test]
#[ignore = "needs an engine"]
fn ctrl_c_on_a_terminal_leaves_no_container() {
    let host = TestHost::new().stand_in();
    let mut terminal = host.ramekin(["ask", "touch began; sleep 600"]).terminal();
    wait_until("the agent runs", || host.exists("began"));
    terminal.send("\x03").exits_with(130);
    assert!(host.containers().is_empty());
}

#[test]
#[ignore = "needs an engine"]
fn a_reader_that_leaves_stops_the_agent_quietly() {
    let host = TestHost::new().stand_in();
    let script = "{ ramekin --direct ask 'touch began; sleep 600'; echo $? > status; } |
        until [ -e began ]; do sleep 0.1; done";
    host.shell(script).run().success().stderr_is("");
    assert_eq!(host.read("status"), "141\n");
    assert!(host.containers().is_empty());
}

#[test]
#[ignore = "needs an engine"]
fn a_failed_check_is_1_with_its_output() {
    let host = with_mission(r#"step "a" { check "echo two tests failed >&2; exit 3"; }"#);
    let message = assert_error(&run_mission(&host).arg("--json").run(), 1, "check-failed");
    assert!(message.ends_with("status 3\ntwo tests failed"), "{message}");
}

#[test]
#[ignore = "needs an engine"]
fn a_run_that_another_process_has_is_a_conflict() {
    let host = with_mission(r#"step "a""#);
    host.write("a.sh", "until [ -e go ]; do sleep 0.1; done");
    let first = run_mission(&host).spawn();
    wait_until("the step runs", || host.exists("log"));
    assert_eq!(super::runs(&host)[0]["state"], "running");
    assert_error(&resume(&host).arg("--json").run(), 1, "conflict");
    assert_error(
        &host.ramekin(["mission", "discard", "--json"]).run(),
        1,
        "conflict",
    );
    host.write("go", "");
    first.wait().success();
}

#[test]
fn a_broken_default_profile_opens_no_picker_even_on_a_terminal() {
    let host = TestHost::new().user_config(r#"profile "gone""#);
    let mut terminal = host.ramekin(["ask", "Hello"]).terminal();
    terminal.wait_for("help:").exits_with(78);
    assert!(!terminal.transcript().contains("Profile for this session"));
}
