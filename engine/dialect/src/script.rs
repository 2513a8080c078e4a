//! Cuts a script into the text of its statements, for a client that sends them one at a time.

use skein_error::Result;
use sqlparser::tokenizer::Location;

use crate::lexer;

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
