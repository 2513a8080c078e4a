//! Cuts text out of a script: its statements, or the query of a view.

use skein_error::Result;
use sqlparser::tokenizer::{Location, Span};

use crate::{TableName, lexer};

/// One statement of a script, without the comments before it or the semicolon after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece<'a> {
    pub text: &'a str,
    /// Where in the script it starts, from 1.
    pub line: u64,
    pub column: u64,
    /// False for a last statement that has no semicolon.
    pub is_terminated: bool,
}

/// Fails only if the script cannot be cut into tokens, as when a string is left open.
pub fn split(script: &str) -> Result<Vec<Piece<'_>>> {
    let script = script.strip_prefix('\u{feff}').unwrap_or(script);
    let mut walker = Walker { rest: script, at: Location::new(1, 1) };
    let mut pieces = Vec::new();
    for tokens in lexer::statements(script)? {
        let (Some(first), Some(end)) = (tokens.first(), tokens.last()) else { continue };
        let Location { line, column } = first.span.start;
        walker.take_until(first.span.start);
        let text = walker.take_until(end.span.start).trim_end();
        pieces.push(Piece { text, line, column, is_terminated: !walker.rest.is_empty() });
    }
    Ok(pieces)
}

/// A query as it was written.
#[derive(Clone, Debug)]
pub struct QueryText {
    text: String,
    start: Location,
}

impl QueryText {
    pub(crate) fn cut(script: &str, start: Location, end: Location) -> Self {
        let mut walker = Walker { rest: script, at: Location::new(1, 1) };
        walker.take_until(start);
        Self { text: walker.take_until(end).to_owned(), start }
    }

    pub(crate) fn into_text(self) -> String {
        self.text
    }

    /// The text, with other names in the place of those at some spans of its script.
    pub fn renaming(&self, mut names: Vec<(Span, TableName)>) -> String {
        // A name with no place was not written: it is part of what a function of `pg_catalog` stands for.
        names.retain(|(span, _)| *span != Span::empty());
        names.sort_by_key(|(span, _)| span.start);
        names.dedup_by_key(|(span, _)| span.start);
        let (mut walker, mut text) = (Walker { rest: &self.text, at: self.start }, String::new());
        for (span, name) in names {
            text.push_str(walker.take_until(span.start));
            walker.take_until(span.end);
            text.push_str(&name.to_string());
        }
        text + walker.rest
    }
}

/// Counts lines and columns as the tokenizer does.
struct Walker<'a> {
    rest: &'a str,
    at: Location,
}

impl<'a> Walker<'a> {
    fn take_until(&mut self, target: Location) -> &'a str {
        let mut length = 0;
        for character in self.rest.chars() {
            if self.at >= target {
                break;
            }
            length += character.len_utf8();
            self.at = match character {
                '\n' => Location::new(self.at.line + 1, 1),
                _ => Location::new(self.at.line, self.at.column + 1),
            };
        }
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }
}
