use std::fmt::Write;

use crate::support::TestHost;

const FAMILY: &str = r#"
profile "aws" { env { AWS_PROFILE; AWS_REGION "us-west-2" } }
profile "work" { extends "aws"; agent "pi"; description "On Bedrock"; args "--provider" "x" }
profile "eu" { extends "work"; env { AWS_REGION "eu-west-1" } }
profile "old" { extends "aws"; agent "pi"; disabled #true }
profile "data" { extends "claude"; mounts { "~/nowhere" } }
profile "orphan" { extends "gone" }
profile "yin" { extends "yang" }
profile "yang" { extends "yin" }
profile "codex" { extends "codex"; description "Mine\u{1b}[2J" }
profile "eu"
"#;

#[test]
fn profiles_are_drawn_as_a_tree_with_reasons() {
    let host = TestHost::new()
        .user_config(FAMILY)
        .project_config(r#"profile "theirs" { agent "pi"; sudo #true }"#);
    insta::assert_snapshot!(host.ramekin(["profile", "list"]).run(), @r#"
    --- stdout
      PROFILE   AGENT     STATE                 DESCRIPTION
      aws       -         base, no agent
      ├ old     pi        disabled
      └ work    pi        ready                 On Bedrock
    *   └ eu    pi        ready                 On Bedrock
      claude    claude    ready
      └ data    claude    missing mount source
      codex     codex     ready                 Mine\u{1b}[2J
      gemini    gemini    ready
      opencode  opencode  ready
      orphan    -         broken ancestry
      pi        pi        ready
      theirs    pi        unapproved
      yang      -         broken ancestry
      └ yin     -         broken ancestry
    --- status 0
    "#);

    let listed = host.ramekin(["profile", "list", "--json"]).run().json();
    let named = |name: &str| {
        listed
            .as_array()
            .unwrap()
            .iter()
            .find(|row| row["name"] == name)
            .unwrap()
    };
    assert_eq!(named("eu")["extends"], "work");
    assert_eq!(named("eu")["default"], true);
    assert_eq!(named("old")["eligible"], false);
    assert_eq!(named("old")["reason"], "disabled");
    assert!(!host.store().exists());
}

#[test]
fn a_profile_is_shown_with_the_ancestor_of_each_value() {
    let host = TestHost::new()
        .user_config(FAMILY)
        .env("AWS_PROFILE", "private");
    insta::assert_snapshot!(host.ramekin(["profile", "show"]).run(), @r#"
    --- stdout
    eu → work → aws (~/.config/ramekin/config.kdl:4)
    ready

    SETTING      VALUE                     FROM
    agent        pi                        ~/.config/ramekin/config.kdl:3 (work)
    args         --provider                ~/.config/ramekin/config.kdl:3 (work)
    args         x                         ~/.config/ramekin/config.kdl:3 (work)
    description  On Bedrock                ~/.config/ramekin/config.kdl:3 (work)
    env          AWS_PROFILE (the host's)  ~/.config/ramekin/config.kdl:2 (aws)
    env          AWS_REGION=eu-west-1      ~/.config/ramekin/config.kdl:4 (eu), overrides ~/.config/ramekin/config.kdl:2 (aws)
    --- status 0
    "#);
    let typo = host.ramekin(["profile", "show", "wrok"]).run();
    typo.code(78).stderr_has("did you mean `work`?");
}

#[test]
fn five_hundred_profiles_in_chains_are_all_listed() {
    let mut config = String::new();
    for index in 0..500 {
        let parent = if index % 10 == 0 {
            "pi".into()
        } else {
            format!("p{}", index - 1)
        };
        writeln!(
            config,
            r#"profile "p{index}" {{ extends "{parent}"; env {{ V{index} "1" }} }}"#
        )
        .unwrap();
    }
    let output = TestHost::new()
        .user_config(config)
        .ramekin(["profile", "list"])
        .run();
    assert_eq!(output.success().stdout.matches("ready").count(), 505);
}

#[test]
fn roles_are_listed_and_shown_in_full() {
    let host = TestHost::new().user_config(
        r#"directive "brief" "Be brief."
        role "docs" { extends "curator"; prompt "Only docs."; directives "brief"; workspace "read-only" { writable "docs" } }
        role "bad" { directives "missing" }"#,
    );
    let listed = host.ramekin(["role", "list"]).run();
    listed
        .success()
        .stdout_has("└ docs")
        .stdout_has("read-only but for docs");
    listed.stdout_has("there is no directive `missing`");
    let curator = host
        .ramekin(["role", "show", "curator", "--json"])
        .run()
        .json();
    let shown = host.ramekin(["role", "show", "docs"]).run();
    shown.stdout_has(curator["prompt"][0].as_str().unwrap().trim());
    shown.stdout_has("Only docs.").stdout_has("- Be brief.");
}
