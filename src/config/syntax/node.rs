//! Nodes and values, and reading them as the types that config needs.

use std::{collections::HashSet, str::FromStr};

use kdl::KdlValue;

use super::{Place, quote};
use crate::{
    config::{Origin, Setting},
    error::{Error, Result},
    text,
};

#[derive(Clone, Debug)]
pub struct Node {
    pub name: Value,
    pub args: Vec<Value>,
    pub properties: Vec<(Value, Value)>,
    pub children: Option<Vec<Node>>,
}

impl Node {
    pub fn name(&self) -> &str {
        self.name.text()
    }

    pub fn origin(&self) -> Origin {
        self.name.place.origin()
    }

    /// `value`, as set by this node.
    pub fn setting<T>(&self, value: T) -> Setting<T> {
        self.name.setting(value)
    }

    pub fn error(&self, message: impl Into<String>) -> Error {
        self.name.error(message)
    }

    /// The error for a node whose name is none of `known`.
    pub fn unknown(&self, known: &[&str]) -> Error {
        self.name.unknown("node", known)
    }

    pub fn children(&self) -> &[Node] {
        self.children.as_deref().unwrap_or_default()
    }

    pub fn property(&self, name: &str) -> Option<&Value> {
        let mut properties = self.properties.iter();
        properties.find_map(|(key, value)| (key.text() == name).then_some(value))
    }

    /// Refuses a property that is repeated or not among `known`.
    pub fn only_properties(&self, known: &[&str]) -> Result<&Self> {
        let mut seen = HashSet::new();
        for (key, value) in &self.properties {
            if known.is_empty() {
                let (key_text, typed) = (key.text(), value.text());
                let quoted = quote(&format!("{key_text}={typed}"));
                return Err(key
                    .error(format!("`{}` takes no properties", self.name()))
                    .hint(format!("remove it, or if it is a value write {quoted}")));
            }
            if !known.contains(&key.text()) {
                return Err(key.unknown("property", known));
            }
            if !seen.insert(key.text()) {
                let message = format!("`{}` is given twice", key.text());
                return Err(key.error(message).hint("keep the one that you mean"));
            }
        }
        Ok(self)
    }

    /// Refuses values past the first `count`.
    pub fn at_most(&self, count: usize) -> Result<&Self> {
        let Some(extra) = self.args.get(count) else {
            return Ok(self);
        };
        let allowed = match count {
            0 => "no values".into(),
            1 => "one value".into(),
            _ => format!("{count} values"),
        };
        Err(extra
            .error(format!("`{}` takes {allowed}", self.name()))
            .hint("quote text that has spaces; part entries with a new line or `;`"))
    }

    pub fn no_block(&self) -> Result<&Self> {
        match self.children {
            Some(_) => Err(self
                .error(format!("`{}` takes no block", self.name()))
                .hint("put its values on the same line, and remove the braces")),
            None => Ok(self),
        }
    }

    /// The first value, whatever else the node has.
    pub fn first(&self) -> Result<&Value> {
        self.args.first().ok_or_else(|| {
            let name = self.name();
            self.error(format!("`{name}` needs a value"))
                .hint(format!(r#"write it on the same line: {name} "...""#))
        })
    }

    /// The values of `name a b c`: one or more, and nothing else.
    pub fn values(&self) -> Result<&[Value]> {
        self.only_properties(&[])?.no_block()?.first()?;
        Ok(&self.args)
    }

    /// The value of `name a`.
    pub fn value(&self) -> Result<&Value> {
        self.values()?;
        self.at_most(1)?.first()
    }

    pub fn string(&self) -> Result<String> {
        self.value()?.string().map(Into::into)
    }

    pub fn strings(&self) -> Result<Vec<String>> {
        let strings = self.values()?.iter().map(Value::string);
        strings.map(|string| string.map(Into::into)).collect()
    }

    /// The name that `kind "name" { ... }` defines.
    pub fn title(&self, check: fn(&str) -> Result<&str>) -> Result<String> {
        self.only_properties(&[])?.at_most(1)?.first()?.name(check)
    }

    /// The state of `name #true`. The name alone means the same.
    pub fn flag(&self) -> Result<bool> {
        let node = self.only_properties(&[])?.no_block()?.at_most(1)?;
        node.args.first().map_or(Ok(true), Value::bool)
    }

    /// The children of `name { ... }`, which has nothing else.
    pub fn block(&self) -> Result<&[Node]> {
        let keys = self.properties.iter().map(|(key, _)| key);
        match self.args.iter().chain(keys).next() {
            None => Ok(self.children()),
            Some(stray) => {
                let (name, typed) = (self.name(), stray.place.typed());
                Err(stray
                    .error(format!("the entries of `{name}` go in a block"))
                    .hint(format!("write `{name} {{ {typed} ... }}`")))
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct Value {
    value: KdlValue,
    pub place: Place,
}

impl Value {
    pub(super) fn new(value: KdlValue, place: Place) -> Self {
        Self { value, place }
    }

    /// A string's contents; anything else as it was typed, so that `0755` keeps its zero.
    pub fn text(&self) -> &str {
        let typed = || self.place.typed().trim_start_matches('#');
        self.value.as_string().unwrap_or_else(typed)
    }

    pub fn is_null(&self) -> bool {
        self.value.is_null()
    }

    pub fn string(&self) -> Result<&str> {
        match self.value.as_string() {
            Some(text) if text.contains('\0') => Err(self
                .error("a NUL character cannot be passed to a program")
                .hint("remove it")),
            Some(text) => Ok(text),
            None => Err(self
                .error(format!("expected a string, not `{}`", self.place.typed()))
                .hint(format!("write {}", quote(self.text())))),
        }
    }

    /// Like [`Self::string`], but a number or a boolean counts as the text that was typed.
    pub fn as_typed(&self) -> Result<&str> {
        match self.value {
            KdlValue::String(_) | KdlValue::Null => self.string(),
            _ => Ok(self.text()),
        }
    }

    pub fn bool(&self) -> Result<bool> {
        self.value.as_bool().ok_or_else(|| {
            self.error(format!("expected a boolean, not `{}`", self.place.typed()))
                .hint("write `#true` or `#false`")
        })
    }

    /// Reads the text as a `T`, whose own error says what is wrong.
    pub fn parse<T: FromStr<Err = Error>>(&self) -> Result<T> {
        self.blame(self.as_typed()?.parse())
    }

    /// A string that passes one of the checks in [`names`](crate::config::names).
    pub fn name(&self, check: fn(&str) -> Result<&str>) -> Result<String> {
        self.blame(check(self.string()?)).map(Into::into)
    }

    /// Makes a failure point at this value.
    pub fn blame<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.at(self.place.excerpt("")))
    }

    /// `value`, as set here.
    pub fn setting<T>(&self, value: T) -> Setting<T> {
        Setting::new(value, self.place.origin())
    }

    pub fn error(&self, message: impl Into<String>) -> Error {
        self.place.error(message)
    }

    /// The error for a `what` that is none of `known`.
    pub fn unknown(&self, what: &str, known: &[&str]) -> Error {
        let hint = text::suggestion(&self.text().to_lowercase(), known.iter().copied())
            .unwrap_or_else(|| format!("expected one of: {}", known.join(", ")));
        self.error(format!("unknown {what} `{}`", self.text()))
            .hint(hint)
    }
}
