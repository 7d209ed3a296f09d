//! Differences between maps: refs, index entries and settings.

use std::{cmp::Ordering, collections::BTreeMap};

/// For each key that differs, its value before and after.
pub type Changes<K, V> = BTreeMap<K, (Option<V>, Option<V>)>;

pub fn between<K: Clone + Ord, V: Clone + PartialEq>(
    before: &BTreeMap<K, V>,
    after: &BTreeMap<K, V>,
) -> Changes<K, V> {
    if std::ptr::eq(before, after) {
        return Changes::new();
    }
    let (mut before, mut after) = (before.iter().peekable(), after.iter().peekable());
    let mut changes = Vec::new();
    loop {
        let order = match (before.peek(), after.peek()) {
            (Some(old), Some(new)) => old.0.cmp(new.0),
            (Some(_), None) => Ordering::Less,
            (None, _) => Ordering::Greater,
        };
        let old = before.next_if(|_| order.is_le());
        let new = after.next_if(|_| order.is_ge());
        let Some((key, _)) = old.or(new) else {
            return changes.into_iter().collect();
        };
        let (old, new) = (old.map(|it| it.1), new.map(|it| it.1));
        if old != new {
            changes.push((key.clone(), (old.cloned(), new.cloned())));
        }
    }
}

pub fn apply<K: Clone + Ord, V: Clone>(map: &mut BTreeMap<K, V>, changes: &Changes<K, V>) {
    for (key, (_, after)) in changes {
        set(map, key, after.clone());
    }
}

/// Adds the changes that came after.
pub fn append<K: Clone + Ord, V: Clone + PartialEq>(
    changes: &mut Changes<K, V>,
    later: &Changes<K, V>,
) {
    for (key, (before, after)) in later {
        let first = changes
            .remove(key)
            .map_or_else(|| before.clone(), |(first, _)| first);
        if first != *after {
            changes.insert(key.clone(), (first, after.clone()));
        }
    }
}

/// Takes back each change that is still in place, and returns the keys of those that are neither
/// in place nor taken back already.
pub fn revert<K: Clone + Ord, V: Clone + PartialEq>(
    map: &mut BTreeMap<K, V>,
    changes: &Changes<K, V>,
) -> Vec<K> {
    let mut changed_since = Vec::new();
    for (key, (before, after)) in changes {
        if map.get(key) == after.as_ref() {
            set(map, key, before.clone());
        } else if map.get(key) != before.as_ref() {
            changed_since.push(key.clone());
        }
    }
    changed_since
}

/// Inserts or removes.
pub fn set<K: Clone + Ord, V>(map: &mut BTreeMap<K, V>, key: &K, value: Option<V>) {
    match value {
        Some(value) => map.insert(key.clone(), value),
        None => map.remove(key),
    };
}
