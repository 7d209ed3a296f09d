use super::*;

#[track_caller]
fn items(text: &str) -> Vec<Item> {
    let config = config(text, "");
    config.settings().map(|entry| entry.item.clone()).collect()
}

#[track_caller]
fn complaint(text: &str) -> String {
    let error = read(text, "").1.first().expect_err(text);
    assert!(error.hint.is_some(), "no fix for {text:?}");
    error.to_string()
}

#[test]
fn args_keep_their_order_and_several_nodes_concatenate() {
    let config = config(
        r#"profile "a" { args "--provider" "amazon-bedrock"; args "-v" "-v" }"#,
        "",
    );
    assert_eq!(
        profile(&config, "a").args(),
        ["--provider", "amazon-bedrock", "-v", "-v"]
    );
}

#[test]
fn args_take_only_strings() {
    for (node, message) in [
        ("args 42", "expected a string, not `42`"),
        (r#"args model="x""#, "`args` takes no properties"),
        (r#"args "x" { "y" }"#, "`args` takes no block"),
        (
            r#"args "\u{0}""#,
            "a NUL character cannot be passed to a program",
        ),
    ] {
        let text = format!("profile \"a\" {{\n\n{node}\n}}");
        assert_eq!(complaint(&text), format!("user.kdl:3: {message}"));
    }
}

#[test]
fn each_agent_has_a_profile_with_no_args() {
    let config = config(r#"agent "helper" { command "helper" }"#, "");
    for name in Agent::BUILT_IN.into_iter().chain(["helper"]) {
        let profile = profile(&config, name);
        assert_eq!((profile.agent(), profile.args()), (Some(name), vec![]));
    }
}

#[test]
fn env_values_arrive_as_typed() {
    let values = items(r#"env { A 3000; B 0755; C 1.10; D #true; E ""; F }"#);
    let values = values.iter().map(|item| match item {
        Item::Env(variable) => variable.value.as_deref(),
        other => panic!("{other:?}"),
    });
    let expected = [
        Some("3000"),
        Some("0755"),
        Some("1.10"),
        Some("true"),
        Some(""),
        None,
    ];
    assert_eq!(values.collect::<Vec<_>>(), expected);
}

#[test]
fn sources_start_on_the_host_and_targets_in_the_container() {
    for (written, source, target) in [
        (r#""~/.aws/""#, "/home/a/.aws", "/root/.aws"),
        (r#""./data""#, "/app/data", "/app/data"),
        (r#""../lib""#, "/app/../lib", "/lib"),
        (r#""/opt/x" target="~/x""#, "/opt/x", "/root/x"),
        (r#""/opt/x" target="a/../b""#, "/opt/x", "/app/b"),
    ] {
        let rule = MountRule {
            source: source.into(),
            target: target.into(),
            writable: false,
        };
        assert_eq!(
            items(&format!("mounts {{ {written} }}")),
            [Item::Mount(rule)]
        );
    }
}

#[test]
fn memory_counts_in_powers_of_two_however_it_is_spelled() {
    for size in [
        "\"8g\"",
        "\"8G\"",
        "\"8GB\"",
        "\"8 GiB\"",
        "\"8192m\"",
        "8589934592",
    ] {
        assert_eq!(
            items(&format!("limits memory={size}")),
            [Item::Memory(8 << 30)],
            "{size}"
        );
    }
}

#[test]
fn what_could_be_misread_is_refused() {
    for (text, message) in [
        ("enviroment { A }", "unknown node `enviroment`"),
        (
            r#"mounts { "a" writeable=#true }"#,
            "unknown property `writeable`",
        ),
        (
            r#"mounts { "a" writable=#true writable=#false }"#,
            "`writable` is given twice",
        ),
        (r#"mounts { "a" writable="false" }"#, "expected a boolean"),
        (r#"mounts { "a" "/b" }"#, "a mount has one source"),
        (r#"mounts { "/dev/null" }"#, "does not say what it hides"),
        (
            r#"mounts { "/dev/null" target="$HOME/.ssh" }"#,
            "do not expand variables",
        ),
        (r#"mounts { "~bob/x" }"#, "only for your own home"),
        (r#"mounts "a""#, "go in a block"),
        (r#"env { A "1" B "2" }"#, "`A` takes one value"),
        (r#"env { "A=b" }"#, "cannot be the name of a variable"),
        ("env { A #null }", "expected a string"),
        (
            r#"packages "git; curl x | sh""#,
            "cannot be the name of a package",
        ),
        (
            r#"packages "--allow-unauthenticated""#,
            "cannot be the name of a package",
        ),
        (r#"image "x\nRUN y""#, "cannot be the name of an image"),
        (
            r#"services { "../x" image="y" }"#,
            "cannot be the name of an agent or a service",
        ),
        ("services { db }", "has no image"),
        ("limits memory=8", "not a limit for `memory`"),
        ("limits pids=-1", "not a limit for `pids`"),
        ("limits cpus=0", "not a limit for `cpus`"),
        (r#"allow "a.test""#, "belongs in `network`"),
        (r#"agent "claude""#, "belongs in a profile"),
        (r#"role "r" { env { A } }"#, "narrows and never grants"),
        (
            r#"role "r" { workspace "read-only" { writable "../x" } }"#,
            "not a path inside",
        ),
        (r#"role "auto" {}"#, "cannot be called `auto`"),
        (
            r#"profile "a" { extends "b"; extends "c" }"#,
            "names one parent",
        ),
        (r#"mission "m" {}"#, "has no steps"),
        (
            r#"mission "m" { step "a"; step "a" }"#,
            "two steps are called `a`",
        ),
    ] {
        let complaint = complaint(text);
        assert!(complaint.contains(message), "{text}: {complaint}");
    }
}

#[test]
fn a_key_stands_once_in_a_layer_but_a_list_may_repeat() {
    for text in [
        "env { A }\nenv { A \"1\" }",
        "mounts { \"a\" }\nmounts { \"/dev/null\" target=\"./a/\" }",
        "sudo #true\nsudo #true",
        "ports \"80:1\"\nports \"80:2\"",
        "profile \"pi\"\nprofile \"claude\"",
        "role \"a\" {}\nrole \"a\" {}",
    ] {
        let error = read(text, "").1.first().expect_err(text);
        let lines: Vec<_> = error.excerpts.iter().map(|excerpt| excerpt.line).collect();
        assert_eq!(lines, [2, 1], "{text}");
    }
    config("packages \"git\"\npackages \"git\"", "");
}

#[test]
fn every_mistake_in_a_file_is_found() {
    let text = "env { A 'x'; 1B }\nsudoo\nprofile \"a\" {\n args 1\n mounts { \"x\" ro=#true }\n}";
    let errors = read(text, "").1.errors;
    let lines: Vec<_> = errors.iter().map(|error| error.excerpts[0].line).collect();
    assert_eq!(lines, [1, 1, 2, 4, 5]);
}

#[test]
fn built_in_roles_are_short_and_use_every_built_in_directive() {
    let config = config("", "");
    let mut used = std::collections::BTreeSet::new();
    for name in config.names(Family::Role) {
        let role = config.role(name).unwrap();
        let words = role.prompt.concat().split_whitespace().count();
        assert!((120..=180).contains(&words), "{name} has {words} words");
        let read_only = ["planner", "researcher", "reviewer"].contains(&name);
        assert_eq!(role.read_only.is_some(), read_only, "{name}");
        used.extend(role.directives.into_iter().map(|(name, _)| name));
    }
    assert!(used.iter().eq(config.directives().keys()));
    for step in config
        .missions()
        .values()
        .flat_map(|mission| &mission.steps)
    {
        config.role(step.role.as_ref().unwrap()).unwrap();
    }
}
