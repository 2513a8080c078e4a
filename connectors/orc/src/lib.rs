//! ORC files, to Arrow and back. [`OrcFile`] reads and [`OrcEncoder`] writes; neither does its own I/O.
//!
//! | ORC | Arrow | Written |
//! |---|---|---|
//! | `boolean`, `tinyint` to `bigint`, `float`, `double` | `Boolean`, `Int8` to `Int64`, `Float32`, `Float64` | Yes |
//! | `string`, `binary`, `date`, `decimal` | `Utf8`, `Binary`, `Date32`, `Decimal128` | Yes |
//! | `timestamp` | `Timestamp` with no zone: what the writer's clock showed | Yes |
//! | `timestamp with local time zone` | `Timestamp` in UTC | Yes, from any zone |
//! | `array`, `map`, `struct` | `List`, `Map`, `Struct` | Yes |
//! | `char`, `varchar` | `Utf8`, padded as stored | No |
//! | Hive 0.11's `decimal`, which has no precision | `Decimal128(38, 10)` | No |
//! | `uniontype` | `Struct` of `field0`, `field1` and so on, at most one of them set | No |
//!
//! An ORC timestamp has nanoseconds in any year, and no Arrow unit has both. Our own files record their
//! unit. Others are read in nanoseconds, or in microseconds if their statistics need the range. A value
//! that its column's type cannot hold exactly is an error.
//!
//! `orc-rust` supplies the LZO and LZ4 codecs, but its column decoders are not used. They take a damaged
//! PRESENT stream to mean no NULLs, allocate whatever a list's length claims, drop decimal digits, and
//! misread the negative fractions of a second that Arrow's C++ writer stores.

mod proto;
mod read;
mod write;

pub use read::{Fetch, OrcFile};
pub use write::{Compression, OrcEncoder};

/// The first bytes of a file, and the last field of its postscript.
const MAGIC: &str = "ORC";

/// The start of 2015 in Unix seconds. Timestamps count from that time on the writer's clock.
const ORC_EPOCH: i64 = 1_420_070_400;

const NANOS_PER_SECOND: i64 = 1_000_000_000;
const NANOS_PER_MILLI: i64 = 1_000_000;

/// The type attribute in which we record a timestamp column's unit, and its two values.
const UNIT_ATTRIBUTE: &str = "skein.timestamp.unit";
const MICROSECONDS: &str = "microsecond";
const NANOSECONDS: &str = "nanosecond";
