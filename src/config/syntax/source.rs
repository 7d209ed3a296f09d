//! A config file's text, and places in it.

use std::{fmt, ops::Range, sync::Arc};

use crate::{
    config::{Layer, Origin},
    error::{Error, Excerpt, Kind},
};

/// The largest config file that is read.
pub const MAX_BYTES: usize = 64 * 1024;

/// Bytes kept on each side of a token, so that many errors on one huge line stay small.
const CONTEXT: usize = 200;

pub struct Source {
    file: Arc<str>,
    layer: Layer,
    text: String,
    line_starts: Vec<usize>,
}

impl Source {
    pub fn new(file: &str, layer: Layer, text: impl Into<String>) -> Self {
        let text = text.into();
        let breaks = text
            .match_indices(['\n', '\r'])
            .filter(|&(at, _)| !text[at..].starts_with("\r\n"))
            .map(|(at, _)| at + 1);
        let first = text.len() - text.trim_start_matches('\u{feff}').len();
        Self {
            file: file.into(),
            layer,
            line_starts: [first].into_iter().chain(breaks).collect(),
            text,
        }
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    pub(super) fn place(self: &Arc<Self>, span: Range<usize>) -> Place {
        Place {
            source: Arc::clone(self),
            span,
        }
    }
}

/// Some bytes of a file.
#[derive(Clone)]
pub struct Place {
    source: Arc<Source>,
    pub span: Range<usize>,
}

impl Place {
    pub fn file(&self) -> &Arc<str> {
        &self.source.file
    }

    /// The text here, exactly as it was typed.
    pub fn typed(&self) -> &str {
        &self.source.text[self.span.clone()]
    }

    /// From the start of this place to the end of `last`.
    pub fn through(&self, last: &Self) -> Self {
        self.source.place(self.span.start..last.span.end)
    }

    pub fn origin(&self) -> Origin {
        Origin {
            layer: self.source.layer,
            file: Some(Arc::clone(self.file())),
            line: Some(self.line()),
            definition: None,
            in_project: self.source.layer == Layer::Project,
        }
    }

    /// A `config-invalid` error that points here.
    pub fn error(&self, message: impl Into<String>) -> Error {
        Kind::ConfigInvalid.error(message).at(self.excerpt(""))
    }

    pub fn excerpt(&self, label: &str) -> Excerpt {
        let Source {
            text, line_starts, ..
        } = &*self.source;
        let line = self.line();
        let start = self.span.start.max(line_starts[0]);
        let from = text
            .ceil_char_boundary(start.saturating_sub(CONTEXT))
            .max(line_starts[line - 1]);
        let rest = &text[from..text.floor_char_boundary(start + CONTEXT)];
        let shown = rest.split(['\r', '\n']).next().unwrap_or_default();
        let end = self.span.end.clamp(start, start.max(from + shown.len()));
        Excerpt {
            file: self.file().to_string(),
            line,
            text: shown.into(),
            token: start - from..end - from,
            label: label.into(),
        }
    }

    fn line(&self) -> usize {
        let starts = &self.source.line_starts;
        starts.partition_point(|&at| at <= self.span.start).max(1)
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.file(), self.line())
    }
}
