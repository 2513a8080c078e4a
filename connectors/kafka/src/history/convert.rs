//! Values of a topic's types from those of its Iceberg table's, and back.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int64Array, IntervalMonthDayNanoArray, ListArray, MapArray,
    RecordBatch, StringArray, StructArray, new_null_array,
};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::zip::zip;
use arrow::compute::{CastOptions, cast_with_options, is_null, nullif};
use arrow::datatypes::{DataType, FieldRef, Int64Type};
use skein_api::{Error, Result};
use skein_records::Symbols;
use uuid::Uuid;

use super::composite::{Composite, avro_duration, split_intervals};
use super::used::Used;
use crate::metadata::{IS_TOMBSTONE, METADATA};

/// Decodes keys from their bytes.
pub(crate) type DecodeKeys<'a> = &'a dyn Fn(&ArrayRef, &DataType) -> Result<ArrayRef>;

/// The type to convert to is given with the values, and may lack fields of its structs.
#[derive(Debug)]
pub(crate) enum Conversion {
    Null,
    /// Fails for a value that is out of range.
    Cast,
    CastThrough(Vec<DataType>),
    /// Bytes to text, in which bad UTF-8 becomes U+FFFD.
    Text,
    /// Sixteen bytes, or any spelling of them, to their canonical text.
    Uuid,
    Symbol(Symbols),
    /// A struct of numbers to the one value that they stand for.
    Compose(Composite),
    /// An interval to the struct of [`Composite::Interval`].
    SplitInterval,
    AvroDuration,
    Key,
    /// Of the struct's field of this name.
    Member(String, Box<Conversion>),
    /// Each field, by name, from the whole of a struct.
    Struct(HashMap<String, Conversion>),
    /// A struct that is NULL where none of its fields has a value.
    Union(Box<Conversion>),
    /// The first of the two that is not NULL.
    Either(Box<[Conversion; 2]>),
    Items(Box<Conversion>),
    Entries(Box<[Conversion; 2]>),
    /// A NULL list becomes an empty one.
    OrEmpty(Box<Conversion>),
    /// From a whole row: whether these columns are all NULL, unless the row itself says. With no
    /// columns to judge by, false.
    Tombstone(Option<Vec<String>>),
    /// Fails only a statement that uses it.
    Refused(Error),
}

impl Conversion {
    pub(crate) fn of_member(self, name: &str) -> Self {
        Self::Member(name.to_owned(), Box::new(self))
    }

