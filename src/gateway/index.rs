//! Finding the download host of a package index, so that one answer covers both.
//!
//! Only a host that the user has just allowed is asked, and only in the two protocols that put
//! downloads elsewhere: Cargo's sparse index and Python's simple API.

use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use hyper::{Request, header};
use serde::Deserialize;
use tokio::time::timeout;

use super::{client::Client, pump::Connection, refusal::whole};
use crate::config::{Endpoint, HostName, HostPattern};

const PATIENCE: Duration = Duration::from_secs(5);
const LARGEST_PAGE: usize = 2 << 20;
const SIMPLE_API: &str = "application/vnd.pypi.simple.v1+json";

#[derive(Deserialize)]
struct CargoConfig {
    dl: String,
}

#[derive(Deserialize)]
struct PythonProject {
    files: Vec<PythonFile>,
}

#[derive(Deserialize)]
struct PythonFile {
    url: String,
}

/// `connect` opens verified TLS to `index`. Only a name counts, and only for https on its usual port.
pub async fn download_host<F>(index: &Endpoint, connect: impl Fn() -> F) -> Option<Endpoint>
where
    F: Future<Output = Option<Connection>>,
{
    let cargo = async {
        let page = fetch(connect().await?, index, "/config.json", "application/json").await?;
        Some(serde_json::from_slice::<CargoConfig>(&page).ok()?.dl)
    };
    let python = async {
        let page = fetch(connect().await?, index, "/simple/pip/", SIMPLE_API).await?;
        let mut project = serde_json::from_slice::<PythonProject>(&page).ok()?;
        Some(project.files.pop()?.url)
    };
    let (cargo, python) = tokio::join!(timeout(PATIENCE, cargo), timeout(PATIENCE, python));
    let url = cargo.ok().flatten().or(python.ok().flatten())?;
    Endpoint::of_url(&url)
        .filter(|named| named.port == 443 && matches!(named.host, HostName::Domain(_)))
}

async fn fetch(
    connection: Connection,
    index: &Endpoint,
    path: &str,
    accept: &str,
) -> Option<bytes::Bytes> {
    let request = Request::get(path)
        .header(header::HOST, HostPattern::from(index).to_string())
        .header(header::ACCEPT, accept)
        .header(
            header::USER_AGENT,
            concat!("ramekin/", env!("CARGO_PKG_VERSION")),
        )
        .body(whole(""));
    let mut client = Client::new(connection).await.ok()?;
    let response = client
        .send(request.ok()?)
        .await
        .ok()
        .filter(|response| response.status().is_success())?;
    let page = Limited::new(response.into_body(), LARGEST_PAGE)
        .collect()
        .await
        .ok()?;
    Some(page.to_bytes())
}
