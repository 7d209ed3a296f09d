//! What every command is given.

use std::path::PathBuf;

use crate::{
    error::{Kind, Result},
    host::Host,
    store::Store,
};

/// Options that work before or after any command.
#[derive(clap::Args)]
pub struct GlobalOptions {
    /// Use this profile instead of the default
    #[arg(short, long, global = true)]
    pub profile: Option<String>,
    /// Give the agent this role; `auto` picks one from the task
    #[arg(short, long, global = true)]
    pub role: Option<String>,
    /// Act as if started in this directory
    #[arg(short = 'C', global = true, value_name = "DIR")]
    pub directory: Option<PathBuf>,
    /// Print results and errors as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

/// Options of every command that starts a session.
#[derive(clap::Args, Clone, Copy, Default)]
pub struct LaunchOptions {
    /// Work on a private copy; `ramekin apply` brings the work over
    #[arg(long)]
    pub isolate: bool,
    /// Build the images again, without cached layers
    #[arg(long)]
    pub rebuild: bool,
    /// Accept what the project's config asks for, for this run only
    #[arg(long)]
    pub trust: bool,
}

pub struct Context {
    pub host: Host,
    pub store: Store,
    pub profile: Option<String>,
    pub role: Option<String>,
    pub json: bool,
}

impl Context {
    pub fn new(options: GlobalOptions) -> Result<Self> {
        let mut host = Host::current()?;
        if let Some(directory) = options.directory {
            host.current_dir = fs_err::canonicalize(&directory)
                .ok()
                .filter(|path| path.is_dir())
                .ok_or_else(|| {
                    Kind::Usage
                        .error(format!("`{}` is not a directory", directory.display()))
                        .hint("-C takes the directory to start in")
                })?;
        }
        Ok(Self {
            store: Store::open(&host)?,
            host,
            profile: options.profile,
            role: options.role,
            json: options.json,
        })
    }
}
