//! Checks the order of a file's tokens, and copies those that count.

use std::{iter::Peekable, ops::Range, sync::Arc, vec};

use super::{
    MAX_BYTES, Place, Problems, Source,
    literal::{self, Spelling},
    token::{self, Kind, Token},
};
use crate::{config::files, error::Result};

const MAX_DEPTH: usize = 8;

/// A file as plain KDL v2.
#[derive(Default)]
pub struct Copy {
    pub text: String,
    /// Where each name and value of the copy stands in the file, in order.
    pub spans: Vec<Range<usize>>,
}

pub fn check(source: &Arc<Source>, problems: &mut Problems) -> Result<Copy> {
    if source.text().len() > MAX_BYTES {
        return Err(files::too_large(source.place(0..0).file()));
    }
    let mut guard = Guard {
        source,
        tokens: token::tokens(source, problems)?.into_iter().peekable(),
        problems,
        copy: Copy::default(),
        depth: 0,
        commented_out: false,
        v1: Vec::new(),
        has_v2: false,
    };
    guard.nodes()?;
    if let Some(close) = guard.take(Kind::Close) {
        return Err(close
            .error("this `}` closes nothing")
            .hint("delete it, or add the `{` that is missing above"));
    }
    Ok(guard.finish())
}

struct Guard<'a> {
    source: &'a Arc<Source>,
    tokens: Peekable<vec::IntoIter<Token>>,
    problems: &'a mut Problems,
    copy: Copy,
    depth: usize,
    /// Whether what is being read stands after `/-`.
    commented_out: bool,
    /// KDL v1 spellings, with their v2 forms.
    v1: Vec<(Place, String)>,
    has_v2: bool,
}

