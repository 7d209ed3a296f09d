//! Results to stdout, ramekin's own messages to stderr, and questions to the terminal.

use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use crate::{
    error::Result,
    text::{printable, printable_lines},
};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

/// Writes a result. Styles are dropped where colour is unwanted; untrusted text must be escaped first.
pub fn print(text: impl AsRef<str>) -> Result<()> {
    Ok(anstream::stdout().write_all(text.as_ref().as_bytes())?)
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    let text = serde_json::to_string_pretty(value)?;
    Ok(writeln!(io::stdout(), "{text}")?)
}

/// Lines up `rows` under `headings`, escaping every cell.
pub fn table<const N: usize>(headings: [&str; N], rows: &[[String; N]]) -> String {
    let rows: Vec<_> = rows
        .iter()
        .map(|row| row.each_ref().map(|cell| printable(cell)))
        .collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        let cells = rows.iter().map(|row| row[column].chars().count());
        cells.fold(headings[column].len(), usize::max)
    });
    let line = |cells: [&str; N]| {
        let padded: Vec<_> = cells
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:width$}"))
            .collect();
        padded.join("  ").trim_end().to_owned()
    };
    let mut lines = vec![format!("{BOLD}{}{BOLD:#}", line(headings))];
    lines.extend(
        rows.iter()
            .map(|row| line(row.each_ref().map(String::as_str))),
    );
    lines.join("\n") + "\n"
}

/// How long ago `then` was, in its largest unit.
pub fn age(then: jiff::Timestamp, now: jiff::Timestamp) -> String {
    match (now.as_second() - then.as_second()).max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// Tells the user something, escaped, on stderr.
pub fn note(message: impl AsRef<str>) {
    // With stderr gone there is nobody left to tell.
    let _ = writeln!(
        anstream::stderr(),
        "{DIM}ramekin:{DIM:#} {}",
        printable_lines(message.as_ref())
    );
}

/// Whether there is a person to ask.
pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Asks a yes-or-no question. Keys typed before it appeared do not answer it, and the default is no.
pub fn confirm(question: &str) -> Result<bool> {
    rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush)?;
    write!(
        anstream::stderr(),
        "{BOLD}{}{BOLD:#} [y/N] ",
        printable(question)
    )?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
