use std::path::PathBuf;

use serde_json::json;

use super::{Context, output, work};
use crate::{
    error::{Kind, Result},
    session::Ended,
    text,
    workspace::copy::{RelPath, tidy, undo::Undo},
};

/// More than this would scroll the question's subject away.
const MAX_LISTED: usize = 30;

/// Put back what a session changed, and keep your own later edits
#[derive(clap::Args)]
pub struct Args {
    /// The start of the session's id [default: the last one that changed anything]
    session: Option<String>,

    /// Only these files and directories, and nothing in git
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

pub fn run(
    context: &Context,
    Args {
        mut session,
        mut paths,
        yes,
    }: Args,
) -> Result<u8> {
    // `ramekin undo src/main.rs` names no session.
    let is_changed_path = |typed: &str| {
        let session = work::to_undo(context, None, &[typed.into()]);
        session.is_ok_and(|it| work::has_changed(context, &it, typed.as_ref()))
    };
    let is_id =
        |typed: &str| typed.bytes().all(|it| it.is_ascii_hexdigit()) && !is_changed_path(typed);
    paths.splice(
        0..0,
        session.take_if(|typed| !is_id(typed)).map(PathBuf::from),
    );
    let chosen = work::to_undo(context, session.as_deref(), &paths)?;
    let original = work::original(context, &chosen)?;
    let paths = paths
        .iter()
        .map(|path| work::relative(context, &original.root, path).map(|it| RelPath::from(&*it)));
    let paths = paths.collect::<Result<Vec<_>>>()?;
    let mut undo = Undo::plan(&original, &chosen.id, &paths)?;
    let changes = undo.changes();

    let list = |limit: usize| {
        let rows = changes
            .iter()
            .take(limit)
            .map(|(word, what)| format!("{word:8} {what}\n"));
        let more = (changes.len() > limit).then(|| format!("and {} more\n", changes.len() - limit));
        rows.chain(more).collect::<String>()
    };
    if !yes && !undo.is_empty() {
        if !output::can_ask() {
            return Err(Kind::Usage
                .error(format!(
                    "undoing session {} would:\n{}",
                    chosen.id,
                    list(MAX_LISTED).trim_end()
                ))
                .hint("there is no terminal to ask on; pass `--yes`"));
        }
        output::note(format!(
            "undoing session {} would:\n{}",
            chosen.id,
            list(MAX_LISTED).trim_end()
        ));
        if !output::confirm("Undo?")? {
            return Ok(1);
        }
    }
    let id = (!undo.is_empty()).then(text::random_id).transpose()?;
    if let Some(id) = &id {
        let what = format!("undo of {}", chosen.id);
        Ended::without_container(id, &original.root, &what, jiff::Timestamp::now())
            .save(&context.store, None)?;
        undo.perform(&original, id)?;
        tidy::after_session(&original)?;
    }

    if context.json {
        let changes = changes
            .iter()
            .map(|(action, name)| json!({ "action": action, "name": name }));
        output::print_json(
            &json!({ "undone": chosen.id, "session": id, "changes": changes.collect::<Vec<_>>(), "left": undo.left }),
        )?;
    } else {
        output::print(if yes { list(usize::MAX) } else { String::new() })?;
        work::note_list(
            "you have changed these since, in a way that does not merge, so they stay as they are:",
            undo.left.iter(),
        );
        output::note(match id {
            Some(id) => format!(
                "undid session {}; `ramekin undo {id}` brings its work back",
                chosen.id
            ),
            None => format!("nothing of session {} is left to undo", chosen.id),
        });
    }
    Ok(u8::from(!undo.left.is_empty()))
}
