//! Names as statements spell them, before anything is looked up.

use std::fmt;

use skein_error::{Error, Result};
use sqlparser::ast::{Ident, ObjectName};
use sqlparser::tokenizer::Token;

use crate::dialect::is_reserved;

/// Stands for `=>` among the parts of an [`ObjectName`]. It is unquoted, and the tokenizer makes no
/// unquoted word of these characters, so no text can forge it.
pub(crate) const ARROW: &str = "=>";

/// One identifier.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Name {
    /// Already in lower case, unless quoted.
    pub text: String,
    pub quoted: bool,
}

impl Name {
    /// A name that means only what is spelt exactly so.
    pub fn exact(text: impl Into<String>) -> Self {
        Self { text: text.into(), quoted: true }
    }

    /// As [`Name::exact`], but printed without quotes where that means the same.
    pub fn spelling(text: &str) -> Self {
        let is_plain = text.starts_with(|c: char| c.is_ascii_lowercase())
            && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_')
            && !is_reserved(&Token::make_word(text, None));
        Self { text: text.to_owned(), quoted: !is_plain }
    }

    pub(crate) fn new(written: &str, quoted: bool) -> Self {
        // As in PostgreSQL, only ASCII letters fold.
        Self { text: if quoted { written.to_owned() } else { written.to_ascii_lowercase() }, quoted }
    }
}

impl From<&Ident> for Name {
    fn from(ident: &Ident) -> Self {
        Self::new(&ident.value, ident.quote_style.is_some())
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.quoted {
            write!(f, "\"{}\"", self.text.replace('"', "\"\""))
        } else {
            f.write_str(&self.text)
        }
    }
}

/// `[schema.]name`: a storage or a catalog.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct QualifiedName {
    pub schema: Option<Name>,
    pub name: Name,
}

impl From<Name> for QualifiedName {
    fn from(name: Name) -> Self {
        Self { schema: None, name }
    }
}

impl fmt::Display for QualifiedName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_dotted(f, self.schema.iter().chain([&self.name]))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TableName {
    /// `a[.b...]`, with at least one part.
    Dotted(Vec<Name>),
    /// `[schema.]catalog=>a[.b...]`, with at least one part in `path`.
    Arrow { schema: Option<Name>, catalog: Name, path: Vec<Name> },
}

impl TableName {
    /// Reads the name of a table in a query that [`parse`](crate::parse) returned.
    pub fn of(name: &ObjectName) -> Result<Self> {
        let invalid = || Error::syntax("invalid table name").with_hint(TABLE_NAME_HINT);
        let parts: Vec<_> =
            name.0.iter().map(|part| part.as_ident().ok_or_else(invalid)).collect::<Result<_>>()?;
        let sides: Vec<Vec<Name>> = parts
            .split(|part| is_arrow(part))
            .map(|side| side.iter().copied().map(Name::from).collect())
            .collect();
        match sides.as_slice() {
            [parts] if !parts.is_empty() => Ok(Self::Dotted(parts.clone())),
            [source, path] if !path.is_empty() => {
                let (schema, catalog) = match source.as_slice() {
                    [catalog] => (None, catalog.clone()),
                    [schema, catalog] => (Some(schema.clone()), catalog.clone()),
                    _ => return Err(invalid()),
                };
                Ok(Self::Arrow { schema, catalog, path: path.clone() })
            }
            _ => Err(invalid()),
        }
    }
}

pub(crate) const TABLE_NAME_HINT: &str = "Name a table in a catalog as [schema.]catalog=>[namespace.]table.";

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dotted(parts) => write_dotted(f, parts),
            Self::Arrow { schema, catalog, path } => {
                write_dotted(f, schema.iter().chain([catalog]))?;
                f.write_str(ARROW)?;
                write_dotted(f, path)
            }
        }
    }
}

fn is_arrow(part: &Ident) -> bool {
    part.quote_style.is_none() && part.value == ARROW
}

fn write_dotted<'a>(f: &mut fmt::Formatter<'_>, parts: impl IntoIterator<Item = &'a Name>) -> fmt::Result {
    for (index, part) in parts.into_iter().enumerate() {
        write!(f, "{}{part}", if index == 0 { "" } else { "." })?;
    }
    Ok(())
}
