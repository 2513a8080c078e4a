//! Small results that are built row by row as text, and then given their columns' types.

use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray};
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
cells!(str, String, bool, i8, u8, i64, u64, usize);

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
}

impl Column {
    pub(crate) const fn nullable(self) -> Self {
        Self { nullable: true, ..self }
    }
}

pub(crate) const fn text(name: &'static str) -> Column {
    Column { name, data_type: || DataType::Utf8, nullable: false }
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

pub(crate) fn schema(columns: &[Column]) -> SchemaRef {
    let fields = columns.iter().map(|column| Field::new(column.name, (column.data_type)(), column.nullable));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

pub(crate) fn batch(columns: &[Column], rows: &[Row]) -> Result<RecordBatch> {
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    let arrays = columns.iter().enumerate().map(|(position, column)| {
        let texts: StringArray = rows.iter().map(|row| row.get(position)?.as_deref()).collect();
        cast_with_options(&texts, &(column.data_type)(), &strict)
    });
    let batch =
        arrays.collect::<Result<_, _>>().and_then(|arrays| RecordBatch::try_new(schema(columns), arrays));
    batch.map_err(|error| from_datafusion(error.into()))
}
