//! The walk through a fetched log, on logs written here. Real producers' are read end to end.

#![cfg(test)]

use std::io::Write;

use bytes::{BufMut, Bytes};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use skein_batches::answers::{self, Challenge, FETCH_VERSIONS, Fetched, Handshake};
use skein_batches::{Aborted, Inflater, Record, Stretch};
use skein_error::{ErrorKind, Result};
use skein_proto::kafka::OffsetRange;

const NO_END: i64 = i64::MAX;
const LOG_APPEND_TIME: i16 = 8;
const TRANSACTIONAL: i16 = 16;
const CONTROL: i16 = 32;
const LATEST_TIME: i64 = 777;
const LIMIT: usize = 1 << 16;
/// Where a batch has its CRC, and where what that covers begins.
const CRC: std::ops::Range<usize> = 17..21;

type Nullable = Option<Vec<u8>>;

#[derive(Clone, Debug, Default, PartialEq)]
struct Row {
    offset: i64,
    time: Option<i64>,
    key: Nullable,
    value: Nullable,
    headers: Vec<(Vec<u8>, Nullable)>,
}

#[derive(Clone, Copy, Debug, Default)]
enum Codec {
    #[default]
    None,
    Gzip,
    Snappy,
    Xerial,
    Lz4,
    Zstd,
}

const CODECS: [Codec; 6] = [Codec::None, Codec::Gzip, Codec::Snappy, Codec::Xerial, Codec::Lz4, Codec::Zstd];

impl Codec {
    fn pack(self, plain: &[u8]) -> (i16, Vec<u8>) {
        let snappy = |block: &[u8]| snap::raw::Encoder::new().compress_vec(block).unwrap();
        match self {
            Self::None => (0, plain.to_vec()),
            Self::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
                encoder.write_all(plain).unwrap();
                (1, encoder.finish().unwrap())
            }
            Self::Snappy => (2, snappy(plain)),
            Self::Xerial => {
                let mut packed = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01".to_vec();
                for block in plain.chunks(50).map(snappy) {
                    packed.put_u32(block.len() as u32);
                    packed.extend(block);
                }
                (2, packed)
            }
            Self::Lz4 => {
                let mut encoder = lz4_flex::frame::FrameEncoder::new(Vec::new());
                encoder.write_all(plain).unwrap();
                (3, encoder.finish().unwrap())
            }
            Self::Zstd => (4, zstd::encode_all(plain, 1).unwrap()),
        }
    }
}

#[derive(Clone, Debug, Default)]
struct Written {
    start: i64,
    end: i64,
    flags: i16,
    producer: i64,
    codec: Codec,
    rows: Vec<Row>,
}

impl Written {
    fn of(offsets: std::ops::Range<i64>, flags: i16, producer: i64) -> Self {
        let rows = offsets.clone().map(|offset| Row { offset, ..Row::default() }).collect();
        Self { start: offsets.start, end: offsets.end, flags, producer, rows, ..Self::default() }
    }

    fn marker(offset: i64, producer: i64, commits: bool) -> Self {
        let rows = vec![Row { offset, key: Some(vec![0, 0, 0, commits.into()]), ..Row::default() }];
        Self { rows, ..Self::of(offset..offset + 1, TRANSACTIONAL | CONTROL, producer) }
    }

    fn encode(&self) -> Vec<u8> {
        let mut records = Vec::new();
        for row in &self.rows {
            let mut record = vec![0];
            put_integer(&mut record, row.time.unwrap_or(-1) - 100);
            put_integer(&mut record, row.offset - self.start);
            put_bytes(&mut record, row.key.as_deref());
            put_bytes(&mut record, row.value.as_deref());
            put_integer(&mut record, row.headers.len() as i64);
            for (name, value) in &row.headers {
                put_bytes(&mut record, Some(name));
                put_bytes(&mut record, value.as_deref());
            }
            put_bytes(&mut records, Some(&record));
        }
        let ((codec, packed), mut batch) = (self.codec.pack(&records), Vec::new());
        batch.put_i64(self.start);
        batch.put_i32(49 + packed.len() as i32);
        batch.put_slice(&[0, 0, 0, 0, 2, 0, 0, 0, 0]);
        batch.put_i16(self.flags | codec);
        batch.put_i32((self.end - self.start - 1) as i32);
        [100, LATEST_TIME, self.producer].into_iter().for_each(|number| batch.put_i64(number));
        batch.put_bytes(0, 6);
        batch.put_i32(self.rows.len() as i32);
        batch.extend(packed);
        sealed(batch)
    }
}

