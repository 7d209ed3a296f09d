//! The host keys that the user's own ssh has accepted, so that ssh in the container checks an
//! allowed server as strictly. The rest of `known_hosts`, a list of the user's machines, stays out.

use std::process::Stdio;

use tokio::{process::Command, sync::Mutex};

use super::{gate::Gate, rules::Ruling};
use crate::{config::Endpoint, host::Host};

pub struct KnownHosts {
    /// Locked during a search, so that the container cannot start processes in bulk.
    host: Mutex<Host>,
}

impl KnownHosts {
    pub fn new(host: &Host) -> Self {
        Self {
            host: Mutex::new(host.clone()),
        }
    }

    /// Lines in the format of `known_hosts`. ssh-keygen does the search, as names may be hashed.
    pub async fn of(&self, endpoint: &Endpoint, gate: &Gate) -> Vec<u8> {
        let host = self.host.lock().await;
        let (Ruling::Allowed(_), Some(program)) =
            (gate.judge(endpoint), host.find_program("ssh-keygen"))
        else {
            return Vec::new();
        };
        let address = endpoint.host.to_string();
        let name = match (address.trim_matches(['[', ']']), endpoint.port) {
            (name, 22) => name.to_owned(),
            (name, port) => format!("[{name}]:{port}"),
        };
        let search = Command::new(program)
            .args(["-q", "-F", &name, "-f"])
            .arg(host.home.join(".ssh/known_hosts"))
            .stdin(Stdio::null())
            .kill_on_drop(true)
            .output();
        search.await.map(|found| found.stdout).unwrap_or_default()
    }
}
