//! Writing a part of a binary message as one JSON value.

use std::io::Write;

use arrow::datatypes::{IntervalMonthDayNano, TimeUnit, i256};
use arrow::temporal_conversions::{
    date32_to_datetime, time64ns_to_time, time64us_to_time, timestamp_ns_to_datetime,
    timestamp_us_to_datetime,
};
use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;

use super::{Put, Value, decimal_text};
use crate::columns::{ItemBudget, MAX_JSON_NESTING, too_deep};
use crate::fault::Decoded;

/// The text is written whether or not it is wanted, so that its limits hold in every query.
#[derive(Default)]
pub(crate) struct JsonText {
    text: Vec<u8>,
    depth: usize,
    /// Of all the texts of one record.
    budget: ItemBudget,
    /// How much of `text` the budget knows of.
    charged: usize,
}

impl JsonText {
    #[inline]
    pub(crate) fn start_record(&mut self) {
        self.budget = ItemBudget::default();
    }

    pub(crate) fn start_value(&mut self) {
        self.text.clear();
        (self.depth, self.charged) = (0, 0);
    }

    pub(crate) fn end_value(&mut self) -> Decoded<&[u8]> {
        self.charge()?;
        Ok(&self.text)
    }

    pub(crate) fn open(&mut self, bracket: u8) -> Decoded {
        if self.depth == MAX_JSON_NESTING {
            return Err(too_deep());
        }
        self.depth += 1;
        self.text.push(bracket);
        Ok(())
    }

    pub(crate) fn close(&mut self, bracket: u8) {
        self.depth -= 1;
        self.text.push(bracket);
    }

    /// Comes before each item of an array.
    pub(crate) fn item(&mut self) -> Decoded {
        if !matches!(self.text.last(), Some(b'[' | b'{')) {
            self.text.push(b',');
        }
        self.charge()
    }

    /// Comes before each value of an object.
    pub(crate) fn key(&mut self, key: Value) -> Decoded {
        self.item()?;
        self.string(key);
        self.text.push(b':');
        Ok(())
    }

    pub(crate) fn mark(&self) -> usize {
        self.text.len()
    }

    /// Removes all since a mark. It still counts against the record, as the work was done.
    pub(crate) fn take_back(&mut self, mark: usize) -> Decoded {
        self.charge()?;
        self.text.truncate(mark);
        self.charged = mark;
        Ok(())
    }

    fn string(&mut self, value: Value) {
        if let Value::Text(text) = value {
            let _infallible = serde_json::to_writer(&mut self.text, &String::from_utf8_lossy(text));
        } else {
            self.text.push(b'"');
            value.spell(&mut self.text);
            self.text.push(b'"');
        }
    }

    fn charge(&mut self) -> Decoded {
        self.budget.spend(self.text.len() - std::mem::replace(&mut self.charged, self.text.len()))
    }
}

impl Put for JsonText {
    fn put(&mut self, value: Value) -> Decoded {
        let is_string = match value {
            Value::Float32(float) => !float.is_finite(),
            Value::Float64(float) => !float.is_finite(),
            Value::Text(_)
            | Value::Uuid(_)
            | Value::Binary(_)
            | Value::Date(_)
            | Value::Time(..)
            | Value::Timestamp { .. }
            | Value::Interval(_) => true,
            _ => false,
        };
        if is_string {
            self.string(value);
        } else {
            value.spell(&mut self.text);
        }
        Ok(())
    }
}

impl Value<'_> {
    /// Appends it with no quotes. A time beyond the calendar's 262,000 years is spelt as its count.
    pub(super) fn spell(self, out: &mut Vec<u8>) {
        let _infallible = match self {
            Self::Null => out.write_all(b"null"),
            Self::Boolean(value) => write!(out, "{value}"),
            Self::Int8(value) => write!(out, "{value}"),
            Self::Int16(value) => write!(out, "{value}"),
            Self::Int32(value) => write!(out, "{value}"),
            Self::Int64(value) => write!(out, "{value}"),
            Self::UInt8(value) => write!(out, "{value}"),
            Self::UInt16(value) => write!(out, "{value}"),
            Self::UInt32(value) => write!(out, "{value}"),
            Self::UInt64(value) => write!(out, "{value}"),
            Self::Float32(value) if value.is_finite() => write!(out, "{value:?}"),
            Self::Float32(value) => return Self::Float64(value.into()).spell(out),
            Self::Float64(f64::INFINITY) => out.write_all(b"Infinity"),
            Self::Float64(f64::NEG_INFINITY) => out.write_all(b"-Infinity"),
            Self::Float64(value) => write!(out, "{value:?}"),
            Self::Decimal128(value, scale) => {
                return Self::Decimal256(i256::from_i128(value), scale).spell(out);
            }
            Self::Decimal256(value, scale) => out.write_all(decimal_text(value, scale.into()).as_bytes()),
            Self::Text(text) => out.write_all(text),
            Self::Uuid(uuid) => write!(out, "{uuid}"),
            Self::Binary(bytes) => write!(out, "{}", Base64Display::new(bytes, &STANDARD)),
            Self::Date(days) => match date32_to_datetime(days) {
                Some(midnight) => write!(out, "{}", midnight.date()),
                None => write!(out, "{days}"),
            },
            Self::Time(ticks, unit) => {
                let to_time = if unit == TimeUnit::Nanosecond { time64ns_to_time } else { time64us_to_time };
                write!(out, "{}", to_time(ticks).unwrap_or_default())
            }
            Self::Timestamp { ticks, unit, zoned } => {
                let to_datetime = if unit == TimeUnit::Nanosecond {
                    timestamp_ns_to_datetime
                } else {
                    timestamp_us_to_datetime
                };
                match to_datetime(ticks) {
                    Some(at) => write!(out, "{}T{}{}", at.date(), at.time(), if zoned { "Z" } else { "" }),
                    None => write!(out, "{ticks}"),
                }
            }
            Self::Interval(IntervalMonthDayNano { months, days, nanoseconds }) => {
                let seconds = decimal_text(nanoseconds.into(), 9);
                write!(out, "P{months}M{days}DT{}S", seconds.trim_end_matches('0').trim_end_matches('.'))
            }
        };
    }
}
