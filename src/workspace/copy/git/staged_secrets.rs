//! Secrets that the user has staged and never committed, as `git add -A` does by accident. They are
//! left out of the index that crosses, and put back into the one that is written to the host.

use std::{borrow::Cow, cell::RefCell, collections::BTreeSet, sync::Arc};

use bstr::ByteSlice;

use super::{
    inspect,
    state::{GitState, Index},
};
use crate::{
    error::Result,
    workspace::{copy::RelPath, git::Git, names},
};

#[derive(Default)]
pub struct StagedSecrets {
    hidden: Index,
    /// The paths with a secret's name that have been in the index that crosses.
    tracked: RefCell<BTreeSet<RelPath>>,
}

fn secrets(index: &Index) -> impl Iterator<Item = &RelPath> {
    // Most names fail the first test, which is the quicker one.
    let may_be = |path: &&RelPath| path.name().find_byteset("vV").is_some();
    index
        .keys()
        .filter(may_be)
        .filter(|path| names::is_secret(path.as_path()) && !names::is_template(path.as_path()))
}

impl StagedSecrets {
    pub fn hide(&mut self, git: &Git, state: &mut GitState) -> Result<()> {
        self.hidden.clear();
        let tracked = self.tracked.get_mut();
        let new: Vec<_> = secrets(&state.index)
            .filter(|it| !tracked.contains(*it))
            .cloned()
            .collect();
        // A merge or a rebase stages the files of other commits, and must not end without them.
        if new.is_empty() || !state.operation.is_empty() {
            return Ok(());
        }
        let committed = inspect::files_named(git, state.commit(), &new)?;
        for path in new {
            if committed.contains_key(&path) {
                tracked.insert(path);
            } else {
                self.hidden
                    .extend(Arc::make_mut(&mut state.index).remove_entry(&path));
            }
        }
        Ok(())
    }

    pub fn put_back<'a>(&self, index: &'a Index) -> Cow<'a, Index> {
        self.tracked.borrow_mut().extend(secrets(index).cloned());
        let mut whole = Cow::Borrowed(index);
        for (path, entry) in &self.hidden {
            whole.to_mut().entry(path.clone()).or_insert(entry.clone());
        }
        whole
    }
}
