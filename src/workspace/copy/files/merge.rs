//! Merging the lines of one file.

use crate::{
    error::Result,
    workspace::{
        copy::version::is_text,
        git::{Git, on_files},
    },
};

/// `ours` with the changes from `base` to `theirs`, as git merges them. `None` on a conflict.
pub fn merge(git: &Git, base: &[u8], ours: &[u8], theirs: &[u8]) -> Result<Option<Vec<u8>>> {
    if base == ours || ours == theirs {
        return Ok(Some(theirs.into()));
    }
    if base == theirs {
        return Ok(Some(ours.into()));
    }
    if ![base, ours, theirs].into_iter().all(is_text) {
        return Ok(None);
    }
    let scratch = tempfile::tempdir()?;
    let files = ["ours", "base", "theirs"].map(|name| scratch.path().join(name));
    for (file, text) in files.iter().zip([ours, base, theirs]) {
        fs_err::write(file, text)?;
    }
    let output = git
        .detached()
        .output(on_files(&["merge-file", "--stdout"], &files))?;
    Ok(output.status.success().then_some(output.stdout))
}
