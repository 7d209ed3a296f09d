//! The paths that `ramekin share --save` has let cross in one workspace. They are kept in the store.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::{Layer, Origin, Setting};
use crate::{
    error::Result,
    store::{self, Lock, Store},
};

pub struct SavedShares {
    file: PathBuf,
}

impl SavedShares {
    pub fn new(store: &Store, workspace: &Path) -> Self {
        let file = store.workspace(workspace).join("shared.json");
        Self { file }
    }

    pub fn list(&self) -> Result<Vec<Setting<PathBuf>>> {
        let origin = Origin {
            layer: Layer::User,
            file: Some(self.file.to_string_lossy().into()),
            ..Origin::default()
        };
        let paths = self.read()?.into_iter();
        Ok(paths
            .map(|path| Setting::new(path, origin.clone()))
            .collect())
    }

    /// The store must exist.
    pub fn edit<T>(&self, change: impl FnOnce(&mut BTreeSet<PathBuf>) -> T) -> Result<T> {
        let _turn = Lock::exclusive(&self.file.with_extension("lock"))?;
        let mut paths = self.read()?;
        let result = change(&mut paths);
        store::write_json(&self.file, &paths)?;
        Ok(result)
    }

    fn read(&self) -> Result<BTreeSet<PathBuf>> {
        Ok(store::read_json(&self.file)?.unwrap_or_default())
    }
}
