//! What a scan needs from a way of fetching records.

use std::time::Duration;

use skein_api::{Gauge, Result};
pub(crate) use skein_batches::{Record, Timestamp};
use skein_proto::kafka::OffsetRange;

/// Each source counts until it has stopped fetching.
pub(crate) static CONSUMERS: Gauge = Gauge::new("kafka_consumers");

/// The end of a range that is followed as it grows.
pub(crate) const NO_END: i64 = i64::MAX;

/// How long a poll waits for a record.
pub(super) const POLL_WAIT: Duration = Duration::from_millis(20);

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

    /// Whether all of a range with [`NO_END`] has been read, and it has had nothing new for so long.
    /// Never true merely because the broker is lost.
    fn has_been_idle(&self, time: Duration) -> Result<bool>;

    /// How many records have come from brokers, those that were never shown included.
    fn fetched(&self) -> usize;
}

/// How far a source may fetch ahead of its reader.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Prefetch {
    /// The memory to aim for. A broker sends whole batches, so one large batch can exceed it.
    pub(crate) bytes: usize,
    /// How many records the reader expects to take in all.
    pub(crate) records: usize,
}
