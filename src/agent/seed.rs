//! State files that must hold certain values, so that the agent starts without a dialog.

use std::io;

use serde_json::{Map, Value};

use super::state::State;
use crate::{
    config::agent::template::{self, Placeholder},
    error::{Kind, Result},
    host::Host,
    plan::Plan,
};

/// Sets a damaged file aside, since an agent may wait for ever at a question about it.
pub(super) fn set_aside_if_damaged(state: &State, name: &str) -> Result<Option<String>> {
    let is_object = |bytes: &[u8]| serde_json::from_slice::<Map<String, Value>>(bytes).is_ok();
    match state.read(name) {
        Ok(bytes) if is_object(&bytes) => return Ok(None),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
        _ => {}
    }
    let backup = format!("{name}.damaged-{}", jiff::Timestamp::now().as_millisecond());
    let renamed = state.dir.rename(name, &state.dir, &backup);
    renamed.map_err(|cause| state.blame(name, &cause))?;
    Ok(Some(format!(
        "{name} was damaged, so this session starts with a new one; the old one is {}",
        state.path.join(backup).display()
    )))
}

pub(super) fn plant(
    state: &State,
    name: &str,
    template: &str,
    plan: &Plan,
    host: &Host,
) -> Result<()> {
    let text = template::expand(template, |placeholder| {
        plan.placeholder(placeholder)
            .or_else(|| forwarded_tail(plan, host, placeholder))
    });
    let wanted = serde_json::from_str(&text).map_err(|cause| {
        Kind::ConfigInvalid
            .error(format!("the seed for {name} is not JSON: {cause}"))
            .hint(format!(
                "correct it in the definition of agent `{}`",
                plan.agent.name
            ))
    })?;
    let found = state
        .read(name)
        .ok()
        .and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let mut merged = found.clone().unwrap_or(Value::Null);
    merge(&mut merged, wanted);
    if found.as_ref() != Some(&merged) {
        state.write(name, &serde_json::to_vec_pretty(&merged)?)?;
    }
    Ok(())
}

/// The end of a key that `env` forwards, as the agent itself would save it. Never the whole key.
fn forwarded_tail(plan: &Plan, host: &Host, placeholder: Placeholder) -> Option<String> {
    let Placeholder::KeyTail(name) = placeholder else {
        return None;
    };
    plan.env.get(name)?;
    let key = host.var(name)?.trim();
    let tail = template::key_tail(key);
    (tail.len() < key.len()).then(|| template::literal(tail))
}

/// Objects merge and lists gain what they lack. An empty string stands for a value that is unknown.
fn merge(found: &mut Value, wanted: Value) {
    match wanted {
        Value::Object(members) => {
            if !found.is_object() {
                *found = Map::new().into();
            }
            for (name, value) in members {
                merge(&mut found[name], value);
            }
        }
        Value::Array(items) => {
            let mut list = found.as_array().cloned().unwrap_or_default();
            for item in items {
                if item != "" && !list.contains(&item) {
                    list.push(item);
                }
            }
            *found = list.into();
        }
        value => *found = value,
    }
}
