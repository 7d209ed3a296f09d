//! Asking the host's own proxy for a tunnel.

use std::{io, net::IpAddr};

use hyper::{
    Request,
    header::{self, HeaderValue},
};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{client::Client, pump::Connection, refusal::whole};
use crate::config::{Endpoint, HostName};

pub async fn connect(
    proxy: Connection,
    endpoint: &Endpoint,
    authorisation: Option<&HeaderValue>,
) -> io::Result<Connection> {
    let mut request =
        Request::connect(endpoint.to_string()).header(header::HOST, endpoint.to_string());
    if let Some(authorisation) = authorisation {
        request = request.header(header::PROXY_AUTHORIZATION, authorisation);
    }
    let mut client = Client::new(proxy).await?;
    let response = client
        .send(request.body(whole("")).map_err(io::Error::other)?)
        .await?;
    if !response.status().is_success() {
        return Err(io::Error::other(format!(
            "it answered {}",
            response.status()
        )));
    }
    let tunnel = hyper::upgrade::on(response)
        .await
        .map_err(io::Error::other)?;
    Ok(Box::new(TokioIo::new(tunnel)))
}

/// RFC 1928, with the password login of RFC 1929.
pub async fn socks(
    mut proxy: Connection,
    endpoint: &Endpoint,
    login: Option<(&str, &str)>,
) -> io::Result<Connection> {
    const ANONYMOUS: u8 = 0;
    const PASSWORD: u8 = 2;
    let counted = |text: &str| -> io::Result<Vec<u8>> {
        Ok([
            &[u8::try_from(text.len()).map_err(io::Error::other)?],
            text.as_bytes(),
        ]
        .concat())
    };

    let greeting: &[u8] = if login.is_some() {
        &[5, 2, ANONYMOUS, PASSWORD]
    } else {
        &[5, 1, ANONYMOUS]
    };
    let admitted = match (exchange(&mut proxy, greeting).await?, login) {
        (PASSWORD, Some((user, password))) => {
            exchange(
                &mut proxy,
                &[vec![1], counted(user)?, counted(password)?].concat(),
            )
            .await?
                == 0
        }
        (method, _) => method == ANONYMOUS,
    };
    if !admitted {
        return Err(io::Error::other("it refused the login"));
    }

    let address = match &endpoint.host {
        HostName::Address(IpAddr::V4(address)) => [&[1][..], &address.octets()].concat(),
        HostName::Domain(name) => [vec![3], counted(name)?].concat(),
        HostName::Address(IpAddr::V6(address)) => [&[4][..], &address.octets()].concat(),
    };
    let request = [&[5, 1, 0][..], &address, &endpoint.port.to_be_bytes()].concat();
    let status = exchange(&mut proxy, &request).await?;
    if status != 0 {
        return Err(io::Error::other(format!(
            "it answered with SOCKS error {status}"
        )));
    }
    let bound_address = match proxy.read_u16().await? {
        1 => 4,
        4 => 16,
        _ => proxy.read_u8().await?.into(),
    };
    proxy.read_exact(&mut vec![0; bound_address + 2]).await?;
    Ok(proxy)
}

/// Every SOCKS reply starts with a version and a status. Gives the status.
async fn exchange(proxy: &mut Connection, message: &[u8]) -> io::Result<u8> {
    proxy.write_all(message).await?;
    Ok(proxy.read_u16().await?.to_be_bytes()[1])
}
