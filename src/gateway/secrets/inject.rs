//! Replacing a placeholder in a request's headers.

use base64::{Engine, prelude::BASE64_STANDARD};
use hyper::header::{HeaderMap, HeaderName, HeaderValue};

use crate::{
    config::{Endpoint, HostPattern, Secret},
    plan::network::placeholder,
};

/// How the names begin of headers that carry no credentials, and that servers keep or act on. An
/// upload's `Content-Type`, say, comes back from a download host whose replies nobody masks.
const DESCRIPTIVE: [&str; 14] = [
    "accept",
    "cache-control",
    "content-",
    "forwarded",
    "from",
    "host",
    "if-",
    "origin",
    "range",
    "referer",
    "user-agent",
    "x-amz-meta-",
    "x-goog-meta-",
    "x-ms-meta-",
];

pub struct Key {
    pub name: String,
    hosts: Vec<HostPattern>,
    placeholder: String,
    value: String,
}

impl Key {
    pub fn new(secret: &Secret, value: String) -> Self {
        Self {
            name: secret.name.clone(),
            hosts: secret.hosts.clone(),
            placeholder: placeholder(&secret.name),
            value,
        }
    }

    pub fn value(&self) -> &str {
        &self.value
    }

    pub fn is_for(&self, endpoint: &Endpoint) -> bool {
        self.hosts.iter().any(|host| host.matches(endpoint))
    }

    /// Says whether any header had the placeholder.
    pub fn inject(&self, headers: &mut HeaderMap) -> bool {
        let mut injected = false;
        for (_, value) in headers.iter_mut().filter(|(name, _)| !is_descriptive(name)) {
            let text = value.to_str().unwrap_or_default();
            let real = self
                .substitute(text)
                .or_else(|| self.substitute_in_basic(text));
            if let Some(Ok(mut real)) = real.map(HeaderValue::try_from) {
                real.set_sensitive(true);
                *value = real;
                injected = true;
            }
        }
        injected
    }

    fn substitute(&self, text: &str) -> Option<String> {
        text.contains(&self.placeholder)
            .then(|| text.replace(&self.placeholder, &self.value))
    }

    fn substitute_in_basic(&self, text: &str) -> Option<String> {
        let (_, encoded) = text
            .split_once(' ')
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"))?;
        let login = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
        Some(format!(
            "Basic {}",
            BASE64_STANDARD.encode(self.substitute(&login)?)
        ))
    }
}

fn is_descriptive(name: &HeaderName) -> bool {
    DESCRIPTIVE
        .iter()
        .any(|start| name.as_str().starts_with(start))
}
