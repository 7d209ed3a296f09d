use super::{Context, output};
use crate::{error::Result, session};

/// End running sessions
#[derive(clap::Args)]
pub struct Args {
    /// Their ids, or the start of each [default: this workspace's only session]
    #[arg(id = "session", value_name = "SESSION")]
    sessions: Vec<String>,
    /// End every session, in every workspace
    #[arg(long, conflicts_with = "session")]
    all: bool,
}

pub fn run(context: &Context, Args { sessions, all }: Args) -> Result<u8> {
    let sessions = match &sessions[..] {
        [] if all => session::running(&context.store)?,
        [] => vec![context.session(None)?],
        typed => typed
            .iter()
            .map(|typed| context.session(Some(typed)))
            .collect::<Result<_>>()?,
    };
    for (session, ending) in sessions
        .iter()
        .zip(session::stop(&context.store, &sessions)?)
    {
        output::note(format!("stopped {}", session.id));
        ending
            .iter()
            .flat_map(|ending| &ending.notices)
            .for_each(output::note);
    }
    if context.json {
        let ids: Vec<_> = sessions.iter().map(|session| &session.id).collect();
        output::print_json(&serde_json::json!({ "stopped": ids }))?;
    }
    Ok(0)
}
