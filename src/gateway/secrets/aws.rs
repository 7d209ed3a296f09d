//! The host's AWS credentials. The AWS CLI resolves them, so profiles, SSO, roles and
//! `credential_process` work as they do in the user's shell.

use std::{path::PathBuf, process::Stdio, time::Duration};

use aws_credential_types::Credentials;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use tokio::{
    process::Command,
    sync::Mutex,
    time::{Instant, timeout},
};

use crate::{
    error::{Error, Kind, Result},
    host::Host,
};

/// Credentials are renewed this long before they expire.
const MARGIN: SignedDuration = SignedDuration::from_mins(5);
/// Those that name no expiry may still be replaced, as login tools do to `~/.aws/credentials`.
const LONGEST_KEPT: Duration = Duration::from_mins(15);
/// Any result is kept this long, so that a burst of requests runs the CLI once.
const SHORTEST_KEPT: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_mins(2);

pub enum Source {
    Variables(Credentials),
    Cli(PathBuf),
}

impl Source {
    /// A profile named in the config beats the host's variables, as `aws --profile` does.
    pub fn find(host: &Host, profile: Option<&str>) -> Result<Self> {
        if let (None, Some(id), Some(key)) = (
            profile,
            host.var("AWS_ACCESS_KEY_ID"),
            host.var("AWS_SECRET_ACCESS_KEY"),
        ) {
            let token = host.var("AWS_SESSION_TOKEN").map(String::from);
            return Ok(Self::Variables(Credentials::new(
                id,
                key,
                token,
                None,
                "host variables",
            )));
        }
        host.find_program("aws").map(Self::Cli).ok_or_else(|| {
            Kind::ConfigInvalid
                .error("`secrets { aws }` needs the AWS CLI to find credentials, and `aws` is not on the PATH")
                .hint("install version 2 of the AWS CLI, or export AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
        })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Exported {
    access_key_id: String,
    secret_access_key: String,
    session_token: Option<String>,
    expiration: Option<Timestamp>,
}

struct Cached {
    result: Result<Credentials>,
    fetched: Instant,
    /// By the wall clock, which goes on while a laptop sleeps.
    renew: Option<Timestamp>,
}

impl Cached {
    fn is_fresh(&self) -> bool {
        let usable = self.result.is_ok() && self.renew.is_none_or(|renew| Timestamp::now() < renew);
        self.fetched.elapsed() < if usable { LONGEST_KEPT } else { SHORTEST_KEPT }
    }
}

pub struct Account {
    host: Host,
    profile: Option<String>,
    cached: Mutex<Option<Cached>>,
}

impl Account {
    pub fn new(host: &Host, profile: Option<String>) -> Self {
        Self {
            host: host.clone(),
            profile,
            cached: Mutex::default(),
        }
    }

    pub async fn credentials(&self) -> Result<Credentials> {
        let mut cached = self.cached.lock().await;
        if let Some(cached) = cached.as_ref().filter(|cached| cached.is_fresh()) {
            return cached.result.clone();
        }
        let exported = match Source::find(&self.host, self.profile.as_deref())? {
            Source::Variables(credentials) => return Ok(credentials),
            Source::Cli(program) => self.export(program).await,
        };
        let renew = exported
            .as_ref()
            .ok()
            .and_then(|exported| exported.expiration?.checked_sub(MARGIN).ok());
        let result = exported.map(|exported| {
            Credentials::new(
                exported.access_key_id,
                exported.secret_access_key,
                exported.session_token,
                None,
                "AWS CLI",
            )
        });
        *cached = Some(Cached {
            result: result.clone(),
            fetched: Instant::now(),
            renew,
        });
        result
    }

    async fn export(&self, program: PathBuf) -> Result<Exported> {
        let run = Command::new(program)
            .args(["configure", "export-credentials", "--format", "process"])
            .args(
                self.profile
                    .iter()
                    .map(|profile| format!("--profile={profile}")),
            )
            .env_clear()
            .envs(&self.host.env)
            .current_dir(&self.host.home)
            .stdin(Stdio::null())
            .kill_on_drop(true)
            .output();
        let output = timeout(PATIENCE, run)
            .await
            .map_err(std::io::Error::from)??;
        // Neither a parse error nor stdout is passed on: they could quote the credentials.
        let exported = serde_json::from_slice(&output.stdout)
            .ok()
            .filter(|_| output.status.success());
        exported.ok_or_else(|| self.failure(&String::from_utf8_lossy(&output.stderr)))
    }

    /// The agent sees this message, and a `credential_process` can print anything, so what the CLI
    /// said only chooses the advice.
    fn failure(&self, complaint: &str) -> Error {
        let profile = self.profile.as_deref().or(self.host.var("AWS_PROFILE"));
        let option = profile
            .map(|name| format!(" --profile {name}"))
            .unwrap_or_default();
        let complaint = complaint.to_lowercase();
        let (problem, fix) = if complaint.contains("invalid choice") {
            (
                "the host's AWS CLI is too old to export credentials",
                "install version 2.9 or later".into(),
            )
        } else if complaint
            .split(|other: char| !other.is_alphabetic())
            .any(|word| word == "sso")
        {
            (
                "the host's AWS SSO login has expired",
                format!("run `aws sso login{option}` on the host, then try again"),
            )
        } else {
            (
                "the host has no usable AWS credentials",
                format!("run `aws sts get-caller-identity{option}` on the host to see why"),
            )
        };
        Kind::AgentFailed.error(problem).hint(fix)
    }
}
