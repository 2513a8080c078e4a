//! From inlined values, in the columns that the table had then, to arrays of those that it has now.

use std::fmt::Display;
use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, MapArray, StructArray, new_empty_array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, FieldRef, Fields};
use datafusion::common::ScalarValue;
use skein_api::{Error, Result};

use crate::schema::Column;
use crate::text::{self, Datum};

/// One array for each of `wanted`, from values that have one part for each of `stored`.
pub(super) fn members(
    wanted: &[(&Column, &FieldRef)],
    stored: &[Column],
    values: &[&Datum],
) -> Result<Vec<ArrayRef>> {
    let member = |&(column, field): &(&Column, &FieldRef)| match stored
        .iter()
        .enumerate()
        .find(|(_, old)| old.id == column.id)
    {
        Some((position, old)) => {
            let values = values.iter().map(|value| parts(value).get(position).unwrap_or(&Datum::Null));
            array(column, field.data_type(), old, &Vec::from_iter(values))
        }
        None => {
            let default = column.default.as_ref().unwrap_or(&ScalarValue::Null);
            cast(&default.to_array_of_size(values.len()).map_err(unfit)?, field.data_type())
        }
    };
    wanted.iter().map(member).collect()
}

/// `wanted` is the type of `column`, less any fields that are not read.
fn array(column: &Column, wanted: &DataType, stored: &Column, values: &[&Datum]) -> Result<ArrayRef> {
    let children = column.children_in(wanted);
    let nulls = || Some(NullBuffer::from_iter(values.iter().map(|value| **value != Datum::Null)));
    let offsets = || OffsetBuffer::from_lengths(values.iter().map(|value| parts(value).len()));
    let items = || Vec::from_iter(values.iter().flat_map(|value| parts(value)));
    let structs = |values: &[&Datum], nulls| {
        let fields = Fields::from_iter(children.iter().map(|(_, field)| Arc::clone(field)));
        let columns = members(&children, &stored.children, values)?;
        StructArray::try_new_with_length(fields, columns, nulls, values.len()).map_err(unfit)
    };
    Ok(match (wanted, children.as_slice(), stored.children.as_slice()) {
        (DataType::Struct(_), ..) => Arc::new(structs(values, nulls())?),
        (DataType::List(_), &[(element, field)], [old]) => {
            let elements = array(element, field.data_type(), old, &items())?;
            Arc::new(ListArray::try_new(Arc::clone(field), offsets(), elements, nulls()).map_err(unfit)?)
        }
        (DataType::Map(entry, is_sorted), ..) => {
            let entries = structs(&items(), None)?;
            Arc::new(
                MapArray::try_new(Arc::clone(entry), offsets(), entries, nulls(), *is_sorted)
                    .map_err(unfit)?,
            )
        }
        _ if values.is_empty() => new_empty_array(wanted),
        _ => {
            let scalars = values.iter().map(|value| scalar(value, stored)).collect::<Result<Vec<_>>>()?;
            cast(&ScalarValue::iter_to_array(scalars).map_err(unfit)?, wanted)?
        }
    })
}

fn parts(value: &Datum) -> &[Datum] {
    if let Datum::Parts(parts) = value { parts } else { &[] }
}

fn scalar(value: &Datum, column: &Column) -> Result<ScalarValue> {
    match value {
        Datum::Null => ScalarValue::try_new_null(column.data_type()).map_err(unfit),
        Datum::Text(text) => text::value(text, column),
        Datum::Bytes(bytes) => Ok(ScalarValue::Binary(Some(bytes.clone()))),
        Datum::Parts(_) => Err(unfit(format_args!("Column {:?} was once nested.", column.field.name()))),
    }
}

fn cast(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    // Arrow's "safe" cast is the one that turns a value that does not fit into NULL.
    cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() }).map_err(unfit)
}

pub(super) fn unfit(cause: impl Display) -> Error {
    Error::bad_data("an inlined row does not fit the columns of its table").with_detail(cause)
}
