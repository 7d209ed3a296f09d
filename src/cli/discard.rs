use serde_json::json;

use super::{Context, diff, output};
use crate::{error::Result, workspace::isolated::Copy};

/// Delete the work of an isolated session
#[derive(clap::Args)]
pub struct Args {
    /// The start of the session's id; needed when the workspace has several
    session: Option<String>,
    /// Delete the work of every isolated session in this workspace
    #[arg(long, conflicts_with = "session")]
    all: bool,
}

pub fn run(context: &Context, Args { session, all }: Args) -> Result<u8> {
    let mut copies = Copy::matching(&context.host, &context.store, session.as_deref())?;
    if !all {
        copies = vec![diff::only(copies, session.as_deref())?];
    }
    let mut discarded = Vec::new();
    for copy in copies {
        let id = copy.id().to_owned();
        copy.discard(&context.host)?;
        output::note(format!("discarded {id}"));
        discarded.push(id);
    }
    if context.json {
        output::print_json(&json!({ "discarded": discarded }))?;
    }
    Ok(0)
}
