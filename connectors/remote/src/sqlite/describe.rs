//! Tables and their columns, by their declared types or else by their values.

use std::collections::{HashMap, HashSet};

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, TimeUnit};
use rusqlite::{Connection, Params, Result};

use super::dialect::SqliteDialect;
use crate::column::{BARE, Column, Description, decimal};
use crate::sql::{Dialect, Native};

const SAMPLED_ROWS: usize = 1000;

fn texts<C: FromIterator<String>>(database: &Connection, sql: &str, parameters: impl Params) -> Result<C> {
    database.prepare(sql)?.query_map(parameters, |row| row.get(0))?.collect()
}

pub(super) fn tables(database: &Connection) -> Result<Vec<String>> {
    let sql = "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type <> 'shadow' \
               AND substr(name, 1, 7) <> 'sqlite_' ORDER BY name";
    texts(database, sql, [])
}

/// Whether each table is stored. SQLite goes through all of them to answer for one.
#[derive(Default)]
pub(super) struct Kinds {
    schema_version: Option<i64>,
    is_stored: HashMap<String, bool>,
}

impl Kinds {
    fn is_stored(&mut self, database: &Connection, name: &str) -> Result<Option<bool>> {
        let version = Some(database.query_row("PRAGMA schema_version", [], |row| row.get(0))?);
        if self.schema_version != version {
            let mut all = database
                .prepare("SELECT name, type = 'table' FROM pragma_table_list WHERE schema = 'main'")?;
            self.is_stored = all
                .query_map([], |row| {
                    Ok((String::from_utf8_lossy(row.get_ref(0)?.as_bytes()?).into_owned(), row.get(1)?))
                })?
                .collect::<Result<_>>()?;
            self.schema_version = version;
        }
        Ok(self.is_stored.get(name).copied())
    }
}

pub(super) fn table(
    database: &Connection,
    kinds: &mut Kinds,
    name: &str,
    numeric_scale: i8,
) -> Result<Option<Description>> {
    let Some(is_stored) = kinds.is_stored(database, name)? else { return Ok(None) };
    let leading = "SELECT i.name FROM pragma_index_list(?1) l, pragma_index_info(l.name) i \
                   WHERE i.seqno = 0 AND NOT l.partial AND i.name IS NOT NULL";
    // A primary key with no index of its own is the rowid.
    let rowid = "SELECT name FROM pragma_table_info(?1) \
                 WHERE pk > 0 AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk')";
    let table = Table {
        database,
        name,
        quoted: format!("main.{}", SqliteDialect.quote(name)),
        is_stored,
        is_utf8: database
            .query_row("SELECT encoding = 'UTF-8' FROM pragma_encoding", [], |row| row.get(0))?,
        indexed: texts(database, leading, [name])?,
        rowid: texts::<Vec<_>>(database, rowid, [name])?.pop().filter(|_| is_stored),
        numeric_scale,
    };
    let sql =
        "SELECT name, lower(type), \"notnull\" FROM pragma_table_xinfo(?1) WHERE hidden <> 1 ORDER BY cid";
    let mut declared = database.prepare(sql)?;
    let columns = declared.query_map([name], |row| {
        table.column(&row.get::<_, String>(0)?, &row.get::<_, String>(1)?, row.get(2)?)
    })?;
    let (columns, rows) = (columns.collect::<Result<_>>()?, table.rows());
    Ok(Some(Description { name: table.quoted, columns, rows, pages: 0, id: None }))
}

struct Table<'a> {
    database: &'a Connection,
    name: &'a str,
    quoted: String,
    /// Neither a view nor a virtual table.
    is_stored: bool,
    is_utf8: bool,
    indexed: HashSet<String>,
    rowid: Option<String>,
    numeric_scale: i8,
}

