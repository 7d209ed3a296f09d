mod list;
mod operator;
mod preview;

use super::{
    Context, LaunchOptions, output,
    unattended::{self, StdinOptions, Timeout},
};
use crate::{
    error::{Kind, Result},
    mission::{Itinerary, Run},
    plan::{Action, Request, Resolver},
};
use operator::Console;

/// Run several agents in a row on one task
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the missions, and this workspace's unfinished runs
    List {
        /// List the finished runs too
        #[arg(short, long)]
        all: bool,
    },
    /// Run a mission, and print its last step's answer
    Run(Start),
    /// Go on with a run that paused, failed or was killed
    Resume {
        /// The run's id or its mission's name [default: the only unfinished run]
        run: Option<String>,
        #[command(flatten)]
        options: RunOptions,
    },
    /// Forget an unfinished run and its answers; its work stays
    Discard {
        /// The run's id or its mission's name [default: the only unfinished run]
        run: Option<String>,
    },
}

#[derive(clap::Args)]
struct Start {
    /// The mission
    name: String,
    /// What it is to do; piped stdin is appended to it, and `-` is stdin alone
    task: Option<String>,
    /// Show the steps, and start nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    stdin: StdinOptions,
    #[command(flatten)]
    options: RunOptions,
}

#[derive(clap::Args, Clone, Copy)]
struct RunOptions {
    /// Give up on an agent or a check that takes longer; 0 is no limit
    #[arg(long, default_value = "1h", value_name = "TIME")]
    timeout: Timeout,
    #[command(flatten)]
    launch: LaunchOptions,
}

pub fn run(context: &Context, args: Args) -> Result<u8> {
    let choose = |typed: Option<String>| {
        Run::choose(&context.store, &context.workspace_root()?, typed.as_deref())
    };
    match args.command {
        Command::Run(args) => start(context, &args),
        Command::Resume { run, options } => resume(context, choose(run)?, options),
        _ if context.launch != LaunchOptions::default() => Err(Kind::Usage
            .error("launch options do not apply to this command")
            .hint("they are for `mission run` and `mission resume`")),
        Command::List { all } => list::show(context, all),
        Command::Discard { run } => discard(context, choose(run)?),
    }
}

fn start(context: &Context, args: &Start) -> Result<u8> {
    let (host, store) = (&context.host, &context.store);
    let mut console = Console::new(context, args.options)?;
    let (files, trust) = (console.launch.files()?, console.launch.trust);
    let typed = args.task.as_deref();
    if !args.dry_run {
        let usage = r#"ramekin mission run NAME "TASK""#;
        console.input = Some(args.stdin.read(typed, args.options.timeout, usage)?);
    }
    let task = console.input.as_ref().map_or("", |input| &input.text);
    let id = crate::text::random_id()?;
    let resolver = Resolver::load(host, store, None, None)?;
    resolver.config().mission(&args.name)?;
    let defaults = Request {
        task: Some(unattended::gist(typed, task)),
        files,
        ..context.request(Action::default())
    };
    let planned = Itinerary::resolve(&resolver, &args.name, &defaults);
    if args.dry_run {
        return preview::show(context, &resolver, &planned?, trust);
    }
    let planned = planned.map_err(|error| unattended::approval_first(context, trust, error))?;
    let run = (console.runner()).start(&id, task, &resolver, planned)?;
    console.conclude(&run)
}

fn resume(context: &Context, run: Run, options: RunOptions) -> Result<u8> {
    let console = Console::new(context, options)?;
    let changes_mode = (console.launch.files()?).is_some_and(|mode| Some(mode) != run.files());
    if changes_mode || context.profile.is_some() || context.role.is_some() {
        return Err(Kind::Usage
            .error("a run's profiles, roles and isolation were fixed when it started")
            .hint("resume without `-p`, `-r`, `--isolate` and `--direct`, or start a new run"));
    }
    console.conclude(&console.runner().resume(run)?)
}

fn discard(context: &Context, run: Run) -> Result<u8> {
    let (id, isolated) = (run.id.clone(), run.isolated);
    run.discard()?;
    output::note(if isolated {
        format!("forgot run {id}; any work stays in its private copy until `ramekin discard {id}`")
    } else {
        format!("forgot run {id}; its work stays in the workspace")
    });
    if context.json {
        output::print_json(&serde_json::json!({ "discarded": id }))?;
    }
    Ok(0)
}
