//! The table that `STORED AS TABLE` names, and the columns declared for it.

use arrow::datatypes::{FieldRef, SchemaRef};
use skein_api::{Error, Result, TablePath};

use crate::column::{Column, Description};
use crate::driver::Connection;
use crate::pool::Transaction;
use crate::sql::Dialect;

pub(crate) struct External {
    path: TablePath,
    pub(crate) declared: Option<SchemaRef>,
    dialect: &'static dyn Dialect,
}

impl External {
    pub(crate) fn new(
        name: &str,
        declared: Option<SchemaRef>,
        dialect: &'static dyn Dialect,
    ) -> Result<Self> {
        let parts = split_name(name, dialect).filter(|parts| parts.len() <= 2);
        let Some((name, namespace)) = parts.as_deref().and_then(<[_]>::split_last) else {
            return Err(Error::invalid(format!("invalid value {name:?} for option \"name\"")).with_hint(
                format!(
                    "Write table or schema.table. Quote a name that is not a plain word, as in {}.",
                    dialect.quote("order lines")
                ),
            ));
        };
        Ok(Self { path: TablePath { namespace: namespace.to_vec(), name: name.clone() }, declared, dialect })
    }

    /// With the declared columns, if there are any, in place of its own.
    pub(crate) async fn describe(&self, transaction: &mut Transaction) -> Result<Description> {
        let (path, ignores_case) = (self.path.clone(), !self.dialect.folds_names());
        let found = transaction.ask(|connection| Box::pin(find(connection, path, ignores_case))).await?;
        let table = found.ok_or_else(|| {
            Error::not_found(format!(
                "table {:?} does not exist in {}",
                self.path.to_string(),
                self.dialect.name()
            ))
            .with_hint("Check the option \"name\", and its letter case.")
        })?;
        let Some(declared) = &self.declared else { return Ok(table) };
        let columns =
            declared.fields().iter().map(|field| self.column(&table, field)).collect::<Result<_>>()?;
        Ok(Description { columns, ..table })
    }

    fn column(&self, table: &Description, field: &FieldRef) -> Result<Column> {
        let found = pick(&table.columns, field.name(), |column| &column.name).ok_or_else(|| {
            let (column, path) = (field.name(), self.path.to_string());
            Error::bad_data(format!(
                "column {column:?} does not exist in table {path:?} of {}",
                self.dialect.name()
            ))
            .suggest(column, table.columns.iter().map(|column| &column.name))
        })?;
        Ok(found.declared_as(field, self.dialect))
    }
}

async fn find(
    connection: &mut dyn Connection,
    path: TablePath,
    ignores_case: bool,
) -> Result<Option<Description>> {
    let exact = connection.describe(&path).await?;
    if exact.is_some() || !ignores_case {
        return Ok(exact);
    }
    let names = connection.tables(&path.namespace).await?;
    let Some(name) = pick(&names, &path.name, |name| name) else { return Ok(None) };
    connection.describe(&TablePath { name: name.clone(), ..path }).await
}

/// The one with this name, or else the only one with it in another case.
fn pick<'a, T>(items: &'a [T], wanted: &str, name: impl Fn(&T) -> &String) -> Option<&'a T> {
    let mut alike = items.iter().filter(|item| name(item).to_lowercase() == wanted.to_lowercase());
    let only = || alike.next().filter(|_| alike.next().is_none());
    items.iter().find(|item| name(item) == wanted).or_else(only)
}

/// The parts of a dotted name in the database's own quoting.
fn split_name(name: &str, dialect: &dyn Dialect) -> Option<Vec<String>> {
    let (mut parts, mut rest) = (Vec::new(), name.trim());
    loop {
        let quotes = dialect.name_quotes().iter().find(|(open, _)| rest.starts_with(*open));
        let (part, after) = match quotes {
            Some((open, close)) => unquote(rest.strip_prefix(*open)?, *close)?,
            None => {
                let is_plain = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
                let (word, after) = rest.split_at(rest.find(|c| !is_plain(c)).unwrap_or(rest.len()));
                (if dialect.folds_names() { word.to_ascii_lowercase() } else { word.to_owned() }, after)
            }
        };
        parts.push(Some(part).filter(|part| !part.is_empty())?);
        if after.is_empty() {
            return Some(parts);
        }
        rest = after.trim_start().strip_prefix('.')?.trim_start();
    }
}

/// The name before the closing quote, in which two stand for one, and what follows it.
fn unquote(mut text: &str, close: char) -> Option<(String, &str)> {
    let mut name = String::new();
    loop {
        let (piece, after) = text.split_once(close)?;
        name.push_str(piece);
        let Some(more) = after.strip_prefix(close) else { return Some((name, after)) };
        name.push(close);
        text = more;
    }
}
