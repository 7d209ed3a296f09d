//! A change as a patch in git's format.

use std::{fmt::Write, path::Path, time::Duration};

use similar::TextDiff;

use super::{Change, Work, version::Version};
use crate::{error::Result, workspace::paths};

/// After this, a longer patch that is just as right will do.
const PATIENCE: Duration = Duration::from_secs(1);

/// One side of a file's patch.
struct Side {
    mode: &'static str,
    /// `None` if it is binary.
    text: Option<Vec<u8>>,
}

impl Side {
    fn new(version: Option<&Version>, text: Option<Vec<u8>>) -> Option<Self> {
        let (mode, text) = match version? {
            Version::Link(destination) => ("120000", Some(paths::to_bytes(destination).into())),
            Version::File { mode, .. } if mode & 0o100 != 0 => ("100755", text),
            Version::File { .. } => ("100644", text),
            Version::Directory | Version::Special => return None,
        };
        Some(Self { mode, text })
    }
}

impl Work {
    /// The bytes are the agent's: escape them before they reach a terminal.
    pub fn patch(&self, change: &Change) -> Result<Vec<u8>> {
        let before = Side::new(change.before.as_ref(), self.text_before(change)?);
        let after = Side::new(change.after.as_ref(), self.text_after(change));
        let (before, after, path) = (before.as_ref(), after.as_ref(), &change.path);
        let mut output = Vec::new();
        match (&change.before, &change.after) {
            (Some(Version::File { digest: old, .. }), Some(Version::File { digest: new, .. })) => {
                write_file(&mut output, path, before, after, old != new);
            }
            (Some(Version::Link(_)), Some(Version::Link(_))) => {
                write_file(&mut output, path, before, after, true);
            }
            _ => {
                write_file(&mut output, path, before, None, true);
                write_file(&mut output, path, None, after, true);
            }
        }
        Ok(output)
    }
}

fn write_file(
    output: &mut Vec<u8>,
    path: &Path,
    before: Option<&Side>,
    after: Option<&Side>,
    edited: bool,
) {
    let modes = match (before, after) {
        (None, Some(new)) => format!("new file mode {}\n", new.mode),
        (Some(old), None) => format!("deleted file mode {}\n", old.mode),
        (Some(old), Some(new)) if old.mode != new.mode => {
            format!("old mode {}\nnew mode {}\n", old.mode, new.mode)
        }
        (Some(_), Some(_)) if edited => String::new(),
        _ => return,
    };
    let (a, b) = (quoted("a/", path), quoted("b/", path));
    output.extend(format!("diff --git {a} {b}\n{modes}").bytes());
    let (a, b) = (
        before.map_or("/dev/null", |_| &a),
        after.map_or("/dev/null", |_| &b),
    );
    match [before, after].map(|side| side.map_or(Some(&[][..]), |side| side.text.as_deref())) {
        [Some(old), Some(new)] if old != new => {
            output.extend(format!("--- {a}\n+++ {b}\n").bytes());
            // Only a line feed ends a line, as in git.
            let [old, new] = [old, new].map(|text| {
                text.split_inclusive(|byte| *byte == b'\n')
                    .collect::<Vec<_>>()
            });
            let diff = TextDiff::configure()
                .timeout(PATIENCE)
                .diff_slices(&old, &new);
            for hunk in diff.unified_diff().iter_hunks() {
                output.extend(format!("{}\n", hunk.header()).bytes());
                for line in hunk.iter_changes() {
                    output.extend(line.tag().to_string().bytes());
                    output.extend(line.value());
                    if !output.ends_with(b"\n") {
                        output.extend(b"\n\\ No newline at end of file\n");
                    }
                }
            }
        }
        [None, _] | [_, None] if edited => {
            output.extend(format!("Binary files {a} and {b} differ\n").bytes());
        }
        _ => {}
    }
}

/// A path as git writes it: one that could be misread is quoted, with octal escapes.
fn quoted(prefix: &str, path: &Path) -> String {
    let mut text = String::from(prefix);
    for &byte in paths::to_bytes(path) {
        let _ = match byte {
            b'"' | b'\\' => write!(text, "\\{}", char::from(byte)),
            b' '..=b'~' => write!(text, "{}", char::from(byte)),
            _ => write!(text, "\\{byte:03o}"),
        };
    }
    if text.contains(['\\', ' ']) {
        format!("\"{text}\"")
    } else {
        text
    }
}
