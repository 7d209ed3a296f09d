//! KDL text as a person would write it. Every value is a quoted string or a number, which both
//! versions of KDL read alike, so a snippet can join a file in either.

use crate::config::syntax::quote;

const INDENT: &str = "    ";

#[derive(Default)]
pub struct Snippet {
    lines: Vec<String>,
}

impl Snippet {
    pub fn line(&mut self, text: impl Into<String>) {
        self.lines.push(text.into());
    }

    /// Adds `name "a" "b"`, unless there are no values.
    pub fn node(&mut self, name: &str, values: impl IntoIterator<Item = impl AsRef<str>>) {
        let values = values.into_iter().map(|value| quote(value.as_ref()));
        let values: Vec<_> = values.collect();
        if !values.is_empty() {
            self.line(format!("{} {}", identifier(name), values.join(" ")));
        }
    }

    /// Adds `head { ... }`, unless it would be empty.
    pub fn block(&mut self, head: &str, inner: Self) {
        if !inner.lines.is_empty() {
            self.line(format!("{head} {{"));
            let indented = inner
                .lines
                .into_iter()
                .map(|line| format!("{INDENT}{line}"));
            self.lines.extend(indented);
            self.line("}");
        }
    }

    /// Adds `head { name "value"; other }`.
    pub fn table<'a>(
        &mut self,
        head: &str,
        entries: impl IntoIterator<Item = (&'a str, Option<&'a str>)>,
    ) {
        let mut inner = Self::default();
        for (name, value) in entries {
            match value {
                Some(value) => inner.node(name, [value]),
                None => inner.line(identifier(name)),
            }
        }
        self.block(head, inner);
    }

    /// This as the body of `kind "name" { ... }`.
    pub fn defining(self, kind: &str, name: &str) -> String {
        let mut outer = Self::default();
        outer.block(&format!("{kind} {}", quote(name)), self);
        outer.text()
    }

    pub fn text(&self) -> String {
        self.lines.join("\n") + "\n"
    }
}

/// `name` as a node's name, with quotes only if it needs them.
pub fn identifier(name: &str) -> String {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "_-".contains(character);
    let is_keyword = ["true", "false", "null", "inf", "nan"].contains(&name);
    if name.starts_with(char::is_alphabetic) && name.chars().all(is_plain) && !is_keyword {
        name.into()
    } else {
        quote(name)
    }
}
