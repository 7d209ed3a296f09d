//! Text goes through real Compose and arrives unchanged.

use std::ffi::OsStr;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;

use crate::support::{TestHost, seeded};

/// Each means something to YAML, to Compose or to a shell.
const TRAPS: &[&str] = &[
    "",
    " ",
    "$",
    "$$",
    "${HOME}",
    "ab$Cd-ef",
    "${",
    "${A:?}",
    "$(id)",
    "`id`",
    "\\",
    "\\n",
    "'",
    "\"",
    "2024-01-01",
    "2001-12-14T21:59:43Z",
    "1_000",
    "0755",
    "0o17",
    "0x1F",
    "0b1",
    "1.10",
    "1e3",
    ".inf",
    "12:30",
    "~",
    "null",
    "true",
    "no",
    "on",
    "=",
    "<<",
    "a=b",
    "a: b",
    "- a",
    "--",
    "---",
    "#a",
    " #a",
    "*a",
    "&a",
    "!reset",
    "|",
    ">",
    "%",
    "{}",
    "[a]",
    "a,b",
    "a:ro",
    "\n",
    "a\n",
    "\r\n",
    "\t",
    "\u{1b}[31m",
    "\u{7f}",
    "\u{85}",
    "\u{2028}",
    "\u{feff}",
    "é",
    "日本語",
    "🍮",
];

#[derive(Debug)]
struct Case {
    workspace: String,
    profile_args: Vec<String>,
    trailing_args: Vec<String>,
    values: Vec<String>,
    host_values: Vec<String>,
    mount_names: Vec<String>,
}

fn text() -> impl Strategy<Value = String> {
    let piece = prop_oneof![3 => select(TRAPS).prop_map(str::to_owned), 1 => "[^\0]{1,6}"];
    prop::collection::vec(piece, 1..4).prop_map(|pieces| pieces.concat())
}

fn case() -> impl Strategy<Value = Case> {
    let texts = || prop::collection::vec(text(), 0..20);
    let name = || text().prop_map(|text| text.replace('/', ""));
    let names = prop::collection::vec(name(), 0..4);
    (name(), texts(), texts(), texts(), texts(), names).prop_map(
        |(workspace, profile_args, trailing_args, values, host_values, mount_names)| Case {
            workspace,
            profile_args,
            trailing_args,
            values,
            host_values,
            mount_names,
        },
    )
}

