//! Logging in from inside a session.

use super::table::{ANSWER, CODEX, KEY};
use crate::support::{Model, TestHost};

#[test]
#[ignore = "needs an engine"]
fn codexs_own_login_and_logout_reach_another_workspace() {
    let scene = CODEX.scene(Model::answering(ANSWER));
    let host = &scene.host;
    let other = host.mkdir("../other");
    let codex = |args: &[&str]| host.ramekin(["--"]).args(args).without_env(CODEX.key);

    codex(&["login", "--with-api-key"])
        .stdin(KEY)
        .run()
        .success();
    codex(&["exec", "an errand"])
        .dir(&other)
        .run()
        .success()
        .stdout_has(ANSWER);
    codex(&["logout"]).dir(&other).run().success();
    codex(&["login", "status"]).run().failure();
}

#[test]
#[ignore = "needs an engine"]
fn a_refreshed_token_reaches_a_session_that_is_running() {
    let host = TestHost::new();
    let other = host.mkdir("../other");
    let script = "echo waiting; until grep -s fresh ~/.pi/agent/auth.json; do sleep 0.1; done";
    let mut waiting = host
        .ramekin(["shell", "--", "sh", "-c", script])
        .dir(other)
        .terminal();
    waiting.wait_for("waiting");

    let script = r#"echo '{"a": {"access": "fresh"}}' > ~/.pi/agent/auth.json; read line"#;
    let mut refreshing = host.ramekin(["shell", "--", "sh", "-c", script]).terminal();
    waiting.exits_with(0);
    refreshing.send_line("").exits_with(0);
}
