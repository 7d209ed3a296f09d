//! Asking the engine and Compose what they are, once.

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Engine, endpoint};
use crate::{
    error::{Kind, Result},
    host::{Host, User},
    store::{Store, read_json, write_json},
    text,
};

const OLDEST_COMPOSE: (u32, u32) = (2, 26);
const PATIENCE: Duration = Duration::from_secs(20);
const COMPOSE_HINT: &str =
    "ramekin needs Compose 2.26 or later: https://docs.docker.com/compose/install/";

/// Where Docker's CLI looks for plugins, after the user's own directories.
const PLUGIN_DIRECTORIES: [&str; 4] = [
    "/usr/local/lib/docker/cli-plugins",
    "/usr/local/libexec/docker/cli-plugins",
    "/usr/lib/docker/cli-plugins",
    "/usr/libexec/docker/cli-plugins",
];

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Facts {
    pub version: String,
    pub api_version: Option<String>,
    pub compose_version: String,
    pub podman: bool,
    pub rootless: bool,
    pub selinux: bool,
    /// Whether it runs in a VM, where "the host" is not this machine.
    pub virtual_machine: bool,
    pub has_bridge: bool,
    pub cpus: Option<u32>,
}

impl Facts {
    /// Who the agent must be inside for its files to belong to `host` outside.
    pub fn container_user(&self, host: User) -> User {
        // A rootless engine maps its owner to root, and every other uid to a stranger.
        if self.rootless { User::default() } else { host }
    }

    fn read(version: &Value, info: &Value) -> Result<Self> {
        let options = info["SecurityOptions"]
            .as_array()
            .map_or(&[][..], Vec::as_slice);
        let has = |name: &str| {
            options
                .iter()
                .any(|option| option.as_str() == Some(&format!("name={name}")))
        };
        if has("userns") {
            return Err(Kind::EngineUnavailable
                .error("this Docker daemon remaps user ids, so the agent could not write to the workspace")
                .hint("use rootless Docker, or a daemon without `userns-remap`"));
        }
        Ok(Self {
            version: version["Version"].as_str().unwrap_or_default().into(),
            api_version: version["ApiVersion"].as_str().map(Into::into),
            podman: version["Components"][0]["Name"]
                .as_str()
                .is_some_and(|name| name.starts_with("Podman")),
            rootless: has("rootless"),
            selinux: has("selinux"),
            virtual_machine: cfg!(target_os = "macos")
                || info["OperatingSystem"] == "Docker Desktop",
            cpus: info["NCPU"].as_u64().and_then(|cpus| cpus.try_into().ok()),
            ..Self::default()
        })
    }
}

#[derive(Deserialize, Serialize)]
struct Answer {
    /// Changes when the daemon restarts or Compose is replaced.
    stamp: String,
    facts: Facts,
}

/// Fills in the engine's facts and its Compose.
pub async fn complete(engine: &mut Engine, host: &Host, store: &Store) -> Result<()> {
    let Some(compose) = find_compose(host) else {
        // A daemon that is not running is the first thing to mend.
        engine.connect().await?;
        return Err(Kind::EngineUnavailable
            .error("Docker Compose is not installed")
            .hint(COMPOSE_HINT));
    };
    engine.compose = compose;
    let stamp = stamp(
        engine
            .endpoint
            .socket()
            .into_iter()
            .chain([engine.compose.as_path()]),
    );
    let path = store
        .probes()
        .join(format!("engine-{}.json", text::digest([engine.address()])));
    // A damaged answer is simply asked for again.
    if let Ok(Some(answer)) = read_json::<Answer>(&path)
        && answer.stamp == stamp
    {
        engine.facts = answer.facts;
        return Ok(());
    }
    engine.facts = tokio::time::timeout(PATIENCE, ask(engine))
        .await
        .map_err(|cause| engine.unreachable(&cause.into()))??;
    write_json(
        &path,
        &Answer {
            stamp,
            facts: engine.facts.clone(),
        },
    )
}

