//! Manual pages, from the same text as `--help`.

use std::path::Path;

use clap::CommandFactory;

use crate::{cli::Cli, error::Result};

pub fn write(directory: &Path) -> Result<()> {
    fs_err::create_dir_all(directory)?;
    Ok(clap_mangen::generate_to(Cli::command(), directory)?)
}
