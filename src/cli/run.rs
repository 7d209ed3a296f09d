use std::path::PathBuf;

use super::{Context, LaunchOptions};
use crate::error::{Kind, Result};

/// Start the agent (the default command)
#[derive(clap::Args)]
pub struct Args {
    /// The workspace [default: the enclosing repository, or else the current directory]
    pub dir: Option<PathBuf>,
    #[command(flatten)]
    pub launch: LaunchOptions,
    /// Arguments for the agent; they win over the profile's
    #[arg(last = true, value_name = "AGENT_ARGS")]
    pub trailing: Vec<String>,
}

pub fn run(_: &Context, _: Args) -> Result<u8> {
    Err(Kind::Usage.error("`run` is not built yet"))
}
