use serde_json::json;

use super::{column, find, plan};
use crate::support::TestHost;

#[test]
fn with_no_config_pi_runs_and_each_agent_has_a_profile() {
    let host = TestHost::new();
    assert_eq!(plan(&host, &[])["command"][0], "pi");
    let before_the_command = host.ramekin(["-p", "claude", "config", "--json"]).run();
    assert_eq!(before_the_command.json()["profile"]["agent"], "claude");
}

#[test]
fn the_command_line_selects_over_the_project_over_the_user() {
    let host = TestHost::new().user_config(r#"profile "claude""#);
    assert_eq!(plan(&host, &[])["profile"]["name"], "claude");
    let host = host.project_config(r#"profile "codex""#);
    let profile = &plan(&host, &[])["profile"];
    assert_eq!(
        (&profile["name"], &profile["origin"]["layer"]),
        (&json!("codex"), &json!("project"))
    );
    assert_eq!(plan(&host, &["-p", "gemini"])["profile"]["name"], "gemini");
}

#[test]
fn a_higher_layer_wins_and_remembers_what_it_overrode() {
    let host = TestHost::new()
        .user_config("profile \"pi\" { extends \"pi\"; env { A \"1\"; B \"1\"; C \"1\" } }\nenv { A \"2\"; B \"2\" }")
        .project_config("\n\nenv { A \"3\" }");
    let env = &plan(&host, &[])["env"];
    for (name, value, layer, line, overridden) in [
        ("A", "3", "project", 3, &["profile", "user"][..]),
        ("B", "2", "user", 2, &["profile"]),
        ("C", "1", "profile", 1, &[]),
    ] {
        let variable = find(env, "name", name);
        assert_eq!(variable["value"], value);
        assert_eq!(variable["origin"]["layer"], layer);
        assert_eq!(variable["origin"]["line"], line);
        assert_eq!(
            column(&variable["overrides"], "layer", |_| true),
            overridden
        );
    }
}

#[test]
fn lists_accumulate_across_layers() {
    let host = TestHost::new()
        .user_config(r#"packages "ruby"; network { deny "a.test" }"#)
        .project_config(r#"packages "jq" "ruby"; network { deny "b.test" }"#);
    let plan = plan(&host, &[]);
    assert_eq!(
        column(&plan["image"]["packages"], "name", |_| true),
        ["jq", "ruby"]
    );
    let stated = |rule: &serde_json::Value| rule["origin"]["layer"] != "built-in";
    assert_eq!(
        column(&plan["network"]["deny"], "host", stated),
        ["a.test", "b.test"]
    );
}

#[test]
fn the_command_ends_with_the_profiles_args_and_then_the_runs() {
    let host = TestHost::new().user_config(
        r#"agent "helper" { command "helper" "--yes"; prompt-flag "--system-file" }
           profile "mine" { agent "helper"; args "--model" "a" }"#,
    );
    assert_eq!(
        plan(&host, &["-p", "mine", "--", "--model", "b"])["command"],
        json!([
            "helper",
            "--yes",
            "--system-file",
            "/run/ramekin/prompt.md",
            "--model",
            "a",
            "--model",
            "b"
        ])
    );
}

#[test]
fn a_profile_that_cannot_run_is_an_error_and_nothing_else_is_chosen() {
    let host = TestHost::new().user_config(
        r#"profile "off" { agent "pi"; disabled #true }
           profile "heir" { extends "off" }
           profile "on" { extends "off"; disabled #false }
           profile "base" { env { A "1" } }
           profile "orphan" { extends "gone" }
           profile "lost" { agent "pi"; mounts { "~/gone" } }
           profile "miscast" { agent "pi"; role "reveiwer" }
           profile "nameless" { agent "clade" }"#,
    );
    for (name, kind, words) in [
        ("claud", "profile-not-found", "did you mean `claude`?"),
        ("off", "profile-ineligible", "is disabled"),
        ("heir", "profile-ineligible", "is disabled"),
        ("base", "profile-ineligible", "has no agent"),
        ("orphan", "profile-ineligible", "orphan → gone"),
        ("lost", "profile-ineligible", "[HOME]/gone does not exist"),
        ("miscast", "role-not-found", "did you mean `reviewer`?"),
        ("nameless", "config-invalid", "did you mean `claude`?"),
    ] {
        let output = host.ramekin(["config", "--json", "-p", name]).run();
        assert_eq!(
            output.code(78).stderr_has(words).json()["error"]["kind"],
            kind,
            "{name}"
        );
    }
    assert_eq!(
        plan(&host, &["-p", "on"])["profile"]["extends"],
        json!(["off"])
    );
}

#[test]
fn no_role_applies_unasked_and_the_command_line_beats_the_profile() {
    let host = TestHost::new().user_config(r#"profile "second" { extends "pi"; role "reviewer" }"#);
    let role_and_access = |args| {
        let plan = plan(&host, args);
        let workspace = find(&plan["mounts"], "target", "[WORKSPACE]");
        json!([plan["role"]["name"], workspace["writable"]])
    };
    assert_eq!(role_and_access(&[]), json!([null, true]));
    assert_eq!(
        role_and_access(&["-p", "second"]),
        json!(["reviewer", false])
    );
    assert_eq!(
        role_and_access(&["-p", "second", "-r", "curator"]),
        json!(["curator", true])
    );
}