async fn ask(engine: &Engine) -> Result<Facts> {
    let (version, info, bridge, compose_version) = tokio::join!(
        engine.get("/version"),
        engine.get("/info"),
        engine.get("/networks/bridge"),
        compose_version(engine),
    );
    let facts = Facts::read(&version?.unwrap_or_default(), &info?.unwrap_or_default())?;
    Ok(Facts {
        has_bridge: facts.podman || bridge?.is_some(),
        compose_version: compose_version?,
        ..facts
    })
}

fn stamp<'a>(paths: impl Iterator<Item = &'a Path>) -> String {
    let files = paths.map(|path| {
        let identity = fs_err::metadata(path)
            .ok()
            .map(|file| (file.ino(), file.mtime(), file.mtime_nsec()));
        format!("{} {identity:?}", path.display())
    });
    text::digest(files.chain([env!("CARGO_PKG_VERSION").to_owned()]))
}

/// Compose's own binary. Going through `docker compose` would first run every other plugin.
fn find_compose(host: &Host) -> Option<PathBuf> {
    let config = endpoint::docker_config(host);
    let extra = config["cliPluginsExtraDirs"]
        .as_array()
        .into_iter()
        .flatten();
    extra
        .filter_map(|directory| directory.as_str().map(PathBuf::from))
        .chain([endpoint::docker_config_dir(host).join("cli-plugins")])
        .chain(PLUGIN_DIRECTORIES.map(PathBuf::from))
        .map(|directory| directory.join("docker-compose"))
        .find(|plugin| plugin.is_absolute() && plugin.is_file())
        .or_else(|| host.find_program("docker-compose"))
}

async fn compose_version(engine: &Engine) -> Result<String> {
    let path = engine.compose.display();
    let unusable = |reason: String| Kind::EngineUnavailable.error(reason).hint(COMPOSE_HINT);
    let output = engine
        .command(&engine.compose)
        .args(["version", "--short"])
        .output()
        .await;
    let output = output
        .ok()
        .filter(|output| output.status.success())
        .ok_or_else(|| unusable(format!("Docker Compose at {path} does not run")))?;
    let version = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    if is_too_old(&version) {
        return Err(unusable(format!(
            "Docker Compose at {path} is version {version}"
        )));
    }
    Ok(version)
}

/// Some packagers' builds call themselves `dev`; they get the benefit of the doubt.
fn is_too_old(version: &str) -> bool {
    let mut numbers = version
        .trim_start_matches('v')
        .split('.')
        .map(str::parse::<u32>);
    matches!((numbers.next(), numbers.next()), (Some(Ok(major)), Some(Ok(minor))) if (major, minor) < OLDEST_COMPOSE)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_numbered_old_compose_is_too_old() {
        assert!(["1.29.2", "v2.25.0", "2.9.0"].into_iter().all(is_too_old));
        assert!(
            !["2.26.1-4", "v2.39.1-desktop.1", "5.0.0", "dev"]
                .into_iter()
                .any(is_too_old)
        );
    }

    #[test]
    fn the_agent_is_root_inside_only_on_a_rootless_engine() {
        let user = User {
            uid: 1000,
            gid: 100,
        };
        let inside = |options: Value| {
            Facts::read(&json!({}), &json!({ "SecurityOptions": options }))
                .unwrap()
                .container_user(user)
        };
        assert_eq!(inside(json!(["name=seccomp,profile=builtin"])), user);
        assert_eq!(inside(json!(["name=rootless"])), User { uid: 0, gid: 0 });
    }

    #[test]
    fn a_daemon_that_remaps_users_is_refused() {
        let error =
            Facts::read(&json!({}), &json!({ "SecurityOptions": ["name=userns"] })).unwrap_err();
        assert!(error.message.contains("remaps user ids"));
    }
}
