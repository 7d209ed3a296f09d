//! The certificate authority of one session. Its key is never written anywhere.

use std::{io, sync::Arc};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::{ServerConfig, pki_types::PrivatePkcs8KeyDer};
use tokio_rustls::TlsAcceptor;

use crate::{config::HostName, gateway::upstream::crypto};

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    /// rcgen's default validity, which spans centuries, suits a virtual machine whose clock has drifted.
    pub fn new() -> io::Result<Self> {
        let mut params = CertificateParams::default();
        params
            .distinguished_name
            .push(DnType::CommonName, "ramekin session authority");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        // Python 3.13 rejects an authority without these.
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let issuer = KeyPair::generate().and_then(|key| CertifiedIssuer::self_signed(params, key));
        issuer.map(Self).map_err(io::Error::other)
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// A server that presents itself as `host`.
    pub fn acceptor(&self, host: &HostName) -> io::Result<TlsAcceptor> {
        let name = match host {
            HostName::Domain(name) => name.clone(),
            HostName::Address(address) => address.to_string(),
        };
        let mut params = CertificateParams::new([name]).map_err(io::Error::other)?;
        params
            .distinguished_name
            .push(DnType::CommonName, "ramekin gateway");
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let key = KeyPair::generate().map_err(io::Error::other)?;
        let certificate = params.signed_by(&key, &self.0).map_err(io::Error::other)?;
        let mut config = ServerConfig::builder_with_provider(crypto())
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .with_no_client_auth()
            .with_single_cert(
                vec![certificate.into()],
                PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
            )
            .map_err(io::Error::other)?;
        config.alpn_protocols = vec![b"http/1.1".into()];
        // Each connection has a server of its own, so there is nothing to resume.
        config.send_tls13_tickets = 0;
        Ok(Arc::new(config).into())
    }
}
