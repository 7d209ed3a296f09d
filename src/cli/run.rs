use std::path::PathBuf;

use super::{Context, LaunchOptions, launch};
use crate::{
    error::Result,
    plan::{Action, Request},
};

/// Start the agent (the default command)
#[derive(clap::Args)]
pub struct Args {
    /// The workspace [default: the enclosing repository, or else the current directory]
    #[arg(value_hint = clap::ValueHint::DirPath)]
    pub dir: Option<PathBuf>,
    #[command(flatten)]
    pub launch: LaunchOptions,
    /// Arguments for the agent; they win over the profile's
    #[arg(last = true, value_name = "AGENT_ARGS")]
    pub trailing: Vec<String>,
}

pub fn run(context: &Context, args: Args) -> Result<u8> {
    let request = Request {
        dir: args.dir,
        ..context.request(Action::Agent(args.trailing))
    };
    launch::run(context, request, args.launch)
}
