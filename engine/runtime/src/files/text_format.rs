//! PostgreSQL's text format for COPY, which has tabs, backslashes and no quotes, to CSV and back.

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use skein_api::{Error, Result};
use skein_files::ByteStream;

/// In the CSV. Any value that looks like it is quoted.
const CSV_NULL: &str = "\\N";
const ESCAPES: [(u8, u8); 6] =
    [(b'b', 8), (b'f', 12), (b'n', b'\n'), (b'r', b'\r'), (b't', b'\t'), (b'v', 11)];
/// As for a record of CSV.
const LONGEST_LINE: usize = 64 << 20;

pub(super) struct TextFormat {
    delimiter: u8,
    null: String,
    header: String,
}

impl TextFormat {
    /// `None` unless they have `FORMAT TEXT`.
    pub(super) fn named_in(options: &[(&str, &str)]) -> Result<Option<Self>> {
        let is_named =
            options.iter().any(|(key, value)| *key == "format" && value.eq_ignore_ascii_case("text"));
        is_named.then(|| Self::new(options)).transpose()
    }

    pub(super) fn new(options: &[(&str, &str)]) -> Result<Self> {
        let mut format = Self { delimiter: b'\t', null: "\\N".to_owned(), header: "false".to_owned() };
        for (key, value) in options {
            match (*key, value.as_bytes()) {
                ("format", _) => {}
                ("null", _) => format.null = (*value).to_owned(),
                ("header", _) => format.header = (*value).to_owned(),
                ("delimiter", &[byte]) if !byte.is_ascii_alphanumeric() && !b"\\.\r\n".contains(&byte) => {
                    format.delimiter = byte;
                }
                ("delimiter", _) => {
                    return Err(Error::invalid("FORMAT TEXT cannot have this delimiter")
                        .with_hint("Use a tab, or one ASCII punctuation mark but a backslash or a point."));
                }
                _ => {
                    return Err(Error::invalid(format!("FORMAT TEXT has no option {key:?}"))
                        .with_hint("It takes DELIMITER, NULL and HEADER."));
                }
            }
        }
        Ok(format)
    }

    pub(super) fn csv_options(&self) -> Vec<(&str, &str)> {
        vec![("delimiter", ","), ("null", CSV_NULL), ("header", &self.header)]
    }

    pub(super) fn to_csv(&self, text: ByteStream) -> ByteStream {
        let lines = Lines { delimiter: self.delimiter, null: self.null.clone(), ..Lines::default() };
        let convert = async |state: Option<(ByteStream, Lines)>| {
            let Some((mut text, mut lines)) = state else { return Ok(None) };
            Ok(Some(match text.try_next().await? {
                Some(piece) => (lines.convert(&piece)?, Some((text, lines))),
                None => (lines.finish()?, None),
            }))
        };
        stream::try_unfold(Some((text, lines)), convert).boxed()
    }

    /// `record` was written under [`Self::csv_options`].
    pub(super) fn line_of(&self, record: &str) -> String {
        let (mut line, mut is_quoted) = (String::with_capacity(record.len()), false);
        let fields = record.strip_suffix('\n').unwrap_or(record).split(|character| {
            is_quoted ^= character == '"';
            character == ',' && !is_quoted
        });
        for field in fields {
            match field.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')) {
                Some(inner) => self.escape(&inner.replace("\"\"", "\""), &mut line),
                None if field == CSV_NULL => line.push_str(&self.null),
                None => self.escape(field, &mut line),
            }
            line.push(self.delimiter.into());
        }
        line.pop();
        line + "\n"
    }

    fn escape(&self, value: &str, line: &mut String) {
        for character in value.chars() {
            match ESCAPES.iter().find(|(_, meaning)| char::from(*meaning) == character) {
                Some((letter, _)) => line.extend(['\\', char::from(*letter)]),
                None if character == '\\' || character == char::from(self.delimiter) => {
                    line.extend(['\\', character])
                }
                None => line.push(character),
            }
        }
    }
}

/// Where the reading of some text has got to.
#[derive(Default)]
struct Lines {
    delimiter: u8,
    null: String,
    /// As it was written.
    field: Vec<u8>,
    is_within_line: bool,
    is_escaped: bool,
    follows_return: bool,
    has_ended: bool,
}

