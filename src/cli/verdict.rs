//! The end of a command that has results to show even when part of it failed.

use serde_json::Value;

use super::{Context, output, report};
use crate::error::{Error, Result};

/// Prints `json` or `text`. With `--json`, a failure joins the results in their one object.
pub fn deliver(
    context: &Context,
    mut json: Value,
    text: &str,
    failure: Option<Error>,
) -> Result<u8> {
    if !context.json {
        output::print(text)?;
        return failure.map_or(Ok(0), Err);
    }
    if let Some(failure) = &failure {
        json["error"] = report::to_json(failure);
    }
    output::print_json(&json)?;
    Ok(failure.map_or(0, |failure| failure.status))
}
