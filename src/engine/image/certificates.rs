//! The host's extra certificates, as a part of an image.

use std::collections::{BTreeMap, BTreeSet};

use crate::{error::Result, host::Host};

const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";

/// Instructions that make the system's bundle, Node and Python trust them.
const INSTRUCTIONS: &str = "\
COPY certificates /usr/local/share/ca-certificates/ramekin.crt
COPY trust.sh /opt/ramekin/
RUN sh /opt/ramekin/trust.sh
ENV NODE_EXTRA_CA_CERTS=/usr/local/share/ca-certificates/ramekin.crt \\
    SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt \\
    REQUESTS_CA_BUNDLE=/etc/ssl/certs/ca-certificates.crt
";

pub struct Certificates(String);

impl Certificates {
    pub fn of(host: &Host) -> Result<Self> {
        let mut found = BTreeSet::new();
        for file in host.extra_certificate_files() {
            found.extend(blocks(&String::from_utf8_lossy(&fs_err::read(file)?)));
        }
        Ok(Self(found.into_iter().collect()))
    }

    pub fn pem(&self) -> &str {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds what trusts them to a Dockerfile and its context.
    pub fn add_to(&self, dockerfile: &mut String, files: &mut BTreeMap<String, String>) {
        if !self.is_empty() {
            dockerfile.push_str(INSTRUCTIONS);
            files.insert("certificates".into(), self.0.clone());
            files.insert(
                "trust.sh".into(),
                include_str!("../../builtin/image/trust.sh").into(),
            );
        }
    }
}

/// Only the certificates: a PEM file may hold a private key too.
fn blocks(pem: &str) -> Vec<String> {
    let bodies = pem
        .split(BEGIN)
        .skip(1)
        .filter_map(|rest| rest.split_once(END));
    bodies
        .map(|(body, _)| format!("{BEGIN}\n{}\n{END}\n", body.trim().replace('\r', "")))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_private_key_beside_a_certificate_stays_out() {
        let pem =
            format!("note\r\n{BEGIN}\r\nAA\r\nBB\r\n{END}\r\n-----BEGIN PRIVATE KEY-----\nCC\n");
        assert_eq!(blocks(&pem), [format!("{BEGIN}\nAA\nBB\n{END}\n")]);
    }
}
