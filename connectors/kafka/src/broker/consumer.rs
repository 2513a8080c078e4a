//! Reading offset ranges exactly, through librdkafka.
//!
//! The last offset of a range need not be a record: it may be a transaction marker, aborted, or
//! compacted away. So a range ends at the first of three signs: its last offset, any later record,
//! or the end of the partition, provided that this is not short of the range's.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::ClientConfig;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::RDKafkaErrorCode;
use skein_api::{Error, Gauge, Result};
use skein_proto::kafka::OffsetRange;

use super::client::{Client, Connection};
use super::cluster::{partitions, topic_denied};
use super::queue::{Message, Queue};
use super::source::{Prefetch, Record, RecordSource};

/// Each counts until its connections are closed.
pub(crate) static CONSUMERS: Gauge = Gauge::new("kafka_consumers");

/// The end of a range that is followed as it grows.
pub(crate) const NO_END: i64 = i64::MAX;

const POLL_WAIT: Duration = Duration::from_millis(20);

/// What librdkafka allocates for each queued message, besides its bytes.
const MESSAGE_OVERHEAD: usize = 320;

pub(crate) struct Consumer {
    queue: Queue,
    client: Arc<Client>,
    connection: Connection,
    topic: String,
    /// What is left to read of each unfinished partition. The first range is being fetched.
    unread: BTreeMap<i32, VecDeque<OffsetRange>>,
    /// The time spent waiting since the broker last showed progress.
    silence: Duration,
    fetch_progress: i64,
    /// Since when a range with no end has had no record left.
    caught_up: Option<Instant>,
}

impl Consumer {
    pub(crate) fn open(connection: &Connection, topic: &str, prefetch: Prefetch) -> Result<Self> {
        let client = connection.connect(&config(connection, prefetch))?;
        client.context().count_in(&CONSUMERS);
        Ok(Self {
            queue: Queue::new(Arc::clone(&client), topic)?,
            client,
            connection: connection.clone(),
            topic: topic.to_owned(),
            unread: BTreeMap::new(),
            silence: Duration::ZERO,
            fetch_progress: 0,
            caught_up: None,
        })
    }

    /// How long a range with [`NO_END`] has had nothing new, if all of it has been read.
    pub(crate) fn idle(&self) -> Option<Duration> {
        self.caught_up.map(|since| since.elapsed())
    }

    /// Tells a quiet topic from a lost one.
    pub(crate) fn check_alive(&self) -> Result<()> {
        match partitions(&self.client, &self.topic, self.connection.timeout) {
            Ok(_) => Ok(()),
            Err(code) => Err(self.lost(Some(code))),
        }
    }

    /// Moves on from the ranges that have been read to their end.
    fn advance(&mut self, ended: Vec<i32>) -> Result<()> {
        for partition in ended {
            let next = self.unread.get_mut(&partition).and_then(|ranges| {
                ranges.pop_front();
                ranges.front()
            });
            match next {
                Some(range) => self.queue.start(partition, range.start)?,
                None => {
                    self.queue.stop(partition);
                    self.unread.remove(&partition);
                }
            }
        }
        Ok(())
    }

    /// Counts a fruitless wait against the timeout. Passing over aborted records is not fruitless.
    fn endure(&mut self, waited: Duration) -> Result<()> {
        let progress = self.client.context().fetch_progress();
        if progress != std::mem::replace(&mut self.fetch_progress, progress) {
            self.silence = Duration::ZERO;
        }
        self.silence += waited;
        if self.client.context().is_rejected() {
            return Err(self.lost(None));
        }
        if self.silence < self.connection.timeout {
            return Ok(());
        }
        if self.caught_up.is_some() {
            self.silence = Duration::ZERO;
            return self.check_alive();
        }
        // librdkafka waits quietly for a missing topic to appear.
        Err(self.lost(partitions(&self.client, &self.topic, self.connection.timeout / 20).err()))
    }

    fn lost(&self, answer: Option<RDKafkaErrorCode>) -> Error {
        let error = match answer {
            Some(RDKafkaErrorCode::UnknownTopic) => {
                Error::bad_data("the topic was deleted after the statement began")
            }
            _ => self.connection.unreachable(&self.client),
        };
        match self.unread.values().find_map(VecDeque::front) {
            Some(range) => error.context(could_not_read(&self.topic, range)),
            None => error,
        }
    }
}

impl RecordSource for Consumer {
    type Record<'a> = Message;

    fn start(&mut self, ranges: &[OffsetRange]) -> Result<()> {
        self.unread = by_partition(ranges);
        let mut first = self.unread.values().filter_map(VecDeque::front);
        first.try_for_each(|range| self.queue.start(range.partition, range.start))
    }

