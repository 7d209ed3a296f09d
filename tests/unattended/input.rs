//! What becomes of stdin.

use super::echoing;
use crate::support::{TestHost, wait_until};

#[test]
#[ignore = "needs an engine"]
fn stdin_follows_the_prompt_or_is_the_prompt() {
    let host = echoing();
    for (args, prompt) in [
        (&["ask", "typed"][..], "typed\n\npiped\n"),
        (&["ask", "-"], "piped\n"),
        (&["ask"], "piped\n"),
        (&["ask", "--no-stdin", "typed"], "typed"),
    ] {
        let ask = host.ramekin(args.iter().copied()).stdin("piped\n");
        ask.run().success().stdout_is(prompt).stderr_is("");
    }
}

#[test]
#[ignore = "needs an engine"]
fn a_stdin_that_is_closed_empty_or_a_terminal_adds_nothing() {
    let host = echoing();
    for script in ["ramekin ask typed <&-", "ramekin ask typed </dev/null"] {
        host.shell(script)
            .run()
            .success()
            .stdout_is("typed")
            .stderr_is("");
    }
    host.ramekin(["ask", "typed"])
        .terminal()
        .wait_for("typed")
        .exits_with(0);
}

#[test]
#[ignore = "needs an engine"]
fn five_megabytes_arrive_whole() {
    let lines: Vec<_> = (0..400_000).map(|n| format!("é $x \\ {n}\r\n")).collect();
    let prompt = lines.concat();
    assert!(prompt.len() > 5_000_000);
    let output = echoing().ramekin(["ask"]).stdin(prompt.clone()).run();
    assert!(output.raw_stdout == prompt.as_bytes(), "{}", output.stderr);
}

#[test]
fn endless_input_is_refused_at_the_limit() {
    let output = echoing().shell("yes | ramekin ask typed").run();
    output.code(2).stderr_has("more than 16 MiB");
}

#[test]
#[ignore = "needs an engine"]
fn a_pipe_that_was_only_left_open_is_given_up_on() {
    let host = echoing();
    let output = host.ramekin(["ask", "typed"]).spawn().wait();
    output
        .success()
        .stdout_is("typed")
        .stderr_has("going on without it");
}

#[test]
#[ignore = "needs an engine"]
fn a_silent_pipeline_is_waited_for() {
    let wait = "until [ -e go ]; do sleep 0.1; done";
    for script in [
        format!("{{ {wait}; echo late; }} | sh -c 'ramekin ask typed; :'"),
        // ssh moves its stdout to another descriptor, and what runs under sudo cannot be looked at.
        format!("{{ exec 5>&1 >&-; {wait}; echo late >&5; }} | ramekin ask typed"),
    ] {
        let host = echoing();
        let pipeline = host.shell(&script).spawn();
        pipeline.wait_for_stderr("waiting for the end of stdin");
        host.write("go", "");
        pipeline.wait().success().stdout_is("typed\n\nlate\n");
    }
}

#[test]
#[ignore = "needs an engine"]
fn wait_stdin_waits_for_any_writer() {
    let host = echoing();
    let mut ask = host.ramekin(["ask", "typed", "--wait-stdin"]).spawn();
    ask.wait_for_stderr("waiting for the end of stdin");
    ask.finish_stdin("late".into());
    ask.wait().success().stdout_is("typed\n\nlate");
}

#[test]
#[ignore = "needs an engine"]
fn input_that_comes_after_the_start_fails_the_run() {
    let host = TestHost::new().stand_in();
    let script = "touch began; until [ -e go ]; do sleep 0.1; done; echo PASS";
    let mut ask = host.ramekin(["ask", script]).spawn();
    wait_until("the agent runs", || host.exists("began"));
    ask.send("late");
    host.write("go", "");
    ask.wait().code(74).stdout_is("").stderr_has("--wait-stdin");
}

#[test]
fn input_that_never_ends_runs_into_the_timeout() {
    let host = echoing();
    let mut ask = host.ramekin(["ask", "typed", "--timeout=1s"]).spawn();
    ask.send("begun");
    ask.wait().code(124).stderr_has("stdin did not end");
}
