use super::{Context, diff, output};
use crate::{
    error::Result,
    text::printable,
    workspace::isolated::{Applied, Copy, Options},
};

/// Bring the work of an isolated session into the workspace
#[derive(clap::Args)]
pub struct Args {
    /// The start of the session's id; needed when the workspace has several
    session: Option<String>,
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

pub fn run(context: &Context, args: Args) -> Result<u8> {
    let Args {
        session,
        markers,
        ignored,
        files_only,
    } = args;
    let copy = diff::choose_unsettled(context, session.as_deref())?;
    let applied = copy.clone().apply(
        &context.host,
        Options {
            markers,
            ignored,
            files_only,
        },
    )?;
    if context.json {
        let mut result = diff::describe(copy.id(), &applied.work);
        result["refs"] = applied.refs.clone().into();
        result["conflicts"] = diff::path_list(&applied.marked);
        result["kept"] = applied.kept.into();
        output::print_json(&result)?;
    } else {
        report(&copy, &applied)?;
    }
    Ok(u8::from(!applied.marked.is_empty()))
}

fn report(copy: &Copy, applied: &Applied) -> Result<()> {
    let show = |path| copy.workspace().show(path);
    let work = &applied.work;
    let commits = work.commits().iter().filter(|_| applied.committed);
    let files = work.changes.iter().filter(|change| !change.is_directory());
    let lines: Vec<_> = commits
        .map(|commit| format!("commit    {}\n", printable(&commit.subject)))
        .chain(
            applied
                .refs
                .iter()
                .map(|name| match name.strip_prefix("refs/heads/") {
                    Some(branch) => format!("branch    {}\n", printable(branch)),
                    None => format!(
                        "tag       {}\n",
                        printable(name.trim_start_matches("refs/tags/"))
                    ),
                }),
        )
        .chain(files.map(|change| format!("{:9} {}\n", change.status(), show(&change.path))))
        .collect();
    output::print(lines.concat())?;
    if lines.is_empty() {
        output::note("no changes to apply");
    }
    if let Some(commit) = &applied.replaced {
        output::note(format!(
            "the session rewrote the branch's history; it was at {commit:.12}"
        ));
    }
    diff::note_list(
        &format!(
            "settle these conflicts; the session's side is marked in the file, or beside it as NAME.session-{}:",
            copy.id()
        ),
        applied.marked.iter().map(|path| show(path)),
    );
    diff::point_out(copy, work);
    if applied.kept {
        output::note(format!(
            "the copy is kept until `ramekin discard {}`",
            copy.id()
        ));
    }
    Ok(())
}
