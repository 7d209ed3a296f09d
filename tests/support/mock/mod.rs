//! Servers on loopback that stand in for the internet.

mod authority;
mod model;
mod protocol;
mod proxy;
mod server;
mod signature;

pub use authority::Authority;
pub use model::Model;
pub use proxy::{Asked, Proxy};
pub use server::{Reply, Request, Server};

use super::TestHost;

impl TestHost {
    /// Trusts `authority` as a company's would be. The system's roots are no longer trusted.
    pub fn trusting(self, authority: &Authority) -> Self {
        let file = self.write(self.root().join("authority.pem"), authority.pem());
        self.env("SSL_CERT_FILE", &file)
            .env("NODE_EXTRA_CA_CERTS", &file)
    }

    /// Sends the host's traffic, and so the gateway's, to `proxy`, and trusts its authority.
    pub fn behind(self, proxy: &Proxy) -> Self {
        self.env("HTTPS_PROXY", proxy.url())
            .env("HTTP_PROXY", proxy.url())
            .trusting(proxy.authority())
    }
}
