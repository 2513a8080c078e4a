//! Record batches, as a partition's log stores them, read in place.
//!
//! ```text
//! batch   base offset, length, leader epoch, magic, CRC | attributes, ..., count | records
//! record  length | attributes, time delta, offset delta, key, value, headers
//! ```
//!
//! The CRC covers all that follows it. Only the records are compressed.

use bytes::{Buf, TryGetError};
use skein_error::{Error, Result};

use crate::codec::Inflater;
use crate::or_use_librdkafka;
use crate::record::{Record, Timestamp};

const MAGIC: i8 = 2;
const CODEC: i16 = 0b111;
const LOG_APPEND_TIME: i16 = 1 << 3;
const TRANSACTIONAL: i16 = 1 << 4;
const CONTROL: i16 = 1 << 5;
/// What a producer writes if it gives no time.
const NO_TIME: i64 = -1;

pub(crate) struct Batch<'a> {
    base_offset: i64,
    /// The offset after its last. Compaction leaves this as it is, even if no record remains.
    pub(crate) end: i64,
    pub(crate) producer: i64,
    pub(crate) count: u32,
    attributes: i16,
    base_time: i64,
    latest_time: i64,
    crc: u32,
    checksummed: &'a [u8],
    records: &'a [u8],
}

impl<'a> Batch<'a> {
    /// Takes one from the front of `log`. A broker cuts the log at a number of bytes, so what is
    /// left when this gives `None` may be the start of another.
    pub(crate) fn take(log: &mut &'a [u8]) -> Result<Option<Self>> {
        let mut rest = *log;
        let (Ok(base_offset), Ok(length)) = (rest.try_get_i64(), rest.try_get_i32()) else { return Ok(None) };
        let length = usize::try_from(length).map_err(|_| malformed(base_offset))?;
        let Some(mut body) = rest.split_off(..length) else { return Ok(None) };
        *log = rest;
        match body.try_get_i32().and_then(|_leader_epoch| body.try_get_i8()) {
            Ok(MAGIC) => Self::parse(base_offset, body).ok().flatten().ok_or_else(|| malformed(base_offset)),
            Ok(magic @ (0 | 1)) => Err(or_use_librdkafka(Error::unsupported(format!(
                "offset {base_offset} is in message format {magic}, of Kafka before 0.11"
            )))),
            _ => Err(malformed(base_offset)),
        }
        .map(Some)
    }

    /// `None` if a number is out of range.
    fn parse(base_offset: i64, mut rest: &'a [u8]) -> Result<Option<Self>, TryGetError> {
        let (crc, checksummed) = (rest.try_get_u32()?, rest);
        let (attributes, last_delta) = (rest.try_get_i16()?, rest.try_get_i32()?);
        let (base_time, latest_time) = (rest.try_get_i64()?, rest.try_get_i64()?);
        let (producer, _epoch, _sequence) = (rest.try_get_i64()?, rest.try_get_i16()?, rest.try_get_i32()?);
        let count = u32::try_from(rest.try_get_i32()?).ok();
        let end = base_offset.checked_add(i64::from(last_delta) + 1).filter(|_| base_offset >= 0);
        Ok(end.zip(count).map(|(end, count)| Self {
            base_offset,
            end,
            producer,
            count,
            attributes,
            base_time,
            latest_time,
            crc,
            checksummed,
            records: rest,
        }))
    }

    pub(crate) fn verify(&self) -> Result<()> {
        if crc32c::crc32c(self.checksummed) == self.crc {
            return Ok(());
        }
        Err(Error::bad_data(format!("the batch at offset {} failed its CRC32C check", self.base_offset))
            .with_hint(
                "It was damaged on the broker's disk, or on the way. Run the statement again to tell.",
            ))
    }

    pub(crate) fn is_transactional(&self) -> bool {
        self.attributes & TRANSACTIONAL != 0
    }

    /// Whether the broker wrote it, to mark the end of a transaction for instance.
    pub(crate) fn is_control(&self) -> bool {
        self.attributes & CONTROL != 0
    }

