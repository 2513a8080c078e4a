//! What a database says of a table, restated as the SQL that reads each column.

use std::sync::Arc;

use arrow::datatypes::{
    DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, Field, Schema, SchemaRef,
};

use crate::sql::{Dialect, Native};

/// The column as it is.
pub(crate) const BARE: &str = "{}";

#[derive(Clone)]
pub(crate) struct Description {
    /// Qualified and quoted.
    pub(crate) name: String,
    pub(crate) columns: Vec<Column>,
    /// By the database's statistics.
    pub(crate) rows: Option<f64>,
    /// How many pages it has, if a query can ask for a range of them. Otherwise 0.
    pub(crate) pages: u64,
    /// What the database calls it, if a read must check that it was not rewritten.
    pub(crate) id: Option<u32>,
}

impl Description {
    pub(crate) fn schema(&self) -> SchemaRef {
        let field = |column: &Column| Field::new(&column.name, column.data_type.clone(), column.is_nullable);
        Arc::new(Schema::new(Vec::from_iter(self.columns.iter().map(field))))
    }
}

/// In its SQL, `{}` stands for the column and `{name}` for its name as a string.
#[derive(Clone)]
pub(crate) struct Column {
    pub(crate) name: String,
    pub(crate) data_type: DataType,
    /// `UUID` or `JSON`.
    pub(crate) text_form: Option<&'static str>,
    pub(crate) is_nullable: bool,
    /// The value that Skein sees.
    pub(crate) value: String,
    /// A cheaper way to fetch it.
    pub(crate) fetch: Option<&'static str>,
    /// What is fetched is decoded as this, and then cast.
    pub(crate) read_as: DataType,
    pub(crate) rounds: bool,
    /// Whether the database compares `value` as Skein would.
    pub(crate) is_comparable: bool,
    pub(crate) magnitude: f64,
    pub(crate) is_long: bool,
    pub(crate) native: Option<Native>,
}

impl Column {
    /// One that the database and Skein see alike.
    pub(crate) fn plain(name: &str, data_type: DataType) -> Self {
        let family = if data_type.is_integer() || data_type.is_decimal() {
            "number".to_owned()
        } else {
            data_type.to_string()
        };
        Self { native: Some(Native::exact(family)), ..Self::restated(name, data_type, BARE) }
    }

    /// One that they see alike once it is written as `value`.
    pub(crate) fn restated(name: &str, data_type: DataType, value: impl Into<String>) -> Self {
        Self {
            name: name.to_owned(),
            text_form: None,
            is_nullable: true,
            value: value.into(),
            fetch: None,
            read_as: data_type.clone(),
            rounds: false,
            is_comparable: !matches!(data_type, DataType::Decimal256(..)),
            magnitude: capacity(&data_type),
            is_long: false,
            native: None,
            data_type,
        }
    }

    /// One that can only be fetched, and tested for NULL.
    pub(crate) fn opaque(name: &str, data_type: DataType, value: impl Into<String>) -> Self {
        Self { is_comparable: false, ..Self::restated(name, data_type, value) }
    }

    /// The same column under a declared name and type.
    pub(crate) fn declared_as(&self, field: &Field, dialect: &dyn Dialect) -> Self {
        let (from, to) = (&self.data_type, field.data_type());
        let as_text = || Self::opaque(&self.name, DataType::Utf8, dialect.text_of());
        let rounded = |read_as| Self { read_as, rounds: true, is_comparable: false, ..self.clone() };
        let column = match (scale(from), scale(to)) {
            _ if from == to || from.is_string() && to.is_string() => self.clone(),
            _ if let Some(stored) = dialect.stored_type(from, to) => {
                Self { rounds: true, ..Self::opaque(&self.name, stored, BARE) }
            }
            _ if to.is_string() || from.is_decimal() && to.is_floating() => as_text(),
            (Some(own), Some(declared)) if own <= declared && from.is_integer() => self.clone(),
            (Some(own), Some(declared)) if own <= declared && to.is_decimal() => {
                Self { read_as: to.clone(), ..self.clone() }
            }
            (Some(0), Some(0)) => self.clone(),
            (Some(_), Some(declared)) => rounded(DataType::Decimal128(DECIMAL128_MAX_PRECISION, declared)),
            // Arrow rounds a float on its way to a decimal, and cuts it short on its way to an integer.
            (None, Some(_)) if from.is_floating() => rounded(DataType::Float64),
            _ => Self { is_comparable: false, ..self.clone() },
        };
        Self { data_type: to.clone(), ..column }
    }
}

/// How many digits an exact number has after the point.
pub(crate) fn scale(data_type: &DataType) -> Option<i8> {
    match data_type {
        DataType::Decimal128(_, scale) | DataType::Decimal256(_, scale) => Some(*scale),
        _ => data_type.is_integer().then_some(0),
    }
}

/// No value of the type is further from zero.
pub(crate) fn capacity(data_type: &DataType) -> f64 {
    let bits = data_type.primitive_width().map_or(0, |bytes| 8 * bytes as i32);
    match *data_type {
        DataType::Decimal128(precision, scale) => 10_f64.powi(i32::from(precision) - i32::from(scale)),
        _ if data_type.is_integer() => 2_f64.powi(bits - i32::from(data_type.is_signed_integer())),
        _ => f64::INFINITY,
    }
}

/// The type that holds every `DECIMAL(precision, scale)`, if there is one. PostgreSQL allows a scale
/// that is negative or beyond the precision.
pub(crate) fn decimal(precision: i32, scale: i32) -> Option<DataType> {
    let precision = u8::try_from(precision.checked_sub(scale.min(0))?.max(scale).max(1)).ok()?;
    let scale = i8::try_from(scale.max(0)).ok()?;
    if precision <= DECIMAL128_MAX_PRECISION {
        return Some(DataType::Decimal128(precision, scale));
    }
    (precision <= DECIMAL256_MAX_PRECISION).then_some(DataType::Decimal256(precision, scale))
}
