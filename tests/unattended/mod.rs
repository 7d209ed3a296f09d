//! `ask` and missions.

mod agents;
mod answers;
mod errors;
mod examples;
mod input;
mod missions;
mod resuming;

use crate::support::{Command, TestHost};

/// A host whose agent answers with its prompt.
fn echoing() -> TestHost {
    TestHost::new().user_config(r#"agent "echo" { command "cat"; headless "-"; }; profile "echo""#)
}

/// A host with the mission `m`, made of `steps`. Its agent adds each step's name to `log`, keeps its
/// prompt in `NAME.prompt`, runs `NAME.sh` if there is one, and answers "answer of NAME".
fn with_mission(steps: &str) -> TestHost {
    let host = TestHost::new().user_config(format!(
        r#"agent "worker" {{ command "sh"; headless "worker.sh"; }}
        profile "worker"
        mission "m" {{ {steps} }}"#
    ));
    host.write(
        "worker.sh",
        r#"prompt=$(cat)
        step=$(echo "$prompt" | head -n 1 | cut -d '"' -f 2)
        echo "$step" >> log
        echo "$prompt" > "$step.prompt"
        [ ! -e "$step.sh" ] || . "./$step.sh"
        echo "answer of $step""#,
    );
    host
}

fn run_mission(host: &TestHost) -> Command {
    host.ramekin(["mission", "run", "m", "The task", "--no-stdin"])
}

fn resume(host: &TestHost) -> Command {
    host.ramekin(["mission", "resume"])
}

/// The unfinished runs, as `mission list` has them.
fn runs(host: &TestHost) -> serde_json::Value {
    let listing = host.ramekin(["mission", "list", "--json"]).run();
    listing.success().json()["runs"].take()
}
