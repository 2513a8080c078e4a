//! The narrowest type that holds some values and loses nothing that they say.

use std::net::Ipv4Addr;

use arrow::datatypes::{DataType, TimeUnit};

use super::calendar::{Calendar, Moment, starts_as_iso};
use super::date::Order;
use super::number::{self, Digits, Separator, respell};
use super::{is_any_of, time};

/// Within the numbers, and within the moments, a later kind holds an earlier.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    #[default]
    Unknown,
    Boolean,
    Integer,
    /// An integer that a double might round.
    Long,
    /// An integer beyond 64 bits.
    Wide,
    Float,
    /// Nan and Infinity are also names, so they are numbers only among numbers.
    NonFinite,
    Date,
    Timestamp,
    Instant,
    Time,
    Text,
}

impl Kind {
    fn or(self, other: Self) -> Self {
        use Kind::*;
        match (self.min(other), self.max(other)) {
            (narrow, wide) if narrow == wide => wide,
            (Unknown, wide)
            | (Integer | Long, wide @ (Long | Wide))
            | (Date | Timestamp, wide @ (Timestamp | Instant)) => wide,
            (Integer | Float, Float | NonFinite) => Float,
            _ => Text,
        }
    }

    fn of_number(plain: &str) -> Self {
        let Some(Digits { whole, fraction, exponent, .. }) = Digits::parse(plain) else {
            return Self::Text;
        };
        let is_code = whole.len() > 1 && whole.starts_with('0');
        let is_phone_number = plain.starts_with('+') && whole.len() >= 7 && fraction.is_none();
        match (fraction, exponent) {
            _ if is_code || is_phone_number => Self::Text,
            (None, None) => match plain.parse::<i64>() {
                Ok(value) if value.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS => Self::Integer,
                Ok(_) => Self::Long,
                Err(_) if whole.len() <= 38 => Self::Wide,
                Err(_) => Self::Text,
            },
            _ if whole.len() <= 16 && number::float::<f64>(plain, Separator::Point).is_ok() => Self::Float,
            _ => Self::Text,
        }
    }

    fn of_moment(moment: Moment) -> Self {
        match moment {
            Moment { offset: Some(_), .. } => Self::Instant,
            Moment { time: Some(_), .. } => Self::Timestamp,
            _ => Self::Date,
        }
    }
}

/// The kind of the values so far, under each decimal separator.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Guess {
    as_point: Kind,
    as_comma: Kind,
}

impl Guess {
    pub(crate) const TEXT: Self = Self::either_way(Kind::Text);

    const fn either_way(kind: Kind) -> Self {
        Self { as_point: kind, as_comma: kind }
    }

    /// Of `true`, `false` or a number.
    pub(crate) fn of_json_literal(text: &str) -> Self {
        Self::either_way(match text {
            "true" | "false" => Kind::Boolean,
            _ if number::is_non_finite(text) => Kind::Float,
            _ => Kind::of_number(text),
        })
    }

    pub(crate) fn or(self, other: Self) -> Self {
        Self { as_point: self.as_point.or(other.as_point), as_comma: self.as_comma.or(other.as_comma) }
    }

    /// With its decimal separator chosen, as each file does for itself.
    pub(crate) fn settled(self) -> Self {
        Self::either_way(if self.as_point == Kind::Text { self.as_comma } else { self.as_point })
    }

    pub(crate) fn data_type(self) -> DataType {
        match self.settled().as_point {
            Kind::Boolean => DataType::Boolean,
            Kind::Integer | Kind::Long => DataType::Int64,
            Kind::Wide => DataType::Decimal128(38, 0),
            Kind::Float => DataType::Float64,
            Kind::Date => DataType::Date32,
            Kind::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
            Kind::Instant => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Kind::Time => DataType::Time64(TimeUnit::Microsecond),
            Kind::Unknown | Kind::NonFinite | Kind::Text => DataType::Utf8,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Guesser<'a> {
    pub(crate) calendar: &'a Calendar,
    pub(crate) decimal_separator: Option<char>,
}

impl Guesser<'_> {
    /// An ambiguous value counts as what it looks like, so that decoding it asks for an option.
    pub(crate) fn of_cell(self, text: &str) -> Guess {
        let text = text.trim();
        if text.is_empty() {
            return Guess::default();
        }
        if let Some(moment) = self.calendar.formatted(text) {
            return Guess::either_way(Kind::of_moment(moment));
        }
        let number = |usual| {
            respell(text, self.decimal_separator.unwrap_or(usual)).map(|plain| Kind::of_number(&plain))
        };
        match (number('.'), number(',')) {
            (None, None) => Guess::either_way(self.of_other(text)),
            _ if text.parse::<Ipv4Addr>().is_ok() => Guess::TEXT,
            (as_point, as_comma) => {
                Guess { as_point: as_point.unwrap_or(Kind::Text), as_comma: as_comma.unwrap_or(Kind::Text) }
            }
        }
    }

    /// JSON has its own numbers and booleans, so a string that looks like one is meant as text.
    pub(crate) fn of_json_string(self, text: &str) -> Guess {
        Guess::either_way(match self.calendar.formatted(text) {
            Some(moment) => Kind::of_moment(moment),
            None if starts_as_iso(text) => {
                self.calendar.moment(text, None).map_or(Kind::Text, Kind::of_moment)
            }
            None if number::is_non_finite(text) => Kind::NonFinite,
            None => Kind::Text,
        })
    }

    fn of_other(self, text: &str) -> Kind {
        if is_any_of(text, &["true", "false"]) {
            Kind::Boolean
        } else if number::is_non_finite(text) {
            Kind::NonFinite
        } else if time::time_of_day(text, TimeUnit::Microsecond).is_ok() {
            // 1:23 is as likely a score or a duration.
            if text.len() > "1:23".len() { Kind::Time } else { Kind::Text }
        } else if text.bytes().take_while(|byte| matches!(byte, b'0'..=b'9' | b'+')).count() > 4
            || text.starts_with('-')
        {
            // 12345-01-02 is more likely a part number than a date.
            Kind::Text
        } else {
            let read = |order| self.calendar.moment(text, Some(order));
            read(Order::DayFirst).or_else(|_| read(Order::MonthFirst)).map_or(Kind::Text, Kind::of_moment)
        }
    }
}
