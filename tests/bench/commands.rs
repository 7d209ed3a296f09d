//! Commands that start no container, on a small input and on ten times as much.

use std::fmt::Write;

use crate::gateway::host_and_server;
use crate::measure::{Contender, compare, heading, milliseconds, race, row};
use crate::support::TestHost;

pub fn ps() {
    let host = TestHost::new().stand_in();
    let sessions: Vec<_> = (0..30)
        .map(|_| host.session("echo ready; cat").spawn())
        .collect();
    for session in &sessions {
        session.wait_for_stdout("ready");
    }
    let contenders = vec![
        Contender::new("`docker ps`", || {
            [milliseconds(host.command("docker").arg("ps"))]
        }),
        Contender::new("`ramekin ps`", || [milliseconds(host.ramekin(["ps"]))]),
    ];
    compare(["30 sessions, ms"], contenders);
}

pub fn without_a_container() {
    let commands = [
        "--version",
        "--help",
        "config",
        "config --json",
        "config --compose",
        "profile list",
        "profile show pi",
        "profile use claude",
        "role list",
        "role show reviewer",
        "role match review",
        "mission list",
        "check",
        "init",
        "trust --yes",
        "allow --save example.com",
        "outbox list",
        "ps",
        "completions bash",
    ];
    let contender = |command: &'static str| {
        // A host each, since some of these write config.
        let host = TestHost::new();
        Contender::new(format!("`{command}`"), move || {
            [milliseconds(host.ramekin(command.split(' ')))]
        })
    };
    compare(["No config, ms"], commands.map(contender).into());

    println!();
    heading(&["Small, ms", "Ten times, ms", "Ratio"]);
    let hosts = [50, 500].map(with_profiles);
    for command in ["config -p chain0-9", "profile list", "check"] {
        scale("50 and 500 profiles in chains of ten", &hosts, command);
    }
    scale("50 and 500 mounts", &[50, 500].map(with_mounts), "config");
    scale(
        "50 and 500 linked skills",
        &[50, 500].map(with_linked_skills),
        "config -p claude",
    );
    scale(
        "500 and 5,000 skills",
        &[500, 5000].map(with_skills),
        "config -p claude",
    );
}

pub fn network_log() {
    let hosts = [500, 5000].map(|connections| {
        let (host, port) = host_and_server();
        host.session(&format!("node client.mjs ping {port} {connections}"))
            .run()
            .success();
        host
    });
    heading(&["Small, ms", "Ten times, ms", "Ratio"]);
    scale("500 and 5,000 connections", &hosts, "network log");
}

/// Each round makes new work in an isolated session, since `apply` uses it up.
pub fn isolated_work() {
    let contender = |files: usize| {
        let host = TestHost::new().stand_in();
        let work =
            format!("mkdir new; for n in $(seq {files}); do seq $n $((n + 40)) >new/$n; done");
        Contender::new(format!("{files} new files"), move || {
            host.ramekin(["--isolate"]).script(&work).run().success();
            [&["diff"][..], &["apply"], &["undo", "--yes"]]
                .map(|args| milliseconds(host.ramekin(args.iter().copied())))
        })
    };
    compare(
        ["`diff`, ms", "`apply`, ms", "`undo`, ms"],
        [100, 1000].map(contender).into(),
    );
}

/// The commands that wait for the engine, beside a session that does nothing.
pub fn with_an_engine() {
    let host = TestHost::new().stand_in();
    let timed = |command: &'static str| {
        let host = &host;
        Contender::new(format!("`{command}`"), move || {
            [milliseconds(host.ramekin(command.split(' ')))]
        })
    };
    let mut contenders =
        Vec::from(["shell -- true", "build", "doctor", "prune --dry-run"].map(timed));
    contenders.push(Contender::new("`-d`, `logs` and `stop`", || {
        [milliseconds(host.shell(
            "ramekin -d -- -c 'sleep 60' && ramekin logs && ramekin stop",
        ))]
    }));
    compare(["Time, ms"], contenders);
}

fn scale(input: &str, hosts: &[TestHost; 2], command: &str) {
    let contenders = hosts
        .iter()
        .map(|host| Contender::new(input, || [milliseconds(host.ramekin(command.split(' ')))]));
    let times: Vec<_> = race(contenders.collect())
        .iter()
        .map(|(_, [time])| *time)
        .collect();
    row(
        &format!("`{command}`, {input}"),
        &times,
        times[1] / times[0],
    );
}

fn with_profiles(count: usize) -> TestHost {
    let mut config = String::new();
    for number in 0..count {
        let (chain, depth) = (number / 10, number % 10);
        let start = match depth.checked_sub(1) {
            Some(parent) => format!(r#"extends "chain{chain}-{parent}""#),
            None => r#"agent "pi""#.to_owned(),
        };
        writeln!(
            config,
            "profile \"chain{chain}-{depth}\" {{\n    {start}\n    env {{ LEVEL{depth} \"{chain}\" }}\n}}",
        )
        .unwrap();
    }
    TestHost::new().user_config(config)
}

fn with_mounts(count: usize) -> TestHost {
    let host = TestHost::new();
    let mut config = String::from("mounts {\n");
    for number in 0..count {
        host.mkdir(format!("~/data/{number}"));
        writeln!(config, "    \"~/data/{number}\"").unwrap();
    }
    host.user_config(config + "}\n")
}

/// Linked in from a dotfiles repository, which is the costly way to have them.
fn with_linked_skills(count: usize) -> TestHost {
    let host = TestHost::new();
    for number in 0..count {
        let skill = host.write(format!("~/dotfiles/skills/{number}/SKILL.md"), "A skill.\n");
        host.symlink(
            skill.parent().unwrap(),
            format!("~/.claude/skills/{number}"),
        );
    }
    host
}

fn with_skills(count: usize) -> TestHost {
    let host = TestHost::new();
    for number in 0..count {
        host.write(format!("~/.claude/skills/{number}/SKILL.md"), "A skill.\n");
    }
    host
}
