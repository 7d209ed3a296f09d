//! The command line: one file for each command, with its arguments and its output.

mod allow;
mod apply;
mod ask;
mod attach;
mod build;
mod check;
mod completions;
mod config;
mod context;
mod diff;
mod discard;
mod doctor;
mod init;
mod logs;
mod mission;
mod network;
mod outbox;
mod output;
mod profile;
mod prune;
mod ps;
mod report;
mod role;
mod run;
mod shell;
mod stop;
mod supervise;
mod trust;
mod update;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use context::{Context, GlobalOptions, LaunchOptions};

use crate::error::Result;

/// Run a coding agent in a container
#[derive(Parser)]
#[command(name = "ramekin", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: run::Args,
    #[command(flatten)]
    options: GlobalOptions,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    Config(config::Args),
    Shell(shell::Args),
    Ask(ask::Args),
    Ps(ps::Args),
    Attach(attach::Args),
    Logs(logs::Args),
    Stop(stop::Args),
    Diff(diff::Args),
    Apply(apply::Args),
    Discard(discard::Args),
    Allow(allow::Args),
    Network(network::Args),
    Trust(trust::Args),
    Profile(profile::Args),
    Role(role::Args),
    Mission(mission::Args),
    Outbox(outbox::Args),
    Init(init::Args),
    Check(check::Args),
    Doctor(doctor::Args),
    Update(update::Args),
    Prune(prune::Args),
    Completions(completions::Args),
    #[command(hide = true)]
    Build(build::Args),
    #[command(hide = true)]
    Supervise(supervise::Args),
}

impl Command {
    /// Runs the command, for its exit status.
    fn run(self, context: &Context) -> Result<u8> {
        match self {
            Self::Run(args) => run::run(context, args),
            Self::Config(args) => config::run(context, args),
            Self::Shell(args) => shell::run(context, args),
            Self::Ask(args) => ask::run(context, args),
            Self::Ps(args) => ps::run(context, args),
            Self::Attach(args) => attach::run(context, args),
            Self::Logs(args) => logs::run(context, args),
            Self::Stop(args) => stop::run(context, args),
            Self::Diff(args) => diff::run(context, args),
            Self::Apply(args) => apply::run(context, args),
            Self::Discard(args) => discard::run(context, args),
            Self::Allow(args) => allow::run(context, args),
            Self::Network(args) => network::run(context, args),
            Self::Trust(args) => trust::run(context, args),
            Self::Profile(args) => profile::run(context, args),
            Self::Role(args) => role::run(context, args),
            Self::Mission(args) => mission::run(context, args),
            Self::Outbox(args) => outbox::run(context, args),
            Self::Init(args) => init::run(context, args),
            Self::Check(args) => check::run(context, args),
            Self::Doctor(args) => doctor::run(context, args),
            Self::Update(args) => update::run(context, args),
            Self::Prune(args) => prune::run(context, args),
            Self::Completions(args) => completions::run(context, args),
            Self::Build(args) => build::run(context, args),
            Self::Supervise(args) => supervise::run(context, args),
        }
    }
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let json = cli.options.json;
    let command = cli.command.unwrap_or(Command::Run(cli.run));
    let status = Context::new(cli.options)
        .and_then(|context| command.run(&context))
        .unwrap_or_else(|error| {
            report::error(&error, json);
            error.status
        });
    ExitCode::from(status)
}
