//! A line of text, or one of a list, read from the terminal. Ctrl-C arrives as a key and not as a
//! signal, so the terminal is always put back, and no handler outlives the question.

use std::io::{self, Write};

use dialoguer::console::{self, Key, Term};
use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex, Termios};
use signal_hook::consts::SIGINT;

use super::output::{BOLD, DIM, GOOD};
use crate::{
    error::{Error, Result},
    text::printable,
};

const CTRL_C: u8 = 3;
/// The longest line that a terminal edits.
const MAX_LINE: usize = 4096;
const MAX_ROWS: usize = 12;

/// One row of a list.
pub struct Item {
    pub name: String,
    pub detail: String,
    /// An item that is not is shown, but passed over.
    pub available: bool,
}

impl Item {
    pub fn new(name: impl Into<String>, detail: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            detail: detail.into(),
            available: true,
        }
    }
}

/// Reads a line, with the terminal's own editing. The end of input cancels, as Ctrl-C does.
pub fn line(question: &str) -> Result<String> {
    let _mode = Mode::without(LocalModes::ISIG)?;
    write!(
        anstream::stderr(),
        "{BOLD}{}:{BOLD:#} ",
        printable(question)
    )?;
    let mut buffer = [0; MAX_LINE];
    let length = rustix::io::read(io::stdin(), &mut buffer)?;
    if buffer[..length].last() != Some(&b'\n') {
        writeln!(io::stderr())?;
        return Err(cancelled());
    }
    Ok(String::from_utf8_lossy(&buffer[..length]).trim().into())
}

/// Lets the user move through `items` and filter them by typing. Returns the index of their choice.
pub fn select(question: &str, items: &[Item], start: usize) -> Result<usize> {
    let _mode = Mode::without(LocalModes::ISIG | LocalModes::ICANON | LocalModes::ECHO)?;
    let terminal = Term::stderr();
    let mut list = List {
        items,
        filter: String::new(),
        shown: Vec::new(),
        cursor: None,
    };
    list.refilter();
    list.cursor = list.next_from(start..items.len()).or(list.cursor);
    loop {
        let (rows, columns) = terminal.size();
        let lines = list.lines(
            question,
            usize::from(rows).saturating_sub(3).clamp(1, MAX_ROWS),
        );
        for line in &lines {
            let line = console::truncate_str(line, usize::from(columns).saturating_sub(1), "…");
            writeln!(anstream::stderr(), "{line}")?;
        }
        let key = terminal.read_key_raw()?;
        terminal.clear_last_lines(lines.len())?;
        match key {
            Key::CtrlC | Key::Escape | Key::Char('\x04') => return Err(cancelled()),
            Key::Enter if let Some(row) = list.cursor => {
                let (question, answer) =
                    (printable(question), printable(&items[list.shown[row]].name));
                writeln!(anstream::stderr(), "{BOLD}{question}:{BOLD:#} {answer}")?;
                return Ok(list.shown[row]);
            }
            key => list.press(&key),
        }
    }
}

fn cancelled() -> Error {
    Error {
        message: "cancelled; nothing was changed".into(),
        ..Error::cancelled(SIGINT)
    }
}

struct List<'a> {
    items: &'a [Item],
    filter: String,
    /// The indexes of the items that pass the filter.
    shown: Vec<usize>,
    /// A position in `shown`.
    cursor: Option<usize>,
}

impl List<'_> {
    fn press(&mut self, key: &Key) {
        let (at, end) = (self.cursor.unwrap_or(0), self.shown.len());
        match key {
            Key::ArrowDown | Key::Tab => self.cursor = self.next_from((at + 1..end).chain(0..end)),
            Key::ArrowUp | Key::BackTab => {
                self.cursor = self.next_from((0..end).chain(0..at).rev());
            }
            Key::Backspace => {
                self.filter.pop();
                self.refilter();
            }
            Key::Char(typed) if !typed.is_control() => {
                self.filter.extend(typed.to_lowercase());
                self.refilter();
            }
            _ => {}
        }
    }

    fn refilter(&mut self) {
        let name = |index: usize| self.items[index].name.to_lowercase();
        let all = 0..self.items.len();
        self.shown = all
            .filter(|&index| name(index).contains(&self.filter))
            .collect();
        let rows = 0..self.shown.len();
        let exact = rows
            .clone()
            .filter(|&row| name(self.shown[row]) == self.filter);
        self.cursor = self.next_from(exact.chain(rows));
    }

    /// The first of `rows` that can be chosen.
    fn next_from(&self, mut rows: impl Iterator<Item = usize>) -> Option<usize> {
        rows.find(|&row| self.items[self.shown[row]].available)
    }

    fn lines(&self, question: &str, height: usize) -> Vec<String> {
        let top = self.cursor.unwrap_or(0).saturating_sub(height / 2);
        let top = top.min(self.shown.len().saturating_sub(height));
        let names = self.items.iter().map(|item| item.name.chars().count());
        let width = names.max().unwrap_or(0).min(40);
        let mut lines = vec![format!(
            "{BOLD}{}:{BOLD:#} {}",
            printable(question),
            self.filter
        )];
        for (row, &index) in self.shown.iter().enumerate().skip(top).take(height) {
            let item = &self.items[index];
            let (mark, style) = match item.available {
                _ if self.cursor == Some(row) => ('>', GOOD),
                true => (' ', anstyle::Style::new()),
                false => (' ', DIM),
            };
            let (name, detail) = (printable(&item.name), printable(&item.detail));
            lines.push(format!(
                "{style}{mark} {name:width$}{style:#}  {DIM}{detail}{DIM:#}"
            ));
        }
        let count = match self.shown.len() {
            0 => "nothing matches; ".into(),
            count if count > height => format!("{count} in all; "),
            _ => String::new(),
        };
        lines.push(format!(
            "{DIM}  {count}arrows move, typing filters, Enter chooses{DIM:#}"
        ));
        lines
    }
}

/// The terminal's settings, which return when this is dropped.
struct Mode(Termios);

impl Mode {
    fn without(modes: LocalModes) -> Result<Self> {
        let original = termios::tcgetattr(io::stdin())?;
        let mut changed = original.clone();
        changed.local_modes.remove(modes);
        changed.special_codes[SpecialCodeIndex::VEOL] = CTRL_C;
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &changed)?;
        Ok(Self(original))
    }
}

impl Drop for Mode {
    fn drop(&mut self) {
        // A terminal that is gone needs no restoring.
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.0);
    }
}
