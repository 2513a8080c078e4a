//! Arrow's builders for the types that a database's values are decoded as.

mod calendar;
mod decimal;

use std::sync::Arc;

use arrow::array::{
    ArrayBuilder, ArrayRef, AsArray, BinaryBuilder, BooleanBuilder, Date32Builder, Float64Builder,
    Int64Builder, IntervalMonthDayNanoBuilder, ListArray, NullBufferBuilder, StringArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, FieldRef, Float64Type};
use skein_api::{Error, Result};

pub(crate) use self::calendar::{MICROS_IN_DAY, days, parse_time, parse_timestamp};
pub(crate) use self::decimal::Decimals;

/// Why a value cannot be read. It never quotes the value, whose row may be hidden from the user.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Fault {
    /// Completes "The value ...".
    Unfit(&'static str),
    /// More digits after the point than this.
    TooFine(i8),
    Damaged,
}

pub(crate) const OUT_OF_RANGE: Fault = Fault::Unfit("is out of range");
pub(crate) const INFINITE: Fault = Fault::Unfit("is infinite");

impl Fault {
    pub(crate) fn in_column(self, name: &str) -> Error {
        let error = Error::bad_data(format!("could not read a value of column {name:?}"));
        let as_text = "To read it, declare the column as TEXT in an external table.";
        match self {
            Self::Unfit(cause) => error.with_detail(format_args!("The value {cause}.")).with_hint(as_text),
            Self::TooFine(scale) => error
                .with_detail(format_args!("The value has more than {scale} digits after the point."))
                .with_hint(
                    "For a numeric that declares no scale, raise the option numeric_scale. Or declare the \
                     column in an external table: as a DECIMAL to round it, or as TEXT.",
                ),
            Self::Damaged => error.with_detail("The database sent what is not a value of its type."),
        }
    }
}

pub(crate) enum Values {
    Boolean(BooleanBuilder),
    Integer(Int64Builder),
    Float(Float64Builder),
    Decimal(Decimals),
    /// Checked for UTF-8 a batch at a time.
    Text(BinaryBuilder),
    Bytes(BinaryBuilder),
    Date(Date32Builder),
    /// In microseconds.
    Time(Int64Builder),
    /// In the unit of its type, which only SQLite has as nanoseconds.
    Timestamp(Int64Builder, DataType),
    Interval(IntervalMonthDayNanoBuilder),
    List {
        lengths: Vec<usize>,
        nulls: NullBufferBuilder,
        items: Box<Values>,
    },
}

impl Values {
    fn new(data_type: &DataType, rounds: bool) -> Result<Self> {
        use DataType as T;
        Ok(match data_type {
            T::Boolean => Self::Boolean(BooleanBuilder::new()),
            _ if data_type.is_signed_integer() => Self::Integer(Int64Builder::new()),
            _ if data_type.is_integer() => Self::Decimal(Decimals::new(20, 0, rounds)),
            T::Decimal128(precision, scale) | T::Decimal256(precision, scale) => {
                Self::Decimal(Decimals::new(*precision, *scale, rounds))
            }
            T::Float64 => Self::Float(Float64Builder::new()),
            _ if data_type.is_string() => Self::Text(BinaryBuilder::new()),
            T::Binary | T::BinaryView | T::LargeBinary => Self::Bytes(BinaryBuilder::new()),
            T::Date32 => Self::Date(Date32Builder::new()),
            T::Time64(_) => Self::Time(Int64Builder::new()),
            T::Timestamp(..) => Self::Timestamp(Int64Builder::new(), data_type.clone()),
            T::Interval(_) => Self::Interval(IntervalMonthDayNanoBuilder::new()),
            T::List(item) => {
                let items = Box::new(Self::new(item.data_type(), rounds)?);
                Self::List { lengths: Vec::new(), nulls: NullBufferBuilder::new(0), items }
            }
            _ => return Err(Error::internal(format!("no database's values are decoded as {data_type}"))),
        })
    }

