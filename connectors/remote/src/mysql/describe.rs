//! Tables and their columns, from `information_schema`. That may ignore the case of a name, so each
//! is compared again here.

use arrow::datatypes::{DataType, TimeUnit};
use skein_api::{Result, TablePath, UTC};

use super::dialect::{MysqlDialect, text_literal};
use super::link::Link;
use crate::column::{BARE, Column, Description, decimal};
use crate::sql::{Accepts, Dialect, LONGEST_SORTED, Native};

/// The most bytes that a character takes in UTF-8.
const WIDEST: u64 = 4;

/// A condition on `TABLE_SCHEMA`. The empty namespace is the database of the login.
fn in_namespace(namespace: &[String]) -> Option<String> {
    match namespace {
        [] => Some("TABLE_SCHEMA = DATABASE()".to_owned()),
        [database] => Some(format!("TABLE_SCHEMA = {}", name_literal(database)?)),
        _ => None,
    }
}

/// `None` for what cannot be a name, and could not be compared with one.
fn name_literal(name: &str) -> Option<String> {
    name.chars().all(|c| matches!(c, '\u{1}'..='\u{ffff}')).then(|| text_literal(name))
}

fn is_in(namespace: &[String], database: &String) -> bool {
    namespace.first().is_none_or(|wanted| wanted == database)
}

pub(super) async fn tables(link: &mut Link, namespace: &[String]) -> Result<Vec<String>> {
    let Some(place) = in_namespace(namespace) else { return Ok(Vec::new()) };
    let sql = format!(
        "SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES \
         WHERE {place} AND TABLE_TYPE <> 'SEQUENCE' ORDER BY 2"
    );
    let tables = link.query::<(String, String)>(&sql).await?.into_iter();
    Ok(tables.filter(|(database, _)| is_in(namespace, database)).map(|(_, name)| name).collect())
}

type ColumnRow =
    (String, String, String, String, String, String, Option<i32>, Option<i32>, Option<u64>, Option<String>);

pub(super) async fn table(link: &mut Link, path: &TablePath) -> Result<Option<Description>> {
    let Some((place, name)) = in_namespace(&path.namespace).zip(name_literal(&path.name)) else {
        return Ok(None);
    };
    let select = |values, view| {
        format!(
            "SELECT TABLE_SCHEMA, TABLE_NAME, {values} FROM information_schema.{view} WHERE {place} AND TABLE_NAME = {name}"
        )
    };
    let is_it = |database: &String, table: &String| is_in(&path.namespace, database) && *table == path.name;

    let tables: Vec<(String, String, String, Option<u64>)> =
        link.query(&select("TABLE_TYPE, TABLE_ROWS", "TABLES")).await?;
    let Some((database, _, kind, rows)) = tables.into_iter().find(|row| is_it(&row.0, &row.1)) else {
        return Ok(None);
    };
    let leading =
        select("COLUMN_NAME", "STATISTICS") + " AND SEQ_IN_INDEX = 1 AND INDEX_TYPE IN ('BTREE', 'HASH')";
    let indexed: Vec<(String, String, Option<String>)> = link.query(&leading).await?;
    let values = "COLUMN_NAME, IS_NULLABLE, DATA_TYPE, COLUMN_TYPE, NUMERIC_PRECISION, NUMERIC_SCALE, \
                  CHARACTER_MAXIMUM_LENGTH, COLLATION_NAME";
    let found: Vec<ColumnRow> =
        link.query(&(select(values, "COLUMNS") + " ORDER BY ORDINAL_POSITION")).await?;

    let mut columns = Vec::new();
    for (_, _, name, nullable, base, declared, precision, scale, length, collation) in
        found.into_iter().filter(|row| is_it(&row.0, &row.1))
    {
        let digits = precision.zip(scale);
        let mut column =
            Declared { name: &name, base: &base, declared: &declared, digits, length, collation }.column();
        // A zero date reads as NULL.
        column.is_nullable =
            nullable != "NO" || kind != "BASE TABLE" || base.contains("date") || base == "timestamp";
        if let Some(native) = &mut column.native {
            native.is_indexed =
                indexed.iter().any(|row| is_it(&row.0, &row.1) && row.2.as_ref() == Some(&name));
        }
        columns.push(column);
    }
    let name = format!("{}.{}", MysqlDialect.quote(&database), MysqlDialect.quote(&path.name));
    if columns.is_empty() {
        // A view that cannot be read lists none, and only reading it says why.
        link.execute(&format!("SELECT * FROM {name} LIMIT 0")).await?;
    }
    Ok(Some(Description { name, columns, rows: rows.map(|rows| rows as f64), pages: 0, id: None }))
}

