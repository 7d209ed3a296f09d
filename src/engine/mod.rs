//! The only code that talks to Docker or Podman.
//!
//! Compose creates containers and the engine's CLI builds images. Everything else goes to the
//! Engine API, which spares a launch the start-up of a program for each step.

mod api;
mod compose;
mod container;
mod endpoint;
pub mod image;
mod probe;
mod stream;

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
    process::Stdio,
};

use serde::{Deserialize, Serialize};
use tokio::process::Command;

pub use container::{Container, Listed};
pub use probe::Facts;
pub use stream::{Channel, Streams};

use crate::{error::Result, host::Host, store::Store};
use endpoint::Endpoint;

#[derive(Clone, Deserialize, Serialize)]
pub struct Engine {
    /// `docker` or `podman`.
    pub program: PathBuf,
    pub compose: PathBuf,
    pub facts: Facts,
    endpoint: Endpoint,
    /// What the engine's programs run with. It comes from the host and never from config.
    env: Vec<(OsString, OsString)>,
}

impl Engine {
    /// Finds the engine that the user's `docker` command would use.
    pub async fn find(host: &Host, store: &Store) -> Result<Self> {
        let (program, endpoint) = endpoint::find(host, store).await?;
        let mut env: BTreeMap<_, _> = host.env.clone();
        env.retain(|name, _| !name.as_encoded_bytes().starts_with(b"COMPOSE_"));
        let mut engine = Self {
            program,
            compose: PathBuf::new(),
            facts: Facts::default(),
            endpoint,
            env: env.into_iter().collect(),
        };
        probe::complete(&mut engine, host, store).await?;
        Ok(engine)
    }

    /// The address of the engine, as people would know it.
    pub fn address(&self) -> &str {
        &self.endpoint.address
    }

    /// The engine's own CLI.
    pub fn cli(&self) -> Command {
        self.command(&self.program)
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(self.env.iter().cloned())
            .env("DOCKER_CLI_HINTS", "false")
            .current_dir("/")
            .stdin(Stdio::null())
            .kill_on_drop(true);
        command
    }
}
