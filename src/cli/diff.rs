use std::{
    io::{self, IsTerminal, Write},
    path::PathBuf,
};

use anstyle::Style;
use serde_json::{Value, json};

use super::{
    Context,
    output::{self, BAD, BOLD, DIM, GOOD},
};
use crate::{
    error::{Kind, Result},
    text::{printable, printable_lines},
    workspace::isolated::{Copy, Work},
};

/// More of these than anyone reads.
const MAX_LEFT_BEHIND: usize = 10;

/// Show the work of an isolated session
#[derive(clap::Args)]
pub struct Args {
    /// The start of the session's id; needed when the workspace has several
    session: Option<String>,
    /// Include the new files that git ignores
    #[arg(long)]
    ignored: bool,
}

pub fn run(context: &Context, Args { session, ignored }: Args) -> Result<u8> {
    let copy = choose_unsettled(context, session.as_deref())?;
    let work = copy.work(&context.host, ignored)?;
    if context.json {
        output::print_json(&describe(copy.id(), &work))?;
    } else {
        print_patch(&work)?;
        if work.changes.is_empty() && work.commits().is_empty() {
            output::note("no changes to apply");
        }
        note_list("branches and tags:", work.refs().map(printable));
        point_out(&copy, &work);
    }
    if let Some(error) = work.refused_commits {
        output::note(format!("the session's commits cannot be shown: {error}"));
    }
    Ok(0)
}

fn print_patch(work: &Work) -> Result<()> {
    for commit in work.commits() {
        let subject = printable(&commit.subject);
        output::print(format!(
            "{BOLD}commit {:.12}{BOLD:#} {subject}\n",
            commit.id
        ))?;
    }
    for change in &work.changes {
        let patch = work.patch(change)?;
        if !io::stdout().is_terminal() {
            io::stdout().write_all(&patch)?;
            continue;
        }
        let mut in_header = true;
        for line in printable_lines(&String::from_utf8_lossy(&patch)).lines() {
            in_header = line.starts_with("diff ") || (in_header && !line.starts_with('@'));
            let style = match line.chars().next() {
                _ if in_header => BOLD,
                Some('+') => GOOD,
                Some('-') => BAD,
                Some('@') => DIM,
                _ => Style::new(),
            };
            output::print(format!("{style}{line}{style:#}\n"))?;
        }
    }
    Ok(())
}

pub(super) fn describe(session: &str, work: &Work) -> Value {
    let files = work.changes.iter().filter(|change| !change.is_directory());
    let files: Vec<_> = files
        .map(|change| json!({"path": change.path.to_string_lossy(), "status": change.status()}))
        .collect();
    json!({
        "session": session,
        "commits": work.commits(),
        "refs": work.refs().collect::<Vec<_>>(),
        "files": files,
        "review": path_list(&work.review),
        "left_behind": path_list(&work.left_behind),
    })
}

pub(super) fn path_list(paths: &[PathBuf]) -> Value {
    paths.iter().map(|path| path.to_string_lossy()).collect()
}

/// Names what deserves a second look, and what does not come over.
pub(super) fn point_out(copy: &Copy, work: &Work) {
    let show = |path: &PathBuf| copy.workspace().show(path);
    note_list(
        "review these; ramekin or other tools on this machine act on them unasked, or they lead outside:",
        work.review.iter().map(show),
    );
    let more = work.left_behind.len().saturating_sub(MAX_LEFT_BEHIND);
    let named = work.left_behind.iter().take(MAX_LEFT_BEHIND).map(show);
    note_list(
        "left in the copy, as files that git ignores (see `--ignored`) or git's own:",
        named.chain((more > 0).then(|| format!("and {more} more"))),
    );
}

pub(super) fn note_list(heading: &str, items: impl Iterator<Item = String>) {
    let items: Vec<_> = items.collect();
    if !items.is_empty() {
        output::note(format!("{heading}\n  {}", items.join("\n  ")));
    }
}

/// The copy that the user means, where one with work to apply beats those without.
pub(super) fn choose_unsettled(context: &Context, session: Option<&str>) -> Result<Copy> {
    let mut copies = Copy::matching(&context.host, &context.store, session)?;
    if session.is_none() && !copies.iter().all(Copy::is_settled) {
        copies.retain(|copy| !copy.is_settled());
    }
    only(copies, session)
}

pub(super) fn only(mut copies: Vec<Copy>, session: Option<&str>) -> Result<Copy> {
    if copies.len() > 1 {
        let mut lines = vec!["there are several isolated sessions:".to_owned()];
        lines.extend(copies.iter().map(|copy| {
            let started = copy
                .created()
                .to_zoned_datetime(jiff::tz::TimeZone::system());
            let state = if copy.is_settled() {
                ", nothing to apply"
            } else {
                ""
            };
            format!(
                "{}  started {}{state}",
                copy.id(),
                started.strftime("%F %R")
            )
        }));
        return Err(Kind::Usage
            .error(lines.join("\n  "))
            .hint("name one; the start of its id is enough"));
    }
    copies.pop().ok_or_else(|| {
        Kind::Usage
            .error(match session {
                Some(session) => {
                    format!("no isolated session has an id that starts with `{session}`")
                }
                None => "this workspace has no isolated work".into(),
            })
            .hint("`ramekin --isolate` starts a session on a private copy")
    })
}