impl Lines {
    fn convert(&mut self, text: &[u8]) -> Result<Bytes> {
        let mut csv = Vec::with_capacity(2 * text.len());
        for &byte in text {
            let follows_return = std::mem::take(&mut self.follows_return);
            match byte {
                b'\n' | b'\r' if self.has_ended => {}
                _ if self.has_ended => return Err(Error::invalid("rows follow the end marker of COPY")),
                _ if self.is_escaped || byte == b'\\' => {
                    self.is_escaped = !self.is_escaped;
                    self.field.push(byte);
                }
                b'\n' if follows_return => {}
                b'\n' | b'\r' if !self.is_within_line && self.field == b"\\." => self.has_ended = true,
                b'\n' | b'\r' => {
                    self.end_field(b'\n', &mut csv);
                    self.follows_return = byte == b'\r';
                }
                _ if byte == self.delimiter => self.end_field(b',', &mut csv),
                _ => self.field.push(byte),
            }
        }
        if self.field.len() > LONGEST_LINE { Err(too_long()) } else { Ok(csv.into()) }
    }

    /// The last line need not have its end.
    fn finish(&mut self) -> Result<Bytes> {
        if self.is_escaped {
            return Err(Error::invalid("the text of COPY ends in a lone backslash"));
        }
        self.convert(if self.is_within_line || !self.field.is_empty() { b"\n" } else { b"" })
    }

    fn end_field(&mut self, separator: u8, csv: &mut Vec<u8>) {
        if self.field == self.null.as_bytes() {
            csv.extend(CSV_NULL.as_bytes());
        } else {
            csv.push(b'"');
            let mut rest = self.field.as_slice();
            while let Some((byte, after)) = unescape(rest) {
                csv.extend(std::iter::repeat_n(byte, 1 + usize::from(byte == b'"')));
                rest = after;
            }
            csv.push(b'"');
        }
        csv.push(separator);
        self.field.clear();
        self.is_within_line = separator == b',';
    }
}

/// The first byte that some text stands for, and the text after it.
fn unescape(text: &[u8]) -> Option<(u8, &[u8])> {
    fn number(text: &[u8], radix: u32, most_digits: usize) -> (u8, &[u8]) {
        let digits = text.iter().take(most_digits).map_while(|digit| char::from(*digit).to_digit(radix));
        let (value, count) = digits.fold((0, 0), |(value, count), digit| (value * radix + digit, count + 1));
        (value as u8, &text[count..])
    }
    Some(match text {
        [] => return None,
        [b'\\', b'0'..=b'7', ..] => number(&text[1..], 8, 3),
        [b'\\', b'x', digit, ..] if digit.is_ascii_hexdigit() => number(&text[2..], 16, 2),
        [b'\\', letter, rest @ ..] => {
            (ESCAPES.iter().find(|(known, _)| known == letter).map_or(*letter, |(_, meaning)| *meaning), rest)
        }
        [plain, rest @ ..] => (*plain, rest),
    })
}

/// Gives the text back whole.
pub(super) async fn tabs_in_first_line(mut text: ByteStream) -> Result<(usize, ByteStream)> {
    let (mut start, mut has_line) = (Vec::new(), false);
    while !has_line {
        let Some(piece) = text.try_next().await? else {
            text = stream::empty().boxed();
            break;
        };
        has_line = piece.contains(&b'\n') || start.len() > LONGEST_LINE;
        start.extend_from_slice(&piece);
    }
    let tabs = start.iter().take_while(|byte| **byte != b'\n').filter(|byte| **byte == b'\t').count();
    Ok((tabs, stream::iter([Ok(start.into())]).chain(text).boxed()))
}

/// Whether they name no format, and say only what could be said of this one and of CSV alike.
pub(super) fn has_only_shared_options(options: &[(&str, &str)]) -> bool {
    options.iter().all(|(key, _)| ["delimiter", "null"].contains(key))
}

/// Fails at what the two formats would read differently.
pub(super) fn unless_ambiguous(text: ByteStream, columns: usize) -> ByteStream {
    let mut previous = b'\n';
    let check = move |piece: Result<Bytes>| {
        let piece = piece?;
        let differs = |&byte: &u8| match (std::mem::replace(&mut previous, byte), byte) {
            (_, b'"' | b'\\') => true,
            (b'\n', b'\n' | b'\r') => columns == 1,
            _ => false,
        };
        if piece.iter().any(differs) {
            return Err(Error::invalid("the rows could be CSV or PostgreSQL's text format")
                .with_detail(
                    "They have a quote, a backslash or an empty line, which the two read differently.",
                )
                .with_hint("Add (FORMAT CSV) or (FORMAT TEXT)."));
        }
        Ok(piece)
    };
    text.map(check).boxed()
}

fn too_long() -> Error {
    Error::limit_exceeded("a value of COPY is longer than 64 MiB")
}
