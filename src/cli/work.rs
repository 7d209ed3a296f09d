//! What `diff`, `apply`, `discard` and `undo` share: which session is meant, and how its work is shown.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use super::{Context, output};
use crate::{
    config::normalise,
    error::{Error, Kind, Result},
    workspace::{
        copy::{
            Journal, Original, RelPath, Storage,
            diff::{self, Diff},
            sessions::{self, Session},
        },
        paths,
    },
};

/// More of these than anyone reads.
const MAX_LEFT_BEHIND: usize = 10;

fn find(context: &Context, typed: Option<&str>) -> Result<Vec<Session>> {
    sessions::find(
        &context.host,
        &context.store,
        typed.filter(|it| !it.is_empty()),
    )
}

/// The latest session, unless that is one of several whose work waits.
pub fn to_show(context: &Context, typed: Option<&str>) -> Result<Session> {
    let mut found = find(context, typed)?;
    if typed.is_none() {
        let is_notable = |it: &Session| it.has_journal || it.is_unapplied();
        if found.iter().any(is_notable) {
            found.retain(is_notable);
        }
        if found.last().is_some_and(Session::is_unapplied) {
            found.retain(Session::is_unapplied);
        } else {
            found = Vec::from_iter(found.pop());
        }
    }
    only(
        found,
        typed,
        "has changed nothing that is still recorded",
        "no session has changed this workspace",
    )
}

/// Those that still have a copy. With `prefer_work`, one with work to apply beats those without.
pub fn with_copies(
    context: &Context,
    typed: Option<&str>,
    prefer_work: bool,
) -> Result<Vec<Session>> {
    let mut found = find(context, typed)?;
    found.retain(|it| it.copy.is_some());
    if typed.is_none() && prefer_work && found.iter().any(Session::is_unapplied) {
        found.retain(Session::is_unapplied);
    }
    Ok(found)
}

pub fn only_copy(found: Vec<Session>, typed: Option<&str>) -> Result<Session> {
    only(
        found,
        typed,
        "has no work that waits",
        "this workspace has no isolated work",
    )
}

/// Without `typed`, the latest that changed anything; or that changed each of `paths`, if one did.
pub fn to_undo(context: &Context, typed: Option<&str>, paths: &[PathBuf]) -> Result<Session> {
    let mut found = find(context, typed)?;
    found.retain(|it| it.has_journal);
    if typed.is_none() {
        let has_any = |it: &Session| !journal(context, it).is_ok_and(|it| it.is_empty());
        let has_all = |it: &Session| {
            !paths.is_empty() && paths.iter().all(|path| has_changed(context, it, path))
        };
        let latest = found
            .iter()
            .rposition(has_all)
            .or_else(|| found.iter().rposition(has_any));
        found = Vec::from_iter(latest.map(|at| found.swap_remove(at)));
    }
    only(
        found,
        typed,
        "has changed nothing that can be undone",
        "no session has changed this workspace",
    )
}

fn journal(context: &Context, session: &Session) -> Result<Journal> {
    Journal::open(&Storage::of(&context.store, &session.root), &session.id)
}

/// Whether `session` changed a file at or below a path that the user typed.
pub fn has_changed(context: &Context, session: &Session, typed: &Path) -> bool {
    let (Ok(journal), Ok(path)) = (
        journal(context, session),
        relative(context, &session.root, typed),
    ) else {
        return false;
    };
    let path = RelPath::from(&*path);
    journal.files.keys().any(|it| it.is_within(&path))
}

/// `lack` says what is wrong with a session that was named, and `none` is for when none was.
fn only(mut found: Vec<Session>, typed: Option<&str>, lack: &str, none: &str) -> Result<Session> {
    if found.len() > 1 {
        let rows = found.iter().map(|it| {
            let time = it.time.to_zoned_datetime(jiff::tz::TimeZone::system());
            let state = if it.is_unapplied() {
                ""
            } else {
                ", nothing to apply"
            };
            format!("\n  {}  {}{state}", it.id, time.strftime("%F %R"))
        });
        return Err(Kind::Usage
            .error(format!(
                "there are several sessions:{}",
                rows.collect::<String>()
            ))
            .hint("name one; the start of its id is enough"));
    }
    let missing = || {
        Kind::Usage.error(typed.map_or(none.into(), |typed| {
            format!("no session's id starts with `{typed}`, or that session {lack}")
        }))
    };
    found
        .pop()
        .ok_or_else(|| missing().hint("`ramekin ps --all` lists the sessions"))
}

pub fn original(context: &Context, session: &Session) -> Result<Original> {
    let root = &session.root;
    Original::open(&context.host.outside(root), &context.store, root.clone()).map_err(
        |error: Error| {
            let files = session
                .copy
                .as_ref()
                .map(|it| format!("; the session's files are in {}", it.tree().display()));
            error.hint(format!(
                "if the workspace was moved, run this where it is now{}",
                files.unwrap_or_default()
            ))
        },
    )
}

/// A path as the user typed it, from `root`.
pub fn relative(context: &Context, root: &Path, typed: &Path) -> Result<PathBuf> {
    let path = normalise(&paths::resolve(&context.host.current_dir).join(typed));
    // The way to the workspace may go through a symlink, and the last part may be one.
    let resolved =
        paths::resolve(path.parent().unwrap_or(&path)).join(path.file_name().unwrap_or_default());
    let inside = path
        .strip_prefix(root)
        .or_else(|_| resolved.strip_prefix(root));
    inside.map(Into::into).map_err(|_| {
        Kind::Usage
            .error(format!(
                "{} is not in the workspace, {}",
                typed.display(),
                root.display()
            ))
            .hint("name a path in it")
    })
}

pub fn describe(session: &str, diff: &Diff) -> Value {
    let files = diff.files.iter().map(|(path, step)| json!({"path": path.as_path().to_string_lossy(), "status": diff::status(*step)}));
    json!({
        "session": session,
        "commits": diff.commits,
        "refs": diff.refs,
        "files": files.collect::<Vec<_>>(),
        "review": path_list(&diff.review),
        "left_behind": path_list(&diff.left_behind),
    })
}

pub fn path_list<'a>(paths: impl IntoIterator<Item = &'a RelPath>) -> Value {
    paths
        .into_iter()
        .map(|path| path.as_path().to_string_lossy())
        .collect()
}

/// Names what deserves a second look, and what does not come over.
pub fn point_out(diff: &Diff) {
    note_list(
        "review these; ramekin or other tools on this machine act on them unasked, or they lead outside:",
        diff.review.iter(),
    );
    let more = diff.left_behind.len().saturating_sub(MAX_LEFT_BEHIND);
    let named = diff
        .left_behind
        .iter()
        .take(MAX_LEFT_BEHIND)
        .map(ToString::to_string);
    note_list(
        "only in the copy, since git ignores them or they are kept out (see `--ignored`):",
        named.chain((more > 0).then(|| format!("and {more} more"))),
    );
}

pub fn note_list(heading: &str, items: impl Iterator<Item = impl Display>) {
    let items: Vec<_> = items.map(|it| it.to_string()).collect();
    if !items.is_empty() {
        output::note(format!("{heading}\n  {}", items.join("\n  ")));
    }
}
