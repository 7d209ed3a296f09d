//! Agent definitions.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Agent {
    pub name: String,
    pub command: Vec<String>,
    pub npm: Option<String>,
}
