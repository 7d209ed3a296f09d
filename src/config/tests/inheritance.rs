use std::fmt::Write;

use proptest::prelude::*;

use super::*;
use crate::error::Kind;

/// Each entry's key, and the definition that it came from.
fn sources(merged: &Merged) -> Vec<String> {
    let one = |entry: &Entry| {
        let definition = entry.origin.definition.as_deref().unwrap_or("-");
        format!("{} {} from {definition}", entry.key.field, entry.key.name)
    };
    merged.entries().map(one).collect()
}

#[test]
fn scalars_replace_keys_merge_and_lists_and_args_accumulate() {
    let config = config(
        r#"
        profile "base" {
            agent "pi"; args "1"; image "old"; packages "git"
            env { A "a"; B "b" }; mounts { "/x" target="/t" }; network { deny "a.test" }
        }
        profile "child" {
            extends "base"; args "2"; image "new"; packages "jq"
            env { B "c" }; mounts { "/y" target="/t" }; network { deny "b.test" }
        }"#,
        "",
    );
    let child = profile(&config, "child");
    assert_eq!(child.args(), ["1", "2"]);
    assert_eq!(
        sources(&child),
        [
            "agent  from base",
            "args  from base",
            "packages git from base",
            "env A from base",
            "deny a.test from base",
            "args  from child",
            "image  from child",
            "packages jq from child",
            "env B from child",
            "mounts /t from child",
            "deny b.test from child",
        ]
    );
    let image = child.setting(child.scalar("image").unwrap(), ());
    assert_eq!(image.overrides[0].definition.as_deref(), Some("base"));
}

#[test]
fn inheritance_reaches_any_depth() {
    let mut text = String::from("profile \"p0\" { args \"0\" }\n");
    for level in 1..1200 {
        writeln!(
            text,
            r#"profile "p{level}" {{ extends "p{}"; args "{level}" }}"#,
            level - 1
        )
        .unwrap();
    }
    let expected: Vec<_> = (0..1200).map(|level| level.to_string()).collect();
    assert_eq!(profile(&config(&text, ""), "p1199").args(), expected);
}

#[test]
fn without_at_a_middle_level_holds_below_it_until_the_entry_is_stated_again() {
    let config = config(
        r#"
        profile "top" {
            args "x"; env { A; B; C }; mounts { "~/.aws"; "~/data" target="/data" }
            network { deny "a.test" }
        }
        profile "middle" {
            extends "top"
            without { args; env "A" "B"; mounts "~/.aws" "~/data"; network { deny "A.test" } }
        }
        profile "bottom" { extends "middle"; env { B } }"#,
        "",
    );
    assert_eq!(
        sources(&profile(&config, "bottom")),
        ["env C from top", "env B from bottom"]
    );
    assert_eq!(sources(&profile(&config, "top")).len(), 7);
}

#[test]
fn a_without_that_drops_nothing_is_pointed_out() {
    let config = config(
        r#"profile "a" { extends "pi"; without { mounts "~/.aw" } }"#,
        "",
    );
    let warnings = config.inherit(Family::Profile, "a").unwrap().warnings;
    assert_eq!(
        warnings[0].message,
        "`a` does not inherit `~/.aw`, so nothing is dropped"
    );
}

#[test]
fn a_redefinition_replaces_the_whole_profile() {
    let config = config(
        r#"profile "a" { agent "pi"; args "x" }"#,
        r#"profile "a" { agent "claude" }"#,
    );
    assert_eq!(sources(&profile(&config, "a")), ["agent  from a"]);
}

#[test]
fn its_own_name_means_the_lower_layers_definition() {
    let config = config(
        r#"profile "claude" { extends "claude"; args "user" }"#,
        r#"profile "claude" { extends "claude"; args "project" }"#,
    );
    let claude = profile(&config, "claude");
    assert_eq!(claude.agent(), Some("claude"));
    assert_eq!(claude.args(), ["user", "project"]);
}

#[test]
fn broken_ancestry_prints_the_chain_and_blocks_only_its_heirs() {
    let config = config(
        r#"
        profile "a" { extends "b" }; profile "b" { extends "c" }; profile "c" { extends "b" }
        profile "d" { extends "e" }; profile "e" { extends "claud" }
        profile "f" { extends "f" }"#,
        "",
    );
    for (name, ending) in [
        ("a", "inherits in a cycle: a → b → c → b"),
        ("d", "has a missing ancestor: d → e → claud"),
        ("f", "has a missing ancestor: f → f"),
    ] {
        let error = config.inherit(Family::Profile, name).unwrap_err();
        assert_eq!(error.kind, Kind::ProfileIneligible);
        assert!(error.message.ends_with(ending), "{error}");
    }
    assert_eq!(profile(&config, "pi").agent(), Some("pi"));
}

