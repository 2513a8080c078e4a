//! A Kafka broker's answers, and the record batches in them.

use bytes::Bytes;
use skein_batches::answers::{self, Challenge, FETCH_VERSIONS, Fetched, FetchedPartition, Handshake};
use skein_batches::{Inflater, Record, Stretch};
use skein_error::Result;
use skein_proto::kafka::OffsetRange;

use crate::accepted;

/// Where a batch has its length and its CRC, which covers all that follows it.
const LENGTH: std::ops::Range<usize> = 8..12;
const CRC: std::ops::Range<usize> = 17..21;
const LARGEST_BATCH: usize = 1 << 20;

pub fn batches(input: &[u8]) {
    let body = Bytes::copy_from_slice(input);
    drop((
        answers::versions(body.clone()),
        Handshake::parse(body.clone()),
        Challenge::parse(body.clone(), 1),
    ));
    for version in [FETCH_VERSIONS.start(), FETCH_VERSIONS.end()] {
        for partition in Fetched::parse(body.clone(), *version).into_iter().flat_map(|its| its.partitions) {
            accepted(read(partition));
        }
    }
}

fn read(answer: FetchedPartition) -> Result<()> {
    let range = OffsetRange { partition: answer.partition, start: 1, end: answer.last_stable_offset };
    let mut stretch = Stretch::survey(range, sealed(answer.log.into()), answer.aborted)?;
    let (mut inflater, mut next) = (Inflater::with_limit(LARGEST_BATCH), range.start);
    while !stretch.is_read() {
        stretch.read_batch(
            &mut inflater,
            |error, _| error,
            |record| {
                assert!((next..range.end).contains(&record.offset()), "a record is repeated or unwanted");
                next = record.offset() + 1;
                record.headers(|_, _| {})
            },
        )?;
    }
    Ok(())
}

/// Mends each batch's CRC, which no mutation would get past.
fn sealed(mut log: Vec<u8>) -> Bytes {
    let mut rest = log.as_mut_slice();
    while let Some(length) = rest.get(LENGTH).map(|length| u32::from_be_bytes(length.try_into().unwrap()))
        && let Some(batch) = rest.split_off_mut(..LENGTH.end + length as usize)
        && let Some(crc) = batch.get(CRC.end..).map(crc32c::crc32c)
    {
        batch[CRC].copy_from_slice(&crc.to_be_bytes());
    }
    log.into()
}
