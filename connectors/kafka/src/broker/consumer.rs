//! Reading offset ranges exactly, through librdkafka.
//!
//! The last offset of a range need not be a record: it may be a transaction marker, aborted, or
//! compacted away. So a range ends at the first of three signs: its last offset, any later record,
//! or the end of the partition, provided that this is not short of the range's.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::ClientConfig;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::RDKafkaErrorCode;
use skein_api::{Error, Result};
use skein_proto::kafka::OffsetRange;

use super::client::{Client, Connection};
use super::cluster::topic_denied;
use super::leaders::leaders;
use super::queue::{Message, Queue};
use super::source::{CONSUMERS, NO_END, POLL_WAIT, Prefetch, Record, RecordSource};
use super::unread::{Loss, Unread, could_not_read, topic_deleted};

/// What librdkafka allocates for each queued message, besides its bytes.
const MESSAGE_OVERHEAD: usize = 320;

pub(crate) struct Consumer {
    queue: Queue,
    client: Arc<Client>,
    connection: Connection,
    topic: String,
    unread: Unread,
    /// The time spent waiting since the broker last showed progress.
    silence: Duration,
    fetch_progress: i64,
    /// Since when a range with no end has had no record left.
    caught_up: Option<Instant>,
}

impl Consumer {
    pub(super) fn open(connection: &Connection, topic: &str, prefetch: Prefetch) -> Result<Self> {
        let client = connection.connect(&config(connection, prefetch))?;
        client.context().count_in(&CONSUMERS);
        Ok(Self {
            queue: Queue::new(Arc::clone(&client), topic)?,
            client,
            connection: connection.clone(),
            topic: topic.to_owned(),
            unread: Unread::default(),
            silence: Duration::ZERO,
            fetch_progress: 0,
            caught_up: None,
        })
    }

    /// Tells a quiet topic from a lost one.
    fn check_alive(&self) -> Result<()> {
        match leaders(&self.client, &self.topic, self.connection.timeout) {
            Ok(_) => Ok(()),
            Err(code) => Err(self.lost(Some(code))),
        }
    }

    /// Moves on from a range that has been read to its end.
    fn advance(&mut self, ended: &OffsetRange) -> Result<()> {
        self.unread.advance(ended.partition, ended.end);
        self.queue.stop(ended.partition);
        self.unread
            .next_of(ended.partition)
            .map_or(Ok(()), |next| self.queue.start(next.partition, next.start))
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
        Err(self.lost(leaders(&self.client, &self.topic, self.connection.timeout / 20).err()))
    }

    fn lost(&self, answer: Option<RDKafkaErrorCode>) -> Error {
        let error = match answer {
            Some(RDKafkaErrorCode::UnknownTopic) => topic_deleted(),
            _ => self.connection.unreachable(&self.client),
        };
        self.unread.explain(&self.topic, error)
    }
}

impl RecordSource for Consumer {
    type Record<'a> = Message;

    fn start(&mut self, ranges: &[OffsetRange]) -> Result<()> {
        self.unread = Unread::of(ranges);
        self.unread.next().try_for_each(|range| self.queue.start(range.partition, range.start))
    }

    fn poll(&mut self, mut visit: impl FnMut(&Message) -> Result<()>) -> Result<()> {
        let asked = Instant::now();
        let messages = self.queue.take(POLL_WAIT);
        if messages.is_empty() {
            // A process that was suspended has not been waiting for the broker.
            return self.endure(asked.elapsed().min(2 * POLL_WAIT));
        }
        self.silence = Duration::ZERO;

        let mut ended = Vec::<OffsetRange>::new();
        for run in messages.chunk_by(|a, b| a.partition() == b.partition()) {
            let next = run.first().and_then(|message| self.unread.next_of(message.partition()));
            let is_open = |range: &OffsetRange| ended.iter().all(|ended| ended.partition != range.partition);
            let Some(mut range) = next.copied().filter(is_open) else { continue };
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
                    _ => return Err(interrupted(&self.topic, &range, message)),
                }
                if range.start == range.end {
                    break;
                }
            }
            if range.start == range.end {
                ended.push(range);
            } else {
                self.unread.advance(range.partition, range.start);
            }
        }
        ended.iter().try_for_each(|range| self.advance(range))
    }

    fn is_finished(&self) -> bool {
        self.unread.is_empty()
    }

    fn has_been_idle(&self, time: Duration) -> Result<bool> {
        match self.caught_up {
            Some(since) if since.elapsed() >= time => self.check_alive().map(|()| true),
            _ => Ok(false),
        }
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

/// Explains a notice that came before the end of a range. librdkafka retries what it can by itself,
/// and skips what it reports, so none can be ignored.
fn interrupted(topic: &str, unread: &OffsetRange, notice: &Message) -> Error {
    use RDKafkaErrorCode as Code;
    let message = could_not_read(topic, unread);
    let text = String::from_utf8_lossy(notice.value().unwrap_or_default());
    match notice.notice() {
        Some(Code::PartitionEOF) => Loss::Tail(notice.offset()).of(topic, unread),
        Some(Code::AutoOffsetReset | Code::OffsetOutOfRange | Code::LogTruncation) => {
            Loss::Offset(notice.offset()).of(topic, unread)
        }
        Some(Code::UnknownTopic | Code::UnknownPartition | Code::UnknownTopicOrPartition) => {
            Loss::Partition.of(topic, unread)
        }
        Some(Code::TopicAuthorizationFailed) => topic_denied(topic),
        Some(Code::BadMessage | Code::BadCompression | Code::InvalidMessage | Code::NotImplemented) => {
            Error::bad_data(message).with_detail(text)
        }
        _ => Error::unavailable(message).with_detail(text),
    }
}
