//! Agents' own settings and output, and the pointers that definitions aim at them.

use std::path::Path;

use serde_json::Value;

use crate::{config::syntax, error::Result};

/// Larger than any settings or login file, and small enough to read on every launch.
pub const MAX_BYTES: u64 = 4 << 20;

/// The contents of a JSON, commented JSON or TOML file, told apart by its name.
pub fn parse(name: &Path, bytes: &[u8]) -> Option<Value> {
    let text = String::from_utf8_lossy(bytes);
    let text = text.trim_start_matches('\u{feff}');
    match name.extension()?.to_str()? {
        "toml" => toml::from_str(text).ok(),
        // json5 recurses without a limit, so it gets only what cannot be deep.
        "json" | "jsonc" => serde_json::from_str(text).ok().or_else(|| {
            (text.matches(['{', '[']).count() < 1000).then(|| json5::from_str(text).ok())?
        }),
        _ => None,
    }
}

/// Everything that `pointer` leads to. It is a JSON pointer in which `*` is every member or item.
pub fn find<'a>(document: &'a Value, pointer: &str) -> Vec<&'a Value> {
    let steps = pointer.split('/').skip(1);
    steps.fold(vec![document], |values, step| {
        let values = values.into_iter();
        values.flat_map(|value| follow(value, step)).collect()
    })
}

/// The strings among what `pointer` leads to.
pub fn strings<'a>(document: &'a Value, pointer: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    find(document, pointer)
        .into_iter()
        .filter_map(Value::as_str)
}

fn follow<'a>(value: &'a Value, step: &str) -> Vec<&'a Value> {
    match (value, step) {
        (Value::Object(members), "*") => members.values().collect(),
        (Value::Array(items), "*") => items.iter().collect(),
        _ => value.pointer(&format!("/{step}")).into_iter().collect(),
    }
}

/// Reads a pointer in a definition.
pub(super) fn pointer(value: &syntax::Value) -> Result<String> {
    let text = value.string()?;
    if !text.starts_with('/') {
        return Err(value
            .error(format!("`{text}` is not a JSON pointer"))
            .hint(r#"start each step with a slash, as in "/usage/input""#));
    }
    Ok(text.into())
}

pub(super) fn pointers(values: &[syntax::Value]) -> Result<Vec<String>> {
    values.iter().map(pointer).collect()
}
