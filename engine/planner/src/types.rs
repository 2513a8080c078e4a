//! SQL type names as Arrow types, the same in a cast as in a column definition.

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, Field, FieldRef, IntervalUnit, TimeUnit};
use datafusion::logical_expr::planner::TypePlanner;
use skein_api::{Error, Result, UTC, to_datafusion};
use skein_dialect::Name;
use skein_dialect::ast::{self, ArrayElemTypeDef, ExactNumberInfo, TimezoneInfo};

use crate::scalar::written_type;

/// Where a column is to be stored. A cast has the types of a native table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableKind {
    Native,
    /// Other engines read it too, so it takes no type that they would see as another.
    Lake,
}

impl TableKind {
    /// `NUMERIC` with no precision or scale, which Arrow has no type for.
    fn bare_numeric(self) -> DataType {
        match self {
            Self::Native => DataType::Decimal128(DECIMAL128_MAX_PRECISION, 10),
            // As in statements written for Redpanda SQL.
            Self::Lake => DataType::Decimal128(18, 0),
        }
    }
}

#[rustfmt::skip]
const COMMON_TYPES: [&str; 16] = [
    "BIGINT", "BOOLEAN", "BYTEA", "DATE", "DECIMAL", "DOUBLE", "FLOAT", "INT", "INTEGER", "INTERVAL", "NUMERIC",
    "SMALLINT", "TEXT", "TIMESTAMP", "TIMESTAMPTZ", "VARCHAR",
];

pub fn column_type(sql: &ast::DataType, kind: TableKind) -> Result<DataType> {
    use ast::DataType as Sql;
    Ok(match sql {
        Sql::JSON | Sql::JSONB | Sql::Uuid | Sql::Interval { .. } if kind == TableKind::Lake => {
            return Err(Error::unsupported(format!("type {sql} is not supported in a lake table"))
                .with_hint("Use TEXT."));
        }
        Sql::Boolean | Sql::Bool => DataType::Boolean,
        Sql::TinyInt(_) => DataType::Int8,
        Sql::SmallInt(_) | Sql::Int2(_) => DataType::Int16,
        Sql::Int(_) | Sql::Integer(_) | Sql::Int4(_) => DataType::Int32,
        Sql::BigInt(_) | Sql::Int8(_) => DataType::Int64,
        Sql::TinyIntUnsigned(_) => DataType::UInt8,
        Sql::SmallIntUnsigned(_) => DataType::UInt16,
        Sql::IntUnsigned(_) | Sql::IntegerUnsigned(_) => DataType::UInt32,
        Sql::BigIntUnsigned(_) => DataType::UInt64,
        Sql::Real | Sql::Float4 | Sql::Float(ExactNumberInfo::Precision(1..=24)) => DataType::Float32,
        Sql::Float(ExactNumberInfo::None | ExactNumberInfo::Precision(25..=53))
        | Sql::Double(ExactNumberInfo::None)
        | Sql::DoublePrecision
        | Sql::Float8 => DataType::Float64,
        Sql::Numeric(size) | Sql::Decimal(size) | Sql::Dec(size) => decimal(sql, size, kind)?,
        Sql::Text
        | Sql::String(_)
        | Sql::Varchar(_)
        | Sql::CharacterVarying(_)
        | Sql::Char(_)
        | Sql::Character(_)
        | Sql::JSON
        | Sql::JSONB
        | Sql::Uuid => DataType::Utf8,
        Sql::Bytea | Sql::Blob(_) | Sql::Binary(_) | Sql::Varbinary(_) => DataType::Binary,
        Sql::Date => DataType::Date32,
        Sql::Time(None | Some(6), TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => {
            DataType::Time64(TimeUnit::Microsecond)
        }
        Sql::Timestamp(digits, TimezoneInfo::Tz | TimezoneInfo::WithTimeZone) => {
            DataType::Timestamp(time_unit(*digits), Some(UTC.into()))
        }
        Sql::Timestamp(digits, _) | Sql::Datetime(digits) => DataType::Timestamp(time_unit(*digits), None),
        Sql::Interval { fields: None, precision: None } => DataType::Interval(IntervalUnit::MonthDayNano),
        Sql::Array(
            ArrayElemTypeDef::SquareBracket(element, _)
            | ArrayElemTypeDef::AngleBracket(element)
            | ArrayElemTypeDef::Parenthesis(element),
        ) => DataType::new_list(column_type(element, kind)?, true),
        Sql::Struct(members, _) if !members.is_empty() => {
            let mut fields: Vec<Field> = Vec::new();
            for member in members {
                let name = member.field_name.as_ref().map(|name| Name::from(name).text);
                let name =
                    name.filter(|name| fields.iter().all(|field| field.name() != name)).ok_or_else(|| {
                        Error::invalid(format!("each field of type {sql} needs a name of its own"))
                    })?;
                fields.push(Field::new(name, column_type(&member.field_type, kind)?, true));
            }
            DataType::Struct(fields.into())
        }
        other => {
            return Err(Error::unsupported(format!("type {other} is not supported"))
                .suggest(&other.to_string(), COMMON_TYPES));
        }
    })
}

fn decimal(sql: &ast::DataType, size: &ExactNumberInfo, kind: TableKind) -> Result<DataType> {
    let (precision, scale) = match *size {
        ExactNumberInfo::None => return Ok(kind.bare_numeric()),
        ExactNumberInfo::Precision(precision) => (precision, 0),
        ExactNumberInfo::PrecisionAndScale(precision, scale) => (precision, scale),
    };
    match (u8::try_from(precision), i8::try_from(scale)) {
        (Ok(precision @ 1..=DECIMAL128_MAX_PRECISION), Ok(scale @ 0..))
            if scale.unsigned_abs() <= precision =>
        {
            Ok(DataType::Decimal128(precision, scale))
        }
        _ => Err(Error::invalid(format!("type {sql} is out of range")).with_hint(format!(
            "Use a precision from 1 to {DECIMAL128_MAX_PRECISION}, and a scale from 0 to the precision."
        ))),
    }
}

/// Never coarser than microseconds, which is what every lake format stores.
fn time_unit(digits: Option<u64>) -> TimeUnit {
    if digits > Some(6) { TimeUnit::Nanosecond } else { TimeUnit::Microsecond }
}

/// Has DataFusion use [`column_type`] for casts and typed literals.
#[derive(Debug)]
pub(crate) struct CastTypes;

impl TypePlanner for CastTypes {
    fn plan_type_field(&self, sql: &ast::DataType) -> datafusion::error::Result<Option<FieldRef>> {
        let data_type = column_type(sql, TableKind::Native).map_err(to_datafusion)?;
        Ok(Some(written_type(sql, data_type)))
    }
}
