//! `role match`. The `.tsv` files hold model-labelled tasks: a role or `-`, a tab, and the task.

use crate::support::TestHost;

fn best(host: &TestHost, task: &str) -> String {
    let answer = host.ramekin(["role", "match", "--json", task]).run().json();
    let role = answer[0]["role"].as_str();
    assert!(role.is_some() || answer["error"]["kind"] == "no-match");
    role.unwrap_or("-").into()
}

/// How many tasks get their label, and how many there are.
fn score(labelled: &str) -> (usize, usize) {
    let host = TestHost::new();
    let tasks = labelled.lines().map(|line| line.split_once('\t').unwrap());
    let right = tasks.filter(|(label, task)| {
        let found = best(&host, task);
        if found != *label {
            println!("{found}, not {label}: {task}");
        }
        found == *label
    });
    (right.count(), labelled.lines().count())
}

#[test]
fn the_labelled_tasks_score_as_documented() {
    let (right, total) = score(include_str!("tasks.tsv"));
    let claim = format!("{right} of {total}");
    assert!(
        include_str!("../../docs/roles.md").contains(&claim),
        "{claim}"
    );
}

#[test]
fn a_word_in_a_path_does_not_count() {
    let host = TestHost::new();
    for path in [
        "src/review/plan.rs",
        "design.md",
        "`docs/review`",
        "review/",
        "./plan",
        "plan_review()",
        r"docs\review",
    ] {
        assert_eq!(best(&host, path), "-", "{path}");
        assert_eq!(
            best(&host, &format!("In {path}, fix it")),
            "implementer",
            "{path}"
        );
    }
}

#[test]
fn nonsense_gets_no_match() {
    for task in ["flurble the wug", "", "🙂 !!!"] {
        let output = TestHost::new().ramekin(["role", "match", task]).run();
        output.code(78).stdout_is("").stderr_has("no match");
    }
}

#[test]
fn a_child_wins_only_with_evidence_of_its_own() {
    let host = TestHost::new().user_config(
        r#"role "a-rust-dev" { extends "implementer"; match { files "Cargo.toml" } }
        role "a-twin" { extends "implementer" }"#,
    );
    assert_eq!(best(&host, "Fix the crash"), "implementer");
    host.write("crates/core/Cargo.toml", "");
    assert_eq!(best(&host, "flurble"), "-");
    insta::assert_snapshot!(host.ramekin(["role", "match", "fixing", "crashes"]).run(), @"
    --- stdout
    ROLE         SCORE  WHY
    a-rust-dev   9      verb `fix`, keyword `crash`, file `Cargo.toml`
    implementer  7      verb `fix`, keyword `crash`
    a-twin       7      verb `fix`, keyword `crash`
    --- status 0
    ");
}

#[test]
#[ignore = "needs an engine"]
fn auto_gives_the_session_the_matched_role() {
    let host = TestHost::new().stand_in();
    let script = "echo review the diff; touch new 2>/dev/null || echo read-only";
    let answer = host
        .ramekin(["ask", "-r", "auto", "--json", script])
        .run()
        .json();
    assert_eq!(answer["role"], "reviewer");
    assert!(answer["answer"].as_str().unwrap().contains("read-only"));
    host.ramekin(["ask", "-r", "auto", "true"])
        .run()
        .code(78)
        .stderr_has("no match");
}
