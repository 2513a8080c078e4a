//! A table's columns, from PostgreSQL's catalog.

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, IntervalUnit, TimeUnit};
use skein_api::{Result, TablePath, UTC};
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::dialect::{PostgresDialect, type_name};
use super::{Backend, field};
use crate::column::{BARE, Column, Description, decimal};
use crate::sql::{Accepts, Dialect, Native};

/// The tables of the schema `$1`, which is the current one if empty.
pub(super) const IN_SCHEMA: &str = "FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace \
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname::text = coalesce(nullif($1, ''), current_schema())";

/// Ranges of `ctid` are read directly from version 14 on. NOT NULL need not hold of a table's heirs,
/// nor of its old rows while it is `NOT VALID`.
const FACTS: &str = "c.oid, nspname::text, reltuples::float8, \
    CASE WHEN relam = (SELECT oid FROM pg_am WHERE amname = 'heap') AND relkind IN ('r', 'm') \
      AND current_setting('server_version_num')::int >= 140000 \
    THEN pg_relation_size(c.oid) / current_setting('block_size')::int8 END, \
    relkind = 'r' AND NOT relhassubclass \
      AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype = 'n' AND NOT convalidated), \
    getdatabaseencoding() = 'UTF8'";

/// Each column of the table `$1`, with its domains and arrays peeled off its type.
const COLUMNS: &str = "WITH RECURSIVE peeled(number, type, modifier, arrays) AS (\
      SELECT attnum, atttypid, atttypmod, 0 FROM pg_attribute \
      WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped \
    UNION ALL \
      SELECT number, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, \
        CASE typtype WHEN 'd' THEN typtypmod ELSE modifier END, arrays + (typtype <> 'd')::int \
      FROM peeled JOIN pg_type t ON t.oid = type WHERE typtype = 'd' OR typinput = 'array_in'::regproc) \
    SELECT attname::text, attnotnull, type, modifier, arrays, attcollation, collisdeterministic \
    FROM peeled JOIN pg_type t ON t.oid = type \
      JOIN pg_attribute ON attrelid = $1::oid AND attnum = number \
      LEFT JOIN pg_collation k ON k.oid = attcollation \
    WHERE typtype <> 'd' AND typinput <> 'array_in'::regproc ORDER BY number";

/// The value of `$1` in [`IN_SCHEMA`].
pub(super) fn schema(namespace: &[String]) -> Option<&str> {
    match namespace {
        [] => Some(""),
        [schema] if !schema.is_empty() && !schema.contains('\0') => Some(schema),
        _ => None,
    }
}

pub(super) async fn table(backend: &Backend, path: &TablePath) -> Result<Option<Description>> {
    let Some(schema) = schema(&path.namespace).filter(|_| !path.name.contains('\0')) else { return Ok(None) };
    // A `name` is cut short at 63 bytes, but only that has an index.
    let sql = format!("SELECT {FACTS} {IN_SCHEMA} AND relname = $2::name AND relname::text = $2");
    let Some(facts) = backend.query(&sql, &[schema, &path.name]).await?.pop() else { return Ok(None) };
    let id: u32 = field(&facts, 0)?;
    let context = Context {
        enforces_not_null: field(&facts, 4)?,
        is_utf8: field(&facts, 5)?,
        numeric_scale: backend.numeric_scale,
    };
    let columns = backend.query(COLUMNS, &[&id.to_string()]).await?;
    Ok(Some(Description {
        name: format!("{}.{}", PostgresDialect.quote(field(&facts, 1)?), PostgresDialect.quote(&path.name)),
        columns: columns.iter().map(|row| context.column(row)).collect::<Result<_>>()?,
        rows: Some(field(&facts, 2)?).filter(|rows| *rows > 0.0),
        pages: field::<Option<i64>>(&facts, 3)?.unwrap_or_default().unsigned_abs(),
        id: Some(id),
    }))
}

struct Context {
    enforces_not_null: bool,
    is_utf8: bool,
    numeric_scale: i8,
}

impl Context {
    fn column(&self, row: &Row) -> Result<Column> {
        let (name, base): (&str, _) =
            (field(row, 0)?, Type::from_oid(field(row, 2)?).unwrap_or(Type::UNKNOWN));
        let column = match (self.data_type(&base, field(row, 3)?), field::<i32>(row, 4)?) {
            (None, 0) => self.text(name, &base, field(row, 5)?, field::<Option<_>>(row, 6)? == Some(true)),
            (Some(interval @ DataType::Interval(_)), 0) => Column::opaque(name, interval, BARE),
            (Some(data_type), 0) => {
                let column = Column::plain(name, data_type);
                match base {
                    Type::INT2 => Column { magnitude: 2_f64.powi(15), ..column },
                    Type::INT4 => Column { magnitude: 2_f64.powi(31), ..column },
                    _ => column,
                }
            }
            (item, 1) => {
                let item = item.unwrap_or(DataType::Utf8);
                Column::opaque(
                    name,
                    DataType::new_list(item.clone(), true),
                    format!("{{}}::{}[]", type_name(&item)),
                )
            }
            _ => self.text(name, &Type::UNKNOWN, 0, false),
        };
        Ok(Column { is_nullable: !(field(row, 1)? && self.enforces_not_null), ..column })
    }

    /// `None` for a type that is read as text.
    fn data_type(&self, base: &Type, modifier: i32) -> Option<DataType> {
        Some(match *base {
            Type::INT2 | Type::INT4 | Type::INT8 => DataType::Int64,
            Type::FLOAT4 | Type::FLOAT8 => DataType::Float64,
            Type::NUMERIC if modifier < 4 => {
                DataType::Decimal128(DECIMAL128_MAX_PRECISION, self.numeric_scale)
            }
            // The scale is a signed number of 11 bits.
            Type::NUMERIC => decimal((modifier - 4) >> 16, (((modifier - 4) & 0x7ff) ^ 1024) - 1024)?,
            Type::BOOL => DataType::Boolean,
            Type::BYTEA => DataType::Binary,
            Type::DATE => DataType::Date32,
            Type::TIME => DataType::Time64(TimeUnit::Microsecond),
            Type::TIMESTAMP => DataType::Timestamp(TimeUnit::Microsecond, None),
            Type::TIMESTAMPTZ => DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into())),
            Type::INTERVAL => DataType::Interval(IntervalUnit::MonthDayNano),
            _ => return None,
        })
    }

    fn text(&self, name: &str, base: &Type, collation: u32, is_deterministic: bool) -> Column {
        let collated = |kind| Native::collated(format!("{kind} {collation}"));
        let (text, native) = match *base {
            // A deterministic collation takes no two different values as equal.
            Type::TEXT | Type::VARCHAR => {
                (BARE, Some(Native { is_exact: is_deterministic, ..collated("text") }))
            }
            Type::BPCHAR => ("{}::text", Some(collated("padded"))),
            Type::UUID => ("{}::text", Some(Native { accepts: Accepts::Uuid, ..Native::exact("uuid") })),
            // Its cast to text adds a mask that nobody wrote.
            Type::INET => ("abbrev({})", None),
            _ => ("{}::text", None),
        };
        Column {
            text_form: match *base {
                Type::UUID => Some("UUID"),
                Type::JSON | Type::JSONB => Some("JSON"),
                _ => None,
            },
            fetch: Some(text),
            is_comparable: self.is_utf8,
            native,
            ..Column::restated(name, DataType::Utf8, PostgresDialect.by_bytes(text))
        }
    }
}
