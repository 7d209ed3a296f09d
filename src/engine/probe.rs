//! Asking the engine and Compose what they are, once.

use std::{os::unix::fs::MetadataExt, path::PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Engine, PATIENCE, endpoint};
use crate::{
    error::{Kind, Result},
    host::{Host, User},
    store::{Store, read_json, write_json},
    text,
};

const OLDEST_COMPOSE: (u32, u32) = (2, 26);
const COMPOSE_HINT: &str = "ramekin needs Docker Compose 2.26 or later, with Podman too: https://docs.docker.com/compose/install/";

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
    /// Whether its VM starts out with only the home directory shared, and does not say so.
    pub shares_only_home: bool,
    /// Whether files of the host's user belong to root inside, as on any rootless engine.
    pub owner_is_root: bool,
    /// Whether it enforces limits on memory, processors and processes.
    pub limits: bool,
    pub has_bridge: bool,
    pub cpus: Option<u32>,
}

impl Facts {
    /// Who the agent must be inside for its files to belong to `host` outside.
    pub fn container_user(&self, host: User) -> User {
        if self.owner_is_root {
            User::default()
        } else {
            host
        }
    }

    fn read(version: &Value, info: &Value, address: &str, os: &str) -> Result<Self> {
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
        // Older Podman has a field of its own for this.
        let rootless = has("rootless") || info["Rootless"] == true;
        let desktop = info["OperatingSystem"] == "Docker Desktop";
        let virtual_machine = desktop || os == "macos";
        // Unlike the one that WSL reaches, which keeps uids as they are.
        let linux_desktop = desktop && os == "linux" && address.contains("/.docker/desktop/");
        Ok(Self {
            version: version["Version"].as_str().unwrap_or_default().into(),
            api_version: version["ApiVersion"].as_str().map(Into::into),
            podman: version["Components"][0]["Name"]
                .as_str()
                .is_some_and(|name| name.starts_with("Podman")),
            rootless,
            selinux: has("selinux"),
            virtual_machine,
            shares_only_home: virtual_machine && !desktop && info["OperatingSystem"] != "OrbStack",
            owner_is_root: rootless || linux_desktop,
            // Podman claims them even where a user has no cgroup of their own.
            limits: info["MemoryLimit"] != false && !(rootless && info["CgroupVersion"] == "1"),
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

/// Fills in the engine's facts and its Compose as they were last found, if that still holds.
pub fn recall(engine: &mut Engine, host: &Host, store: &Store) -> bool {
    engine.compose = find_compose(host).unwrap_or_default();
    // A damaged answer is simply asked for again.
    let answer = read_json::<Answer>(&answer_file(engine, store))
        .ok()
        .flatten();
    let answer = answer.filter(|answer| answer.stamp == stamp(engine));
    answer.map(|answer| engine.facts = answer.facts).is_some()
}

/// If this cannot be written the engine is asked again, so that `prune` works on a full disk.
pub fn remember(engine: &Engine, store: &Store) {
    let answer = Answer {
        stamp: stamp(engine),
        facts: engine.facts.clone(),
    };
    let _ = write_json(&answer_file(engine, store), &answer);
}

pub async fn ask_engine(engine: &Engine) -> Result<Facts> {
    let asked = async {
        tokio::join!(
            engine.get("/version"),
            engine.get("/info"),
            engine.get("/networks/bridge")
        )
    };
    let (version, info, bridge) = engine.promptly(asked).await?;
    let (version, info) = (version?.unwrap_or_default(), info?.unwrap_or_default());
    let mut facts = Facts::read(&version, &info, engine.address(), std::env::consts::OS)?;
    facts.has_bridge = facts.podman || bridge?.is_some();
    if facts.podman {
        // Older versions leave SELinux out of their answer to Docker's question.
        let own = engine.get("/v4.0.0/libpod/info").await?.unwrap_or_default();
        facts.selinux |= own["host"]["security"]["selinuxEnabled"] == true;
    }
    Ok(facts)
}

pub async fn ask_compose(engine: &mut Engine, host: &Host) -> Result<()> {
    engine.compose = find_compose(host).ok_or_else(|| {
        Kind::EngineUnavailable
            .error("Docker Compose is not installed")
            .hint(COMPOSE_HINT)
    })?;
    engine.facts.compose_version = compose_version(engine).await?;
    Ok(())
}

fn answer_file(engine: &Engine, store: &Store) -> PathBuf {
    store
        .probes()
        .join(format!("engine-{}.json", text::digest([engine.address()])))
}

fn stamp(engine: &Engine) -> String {
    let paths = engine
        .endpoint
        .socket()
        .into_iter()
        .chain([engine.compose.as_path()]);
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
        .output();
    let output = tokio::time::timeout(PATIENCE, output)
        .await
        .ok()
        .and_then(Result::ok)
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

    const USER: User = User {
        uid: 1000,
        gid: 100,
    };
    const ROOT: User = User { uid: 0, gid: 0 };

    fn on(os: &str, info: &Value) -> Facts {
        Facts::read(&json!({}), info, "unix:///var/run/docker.sock", os).unwrap()
    }

    #[test]
    fn the_agent_is_root_inside_on_a_rootless_engine() {
        let inside =
            |option| on("linux", &json!({ "SecurityOptions": [option] })).container_user(USER);
        assert_eq!(inside("name=seccomp,profile=builtin"), USER);
        assert_eq!(inside("name=rootless"), ROOT);
    }

    #[test]
    fn older_podman_says_that_it_is_rootless_in_its_own_way() {
        assert_eq!(
            on("linux", &json!({ "Rootless": true })).container_user(USER),
            ROOT
        );
    }

    #[test]
    fn docker_desktop_maps_the_user_to_root_on_linux_but_not_in_wsl_or_on_macos() {
        let info = json!({ "OperatingSystem": "Docker Desktop" });
        let socket = "unix:///home/a/.docker/desktop/docker.sock";
        let linux = Facts::read(&json!({}), &info, socket, "linux").unwrap();
        assert_eq!(linux.container_user(USER), ROOT);
        assert_eq!(on("linux", &info).container_user(USER), USER);
        assert_eq!(on("macos", &info).container_user(USER), USER);
    }

    #[test]
    fn every_engine_on_macos_is_a_vm_and_some_share_only_the_home() {
        for (system, only_home) in [
            ("Docker Desktop", false),
            ("OrbStack", false),
            ("Ubuntu 24.04 LTS", true),
            ("fedora", true),
        ] {
            let facts = on("macos", &json!({ "OperatingSystem": system }));
            assert!(facts.virtual_machine);
            assert_eq!(facts.shares_only_home, only_home, "{system}");
        }
        assert!(!on("linux", &json!({ "OperatingSystem": "fedora" })).shares_only_home);
    }

    #[test]
    fn selinux_is_known_from_the_engine() {
        assert!(on("linux", &json!({ "SecurityOptions": ["name=selinux"] })).selinux);
        assert!(!on("linux", &json!({ "SecurityOptions": ["name=apparmor"] })).selinux);
    }

    #[test]
    fn a_rootless_engine_has_limits_only_with_cgroup_v2() {
        let limits = |cgroups| {
            let info = json!({ "SecurityOptions": ["name=rootless"], "MemoryLimit": true, "CgroupVersion": cgroups });
            on("linux", &info).limits
        };
        assert!(limits("2") && !limits("1"));
    }

    #[test]
    fn a_daemon_that_remaps_users_is_refused() {
        let info = json!({ "SecurityOptions": ["name=userns"] });
        let error = Facts::read(&json!({}), &info, "", "linux").unwrap_err();
        assert!(error.message.contains("remaps user ids"));
    }
}
