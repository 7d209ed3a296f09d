use std::io::{self, IsTerminal, Write};

use anstyle::Style;

use super::{
    Context,
    output::{self, BAD, BOLD, DIM, GOOD},
    work,
};
use crate::{
    error::Result,
    text::{printable, printable_lines},
    workspace::copy::{Journal, Synchroniser, diff::Diff},
};

/// Show what a session did, while it runs or afterwards
#[derive(clap::Args)]
pub struct Args {
    /// The start of the session's id [default: the workspace's latest]
    session: Option<String>,

    /// List the files and how much each changed, without the patch
    #[arg(long)]
    stat: bool,

    /// Include the new files that git ignores
    #[arg(long)]
    ignored: bool,
}

pub fn run(
    context: &Context,
    Args {
        session,
        stat,
        ignored,
    }: Args,
) -> Result<u8> {
    let session = work::to_show(context, session.as_deref())?;
    let original = work::original(context, &session)?;
    let mut diff = Diff::recorded(&original, &Journal::open(&original.storage, &session.id)?)?;
    if let Some(copy) = session.copy {
        Synchroniser::open(original.clone(), copy)?.add_to(&mut diff, ignored)?;
    }
    if context.json {
        output::print_json(&work::describe(&session.id, &diff))?;
    } else {
        for commit in &diff.commits {
            output::print(format!(
                "{BOLD}commit {:.12}{BOLD:#} {}\n",
                commit.id,
                printable(&commit.subject)
            ))?;
        }
        print_patch(
            &diff.render(&original, if stat { "--stat" } else { "--patch" })?,
            stat,
        )?;
        if diff.is_empty() {
            output::note(format!("session {} has changed nothing", session.id));
        }
        work::note_list(
            "branches and tags:",
            diff.refs.iter().map(|it| printable(it)),
        );
        work::point_out(&diff);
    }
    for error in &diff.unreadable {
        output::note(format!("the session's commits cannot be shown: {error}"));
    }
    Ok(0)
}

/// In a pipe it is exact, and on a terminal it is escaped and coloured.
fn print_patch(patch: &[u8], is_stat: bool) -> Result<()> {
    if !io::stdout().is_terminal() {
        return Ok(io::stdout().write_all(patch)?);
    }
    let mut in_header = false;
    for line in printable_lines(&String::from_utf8_lossy(patch)).lines() {
        in_header = line.starts_with("diff ") || (in_header && !line.starts_with('@'));
        let style = match line.chars().next() {
            _ if is_stat => Style::new(),
            _ if in_header => BOLD,
            Some('+') => GOOD,
            Some('-') => BAD,
            Some('@') => DIM,
            _ => Style::new(),
        };
        output::print(format!("{style}{line}{style:#}\n"))?;
    }
    Ok(())
}
