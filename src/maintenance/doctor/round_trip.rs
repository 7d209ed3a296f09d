//! Whether a change gets from the copy to the workspace and back, and how quickly.

use std::{
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use tempfile::TempDir;

use super::{Check, Status};
use crate::{
    engine::SHARING_HINT,
    error::Result,
    plan::{Draft, FileMode},
    store::Store,
    workspace::copy::{Storage, tidy},
};

/// Longer than this, and an edit is noticeably late.
const SLOW_MS: u64 = 1000;

/// A directory in the workspace, in which each `ping` from inside gets a `pong`.
pub struct RoundTrip {
    dir: TempDir,
    root: PathBuf,
}

impl RoundTrip {
    /// `None` unless the session can write a copy. An isolated one is tried as a live one.
    pub fn prepare(draft: &mut Draft) -> Result<Option<Self>> {
        if !draft.file_mode.value.uses_copy() || draft.scope.writable.is_some() {
            return Ok(None);
        }
        draft.file_mode.value = FileMode::Live;
        let root = draft.workspace.root.clone();
        let dir = tempfile::Builder::new()
            .prefix(".ramekin-doctor-")
            .tempdir_in(&root)?;
        // Whatever the project ignores.
        draft
            .scope
            .shared
            .extend(dir.path().file_name().map(PathBuf::from));
        let path = dir.path().to_owned();
        thread::spawn(move || {
            for name in ["first", "second"] {
                while path.exists() && !path.join(format!("ping-{name}")).exists() {
                    thread::sleep(Duration::from_millis(1));
                }
                // The trial reports an answer that does not come.
                let _ = fs_err::write(path.join(format!("pong-{name}")), "");
            }
        });
        Ok(Some(Self { dir, root }))
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    /// `undo` must not take the trial for the last session that changed anything.
    pub fn finish(self, store: &Store, session: &str) -> Result<()> {
        tidy::forget(&Storage::of(store, &self.root), session)
    }
}

pub fn check(milliseconds: Option<u64>) -> Check {
    match milliseconds {
        Some(time @ ..SLOW_MS) => Check::new("copy", Status::Ok, format!("a change goes out and comes back in {time} ms")),
        Some(time) => Check::new("copy", Status::Warning, format!("a change takes {time} ms to go out and come back"))
            .fix("file events do not arrive, so ramekin polls; on Linux, raise `fs.inotify.max_user_watches`"),
        None => Check::new("copy", Status::Failed, "a change does not get from the container to the workspace and back").fix(SHARING_HINT),
    }
}
