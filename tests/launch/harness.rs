//! The harness itself, where a fault would let other tests pass for the wrong reason.

use crate::support::{Model, Proxy, TOOLS_IMAGE, TestHost, key};

#[test]
fn commands_run_as_an_ordinary_user_with_a_cleared_environment() {
    let host = TestHost::new();
    host.shell(r#"[ "$(id -u)" != 0 ] && echo "$HOME $PWD ${CARGO:-cleared}""#)
        .run()
        .stdout_is("[HOME] [WORKSPACE] cleared\n");
    host.ramekin(["--version"])
        .run()
        .success()
        .stdout_has("ramekin");
}

#[test]
fn a_terminal_resizes_interrupts_and_hangs_up() {
    let host = TestHost::new();
    let script = "trap 'echo interrupted' INT; trap 'stty size' WINCH; stty size; while :; do sleep 0.05; done";
    let mut terminal = host.shell(script).terminal_sized(20, 70);
    terminal.wait_for("20 70").resize(30, 90).wait_for("30 90");
    terminal.send(key::CTRL_C).wait_for("interrupted");
    terminal.assert_restored();
    terminal.hang_up().exits_with(129);
}

#[test]
#[ignore = "needs an engine"]
fn the_ordinary_user_reaches_the_engine_and_both_composes() {
    let host = TestHost::new();
    host.shell(&format!(
        "docker run --rm --pull never {TOOLS_IMAGE} node --version"
    ))
    .run()
    .stdout_has("v24.");
    host.shell("docker compose version")
        .run()
        .success()
        .lacks("2.26");
    host.old_compose()
        .shell("docker compose version")
        .run()
        .stdout_has("2.26");
}

#[test]
#[ignore = "needs an engine"]
fn the_mock_bedrock_accepts_only_a_true_signature() {
    let proxy = Proxy::start();
    let bedrock = Model::answering("hello")
        .aws_key("AKID", "right")
        .serve(&proxy, &["bedrock.test"]);
    let host = TestHost::new().behind(&proxy);
    let call = |secret: &str, name: &str| {
        host.command("curl")
            .args(["-sS", "-w", "%{stderr}%{http_code}", "-d", "{}"])
            .args(["--aws-sigv4", "aws:amz:us-west-2:bedrock", "--user"])
            .arg(format!("AKID:{secret}"))
            .arg(format!("https://{name}/model/m/converse-stream"))
            .run()
    };
    call("right", "bedrock.test")
        .stderr_is("200")
        .stdout_has("hello");
    call("wrong", "bedrock.test").stderr_is("401");
    call("right", "other.test").failure().stderr_has("403");
    assert_eq!(bedrock.requests()[0].model().unwrap(), "m");
    assert_eq!(proxy.hosts(), ["bedrock.test", "other.test"]);
}
