//! CSV's syntax.
//!
//! A quote means something only at the start of a field, so `5" disk` is text. `csv-core` cannot
//! serve here: it hides whether a field was quoted, and lets text follow a closing quote.

use std::borrow::Cow;

use memchr::{memchr_iter, memchr2, memrchr2};

use super::record::{Cell, Record};
use crate::TextOptions;
use crate::fault::{Fault, Parsed, excerpt};
use crate::input::Framing;

const MAX_FIELDS: usize = 65_536;

pub(crate) struct Dialect {
    /// One character, which need not be ASCII.
    pub(crate) delimiter: String,
    pub(crate) quote: u8,
    pub(crate) escape: u8,
    /// A space after a delimiter is a part of it.
    pub(super) is_spaced: bool,
}

impl Dialect {
    /// The options must have been checked.
    pub(crate) fn new(delimiter: char, options: &TextOptions) -> Self {
        let quote = options.quote.map_or(b'"', |quote| quote as u8);
        Self {
            delimiter: delimiter.into(),
            quote,
            escape: options.escape.map_or(quote, |escape| escape as u8),
            is_spaced: false,
        }
    }

    /// Reads the record that begins at `start` into `record`, whose room is used again.
    #[inline]
    pub(super) fn read<'a>(&self, text: &'a str, start: usize, record: &mut Record<'a>) -> Parsed {
        let bytes = text.as_bytes();
        record.cells.clear();
        let mut offset = start;
        loop {
            let opening = self.after_spaces(bytes, offset);
            let is_quoted = bytes.get(opening) == Some(&self.quote);
            let (content, end) = if is_quoted {
                self.quoted(text, opening)?
            } else {
                let end = self.field_end(bytes, opening);
                (text[offset..end].into(), end)
            };
            record.cells.push(Cell { text: content, is_quoted, offset });
            record.end = match bytes[end..] {
                [] => end,
                [b'\r', b'\n', ..] => end + 2,
                [b'\r' | b'\n', ..] => end + 1,
                _ if record.len() == MAX_FIELDS => {
                    return Err(Fault::new(format!("It has more than {MAX_FIELDS} fields."))
                        .with_hint("Check option delimiter.")
                        .at(start));
                }
                _ => {
                    offset = end + self.delimiter.len();
                    offset += usize::from(self.is_spaced && bytes.get(offset) == Some(&b' '));
                    continue;
                }
            };
            return Ok(());
        }
    }

    /// The records of `text`, up to the first that is malformed.
    pub(super) fn records<'a>(&self, text: &'a str) -> impl Iterator<Item = Parsed<Record<'a>>> {
        let mut start = 0;
        std::iter::from_fn(move || {
            let mut record = Record::default();
            let outcome = (start < text.len()).then(|| self.read(text, start, &mut record))?;
            start = if outcome.is_ok() { record.end } else { text.len() };
            Some(outcome.map(|()| record))
        })
    }

    #[inline]
    fn after_spaces(&self, bytes: &[u8], mut position: usize) -> usize {
        while bytes.get(position) == Some(&b' ') && self.delimiter != " " {
            position += 1;
        }
        position
    }

    #[inline]
    fn field_end(&self, bytes: &[u8], mut position: usize) -> usize {
        let delimiter = self.delimiter.as_bytes();
        let lead = delimiter.first().copied().unwrap_or(b'\n');
        while let Some(&byte) = bytes.get(position) {
            if matches!(byte, b'\n' | b'\r')
                || byte == lead && (lead.is_ascii() || bytes[position..].starts_with(delimiter))
            {
                break;
            }
            position += 1;
        }
        position
    }

    /// The content of a quoted field, and where the field ends.
    fn quoted<'a>(&self, text: &'a str, opening: usize) -> Parsed<(Cow<'a, str>, usize)> {
        let bytes = text.as_bytes();
        let Some((closing, has_escapes)) = self.closing_quote(bytes, opening) else {
            return Err(Fault::new(format!(
                "The quote that begins {} is never closed.",
                excerpt(&text[opening..])
            ))
            .with_hint(
                "Close it, or if quotes are plain text in this file, set option quote to another mark.",
            )
            .at(opening));
        };
        let after = self.after_spaces(bytes, closing + 1);
        let end = self.field_end(bytes, after);
        if end > after {
            return Err(Fault::new(format!(
                "Text follows the closing quote in {}.",
                excerpt(&text[opening..end])
            ))
            .with_hint("Double each quote within a quoted field, or set option escape or option delimiter.")
            .at(opening));
        }
        let content = &text[opening + 1..closing];
        Ok((if has_escapes { self.unescape(content).into() } else { content.into() }, end))
    }

    /// Also whether anything before it is escaped.
    #[inline]
    fn closing_quote(&self, bytes: &[u8], opening: usize) -> Option<(usize, bool)> {
        let (mut position, mut has_escapes) = (opening + 1, false);
        loop {
            position += memchr2(self.quote, self.escape, &bytes[position..])?;
            match bytes[position..] {
                [first, next, ..] if first == self.escape && self.is_special(next) => {
                    has_escapes = true;
                    position += 2;
                }
                [first, ..] if first == self.quote => return Some((position, has_escapes)),
                _ => position += 1,
            }
        }
    }

    /// Whether a byte is escaped within quotes.
    pub(crate) fn is_special(&self, byte: u8) -> bool {
        byte == self.quote || byte == self.escape
    }

    fn unescape(&self, mut content: &str) -> String {
        let mut text = String::with_capacity(content.len());
        while let Some((plain, rest)) = content.split_once(char::from(self.escape)) {
            let escaped = rest.bytes().next().filter(|&byte| self.is_special(byte));
            text.push_str(plain);
            text.push(escaped.unwrap_or(self.escape).into());
            content = &rest[usize::from(escaped.is_some())..];
        }
        text + content
    }

    fn next_opening_quote(&self, bytes: &[u8], from: usize) -> Option<usize> {
        memchr_iter(self.quote, &bytes[from..]).map(|index| from + index).find(|&index| {
            let mut before = &bytes[..index];
            while let ([rest @ .., b' '], false) = (before, self.delimiter == " ") {
                before = rest;
            }
            matches!(before, [] | [.., b'\n' | b'\r']) || before.ends_with(self.delimiter.as_bytes())
        })
    }

    /// Where the last record ends that has more than delimiters in it.
    pub(super) fn end_of_content(&self, bytes: &[u8]) -> usize {
        let is_filler =
            |byte: &&u8| matches!(byte, b'\n' | b'\r') || self.delimiter.as_bytes().contains(byte);
        match bytes.len() - bytes.iter().rev().take_while(is_filler).count() {
            0 => 0,
            content => memchr2(b'\n', b'\r', &bytes[content..])
                .map_or(bytes.len(), |end| after_line_end(bytes, content + end)),
        }
    }
}

impl Framing for Dialect {
    /// Leaps from quote to quote, and so is much faster than reading the fields.
    fn last_boundary(&self, bytes: &[u8]) -> Option<usize> {
        let (mut position, mut boundary) = (0, None);
        while position < bytes.len() {
            let opening = self.next_opening_quote(bytes, position);
            // The last byte may be half of a CRLF.
            let unquoted = &bytes[position..opening.unwrap_or(bytes.len() - 1)];
            if let Some(index) = memrchr2(b'\n', b'\r', unquoted) {
                boundary = Some(after_line_end(bytes, position + index));
            }
            let closing = opening.and_then(|opening| self.closing_quote(bytes, opening));
            position = closing.map_or(bytes.len(), |(closing, _)| closing + 1);
        }
        // Empty rows go with the next chunk, which can tell whether they end the file.
        boundary.map(|boundary| match self.end_of_content(&bytes[..boundary]) {
            0 => boundary,
            end => end,
        })
    }
}

fn after_line_end(bytes: &[u8], line_end: usize) -> usize {
    line_end + 1 + usize::from(bytes[line_end..].starts_with(b"\r\n"))
}