fn sealed(mut batch: Vec<u8>) -> Vec<u8> {
    let crc = crc32c::crc32c(&batch[CRC.end..]);
    batch[CRC].copy_from_slice(&crc.to_be_bytes());
    batch
}

fn put_integer(out: &mut Vec<u8>, number: i64) {
    prost::encoding::encode_varint(((number << 1) ^ (number >> 63)) as u64, out);
}

fn put_bytes(out: &mut Vec<u8>, bytes: Option<&[u8]>) {
    put_integer(out, bytes.map_or(-1, |bytes| bytes.len() as i64));
    out.extend(bytes.unwrap_or_default());
}

fn log(batches: &[Written]) -> Vec<u8> {
    batches.iter().flat_map(Written::encode).collect()
}

/// The rows, and where the next fetch would start.
fn read(log: Vec<u8>, start: i64, end: i64, aborted: &[Aborted]) -> Result<(Vec<Row>, i64)> {
    let mut stretch =
        Stretch::survey(OffsetRange { partition: 0, start, end }, log.into(), aborted.to_vec())?;
    let (mut rows, mut inflater) = (Vec::new(), Inflater::with_limit(LIMIT));
    while !stretch.is_read() {
        stretch.read_batch(
            &mut inflater,
            |error, _| error,
            |record| {
                let (mut headers, owned) = (Vec::new(), |bytes: Option<&[u8]>| bytes.map(<[u8]>::to_vec));
                record.headers(|name, value| headers.push((name.to_vec(), owned(value))))?;
                let (offset, time) = (record.offset(), record.timestamp().map(|time| time.milliseconds));
                rows.push(Row {
                    offset,
                    time,
                    key: owned(record.key()),
                    value: owned(record.value()),
                    headers,
                });
                Ok(())
            },
        )?;
    }
    Ok((rows, stretch.end))
}

