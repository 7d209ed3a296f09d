//! The one place where the gateway looks names up and opens connections.

use std::{
    io,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use futures_util::{FutureExt, future::BoxFuture};
use tokio::{
    net::{TcpStream, lookup_host},
    sync::Semaphore,
    task::JoinSet,
    time::timeout,
};

use super::pump::Connection;

/// How long an address is tried alone before the next joins in (RFC 8305).
const HEAD_START: Duration = Duration::from_millis(250);

/// Each lookup occupies a thread.
static LOOKUPS: Semaphore = Semaphore::const_new(16);

pub trait Sockets: Send + Sync {
    fn resolve(&self, name: String) -> BoxFuture<'static, io::Result<Vec<IpAddr>>>;
    fn connect(&self, address: SocketAddr) -> BoxFuture<'static, io::Result<Connection>>;
}

pub struct System;

impl Sockets for System {
    fn resolve(&self, name: String) -> BoxFuture<'static, io::Result<Vec<IpAddr>>> {
        async move {
            let _turn = LOOKUPS.acquire().await;
            Ok(lookup_host((name, 0))
                .await?
                .map(|found| found.ip())
                .collect())
        }
        .boxed()
    }

    fn connect(&self, address: SocketAddr) -> BoxFuture<'static, io::Result<Connection>> {
        async move {
            let stream = TcpStream::connect(address).await?;
            stream.set_nodelay(true)?;
            Ok(Box::new(stream) as Connection)
        }
        .boxed()
    }
}

/// Connects to whichever of `addresses` answers first.
pub async fn connect_any(
    sockets: &Arc<dyn Sockets>,
    addresses: &[IpAddr],
    port: u16,
) -> io::Result<Connection> {
    let mut waiting = addresses.iter();
    let mut attempts = JoinSet::new();
    let mut failure = io::Error::other("the name has no address");
    loop {
        if let Some(address) = waiting.next() {
            attempts.spawn(sockets.connect(SocketAddr::new(*address, port)));
        }
        match timeout(HEAD_START, attempts.join_next()).await {
            Ok(None) => return Err(failure),
            Ok(Some(attempt)) => match attempt? {
                Ok(connection) => return Ok(connection),
                Err(cause) => failure = cause,
            },
            Err(_) => {}
        }
    }
}
