use super::Context;
use crate::{error::Result, session};

/// Own one session, for the launch that started this process
#[derive(clap::Args)]
pub struct Args {}

pub fn run(context: &Context, _: Args) -> Result<u8> {
    session::supervise(&context.host, &context.store).map(|()| 0)
}
