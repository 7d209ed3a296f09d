//! The user's terminal while an agent has it.

use std::io;

use rustix::termios::{self, OptionalActions, Termios};

use super::modes::Modes;

/// Raw until dropped, which also undoes whatever the agent switched on and left on.
pub struct RawTerminal {
    before: Termios,
    modes: Modes,
}

impl RawTerminal {
    pub fn enter() -> io::Result<Self> {
        let before = termios::tcgetattr(io::stdin())?;
        let mut raw = before.clone();
        raw.make_raw();
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        Ok(Self {
            before,
            modes: Modes::default(),
        })
    }

    /// Takes note of output on its way to the terminal.
    pub fn follow(&mut self, output: &[u8]) {
        self.modes.follow(output);
    }
}

impl Drop for RawTerminal {
    fn drop(&mut self) {
        // These fail only when the terminal has been closed.
        let _ = rustix::io::write(io::stdout(), self.modes.undo().as_bytes());
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.before);
    }
}
