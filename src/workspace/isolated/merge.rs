//! Three-way merging of single values and of text.

use similar::TextMerge;

use super::version::is_text;

/// The side that changed, or `None` if both did, differently.
pub fn pick<'a, T: PartialEq>(base: &T, ours: &'a T, theirs: &'a T) -> Option<&'a T> {
    if ours == base || ours == theirs {
        Some(theirs)
    } else {
        (theirs == base).then_some(ours)
    }
}

pub struct Merged {
    /// With conflict markers, unless it is clean.
    pub text: Vec<u8>,
    pub clean: bool,
}

/// `None` unless all three are text.
pub fn text(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Merged> {
    if ![base, ours, theirs].into_iter().all(is_text) {
        return None;
    }
    let mut merge = TextMerge::from_lines(base, ours, theirs);
    let mut text = Vec::new();
    merge
        .labels("start", "workspace", "session")
        .to_writer(&mut text)
        .ok()?;
    Some(Merged {
        text,
        clean: !merge.is_conflicted(),
    })
}
