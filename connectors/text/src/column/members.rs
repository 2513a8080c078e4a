//! The columns of a row, or the fields of a struct, and the keys that name them.

use std::borrow::Cow;

use arrow::datatypes::Fields;
use skein_records::JsonScanner;

use super::Column;
use crate::fault::{Fault, Parsed, excerpt};
use crate::names::Names;

pub(crate) struct Members {
    fields: Fields,
    /// `None` for those that are not projected.
    columns: Vec<Option<Column>>,
    names: Names,
    /// How each was named in the object that is being read.
    matches: Vec<Match>,
    allows_extra: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Match {
    None,
    Exact,
    Loose,
}

impl Members {
    pub(super) fn new(fields: &Fields, columns: Vec<Option<Column>>, allows_extra: bool) -> Self {
        let names = Names::of(fields.iter().map(|field| field.name().as_str()));
        Self {
            fields: fields.clone(),
            matches: vec![Match::None; columns.len()],
            columns,
            names,
            allows_extra,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.columns.len()
    }

    pub(super) fn fields(&self) -> &Fields {
        &self.fields
    }

    pub(super) fn slots(&mut self) -> &mut [Option<Column>] {
        &mut self.columns
    }

    pub(super) fn columns(&mut self) -> impl Iterator<Item = &mut Column> {
        self.columns.iter_mut().flatten()
    }

    pub(super) fn push_texts(&mut self, texts: &[Option<String>]) -> Parsed {
        self.columns().zip(texts).try_for_each(|(column, text)| {
            column.push_optional_text(text.as_deref()).map_err(|fault| fault.in_field(column.field.name()))
        })
    }

    /// A fault leaves the scanner where it lies.
    pub(super) fn push_object<'a>(&mut self, scanner: &mut JsonScanner<'a>) -> Parsed {
        self.matches.fill(Match::None);
        // A key in another case must wait, since the exact one may follow it.
        let mut inexact: Vec<(Cow<str>, JsonScanner<'a>)> = Vec::new();
        scanner.token(b'{');
        let mut position = 0;
        while scanner.has_element(b'}', position)? {
            let key = scanner.key()?.unescaped()?;
            // Keys mostly come in the order of the columns.
            let is_in_order = self.fields.get(position).is_some_and(|field| *field.name() == key);
            match is_in_order.then_some(position).or_else(|| self.names.exactly(&key)) {
                Some(index) => self.push_member(index, Match::Exact, scanner)?,
                None => {
                    inexact.push((key, *scanner));
                    scanner.any()?;
                }
            }
            position += 1;
        }
        let end = *scanner;
        for (key, value) in inexact {
            *scanner = value;
            match self.names.loosely(&key).filter(|&index| self.matches[index] != Match::Exact) {
                Some(index) => self.push_member(index, Match::Loose, scanner)?,
                None if self.allows_extra => {}
                None => return Err(unexpected_key(&key)),
            }
        }
        *scanner = end;
        self.push_missing()
    }

    #[inline]
    fn push_member(&mut self, index: usize, how: Match, scanner: &mut JsonScanner) -> Parsed {
        let name = self.fields[index].name();
        if std::mem::replace(&mut self.matches[index], how) != Match::None {
            return Err(repeated_key(name));
        }
        let pushed = match &mut self.columns[index] {
            Some(column) => column.push_json(scanner),
            None => Ok(scanner.any().map(drop)?),
        };
        pushed.map_err(|fault| fault.in_field(name))
    }

    fn push_missing(&mut self) -> Parsed {
        for (column, how) in self.columns.iter_mut().zip(&self.matches) {
            if let (Some(column), Match::None) = (column, how) {
                column.push_null().map_err(|fault| fault.in_field(column.field.name()))?;
            }
        }
        Ok(())
    }
}

pub(crate) fn repeated_key(key: &str) -> Fault {
    Fault::new(format!("The key {} occurs twice in one object.", excerpt(key)))
        .with_hint("Remove one of them.")
}

fn unexpected_key(key: &str) -> Fault {
    Fault::new(format!("The key {} is not among those expected.", excerpt(key))).with_hint(
        "To leave it out, list the columns to read. If inferred files differ in their keys, set option union_by_name.",
    )
}
