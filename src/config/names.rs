//! Which names are valid. They end up in Dockerfiles, paths and command lines, and must stay text.

use crate::error::{Kind, Result};

const MAX_LENGTH: usize = 255;

fn check<'a>(name: &'a str, valid: bool, what: &str, hint: &str) -> Result<&'a str> {
    if valid && name.len() <= MAX_LENGTH {
        return Ok(name);
    }
    let shown = &name[..name.floor_char_boundary(MAX_LENGTH)];
    let message = format!("`{shown}` cannot be the name of {what}");
    Err(Kind::ConfigInvalid.error(message).hint(hint))
}

/// Whether `name` starts with a letter or a digit, and has only those and `marks`.
fn is_plain(name: &str, marks: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || marks.contains(character))
}

/// A profile, role, directive, mission or step.
pub fn definition(name: &str) -> Result<&str> {
    let valid = !name.is_empty()
        && name.trim() == name
        && !name.starts_with('-')
        && !name.contains(char::is_control);
    let hint = "start with a letter or a digit, as in `pi-bedrock`";
    check(name, valid, "a definition", hint)
}

/// An agent or a service.
pub fn plain(name: &str) -> Result<&str> {
    let hint = "use letters, digits, `-`, `_` and `.`, starting with a letter or a digit";
    check(name, is_plain(name, "-_."), "an agent or a service", hint)
}

pub fn variable(name: &str) -> Result<&str> {
    let valid = is_plain(&name.replace('_', "u"), "-.")
        && !name.starts_with(|first: char| first.is_ascii_digit());
    let hint = r#"use letters, digits and `_`, then a space and the value: NAME "value""#;
    check(name, valid, "a variable", hint)
}

pub fn package(name: &str) -> Result<&str> {
    // To apt, a trailing `-` means "remove".
    let valid = is_plain(name, "+-.:=~") && !name.ends_with('-');
    let hint = r#"give each apt package its own quotes: packages "ruby" "libpq-dev""#;
    check(name, valid, "a package", hint)
}

pub fn image(name: &str) -> Result<&str> {
    let hint = "write it as for `docker run`: postgres:17, or registry.example.com/dev:3";
    check(name, is_plain(name, "-_./:@"), "an image", hint)
}