    /// Shows `visit` each record, and stops at its first error.
    #[inline]
    pub(crate) fn for_each(
        &self,
        partition: i32,
        inflater: &mut Inflater,
        mut visit: impl FnMut(&LogRecord<'_>) -> Result<()>,
    ) -> Result<()> {
        if self.count == 0 {
            return Ok(());
        }
        let mut rest = inflater.inflate(self.attributes & CODEC, self.records).map_err(|error| {
            error.context(format!("could not decompress the batch at offset {}", self.base_offset))
        })?;
        for _ in 0..self.count {
            visit(&self.take_record(partition, &mut rest).ok_or_else(|| malformed(self.base_offset))?)?;
        }
        if rest.is_empty() { Ok(()) } else { Err(malformed(self.base_offset)) }
    }

    #[inline]
    fn take_record<'r>(&self, partition: i32, rest: &mut &'r [u8]) -> Option<LogRecord<'r>> {
        let (_attributes, mut fields) = take_bytes(rest)??.split_first()?;
        let (time_delta, offset_delta) = (take_integer(&mut fields)?, take_integer(&mut fields)?);
        let is_log_append_time = self.attributes & LOG_APPEND_TIME != 0;
        let milliseconds =
            if is_log_append_time { self.latest_time } else { self.base_time.wrapping_add(time_delta) };
        let offset = self.base_offset.wrapping_add(offset_delta);
        (self.base_offset..self.end).contains(&offset).then_some(LogRecord {
            partition,
            offset,
            timestamp: Timestamp { milliseconds, is_log_append_time },
            key: take_bytes(&mut fields)?,
            value: take_bytes(&mut fields)?,
            headers: fields,
        })
    }
}

#[cold]
fn malformed(offset: i64) -> Error {
    Error::bad_data(format!("the batch at offset {offset} is malformed"))
}

/// A record that lies in the broker's answer, or in the batch that was last decompressed.
pub struct LogRecord<'a> {
    partition: i32,
    offset: i64,
    timestamp: Timestamp,
    key: Option<&'a [u8]>,
    value: Option<&'a [u8]>,
    headers: &'a [u8],
}

impl Record for LogRecord<'_> {
    #[inline]
    fn partition(&self) -> i32 {
        self.partition
    }

    #[inline]
    fn offset(&self) -> i64 {
        self.offset
    }

    #[inline]
    fn timestamp(&self) -> Option<Timestamp> {
        Some(self.timestamp).filter(|time| time.milliseconds != NO_TIME)
    }

    #[inline]
    fn key(&self) -> Option<&[u8]> {
        self.key
    }

    #[inline]
    fn value(&self) -> Option<&[u8]> {
        self.value
    }

    fn headers(&self, mut visit: impl FnMut(&[u8], Option<&[u8]>)) -> Result<()> {
        let mut walk = |mut rest: &[u8]| {
            for _ in 0..u64::try_from(take_integer(&mut rest)?).ok()? {
                visit(take_bytes(&mut rest)??, take_bytes(&mut rest)?);
            }
            rest.is_empty().then_some(())
        };
        walk(self.headers).ok_or_else(|| Error::bad_data("its headers are malformed"))
    }
}

/// A signed integer, in zigzag form and seven bits a byte.
#[inline]
fn take_integer(rest: &mut &[u8]) -> Option<i64> {
    let mut zigzag = 0;
    for position in 0..10 {
        let byte = *rest.split_off_first()?;
        zigzag |= u64::from(byte & 0x7f) << (7 * position);
        if byte < 0x80 {
            return Some((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed());
        }
    }
    None
}

/// Bytes after their length, which is negative for null. The outer `None` means malformed.
#[inline]
fn take_bytes<'a>(rest: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match usize::try_from(take_integer(rest)?) {
        Ok(length) => rest.split_off(..length).map(Some),
        Err(_) => Some(None),
    }
}
