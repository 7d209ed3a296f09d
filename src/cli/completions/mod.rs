mod candidates;
mod manual;

use std::{env, io, path::PathBuf};

use clap_complete::env::{Bash, CompleteEnv, EnvCompleter, Fish, Zsh};

use super::{Context, output};
use crate::error::Result;

/// A shell sets this to its own name when it asks for completions.
const SHELL_VARIABLE: &str = "RAMEKIN_COMPLETE";
const PROGRAM: &str = "ramekin";

/// Print a shell's completion script, or write the manual pages
#[derive(clap::Args)]
#[command(
    subcommand_value_name = "SHELL",
    subcommand_help_heading = "Shells",
    disable_help_subcommand = true
)]
pub struct Args {
    #[command(subcommand)]
    target: Target,
}

#[derive(clap::Subcommand)]
enum Target {
    /// Print the script for bash; in `~/.bashrc`: `eval "$(ramekin completions bash)"`
    Bash,
    /// Print the script for zsh; in `~/.zshrc`, after `compinit`: `source <(ramekin completions zsh)`
    Zsh,
    /// Print the script for fish; in `config.fish`: `ramekin completions fish | source`
    Fish,
    /// Write a manual page for each command
    Man {
        /// Where to write them [default: `~/.local/share/man/man1`]
        #[arg(long)]
        dir: Option<PathBuf>,
    },
}

pub fn run(context: &Context, Args { target }: Args) -> Result<u8> {
    let shell: &dyn EnvCompleter = match target {
        Target::Bash => &Bash,
        Target::Zsh => &Zsh,
        Target::Fish => &Fish,
        Target::Man { dir } => {
            let host = &context.host;
            let usual = || host.xdg("XDG_DATA_HOME", ".local/share").join("man/man1");
            let dir = dir.map_or_else(usual, |dir| host.current_dir.join(dir));
            manual::write(&dir)?;
            output::note(format!(
                "wrote the manual pages to {}",
                host.abbreviate(&dir)
            ));
            return Ok(0);
        }
    };
    shell.write_registration(SHELL_VARIABLE, PROGRAM, PROGRAM, PROGRAM, &mut io::stdout())?;
    Ok(0)
}

/// Prints completions if a shell is asking for them, and says whether one was.
pub fn answer_shell() -> bool {
    let Some(shell) = env::var_os(SHELL_VARIABLE) else {
        return false;
    };
    let completer =
        CompleteEnv::with_factory(|| candidates::command(shell == "bash")).var(SHELL_VARIABLE);
    // An error would land in the middle of the line that is being typed.
    completer.try_complete(env::args_os(), None).unwrap_or(true)
}
