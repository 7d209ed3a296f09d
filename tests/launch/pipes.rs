//! A session as part of a pipeline.

use crate::support::TestHost;

#[test]
#[ignore = "needs an engine"]
fn the_agents_status_is_ramekins() {
    let host = TestHost::new().stand_in();
    for status in [0, 1, 42, 125, 255] {
        host.session(&format!("exit {status}")).run().code(status);
    }
    host.session("kill -KILL $$").run().code(137);
}

#[test]
#[ignore = "needs an engine"]
fn the_streams_stay_apart_and_a_warm_launch_adds_a_line_at_most() {
    let host = TestHost::new().stand_in();
    let run = || host.session("printf out; echo err >&2").run();
    run().stdout_is("out");
    let warm = run();
    warm.stdout_is("out").stderr_has("err");
    assert!(warm.stderr.lines().count() <= 2, "{warm}");
}

#[test]
#[ignore = "needs an engine"]
fn megabytes_of_binary_pass_both_ways() {
    let bytes: Vec<u8> = (0..=255).cycle().take(5 << 20).collect();
    let output = TestHost::new()
        .stand_in()
        .session("cat")
        .stdin(bytes.clone())
        .run();
    assert_eq!(output.status, 0, "{}", output.stderr);
    assert!(
        output.raw_stdout == bytes,
        "{} bytes came back",
        output.raw_stdout.len()
    );
}

#[test]
#[ignore = "needs an engine"]
fn a_slow_reader_gets_the_last_of_the_output() {
    TestHost::new()
        .stand_in()
        .shell("ramekin -- -c 'head -c 200000 /dev/zero; touch done' | (until [ -e done ]; do dd bs=4096 count=1 2>/dev/null; sleep 0.02; done; sleep 1; cat) | wc -c")
        .run()
        .stdout_is("200000\n");
}

#[test]
#[ignore = "needs an engine"]
fn the_session_ends_with_the_agent_though_stdin_stays_open() {
    let host = TestHost::new().stand_in();
    let mut session = host.session("read line; echo got $line").spawn();
    session.send("one\n");
    session.wait().success().stdout_is("got one\n");
}

#[test]
#[ignore = "needs an engine"]
fn files_serve_as_stdin_and_stdout() {
    let host = TestHost::new().stand_in();
    host.write("~/in", "abc");
    host.shell("ramekin -- -c 'tr a-z A-Z' <~/in >~/out && ramekin -- -c cat </dev/null >>~/out")
        .run()
        .success();
    assert_eq!(host.read("~/out"), "ABC");
}

#[test]
#[ignore = "needs an engine"]
fn a_reader_that_leaves_ends_the_session_quietly() {
    let host = TestHost::new().stand_in();
    host.shell("ramekin -- -c yes | head -n 1")
        .run()
        .stdout_is("y\n")
        .lacks("pipe");
    host.wait_for_no_containers();
}
