//! Showing a change to a text file.

use std::time::Duration;

use anstyle::Style;
use similar::TextDiff;

use super::output::{BAD, BOLD, DIM, GOOD};
use crate::text::{printable, printable_lines};

/// After this, a longer diff that is just as right will do.
const PATIENCE: Duration = Duration::from_secs(1);

/// The hunks of a unified diff, not yet escaped.
pub fn hunks(before: &str, after: &str) -> String {
    let diff = TextDiff::configure()
        .timeout(PATIENCE)
        .diff_lines(before, after);
    diff.unified_diff().to_string()
}

/// `hunks` under the names of the two sides, escaped and coloured.
pub fn render(old: &str, new: &str, hunks: &str) -> String {
    let (old, new) = (printable(old), printable(new));
    let mut shown = vec![format!(
        "{BOLD}--- {old}{BOLD:#}\n{BOLD}+++ {new}{BOLD:#}\n"
    )];
    for line in printable_lines(hunks).lines() {
        let style = match line.chars().next() {
            Some('+') => GOOD,
            Some('-') => BAD,
            Some('@') => DIM,
            _ => Style::new(),
        };
        shown.push(format!("{style}{line}{style:#}\n"));
    }
    shown.concat()
}
