//! What a scan needs from a way of fetching records.

use skein_api::Result;
use skein_proto::kafka::OffsetRange;

/// Yields the committed records of some offset ranges of one topic. It blocks.
///
/// Every such record is yielded exactly once, in offset order within its range. If that becomes
/// impossible, `poll` fails: a source never finishes short.
pub(crate) trait RecordSource {
    type Record<'a>: Record;

    /// Starts fetching. The ranges may not overlap, and those of before must be finished.
    fn start(&mut self, ranges: &[OffsetRange]) -> Result<()>;

    /// Shows `visit` the next few records, and stops at its first error, after which the source is
    /// of no more use. Returns within a fraction of a second, perhaps having shown none.
    fn poll(&mut self, visit: impl FnMut(&Self::Record<'_>) -> Result<()>) -> Result<()>;

    fn is_finished(&self) -> bool;

    /// How many records have come from brokers, those that were never shown included.
    fn fetched(&self) -> usize;
}

/// A record, borrowed from the buffer that it was fetched into. Only what is asked for is parsed.
pub(crate) trait Record {
    fn partition(&self) -> i32;
    fn offset(&self) -> i64;
    fn timestamp(&self) -> Option<Timestamp>;
    fn key(&self) -> Option<&[u8]>;

    /// `None` is a tombstone.
    fn value(&self) -> Option<&[u8]>;

    /// The bytes of its key and value.
    fn size(&self) -> usize {
        self.key().map_or(0, <[u8]>::len) + self.value().map_or(0, <[u8]>::len)
    }

    /// Shows `visit` the name and value of each header, in order, repeated names included.
    fn headers(&self, visit: impl FnMut(&[u8], Option<&[u8]>)) -> Result<()>;
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Timestamp {
    pub(crate) milliseconds: i64,
    /// Whether the broker set it, rather than the producer.
    pub(crate) is_log_append_time: bool,
}

/// How far a source may fetch ahead of its reader.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Prefetch {
    /// The memory to aim for. A broker sends whole batches, so one large batch can exceed it.
    pub(crate) bytes: usize,
    /// How many records the reader expects to take in all.
    pub(crate) records: usize,
}
