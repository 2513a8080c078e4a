//! Logical types: what a number, a string or some bytes stand for, in whichever format.

use std::fmt;

use arrow::datatypes::{IntervalMonthDayNano, TimeUnit};
use uuid::Uuid;

use super::literal::Clock;
use super::{Numeric, Value};
use crate::fault::{Decoded, Fault};
use crate::shape::Scalar;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Logical {
    /// Days since 1970.
    Date,
    /// Since midnight.
    Time(TimeUnit),
    /// Since 1970. Local or not, it is read without a zone.
    Timestamp(TimeUnit),
    Elapsed(TimeUnit),
    /// Unscaled bytes. `scale` is the writer's, which a column cannot always have.
    Decimal {
        column: Numeric,
        scale: i32,
    },
    /// A record of a scale and unscaled bytes.
    VariableDecimal,
    /// Avro's, which is read as text.
    BigDecimal,
    /// Avro's months, days and milliseconds.
    Duration,
    Uuid,
    IsoDate,
    /// With or without an offset. It is read as the time of day in UTC.
    IsoTime,
    IsoTimestamp {
        zoned: bool,
    },
}

impl Logical {
    /// By its name in Kafka Connect, and the parameters of its schema.
    pub(crate) fn of_connect(name: &str, parameters: &serde_json::Value) -> Option<Self> {
        use TimeUnit::{Microsecond, Millisecond, Nanosecond};
        Some(match name {
            "org.apache.kafka.connect.data.Date" | "io.debezium.time.Date" => Self::Date,
            "org.apache.kafka.connect.data.Time" | "io.debezium.time.Time" => Self::Time(Millisecond),
            "io.debezium.time.MicroTime" => Self::Time(Microsecond),
            "io.debezium.time.NanoTime" => Self::Time(Nanosecond),
            "org.apache.kafka.connect.data.Timestamp" | "io.debezium.time.Timestamp" => {
                Self::Timestamp(Millisecond)
            }
            "io.debezium.time.MicroTimestamp" => Self::Timestamp(Microsecond),
            "io.debezium.time.NanoTimestamp" => Self::Timestamp(Nanosecond),
            "io.debezium.time.MicroDuration" => Self::Elapsed(Microsecond),
            "io.debezium.time.NanoDuration" => Self::Elapsed(Nanosecond),
            "io.debezium.time.IsoDate" => Self::IsoDate,
            "io.debezium.time.IsoTime" | "io.debezium.time.ZonedTime" => Self::IsoTime,
            "io.debezium.time.IsoTimestamp" => Self::IsoTimestamp { zoned: false },
            "io.debezium.time.ZonedTimestamp" => Self::IsoTimestamp { zoned: true },
            "io.debezium.data.Uuid" => Self::Uuid,
            "io.debezium.data.VariableScaleDecimal" => Self::VariableDecimal,
            "org.apache.kafka.connect.data.Decimal" => {
                let number = |name: &str| match parameters.get(name)? {
                    serde_json::Value::String(text) => text.parse::<i32>().ok(),
                    number => number.as_i64()?.try_into().ok(),
                };
                let scale = number("scale")?;
                Self::Decimal {
                    column: Numeric::of_connect(number("connect.decimal.precision"), scale),
                    scale,
                }
            }
            _ => return None,
        })
    }

    pub(crate) fn scalar(self) -> Scalar {
        match self {
            Self::Date | Self::IsoDate => Scalar::Date,
            Self::Time(unit) => Scalar::Time(column_unit(unit)),
            Self::IsoTime => Scalar::Time(TimeUnit::Microsecond),
            Self::Timestamp(unit) => Scalar::Timestamp { unit: column_unit(unit), zoned: false },
            Self::IsoTimestamp { zoned } => Scalar::Timestamp { unit: TimeUnit::Microsecond, zoned },
            Self::Elapsed(_) | Self::Duration => Scalar::Interval,
            Self::Decimal { column, .. } => Scalar::Decimal(column),
            Self::VariableDecimal => Scalar::Decimal(Numeric::VARIABLE),
            Self::BigDecimal => Scalar::Text,
            Self::Uuid => Scalar::Uuid,
        }
    }

    /// Whether messages hold it as an integer.
    pub(crate) fn is_integer(self) -> bool {
        matches!(self, Self::Date | Self::Time(_) | Self::Timestamp(_) | Self::Elapsed(_))
    }

