//! Small results that are built row by row as text, and then given their columns' types.

use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray, new_null_array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use chrono::{DateTime, Utc};
use skein_api::{Result, UTC, from_datafusion};

pub(crate) type Row = Vec<Option<String>>;

/// A [`Row`] of anything that is a [`Cell`].
macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$($crate::text_rows::Cell::text(&$cell)),*] };
}
pub(crate) use row;

pub(crate) trait Cell {
    fn text(&self) -> Option<String>;
}

macro_rules! cells {
    ($($type:ty),*) => {$(
        impl Cell for $type {
            fn text(&self) -> Option<String> {
                Some(self.to_string())
            }
        }
    )*};
}
cells!(str, String, bool, i8, u8, i16, i32, u32, i64, u64, usize);

impl Cell for DateTime<Utc> {
    fn text(&self) -> Option<String> {
        Some(self.to_rfc3339())
    }
}

impl<T: Cell + ?Sized> Cell for &T {
    fn text(&self) -> Option<String> {
        T::text(self)
    }
}

impl<T: Cell> Cell for Option<T> {
    fn text(&self) -> Option<String> {
        self.as_ref()?.text()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Column {
    name: &'static str,
    data_type: fn() -> DataType,
    nullable: bool,
    /// Its text in every row. Such columns come last, and rows leave them out.
    constant: Option<&'static str>,
}

impl Column {
    pub(crate) const fn nullable(self) -> Self {
        Self { nullable: true, ..self }
    }

    pub(crate) const fn always(self, text: &'static str) -> Self {
        Self { constant: Some(text), ..self }
    }
}

pub(crate) const fn text(name: &'static str) -> Column {
    Column { name, data_type: || DataType::Utf8, nullable: false, constant: None }
}

pub(crate) const fn flag(name: &'static str) -> Column {
    Column { data_type: || DataType::Boolean, ..text(name) }
}

pub(crate) const fn int(name: &'static str) -> Column {
    Column { data_type: || DataType::Int32, ..text(name) }
}

pub(crate) const fn bigint(name: &'static str) -> Column {
    Column { data_type: || DataType::Int64, ..text(name) }
}

pub(crate) const fn time(name: &'static str) -> Column {
    Column { data_type: || DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into())), ..text(name) }
}

/// An array of text, which is NULL in every row.
pub(crate) const fn no_list(name: &'static str) -> Column {
    Column { data_type: || DataType::new_list(DataType::Utf8, true), ..text(name).nullable() }
}

pub(crate) fn schema(columns: &[Column]) -> SchemaRef {
    let fields = columns.iter().map(|column| Field::new(column.name, (column.data_type)(), column.nullable));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

pub(crate) fn batch(columns: &[Column], rows: &[Row]) -> Result<RecordBatch> {
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    let arrays = columns.iter().enumerate().map(|(position, column)| {
        let texts: StringArray =
            rows.iter().map(|row| column.constant.or_else(|| row.get(position)?.as_deref())).collect();
        match (column.data_type)() {
            list @ DataType::List(_) => Ok(new_null_array(&list, rows.len())),
            scalar => cast_with_options(&texts, &scalar, &strict),
        }
    });
    let batch =
        arrays.collect::<Result<_, _>>().and_then(|arrays| RecordBatch::try_new(schema(columns), arrays));
    batch.map_err(|error| from_datafusion(error.into()))
}