    fn poll(&mut self, mut visit: impl FnMut(&Message) -> Result<()>) -> Result<()> {
        let asked = Instant::now();
        let messages = self.queue.take(POLL_WAIT);
        if messages.is_empty() {
            // A process that was suspended has not been waiting for the broker.
            return self.endure(asked.elapsed().min(2 * POLL_WAIT));
        }
        self.silence = Duration::ZERO;

        let mut ended = Vec::new();
        for run in messages.chunk_by(|a, b| a.partition() == b.partition()) {
            let ranges = run.first().and_then(|message| self.unread.get_mut(&message.partition()));
            let Some(range) = ranges.and_then(VecDeque::front_mut).filter(|range| range.start < range.end)
            else {
                continue;
            };
            for message in run {
                let offset = message.offset();
                match message.notice() {
                    // After a change of leader, librdkafka may fetch some records again.
                    None if offset < range.start => {}
                    None if offset < range.end => {
                        visit(message)?;
                        range.start = offset + 1;
                        self.caught_up = None;
                    }
                    Some(RDKafkaErrorCode::PartitionEOF) if range.end == NO_END && offset >= range.start => {
                        self.caught_up.get_or_insert_with(Instant::now);
                    }
                    None | Some(RDKafkaErrorCode::PartitionEOF) if offset >= range.end => {
                        range.start = range.end
                    }
                    _ => return Err(interrupted(&self.topic, range, message)),
                }
                if range.start == range.end {
                    ended.push(range.partition);
                    break;
                }
            }
        }
        self.advance(ended)
    }

    fn is_finished(&self) -> bool {
        self.unread.is_empty()
    }

    fn fetched(&self) -> usize {
        self.queue.received()
    }
}

fn config(connection: &Connection, prefetch: Prefetch) -> ClientConfig {
    const KIB: usize = 1 << 10;
    const MIB: usize = 1 << 20;
    // Half the memory is for message headers, a quarter for their bytes, and the rest for the
    // response that arrives when the queue is almost full.
    let queued_messages = (prefetch.bytes / 2 / MESSAGE_OVERHEAD).min(prefetch.records).max(1);
    let partition_bytes = prefetch.records.saturating_mul(KIB).clamp(64 * KIB, MIB);
    let mut config = connection.config();
    config
        .set("queued.min.messages", queued_messages.to_string())
        .set("queued.max.messages.kbytes", (prefetch.bytes / 4 / KIB).max(1).to_string())
        .set("fetch.max.bytes", (prefetch.bytes / 8).max(MIB).to_string())
        .set("max.partition.fetch.bytes", partition_bytes.to_string())
        // The defaults idle for a second when the queue is full, and half that at a partition's end.
        .set("fetch.queue.backoff.ms", "1")
        .set("fetch.wait.max.ms", "10")
        .set("fetch.error.backoff.ms", "50")
        .set("enable.auto.commit", "false")
        .set("enable.auto.offset.store", "false")
        .set("enable.partition.eof", "true")
        .set("auto.offset.reset", "error")
        .set("check.crcs", "true")
        // Statistics are the only sign of life while a long aborted transaction is passed over.
        .set("statistics.interval.ms", (connection.timeout.as_millis() / 4).clamp(25, 1000).to_string());
    config
}

/// Puts each partition's ranges in order, joining those that touch to save a restart of the fetch.
fn by_partition(ranges: &[OffsetRange]) -> BTreeMap<i32, VecDeque<OffsetRange>> {
    let mut sorted: Vec<_> = ranges.iter().filter(|range| range.start < range.end).collect();
    sorted.sort_unstable_by_key(|range| range.start);
    let mut grouped = BTreeMap::<_, VecDeque<OffsetRange>>::new();
    for range in sorted {
        let ranges = grouped.entry(range.partition).or_default();
        match ranges.back_mut() {
            Some(last) if last.end == range.start => last.end = range.end,
            _ => ranges.push_back(*range),
        }
    }
    grouped
}

fn could_not_read(topic: &str, unread: &OffsetRange) -> String {
    let OffsetRange { partition, start, end } = unread;
    let last = if *end == NO_END { "the end".to_owned() } else { (end - 1).to_string() };
    format!("could not read offsets {start} to {last} of topic {topic:?}, partition {partition}")
}

/// Explains a notice that came before the end of a range. librdkafka retries what it can by itself,
/// and skips what it reports, so none can be ignored.
fn interrupted(topic: &str, unread: &OffsetRange, notice: &Message) -> Error {
    use RDKafkaErrorCode as Code;
    let message = could_not_read(topic, unread);
    let text = String::from_utf8_lossy(notice.value().unwrap_or_default());
    let lost = |detail: &str| {
        Error::bad_data(&message)
            .with_detail(detail)
            .with_hint("Run the statement again to read what the topic holds now.")
    };
    match notice.notice() {
        Some(Code::PartitionEOF) => lost(&format!(
            "The partition now ends at offset {}: it was truncated or re-created after the statement began.",
            notice.offset()
        )),
        Some(Code::AutoOffsetReset | Code::OffsetOutOfRange | Code::LogTruncation) => lost(&format!(
            "The partition no longer holds offset {}: records were deleted, or the topic was \
             re-created, after the statement began.",
            notice.offset()
        )),
        Some(Code::UnknownTopic | Code::UnknownPartition | Code::UnknownTopicOrPartition) => {
            lost("The partition was deleted after the statement began.")
        }
        Some(Code::TopicAuthorizationFailed) => topic_denied(topic),
        Some(Code::BadMessage | Code::BadCompression | Code::InvalidMessage | Code::NotImplemented) => {
            Error::bad_data(message).with_detail(text)
        }
        _ => Error::unavailable(message).with_detail(text),
    }
}
