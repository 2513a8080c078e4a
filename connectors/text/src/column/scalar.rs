//! A builder for each type that has no parts.

use std::str::FromStr;
use std::sync::Arc;

use arrow::array::{
    ArrayBuilder, ArrayRef, BinaryBuilder, BooleanBuilder, NullBuilder, PrimitiveBuilder, StringBuilder,
    StringViewBuilder,
};
use arrow::datatypes::*;

use crate::value::{self, Calendar, Spelling, Unfit, interval, number, time};

pub(super) trait Scalar {
    fn push(&mut self, text: &str, spelling: Spelling) -> Result<(), Unfit>;
    fn push_null(&mut self);
    fn finish(&mut self) -> ArrayRef;
}

/// `None` for a type that cannot be read.
pub(super) fn builder(data_type: &DataType, calendar: &Arc<Calendar>) -> Option<Box<dyn Scalar>> {
    use TimeUnit::*;
    let calendar = Arc::clone(calendar);
    Some(match *data_type {
        DataType::Null => of(NullBuilder::new(), NullBuilder::append_null, |_, _, _| Err(Unfit::Malformed)),
        DataType::Boolean => of(BooleanBuilder::new(), BooleanBuilder::append_null, |builder, text, _| {
            value::boolean(text).map(|value| builder.append_value(value))
        }),
        DataType::Utf8 => {
            of(StringBuilder::with_capacity(0, 0), StringBuilder::append_null, |builder, text, _| {
                builder.append_value(text);
                Ok(())
            })
        }
        DataType::Utf8View => {
            of(StringViewBuilder::with_capacity(0), StringViewBuilder::append_null, |builder, text, _| {
                builder.append_value(text);
                Ok(())
            })
        }
        DataType::Binary => {
            of(BinaryBuilder::with_capacity(0, 0), BinaryBuilder::append_null, |builder, text, _| {
                match text.strip_prefix("\\x") {
                    Some(digits) => builder.append_value(value::hex(digits)?),
                    None => builder.append_value(text),
                }
                Ok(())
            })
        }
        DataType::Int8 => integer::<Int8Type>(),
        DataType::Int16 => integer::<Int16Type>(),
        DataType::Int32 => integer::<Int32Type>(),
        DataType::Int64 => integer::<Int64Type>(),
        DataType::UInt8 => integer::<UInt8Type>(),
        DataType::UInt16 => integer::<UInt16Type>(),
        DataType::UInt32 => integer::<UInt32Type>(),
        DataType::UInt64 => integer::<UInt64Type>(),
        DataType::Float32 => float::<Float32Type>(),
        DataType::Float64 => float::<Float64Type>(),
        DataType::Decimal128(precision, scale) => decimal::<Decimal128Type>(precision, scale),
        DataType::Decimal256(precision, scale) => decimal::<Decimal256Type>(precision, scale),
        DataType::Date32 => {
            primitive::<Date32Type>(data_type, move |text, spelling| calendar.date(text, spelling.order))
        }
        DataType::Time64(Microsecond) => {
            primitive::<Time64MicrosecondType>(data_type, |text, _| time::time_of_day(text, Microsecond))
        }
        DataType::Time64(Nanosecond) => {
            primitive::<Time64NanosecondType>(data_type, |text, _| time::time_of_day(text, Nanosecond))
        }
        DataType::Timestamp(Second, _) => timestamp::<TimestampSecondType>(data_type, calendar),
        DataType::Timestamp(Millisecond, _) => timestamp::<TimestampMillisecondType>(data_type, calendar),
        DataType::Timestamp(Microsecond, _) => timestamp::<TimestampMicrosecondType>(data_type, calendar),
        DataType::Timestamp(Nanosecond, _) => timestamp::<TimestampNanosecondType>(data_type, calendar),
        DataType::Interval(IntervalUnit::MonthDayNano) => {
            primitive::<IntervalMonthDayNanoType>(data_type, |text, _| interval::interval(text))
        }
        _ => return None,
    })
}

fn integer<T: ArrowPrimitiveType<Native: FromStr + TryFrom<i128>>>() -> Box<dyn Scalar> {
    primitive::<T>(&T::DATA_TYPE, |text, spelling| number::integer(text, spelling.separator))
}

fn float<T: ArrowPrimitiveType<Native: FromStr + Into<f64>>>() -> Box<dyn Scalar> {
    primitive::<T>(&T::DATA_TYPE, |text, spelling| number::float(text, spelling.separator))
}

fn decimal<T: DecimalType>(precision: u8, scale: i8) -> Box<dyn Scalar> {
    primitive::<T>(&T::TYPE_CONSTRUCTOR(precision, scale), move |text, spelling| {
        number::decimal(text, spelling.separator, precision, scale)
    })
}

fn timestamp<T: ArrowTimestampType>(data_type: &DataType, calendar: Arc<Calendar>) -> Box<dyn Scalar> {
    let is_instant = matches!(data_type, DataType::Timestamp(_, Some(_)));
    primitive::<T>(data_type, move |text, spelling| {
        calendar.timestamp(text, spelling.order, T::UNIT, is_instant)
    })
}

fn primitive<T: ArrowPrimitiveType>(
    data_type: &DataType,
    parse: impl Fn(&str, Spelling) -> Result<T::Native, Unfit> + 'static,
) -> Box<dyn Scalar> {
    let builder = PrimitiveBuilder::<T>::with_capacity(0).with_data_type(data_type.clone());
    of(builder, PrimitiveBuilder::append_null, move |builder, text, spelling| {
        parse(text, spelling).map(|value| builder.append_value(value))
    })
}

/// Arrow's builders share no trait for appending, so each brings its own two functions.
fn of<B: ArrayBuilder>(
    builder: B,
    push_null: fn(&mut B),
    push: impl Fn(&mut B, &str, Spelling) -> Result<(), Unfit> + 'static,
) -> Box<dyn Scalar> {
    Box::new(Appender { builder, push_null, push })
}

struct Appender<B, F> {
    builder: B,
    push_null: fn(&mut B),
    push: F,
}

impl<B: ArrayBuilder, F: Fn(&mut B, &str, Spelling) -> Result<(), Unfit>> Scalar for Appender<B, F> {
    fn push(&mut self, text: &str, spelling: Spelling) -> Result<(), Unfit> {
        (self.push)(&mut self.builder, text, spelling)
    }

    fn push_null(&mut self) {
        (self.push_null)(&mut self.builder);
    }

    fn finish(&mut self) -> ArrayRef {
        self.builder.finish()
    }
}
