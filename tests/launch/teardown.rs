//! However a session ends, nothing of it is left, and others carry on.

use std::time::Duration;

use crate::support::{Signal, TestHost, docker, wait_until};

const IDLE: &str = "echo ready; sleep 600";

#[track_caller]
pub fn assert_nothing_left(host: &TestHost) {
    wait_until("every ramekin process ends", || host.processes().is_empty());
    host.wait_for_no_containers();
    host.ramekin(["ps", "--json"]).run().stdout_is("[]\n");
}

#[test]
#[ignore = "needs an engine"]
fn exit_removes_the_container_and_the_agents_background_jobs() {
    for host in [TestHost::new(), TestHost::new().old_compose()] {
        let host = host.stand_in();
        host.session("sleep 600 &").run().success();
        assert_nothing_left(&host);
    }
}

#[test]
#[ignore = "needs an engine"]
fn a_signal_reaches_the_agent_and_removes_the_container() {
    let host = TestHost::new().stand_in();
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let told = format!("told-{}", signal.as_raw());
        let script =
            format!("trap 'touch {told}; exit' INT TERM HUP; echo ready; sleep 600 & wait");
        let session = host.session(&script).spawn();
        session.wait_for_stdout("ready").signal(signal);
        session.wait().code(128 + signal.as_raw());
        assert_nothing_left(&host);
        assert!(host.exists(told));
    }
}

#[test]
#[ignore = "needs an engine"]
fn an_agent_that_ignores_signals_is_stopped_all_the_same() {
    let host = TestHost::new().stand_in();
    let session = host
        .session(&format!("trap '' INT TERM HUP; {IDLE}"))
        .spawn();
    session.wait_for_stdout("ready").signal(Signal::TERM);
    session.wait().code(143);
    assert_nothing_left(&host);
}

#[test]
#[ignore = "needs an engine"]
fn a_signal_at_any_moment_of_the_launch_leaves_nothing() {
    let host = TestHost::new().stand_in();
    host.session("true").run().success();
    for milliseconds in [0, 10, 25, 50, 100, 150, 250, 400] {
        let session = host.session(IDLE).spawn();
        std::thread::sleep(Duration::from_millis(milliseconds));
        session.signal(Signal::TERM);
        session.wait().code(143);
    }
    assert_nothing_left(&host);
}

#[test]
#[ignore = "needs an engine"]
fn a_closed_terminal_removes_the_container() {
    let host = TestHost::new().stand_in();
    host.session(IDLE)
        .terminal()
        .wait_for("ready")
        .hang_up()
        .wait();
    assert_nothing_left(&host);
}

#[test]
#[ignore = "needs an engine"]
fn killing_the_foreground_process_removes_the_container() {
    let host = TestHost::new().stand_in();
    let session = host.session(IDLE).spawn();
    session.wait_for_stdout("ready").signal(Signal::KILL);
    assert_nothing_left(&host);
}

#[test]
#[ignore = "needs an engine"]
fn the_next_launch_sweeps_what_a_kill_left_and_spares_the_living() {
    let host = TestHost::new().stand_in();
    let killed = host.session(IDLE).spawn();
    killed.wait_for_stdout("ready");
    let orphan = host.wait_for_container();
    host.kill_processes();
    killed.wait().code(137);
    assert_eq!(host.containers(), [orphan.as_str()]);

    let mut living = host.session("echo ready; read _; echo survived").spawn();
    living.wait_for_stdout("ready");
    wait_until("the orphan is removed", || {
        !host.containers().contains(&orphan)
    });
    host.session("true").run().success();
    living.send("\n");
    living.wait().success().stdout_has("survived");
    assert_nothing_left(&host);
}

#[test]
#[ignore = "needs an engine"]
fn a_session_that_ends_leaves_anothers_mounts_in_place() {
    let host = TestHost::new().stand_in().user_config("cache { target; }");
    let first = host.session(IDLE).spawn();
    first.wait_for_stdout("ready");
    let script = "touch target/kept; echo ready; read _; ls target";
    let mut second = host.session(script).spawn();
    second.wait_for_stdout("ready");
    first.signal(Signal::TERM);
    first.wait();
    second.send("\n");
    second.wait().stdout_is("ready\nkept\n");
    assert!(!host.exists("target"));
}

#[test]
#[ignore = "needs an engine"]
fn forty_sessions_run_at_once_and_create_no_network() {
    let host = TestHost::new().stand_in();
    let start = |number| {
        host.session(&format!("echo ready; read _; exit {number}"))
            .spawn()
    };
    let sessions: Vec<_> = (0..40).map(start).collect();
    for session in &sessions {
        session.wait_for_stdout("ready");
    }
    let containers = host.containers();
    assert_eq!(containers.len(), 40);
    let inspect = ["inspect", "--format", "{{.HostConfig.NetworkMode}}"];
    let networks = docker(
        inspect
            .into_iter()
            .chain(containers.iter().map(String::as_str)),
    );
    assert!(
        networks.lines().all(|network| network == "none"),
        "{networks}"
    );
    assert_eq!(
        docker(["network", "ls", "--quiet", "--filter", "name=ramekin"]),
        ""
    );
    for (mut session, number) in sessions.into_iter().zip(0..) {
        session.send("\n");
        session.wait().code(number);
    }
    assert_nothing_left(&host);
}
