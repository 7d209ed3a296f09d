//! What an agent printed lately, for `ramekin logs`.

use std::collections::VecDeque;

use super::terminal::{Size, plain_text};
use crate::text::printable_lines;

const KEPT_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Transcript {
    bytes: VecDeque<u8>,
    /// Of the session's terminal, if it has one.
    pub size: Option<Size>,
}

impl Transcript {
    pub fn new(size: Option<Size>) -> Self {
        Self {
            bytes: VecDeque::new(),
            size,
        }
    }

    pub fn record(&mut self, bytes: &[u8]) {
        let bytes = &bytes[bytes.len().saturating_sub(KEPT_BYTES)..];
        self.bytes
            .drain(..(self.bytes.len() + bytes.len()).saturating_sub(KEPT_BYTES));
        self.bytes.extend(bytes);
    }

    /// As it would read on the session's terminal.
    pub fn text(&mut self) -> String {
        let bytes = self.bytes.make_contiguous();
        printable_lines(&match self.size {
            Some(size) => plain_text(bytes, size),
            None => String::from_utf8_lossy(bytes).into_owned(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_newest_output_is_kept() {
        let mut transcript = Transcript::default();
        transcript.record(&vec![b'a'; KEPT_BYTES + 5]);
        transcript.record(b"z");
        let text = transcript.text();
        assert_eq!(text.len(), KEPT_BYTES);
        assert!(text.ends_with("az"));
    }

    #[test]
    fn a_terminal_transcript_shows_what_was_drawn_and_what_scrolled_away() {
        let mut transcript = Transcript::new(Some(Size {
            rows: 2,
            columns: 20,
        }));
        transcript.record(b"one\r\nworking\r\x1b[K\x1b[1mtwo\x1b[m\r\nthree\r\nfour\r\n");
        assert_eq!(transcript.text(), "one\ntwo\nthree\nfour\n");
    }
}
