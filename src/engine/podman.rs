//! Podman has no daemon, and Compose needs its API: this finds that service or starts one.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use serde::{Deserialize, Serialize};
use tokio::{net::UnixStream, process::Command};

use super::{Engine, endpoint::Endpoint, image};
use crate::{
    error::{Kind, Result},
    host::Host,
    store::Store,
};

/// How long the service outlives its last connection.
const IDLE_SECONDS: &str = "600";

/// Whether the program `docker` is Podman under that name.
pub async fn answers_to(docker: &Path) -> bool {
    let output = Command::new(docker).arg("--version").output().await;
    output.is_ok_and(|output| output.stdout.starts_with(b"podman"))
}

pub async fn find(host: &Host, store: &Store, podman: PathBuf) -> Result<(PathBuf, Endpoint)> {
    let at = |socket: &Path| Endpoint::at(&format!("unix://{}", socket.display()));
    let endpoint = if let Some(address) = host.var("CONTAINER_HOST").or(host.var("DOCKER_HOST")) {
        Endpoint::at(address)
    } else if cfg!(target_os = "macos") {
        at(&machine_socket(&podman).await?)
    } else {
        let directory = host.var("XDG_RUNTIME_DIR").map(Path::new);
        let directory = directory.filter(|path| path.is_absolute() && path.is_dir());
        let socket = directory
            .unwrap_or(store.root())
            .join("ramekin-podman.sock");
        Endpoint {
            service: Some(Service {
                socket: socket.clone(),
            }),
            ..at(&socket)
        }
    };
    Ok((podman, endpoint))
}

async fn machine_socket(podman: &Path) -> Result<PathBuf> {
    let output = Command::new(podman)
        .args([
            "machine",
            "inspect",
            "--format",
            "{{.ConnectionInfo.PodmanSocket.Path}}",
        ])
        .output()
        .await?;
    let socket = PathBuf::from(String::from_utf8_lossy(&output.stdout).trim());
    if socket.is_absolute() {
        return Ok(socket);
    }
    Err(Kind::EngineUnavailable
        .error("Podman has no machine to run containers in")
        .hint("make one with `podman machine init --now`"))
}

/// `image` as Docker reads it. Podman has no default registry.
pub fn with_registry(image: &str) -> String {
    match image.split_once('/') {
        Some((first, _)) if first == "localhost" || first.contains(['.', ':']) => image.into(),
        _ => format!("docker.io/{image}"),
    }
}

/// It ends by itself when idle, as it is during a long build, and is started again when needed.
#[derive(Clone, Deserialize, Serialize)]
pub struct Service {
    socket: PathBuf,
}

impl Service {
    pub async fn connect(&self, engine: &Engine) -> Result<UnixStream> {
        if let Ok(stream) = UnixStream::connect(&self.socket).await {
            return Ok(stream);
        }
        let _starting = image::lock(&self.socket.with_extension("lock"), || ()).await?;
        if let Ok(stream) = UnixStream::connect(&self.socket).await {
            return Ok(stream);
        }
        let log = self.socket.with_extension("log");
        let mut command = engine.cli();
        for (name, _) in &engine.env {
            // Podman hands its own proxy settings, passwords included, to every container.
            if name.to_string_lossy().to_lowercase().ends_with("_proxy") {
                command.env_remove(name);
            }
        }
        let mut service = command
            .args([
                "system",
                "service",
                "--time",
                IDLE_SECONDS,
                engine.address(),
            ])
            .stdout(Stdio::null())
            .stderr(fs_err::File::create(&log)?.into_file())
            .process_group(0)
            .kill_on_drop(false)
            .spawn()?;
        loop {
            if let Ok(stream) = UnixStream::connect(&self.socket).await {
                return Ok(stream);
            }
            if service.try_wait()?.is_some() {
                let said = fs_err::read_to_string(&log)?;
                return Err(Kind::EngineUnavailable
                    .error(format!(
                        "Podman's API service did not start: {}",
                        said.trim()
                    ))
                    .hint("check that `podman info` works for your user"));
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_without_a_registry_means_docker_hub() {
        assert_eq!(with_registry("postgres:17"), "docker.io/postgres:17");
        assert_eq!(with_registry("team/dev"), "docker.io/team/dev");
        for name in ["example.com/dev:3", "host:5000/dev", "localhost/dev"] {
            assert_eq!(with_registry(name), name);
        }
    }
}