#[test]
fn changing_the_agent_needs_the_inherited_args_dropped() {
    let config = config(
        r#"
        profile "a" { agent "pi"; args "--provider" "x" }
        profile "b" { extends "a"; agent "claude" }
        profile "c" { extends "a"; agent "claude"; without { args } }"#,
        "",
    );
    let error = config.inherit(Family::Profile, "b").unwrap_err();
    assert!(error.message.contains("inherits arguments meant for pi"));
    assert_eq!(profile(&config, "c").agent(), Some("claude"));
}

#[test]
fn a_role_appends_its_text_and_keeps_its_parents_limits() {
    let config = config(
        r#"
        directive "brief" "Be brief."
        directive "cite-evidence" "Name the line."
        role "reviewer" {
            extends "reviewer"; prompt "Mind unsafe code."; directives "brief"
            without { directives "read-first" "mark-uncertainty" "lead-with-result" }
        }"#,
        "",
    );
    let role = config.role("reviewer").unwrap();
    assert!(role.read_only.is_some());
    let ending = "checked.\n\nMind unsafe code.\n\nFollow these directives:\n\n- Name the line.\n- Be brief.\n";
    assert!(role.text().ends_with(ending), "{}", role.text());
}

#[test]
fn an_agent_may_extend_its_own_name_but_not_go_round() {
    let config = config(
        r#"
        agent "pi" { extends "pi"; version "1.2.3" }
        agent "a" { extends "b" }; agent "b" { extends "a" }"#,
        "",
    );
    let pi = config.agent("pi").unwrap();
    assert_eq!(
        (&*pi.command[0], pi.version.as_deref()),
        ("pi", Some("1.2.3"))
    );
    assert!(
        config
            .agent("a")
            .unwrap_err()
            .message
            .ends_with("a → b → a")
    );
}

/// What one profile of a chain says about one of a few paths or hosts.
#[derive(Clone, Copy, Debug)]
enum Statement {
    Nothing,
    Mask,
    Mount,
    DropMount,
    Deny,
    Allow,
    DropDeny,
}

proptest! {
    #![proptest_config(crate::property::seeded(200))]

    #[test]
    fn a_mask_or_a_denial_is_lost_only_to_a_without_or_an_override(
        chain in {
            use Statement::*;
            let statement = prop::sample::select(vec![Nothing, Mask, Mount, DropMount, Deny, Allow, DropDeny]);
            prop::collection::vec(prop::array::uniform3(statement), 1..8)
        },
        first_in_project in 0..8_usize,
    ) {
        let mut files = [String::new(), String::new()];
        let (mut masked, mut denied) = ([false; 3], [false; 3]);
        for (level, statements) in chain.iter().enumerate() {
            let file = &mut files[usize::from(level >= first_in_project)];
            let parent = level.checked_sub(1).map_or("pi".into(), |above| format!("p{above}"));
            writeln!(file, r#"profile "p{level}" {{ extends "{parent}""#)?;
            for (n, statement) in statements.iter().enumerate() {
                match statement {
                    Statement::Nothing => {}
                    Statement::Mask => writeln!(file, r#"mounts {{ "/dev/null" target="./f{n}" }}"#)?,
                    Statement::Mount => writeln!(file, r#"mounts {{ "f{n}" }}"#)?,
                    Statement::DropMount => writeln!(file, r#"without {{ mounts "f{n}/" }}"#)?,
                    Statement::Deny => writeln!(file, r#"network {{ deny "h{n}.test" }}"#)?,
                    Statement::Allow => writeln!(file, r#"network {{ allow "h{n}.test" }}"#)?,
                    Statement::DropDeny => writeln!(file, r#"without {{ deny "h{n}.test" }}"#)?,
                }
                match statement {
                    Statement::Mask => masked[n] = true,
                    Statement::Mount | Statement::DropMount => masked[n] = false,
                    Statement::Deny => denied[n] = true,
                    Statement::DropDeny => denied[n] = false,
                    Statement::Nothing | Statement::Allow => {}
                }
            }
            file.push_str("}\n");
        }
        let config = config(&files[0], &files[1]);
        let youngest = profile(&config, &format!("p{}", chain.len() - 1));
        let has = |item: Item| youngest.entries().any(|entry| entry.item == item);
        for n in 0..3 {
            prop_assert_eq!(has(Item::Mask(format!("/app/f{n}").into())), masked[n]);
            prop_assert_eq!(has(Item::Deny(format!("h{n}.test").parse()?)), denied[n]);
        }
    }
}
