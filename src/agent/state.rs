//! A directory that an agent writes to, where any name may be a symlink, a FIFO or huge.

use std::{
    io::{self, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};

use crate::{
    config::agent::document::MAX_BYTES,
    error::{Error, Result},
    store,
};

pub(super) struct State {
    pub path: PathBuf,
    pub dir: Dir,
}

impl State {
    pub fn open(path: PathBuf) -> Result<Self> {
        fs_err::create_dir_all(&path)?;
        // An agent can take away its owner's permissions, to keep what it left there.
        fs_err::set_permissions(&path, PermissionsExt::from_mode(0o700))?;
        let dir = Dir::open_ambient_dir(&path, cap_std::ambient_authority())?;
        Ok(Self { path, dir })
    }

    /// The contents of a regular file of a sane size. Anything else is an error.
    pub fn read(&self, name: impl AsRef<Path>) -> io::Result<Vec<u8>> {
        let mut options = OpenOptions::new();
        options.read(true).follow(FollowSymlinks::No).nonblock(true);
        let file = self.dir.open_with(name, &options)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() || metadata.len() > MAX_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut bytes = Vec::new();
        file.take(MAX_BYTES).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Replaces whatever is at `name` with a private file, in one step.
    pub fn write(&self, name: &str, contents: &[u8]) -> Result<()> {
        let write = || {
            let staged = format!(".ramekin-{:x}", getrandom::u64().map_err(io::Error::other)?);
            let mut options = OpenOptions::new();
            options.write(true).create_new(true).mode(0o600);
            let mut file = self.dir.open_with(&staged, &options)?;
            if self
                .dir
                .symlink_metadata(name)
                .is_ok_and(|found| found.is_dir())
            {
                self.dir.remove_dir_all(name)?;
            }
            file.write_all(contents)?;
            self.dir.rename(&staged, &self.dir, name)
        };
        write().map_err(|cause| self.blame(name, &cause))
    }

    pub fn remove_file(&self, name: impl AsRef<Path>) -> Result<()> {
        let removed = store::optional(self.dir.remove_file(&name));
        removed.map(drop).map_err(|cause| self.blame(name, &cause))
    }

    /// cap-std leaves the path out of its errors.
    pub fn blame(&self, name: impl AsRef<Path>, cause: &io::Error) -> Error {
        let message = format!("cannot update {}: {cause}", self.path.join(name).display());
        io::Error::new(cause.kind(), message).into()
    }
}
