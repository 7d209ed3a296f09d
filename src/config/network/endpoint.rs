//! Hosts and ports, in the one spelling that rules are checked against and that is then dialled.

use std::{fmt, net::IpAddr, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Kind, Result};

/// The longest name that DNS carries.
const LONGEST_NAME: usize = 253;

#[derive(Clone, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
pub enum HostName {
    /// Lower-case ASCII, with no dot at the end.
    Domain(String),
    Address(IpAddr),
}

impl FromStr for HostName {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self> {
        let invalid = || {
            Kind::ConfigInvalid
                .error(format!("`{typed}` is not a host name or address"))
                .hint("write a host like \"example.com\", \"*.example.com\" or \"example.com:22\"")
        };
        // The URL parser would decode percent signs, and takes long over long Unicode names.
        if typed.contains('%') || typed.len() > 4 * LONGEST_NAME {
            return Err(invalid());
        }
        if let Ok(address) = typed.parse::<IpAddr>() {
            return Ok(Self::Address(address.to_canonical()));
        }
        match url::Host::parse(typed).map_err(|_| invalid())? {
            url::Host::Ipv4(address) => Ok(Self::Address(address.into())),
            url::Host::Ipv6(address) => Ok(Self::Address(address.to_canonical())),
            url::Host::Domain(name) => {
                let name = name.strip_suffix('.').unwrap_or(&name);
                let valid = name.len() <= LONGEST_NAME && name.split('.').all(is_label);
                valid.then(|| Self::Domain(name.into())).ok_or_else(invalid)
            }
        }
    }
}

fn is_label(label: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    (1..=63).contains(&label.len()) && label.bytes().all(allowed)
}

impl fmt::Display for HostName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Domain(name) => formatter.write_str(name),
            Self::Address(IpAddr::V4(address)) => write!(formatter, "{address}"),
            Self::Address(IpAddr::V6(address)) => write!(formatter, "[{address}]"),
        }
    }
}

/// Where a connection goes.
#[derive(Clone, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
pub struct Endpoint {
    pub host: HostName,
    pub port: u16,
}

impl Endpoint {
    /// Reads `host:port`, or a host alone where there is a usual port.
    pub fn parse(authority: &str, usual_port: Option<u16>) -> Result<Self> {
        let (host, port) = split_port(authority)?;
        let missing = || Kind::ConfigInvalid.error(format!("`{authority}` names no port"));
        Ok(Self {
            host: host.parse()?,
            port: port.or(usual_port).ok_or_else(missing)?,
        })
    }

    /// Where a URL leads, if it is one and has a host.
    pub fn of_url(url: &str) -> Option<Self> {
        let url = url::Url::parse(url).ok()?;
        Some(Self {
            host: url.host_str()?.parse().ok()?,
            port: url.port_or_known_default()?,
        })
    }

    /// Whether this is the machine that the connection starts on.
    pub fn is_loopback(&self) -> bool {
        match &self.host {
            HostName::Domain(name) => name == "localhost",
            HostName::Address(address) => address.is_loopback(),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}

pub fn parse_port(typed: &str) -> Result<u16> {
    let digits = typed.bytes().all(|byte| byte.is_ascii_digit());
    let port = typed.parse().ok().filter(|port| digits && *port != 0);
    port.ok_or_else(|| {
        Kind::ConfigInvalid
            .error(format!("`{typed}` is not a port"))
            .hint("a port is a number from 1 to 65535")
    })
}

/// Takes the port, if any, off `host:port`. An IPv6 address needs brackets to have one.
pub(super) fn split_port(typed: &str) -> Result<(&str, Option<u16>)> {
    match typed.rsplit_once(':') {
        Some((host, port)) if !host.contains(':') || host.ends_with(']') => {
            Ok((host, Some(parse_port(port)?)))
        }
        _ => Ok((typed, None)),
    }
}