/// Consecutive batches, from which compaction has taken any of the records.
fn batches() -> impl Strategy<Value = Vec<Written>> {
    let nullable = || option::of(vec(any::<u8>(), 0..150));
    let headers = vec((vec(0..2_u8, 0..2), nullable()), 0..3);
    let row = (option::of(0..1_i64 << 50), nullable(), nullable(), headers);
    vec((0..3_i64, 0..CODECS.len(), vec(option::of(row), 1..5)), 1..5).prop_map(|batches| {
        let mut end = 0;
        let written = |(gap, codec, rows): (i64, usize, Vec<Option<_>>)| {
            let start = end + gap;
            end = start + rows.len() as i64;
            let rows = (start..).zip(rows).filter_map(|(offset, row)| {
                row.map(|(time, key, value, headers)| Row { offset, time, key, value, headers })
            });
            Written { start, end, codec: CODECS[codec], rows: rows.collect(), ..Written::default() }
        };
        batches.into_iter().map(written).collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_log_cut_anywhere_gives_the_wanted_rows_of_its_whole_batches(
        batches in batches(), start in 0..12_i64, span in 1..20_i64, cut in 0..400_usize,
    ) {
        let (mut bytes, end) = (log(&batches), start + span);
        bytes.truncate(bytes.len().saturating_sub(cut));
        let whole = (0..=batches.len()).rfind(|&count| log(&batches[..count]).len() <= bytes.len()).unwrap();
        let rows = batches[..whole].iter().flat_map(|batch| batch.rows.clone());

        let (found, next) = read(bytes, start, end, &[]).unwrap();

        prop_assert_eq!(found, rows.filter(|row| (start..end).contains(&row.offset)).collect::<Vec<_>>());
        prop_assert_eq!(next.min(end), batches[..whole].last().map_or(0, |last| last.end).clamp(start, end));
    }

    #[test]
    fn damage_fails_the_crc_and_never_panics_if_that_is_mended(
        batches in batches(), place in any::<prop::sample::Index>(), flip in 1..=255_u8,
    ) {
        let mut batch = batches[0].encode();
        let place = place.index(batch.len());
        batch[place] ^= flip;

        let outcome = read(batch.clone(), 0, NO_END, &[]);

        // A batch that claims to end before the range is fetched again, and not read.
        prop_assert!(place < CRC.start || !outcome.is_ok_and(|(_, next)| next > 0));
        read(sealed(batch), 0, NO_END, &[]).ok();
    }

    #[test]
    fn garbage_never_panics(bytes in vec(prop_oneof![Just(0), Just(1), Just(255), any::<u8>()], 0..200)) {
        read(bytes.clone(), 0, NO_END, &[]).ok();
        (0..8).for_each(|codec| drop(Inflater::with_limit(LIMIT).inflate(codec, &bytes)));
        let body = Bytes::from(bytes);
        FETCH_VERSIONS.for_each(|version| drop(Fetched::parse(body.clone(), version)));
        drop((answers::versions(body.clone()), Handshake::parse(body.clone()), Challenge::parse(body, 1)));
    }
}

#[test]
fn only_the_aborted_transactions_of_interleaved_producers_are_dropped() {
    let batches = [
        Written::of(0..2, TRANSACTIONAL, 1),
        Written::of(2..3, TRANSACTIONAL, 2),
        Written::of(3..4, 0, -1),
        Written::of(4..5, TRANSACTIONAL, 1),
        Written::marker(5, 1, false),
        Written::of(6..7, TRANSACTIONAL, 1),
        Written::marker(7, 2, true),
        Written::marker(8, 1, true),
        Written::of(9..10, TRANSACTIONAL, 2),
        Written::of(10..11, TRANSACTIONAL, 1),
    ];
    let aborted =
        [(10, 1), (0, 1), (9, 2)].map(|(first_offset, producer)| Aborted { first_offset, producer });
    let offsets = |from: usize| {
        let (rows, next) = read(log(&batches[from..]), batches[from].start, 11, &aborted).unwrap();
        assert_eq!(next, 11);
        rows.iter().map(|row| row.offset).collect::<Vec<_>>()
    };
    assert_eq!(offsets(0), [2, 3, 6]);
    assert_eq!(offsets(3), [6], "the fetch starts inside a transaction");
}

#[test]
fn the_brokers_time_replaces_the_producers() {
    let (rows, _) = read(Written::of(0..2, LOG_APPEND_TIME, -1).encode(), 0, 2, &[]).unwrap();
    assert_eq!(rows.iter().map(|row| row.time).collect::<Vec<_>>(), [Some(LATEST_TIME); 2]);
}

#[test]
fn an_old_message_format_is_refused_by_name_unless_it_lies_past_the_range() {
    let mut old = Written::of(1..2, 0, -1).encode();
    old[16] = 1;
    let log = [Written::of(0..1, 0, -1).encode(), old].concat();

    let error = read(log.clone(), 0, 2, &[]).unwrap_err();

    assert_eq!(error.message(), "offset 1 is in message format 1, of Kafka before 0.11");
    assert!(error.hint().unwrap().contains("record_reader = 'librdkafka'"));
    assert_eq!(read(log, 0, 1, &[]).unwrap().0.len(), 1);
}

#[test]
fn no_codec_decompresses_past_the_limit() {
    for codec in &CODECS[1..] {
        let inflate = |size| {
            let (number, packed) = codec.pack(&vec![7; size]);
            Inflater::with_limit(LIMIT)
                .inflate(number, &packed)
                .map(<[u8]>::len)
                .map_err(|error| error.kind())
        };
        assert_eq!(
            (inflate(LIMIT), inflate(LIMIT + 1)),
            (Ok(LIMIT), Err(ErrorKind::LimitExceeded)),
            "{codec:?}"
        );
    }
}
