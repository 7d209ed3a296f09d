//! An npm registry with one package, whose program prints its version.

use std::sync::{Arc, Mutex};

use serde_json::{Map, Value, json};
use url::Url;

use crate::support::{Proxy, Reply, Server, docker};

pub struct Registry {
    /// Unique, so that no other test has an image of it.
    pub package: String,
    /// Each version with its program, oldest first.
    releases: Arc<Mutex<Vec<(String, String)>>>,
    _server: Server,
}

impl Registry {
    /// Stands in for the one that the base image's npm uses.
    pub fn behind(proxy: &Proxy) -> Self {
        let ask = [
            "run",
            "--rm",
            "--network=none",
            "node:24-trixie-slim",
            "npm",
            "config",
            "get",
            "registry",
        ];
        let address = Url::parse(&docker(ask)).unwrap();
        let package = format!("helper-{:x}", getrandom::u64().unwrap());
        let releases = Arc::<Mutex<Vec<(String, String)>>>::default();
        let (name, published, base) = (package.clone(), releases.clone(), address.clone());
        let server = proxy.https(&[address.host_str().unwrap()], move |request| {
            let releases = published.lock().unwrap();
            let wanted = releases.iter().find(|(version, _)| request.path.ends_with(&format!("/{version}.tgz")));
            match (wanted, releases.last()) {
                (Some((version, program)), _) => Reply::ok(archive(&name, version, program)),
                (None, Some((latest, _))) if request.path.ends_with(&name) => {
                    let versions: Map<_, _> = releases
                        .iter()
                        .map(|(version, _)| {
                            let mut manifest = manifest(&name, version);
                            manifest["dist"] = json!({ "tarball": format!("{base}{name}/-/{version}.tgz") });
                            (version.clone(), manifest)
                        })
                        .collect();
                    Reply::json(&json!({ "name": name, "dist-tags": { "latest": latest }, "versions": versions }))
                }
                _ => Reply::json(&json!({})).status(404),
            }
        });
        Self {
            package,
            releases,
            _server: server,
        }
    }

    pub fn publish(&self, version: &str) {
        self.publish_program(version, &format!("echo {version}"));
    }

    pub fn publish_program(&self, version: &str, script: &str) {
        self.releases
            .lock()
            .unwrap()
            .push((version.into(), format!("#!/bin/sh\n{script}\n")));
    }

    pub fn withdraw_all(&self) {
        self.releases.lock().unwrap().clear();
    }

    /// Defines and selects the agent `helper`.
    pub fn config(&self) -> String {
        format!(
            "agent \"helper\" {{ command \"helper\"; npm \"{}\" }}\nprofile \"helper\"\n",
            self.package
        )
    }
}

fn manifest(name: &str, version: &str) -> Value {
    json!({ "name": name, "version": version, "bin": { "helper": "helper" } })
}

fn archive(name: &str, version: &str, program: &str) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (file, text) in [
        ("package.json", manifest(name, version).to_string().as_str()),
        ("helper", program),
    ] {
        let mut header = tar::Header::new_ustar();
        header.set_entry_type(tar::EntryType::Regular);
        header.set_mode(0o755);
        header.set_size(text.len() as u64);
        archive
            .append_data(&mut header, format!("package/{file}"), text.as_bytes())
            .unwrap();
    }
    archive.into_inner().unwrap()
}
