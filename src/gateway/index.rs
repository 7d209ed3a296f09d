//! Finding the download host of a package index, so that one answer covers both.
//!
//! Only a host that the user has just allowed is asked, and only in the two protocols that put
//! downloads elsewhere: Cargo's sparse index and Python's simple API.

use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use hyper::{Request, header};
use serde::Deserialize;
use tokio::time::timeout;

use super::{
    client::Client,
    refusal::whole,
    upstream::{Traffic, Upstream},
};
use crate::config::{Allowed, Endpoint, HostPattern};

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

pub async fn download_host(upstream: &Upstream, index: &Endpoint) -> Option<Allowed> {
    let cargo = async {
        let (page, private) = fetch(upstream, index, "/config.json", "application/json").await?;
        Some((
            serde_json::from_slice::<CargoConfig>(&page).ok()?.dl,
            private,
        ))
    };
    let python = async {
        let (page, private) = fetch(upstream, index, "/simple/pip/", SIMPLE_API).await?;
        Some((
            serde_json::from_slice::<PythonProject>(&page)
                .ok()?
                .files
                .pop()?
                .url,
            private,
        ))
    };
    let (cargo, python) = tokio::join!(timeout(PATIENCE, cargo), timeout(PATIENCE, python));
    let (url, private) = cargo.ok().flatten().or(python.ok().flatten())?;
    let endpoint = Endpoint::of_url(&url).filter(|endpoint| !endpoint.is_loopback())?;
    Some(Allowed {
        host: HostPattern::from(&endpoint),
        public_only: !private,
    })
}

/// A page over verified TLS, and whether it came from a private address.
async fn fetch(
    upstream: &Upstream,
    index: &Endpoint,
    path: &str,
    accept: &str,
) -> Option<(bytes::Bytes, bool)> {
    let dialled = upstream.dial(index, true, Traffic::Opaque).await.ok()?;
    let connection = upstream
        .secure(dialled.connection, &index.host)
        .await
        .ok()?;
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
    Some((page.to_bytes(), dialled.private))
}
