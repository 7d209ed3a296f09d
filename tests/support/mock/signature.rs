//! AWS Signature Version 4, written apart from the library that ramekin signs with.

use std::fmt::Write;

use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use super::Request;

impl Request {
    /// Whether the request, as it arrived, was signed with this key.
    pub fn is_signed_by(&self, key_id: &str, secret: &str) -> bool {
        self.check_signature(key_id, secret) == Some(true)
    }

    fn check_signature(&self, key_id: &str, secret: &str) -> Option<bool> {
        let fields = self
            .header("authorization")?
            .strip_prefix("AWS4-HMAC-SHA256 ")?;
        let field = |name| {
            fields
                .split(',')
                .find_map(|field| field.trim().strip_prefix(name))
        };
        let scope = field("Credential=")?
            .strip_prefix(key_id)?
            .strip_prefix('/')?;
        let request = hex::encode(Sha256::digest(self.canonical(field("SignedHeaders=")?)?));
        let time = self.header("x-amz-date")?;
        let message = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{request}");
        let steps = scope.split('/').chain([message.as_str()]);
        let signature = steps.fold(format!("AWS4{secret}").into_bytes(), |key, step| {
            let mac = Hmac::<Sha256>::new_from_slice(&key).unwrap();
            mac.chain_update(step).finalize().into_bytes().to_vec()
        });
        Some(hex::encode(signature) == field("Signature=")?)
    }

    fn canonical(&self, signed_headers: &str) -> Option<String> {
        let (path, query) = self.path.split_once('?').unwrap_or((&self.path, ""));
        // Outside S3, a path that is already encoded is encoded once more.
        let path: Vec<_> = path.split('/').map(encode).collect();
        let mut query: Vec<_> = url::form_urlencoded::parse(query.as_bytes())
            .map(|(name, value)| (encode(&name), encode(&value)))
            .collect();
        query.sort();
        let query: Vec<_> = query
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        let mut text = format!("{}\n{}\n{}\n", self.method, path.join("/"), query.join("&"));
        for name in signed_headers.split(';') {
            let words: Vec<_> = self.header(name)?.split_whitespace().collect();
            writeln!(text, "{name}:{}", words.join(" ")).unwrap();
        }
        let body = hex::encode(Sha256::digest(&self.body));
        Some(format!("{text}\n{signed_headers}\n{body}"))
    }
}

fn encode(text: &str) -> String {
    let encode = |byte: u8| match byte {
        b'-' | b'.' | b'_' | b'~' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => {
            char::from(byte).to_string()
        }
        _ => format!("%{byte:02X}"),
    };
    text.bytes().map(encode).collect()
}
