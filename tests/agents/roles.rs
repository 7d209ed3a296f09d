//! Roles, as the real agents receive them.

use super::table::{ANSWER, CLAUDE, PI};
use crate::support::Model;

#[test]
#[ignore = "needs an engine"]
fn a_reviewer_and_an_implementer_run_at_once_and_leave_no_file() {
    // Each waits for the other, in a directory outside the repository.
    let script = "touch /meet/$WHO; until [ -e /meet/pi ] && [ -e /meet/claude ]; do sleep 0.1; done
        git log --format=log-%s; git diff | tail -1; touch $WHO.txt && echo could-$WHO || echo cannot-$WHO";
    let scene = CLAUDE.scene(Model::answering(ANSWER).after_running(script));
    let host = &scene.host;
    host.mkdir("~/meet");
    host.write(
        "~/.config/ramekin/meet.kdl",
        r#"mounts { "~/meet" target="/meet" writable=#true }
        env { WHO }
        directive "custard" "Mind the custard."
        role "maker" { extends "implementer"; prompt "Make a trifle." }
        role "checker" { extends "reviewer"; directives "custard" }"#,
    );
    host.write("notes.txt", "old\n");
    host.commit_all();
    host.write("notes.txt", "uncommitted\n");

    let launches = [(PI.name, "maker"), (CLAUDE.name, "checker")];
    let running = launches.map(|(agent, role)| {
        let ask = host.ramekin(["-p", agent, "-r", role, "ask", "an errand"]);
        let mut process = ask.env("WHO", agent).spawn();
        process.finish_stdin(Vec::new());
        process
    });
    for process in running {
        process.wait().success();
    }

    let sent = |texts: &[&str]| {
        let mut requests = scene.api.requests().into_iter();
        requests.any(|request| texts.iter().all(|text| request.mentions(text)))
    };
    assert!(sent(&[
        "log-Start",
        "+uncommitted",
        "cannot-claude",
        "Mind the custard."
    ]));
    assert!(sent(&["could-pi"]) && sent(&["Make a trifle."]));
    assert!(!sent(&["Make a trifle.", "Mind the custard."]));
    assert_eq!(
        host.git(["status", "--porcelain", "--ignored"]),
        " M notes.txt\n?? pi.txt"
    );
}