    /// Whether messages hold it as text.
    pub(crate) fn is_text(self) -> bool {
        matches!(self, Self::Uuid | Self::IsoDate | Self::IsoTime | Self::IsoTimestamp { .. })
    }

    #[inline]
    pub(crate) fn read_integer(self, count: i64) -> Decoded<Value<'static>> {
        let factor = |unit| match unit {
            TimeUnit::Second => 1_000_000,
            TimeUnit::Millisecond => 1_000,
            TimeUnit::Microsecond | TimeUnit::Nanosecond => 1,
        };
        match self {
            Self::Date => count.try_into().map(Value::Date).map_err(|_| Fault::new("date out of range")),
            Self::Time(unit) if (0..86_400 * ticks_per_second(unit)).contains(&count) => {
                Ok(Value::Time(count * factor(unit), column_unit(unit)))
            }
            Self::Time(_) => Err(Fault::new("time of day out of range")),
            Self::Timestamp(unit) => match count.checked_mul(factor(unit)) {
                Some(ticks) => Ok(Value::Timestamp { ticks, unit: column_unit(unit), zoned: false }),
                None => Err(Fault::new("timestamp out of range")),
            },
            Self::Elapsed(unit) => {
                let nanoseconds_per_tick = ticks_per_second(TimeUnit::Nanosecond) / ticks_per_second(unit);
                Value::elapsed(i128::from(count) * i128::from(nanoseconds_per_tick))
            }
            _ => Err(self.invalid()),
        }
    }

    pub(crate) fn read_text(self, text: &str) -> Decoded<Value<'static>> {
        const UNIT: TimeUnit = TimeUnit::Microsecond;
        // Many producers write nanoseconds, and a schema's column cannot be declared otherwise.
        let clock = Clock::cutting(UNIT);
        let value = match self {
            Self::Uuid => Uuid::try_parse(text).ok().map(Value::Uuid),
            Self::IsoDate => clock.date(text.strip_suffix('Z').unwrap_or(text)).map(Value::Date),
            Self::IsoTime => clock.time_in_utc(text).map(|ticks| Value::Time(ticks, UNIT)),
            Self::IsoTimestamp { zoned } => {
                clock.timestamp(text).map(|ticks| Value::Timestamp { ticks, unit: UNIT, zoned })
            }
            _ => None,
        };
        value.ok_or_else(|| self.invalid())
    }

    #[cold]
    pub(crate) fn invalid(self) -> Fault {
        match self {
            Self::Uuid => Fault::new("invalid UUID"),
            _ => Fault::new(format!("invalid {self}")),
        }
    }
}

impl Value<'_> {
    /// Whole days are counted apart only beyond the 292 years that an interval's nanoseconds hold.
    pub(crate) fn elapsed(nanoseconds: i128) -> Decoded<Self> {
        const DAY: i128 = 86_400_000_000_000;
        let days = if i64::try_from(nanoseconds).is_ok() { 0 } else { nanoseconds / DAY };
        match (days.try_into(), (nanoseconds - days * DAY).try_into()) {
            (Ok(days), Ok(rest)) => Ok(Self::Interval(IntervalMonthDayNano::new(0, days, rest))),
            _ => Err(Fault::new("duration out of range")),
        }
    }
}

impl fmt::Display for Logical {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Date => f.write_str("date"),
            Self::Time(unit) => write!(f, "time({unit})"),
            Self::Timestamp(unit) => write!(f, "timestamp({unit})"),
            Self::Elapsed(unit) => write!(f, "duration({unit})"),
            Self::Decimal { column, scale } => write!(f, "decimal({}, {scale})", column.precision),
            Self::VariableDecimal => f.write_str("decimal of variable scale"),
            Self::BigDecimal => f.write_str("big-decimal"),
            Self::Duration => f.write_str("duration"),
            Self::Uuid => f.write_str("uuid"),
            Self::IsoDate => f.write_str("ISO 8601 date"),
            Self::IsoTime => f.write_str("ISO 8601 time"),
            Self::IsoTimestamp { .. } => f.write_str("ISO 8601 timestamp"),
        }
    }
}

/// The unit of the column that holds times of this unit.
#[inline]
fn column_unit(unit: TimeUnit) -> TimeUnit {
    unit.max(TimeUnit::Microsecond)
}

#[inline]
pub(crate) fn ticks_per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}
