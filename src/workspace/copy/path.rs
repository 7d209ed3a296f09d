//! A path from the workspace's root.

use std::{borrow::Borrow, collections::BTreeMap, fmt, ops::Bound, path::Path};

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use crate::workspace::{names, paths};

/// Bytes with `/` between names, as git has them. The empty path is the root. Unlike `PathBuf` it
/// sorts in git's order, and compares without being parsed.
#[derive(Clone, Default, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
pub struct RelPath(BString);

impl RelPath {
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        Self(bytes.into().into())
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn as_path(&self) -> &Path {
        paths::from_bytes(&self.0)
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn join(&self, rest: impl AsRef<[u8]>) -> Self {
        match (self.bytes(), rest.as_ref()) {
            (only, []) | ([], only) => Self::new(only),
            (first, rest) => Self::new([first, b"/", rest].concat()),
        }
    }

    /// The directory and the name in it.
    pub fn split(&self) -> (&[u8], &[u8]) {
        self.0.rsplit_once_str("/").unwrap_or((&[], &self.0))
    }

    pub fn parent(&self) -> Self {
        Self::new(self.split().0)
    }

    pub fn name(&self) -> &[u8] {
        self.split().1
    }

    /// The directories above it, from the root down.
    pub fn ancestors(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        let ends = (0..self.0.len()).filter(|at| *at == 0 || self.0[*at] == b'/');
        ends.map(|end| &self.0[..end])
    }

    /// What follows `above`, if this is `above` or lies below it.
    pub fn strip(&self, above: &Self) -> Option<&[u8]> {
        match self.0.strip_prefix(above.bytes())? {
            rest if above.is_root() || rest.is_empty() => Some(rest),
            rest => rest.strip_prefix(b"/"),
        }
    }

    pub fn is_within(&self, above: &Self) -> bool {
        self.strip(above).is_some()
    }

    /// See [`names::fold`].
    pub fn folded(&self) -> String {
        names::fold(self.as_path())
    }

    /// Whether it can only name something below the root, outside any repository's own directory.
    pub fn is_plain(&self) -> bool {
        self.0.split_str("/").all(|name| {
            !matches!(name, b"" | b"." | b"..")
                && !names::is_repository(paths::from_bytes(name).as_os_str())
        })
    }
}

/// The entries of `map` that lie below the directory `above`.
pub fn below<'a, V>(
    map: &'a BTreeMap<RelPath, V>,
    above: &[u8],
) -> impl Iterator<Item = (&'a RelPath, &'a V)> + use<'a, V> {
    // `0` is the byte after `/`.
    let (start, end) = ([above, b"/"].concat(), [above, b"0"].concat());
    map.range::<[u8], _>(match above {
        [] => (Bound::Excluded(above), Bound::Unbounded),
        _ => (Bound::Included(&start[..]), Bound::Excluded(&end[..])),
    })
}

impl Borrow<[u8]> for RelPath {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl AsRef<[u8]> for RelPath {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl From<&Path> for RelPath {
    fn from(path: &Path) -> Self {
        Self::new(paths::to_bytes(path))
    }
}

impl From<&str> for RelPath {
    fn from(path: &str) -> Self {
        Self::new(path)
    }
}

/// Escaped for a terminal, since an agent chooses these names.
impl fmt::Display for RelPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.to_str_lossy().as_ref() {
            "" => formatter.pad("."),
            text => formatter.pad(&crate::text::printable(text)),
        }
    }
}

impl fmt::Debug for RelPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_only_starts_the_same_is_not_below() {
        let paths = ["a", "a-b", "a/b", "a/b/c", "a0", "ab"];
        let map = BTreeMap::from(paths.map(|path| (RelPath::from(path), path)));
        let found: Vec<_> = below(&map, b"a").map(|(_, path)| *path).collect();
        assert_eq!(found, ["a/b", "a/b/c"]);
        assert!(!RelPath::from("ab").is_within(&"a".into()));
    }

    #[test]
    fn ancestors_start_at_the_root() {
        let path = RelPath::from("a/b/c");
        assert_eq!(
            path.ancestors().collect::<Vec<_>>(),
            [&b""[..], b"a", b"a/b"]
        );
    }

    #[test]
    fn only_a_path_that_stays_in_the_work_tree_is_plain() {
        for path in ["/a", "a/../b", "a//b", "a/.GIT/config", ""] {
            assert!(!RelPath::from(path).is_plain(), "{path}");
        }
        assert!(RelPath::from(".github/a").is_plain());
    }
}
