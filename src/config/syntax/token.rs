//! Splits a file into tokens, leaving out space and comments.

use std::{ops::Range, sync::Arc};

use super::{Problems, Source};
use crate::error::{Error, Result};

/// Marks that people and word processors use for quotes, each with the one that closes it.
pub const FALSE_QUOTES: [(char, char); 4] = [('\'', '\''), ('`', '`'), ('“', '”'), ('‘', '’')];

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Kind {
    /// A name or a value.
    Literal,
    Equals,
    Open,
    Close,
    /// A line break or a semicolon.
    End,
    SlashDash,
}

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: Kind,
    pub span: Range<usize>,
}

pub fn is_newline(character: char) -> bool {
    matches!(character, '\n'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_space(character: char) -> bool {
    character == '\u{feff}' || character.is_whitespace() && !is_newline(character)
}

fn ends_word(character: char) -> bool {
    character.is_whitespace() || "{};=\"".contains(character)
}

pub fn tokens(source: &Arc<Source>, problems: &mut Problems) -> Result<Vec<Token>> {
    let mut lexer = Lexer {
        source,
        problems,
        at: 0,
    };
    let mut tokens = Vec::new();
    while let Some(first) = lexer.rest().chars().next() {
        let (kind, length) = lexer.next(first)?;
        let span = lexer.at..lexer.at + length;
        lexer.at = span.end;
        tokens.extend(kind.map(|kind| Token { kind, span }));
    }
    Ok(tokens)
}

struct Lexer<'a> {
    source: &'a Arc<Source>,
    problems: &'a mut Problems,
    at: usize,
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.source.text()[self.at..]
    }

    /// What comes next, unless it means nothing, and its length.
    fn next(&mut self, first: char) -> Result<(Option<Kind>, usize)> {
        let rest = self.rest();
        let line = || rest.find(is_newline).unwrap_or(rest.len());
        Ok(match first {
            '{' => (Some(Kind::Open), 1),
            '}' => (Some(Kind::Close), 1),
            '=' => (Some(Kind::Equals), 1),
            _ if first == ';' || is_newline(first) => (Some(Kind::End), first.len_utf8()),
            _ if is_space(first) => (None, first.len_utf8()),
            _ if rest.starts_with("/-") => (Some(Kind::SlashDash), 2),
            _ if rest.starts_with("//") => (None, line()),
            _ if rest.starts_with("/*") => (None, self.block_comment()?),
            '\\' if let Some(length) = continuation(rest) => (None, length),
            _ if let Some(length) = self.string()? => (Some(Kind::Literal), length),
            '#' if self.is_shell_comment() => {
                self.mend("`#` does not start a comment", "write `//`", "//");
                (None, line())
            }
            ',' if rest[1..].starts_with(ends_word) || rest.len() == 1 => {
                let space = if rest[1..].starts_with('"') { " " } else { "" };
                self.mend("values take no commas", "a space parts them", space);
                (None, 1)
            }
            _ => (
                Some(Kind::Literal),
                falsely_quoted(rest).unwrap_or_else(|| word(rest)),
            ),
        })
    }

    /// After a name, `#fff` is more likely a value that lacks its quotes.
    fn is_shell_comment(&self) -> bool {
        let before = self.source.text()[..self.at].trim_end_matches(is_space);
        let starts_line = before.is_empty() || before.ends_with(is_newline);
        starts_line || word(self.rest().trim_start_matches('#')) == 0
    }

    fn mend(&mut self, message: &str, hint: &str, replacement: &str) {
        self.problems.push(self.error(1, message).hint(hint));
        let place = self.source.place(self.at..self.at + 1);
        self.problems.repair(&place, replacement);
    }

    fn error(&self, length: usize, message: &str) -> Error {
        self.source.place(self.at..self.at + length).error(message)
    }

    fn block_comment(&self) -> Result<usize> {
        let bytes = self.rest().as_bytes();
        let (mut depth, mut at) = (1_usize, 2);
        while depth > 0 {
            (depth, at) = match bytes.get(at..at + 2) {
                Some(b"/*") => (depth + 1, at + 2),
                Some(b"*/") => (depth - 1, at + 2),
                Some(_) => (depth, at + 1),
                None => {
                    return Err(self.error(2, "this comment is never closed").hint(
                        "end it with `*/`; comments nest, so each `/*` inside needs one too",
                    ));
                }
            };
        }
        Ok(at)
    }

    /// The length of the string that starts here, if one does.
    fn string(&self) -> Result<Option<usize>> {
        let rest = self.rest();
        let unprefixed = rest.strip_prefix('r').unwrap_or(rest);
        let quoted = unprefixed.trim_start_matches('#');
        if !quoted.starts_with('"') {
            return Ok(None);
        }
        let raw = quoted.len() < rest.len();
        let block = !rest.starts_with('r') && quoted.starts_with(r#"""""#);
        let marks = &quoted[..if block { 3 } else { 1 }];
        let closing = marks.to_owned() + &unprefixed[..unprefixed.len() - quoted.len()];
        let opening = rest.len() - quoted.len() + marks.len();

        let mut characters = rest[opening..].char_indices();
        while let Some((at, character)) = characters.next() {
            if character == '\\' && !raw {
                characters.next();
            } else if character == '"' && rest[opening + at..].starts_with(&closing) {
                let (string, after) = rest.split_at(opening + at + closing.len());
                // KDL v1 strings may span lines, but this quote looks like the start of another.
                let runs_on = after.starts_with(|next| !ends_word(next) || next == '"');
                if !block && runs_on && string.contains(is_newline) {
                    break;
                }
                return Ok(Some(string.len()));
            }
        }
        Err(self
            .error(opening, "this string is never closed")
            .hint(format!("end it with `{closing}`")))
    }
}

/// The length of a backslash that joins two lines, with the line break.
fn continuation(text: &str) -> Option<usize> {
    let mut rest = text[1..].trim_start_matches(is_space);
    if rest.starts_with("//") {
        rest = rest.trim_start_matches(|character| !is_newline(character));
    }
    let next_line = rest
        .strip_prefix("\r\n")
        .or_else(|| rest.strip_prefix(is_newline))
        .or(rest.is_empty().then_some(rest))?;
    Some(text.len() - next_line.len())
}

fn falsely_quoted(text: &str) -> Option<usize> {
    let (open, close) = FALSE_QUOTES
        .into_iter()
        .find(|(open, _)| text.starts_with(*open))?;
    let inside = &text[open.len_utf8()..];
    let end =
        inside.find(|character| [open, close].contains(&character) || is_newline(character))?;
    let after = inside[end..].strip_prefix(close)?;
    Some(text.len() - after.len())
}

/// An unquoted path or URL is taken whole, so that its slashes do not start a comment.
fn word(text: &str) -> usize {
    let mut path = false;
    for (at, character) in text.char_indices() {
        let (before, rest) = text.split_at(at);
        let comment = rest.starts_with("//") || rest.starts_with("/*");
        let comma = character == ',' && at > 0 && rest[1..].starts_with(char::is_whitespace);
        if ends_word(character) || comma || comment && !path && !before.ends_with(':') {
            return at;
        }
        path |= character == '/';
    }
    text.len()
}
