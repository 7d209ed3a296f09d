//! Which engine to use, and how to reach it.

use std::{
    io,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    process::Stdio,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::net::UnixStream;

use super::{Engine, podman};
use crate::{
    error::{Error, Kind, Result},
    host::Host,
    store::{Store, read_json},
};

const DEFAULT_ADDRESS: &str = "unix:///var/run/docker.sock";

#[derive(Clone, Deserialize, Serialize)]
pub struct Endpoint {
    pub address: String,
    /// The Docker context, which is also the name of the daemon's own builder.
    pub context: String,
    /// Set when the socket is that of a service which ramekin starts.
    pub service: Option<podman::Service>,
}

impl Endpoint {
    pub fn socket(&self) -> Option<&Path> {
        self.address.strip_prefix("unix://").map(Path::new)
    }

    pub fn at(address: &str) -> Self {
        Self {
            address: address.into(),
            context: "default".into(),
            service: None,
        }
    }
}

/// The CLI and its endpoint. Podman is used where there is no Docker, or `docker` stands for it.
pub async fn find(host: &Host, store: &Store) -> Result<(PathBuf, Endpoint)> {
    let docker = host.find_program("docker");
    let endpoint = docker_endpoint(host)?;
    let configured =
        endpoint.address != DEFAULT_ADDRESS || endpoint.socket().is_some_and(Path::exists);
    if let Some(docker) = docker.as_ref().filter(|_| configured) {
        return Ok((docker.clone(), endpoint));
    }
    match (docker, host.find_program("podman")) {
        (Some(docker), Some(podman)) if podman::answers_to(&docker).await => {
            podman::find(host, store, podman).await
        }
        (Some(docker), _) => Ok((docker, endpoint)),
        (None, Some(podman)) => podman::find(host, store, podman).await,
        (None, None) => Err(Kind::EngineUnavailable
            .error("Docker is not installed: there is no `docker` or `podman` on the PATH")
            .hint(
                "install Docker with Compose 2.26 or later: https://docs.docker.com/get-docker/",
            )),
    }
}

pub fn docker_config_dir(host: &Host) -> PathBuf {
    host.var("DOCKER_CONFIG").map_or_else(
        || host.home.join(".docker"),
        |dir| host.current_dir.join(dir),
    )
}

/// Like Docker's CLI, this carries on without a config file that it cannot read.
pub fn docker_config(host: &Host) -> Value {
    read_json(&docker_config_dir(host).join("config.json"))
        .ok()
        .flatten()
        .unwrap_or_default()
}

fn docker_endpoint(host: &Host) -> Result<Endpoint> {
    if let Some(address) = host.var("DOCKER_HOST") {
        return Ok(Endpoint::at(address));
    }
    let config = docker_config(host);
    let context = host
        .var("DOCKER_CONTEXT")
        .or(config["currentContext"].as_str());
    let Some(context) = context.filter(|context| !["", "default"].contains(context)) else {
        return Ok(Endpoint::at(DEFAULT_ADDRESS));
    };
    let record = docker_config_dir(host)
        .join("contexts/meta")
        .join(hex::encode(Sha256::digest(context)))
        .join("meta.json");
    let record: Value = read_json(&record)?.unwrap_or_default();
    let address = record["Endpoints"]["docker"]["Host"]
        .as_str()
        .ok_or_else(|| {
            Kind::EngineUnavailable
                .error(format!("the Docker context `{context}` does not exist"))
                .hint("choose one from `docker context ls` with `docker context use`")
        })?;
    Ok(Endpoint {
        address: address.into(),
        context: context.into(),
        service: None,
    })
}

impl Engine {
    pub(super) async fn connect(&self) -> Result<UnixStream> {
        if let Some(service) = &self.endpoint.service {
            return service.connect(self).await;
        }
        if let Some(socket) = self.endpoint.socket() {
            return UnixStream::connect(socket)
                .await
                .map_err(|cause| self.unreachable(&cause));
        }
        // The CLI knows ssh, TLS and the rest. It ends when the connection does.
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        self.cli()
            .args(["system", "dial-stdio"])
            .stdin(OwnedFd::from(theirs.try_clone()?))
            .stdout(OwnedFd::from(theirs))
            .stderr(Stdio::null())
            .kill_on_drop(false)
            .spawn()?;
        ours.set_nonblocking(true)?;
        Ok(UnixStream::from_std(ours)?)
    }

    pub(super) fn unreachable(&self, cause: &io::Error) -> Error {
        let address = self.address();
        match cause.kind() {
            io::ErrorKind::PermissionDenied => Kind::EngineUnavailable
                .error(format!("you have no permission to use Docker at {address}"))
                .hint("join the `docker` group (`sudo usermod -aG docker $USER`) and log in again, or use rootless Docker"),
            io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => Kind::EngineUnavailable
                .error(format!("Docker is not running at {address}"))
                .hint("start it: `sudo systemctl start docker`, `colima start`, `podman machine start`, or open Docker Desktop"),
            _ => Kind::EngineUnavailable
                .error(format!("Docker at {address} does not answer: {cause}"))
                .hint("check that it is running; `docker info` shows more"),
        }
    }
}
