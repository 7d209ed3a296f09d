//! What sessions left in a store of format 1, apart from their copies.

use std::{cmp::Reverse, path::PathBuf};

use serde::Deserialize;

use super::Ended;
use crate::{
    error::Result,
    host::Host,
    store::{self, Lock, Store, optional},
    workspace::{
        Repository, Workspace,
        git::{Git, fields, on_files},
        paths,
        place::Place,
    },
};

/// A change that a session made to the user's directory, and would have taken back but for a kill.
#[derive(Deserialize)]
enum Loan {
    /// An empty file or directory that was made to be mounted on.
    MountPoint(PathBuf),
    /// Tracked files that were marked skip-worktree, so that git did not see their masks.
    Unseen(Repository, Vec<PathBuf>),
}

/// Moves the records of ended sessions to their workspaces' directories.
pub(super) fn move_ended(store: &Store) -> Result<()> {
    let old = store.root().join("ended");
    for record in paths::children(&old)
        .iter()
        .filter(|it| it.extension() == Some("json".as_ref()))
    {
        if let Ok(Some(ended)) = store::read_json::<Ended>(record) {
            store.create()?;
            fs_err::create_dir_all(store.ended(&ended.session.workspace))?;
            for extension in ["txt", "json"] {
                optional(fs_err::rename(
                    record.with_extension(extension),
                    ended.path(store, extension),
                ))?;
            }
        }
    }
    // It stays if a damaged record does.
    let _ = fs_err::remove_dir(old);
    Ok(())
}

/// Takes back what killed sessions changed. One that still runs has its records locked.
pub(super) fn end_loans(host: &Host, store: &Store) -> Result<()> {
    let ledger = store.root().join("loans");
    if !ledger.exists() {
        return Ok(());
    }
    let _turn = Lock::exclusive(&ledger.with_extension("lock"))?;
    let mut loans = Vec::new();
    for record in paths::children(&ledger) {
        if Lock::try_exclusive(&record)?.is_some() {
            loans.push((store::read_json::<Loan>(&record).ok().flatten(), record));
        }
    }
    // What is inside a directory goes before it.
    loans.sort_by_key(|(loan, _)| match loan {
        Some(Loan::MountPoint(path)) => Reverse(path.as_os_str().len()),
        _ => Reverse(0),
    });
    for (loan, record) in loans {
        match loan {
            // One that was filled meanwhile is somebody's work, and stays.
            Some(Loan::MountPoint(path)) => drop(remove_if_empty(&path)),
            Some(Loan::Unseen(repository, files))
                if repository.git_dir.exists() && repository.work_tree.exists() =>
            {
                let git = Git::require(host, &Workspace::plain(&repository.work_tree))?
                    .inside(&repository);
                let tracked = git.run(on_files(&["ls-files", "-z"], &files))?;
                let names = bstr::join("\0", fields(&tracked));
                git.without_filters()?.feed(
                    ["update-index", "--no-skip-worktree", "-z", "--stdin"],
                    &names,
                )?;
            }
            _ => {}
        }
        fs_err::remove_file(record)?;
    }
    // It stays if a loan does.
    let _ = fs_err::remove_dir(ledger);
    Ok(())
}

fn remove_if_empty(path: &std::path::Path) -> std::io::Result<()> {
    let place = Place::at(path)?;
    match place.metadata()? {
        Some(found) if found.is_dir() => place.folder.remove_dir(&place.name),
        Some(found) if found.is_file() && found.len() == 0 => place.folder.remove_file(&place.name),
        _ => Ok(()),
    }
}