struct Declared<'a> {
    name: &'a str,
    /// `int`
    base: &'a str,
    /// `int(10) unsigned`
    declared: &'a str,
    digits: Option<(i32, i32)>,
    length: Option<u64>,
    collation: Option<String>,
}

impl Declared<'_> {
    fn column(&self) -> Column {
        let (name, is_unsigned) = (self.name, self.declared.contains("unsigned"));
        let integer = |bits: i32| Column {
            magnitude: 2_f64.powi(bits - i32::from(!is_unsigned)),
            ..Column::plain(name, DataType::Int64)
        };
        let timestamp = |zone: Option<&str>| DataType::Timestamp(TimeUnit::Microsecond, zone.map(Into::into));
        match self.base {
            "tinyint" if self.declared == "tinyint(1)" => {
                Column::restated(name, DataType::Boolean, "({} <> 0)")
            }
            "tinyint" => integer(8),
            "smallint" => integer(16),
            "mediumint" => integer(24),
            "int" => integer(32),
            "bigint" if is_unsigned => Column::plain(name, DataType::UInt64),
            "bigint" => integer(64),
            // Compared with a year, 24 would mean 2024.
            "year" => Column { value: "CAST({} AS SIGNED)".to_owned(), native: None, ..integer(16) },
            // The text of a FLOAT has six digits, and one with a declared scale is compared roughly.
            "float" | "double" => Column::restated(name, DataType::Float64, "({} + 0e0)"),
            "decimal" => match self.digits.and_then(|(precision, scale)| decimal(precision, scale)) {
                Some(data_type) => Column::plain(name, data_type),
                None => self.text(),
            },
            "date" => self.dated(DataType::Date32),
            "datetime" => self.dated(timestamp(None)),
            "timestamp" => self.dated(timestamp(Some(UTC))),
            // Looking in its index, the database cuts a constant to the column's own digits.
            "time" => Column {
                fetch: Some(BARE),
                native: Some(Native::loose(self.base)),
                ..Column::restated(name, DataType::Time64(TimeUnit::Microsecond), "coalesce({})")
            },
            "binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" => Column {
                is_long: self.is_longer_than(LONGEST_SORTED as u64),
                ..Column::plain(name, DataType::Binary)
            },
            "bit" => Column::opaque(name, DataType::Binary, "CAST({} AS BINARY)"),
            base if ["geom", "point", "linestring", "polygon"].iter().any(|shape| base.contains(shape)) => {
                Column::opaque(name, DataType::Binary, BARE)
            }
            "vector" => Column::opaque(name, DataType::Binary, BARE),
            _ => self.text(),
        }
    }

    fn dated(&self, data_type: DataType) -> Column {
        let value = "(CASE WHEN month({}) > 0 AND dayofmonth({}) > 0 THEN {} END)";
        Column {
            fetch: Some(BARE),
            native: Some(Native::loose(self.base)),
            ..Column::restated(self.name, data_type, value)
        }
    }

    fn text(&self) -> Column {
        let collation = self.collation.as_deref().unwrap_or_default();
        let is_characters = self.base.ends_with("char") || self.base.ends_with("text");
        let native = match self.base {
            "uuid" => Some(Native { accepts: Accepts::Uuid, ..Native::collated("uuid") }),
            // A constant that its character set lacks would be an error.
            _ if is_characters && !collation.starts_with("utf8mb4") => {
                Some(Native { accepts: Accepts::Ascii, ..Native::collated(collation) })
            }
            _ => is_characters.then(|| Native::collated(collation)),
        };
        let is_utf8 = is_characters && collation.starts_with("utf8");
        let text = if is_utf8 { BARE } else { "CAST({} AS CHAR)" };
        Column {
            text_form: [("uuid", "UUID"), ("json", "JSON")]
                .iter()
                .find(|form| form.0 == self.base)
                .map(|form| form.1),
            fetch: Some(text),
            is_long: !matches!(self.base, "uuid" | "inet4" | "inet6")
                && self.is_longer_than(LONGEST_SORTED as u64 / WIDEST),
            native,
            ..Column::restated(self.name, DataType::Utf8, MysqlDialect.by_bytes(text))
        }
    }

    fn is_longer_than(&self, limit: u64) -> bool {
        self.length.is_none_or(|length| length > limit)
    }
}
