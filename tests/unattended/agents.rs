//! The real pi and Claude Code, against mock models.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use super::{resume, runs};
use crate::support::{Model, Proxy, Server, Signal, TestHost, wait_until};

const API: &str = "api.anthropic.com";
const ANSWER: &str = "Line one.\n\n  Línea \"two\".";

/// Each agent's profile has a key and a model of its own, and the shell has a third key.
const PROFILES: &str = r#"
    profile "on-pi" {
        agent "pi"
        args "--model" "anthropic/claude-haiku-4-5"
        secrets { ANTHROPIC_API_KEY "api.anthropic.com" command="echo key-of-the-pi-profile"; }
    }
    profile "on-claude" {
        agent "claude"
        args "--model" "mock-model"
        secrets { ANTHROPIC_API_KEY "api.anthropic.com" command="echo key-of-the-claude-profile"; }
    }"#;

const EXPECTED: [[&str; 3]; 2] = [
    ["on-pi", "key-of-the-pi-profile", "claude-haiku-4-5"],
    ["on-claude", "key-of-the-claude-profile", "mock-model"],
];

fn scene(model: Model, more_config: &str) -> (TestHost, Server, Proxy) {
    let proxy = Proxy::start();
    let host = TestHost::new()
        .behind(&proxy)
        .env("ANTHROPIC_API_KEY", "key-of-the-shell")
        .user_config(format!("{PROFILES}\n{more_config}"));
    (host, model.serve(&proxy, &[API]), proxy)
}

#[test]
#[ignore = "needs an engine"]
fn stdout_is_the_answer_from_the_named_profiles_key_and_model_even_after_a_build() {
    for [profile, key, model] in EXPECTED {
        // A mount in a directory of the home that no image has yet needs a build, and a small one.
        let cache = format!(
            r#"cache {{ new "~/{}/cache"; }}"#,
            getrandom::u64().unwrap()
        );
        let (host, api, _proxy) =
            scene(Model::answering(ANSWER).after_running("echo noise"), &cache);
        let ask = || host.ramekin(["ask", "-p", profile, "Typed"]).stdin("piped");
        ask()
            .run()
            .success()
            .stdout_is(ANSWER)
            .stderr_has("building");

        let result = ask().arg("--json").run().success().json();
        assert_eq!([&result["answer"], &result["profile"]], [ANSWER, profile]);
        assert_eq!(result["usage"]["output_tokens"], 14);
        assert!(api.turns()[0].mentions("Typed\n\npiped"));
        for turn in api.turns() {
            assert_eq!(
                (turn.key(), turn.model().as_deref()),
                (Some(key), Some(model))
            );
        }
    }
}

#[test]
#[ignore = "needs an engine"]
fn five_megabytes_reach_the_model_whole_or_the_agent_says_why_not() {
    let prompt = "a line of a long diff\n".repeat(240_000) + "the end";
    let (host, api, _proxy) = scene(Model::answering(ANSWER), "");
    let ask = |profile| host.ramekin(["ask", "-p", profile]).stdin(prompt.clone());
    ask("on-pi").run().success();
    assert!(api.turns()[0].mentions(&prompt));
    ask("on-claude")
        .run()
        .code(1)
        .stdout_is("")
        .stderr_has("Prompt is too long");
}

/// Left alone, Claude Code retries for minutes, so the timeout would be the error.
#[test]
#[ignore = "needs an engine"]
fn a_rejected_key_and_a_refused_provider_fail_with_the_cause() {
    for [profile, ..] in EXPECTED {
        for (config, cause) in [
            ("", "401"),
            (r#"network { deny "api.anthropic.com"; }"#, "refused"),
        ] {
            let (host, _api, _proxy) = scene(Model::unauthorized(), config);
            let output = host
                .ramekin(["ask", "-p", profile, "x", "--json", "--timeout=1m"])
                .run();
            output.code(1).stderr_has(API).stderr_has(cause);
            assert_eq!(output.json()["error"]["kind"], "agent-failed");
        }
    }
}

#[test]
#[ignore = "needs an engine"]
fn a_failed_model_call_fails_though_pi_exits_0() {
    let proxy = Proxy::start();
    let error =
        serde_json::json!({"error": {"type": "invalid_request_error", "message": "no credit"}});
    let _api = proxy.https(&[API], move |_| {
        crate::support::Reply::json(&error).status(400)
    });
    let host = TestHost::new().behind(&proxy).user_config(PROFILES);
    let output = host.ramekin(["ask", "-p", "on-pi", "x"]).run();
    output.code(1).stdout_is("").stderr_has("no credit");
}

#[test]
#[ignore = "needs an engine"]
fn a_mission_over_two_agents_survives_kill_9_without_repeating_a_step() {
    let stalls = Arc::new(AtomicBool::new(true));
    let model = Model::answering_with(|request| {
        let steps = ["one", "two", "three"].into_iter();
        let own = steps.filter(|step| request.mentions(&format!("Take part {step}")));
        format!("result {}", own.collect::<String>())
    })
    .stalling({
        let stalls = Arc::clone(&stalls);
        move |request| request.mentions("Take part two") && stalls.load(Ordering::SeqCst)
    });
    let (host, api, _proxy) = scene(
        model,
        r#"mission "m" {
            step "one" profile="on-pi" role="planner" { prompt "Take part one"; }
            step "two" profile="on-claude" { prompt "Take part two"; }
            step "three" profile="on-pi" { prompt "Take part three"; }
        }"#,
    );
    let turns = |step: &str| {
        let mut turns = api.turns();
        turns.retain(|turn| turn.mentions(&format!("Take part {step}")));
        turns
    };
    let mission = super::run_mission(&host).spawn();
    wait_until("the second step asks its model", || {
        !turns("two").is_empty()
    });
    mission.signal(Signal::KILL);
    mission.wait().code(137);
    let run = runs(&host)[0].take();
    assert_eq!([&run["state"], &run["next_step"]], ["interrupted", "two"]);

    stalls.store(false, Ordering::SeqCst);
    resume(&host).run().success().stdout_is("result three");
    assert_eq!(turns("one").len(), 1);
    assert_eq!(turns("two")[1].key(), Some("key-of-the-claude-profile"));
    let last = turns("three").remove(0);
    assert!(last.mentions("result one") && last.mentions("result two"));
    host.wait_for_no_containers();
}
