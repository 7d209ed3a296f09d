//! The interviews and the picker, on a terminal.

use super::CONFIG;
use crate::support::{Terminal, TestHost, key};

const BROKEN: &str = "profile \"old\" { agent \"pi\"; disabled #true }\nprofile \"old\"\n";

#[track_caller]
fn answer(terminal: &mut Terminal, answers: &[(&str, &str)]) {
    for (question, answer) in answers {
        terminal.wait_for(question).send_line(answer);
    }
}

#[test]
fn profile_new_asks_for_each_thing_and_again_after_a_mistake() {
    let host = TestHost::new();
    let mut terminal = host.ramekin(["profile", "new"]).terminal();
    answer(
        &mut terminal,
        &[
            ("Name:", "-bad"),
            ("cannot be the name", "work"),
            ("Agent:", "pi"),
            ("Provider:", "bed"),
            ("AWS profile", "dev"),
            ("AWS region", ""),
            ("Model", ""),
            ("Role:", ""),
            ("Description", "At work"),
            ("Make it the default", key::DOWN),
        ],
    );
    terminal.exits_with(0).assert_restored();
    insta::assert_snapshot!(host.read(CONFIG), @r#"
    profile "work" {
        description "At work"
        agent "pi"
        args "--provider" "amazon-bedrock"
        env {
            AWS_PROFILE "dev"
        }
        secrets {
            aws
        }
    }

    profile "work"
    "#);
}

#[test]
fn role_new_asks_for_each_thing() {
    let host = TestHost::new();
    let mut terminal = host.ramekin(["role", "new", "docs"]).terminal();
    answer(
        &mut terminal,
        &[
            ("Inherit from:", "cur"),
            ("Description", ""),
            ("What the agent is told", "Écris en français."),
            ("Directives", "nope"),
            ("no directive `nope`", ""),
            ("Workspace:", "read"),
            ("stay writable", "docs, my notes"),
            ("Keywords", "manual"),
            ("Verbs", ""),
            ("Files", ""),
        ],
    );
    terminal.exits_with(0).assert_restored();
    insta::assert_snapshot!(host.read(CONFIG), @r#"
    role "docs" {
        extends "curator"
        prompt "Écris en français."
        workspace "read-only" {
            writable "docs" "my notes"
        }
        match {
            keywords "manual"
        }
    }
    "#);
}

#[test]
fn defaults_skips_the_optional_questions() {
    let host = TestHost::new();
    let mut terminal = host
        .ramekin(["profile", "new", "x", "--defaults"])
        .terminal();
    terminal.wait_for("Agent:").send_line("codex").exits_with(0);
    assert_eq!(
        host.read(CONFIG),
        "profile \"x\" {\n    agent \"codex\"\n}\n"
    );
}

#[test]
fn ctrl_c_restores_the_terminal_and_writes_nothing() {
    let host = TestHost::new();
    for (line, question, keys) in [
        ("profile new", "Name:", "half\x03"),
        ("profile new x", "Agent:", "cl\x03"),
        (
            "profile new x --agent pi --provider bedrock",
            "AWS profile",
            key::CTRL_D,
        ),
        ("role new x --extends planner", "Description", key::CTRL_C),
        ("profile use", "Default profile:", key::CTRL_C),
        ("profile use", "Default profile:", key::ESCAPE),
    ] {
        let mut terminal = host.ramekin(line.split(' ')).terminal();
        terminal
            .wait_for(question)
            .send(keys)
            .exits_with(130)
            .assert_restored();
        assert!(!host.exists(CONFIG), "{line}");
    }
}

#[test]
fn the_picker_shows_a_broken_choice_and_will_not_take_it() {
    let host = TestHost::new().user_config(BROKEN);
    let mut terminal = host.ramekin(["profile", "use"]).terminal_sized(8, 60);
    terminal.wait_for("default, unavailable: disabled");
    terminal
        .send_line("old")
        .send("\x7f\x7f\x7f")
        .wait_for("> claude");
    terminal
        .send_line(key::DOWN)
        .exits_with(0)
        .assert_restored();
    assert!(host.read(CONFIG).ends_with("profile \"codex\"\n"));
}

#[test]
#[ignore = "needs an engine"]
fn a_launch_opens_the_picker_when_the_saved_choice_is_broken() {
    let config = format!("{BROKEN}agent \"stand-in\" {{ command \"sh\" }}\n");
    let host = TestHost::new().user_config(&config);
    host.session("echo ran")
        .run()
        .code(78)
        .stderr_has("disabled");
    let mut terminal = host.session("echo ran-$((6*7))").terminal();
    terminal
        .wait_for("unavailable: disabled")
        .send_line("stand");
    terminal.wait_for("ran-42").exits_with(0).assert_restored();
    assert_eq!(host.read(CONFIG), config);
}
