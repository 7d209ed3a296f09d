//! A certificate authority for mock servers.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, KeyUsagePurpose};
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, Serialize)]
pub struct Authority {
    certificate: String,
    key: String,
}

impl Authority {
    pub fn new() -> Self {
        let key = KeyPair::generate().unwrap();
        Self {
            certificate: Self::params().self_signed(&key).unwrap().pem(),
            key: key.serialize_pem(),
        }
    }

    /// The same one for every test and every run. ramekin builds an image for each authority that
    /// a host trusts, which would otherwise be most of a test's time.
    pub fn shared() -> Self {
        let directory = Path::new(env!("CARGO_TARGET_TMPDIR"));
        fs_err::create_dir_all(directory).unwrap();
        let path = directory.join("authority.json");
        let mut file = tempfile::NamedTempFile::new_in(directory).unwrap();
        file.write_all(&serde_json::to_vec(&Self::new()).unwrap())
            .unwrap();
        // The first to get here wins.
        let _ = file.persist_noclobber(&path);
        serde_json::from_slice(&fs_err::read(path).unwrap()).unwrap()
    }

    pub fn pem(&self) -> String {
        self.certificate.clone()
    }

    fn params() -> CertificateParams {
        let mut params = CertificateParams::default();
        params
            .distinguished_name
            .push(DnType::CommonName, "Test authority");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        params
    }

    /// TLS for a server that has these host names or addresses.
    pub fn server_config(&self, names: &[&str]) -> Arc<ServerConfig> {
        let names: Vec<_> = names.iter().map(|&name| name.to_owned()).collect();
        let mut params = CertificateParams::new(names).unwrap();
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate().unwrap();
        let issuer = Issuer::new(Self::params(), KeyPair::from_pem(&self.key).unwrap());
        let certificate = params.signed_by(&key, &issuer).unwrap();
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        #[allow(deprecated, reason = "a mock needs no post-quantum key exchange")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate.into()], key);
        Arc::new(config.unwrap())
    }
}
