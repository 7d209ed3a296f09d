//! Reaching an allowed host as the host machine would: through its proxy, and with its certificates.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    sync::Arc,
    time::Duration,
};

use hyper::header::HeaderValue;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use rustls::{ClientConfig, RootCertStore, crypto::CryptoProvider, pki_types::ServerName};
use tokio::{sync::OnceCell, task::spawn_blocking, time::timeout};
use tokio_rustls::TlsConnector;

use super::{
    address::is_public,
    chain,
    pump::{Connection, Io},
    sockets::{Sockets, connect_any},
};
use crate::{
    config::{Endpoint, HostName},
    error::{Kind, Result},
    host::Host,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Behind a proxy, outside names often do not resolve at all.
const PROXIED_LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);

pub const LOOPBACK: [IpAddr; 2] = [
    IpAddr::V4(Ipv4Addr::LOCALHOST),
    IpAddr::V6(Ipv6Addr::LOCALHOST),
];

/// What a connection will carry, which decides how a proxy is used.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Traffic {
    Opaque,
    PlainHttp,
}

pub enum Route {
    Direct,
    /// The connection ends at an HTTP proxy, which wants whole URLs and perhaps this authorisation.
    Proxy(Option<HeaderValue>),
}

pub enum DialError {
    Private(IpAddr),
    Io(io::Error),
}

impl From<io::Error> for DialError {
    fn from(cause: io::Error) -> Self {
        Self::Io(cause)
    }
}

pub struct Upstream {
    sockets: Arc<dyn Sockets>,
    proxies: Matcher,
    host: Host,
    tls: OnceCell<TlsConnector>,
}

impl Upstream {
    pub fn new(host: &Host, sockets: Arc<dyn Sockets>) -> Result<Self> {
        let setting = |name: &str| {
            host.var(&name.to_lowercase())
                .or(host.var(name))
                .unwrap_or_default()
        };
        let proxies = Matcher::builder()
            .all(setting("ALL_PROXY"))
            .http(setting("HTTP_PROXY"))
            .https(setting("HTTPS_PROXY"))
            .no(setting("NO_PROXY"))
            .build_strict()
            .map_err(|_| {
                Kind::ConfigInvalid
                    .error("HTTPS_PROXY, HTTP_PROXY or ALL_PROXY does not hold the URL of a proxy")
                    .hint("write it like http://proxy.example.com:3128, with any password percent-encoded")
            })?;
        Ok(Self {
            sockets,
            proxies,
            host: host.clone(),
            tls: OnceCell::new(),
        })
    }

    /// Resolves the name once, and dials what was checked.
    pub async fn dial(
        &self,
        endpoint: &Endpoint,
        may_be_private: bool,
        traffic: Traffic,
    ) -> Result<(Connection, Route), DialError> {
        let proxy = self.proxy_for(endpoint, traffic);
        let dial = async {
            let mut addresses = match proxy {
                None => self.resolve(&endpoint.host).await?,
                Some(_) if may_be_private => Vec::new(),
                Some(_) => {
                    let lookup = timeout(PROXIED_LOOKUP_TIMEOUT, self.resolve(&endpoint.host));
                    lookup.await.ok().and_then(Result::ok).unwrap_or_default()
                }
            };
            let private = addresses.iter().find(|address| !is_public(**address));
            if let Some(&private) = private.filter(|_| !may_be_private) {
                addresses.retain(|address| is_public(*address));
                // A proxy picks among the addresses itself.
                if addresses.is_empty() || proxy.is_some() {
                    return Err(DialError::Private(private));
                }
            }
            let (connection, route) = match &proxy {
                None => (
                    connect_any(&self.sockets, &addresses, endpoint.port).await?,
                    Route::Direct,
                ),
                Some(proxy) => self
                    .through(proxy, endpoint, traffic)
                    .await
                    .map_err(|cause| {
                        io::Error::other(format!("through the host's proxy: {cause}"))
                    })?,
            };
            Ok((connection, route))
        };
        timeout(CONNECT_TIMEOUT, dial)
            .await
            .map_err(io::Error::from)?
    }

    pub async fn dial_loopback(&self, port: u16) -> io::Result<Connection> {
        connect_any(&self.sockets, &LOOPBACK, port).await
    }

    /// Opens TLS, and verifies that the other end is `host`.
    pub async fn secure(
        &self,
        connection: impl Io + 'static,
        host: &HostName,
    ) -> io::Result<Connection> {
        let name = match host {
            HostName::Domain(name) => {
                ServerName::try_from(name.clone()).map_err(io::Error::other)?
            }
            HostName::Address(address) => (*address).into(),
        };
        let load = || async {
            let machine = self.host.clone();
            spawn_blocking(move || connector(&machine)).await?
        };
        let connector = self.tls.get_or_try_init(load).await?;
        Ok(Box::new(
            timeout(CONNECT_TIMEOUT, connector.connect(name, connection)).await??,
        ))
    }

    async fn resolve(&self, host: &HostName) -> io::Result<Vec<IpAddr>> {
        match host {
            HostName::Address(address) => Ok(vec![*address]),
            HostName::Domain(name) if name == "localhost" => Ok(LOOPBACK.into()),
            HostName::Domain(name) => self.sockets.resolve(name.clone()).await,
        }
    }

    fn proxy_for(&self, endpoint: &Endpoint, traffic: Traffic) -> Option<Intercept> {
        let scheme = if traffic == Traffic::PlainHttp {
            "http"
        } else {
            "https"
        };
        let target = format!("{scheme}://{endpoint}").parse().ok()?;
        self.proxies
            .intercept(&target)
            .filter(|_| !endpoint.is_loopback())
    }

    async fn through(
        &self,
        proxy: &Intercept,
        endpoint: &Endpoint,
        traffic: Traffic,
    ) -> io::Result<(Connection, Route)> {
        let scheme = proxy.uri().scheme_str().unwrap_or_default();
        let usual_port = match scheme {
            "http" => 80,
            "https" => 443,
            _ => 1080,
        };
        let authority = proxy
            .uri()
            .authority()
            .map_or("", |authority| authority.as_str());
        let address = Endpoint::parse(authority, Some(usual_port)).map_err(io::Error::other)?;
        let addresses = self.resolve(&address.host).await?;
        let mut connection = connect_any(&self.sockets, &addresses, address.port).await?;
        if scheme == "https" {
            connection = self.secure(connection, &address.host).await?;
        }
        Ok(match (scheme, traffic) {
            ("socks5" | "socks5h", _) => (
                chain::socks(connection, endpoint, proxy.raw_auth()).await?,
                Route::Direct,
            ),
            ("http" | "https", Traffic::PlainHttp) => {
                (connection, Route::Proxy(proxy.basic_auth().cloned()))
            }
            ("http" | "https", Traffic::Opaque) => (
                chain::connect(connection, endpoint, proxy.basic_auth()).await?,
                Route::Direct,
            ),
            _ => {
                return Err(io::Error::other(
                    "only HTTP and SOCKS5 proxies are supported",
                ));
            }
        })
    }
}

/// Reads hundreds of certificates, so it waits for the first connection that needs them.
fn connector(host: &Host) -> io::Result<TlsConnector> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    for file in host.extra_certificate_files() {
        roots.add_parsable_certificates(
            rustls_native_certs::load_certs_from_paths(Some(&file), None).certs,
        );
    }
    let config = ClientConfig::builder_with_provider(crypto())
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(Arc::new(config).into())
}

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but aws-lc is a large C build"
)]
pub fn crypto() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}
