//! Finding and reading the config files.

use std::{
    io::{self, Read},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use super::syntax::{MAX_BYTES, Problems};
use crate::{
    error::{Error, Kind, Result},
    host::Host,
    store::optional,
};

/// The project's config, relative to the workspace.
pub const PROJECT_FILE: &str = ".ramekin/config.kdl";

/// What the config files said when they were read.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Texts {
    /// Those that could not be read too.
    pub(super) user_files: Vec<PathBuf>,
    pub(super) user: Vec<(PathBuf, String)>,
    pub(super) project: Option<(PathBuf, String)>,
}

impl Texts {
    pub fn read(
        host: &Host,
        workspace: &Path,
        with_project: bool,
        problems: &mut Problems,
    ) -> Self {
        let user_files = problems.keep(user_files(&host.config_dir()));
        let user_files = user_files.unwrap_or_default();
        let read = |path: &PathBuf| Some((path.clone(), problems.keep(read_user_file(path))?));
        let user = user_files.iter().filter_map(read).collect();
        let project = with_project
            .then(|| problems.keep(read_project_file(workspace))?)
            .flatten()
            .map(|text| (workspace.join(PROJECT_FILE), text));
        Self {
            user_files,
            user,
            project,
        }
    }
}

/// The user's files, in order. Hidden ones are editors' locks and backups.
pub fn user_files(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in optional(fs_err::read_dir(directory))?.into_iter().flatten() {
        let entry = entry?;
        let (name, path) = (entry.file_name(), entry.path());
        let name = name.as_bytes();
        if name.ends_with(b".kdl") && !name.starts_with(b".") && !path.is_dir() {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

/// Reads one of the user's files, through any symlinks.
pub fn read_user_file(path: &Path) -> Result<String> {
    read(path, OFlags::empty()).map_err(|error| match fs_err::read_link(path) {
        Ok(target) if !path.exists() => invalid(path, "is a symlink that leads nowhere")
            .hint(format!("restore {}, or delete the link", target.display())),
        _ => error,
    })
}

/// Reads the project's file, if it has one. A symlink is refused: it could lead to a file that the
/// agent can write, or to one of the user's that an error would then quote.
pub fn read_project_file(workspace: &Path) -> Result<Option<String>> {
    let (directory, path) = (workspace.join(".ramekin"), workspace.join(PROJECT_FILE));
    if !path.is_symlink() && !path.exists() {
        return Ok(None);
    }
    if let Some(link) = [&directory, &path].iter().find(|path| path.is_symlink()) {
        return Err(invalid(link, "is a symlink")
            .hint("put the real thing there; settings for many projects go in your own config"));
    }
    read(&path, OFlags::NOFOLLOW).map(Some)
}

fn read(path: &Path, flags: OFlags) -> Result<String> {
    use fs_err::os::unix::fs::OpenOptionsExt;

    // Opening a FIFO would wait for a writer.
    let flags = (flags | OFlags::NONBLOCK).bits().cast_signed();
    let mut options = fs_err::OpenOptions::new();
    let file = options.read(true).custom_flags(flags).open(path)?;
    if !file.metadata()?.is_file() {
        return Err(
            invalid(path, "is not a regular file").hint("replace it with one, or delete it")
        );
    }
    if file.metadata()?.len() > MAX_BYTES as u64 {
        return Err(too_large(&path.display().to_string()));
    }
    io::read_to_string(file.take(MAX_BYTES as u64 + 1)).map_err(|cause| match cause.kind() {
        io::ErrorKind::InvalidData => invalid(path, "is not UTF-8 text").hint("save it as UTF-8"),
        _ => cause.into(),
    })
}

pub(super) fn too_large(file: &str) -> Error {
    Kind::ConfigInvalid
        .error(format!("{file} is larger than {} KiB", MAX_BYTES / 1024))
        .hint("shorten it; your own config can be split over several *.kdl files")
}

fn invalid(path: &Path, fault: &str) -> Error {
    Kind::ConfigInvalid.error(format!("{} {fault}", path.display()))
}
