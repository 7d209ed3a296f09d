//! The mistakes found while reading, and the repairs that need no judgement.

use std::{ops::Range, sync::Arc};

use super::Place;
use crate::error::{Error, Result};

/// Past this many, more errors help nobody.
const MAX_ERRORS: usize = 100;

#[derive(Clone, Debug, Default)]
pub struct Problems {
    pub errors: Vec<Error>,
    /// These include the KDL v1 spellings of a file that has no errors.
    pub repairs: Vec<Repair>,
}

/// Bytes of a file, and what should stand there instead.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Repair {
    pub file: Arc<str>,
    pub span: Range<usize>,
    pub replacement: String,
}

impl Problems {
    pub fn push(&mut self, error: Error) {
        if self.errors.len() < MAX_ERRORS {
            self.errors.push(error);
        }
    }

    /// The value, if there is one; otherwise the error is noted.
    pub fn keep<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.push(error)).ok()
    }

    /// Notes a repair. It takes the place of any that lie within it.
    pub fn repair(&mut self, place: &Place, replacement: impl Into<String>) {
        self.repairs.push(Repair {
            file: Arc::clone(place.file()),
            span: place.span.clone(),
            replacement: replacement.into(),
        });
    }

    /// Fails with the first error, if there is any.
    pub fn first(&self) -> Result<()> {
        self.errors.first().cloned().map_or(Ok(()), Err)
    }

    /// `text`, which was read from `file`, with its repairs made.
    pub fn repaired(&self, file: &str, text: &str) -> String {
        let of_file = |repair: &&Repair| &*repair.file == file;
        let mut repairs: Vec<_> = self.repairs.iter().filter(of_file).collect();
        repairs.sort_by_key(|repair| (repair.span.start, usize::MAX - repair.span.end));
        let (mut repaired, mut done) = (String::new(), 0);
        for repair in repairs {
            if let Some(between) = text.get(done..repair.span.start) {
                repaired.push_str(between);
                repaired.push_str(&repair.replacement);
                done = repair.span.end;
            }
        }
        repaired + text.get(done..).unwrap_or_default()
    }
}