    pub(crate) fn apply(&self, values: &ArrayRef, to: &DataType, keys: DecodeKeys<'_>) -> Result<ArrayRef> {
        Ok(match (self, to) {
            (Self::Null, _) => new_null_array(to, values.len()),
            (Self::Cast, _) => cast(values, to)?,
            (Self::CastThrough(types), _) => {
                types.iter().chain([to]).try_fold(Arc::clone(values), |values, next| cast(&values, next))?
            }
            (Self::Text, _) => {
                let text = bytes(values)?.map(|bytes| bytes.map(String::from_utf8_lossy));
                cast(&(Arc::new(text.collect::<StringArray>()) as _), to)?
            }
            (Self::Uuid, _) => Arc::new(uuids(values)?),
            (Self::Symbol(symbols), _) => Arc::new(symbol_names(symbols, &integers(values)?)?),
            (Self::Compose(composite), _) => cast(&composite.compose(values)?, to)?,
            (Self::SplitInterval, DataType::Struct(fields)) => split_intervals(values, fields)?,
            (Self::AvroDuration, _) => {
                let intervals = bytes(values)?.map(|its| its.map(avro_duration).transpose());
                Arc::new(intervals.collect::<Result<IntervalMonthDayNanoArray>>()?)
            }
            (Self::Key, _) => keys(&cast(values, &DataType::Binary)?, to)?,
            (Self::Member(name, conversion), _) => conversion.apply(&member(values, name)?, to, keys)?,
            (Self::Struct(members), DataType::Struct(fields)) => {
                let column = |field: &FieldRef| {
                    let converted = members.get(field.name()).ok_or_else(unplanned)?.apply(
                        values,
                        field.data_type(),
                        keys,
                    );
                    converted
                        .map_err(|error| error.context(format!("could not convert field {:?}", field.name())))
                };
                let (columns, nulls) =
                    (fields.iter().map(column).collect::<Result<_>>()?, values.nulls().cloned());
                Arc::new(
                    StructArray::try_new_with_length(fields.clone(), columns, nulls, values.len())
                        .map_err(misfit)?,
                )
            }
            (Self::Union(conversion), _) => {
                let branches = match values.as_struct_opt() {
                    Some(stored) => stored.columns(),
                    None => std::slice::from_ref(values),
                };
                let is_unset = BooleanArray::new(all_null(branches, values.len()), None);
                conversion.apply(&nullif(values, &is_unset).map_err(misfit)?, to, keys)?
            }
            (Self::Either(both), _) => {
                let (first, second) = (both[0].apply(values, to, keys)?, both[1].apply(values, to, keys)?);
                zip(&is_null(&first).map_err(misfit)?, &second, &first).map_err(misfit)?
            }
            (Self::Items(conversion), DataType::List(item)) => {
                let (_, offsets, items, nulls) =
                    values.as_list_opt::<i32>().ok_or_else(unplanned)?.clone().into_parts();
                let items = conversion.apply(&items, item.data_type(), keys)?;
                Arc::new(ListArray::try_new(Arc::clone(item), offsets, items, nulls).map_err(misfit)?)
            }
            (Self::Entries(conversions), DataType::Map(entry, is_sorted)) => {
                let (_, offsets, entries, nulls, _) =
                    values.as_map_opt().ok_or_else(unplanned)?.clone().into_parts();
                let fields = pair(to).ok_or_else(unplanned)?;
                let parts = conversions.iter().zip(entries.columns()).zip(fields);
                let parts =
                    parts.map(|((conversion, part), field)| conversion.apply(part, field.data_type(), keys));
                let entries =
                    StructArray::try_new(fields.to_vec().into(), parts.collect::<Result<_>>()?, None);
                let map = MapArray::try_new(
                    Arc::clone(entry),
                    offsets,
                    entries.map_err(misfit)?,
                    nulls,
                    *is_sorted,
                );
                Arc::new(map.map_err(misfit)?)
            }
            (Self::OrEmpty(conversion), _) => or_empty(&conversion.apply(values, to, keys)?)?,
            (Self::Tombstone(columns), _) => Arc::new(tombstones(values, columns.as_deref())?),
            (Self::Refused(error), _) => return Err(error.clone()),
            _ => return Err(unplanned()),
        })
    }

    /// Whether it, or any within it, is of some kind.
    pub(super) fn has(&self, is_it: fn(&Self) -> bool) -> bool {
        is_it(self)
            || match self {
                Self::Member(_, inner) | Self::Union(inner) | Self::Items(inner) | Self::OrEmpty(inner) => {
                    inner.has(is_it)
                }
                Self::Entries(both) | Self::Either(both) => both.iter().any(|inner| inner.has(is_it)),
                Self::Struct(members) => members.values().any(|inner| inner.has(is_it)),
                _ => false,
            }
    }

    /// Notes what must be read to convert to `to`.
    pub(super) fn note_use(&self, to: &DataType, used: &mut Used) -> Result<()> {
        match (self, to) {
            (Self::Null, _) => {}
            (Self::Refused(error), _) => return Err(error.clone()),
            (Self::Member(name, conversion), _) => conversion.note_use(to, used.member(name))?,
            (Self::Struct(members), DataType::Struct(fields)) => {
                for field in fields {
                    members.get(field.name()).ok_or_else(unplanned)?.note_use(field.data_type(), used)?;
                }
            }
            (Self::Either(both), _) => both.iter().try_for_each(|its| its.note_use(to, used))?,
            (Self::Tombstone(columns), _) => {
                columns.iter().flatten().for_each(|column| used.add(&[column]));
                used.add(&[METADATA, IS_TOMBSTONE]);
            }
            _ => used.add(&[]),
        }
        Ok(())
    }
}

