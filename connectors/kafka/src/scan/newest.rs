//! Reading only the newest rows of each partition.
//!
//! An offset need not give a row, so ever larger windows are read backwards until there are enough.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use skein_api::Result;
use skein_proto::kafka::{Newest, OffsetRange};

use super::worker::Worker;
use crate::broker::{Record, RecordSource, Timestamp};
use crate::narrow::{last, span};

/// Room for the markers of a few transactions, which would otherwise cost a second window.
const SPARE_OFFSETS: u64 = 8;
const GROWTH: u64 = 4;

/// What has been read of the end of one partition.
struct Tail {
    unread: OffsetRange,
    rows: u64,
    /// The latest times seen, as many as there are rows wanted.
    latest: BinaryHeap<Reverse<i64>>,
    /// A record with no time may sort as the latest, and the broker cannot find such records.
    all_timed: bool,
}

impl Tail {
    fn note(&mut self, timestamp: Option<Timestamp>, newest: Newest) {
        self.rows += 1;
        if newest.by_time {
            self.all_timed &= timestamp.is_some();
            self.latest.extend(timestamp.map(|time| Reverse(time.milliseconds)));
            if self.latest.len() as u64 > newest.rows {
                self.latest.pop();
            }
        }
    }
}

/// `ranges` has each partition once.
pub(super) fn read(
    worker: &mut Worker,
    source: &mut impl RecordSource,
    ranges: &[OffsetRange],
    newest: Newest,
) -> Result<()> {
    let tail = |&unread: &OffsetRange| {
        (unread.partition, Tail { unread, rows: 0, latest: BinaryHeap::new(), all_timed: true })
    };
    let mut tails: BTreeMap<_, _> = ranges.iter().map(tail).collect();
    let mut offsets = newest.rows.saturating_add(SPARE_OFFSETS);
    loop {
        let mut windows = Vec::new();
        for tail in tails.values_mut().filter(|tail| tail.rows < newest.rows && span(&tail.unread) > 0) {
            let window = last(&tail.unread, offsets);
            tail.unread.end = window.start;
            windows.push(window);
        }
        if windows.is_empty() {
            break;
        }
        worker.read(source, &windows, |record| {
            if let Some(tail) = tails.get_mut(&record.partition()) {
                tail.note(record.timestamp(), newest);
            }
        })?;
        offsets = offsets.saturating_mul(GROWTH);
    }
    if newest.by_time {
        let rivals = rivals(worker, tails.into_values().filter(|tail| span(&tail.unread) > 0).collect())?;
        worker.read(source, &rivals, |_| {})?;
    }
    Ok(())
}

/// The unread offsets that may hold a record as late as one of the latest so far.
fn rivals(worker: &Worker, tails: Vec<Tail>) -> Result<Vec<OffsetRange>> {
    let time_to_beat = |tail: &Tail| tail.latest.peek().filter(|_| tail.all_timed).map_or(0, |time| time.0);
    let starts =
        worker.offsets_at(tails.iter().map(|tail| (tail.unread.partition, time_to_beat(tail))).collect())?;
    let from =
        |(tail, start): (&Tail, i64)| OffsetRange { start: tail.unread.start.max(start), ..tail.unread };
    Ok(tails.iter().zip(starts).map(from).collect())
}
