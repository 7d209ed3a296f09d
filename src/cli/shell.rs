use super::{Context, LaunchOptions, launch};
use crate::{
    error::{Kind, Result},
    plan::Action,
};

/// Bash where the image has it.
const SHELL: [&str; 3] = ["sh", "-c", "exec \"$(command -v bash || echo sh)\""];

/// Open a shell, or run a command, in a new session or a running one
#[derive(clap::Args)]
pub struct Args {
    /// A running session to enter [default: start a new one]
    session: Option<String>,
    #[command(flatten)]
    launch: LaunchOptions,
    /// The command to run instead of a shell
    #[arg(last = true)]
    command: Vec<String>,
}

pub fn run(context: &Context, args: Args) -> Result<u8> {
    let command = if args.command.is_empty() {
        SHELL.map(String::from).into()
    } else {
        args.command
    };
    let Some(typed) = args.session else {
        return launch::run(
            context,
            context.request(Action::Command(command)),
            args.launch,
        );
    };
    if args.launch.or(context.launch) != LaunchOptions::default() {
        return Err(Kind::Usage
            .error("launch options do not apply to a session that is already running")
            .hint("leave out the session to start a new one"));
    }
    let session = context.session(Some(&typed)).map_err(|error| {
        let hint = error.hint.clone().unwrap_or_default();
        error.hint(format!("{hint}; a command goes after `--`"))
    })?;
    session.exec(&context.host, &context.store, &command)
}
