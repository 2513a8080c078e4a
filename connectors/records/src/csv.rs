//! One CSV record a message, with a field for each column.

use skein_error::{Error, Result};

use crate::columns::{Column, Sink, with_field};
use crate::fault::{Decoded, Fault};
use crate::json::{Node, Rules, Scanner, Scratch};
use crate::shape::{Place, Scalar};
use crate::value::{Value, literal, text};

pub(crate) fn check_separator(separator: char) -> Result<()> {
    if matches!(separator, '"' | '\r' | '\n') {
        return Err(Error::invalid(format!("{separator:?} cannot separate CSV fields")));
    }
    Ok(())
}

/// A decoder for one set of columns and one projection of them.
pub(crate) struct Plan {
    separator: char,
    columns: Vec<Declared>,
    unquoted: String,
    bytes: Vec<u8>,
    json: Scratch,
}

struct Declared {
    name: String,
    slot: Option<usize>,
    content: Content,
}

enum Content {
    Scalar(Scalar),
    /// An array, a struct or a JSON value.
    Json(Node),
}

impl Plan {
    pub(crate) fn compile(row: Place, separator: char) -> Self {
        let columns = row.members().map(|(name, place)| {
            let content = match place.shape.scalar() {
                None | Some(Scalar::Json) => Content::Json(Node::compile(place, None, Rules::Plain)),
                Some(scalar) => Content::Scalar(scalar),
            };
            Declared { name: name.to_owned(), slot: place.slot, content }
        });
        let columns = columns.collect();
        Self { separator, columns, unquoted: String::new(), bytes: Vec::new(), json: Scratch::default() }
    }

    pub(crate) fn decode(&mut self, message: &[u8], row: &mut Column) -> Decoded {
        let record = text(message)?.trim_end_matches(['\r', '\n']);
        if record.is_empty() {
            return Err(Fault::new("empty message"));
        }
        self.json.start_record();
        let mut fields = Fields { rest: Some(record), separator: self.separator };
        let (mut found, mut misfit) = (0, Ok(()));
        while let Some(field) = fields.next(&mut self.unquoted)? {
            // A wrong count of fields explains a misfit, so it is reported first.
            if let (Some(column), Ok(())) = (self.columns.get_mut(found), &misfit) {
                misfit = with_field!(row, column.slot, |sink| {
                    column.content.read(field, &mut self.bytes, &mut self.json, sink)
                })
                .map_err(|fault| fault.in_field(&column.name));
            }
            found += 1;
        }
        if found != self.columns.len() {
            return Err(Fault::new(format!("expected {} CSV fields but found {found}", self.columns.len())));
        }
        misfit.map(|()| row.end_struct())
    }
}

impl Content {
    fn read(
        &mut self,
        field: Option<&str>,
        bytes: &mut Vec<u8>,
        json: &mut Scratch,
        sink: &mut impl Sink,
    ) -> Decoded {
        let Some(field) = field else { return sink.put(Value::Null) };
        match self {
            Self::Scalar(Scalar::Text) => sink.put(Value::Text(field.as_bytes())),
            Self::Scalar(Scalar::Binary) => sink.put(Value::Binary(match field.strip_prefix("\\x") {
                Some(digits) => {
                    hex(digits, bytes).ok_or_else(|| Fault::new("expected pairs of hexadecimal digits"))?
                }
                None => field.as_bytes(),
            })),
            Self::Scalar(scalar) => {
                sink.put(literal::parse(field.trim_ascii(), *scalar).ok_or_else(|| literal::misfit(*scalar))?)
            }
            Self::Json(node) => {
                let mut scanner = Scanner::new(field);
                node.read(&mut scanner, json, sink)?;
                scanner.end()
            }
        }
    }
}

fn hex<'a>(digits: &str, bytes: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    let (pairs, []) = digits.as_bytes().as_chunks() else { return None };
    let digit = |byte: u8| char::from(byte).to_digit(16);
    bytes.clear();
    for &[high, low] in pairs {
        bytes.push((digit(high)? * 16 + digit(low)?) as u8);
    }
    Some(bytes)
}

/// RFC 4180's quoting. The `csv` crate hides whether a field was quoted, and mends what is malformed.
struct Fields<'a> {
    /// `None` after the last field.
    rest: Option<&'a str>,
    separator: char,
}

impl<'a> Fields<'a> {
    /// The next field, which is itself `None` if it is empty and has no quotes.
    fn next<'b>(&mut self, buffer: &'b mut String) -> Decoded<Option<Option<&'b str>>>
    where
        'a: 'b,
    {
        let Some(rest) = self.rest else { return Ok(None) };
        let (field, after) = match rest.strip_prefix('"') {
            Some(quoted) => unquote(quoted, buffer).map(|after| (Some(buffer.as_str()), after))?,
            None => {
                let (field, after) =
                    rest.split_at(rest.find([self.separator, '"', '\r', '\n']).unwrap_or(rest.len()));
                (Some(field).filter(|field| !field.is_empty()), after)
            }
        };
        self.rest = after.strip_prefix(self.separator);
        match after.chars().next().filter(|_| self.rest.is_none()) {
            None => Ok(Some(field)),
            Some('\r' | '\n') => Err(Fault::new("more than one CSV record in a message")),
            Some('"') => Err(Fault::new("quote inside a CSV field that is not quoted")),
            Some(_) => Err(Fault::new("text after the closing quote of a CSV field")),
        }
    }
}

/// Copies a field up to its closing quote, and returns what follows that.
fn unquote<'a>(mut rest: &'a str, field: &mut String) -> Decoded<&'a str> {
    field.clear();
    loop {
        let (part, after) =
            rest.split_once('"').ok_or_else(|| Fault::new("CSV field has no closing quote"))?;
        field.push_str(part);
        let Some(after) = after.strip_prefix('"') else { return Ok(after) };
        field.push('"');
        rest = after;
    }
}
