use super::Context;
use crate::error::{Kind, Result};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: &Context, _: Args) -> Result<u8> {
    Err(Kind::Usage.error("`ask` is not built yet"))
}
