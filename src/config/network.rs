//! The values of network rules, ports and secrets.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum NetworkMode {
    #[default]
    Filtered,
    Open,
    None,
}

/// A host or `*.suffix`, with an optional port.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct HostPattern(String);

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct PortMapping {
    pub host: u16,
    pub container: u16,
}

#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Secret {
    pub name: String,
    pub source: SecretSource,
    pub hosts: Vec<HostPattern>,
}

#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SecretSource {
    /// The host's variable of the secret's name.
    Variable,
    /// What a shell command prints on the host.
    Command(String),
    /// AWS credentials, used to sign Bedrock requests.
    Aws,
}
