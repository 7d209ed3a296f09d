//! The one merge that layers and inheritance share.

use std::collections::HashMap;

use super::{Entry, Item, Key, Origin, Setting, syntax::Problems};

/// The entries that have won so far, from the lowest to the highest.
#[derive(Clone, Debug, Default)]
pub struct Merged<'a> {
    /// Losers leave a gap, so that the positions in `index` hold.
    slots: Vec<Option<Winner<'a>>>,
    index: HashMap<&'a Key, usize>,
}

#[derive(Clone, Debug)]
struct Winner<'a> {
    entry: &'a Entry,
    overrides: Vec<Origin>,
}

impl<'a> Merged<'a> {
    /// Lays `entries` over what is here.
    pub fn apply(&mut self, entries: impl IntoIterator<Item = &'a Entry>) {
        for entry in entries {
            self.push(entry, Vec::new());
        }
    }

    /// Lays `higher` over what is here, keeping its record of overrides.
    pub fn overlay(&mut self, higher: Self) {
        for winner in higher.slots.into_iter().flatten() {
            self.push(winner.entry, winner.overrides);
        }
    }

    fn push(&mut self, entry: &'a Entry, mut overrides: Vec<Origin>) {
        let earlier = self.index.insert(&entry.key, self.slots.len());
        let replaced = earlier.filter(|_| !entry.item.appends());
        if let Some(mut loser) = replaced.and_then(|at| self.slots[at].take()) {
            loser.overrides.push(loser.entry.origin.clone());
            loser.overrides.append(&mut overrides);
            overrides = loser.overrides;
        }
        self.slots.push(Some(Winner { entry, overrides }));
    }

    /// Drops the entries that are `unwanted`, and says whether there were any.
    pub(super) fn remove(&mut self, unwanted: impl Fn(&Entry) -> bool) -> bool {
        let take =
            |slot: &mut Option<Winner>| slot.take_if(|winner| unwanted(winner.entry)).map(drop);
        self.slots.iter_mut().filter_map(take).count() > 0
    }

    /// The last entry with this key.
    pub fn get(&self, key: &Key) -> Option<&'a Entry> {
        Some(self.slots[*self.index.get(key)?].as_ref()?.entry)
    }

    /// The entry for a field that holds one value.
    pub fn scalar(&self, field: &'static str) -> Option<&'a Entry> {
        self.get(&Key::scalar(field))
    }

    pub fn entries(&self) -> impl Iterator<Item = &'a Entry> {
        self.slots.iter().flatten().map(|winner| winner.entry)
    }

    /// `value`, with the origin of `entry` and what that overrode.
    pub fn setting<T>(&self, entry: &Entry, value: T) -> Setting<T> {
        let winner = self.index.get(&entry.key).map(|&at| &self.slots[at]);
        let overrides = winner.into_iter().flatten();
        Setting {
            value,
            origin: entry.origin.clone(),
            overrides: overrides.flat_map(|won| won.overrides.clone()).collect(),
        }
    }

    pub fn description(&self) -> Option<&'a str> {
        match &self.scalar("description")?.item {
            Item::Description(text) => Some(text),
            _ => None,
        }
    }

    /// The name of the profile's agent.
    pub fn agent(&self) -> Option<&'a str> {
        match &self.scalar("agent")?.item {
            Item::Agent(name) => Some(name),
            _ => None,
        }
    }

    pub fn args(&self) -> Vec<String> {
        let args = self.entries().filter_map(|entry| match &entry.item {
            Item::Arg(arg) => Some(arg.clone()),
            _ => None,
        });
        args.collect()
    }
}

/// Within one layer or definition nothing outranks anything else, so a key may stand only once.
pub(super) fn refuse_repeats(entries: &[Entry], problems: &mut Problems) {
    let mut seen = HashMap::new();
    for entry in entries.iter().filter(|entry| !entry.item.appends()) {
        let Some(first) = seen.insert(&entry.key, entry) else {
            continue;
        };
        if !(entry.item.is_listed() && entry.item == first.item) {
            let Key { field, name } = &entry.key;
            let error = entry.error(match name.as_str() {
                "" => format!("`{field}` is set twice"),
                name => format!("`{name}` is in `{field}` twice"),
            });
            problems.push(first.blame(error, "first set here").hint(REPEAT_HINT));
        }
    }
}

pub(super) const REPEAT_HINT: &str = "keep one of them: within a layer, neither outranks the other";
