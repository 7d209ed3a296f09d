use jiff::Timestamp;

use super::{Context, output};
use crate::{
    error::Result,
    session::{self, Ended, Running},
};

/// List the running sessions
#[derive(clap::Args)]
pub struct Args {
    /// List the background sessions that have ended too
    #[arg(short, long)]
    all: bool,
}

pub fn run(context: &Context, Args { all }: Args) -> Result<u8> {
    let mut sessions = session::running(&context.store)?;
    if all {
        sessions.extend(
            Ended::all(&context.store)?
                .into_iter()
                .map(|ended| ended.session),
        );
    }
    if context.json {
        output::print_json(&sessions)?;
    } else if sessions.is_empty() {
        output::note("no session is running");
    } else {
        let rows: Vec<_> = sessions
            .iter()
            .map(|session| row(context, session))
            .collect();
        output::print(output::table(
            [
                "SESSION",
                "PROFILE",
                "STATE",
                "AGE",
                "WORKSPACE",
                "WAITING FOR",
            ],
            &rows,
        ))?;
        if sessions.iter().any(|session| !session.waiting.is_empty()) {
            output::note("answer with `ramekin attach` or `ramekin allow HOST`");
        }
    }
    // A store that cannot be written is no reason to fail a listing.
    for id in session::dead(&context.store).unwrap_or_default() {
        output::note(format!(
            "session {id} has lost its supervisor, and its container may still run; `ramekin stop {id}` removes it"
        ));
    }
    Ok(0)
}

fn row(context: &Context, session: &Running) -> [String; 6] {
    let role = session
        .role
        .as_ref()
        .map(|role| format!(" as {role}"))
        .unwrap_or_default();
    let copy = if session.isolated { " (isolated)" } else { "" };
    [
        session.id.clone(),
        format!("{}{role}", session.profile),
        format!("{:?}", session.state).to_lowercase(),
        output::age(session.started, Timestamp::now()),
        format!("{}{copy}", context.host.abbreviate(&session.workspace)),
        session.waiting.join(", "),
    ]
}
