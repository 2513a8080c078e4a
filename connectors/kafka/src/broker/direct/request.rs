//! How much to ask a leader for.

use std::time::Duration;

use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::{FetchRequest, TopicName};
use kafka_protocol::protocol::StrBytes;

use super::{KIB, SLOTS};
use crate::broker::source::Prefetch;
use crate::broker::unread::Unread;
use crate::narrow::span;

const READ_COMMITTED: i8 = 1;

/// How long a broker that has nothing to send may wait for something.
const LONGEST_WAIT: Duration = Duration::from_millis(250);

/// Guesses at a record's size. A wrong one costs a round trip or some unwanted bytes, and no record:
/// whatever the limits, a broker sends the first batch that it finds whole.
const SMALL_RECORD: u64 = 16;
const LARGE_RECORD: u64 = KIB as u64;
const SMALLEST_ASK: u64 = 64 * KIB as u64;

/// The memory for one answer, and for one decompressed batch.
pub(super) fn share(prefetch: Prefetch) -> usize {
    prefetch.bytes / (SLOTS + 1)
}

/// Names only the partitions that it takes to fill an answer. Each ends in a part of a batch,
/// which is sent in vain.
pub(super) fn request(topic: &str, unread: &Unread, prefetch: Prefetch, patience: Duration) -> FetchRequest {
    let (answer_bytes, narrow) = (share(prefetch) as u64, |number| i32::try_from(number).unwrap_or(i32::MAX));
    let (mut partitions, mut least_bytes) = (Vec::new(), 0_u64);
    for range in unread.next() {
        let records = span(range).min(prefetch.records as u64);
        let bytes = records.saturating_mul(LARGE_RECORD).max(SMALLEST_ASK).min(answer_bytes);
        partitions.push(
            FetchPartition::default()
                .with_partition(range.partition)
                .with_fetch_offset(range.start)
                .with_partition_max_bytes(narrow(bytes)),
        );
        least_bytes = least_bytes.saturating_add(records.saturating_mul(SMALL_RECORD));
        if least_bytes >= answer_bytes {
            break;
        }
    }
    let name = TopicName(StrBytes::from_string(topic.to_owned()));
    FetchRequest::default()
        .with_isolation_level(READ_COMMITTED)
        .with_max_wait_ms(narrow(LONGEST_WAIT.min(patience / 2).as_millis() as u64))
        .with_min_bytes(1)
        .with_max_bytes(narrow(answer_bytes))
        .with_topics(vec![FetchTopic::default().with_topic(name).with_partitions(partitions)])
}
