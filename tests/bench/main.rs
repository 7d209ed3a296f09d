//! The benchmark. Each scenario alternates its contenders in one run and prints a Markdown table.
//!
//! `tests/engine/run cargo bench --bench launch -- [SCENARIO...]`
#![allow(clippy::unwrap_used)]

mod commands;
mod copy;
mod gateway;
mod launch;
mod measure;
#[path = "../support/mod.rs"]
mod support;

use std::env;
use std::process::ExitCode;

const SCENARIOS: [(&str, fn()); 16] = [
    ("launch", launch::against_other_launchers),
    ("agents", launch::of_each_agent),
    ("features", launch::with_features),
    ("repository", launch::in_a_large_repository),
    ("copy-latency", copy::latency),
    ("copy-switch", copy::branch_switch),
    ("copy-install", copy::install),
    ("copy-idle", copy::idle),
    ("gateway-connections", gateway::connections),
    ("gateway-throughput", gateway::throughput),
    ("gateway-streaming", gateway::streaming),
    ("ps", commands::ps),
    ("commands", commands::without_a_container),
    ("engine-commands", commands::with_an_engine),
    ("isolated-work", commands::isolated_work),
    ("logs", commands::network_log),
];

fn main() -> ExitCode {
    let (flags, filters): (Vec<_>, Vec<_>) =
        env::args().skip(1).partition(|arg| arg.starts_with('-'));
    // `cargo test --all-targets` runs this program too, without the flag.
    if !flags.iter().any(|flag| flag == "--bench") {
        return ExitCode::SUCCESS;
    }
    let wanted =
        |name: &str| filters.is_empty() || filters.iter().any(|filter| name.starts_with(filter));
    let chosen: Vec<_> = SCENARIOS.iter().filter(|(name, _)| wanted(name)).collect();
    if chosen.is_empty() {
        eprintln!(
            "the scenarios are: {}",
            SCENARIOS.map(|(name, _)| name).join(", ")
        );
        return ExitCode::FAILURE;
    }
    println!("Medians of {} rounds.", measure::rounds());
    for (name, scenario) in chosen {
        println!("\n### {name}\n");
        scenario();
    }
    ExitCode::SUCCESS
}
