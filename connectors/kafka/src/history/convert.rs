//! Values of a topic's types from those of its Iceberg table's, and back.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Date32Array, Int32Array, Int64Array, IntervalMonthDayNanoArray,
    ListArray, MapArray, RecordBatch, StringArray, StructArray, Time64MicrosecondArray, new_null_array,
};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{CastOptions, cast_with_options, is_null, nullif};
use arrow::datatypes::{
    DataType, Date32Type, Field, FieldRef, Fields, Int64Type, IntervalMonthDayNano, IntervalMonthDayNanoType,
    Schema, SchemaRef,
};
use chrono::NaiveDate;
use skein_api::{Error, Result};
use skein_records::Symbols;

use crate::metadata::{IS_TOMBSTONE, METADATA};

/// Decodes keys from their bytes.
pub(crate) type DecodeKeys<'a> = &'a dyn Fn(&ArrayRef, &DataType) -> Result<ArrayRef>;

/// The type to convert to is given with the values, and may lack fields of its structs.
#[derive(Debug)]
pub(crate) enum Conversion {
    Null,
    /// Fails for a value that is out of range.
    Cast,
    /// Fails also for one that would lose digits.
    ExactCast,
    CastThrough(DataType),
    /// Bytes to text, in which bad UTF-8 becomes U+FFFD.
    Text,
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
    /// NULL where no field has a value.
    Union(Box<Conversion>),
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

#[derive(Clone, Copy, Debug)]
pub(crate) enum Composite {
    Interval,
    /// These three are Protobuf's well-known types.
    Duration,
    Date,
    TimeOfDay,
}

impl Conversion {
    pub(crate) fn of_member(self, name: &str) -> Self {
        Self::Member(name.to_owned(), Box::new(self))
    }

    pub(crate) fn apply(&self, values: &ArrayRef, to: &DataType, keys: DecodeKeys<'_>) -> Result<ArrayRef> {
        Ok(match (self, to) {
            (Self::Null, _) => new_null_array(to, values.len()),
            (Self::Cast, _) => cast(values, to)?,
            (Self::ExactCast, _) => exact_cast(values, to)?,
            (Self::CastThrough(through), _) => cast(&cast(values, through)?, to)?,
            (Self::Text, _) => {
                let text = bytes(values)?.map(|bytes| bytes.map(String::from_utf8_lossy));
                cast(&(Arc::new(text.collect::<StringArray>()) as _), to)?
            }
            (Self::Uuid, _) => {
                let text = |bytes| uuid::Uuid::from_slice(bytes).map(|uuid| uuid.to_string()).map_err(misfit);
                Arc::new(
                    bytes(values)?.map(|its| its.map(text).transpose()).collect::<Result<StringArray>>()?,
                )
            }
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
                let branches = values.as_struct_opt().ok_or_else(unplanned)?.columns();
                let is_unset = BooleanArray::new(all_null(branches, values.len()), None);
                conversion.apply(&nullif(values, &is_unset).map_err(misfit)?, to, keys)?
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
            (Self::Tombstone(columns), _) => {
                columns.iter().flatten().for_each(|column| used.add(&[column]));
                used.add(&[METADATA, IS_TOMBSTONE]);
            }
            _ => used.is_whole = true,
        }
        Ok(())
    }
}

/// The parts of a struct that are to be read.
#[derive(Default)]
pub(super) struct Used {
    is_whole: bool,
    members: HashMap<String, Used>,
}

impl Used {
    pub(super) fn add(&mut self, path: &[&str]) {
        path.iter().fold(self, |used, name| used.member(name)).is_whole = true;
    }

    fn member(&mut self, name: &str) -> &mut Self {
        self.members.entry(name.to_owned()).or_default()
    }

    pub(super) fn of(&self, schema: &Schema) -> SchemaRef {
        Arc::new(Schema::new(self.among(schema.fields())))
    }

    fn among(&self, fields: &Fields) -> Fields {
        let narrowed = |field: &FieldRef| match (self.members.get(field.name())?, field.data_type()) {
            (used, DataType::Struct(inner)) if !used.is_whole => {
                // Only a field can tell where its struct is NULL.
                let kept = Some(used.among(inner)).filter(|kept| !kept.is_empty());
                let kept = kept.unwrap_or_else(|| inner.iter().take(1).cloned().collect());
                Some(Field::clone(field).with_data_type(DataType::Struct(kept)))
            }
            _ => Some(Field::clone(field)),
        };
        fields.iter().filter_map(narrowed).collect()
    }
}

impl Composite {
    pub(super) const ALL: [Self; 4] = [Self::Interval, Self::Duration, Self::Date, Self::TimeOfDay];