impl Table<'_> {
    /// A file that was never analysed has no `sqlite_stat1`, and some tables have no rowid.
    fn rows(&self) -> Option<f64> {
        let analysed = "SELECT max(CAST(stat AS INTEGER)) FROM sqlite_stat1 WHERE tbl = ?1";
        let greatest = format!("SELECT coalesce(max(_rowid_), 0) FROM {}", self.quoted);
        let analysed = self.database.query_row(analysed, [self.name], |row| row.get(0)).ok();
        analysed.or_else(|| {
            self.is_stored.then(|| self.database.query_row(&greatest, [], |row| row.get(0)).ok())?
        })
    }

    fn column(&self, name: &str, declared: &str, is_not_null: bool) -> Result<Column> {
        if self.rowid.as_deref() == Some(name) {
            let native = Some(Native { is_indexed: true, ..Native::exact("number") });
            return Ok(Column { is_nullable: false, native, ..Column::plain(name, DataType::Int64) });
        }
        let (data_type, is_declared) = match self.declared_type(declared) {
            Some(data_type) => (data_type, true),
            None => (self.sampled_type(name)?, false),
        };
        let (function, native) = match data_type {
            DataType::Int64 => ("as_integer", Some(Native::loose("number"))),
            DataType::Float64 => ("as_real", Some(Native::loose("real"))),
            DataType::Utf8 => {
                ("as_text", (is_declared && self.has_own_collation(name)).then(|| Native::collated("text")))
            }
            DataType::Boolean => ("as_boolean", None),
            DataType::Binary => ("as_blob", None),
            DataType::Date32 => ("as_date", None),
            DataType::Time64(_) => ("as_time", None),
            DataType::Timestamp(..) => ("as_timestamp", None),
            _ => return Ok(Column::opaque(name, data_type, BARE)),
        };
        Ok(Column {
            is_nullable: !(is_not_null && self.is_stored),
            fetch: Some(BARE),
            // Dates and times are compared as text, but are ASCII.
            is_comparable: self.is_utf8 || !matches!(data_type, DataType::Utf8 | DataType::Binary),
            // A view's column can have any affinity, whatever its declared type.
            native: native
                .filter(|_| self.is_stored)
                .map(|native| Native { is_indexed: self.indexed.contains(name), ..native }),
            ..Column::restated(name, data_type, format!("{function}({{}}, {{name}})"))
        })
    }

    /// A collation that an application added is not there to be used.
    fn has_own_collation(&self, column: &str) -> bool {
        let metadata = self.database.column_metadata(None, self.name, column).ok();
        let collation = metadata.and_then(|(_, collation, ..)| collation).unwrap_or_default();
        ["BINARY", "NOCASE", "RTRIM"]
            .iter()
            .any(|own| own.as_bytes().eq_ignore_ascii_case(collation.as_bytes()))
    }

    /// The tests for a part of the name are in SQLite's own order.
    fn declared_type(&self, declared: &str) -> Option<DataType> {
        let has = |parts: &[&str]| parts.iter().any(|part| declared.contains(part));
        let (word, size) = declared.split_once('(').unwrap_or((declared, ""));
        Some(match word.trim() {
            _ if has(&["int"]) => DataType::Int64,
            _ if has(&["char", "clob", "text"]) => DataType::Utf8,
            // That is also what a view calls a column with no type.
            _ if has(&["blob"]) => self.is_stored.then_some(DataType::Binary)?,
            _ if has(&["real", "floa", "doub"]) => DataType::Float64,
            "bool" | "boolean" => DataType::Boolean,
            "date" => DataType::Date32,
            "time" => DataType::Time64(TimeUnit::Microsecond),
            "datetime" | "timestamp" => DataType::Timestamp(TimeUnit::Nanosecond, None),
            "decimal" | "numeric" if size.is_empty() => {
                DataType::Decimal128(DECIMAL128_MAX_PRECISION, self.numeric_scale)
            }
            "decimal" | "numeric" => {
                let size = size.trim_end().trim_end_matches(')');
                let (precision, scale) = size.split_once(',').unwrap_or((size, "0"));
                decimal(precision.trim().parse().ok()?, scale.trim().parse().ok()?).unwrap_or(DataType::Utf8)
            }
            _ => return None,
        })
    }

    fn sampled_type(&self, column: &str) -> Result<DataType> {
        let (column, table) = (SqliteDialect.quote(column), &self.quoted);
        let sql = format!("SELECT typeof(t.{column}) FROM {table} t LIMIT {SAMPLED_ROWS}");
        let found: HashSet<String> = texts(self.database, &sql, [])?;
        let types = [
            ("blob", DataType::Binary),
            ("text", DataType::Utf8),
            ("real", DataType::Float64),
            ("integer", DataType::Int64),
        ];
        Ok(types
            .into_iter()
            .find(|(kind, _)| found.contains(*kind))
            .map_or(DataType::Utf8, |(_, data_type)| data_type))
    }
}