pub(crate) fn as_struct(batch: RecordBatch) -> Result<ArrayRef> {
    let (schema, columns, rows) = batch.into_parts();
    Ok(Arc::new(
        StructArray::try_new_with_length(schema.fields().clone(), columns, None, rows).map_err(misfit)?,
    ))
}

/// Which rows have no value in any of the columns.
pub(crate) fn all_null<'a>(columns: impl IntoIterator<Item = &'a ArrayRef>, rows: usize) -> BooleanBuffer {
    columns.into_iter().fold(BooleanBuffer::new_set(rows), |so_far, column| match column.logical_nulls() {
        Some(nulls) => &so_far & &!nulls.inner(),
        None => BooleanBuffer::new_unset(rows),
    })
}

/// The key and the value of a map.
pub(crate) fn pair(map: &DataType) -> Option<&[FieldRef; 2]> {
    let DataType::Map(entry, _) = map else { return None };
    let DataType::Struct(parts) = entry.data_type() else { return None };
    parts[..].try_into().ok()
}

/// NULL wherever its struct is.
pub(super) fn member(values: &ArrayRef, name: &str) -> Result<ArrayRef> {
    let member = values.as_struct_opt().and_then(|its| its.column_by_name(name)).ok_or_else(unplanned)?;
    if values.null_count() == 0 || member.data_type().is_null() {
        return Ok(Arc::clone(member));
    }
    is_null(values).and_then(|is_null| nullif(member, &is_null)).map_err(misfit)
}

fn cast(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    // Arrow's "safe" cast is the one that turns a value that does not fit into NULL.
    cast_with_options(values, to, &CastOptions { safe: false, ..CastOptions::default() }).map_err(misfit)
}

fn uuids(values: &ArrayRef) -> Result<StringArray> {
    let parse = if values.data_type().is_string() { Uuid::try_parse_ascii } else { Uuid::from_slice };
    let canonical = |bytes| parse(bytes).map(|uuid| uuid.to_string()).map_err(misfit);
    bytes(&cast(values, &DataType::Binary)?)?.map(|its| its.map(canonical).transpose()).collect()
}

pub(super) fn integers(values: &ArrayRef) -> Result<Int64Array> {
    Ok(cast(values, &DataType::Int64)?.as_primitive::<Int64Type>().clone())
}

fn bytes(values: &ArrayRef) -> Result<impl Iterator<Item = Option<&[u8]>>> {
    Ok(values.as_binary_opt::<i32>().ok_or_else(unplanned)?.iter())
}

fn symbol_names(symbols: &Symbols, numbers: &Int64Array) -> Result<StringArray> {
    let name = |number| {
        symbols.name(number).ok_or_else(|| {
            Error::bad_data(format!("the table's schemas give no one name to symbol {number} of an enum"))
                .with_hint("If the enum has gained symbols, run REFRESH.")
        })
    };
    numbers.iter().map(|number| number.map(name).transpose()).collect()
}

fn or_empty(lists: &ArrayRef) -> Result<ArrayRef> {
    // Parquet gives a NULL list no items.
    let (item, offsets, items, _) = lists.as_list_opt::<i32>().ok_or_else(unplanned)?.clone().into_parts();
    Ok(Arc::new(ListArray::try_new(item, offsets, items, None).map_err(misfit)?))
}

fn tombstones(rows: &ArrayRef, columns: Option<&[String]>) -> Result<BooleanArray> {
    let judged = match columns {
        Some(names) => {
            all_null(&names.iter().map(|name| member(rows, name)).collect::<Result<Vec<_>>>()?, rows.len())
        }
        None => BooleanBuffer::new_unset(rows.len()),
    };
    let metadata = member(rows, METADATA)?;
    let stated = metadata.as_struct_opt().and_then(|its| its.column_by_name(IS_TOMBSTONE)?.as_boolean_opt());
    Ok(match stated {
        Some(stated) => stated.iter().zip(&judged).map(|(stated, judged)| stated.or(Some(judged))).collect(),
        None => BooleanArray::new(judged, None),
    })
}

pub(super) fn misfit(cause: impl std::fmt::Display) -> Error {
    Error::bad_data(cause.to_string())
}

pub(super) fn unplanned() -> Error {
    Error::internal("a conversion was given values of another type")
}
