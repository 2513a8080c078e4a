//! Messages that stand for something simpler: Google's well-known types, and Connect's decimals.
//!
//! Each is known by its name and its fields, since a schema may define any name as it likes.

use arrow::datatypes::{Date32Type, TimeUnit};
use chrono::{NaiveDate, NaiveTime, Timelike};
use prost_reflect::{FieldDescriptor, Kind, MapKey, MessageDescriptor};

use super::compile::FIELD_META;
use crate::fault::{Decoded, Fault};
use crate::shape::Scalar;
use crate::value::{Numeric, Value};

const MICROSECOND: TimeUnit = TimeUnit::Microsecond;

#[derive(Clone, Copy)]
pub(super) enum Known {
    /// Stands for its only field.
    Wrapper,
    Timestamp,
    Duration,
    Date,
    TimeOfDay,
    /// Its unscaled bytes and its scale are the first and the last of its fields, in either order.
    Decimal(Numeric),
}

/// How a message is written as JSON.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum JsonForm {
    Object,
    /// `Struct` and `ListValue` are their only field.
    OnlyField,
    /// `Value` is whichever field it has, the first of which means null.
    SetField,
}

impl Known {
    pub(super) const MAX_FIELDS: usize = 4;

    /// `field` is the one that has this type, if any.
    pub(super) fn of(message: &MessageDescriptor, field: Option<&FieldDescriptor>) -> Option<Self> {
        let has = |fields: &[Kind]| has_single_fields(message, fields);
        let is_wrapper = |name: &str| {
            let only = message.get_field(1).map(|field| field.kind());
            name.starts_with("google.protobuf.")
                && name.ends_with("Value")
                && only.is_some_and(|kind| !matches!(kind, Kind::Message(_) | Kind::Enum(_)) && has(&[kind]))
        };
        Some(match message.full_name() {
            "google.protobuf.Timestamp" if has(&[Kind::Int64, Kind::Int32]) => Self::Timestamp,
            "google.protobuf.Duration" if has(&[Kind::Int64, Kind::Int32]) => Self::Duration,
            "google.type.Date" if has(&[const { Kind::Int32 }; 3]) => Self::Date,
            "google.type.TimeOfDay" if has(&[const { Kind::Int32 }; 4]) => Self::TimeOfDay,
            "confluent.type.Decimal" if has(&[Kind::Bytes, Kind::Uint32, Kind::Int32]) => {
                Self::Decimal(field.and_then(declared_numeric).unwrap_or(Numeric::VARIABLE))
            }
            // Connect's converter defines Debezium's record anew, within each message that has one.
            _ if message.name() == "VariableScaleDecimal" && has(&[Kind::Int32, Kind::Bytes]) => {
                Self::Decimal(Numeric::VARIABLE)
            }
            name if is_wrapper(name) => Self::Wrapper,
            _ => return None,
        })
    }

    /// `None` for a wrapper, whose field decides.
    pub(super) fn scalar(self) -> Option<Scalar> {
        Some(match self {
            Self::Wrapper => return None,
            Self::Timestamp => Scalar::Timestamp { unit: MICROSECOND, zoned: false },
            Self::Duration => Scalar::Interval,
            Self::Date => Scalar::Date,
            Self::TimeOfDay => Scalar::Time(MICROSECOND),
            Self::Decimal(numeric) => Scalar::Decimal(numeric),
        })
    }

    /// From the values of its fields, in order.
    pub(super) fn value<'a>(self, fields: &[Value<'a>]) -> Decoded<Value<'a>> {
        use Value::{Binary, Int32, Int64};
        let value = match (self, fields) {
            (Self::Wrapper, &[only]) => Some(only),
            (Self::Timestamp, &[Int64(seconds), Int32(nanos @ 0..1_000_000_000)]) => {
                let ticks =
                    seconds.checked_mul(1_000_000).and_then(|ticks| ticks.checked_add((nanos / 1000).into()));
                ticks.map(|ticks| Value::Timestamp { ticks, unit: MICROSECOND, zoned: false })
            }
            (Self::Duration, &[Int64(seconds), Int32(nanos)]) => {
                return Value::elapsed(i128::from(seconds) * 1_000_000_000 + i128::from(nanos));
            }
            (Self::Date, &[Int32(0), Int32(0), Int32(0)]) => Some(Value::Null),
            (Self::Date, &[Int32(year @ 1..), Int32(month), Int32(day)]) => {
                let date = NaiveDate::from_ymd_opt(year, month.cast_unsigned(), day.cast_unsigned());
                date.map(|date| Value::Date(Date32Type::from_naive_date(date)))
            }
            (
                Self::TimeOfDay,
                &[Int32(hours), Int32(minutes), Int32(seconds), Int32(nanos @ 0..1_000_000_000)],
            ) => {
                let [hours, minutes, seconds] = [hours, minutes, seconds].map(i32::cast_unsigned);
                NaiveTime::from_hms_opt(hours, minutes, seconds).map(|time| {
                    let whole = i64::from(time.num_seconds_from_midnight()) * 1_000_000;
                    Value::Time(whole + i64::from(nanos / 1000), MICROSECOND)
                })
            }
            (
                Self::Decimal(numeric),
                &([Binary(bytes), .., Int32(scale)] | [Int32(scale), Binary(bytes)]),
            ) => {
                return numeric.read(bytes, scale);
            }
            _ => None,
        };
        value.ok_or_else(|| Fault::new(format!("invalid {}", self.scalar().unwrap_or(Scalar::Null))))
    }
}

impl JsonForm {
    pub(super) fn of(message: &MessageDescriptor) -> Self {
        let fields: Vec<_> = message.fields().collect();
        // Each way back to a `Value` must open a bracket, or the limit on nesting would not hold.
        let is_collection = |kind: Kind| {
            let name = kind.as_message().map(|message| message.full_name().to_owned());
            name.is_none_or(|name| name == "google.protobuf.Struct" || name == "google.protobuf.ListValue")
        };
        match (message.full_name(), &fields[..]) {
            ("google.protobuf.Struct" | "google.protobuf.ListValue", [only])
                if only.is_list() || only.is_map() =>
            {
                Self::OnlyField
            }
            ("google.protobuf.Value", [_, ..])
                if fields
                    .iter()
                    .all(|field| field.containing_oneof().is_some() && is_collection(field.kind())) =>
            {
                Self::SetField
            }
            _ => Self::Object,
        }
    }
}

/// Whether its fields, as declared, are of these types and are numbered from one.
fn has_single_fields(message: &MessageDescriptor, kinds: &[Kind]) -> bool {
    let declared = &message.descriptor_proto().field;
    declared.len() == kinds.len()
        && declared.iter().zip(kinds).zip(1_u32..).all(|((declared, kind), number)| {
            let field = message.get_field(number).filter(|field| field.name() == declared.name());
            field.is_some_and(|field| field.kind() == *kind && !field.is_list())
        })
}

/// From the parameters that Connect's converter puts in the field's options.
fn declared_numeric(field: &FieldDescriptor) -> Option<Numeric> {
    let options = field.options();
    let (_, meta) = options.extensions().find(|(set, _)| set.full_name() == FIELD_META)?;
    let parameters = meta.as_message()?.get_field_by_name("params")?;
    let number =
        |name: &str| parameters.as_map()?.get(&MapKey::String(name.to_owned()))?.as_str()?.parse().ok();
    Some(Numeric::of_connect(number("precision"), number("scale")?))
}
