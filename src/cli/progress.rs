//! Showing a build, or a first copy of the workspace, as it goes.

use std::io::{self, IsTerminal, Write};

use super::output::{self, DIM};
use crate::{engine::image::Progress, text::printable};

/// The width of a progress bar.
const BAR: usize = 20;

/// On a terminal, a build's output takes one line that keeps changing. Elsewhere it is all kept.
#[derive(Default)]
pub struct ProgressLine {
    occupied: bool,
}

impl ProgressLine {
    pub fn show(&mut self, progress: Progress<'_>) {
        self.clear();
        match progress {
            Progress::Step(step) => output::note(step),
            Progress::Line(line) if io::stderr().is_terminal() => {
                let columns =
                    rustix::termios::tcgetwinsize(io::stderr()).map_or(0, |size| size.ws_col);
                let room = usize::from(columns).saturating_sub(4).max(20);
                let line: String = printable(line)
                    .chars()
                    .filter(char::is_ascii)
                    .take(room)
                    .collect();
                self.occupied = write!(anstream::stderr(), "  {DIM}{line}{DIM:#}").is_ok();
            }
            Progress::Files(done, total) if io::stderr().is_terminal() => {
                let line = match (done * BAR).checked_div(total).filter(|_| done < total) {
                    Some(full) => format!(
                        "copying the workspace [{:BAR$}] {done}/{total} files",
                        "=".repeat(full)
                    ),
                    None if total == 0 => "reading the workspace".into(),
                    None => "copying git's history".into(),
                };
                self.show(Progress::Line(&line));
            }
            Progress::Files(..) => {}
            Progress::Line(line) => drop(writeln!(io::stderr(), "  {}", printable(line))),
        }
    }

    fn clear(&mut self) {
        if std::mem::take(&mut self.occupied) {
            let _ = write!(io::stderr(), "\r\x1b[K");
        }
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        self.clear();
    }
}