    pub(crate) fn parts(self) -> &'static [&'static str] {
        match self {
            Self::Interval => &["months", "days", "nanoseconds"],
            Self::Duration => &["seconds", "nanos"],
            Self::Date => &["year", "month", "day"],
            Self::TimeOfDay => &["hours", "minutes", "seconds", "nanos"],
        }
    }

    fn compose(self, values: &ArrayRef) -> Result<ArrayRef> {
        let parts =
            self.parts().iter().map(|name| integers(&member(values, name)?)).collect::<Result<Vec<_>>>()?;
        let rows = (0..values.len()).map(|row| {
            let part =
                |at: usize| parts.get(at).filter(|its| its.is_valid(row)).map_or(0, |its| its.value(row));
            values.is_valid(row).then(|| [0, 1, 2, 3].map(part))
        });
        fn each<T, A: FromIterator<Option<T>> + Array + 'static>(
            rows: impl Iterator<Item = Option<[i64; 4]>>,
            value: impl Fn([i64; 4]) -> Option<T>,
        ) -> Result<ArrayRef> {
            let checked =
                |parts| value(parts).ok_or_else(|| Error::bad_data("a date or a time is out of range"));
            Ok(Arc::new(rows.map(|row| row.map(checked).transpose()).collect::<Result<A>>()?))
        }
        match self {
            Self::Interval => each::<_, IntervalMonthDayNanoArray>(rows, |[months, days, nanoseconds, _]| {
                Some(IntervalMonthDayNano::new(months.try_into().ok()?, days.try_into().ok()?, nanoseconds))
            }),
            Self::Duration => each::<_, IntervalMonthDayNanoArray>(rows, |[seconds, nanos, ..]| {
                Some(IntervalMonthDayNano::new(0, 0, seconds.checked_mul(1_000_000_000)?.checked_add(nanos)?))
            }),
            Self::Date => each::<_, Date32Array>(
                rows.map(|row| row.filter(|parts| *parts != [0; 4])),
                |[year, month, day, _]| {
                    let date = NaiveDate::from_ymd_opt(
                        year.try_into().ok()?,
                        month.try_into().ok()?,
                        day.try_into().ok()?,
                    );
                    date.filter(|_| year > 0).map(Date32Type::from_naive_date)
                },
            ),
            Self::TimeOfDay => {
                each::<_, Time64MicrosecondArray>(rows, |parts @ [hours, minutes, seconds, nanos]| {
                    let is_valid = parts
                        .iter()
                        .zip([24, 60, 60, 1_000_000_000])
                        .all(|(part, end)| (0..end).contains(part));
                    is_valid.then(|| ((hours * 60 + minutes) * 60 + seconds) * 1_000_000 + nanos / 1_000)
                })
            }
        }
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
fn member(values: &ArrayRef, name: &str) -> Result<ArrayRef> {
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

fn exact_cast(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let converted = cast(values, to)?;
    if *cast(&converted, values.data_type())? == **values {
        return Ok(converted);
    }
    Err(Error::bad_data(format!("it has a value that the Iceberg table's {to} would round")))
}

fn integers(values: &ArrayRef) -> Result<Int64Array> {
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

fn split_intervals(values: &ArrayRef, fields: &Fields) -> Result<ArrayRef> {
    let intervals = values.as_primitive_opt::<IntervalMonthDayNanoType>().ok_or_else(unplanned)?;
    let (months, days): (Int32Array, Int32Array) =
        (intervals.unary(|its| its.months), intervals.unary(|its| its.days));
    let nanoseconds: Int64Array = intervals.unary(|its| its.nanoseconds);
    let parts: Vec<ArrayRef> = vec![Arc::new(months), Arc::new(days), Arc::new(nanoseconds)];
    Ok(Arc::new(StructArray::try_new(fields.clone(), parts, values.nulls().cloned()).map_err(misfit)?))
}

fn avro_duration(bytes: &[u8]) -> Result<IntervalMonthDayNano> {
    let ([months, days, milliseconds], []) = bytes.as_chunks() else {
        return Err(Error::bad_data("a duration does not have twelve bytes"));
    };
    let [months, days] = [months, days].map(|part| i32::try_from(u32::from_le_bytes(*part)).map_err(misfit));
    Ok(IntervalMonthDayNano::new(months?, days?, i64::from(u32::from_le_bytes(*milliseconds)) * 1_000_000))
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

fn misfit(cause: impl std::fmt::Display) -> Error {
    Error::bad_data(cause.to_string())
}

fn unplanned() -> Error {
    Error::internal("a conversion was given values of another type")
}