fn kdl(text: &str) -> String {
    let escape = |c: char| match c {
        ' ' | '#'..='[' | ']'..='~' => c.to_string(),
        _ => c.escape_unicode().to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// Has the agent print all that the case gave it, and compares.
fn round_trip(host: TestHost, case: &Case) {
    let mut host = host
        .stand_in()
        .workspace_named(format!("w{}", case.workspace));
    let mut script = String::from(r#"printf '%s\0' "$PWD" "$@""#);
    let mut expected = vec![host.workspace().to_str().unwrap().to_owned()];
    expected.extend(case.profile_args.iter().chain(&case.trailing_args).cloned());
    let mut config = String::new();
    for (index, value) in case.values.iter().enumerate() {
        writeln!(config, "env {{ SET{index} {}; }}", kdl(value)).unwrap();
        write!(script, r#" "${{SET{index}?}}""#).unwrap();
        expected.push(value.clone());
    }
    for (index, value) in case.host_values.iter().enumerate() {
        host = host.env(&format!("HOST{index}"), value);
        writeln!(config, "env {{ HOST{index}; }}").unwrap();
        write!(script, r#" "${{HOST{index}?}}""#).unwrap();
        expected.push(value.clone());
    }
    for (index, name) in case.mount_names.iter().enumerate() {
        let source = host.write(format!("~/{index}{name}"), format!("{index}\0"));
        let target = format!("/mnt/{index}/m{name}");
        let (source, quoted) = (kdl(source.to_str().unwrap()), kdl(&target));
        writeln!(config, "mounts {{ {source} target={quoted}; }}").unwrap();
        write!(
            script,
            r"; printf '%s\0' /mnt/{index}/*; cat /mnt/{index}/*"
        )
        .unwrap();
        expected.extend([target, index.to_string()]);
    }
    let args: Vec<_> = case.profile_args.iter().map(|arg| kdl(arg)).collect();
    let (script, args) = (kdl(&script), args.join(" "));
    writeln!(
        config,
        r#"profile "p" {{ agent "stand-in"; args "-c" {script} "sh" {args}; }}"#
    )
    .unwrap();

    let host = host.user_config(config);
    let output = host
        .ramekin(["-p", "p", "--"])
        .args(&case.trailing_args)
        .run();
    let printed = output.success().raw_text();
    assert_eq!(printed.split_terminator('\0').collect::<Vec<_>>(), expected);
}

fn everything_round_trips(host: fn() -> TestHost) {
    let traps = || {
        TRAPS
            .iter()
            .map(|&trap| trap.to_owned())
            .collect::<Vec<_>>()
    };
    let every_trap = Case {
        workspace: "$HOME".into(),
        profile_args: traps(),
        trailing_args: traps(),
        values: traps(),
        host_values: traps(),
        mount_names: traps(),
    };
    round_trip(host(), &every_trap);
    let result = TestRunner::new(seeded(8)).run(&case(), |case| {
        round_trip(host(), &case);
        Ok(())
    });
    result.unwrap();
}

#[test]
#[ignore = "needs an engine"]
fn args_values_and_paths_arrive_unchanged() {
    everything_round_trips(TestHost::new);
}

#[test]
#[ignore = "needs an engine"]
fn args_values_and_paths_arrive_unchanged_through_the_oldest_compose() {
    everything_round_trips(|| TestHost::new().old_compose());
}

#[test]
#[ignore = "needs an engine"]
fn a_host_value_that_is_not_utf8_is_never_altered() {
    let host = TestHost::new().stand_in().user_config("env { LATIN; }");
    let output = host
        .session(r#"printf %s "$LATIN""#)
        .env("LATIN", OsStr::from_bytes(b"caf\xe9"))
        .run();
    // The Engine API speaks JSON, which cannot hold it.
    output.failure().stdout_is("").stderr_has("LATIN");
}

#[test]
#[ignore = "needs an engine"]
fn a_dotenv_file_and_compose_variables_do_not_steer_the_launch() {
    let host = TestHost::new()
        .stand_in()
        .user_config("env { UNSET_ON_HOST; }");
    let dotenv = "HASH=\"$2y$10$abc\"\nUNSET_ON_HOST=planted\nCOMPOSE_FILE=missing.yml\n";
    for directory in [".", "sub"] {
        host.write(format!("{directory}/.env"), dotenv);
        host.write(format!("{directory}/compose.override.yaml"), "not: [yaml");
    }
    host.session(r#"echo "${UNSET_ON_HOST-unset}""#)
        .dir("sub")
        .env("COMPOSE_FILE", "missing.yml")
        .env("COMPOSE_ENV_FILES", host.path(".env"))
        .env("COMPOSE_PROJECT_NAME", "Not Valid")
        .run()
        .success()
        .stdout_is("unset\n")
        .lacks("abc");
}

#[test]
#[ignore = "needs an engine"]
fn config_does_not_steer_the_programs_that_ramekin_runs() {
    let host = TestHost::new().stand_in().user_config(
        r#"env { DOCKER_HOST "unix:///nowhere"; COMPOSE_FILE "x"; DOCKER_CONFIG "/y"; GOGC; }"#,
    );
    host.session("echo $DOCKER_HOST $COMPOSE_FILE $DOCKER_CONFIG $GOGC")
        .env("GOGC", "50")
        .run()
        .success()
        .stdout_is("unix:///nowhere x /y 50\n");
}

#[test]
#[ignore = "needs an engine"]
fn both_composes_accept_the_yaml_that_config_prints() {
    for host in [TestHost::new(), TestHost::new().old_compose()] {
        let host = host.stand_in().user_config(r#"env { DAY "2024-01-01"; }"#);
        host.shell("ramekin config --compose -- 1_000 | docker compose -p x -f - config --quiet")
            .run()
            .success();
    }
}
