//! Changing config from flags.

use super::CONFIG;
use crate::support::{Output, TestHost};

fn run(host: &TestHost, line: &str) -> Output {
    host.shell(&format!("ramekin {line}")).run()
}

#[test]
fn only_what_was_answered_is_written() {
    let host = TestHost::new();
    run(&host, "profile new mine --agent claude").success();
    run(
        &host,
        r#"role new docs --extends curator --writable docs,README.md --prompt 'Say "hi" \ $x'"#,
    )
    .success();
    insta::assert_snapshot!(host.read(CONFIG), @r#"
    profile "mine" {
        agent "claude"
    }

    role "docs" {
        extends "curator"
        prompt "Say \"hi\" \\ $x"
        workspace "read-only" {
            writable "docs" "README.md"
        }
    }
    "#);
}

#[test]
fn an_edit_keeps_the_file_as_it_was_saved() {
    let host = TestHost::new();
    let before = "\u{feff}// v1\r\nsudo\ttrue\r\nprofile /* now */ \"pi\" // mine\r\n// no newline";
    let real = host.write("~/dotfiles/ramekin.kdl", before);
    host.symlink(&real, CONFIG);
    run(
        &host,
        "profile new x --agent codex --provider local --model m --use",
    )
    .success();
    let after = host.read(&real);
    assert!(
        after.starts_with(&before.replace("\"pi\"", "\"x\"")),
        "{after}"
    );
    assert!(!after.replace("\r\n", "").contains('\n'));
    assert!(host.path(CONFIG).is_symlink());
    assert_eq!(
        run(&host, "config --json").json()["profile"]["agent"],
        "codex"
    );
}

#[test]
fn use_changes_the_selection_in_whichever_file_has_it() {
    let host = TestHost::new().project_config("profile \"pi\"\n");
    host.write("~/.config/ramekin/z.kdl", "profile codex\n");
    run(&host, "profile use claude")
        .success()
        .stderr_has("this project selects `pi`");
    assert_eq!(host.read("~/.config/ramekin/z.kdl"), "profile \"claude\"\n");
    assert!(!host.exists(CONFIG));
    run(&host, "profile use gemini --project").success();
    assert_eq!(host.read(".ramekin/config.kdl"), "profile \"gemini\"\n");
}

#[test]
fn bad_answers_fail_at_once_and_write_nothing() {
    let before =
        "profile \"mine\" { agent \"pi\"; args \"-x\" }\nprofile \"off\" { disabled #true }\n";
    let host = TestHost::new()
        .user_config(before)
        .project_config(r#"profile "theirs" { agent "pi" }"#);
    for (line, status, message) in [
        ("profile new", 2, "NAME is needed"),
        ("profile new x", 2, "`--agent` is needed"),
        ("profile use", 2, "no terminal"),
        ("role new x", 2, "`--prompt` or `--extends` is needed"),
        ("profile new mine --agent pi", 1, "already exists"),
        ("profile new x --agent cluade", 78, "did you mean `claude`?"),
        (
            "profile new x --agent pi -r reviwer",
            78,
            "did you mean `reviewer`?",
        ),
        (
            "profile new x --extends mine --agent claude",
            78,
            "inherits arguments",
        ),
        ("profile new x --extends theirs", 78, "no profile `theirs`"),
        (
            "profile new x --agent pi --env 'A B=c'",
            78,
            "name of a variable",
        ),
        (
            "profile new x --agent pi --url https://a.test",
            2,
            "--provider endpoint",
        ),
        (
            "profile new x --agent codex --provider vertex",
            2,
            "does not know how",
        ),
        (
            "profile new x --agent pi --provider local",
            2,
            "`--model` is needed",
        ),
        (
            "profile new x --agent claude --provider endpoint --url a.test",
            2,
            "write it in full",
        ),
        (
            "profile new x --agent claude --provider endpoint --url http://a.test --key-variable K",
            2,
            "over TLS",
        ),
        (
            "profile new x --agent claude --provider endpoint --url https://a.test --key-variable sk-1",
            2,
            "not the key",
        ),
        ("profile use off", 78, "disabled"),
        ("profile use theirs", 78, "--project"),
        ("role new auto --prompt x", 78, "cannot be called `auto`"),
        (
            "role new x --prompt x --directives nope",
            78,
            "no directive `nope`",
        ),
        (
            "role new x --prompt x --writable ../up",
            78,
            "not a path inside",
        ),
    ] {
        run(&host, line).code(status).stderr_has(message);
        assert_eq!(host.read(CONFIG), before, "{line}");
    }
}

#[test]
fn a_broken_full_or_read_only_file_is_left_alone() {
    let nearly_full = format!("//{}\n", "x".repeat(65_520));
    for (text, mode, message) in [
        ("env {", "644", "never closed"),
        (&*nearly_full, "644", "64 KiB"),
        ("", "444", "read-only"),
    ] {
        let host = TestHost::new().user_config(text);
        host.shell(&format!("chmod {mode} {CONFIG}"))
            .run()
            .success();
        run(&host, "profile new x --agent pi")
            .failure()
            .stderr_has(message);
        assert_eq!(host.read(CONFIG), text);
    }
}

#[test]
fn commands_that_edit_one_file_at_once_lose_nothing() {
    let host = TestHost::new().user_config("// mine\n");
    let lines = (0..8).flat_map(|index| {
        [
            format!("ramekin profile new p{index} --agent pi"),
            format!("ramekin role new r{index} --prompt x"),
            "ramekin profile use claude".into(),
        ]
    });
    let running: Vec<_> = lines.map(|line| host.shell(&line).spawn()).collect();
    for process in running {
        process.wait().success();
    }
    let text = host.read(CONFIG);
    assert!(text.starts_with("// mine\n"));
    assert_eq!(text.matches("profile \"p").count(), 8);
    assert_eq!(text.matches("role \"r").count(), 8);
    assert_eq!(text.matches("profile \"claude\"").count(), 1);
}
