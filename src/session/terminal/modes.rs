//! The lasting settings that output has made in a terminal, so that they can be undone or made again.

use std::collections::BTreeSet;

use vte::{Params, Perform};

/// DEC private modes: cursor keys, origin, wrapping, the cursor, mouse and focus reports, bracketed
/// paste, synchronised output, and reports of colour scheme and size.
const FOLLOWED: [u16; 15] = [
    1, 6, 7, 25, 1000, 1002, 1003, 1004, 1005, 1006, 1015, 1016, 2004, 2031, 2048,
];
const ON_BY_DEFAULT: [u16; 2] = [7, 25];
const ALTERNATE_SCREENS: [u16; 3] = [47, 1047, 1049];
const MAX_KEYBOARD_DEPTH: usize = 16;

/// The parser keeps the whole text of an operating system command, so a long one restarts it.
const MAX_SEQUENCE_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Modes {
    parser: vte::Parser,
    state: State,
}

#[derive(Default)]
struct State {
    /// The private modes that are not at their default.
    changed: BTreeSet<u16>,
    alternate: bool,
    /// The stacks of kitty keyboard flags, for the main screen and the alternate one.
    keyboard: [Vec<u16>; 2],
    modify_other_keys: u16,
    cursor_style: u16,
    keypad: bool,
    margins: bool,
    styled: bool,
    /// Whether the last line is unfinished, so that a shell's prompt would continue it.
    mid_line: bool,
    bytes_unparsed: usize,
}

impl Modes {
    /// Returns whether the output is stuck in an overlong sequence, which has now been abandoned.
    pub fn follow(&mut self, output: &[u8]) -> bool {
        self.state.bytes_unparsed += output.len();
        self.parser.advance(&mut self.state, output);
        let stuck = self.state.bytes_unparsed > MAX_SEQUENCE_BYTES;
        if stuck {
            self.parser = vte::Parser::default();
            self.state.bytes_unparsed = 0;
        }
        stuck
    }

    pub fn is_alternate(&self) -> bool {
        self.state.alternate
    }

    /// What returns the terminal to its defaults. Empty if it is there.
    pub fn undo(&self) -> String {
        let state = &self.state;
        let pop = |stack: &[u16]| (!stack.is_empty()).then(|| format!("\x1b[<{}u", stack.len()));
        let only_if = |needed: bool, sequence: &str| needed.then(|| sequence.to_owned());
        let steps = [
            pop(&state.keyboard[1]).filter(|_| state.alternate),
            only_if(state.alternate, "\x1b[?1049l"),
            pop(&state.keyboard[0]),
            only_if(state.modify_other_keys != 0, "\x1b[>4m"),
            only_if(state.cursor_style != 0, "\x1b[0 q"),
            only_if(state.keypad, "\x1b>"),
            only_if(state.margins, "\x1b7\x1b[r\x1b8"),
            only_if(state.styled, "\x1b[m"),
            only_if(state.mid_line && !state.changed.is_empty(), "\r\n"),
        ];
        state
            .private_modes(false)
            .chain(steps.into_iter().flatten())
            .collect()
    }

    /// What takes a terminal from its defaults to these modes.
    pub fn redo(&self) -> String {
        let state = &self.state;
        let push = |stack: &[u16]| {
            stack
                .iter()
                .map(|flags| format!("\x1b[>{flags}u"))
                .collect::<Vec<_>>()
                .concat()
        };
        let steps = [
            Some(push(&state.keyboard[0])),
            state
                .alternate
                .then(|| format!("\x1b[?1049h{}", push(&state.keyboard[1]))),
            (state.modify_other_keys != 0).then(|| format!("\x1b[>4;{}m", state.modify_other_keys)),
            (state.cursor_style != 0).then(|| format!("\x1b[{} q", state.cursor_style)),
            state.keypad.then(|| "\x1b=".into()),
        ];
        steps
            .into_iter()
            .flatten()
            .chain(state.private_modes(true))
            .collect()
    }
}

impl State {
    fn private_modes(&self, changed: bool) -> impl Iterator<Item = String> {
        self.changed.iter().map(move |mode| {
            let on = ON_BY_DEFAULT.contains(mode) != changed;
            format!("\x1b[?{mode}{}", if on { 'h' } else { 'l' })
        })
    }

    fn set_private(&mut self, mode: u16, on: bool) {
        if ALTERNATE_SCREENS.contains(&mode) {
            self.alternate = on;
        } else if FOLLOWED.contains(&mode) && on != ON_BY_DEFAULT.contains(&mode) {
            self.changed.insert(mode);
        } else {
            self.changed.remove(&mode);
        }
    }
}

impl Perform for State {
    fn print(&mut self, _: char) {
        self.bytes_unparsed = 0;
        self.mid_line |= !self.alternate;
    }

    fn execute(&mut self, byte: u8) {
        self.bytes_unparsed = 0;
        self.mid_line &= self.alternate || byte != b'\n';
    }

    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], _: bool, action: char) {
        self.bytes_unparsed = 0;
        let numbers: Vec<u16> = params
            .iter()
            .filter_map(|param| param.first().copied())
            .collect();
        let number = |index: usize| numbers.get(index).copied().unwrap_or(0);
        let keyboard = &mut self.keyboard[usize::from(self.alternate)];
        match (intermediates, action) {
            (b"?", 'h' | 'l') => numbers
                .iter()
                .for_each(|&mode| self.set_private(mode, action == 'h')),
            (b">", 'u') if keyboard.len() < MAX_KEYBOARD_DEPTH => keyboard.push(number(0)),
            (b"<", 'u') => {
                keyboard.truncate(keyboard.len().saturating_sub(number(0).max(1).into()));
            }
            (b"=", 'u') => {
                keyboard.pop();
                keyboard.push(number(0));
            }
            (b">", 'm') if number(0) == 4 => self.modify_other_keys = number(1),
            (b" ", 'q') => self.cursor_style = number(0),
            (b"", 'r') => self.margins = number(0) > 1 || number(1) > 0,
            (b"", 'm') => self.styled = numbers.iter().any(|&number| number != 0),
            _ => {}
        }
    }

    fn esc_dispatch(&mut self, intermediates: &[u8], _: bool, byte: u8) {
        match (intermediates, byte) {
            (b"", b'=' | b'>') => self.keypad = byte == b'=',
            (b"", b'c') => *self = Self::default(),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FULL_SCREEN: &str =
        "\x1b[>1u\x1b[?1049h\x1b[>7u\x1b[?25l\x1b[?1000;1006;2004h\x1b[>4;2m\x1b=\x1b[5 q";

    fn after(outputs: &[&str]) -> Modes {
        let mut modes = Modes::default();
        for byte in outputs.concat().bytes() {
            modes.follow(&[byte]);
        }
        modes
    }

    #[test]
    fn plain_output_needs_no_undoing() {
        assert_eq!(after(&["a\x1b[1mb\x1b[0m\x1b[?25l\x1b[?25h"]).undo(), "");
    }

    #[test]
    fn undoing_leaves_nothing_changed() {
        let undo = after(&[FULL_SCREEN]).undo();
        assert!(undo.contains("\x1b[?25h") && undo.contains("\x1b[<1u\x1b[?1049l\x1b[<1u"));
        let undone = after(&[FULL_SCREEN, &undo]);
        assert_eq!(
            (undone.undo(), undone.redo()),
            (String::new(), String::new())
        );
    }

    #[test]
    fn redoing_reaches_the_same_modes() {
        let modes = after(&[FULL_SCREEN]);
        assert_eq!(after(&[&modes.redo()]).undo(), modes.undo());
    }
}
