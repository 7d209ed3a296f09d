//! Agents that only a user's file defines.

use super::table::{ANSWER, PI};
use crate::support::{Model, TestHost};

#[test]
#[ignore = "needs an engine"]
fn an_agent_from_a_users_file_runs_with_its_prompt_config_and_headless_mode() {
    let host = TestHost::new().user_config(
        r#"agent "helper" {
            command "sh" "helper.sh"
            prompt-flag "--system-file"
            headless "--print"
            directory "~/.helper" { config "rules" }
        }"#,
    );
    host.write("~/.helper/rules", "my rules\n");
    host.write(
        "helper.sh",
        r#"case $1 in
            --print) tr a-z A-Z ;;
            --system-file) head -1 "$2"; cat ~/.helper/rules; echo "$3" ;;
        esac"#,
    );
    let output = host.ramekin(["-p", "helper", "--", "last"]).run();
    output
        .success()
        .stdout_is("# Your environment\nmy rules\nlast\n");
    host.ramekin(["-p", "helper", "ask", "shout"])
        .run()
        .success()
        .stdout_has("SHOUT");
}

#[test]
#[ignore = "needs an engine"]
fn a_definition_adds_to_the_built_in_of_its_name() {
    let scene = PI.scene(Model::answering(ANSWER));
    let definition =
        r#"agent "pi" { extends "pi"; flags "--append-system-prompt" "Mention sloes." }"#;
    scene.host.write("~/.config/ramekin/pi.kdl", definition);
    scene
        .host
        .ramekin(["--", "--print", "an errand"])
        .run()
        .success()
        .stdout_has(ANSWER);
    assert!(scene.last_turn().mentions("sloes"));
}

#[test]
fn a_pinned_version_has_an_image_of_its_own() {
    let host = TestHost::new();
    let image = || host.ramekin(["config", "--json"]).run().success().json()["image"].clone();
    let latest = image();
    host.write(
        "~/.config/ramekin/pi.kdl",
        r#"agent "pi" { extends "pi"; version "1.0.0" }"#,
    );
    assert_ne!(image(), latest);
}
