//! The sessions that owe a report on a workspace, so that the next can make a killed one's.
//!
//! Each has an empty file in the store, whose time is when it began.

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use crate::{
    error::Result,
    store::Store,
    workspace::{Workspace, paths},
};

pub struct Unreported {
    directory: PathBuf,
    own: PathBuf,
}

impl Unreported {
    pub fn new(store: &Store, workspace: &Workspace, session: &str) -> Self {
        let directory = store.workspace(&workspace.root).join("unreported");
        Self {
            own: directory.join(session),
            directory,
        }
    }

    /// Enters this session in the place of those that are gone, and says when the first of them began.
    pub fn take_over(&self, store: &Store) -> Result<Option<SystemTime>> {
        let mut gone = paths::children(&self.directory);
        gone.retain(|entry| {
            entry
                .file_name()
                .is_some_and(|id| !store.sessions().join(id).exists())
        });
        let earliest = gone.iter().filter_map(|entry| began(entry)).min();
        fs_err::create_dir_all(&self.directory)?;
        let own = fs_err::File::create(&self.own)?;
        if let Some(earliest) = earliest {
            // This session may be killed before its report, too.
            own.file().set_modified(earliest)?;
        }
        for entry in gone {
            // Another launch may have been quicker.
            let _ = fs_err::remove_file(entry);
        }
        Ok(earliest)
    }

    /// If this fails, the next session only repeats the report.
    pub fn clear(self) {
        let _ = fs_err::remove_file(self.own);
    }
}

fn began(entry: &Path) -> Option<SystemTime> {
    fs_err::metadata(entry).ok()?.modified().ok()
}
