//! Which names are free for a new ref.

use std::collections::BTreeMap;

use super::state::short_name;
use crate::workspace::{
    copy::{RelPath, changes, path::below, version::Id},
    names,
};

/// The names in use, by their folded form. git keeps refs as files, so `a` blocks `a/b`, and on a Mac it blocks `A` too.
pub struct RefNames(BTreeMap<RelPath, String>);

impl RefNames {
    pub fn new<'a>(names: impl Iterator<Item = &'a String>) -> Self {
        Self(names.map(|name| (key(name), name.clone())).collect())
    }

    pub fn block(&self, name: &str) -> bool {
        let name = key(name);
        self.0.contains_key(&name)
            || name.ancestors().any(|above| self.0.contains_key(above))
            || below(&self.0, name.bytes()).next().is_some()
    }

    /// Sets or deletes a ref in `refs`, whose names these are.
    pub fn set(&mut self, refs: &mut BTreeMap<String, Id>, name: &str, id: Option<Id>) {
        changes::set(refs, &name.into(), id);
        changes::set(&mut self.0, &key(name), id.map(|_| name.into()));
    }

    /// Adds `id` to `refs` as `ramekin/SESSION/NAME`, or a name like it, and returns the full name.
    pub fn park(
        &mut self,
        refs: &mut BTreeMap<String, Id>,
        session: &str,
        name: &str,
        id: Id,
    ) -> String {
        let short = short_name(name);
        let kind = &name[..name.len() - short.len()];
        // A branch called `ramekin` leaves no room below that name.
        let is_taken = self.0.contains_key(&key(&format!("{kind}ramekin")));
        let start = format!("{kind}ramekin{}{session}", if is_taken { '-' } else { '/' });
        let (mut parked, mut number) = (format!("{start}/{short}"), 1);
        while refs.get(&parked) != Some(&id) && self.block(&parked) {
            number += 1;
            parked = format!("{start}-{number}/{short}");
        }
        self.set(refs, &parked, Some(id));
        parked
    }
}

fn key(name: &str) -> RelPath {
    RelPath::new(names::fold(name))
}
