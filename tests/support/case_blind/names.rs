//! Which names count as the same.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use fuser::INodeNo;
use unicode_normalization::UnicodeNormalization;

/// As on APFS, neither case nor the way that accents are composed makes a difference.
pub fn same(one: &OsStr, other: &OsStr) -> bool {
    match (one.to_str(), other.to_str()) {
        (Some(one), Some(other)) => folded(one).eq(folded(other)),
        _ => one.as_bytes().eq_ignore_ascii_case(other.as_bytes()),
    }
}

fn folded(name: &str) -> impl Iterator<Item = char> {
    name.nfd().flat_map(char::to_lowercase)
}

/// Recognises the lookup of `FOO` in a rename of `foo` to `FOO`.
///
/// That lookup has to find nothing, because Linux skips a rename whose names lead to one inode. No
/// flag marks it. But every other lookup follows a request for its directory's attributes, to check
/// permissions, whereas a rename checks both directories and then looks up both names in a row.
#[derive(Default)]
pub struct Respellings {
    last_lookups: HashMap<u32, (INodeNo, OsString)>,
}

impl Respellings {
    pub fn note_attributes(&mut self, thread: u32) {
        self.last_lookups.remove(&thread);
    }

    /// Notes a lookup, and says whether it is for the new spelling in such a rename.
    pub fn note_lookup(&mut self, thread: u32, parent: INodeNo, name: &OsStr) -> bool {
        let last = self.last_lookups.get(&thread);
        let respells =
            last.is_some_and(|(at, old)| *at == parent && old != name && same(old, name));
        // The old spelling stays on record, since the kernel may ask for the new one twice.
        if !respells {
            self.last_lookups.insert(thread, (parent, name.into()));
        }
        respells
    }
}
