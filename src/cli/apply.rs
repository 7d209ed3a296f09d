use super::{Context, output, work};
use crate::{
    error::{Kind, Result},
    session,
    text::printable,
    workspace::copy::{
        Status, Synchroniser,
        apply::{Applied, Options},
        diff, pool, tidy,
    },
};

/// Bring over an isolated session's work, or what another session left waiting
#[derive(clap::Args)]
pub struct Args {
    /// The start of the session's id; needed when the workspace has several
    session: Option<String>,

    /// Put all of the work on a new branch, and leave your files alone
    #[arg(long, value_name = "NAME", conflicts_with_all = ["markers", "ignored", "files_only"])]
    branch: Option<String>,

    /// On a conflict, apply the rest and leave conflict markers
    #[arg(long)]
    markers: bool,

    /// Bring the new files that git ignores too
    #[arg(long)]
    ignored: bool,

    /// Bring the files, and leave the commits in the copy
    #[arg(long)]
    files_only: bool,
}

pub fn run(
    context: &Context,
    Args {
        session,
        branch,
        markers,
        ignored,
        files_only,
    }: Args,
) -> Result<u8> {
    let chosen = work::only_copy(
        work::with_copies(context, session.as_deref(), true)?,
        session.as_deref(),
    )?;
    let (id, original) = (&chosen.id, work::original(context, &chosen)?);
    let Some(copy) = chosen.copy.clone() else {
        return Ok(0);
    };
    if !copy.record.isolated && copy.record.status == Status::Open && pool::is_in_use(&copy)? {
        if markers || ignored || files_only || branch.is_some() {
            return Err(Kind::Usage
                .error(format!("session {id} is live and still running, so `apply` can only approve what it holds"))
                .hint("leave the options out, or wait until it has ended"));
        }
        return approve(context, id);
    }
    let options = Options {
        markers,
        ignored,
        files_only,
        branch,
    };
    let applied = Synchroniser::open(original.clone(), copy)?.apply(&options)?;
    tidy::after_session(&original)?;
    if context.json {
        let mut result = work::describe(id, &applied.diff);
        result["refs"] = applied.refs.clone().into();
        result["conflicts"] = work::path_list(&applied.conflicts);
        result["kept"] = applied.kept.into();
        output::print_json(&result)?;
    } else {
        report(id, &applied)?;
    }
    Ok(u8::from(!applied.conflicts.is_empty()))
}

/// A running live session carries its own changes, and only needs the user's yes.
fn approve(context: &Context, id: &str) -> Result<u8> {
    let running = session::choose(session::running(&context.store)?, Some(id), "".as_ref())
        .map_err(|error| {
            error.hint("a mission's held changes can be applied once it has stopped")
        })?;
    running.approve(&context.store)?;
    if context.json {
        output::print_json(&serde_json::json!({ "session": id, "approved": running.held }))?;
    } else if running.held.is_empty() {
        output::note(format!(
            "session {id} is live, so its changes are here already"
        ));
    } else {
        work::note_list("approved:", running.held.iter());
    }
    Ok(0)
}

fn report(id: &str, applied: &Applied) -> Result<()> {
    let commits = applied
        .diff
        .commits
        .iter()
        .map(|it| format!("commit    {}\n", printable(&it.subject)));
    let refs = applied
        .refs
        .iter()
        .map(|name| match name.strip_prefix("refs/tags/") {
            Some(tag) => format!("tag       {}\n", printable(tag)),
            None => format!(
                "branch    {}\n",
                printable(name.trim_start_matches("refs/heads/"))
            ),
        });
    let files = applied
        .diff
        .files
        .iter()
        .filter(|(path, _)| !applied.spared.contains(path));
    let files = files.map(|(path, step)| format!("{:9} {path}\n", diff::status(*step)));
    let lines: String = commits.chain(refs).chain(files).collect();
    output::print(&lines)?;
    if lines.is_empty() {
        output::note("no changes to apply");
    }
    for branch in &applied.branches {
        output::note(format!(
            "the work is on the branch {}, and your files are as they were",
            printable(branch.trim_start_matches("refs/heads/"))
        ));
    }
    if let Some(commit) = &applied.replaced {
        output::note(format!(
            "the session rewrote the branch's history; it was at {commit:.12}"
        ));
    }
    work::note_list(
        "your uncommitted changes stay in these, although the session had removed them:",
        applied.spared.iter(),
    );
    work::note_list(
        &format!(
            "settle these conflicts; the session's side is marked in the file, or beside it as NAME.session-{id}:"
        ),
        applied.conflicts.iter(),
    );
    work::point_out(&applied.diff);
    if applied.kept {
        output::note(format!("the copy is kept until `ramekin discard {id}`"));
    }
    Ok(())
}
