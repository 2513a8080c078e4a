//! Reading brokers' answers, in the versions that have no tagged fields.
//!
//! `kafka-protocol` writes the requests. Its decoders reserve room for as many items as an answer
//! claims to have, so that one wrong count could end the process.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use bytes::{Buf, Bytes, TryGetError};
use kafka_protocol::ResponseError;

use crate::stretch::Aborted;

/// Version 4 brought transactions, and 10 zstd. From 11 on, a follower may answer in its leader's place.
pub const FETCH_VERSIONS: RangeInclusive<i16> = 4..=10;
pub const AUTHENTICATE_VERSIONS: RangeInclusive<i16> = 0..=1;

/// An answer can only be malformed by ending too soon.
type Parsed<T> = Result<T, TryGetError>;

/// The versions that a broker knows of each request, by its key. From ApiVersions 0.
pub fn versions(mut body: Bytes) -> Parsed<BTreeMap<i16, RangeInclusive<i16>>> {
    let _error = error(&mut body)?;
    let entry = |body: &mut Bytes| Ok((body.try_get_i16()?, body.try_get_i16()?..=body.try_get_i16()?));
    Ok(array(&mut body, entry)?.into_iter().collect())
}

pub struct Handshake {
    pub error: Option<ResponseError>,
    pub mechanisms: Vec<String>,
}

impl Handshake {
    pub fn parse(mut body: Bytes) -> Parsed<Self> {
        Ok(Self { error: error(&mut body)?, mechanisms: array(&mut body, text)? })
    }
}

pub struct Challenge {
    pub error: Option<ResponseError>,
    pub reason: String,
    pub message: Bytes,
    /// How long the login lasts, if not for ever.
    pub lifetime: Option<Duration>,
}

impl Challenge {
    pub fn parse(mut body: Bytes, version: i16) -> Parsed<Self> {
        let (error, reason, message) = (error(&mut body)?, text(&mut body)?, bytes(&mut body)?);
        let lifetime = if version >= 1 { milliseconds(body.try_get_i64()?) } else { None };
        Ok(Self { error, reason, message, lifetime })
    }
}

pub struct Fetched {
    /// How long a quota forbids the next request.
    pub throttle: Option<Duration>,
    pub error: Option<ResponseError>,
    pub partitions: Vec<FetchedPartition>,
}

pub struct FetchedPartition {
    pub partition: i32,
    pub error: Option<ResponseError>,
    /// Where the committed records end.
    pub last_stable_offset: i64,
    pub aborted: Vec<Aborted>,
    pub log: Bytes,
}

impl Fetched {
    /// For a request that named one topic.
    pub fn parse(mut body: Bytes, version: i16) -> Parsed<Self> {
        let throttle = milliseconds(body.try_get_i32()?.into());
        let (error, _session) =
            if version >= 7 { (error(&mut body)?, body.try_get_i32()?) } else { (None, 0) };
        let topics = array(&mut body, |body| {
            let _name = text(body)?;
            array(body, |body| FetchedPartition::parse(body, version))
        })?;
        Ok(Self { throttle, error, partitions: topics.into_iter().flatten().collect() })
    }
}

impl FetchedPartition {
    fn parse(body: &mut Bytes, version: i16) -> Parsed<Self> {
        let (partition, error) = (body.try_get_i32()?, error(body)?);
        let (high_watermark, last_stable_offset) = (body.try_get_i64()?, body.try_get_i64()?);
        if version >= 5 {
            let _log_start = body.try_get_i64()?;
        }
        let aborted = array(body, |body| {
            Ok(Aborted { producer: body.try_get_i64()?, first_offset: body.try_get_i64()? })
        })?;
        // A broker without transactions may leave it out.
        let last_stable_offset = if last_stable_offset < 0 { high_watermark } else { last_stable_offset };
        Ok(Self { partition, error, last_stable_offset, aborted, log: bytes(body)? })
    }
}

fn error(body: &mut Bytes) -> Parsed<Option<ResponseError>> {
    body.try_get_i16().map(ResponseError::try_from_code)
}

fn milliseconds(count: i64) -> Option<Duration> {
    (count > 0).then(|| Duration::from_millis(count.unsigned_abs()))
}

/// Here and below, a negative length is null, and is read as empty.
fn array<T>(body: &mut Bytes, mut item: impl FnMut(&mut Bytes) -> Parsed<T>) -> Parsed<Vec<T>> {
    let mut items = Vec::new();
    for _ in 0..body.try_get_i32()? {
        items.push(item(body)?);
    }
    Ok(items)
}

fn text(body: &mut Bytes) -> Parsed<String> {
    let length = body.try_get_i16()?;
    Ok(String::from_utf8_lossy(&split(body, length.into())?).into_owned())
}

fn bytes(body: &mut Bytes) -> Parsed<Bytes> {
    let length = body.try_get_i32()?;
    split(body, length)
}

fn split(body: &mut Bytes, length: i32) -> Parsed<Bytes> {
    let (requested, available) = (usize::try_from(length).unwrap_or(0), body.len());
    if requested <= available {
        Ok(body.split_to(requested))
    } else {
        Err(TryGetError { requested, available })
    }
}
