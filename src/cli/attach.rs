use super::{Context, launch};
use crate::error::Result;

/// Bring a running session to this terminal
#[derive(clap::Args)]
pub struct Args {
    /// Its id, or the start of it [default: this workspace's only session]
    session: Option<String>,
}

pub fn run(context: &Context, Args { session }: Args) -> Result<u8> {
    let session = context.session(session.as_deref())?;
    launch::conclude(
        &session.id,
        session.attach(&context.store, &launch::notify)?,
    )
}
