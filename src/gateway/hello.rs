//! Checking that a client which speaks TLS names the host that it asked for. Otherwise an allowed
//! host would be a way to every other site on the same servers.

use std::io;

use rustls::server::Acceptor;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::config::HostName;

/// Several times the size of a hello with post-quantum keys and a session ticket.
const LONGEST_HELLO: usize = 32 << 10;

pub enum Opening {
    /// A hello for the right host.
    Tls(Vec<u8>),
    /// The start of some other protocol. It is empty if the client has closed.
    Other(Vec<u8>),
    /// A hello for another host or for none, or TLS that cannot be read.
    Wrong,
}

/// Reads no more than it takes to tell what the client speaks.
pub async fn read_opening(
    client: &mut (impl AsyncRead + Unpin),
    host: &HostName,
) -> io::Result<Opening> {
    let mut bytes = Vec::with_capacity(2048);
    client.read_buf(&mut bytes).await?;
    // Every type of record, as servers pass over some others to find a hello.
    if !matches!(bytes.first(), Some(20..=24)) {
        return Ok(Opening::Other(bytes));
    }
    let mut acceptor = Acceptor::default();
    let mut parsed = 0;
    loop {
        if parsed == bytes.len()
            && (parsed > LONGEST_HELLO || client.read_buf(&mut bytes).await? == 0)
        {
            return Ok(Opening::Wrong);
        }
        parsed += acceptor.read_tls(&mut &bytes[parsed..])?;
        let Ok(accepted) = acceptor.accept() else {
            return Ok(Opening::Wrong);
        };
        if let Some(accepted) = accepted {
            let named = match accepted.client_hello().server_name() {
                Some(name) => name.parse().as_ref() == Ok(host),
                // TLS has no way to name an address.
                None => matches!(host, HostName::Address(_)),
            };
            return Ok(if named {
                Opening::Tls(bytes)
            } else {
                Opening::Wrong
            });
        }
    }
}
