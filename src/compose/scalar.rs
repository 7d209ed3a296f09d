//! Text that comes out of Compose exactly as it went in.

use std::path::Path;

use serde::Serialize;

use crate::error::{Kind, Result};

/// Expands to nothing, and keeps YAML from reading a value as a date or a number. `serde_yaml`
/// cannot be told to quote, and leaves `2024-01-01` and `1_000` bare.
const STAY_TEXT: &str = "${RAMEKIN_UNSET:-}";

/// Expands to nothing, and its control character makes `serde_yaml` write a double-quoted string.
/// The other styles fold line breaks or lose leading blanks on the way through Compose's parser.
const STAY_QUOTED: &str = "${RAMEKIN_UNSET:+\u{1}}";

#[derive(Clone, Serialize)]
pub struct Scalar(String);

impl Scalar {
    pub fn new(text: &str) -> Self {
        let is_break = |character: char| {
            character.is_control() || matches!(character, '\u{2028}' | '\u{2029}')
        };
        let could_be_number = text
            .starts_with(|first: char| first.is_ascii_digit() || "+-._".contains(first))
            && text.contains(|character: char| character.is_ascii_digit())
            && !text.starts_with("--");
        let suffix = if text.contains(is_break) {
            STAY_QUOTED
        } else if could_be_number || ["<<", "="].contains(&text) {
            STAY_TEXT
        } else {
            ""
        };
        Self(text.replace('$', "$$") + suffix)
    }

    pub fn path(path: &Path) -> Result<Self> {
        path.to_str().map(Self::new).ok_or_else(|| {
            Kind::Usage
                .error(format!(
                    "Docker cannot mount {}: its name is not UTF-8",
                    path.display()
                ))
                .hint("rename it")
        })
    }

    /// `NAME=` and then the value that Compose finds in `variable`.
    pub fn reference(name: &str, variable: &str) -> Self {
        Self(format!("{}=${{{variable}}}", name.replace('$', "$$")))
    }
}
