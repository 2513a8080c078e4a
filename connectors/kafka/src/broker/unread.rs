//! What a source has left to read, and how it says that it cannot.

use std::collections::{BTreeMap, VecDeque};

use skein_api::Error;
use skein_proto::kafka::OffsetRange;

use super::source::NO_END;

/// The ranges of each unfinished partition, in order. None is empty.
#[derive(Default)]
pub(super) struct Unread(BTreeMap<i32, VecDeque<OffsetRange>>);

impl Unread {
    /// Joins the ranges that touch, to save a restart of the fetch.
    pub(super) fn of(ranges: &[OffsetRange]) -> Self {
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
        Self(grouped)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &OffsetRange> {
        self.0.values().flatten()
    }

    /// The first range of each partition, which is the one to fetch.
    pub(super) fn next(&self) -> impl Iterator<Item = &OffsetRange> {
        self.0.values().filter_map(VecDeque::front)
    }

    pub(super) fn next_of(&self, partition: i32) -> Option<&OffsetRange> {
        self.0.get(&partition)?.front()
    }

    /// Notes that a partition's first range has been read up to `offset`, or to its end.
    pub(super) fn advance(&mut self, partition: i32, offset: i64) {
        let Some(ranges) = self.0.get_mut(&partition) else { return };
        match ranges.front_mut() {
            Some(range) if offset < range.end => range.start = offset,
            _ => drop(ranges.pop_front()),
        }
        if ranges.is_empty() {
            self.0.remove(&partition);
        }
    }

    /// Says what `error` kept from being read.
    pub(super) fn explain(&self, topic: &str, error: Error) -> Error {
        match self.next().next() {
            Some(range) => error.context(could_not_read(topic, range)),
            None => error,
        }
    }
}

pub(super) fn could_not_read(topic: &str, unread: &OffsetRange) -> String {
    let OffsetRange { partition, start, end } = unread;
    let last = if *end == NO_END { "the end".to_owned() } else { (end - 1).to_string() };
    format!("could not read offsets {start} to {last} of topic {topic:?}, partition {partition}")
}

pub(super) fn topic_deleted() -> Error {
    Error::bad_data("the topic was deleted after the statement began")
}

/// What a partition had when it was pinned, and has no more.
pub(super) enum Loss {
    Offset(i64),
    /// Everything from this offset on.
    Tail(i64),
    Partition,
}

impl Loss {
    pub(super) fn of(self, topic: &str, unread: &OffsetRange) -> Error {
        let what = match self {
            Self::Offset(offset) => format!(
                "The partition no longer holds offset {offset}: records were deleted, or the topic was re-created,"
            ),
            Self::Tail(offset) => {
                format!("The partition now ends at offset {offset}: it was truncated or re-created")
            }
            Self::Partition => "The partition was deleted".to_owned(),
        };
        Error::bad_data(could_not_read(topic, unread))
            .with_detail(format!("{what} after the statement began."))
            .with_hint("Run the statement again to read what the topic holds now.")
    }
}