impl Guard<'_> {
    fn nodes(&mut self) -> Result<()> {
        loop {
            match self.peek() {
                None | Some(Kind::Close) => return Ok(()),
                Some(Kind::End) => drop(self.tokens.next()),
                Some(Kind::SlashDash) => self.comment_out(Self::node)?,
                Some(_) => self.node()?,
            }
        }
    }

    fn node(&mut self) -> Result<()> {
        if self.peek() == Some(Kind::Open) {
            return Err(self
                .here()
                .error("this block belongs to no node")
                .hint("put the `{` at the end of the line above, after the node's name"));
        }
        let name = self.expect_literal("a name")?;
        self.write_literal(&name, true);
        if let Some(equals) = self.take(Kind::Equals) {
            self.mend_assignment(&name, &equals);
        }
        while let Some(kind) = self.peek() {
            match kind {
                Kind::End | Kind::Close => break,
                Kind::SlashDash => self.comment_out(Self::entry_or_block)?,
                Kind::Open => {
                    self.block()?;
                    self.after_block()?;
                    break;
                }
                Kind::Literal | Kind::Equals => self.entry()?,
            }
        }
        self.write("\n");
        Ok(())
    }

    /// Reads `name = value` as `name value`.
    fn mend_assignment(&mut self, name: &Place, equals: &Place) {
        if self.commented_out {
            return;
        }
        let next = self.here();
        let value = match self.peek() {
            Some(Kind::Literal) => next.typed(),
            _ => r#""""#,
        };
        let hint = format!("write `{} {value}`", name.typed());
        let message = "a name takes its value without `=`";
        self.problems.push(equals.error(message).hint(hint));
        // With no value, the name alone would mean something else: the host's variable.
        if self.peek() == Some(Kind::Literal) {
            let gap = self.source.place(name.span.end..next.span.start);
            self.problems.repair(&gap, " ");
        }
    }

    fn entry_or_block(&mut self) -> Result<()> {
        match self.peek() {
            Some(Kind::Open) => self.block(),
            _ => self.entry(),
        }
    }

    fn entry(&mut self) -> Result<()> {
        let first = self.expect_literal("a value")?;
        let before = &self.source.text()[..first.span.start];
        let touches = self
            .copy
            .spans
            .last()
            .is_some_and(|last| last.end == before.len());
        if touches && !self.commented_out {
            self.problems.push(
                first
                    .error("this touches the value before it")
                    .hint(r#"put a space between them; inside a string, write a quote as `\"`"#),
            );
        }
        self.write(" ");
        let is_property = self.take(Kind::Equals).is_some();
        self.write_literal(&first, is_property);
        if is_property {
            let value = self.expect_literal(&format!("a value for `{}`", first.typed()))?;
            self.write("=");
            self.write_literal(&value, false);
        }
        Ok(())
    }

    fn block(&mut self) -> Result<()> {
        let open = self.here();
        self.tokens.next();
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(open
                .error(format!("blocks are nested more than {MAX_DEPTH} deep"))
                .hint("look for a missing `}` above"));
        }
        self.write(" {");
        self.nodes()?;
        self.write("}");
        self.depth -= 1;
        self.take(Kind::Close).map(drop).ok_or_else(|| {
            open.error("this `{` is never closed")
                .hint("add the `}`, here or on a block inside it")
        })
    }

    fn after_block(&mut self) -> Result<()> {
        while self.peek() == Some(Kind::SlashDash) {
            self.comment_out(Self::entry_or_block)?;
        }
        if self.peek() == Some(Kind::Literal) {
            let error = self.here().error("nothing can follow a block on its line");
            let hint = "start a new line, or put `;` after the `}`";
            self.problems.push(error.hint(hint));
        }
        Ok(())
    }

    fn comment_out(&mut self, read: fn(&mut Self) -> Result<()>) -> Result<()> {
        self.tokens.next();
        while self.take(Kind::End).is_some() {}
        let outer = std::mem::replace(&mut self.commented_out, true);
        read(self)?;
        self.commented_out = outer;
        Ok(())
    }

    fn write(&mut self, text: &str) {
        if !self.commented_out {
            self.copy.text.push_str(text);
        }
    }

    fn write_literal(&mut self, place: &Place, is_name: bool) {
        if self.commented_out {
            return;
        }
        let (plain, spelling) = literal::plain(place.typed(), is_name);
        self.write(&plain);
        self.copy.spans.push(place.span.clone());
        match spelling {
            Spelling::Either => {}
            Spelling::V1 => self.v1.push((place.clone(), plain)),
            Spelling::V2 => self.has_v2 = true,
            Spelling::Mendable(message) => {
                let hint = format!("write {plain}");
                self.problems.push(place.error(message).hint(hint));
                self.problems.repair(place, plain);
            }
            Spelling::Wrong(message, hint) => self.problems.push(place.error(message).hint(hint)),
        }
    }

    /// A file may be in either version of KDL, but not in both.
    fn finish(self) -> Copy {
        for (place, plain) in self.v1 {
            if self.has_v2 {
                let message = "this is spelled as in KDL v1, and the rest of the file is v2";
                let hint = format!("write `{plain}`, or run `ramekin check --fix`");
                self.problems.push(place.error(message).hint(hint));
            }
            self.problems.repair(&place, plain);
        }
        self.copy
    }

    fn peek(&mut self) -> Option<Kind> {
        self.tokens.peek().map(|token| token.kind)
    }

    /// The place of the next token, or the end of the last line.
    fn here(&mut self) -> Place {
        let end = self.source.text().len();
        let span = self.tokens.peek().map(|token| token.span.clone());
        self.source.place(span.unwrap_or(end..end))
    }

    fn take(&mut self, kind: Kind) -> Option<Place> {
        let token = self.tokens.next_if(|token| token.kind == kind)?;
        Some(self.source.place(token.span))
    }

    fn expect_literal(&mut self, what: &str) -> Result<Place> {
        self.take(Kind::Literal).ok_or_else(|| {
            self.here()
                .error(format!("expected {what} here"))
                .hint(r#"a line reads: name "value" property="value"; quote text that holds `=`"#)
        })
    }
}
