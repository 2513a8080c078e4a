//! Lists, structs and maps, which are inlined as text in one of two spellings.
//!
//! ```text
//! as displayed   {'a': 'it\'s', 'b': 2020-01-01, 'c': [x, NULL], 'd': {k=1}}
//! as SQL         {'a': 'it''s', 'b': CAST('2020-01-01' AS DATE), 'c': [x, NULL], 'd': {k=1}}
//! ```
//!
//! DuckDB 1.5 writes a struct as SQL, unless it lies within a list or a map. Later releases display
//! it. Nothing records which, so both are tried.

use arrow::datatypes::DataType;
use skein_api::{Error, Result};

use crate::schema::Column;

/// An inlined value, cut into its parts but not yet typed.
#[derive(Debug, PartialEq)]
pub(crate) enum Datum {
    Null,
    Text(String),
    Bytes(Vec<u8>),
    /// A struct's fields, a list's elements, or a map's entries, each a key and a value.
    Parts(Vec<Datum>),
}

#[derive(Clone, Copy, PartialEq)]
enum Spelling {
    Displayed,
    Sql,
}

pub(crate) fn nested(text: &str, column: &Column) -> Result<Datum> {
    let read = |spelling| {
        let mut parser = Parser(text);
        parser.value(column, spelling).filter(|_| parser.0.is_empty())
    };
    let (declared, name) = (&column.declared, column.field.name());
    match read(Spelling::Sql) {
        Some(one) if text.contains('\\') && read(Spelling::Displayed).is_some_and(|other| other != one) => {
            Err(Error::bad_data(format!("an inlined struct of column {name:?} can be read in two ways"))
                .with_detail("Releases of DuckDB differ on whether a backslash in it is doubled."))
        }
        found => found.or_else(|| read(Spelling::Displayed)).ok_or_else(|| {
            Error::bad_data(format!("an inlined value of column {name:?} is not a {declared} of its type"))
        }),
    }
}

/// What is left to read.
struct Parser<'a>(&'a str);

impl Parser<'_> {
    fn value(&mut self, column: &Column, spelling: Spelling) -> Option<Datum> {
        if let Some(rest) = self.0.strip_prefix("NULL").filter(|rest| rest.starts_with([',', ']', '}'])) {
            self.0 = rest;
            return Some(Datum::Null);
        }
        match (column.data_type(), column.children.as_slice()) {
            (DataType::Struct(_), fields) => {
                let mut fields = fields.iter();
                let parts = self.parts("{", "}", |parser| {
                    let field = fields.next()?;
                    parser.quoted(spelling).filter(|name| name.eq_ignore_ascii_case(field.field.name()))?;
                    parser.eat(": ")?;
                    parser.value(field, spelling)
                });
                parts.filter(|_| fields.next().is_none())
            }
            (DataType::List(_), [element]) => {
                self.parts("[", "]", |parser| parser.value(element, Spelling::Displayed))
            }
            (DataType::Map(..), [key, value]) => self.parts("{", "}", |parser| {
                let key = parser.value(key, Spelling::Displayed)?;
                parser.eat("=")?;
                Some(Datum::Parts(vec![key, parser.value(value, Spelling::Displayed)?]))
            }),
            _ if spelling == Spelling::Sql => self.sql(column).map(Datum::Text),
            _ => self.displayed().map(Datum::Text),
        }
    }

    fn parts(
        &mut self,
        open: &str,
        close: &str,
        mut part: impl FnMut(&mut Self) -> Option<Datum>,
    ) -> Option<Datum> {
        self.eat(open)?;
        let mut parts = Vec::new();
        while self.eat(close).is_none() {
            if !parts.is_empty() {
                self.eat(", ")?;
            }
            parts.push(part(self)?);
        }
        Some(Datum::Parts(parts))
    }

    fn displayed(&mut self) -> Option<String> {
        if !self.0.starts_with('\'') {
            return self.bare();
        }
        // DuckDB quotes only what it must, which tells most text with a backslash from SQL's.
        let is_plain = |text: &str| text.trim() == text && !text.contains(SPECIAL);
        self.quoted(Spelling::Displayed).filter(|text| !(text.contains('\\') && is_plain(text)))
    }

    fn sql(&mut self, column: &Column) -> Option<String> {
        if self.eat("CAST(").is_some() {
            let text = self.quoted(Spelling::Sql)?;
            self.eat(" AS ")?;
            self.0 = self.0.split_once(')')?.1;
            return Some(text);
        }
        if self.eat("CONCAT(").is_some() {
            let mut text = self.quoted(Spelling::Sql)?;
            while self.eat(", chr(0), ").is_some() {
                text = format!("{text}\0{}", self.quoted(Spelling::Sql)?);
            }
            return self.eat(")").map(|()| text);
        }
        match column.declared.as_str() {
            "varchar" | "json" => self.quoted(Spelling::Sql),
            _ => self.bare(),
        }
    }

    fn bare(&mut self) -> Option<String> {
        let (text, rest) = self.0.split_at(self.0.find(SPECIAL)?);
        self.0 = rest;
        (!text.is_empty()).then(|| text.to_owned())
    }

    fn quoted(&mut self, spelling: Spelling) -> Option<String> {
        self.eat("'")?;
        let mut text = String::new();
        loop {
            match (self.character()?, spelling) {
                ('\'', Spelling::Sql) if self.eat("'").is_some() => text.push('\''),
                ('\'', _) => return Some(text),
                ('\\', Spelling::Displayed) => {
                    text.push(self.character().filter(|next| matches!(next, '\'' | '\\'))?)
                }
                (other, _) => text.push(other),
            }
        }
    }

    fn character(&mut self) -> Option<char> {
        let mut characters = self.0.chars();
        let first = characters.next()?;
        self.0 = characters.as_str();
        Some(first)
    }

    fn eat(&mut self, expected: &str) -> Option<()> {
        self.0.strip_prefix(expected).map(|rest| self.0 = rest)
    }
}

/// A displayed value is quoted if it holds one of these.
const SPECIAL: [char; 11] = ['"', '\'', '(', ')', ',', ':', '=', '[', ']', '{', '}'];
