//! Where a value came from.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// In order of precedence, lowest first.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Layer {
    #[default]
    BuiltIn,
    Profile,
    User,
    Project,
    CommandLine,
}

/// The default is a built-in value that no file states.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct Origin {
    pub layer: Layer,
    pub file: Option<Arc<str>>,
    pub line: Option<usize>,
    /// The profile or role that states the value, which may be an ancestor of the one in use.
    pub definition: Option<Arc<str>>,
    /// Whether the file came with the repository. A profile's values can, too.
    pub in_project: bool,
}

/// A value that won, with where it came from and what it overrode.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct Setting<T> {
    pub value: T,
    pub origin: Origin,
    pub overrides: Vec<Origin>,
}

impl<T> Setting<T> {
    pub fn new(value: T, origin: Origin) -> Self {
        Self {
            value,
            origin,
            overrides: Vec::new(),
        }
    }

    pub fn built_in(value: T) -> Self {
        Self::new(value, Origin::default())
    }

    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Setting<U> {
        Setting {
            value: convert(self.value),
            origin: self.origin,
            overrides: self.overrides,
        }
    }

    /// Another value with the same history.
    pub fn with<U>(self, value: U) -> Setting<U> {
        self.map(|_| value)
    }

    /// `higher`, recording that it overrode this.
    pub fn overridden_by(mut self, higher: Self) -> Self {
        self.overrides.push(self.origin);
        self.overrides.extend(higher.overrides);
        Self {
            overrides: self.overrides,
            ..higher
        }
    }
}