    pub(crate) fn push_null(&mut self) {
        match self {
            Self::Boolean(values) => values.append_null(),
            Self::Integer(values) | Self::Time(values) | Self::Timestamp(values, _) => values.append_null(),
            Self::Float(values) => values.append_null(),
            Self::Decimal(values) => values.push_null(),
            Self::Text(values) | Self::Bytes(values) => values.append_null(),
            Self::Date(values) => values.append_null(),
            Self::Interval(values) => values.append_null(),
            Self::List { lengths, nulls, .. } => {
                lengths.push(0);
                nulls.append_null();
            }
        }
    }

    fn finish(&mut self) -> Result<ArrayRef, Fault> {
        let time = DataType::Time64(arrow::datatypes::TimeUnit::Microsecond);
        Ok(match self {
            Self::Boolean(values) => ArrayBuilder::finish(values),
            Self::Integer(values) => ArrayBuilder::finish(values),
            Self::Float(values) => ArrayBuilder::finish(values),
            Self::Decimal(values) => values.finish(),
            Self::Text(values) => {
                let text = StringArray::try_from_binary(values.finish());
                Arc::new(text.map_err(|_| Fault::Unfit("is not valid UTF-8"))?)
            }
            Self::Bytes(values) => ArrayBuilder::finish(values),
            Self::Date(values) => ArrayBuilder::finish(values),
            Self::Time(values) => convert(&ArrayBuilder::finish(values), &time)?,
            Self::Timestamp(values, data_type) => convert(&ArrayBuilder::finish(values), data_type)?,
            Self::Interval(values) => ArrayBuilder::finish(values),
            Self::List { lengths, nulls, items } => {
                let (items, offsets) = (items.finish()?, OffsetBuffer::from_lengths(lengths.drain(..)));
                let item = Arc::new(Field::new_list_field(items.data_type().clone(), true));
                Arc::new(
                    ListArray::try_new(item, offsets, items, nulls.finish()).map_err(|_| Fault::Damaged)?,
                )
            }
        })
    }
}

fn convert(values: &ArrayRef, to: &DataType) -> Result<ArrayRef, Fault> {
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    cast_with_options(values, to, &strict).map_err(|_| Fault::Unfit("does not fit the column's type"))
}

/// One column of a scan.
pub(crate) struct Decoder {
    pub(crate) values: Values,
    field: FieldRef,
    rounds: bool,
    is_computed: bool,
}

impl Decoder {
    pub(crate) fn new(field: &FieldRef, read_as: &DataType, rounds: bool, is_computed: bool) -> Result<Self> {
        Ok(Self { values: Values::new(read_as, rounds)?, field: Arc::clone(field), rounds, is_computed })
    }

    pub(crate) fn name(&self) -> &str {
        self.field.name()
    }

    pub(crate) fn push(&mut self, decode: impl FnOnce(&mut Values) -> Result<(), Fault>) -> Result<()> {
        decode(&mut self.values).map_err(|fault| self.error(fault))
    }

    pub(crate) fn finish(&mut self) -> Result<ArrayRef> {
        self.take().map_err(|fault| self.error(fault))
    }

    fn error(&self, fault: Fault) -> Error {
        match fault {
            // No stored value is at fault: this is the overflow that Skein's own arithmetic would meet.
            Fault::Unfit(_) if self.is_computed && self.field.data_type().is_numeric() => {
                Error::invalid("value out of range")
                    .with_hint("Cast the operands to a wider type, such as DOUBLE.")
            }
            _ => fault.in_column(self.name()),
        }
    }

    fn take(&mut self) -> Result<ArrayRef, Fault> {
        let (mut values, to) = (self.values.finish()?, self.field.data_type());
        if let Some(floats) =
            values.as_primitive_opt::<Float64Type>().filter(|_| self.rounds && to.is_integer())
        {
            values = Arc::new(floats.unary::<_, Float64Type>(f64::round));
        }
        if values.null_count() > 0 && !self.field.is_nullable() {
            return Err(Fault::Unfit("is NULL, and the column is NOT NULL"));
        }
        convert(&values, to)
    }
}
