//! Pinning a history and its topic, so that the one begins where the other ends.

use skein_api::{Error, ErrorKind, Result};
use skein_proto::kafka::OffsetRange;

use super::{History, Link};
use crate::catalog::identifier;

/// How often to start again because records were deleted meanwhile. After that, the scan will say so.
const MOST_ATTEMPTS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnGap {
    Fail,
    Skip,
}

#[derive(Clone)]
pub(crate) struct Seam {
    pub(crate) history: History,
    /// Of every partition, from the boundary to the last stable offset.
    pub(crate) live: Vec<OffsetRange>,
}

#[derive(Debug, PartialEq, Eq)]
enum Gap {
    /// These are in neither place.
    Deleted(OffsetRange),
    /// The history is of other records than those that the partition `holds`, if it exists.
    Replaced { partition: i32, next: i64, holds: Option<OffsetRange> },
}

impl Seam {
    /// Log starts come first, since records are deleted only after they are archived, and ends come
    /// last, since records are archived only after they are written.
    pub(crate) async fn pin(link: &Link, table: &str, on_gap: OnGap) -> Result<Self> {
        let (cluster, topic) = (&link.services.cluster, &link.topic);
        let mut before = cluster.committed_ranges(topic).await.map_err(|error| match error.kind() {
            ErrorKind::NotFound => error.with_hint(format!(
                "Any history that it had is still in Iceberg table {:?}.",
                link.path.to_string()
            )),
            _ => error,
        })?;
        let mut attempts = 1;
        loop {
            let history = History::find(link).await?;
            let after = cluster.committed_ranges(topic).await?;
            let is_same_topic = match &history.boundary.topic_id {
                Some(archived) => cluster.topic_id(topic).await?.map(|id| id == *archived),
                None => None,
            };
            let (live, gaps) = join(&history, &before, &after, is_same_topic);
            if let Some(gap) = gaps.first().filter(|_| on_gap == OnGap::Fail) {
                return Err(gap.error(link, table, gaps.len() - 1));
            }
            let is_overtaken = live.iter().zip(&after).any(|(live, held)| live.start < held.start);
            if !is_overtaken || attempts == MOST_ATTEMPTS {
                return Ok(Self { history, live });
            }
            (before, attempts) = (after, attempts + 1);
        }
    }
}

/// What is left to read of each partition in `after`, past any gaps.
fn join(
    history: &History,
    before: &[OffsetRange],
    after: &[OffsetRange],
    is_same_topic: Option<bool>,
) -> (Vec<OffsetRange>, Vec<Gap>) {
    let find = |ranges: &[OffsetRange], partition| {
        ranges.binary_search_by_key(&partition, |range| range.partition).ok().map(|found| ranges[found])
    };
    let mut gaps: Vec<_> = (history.boundary.next.iter())
        .map(|(&partition, &next)| (partition, next, find(after, partition)))
        .filter(|(_, next, holds)| is_same_topic == Some(false) || holds.is_none_or(|its| its.end < *next))
        .map(|(partition, next, holds)| Gap::Replaced { partition, next, holds })
        .collect();
    if !gaps.is_empty() && is_same_topic != Some(true) {
        return (after.to_vec(), gaps);
    }
    let mut live = Vec::new();
    for &OffsetRange { partition, end, .. } in after {
        let log_start = find(before, partition).map_or(0, |range| range.start);
        // A partition that a bookmark lacks is newer than it, and all of its records are owed.
        let unrecorded = if history.is_bookmarked { 0 } else { log_start };
        let next = history.boundary.next.get(&partition).copied().unwrap_or(unrecorded);
        gaps.extend((next < log_start).then_some(Gap::Deleted(OffsetRange {
            partition,
            start: next,
            end: log_start,
        })));
        live.push(OffsetRange { partition, start: next.max(log_start).min(end), end });
    }
    (live, gaps)
}

impl Gap {
    fn error(&self, link: &Link, table: &str, others: usize) -> Error {
        let topic = &link.topic;
        let error = match *self {
            Self::Deleted(OffsetRange { partition, start, end }) => Error::bad_data(format!(
                "offsets {start} to {} of topic {topic:?}, partition {partition}, were deleted before they were \
                 archived",
                end - 1
            )),
            Self::Replaced { partition, next, holds } => {
                let archived = match next {
                    ..=0 => "had no offsets in its history".to_owned(),
                    _ => format!("has a history of offsets up to {}", next - 1),
                };
                let now = match holds {
                    None => "is gone".to_owned(),
                    Some(its) if its.start == its.end => format!("is now empty, at offset {}", its.end),
                    Some(its) => format!("now holds offsets {} to {}", its.start, its.end - 1),
                };
                Error::bad_data(format!(
                    "topic {topic:?} was deleted and created again, or truncated: partition {partition} {archived}, \
                     and {now}"
                ))
            }
        };
        let more = (others > 0)
            .then(|| format!("{others} more of its partitions cannot be joined to their history."));
        let rival = matches!(self, Self::Replaced { .. }).then(|| {
            "If the history is that of another cluster's topic, give this catalog its own iceberg_namespace.".to_owned()
        });
        let detail: Vec<_> = more.into_iter().chain(rival).collect();
        let error = if detail.is_empty() { error } else { error.with_detail(detail.join(" ")) };
        let table = format!("{}=>{}", identifier(&link.services.name), identifier(table));
        error.with_hint(match link.services.lake.proxy {
            None => format!(
                "To accept the loss and go on from what the topic holds, run ARCHIVE {table} SKIP MISSING."
            ),
            Some(_) => {
                "Wait for Redpanda to translate past them, or read each side by itself, through a catalog \
                        that is not linked. ARCHIVE ... SKIP MISSING is for a catalog with no pandaproxy_url."
                    .to_owned()
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use skein_api::TablePath;

    use super::*;
    use crate::history::Boundary;

    fn ranges(bounds: &[(i64, i64)]) -> Vec<OffsetRange> {
        (0..).zip(bounds).map(|(partition, &(start, end))| OffsetRange { partition, start, end }).collect()
    }

    fn history(next: &[i64], is_bookmarked: bool) -> History {
        History {
            path: TablePath { namespace: Vec::new(), name: String::new() },
            table: None,
            boundary: Boundary { next: (0..).zip(next.iter().copied()).collect(), ..Boundary::default() },
            is_bookmarked,
            may_overrun: false,
        }
    }

    #[test]
    fn a_partition_with_no_history_starts_where_its_log_did_before() {
        let (before, after) = (ranges(&[(10, 20), (5, 9)]), ranges(&[(10, 25), (8, 9)]));
        assert_eq!(
            join(&history(&[10], false), &before, &after, None),
            (ranges(&[(10, 25), (5, 9)]), vec![])
        );
    }

    #[test]
    fn a_partition_newer_than_the_bookmark_is_owed_from_its_first_offset() {
        let held = ranges(&[(10, 20), (5, 9)]);
        let lost = Gap::Deleted(OffsetRange { partition: 1, start: 0, end: 5 });
        assert_eq!(join(&history(&[10], true), &held, &held, Some(true)), (held.clone(), vec![lost]));
    }

    #[test]
    fn another_topic_is_read_from_its_start_and_a_truncated_one_from_its_end() {
        let held = ranges(&[(0, 5), (0, 30)]);
        let live = |is_same_topic| join(&history(&[10, 10], true), &held, &held, is_same_topic);
        assert_eq!(live(Some(true)).0, ranges(&[(5, 5), (10, 30)]));
        assert_eq!((live(None).0, live(None).1.len()), (held.clone(), 1));
        assert_eq!((live(Some(false)).0, live(Some(false)).1.len()), (held.clone(), 2));
    }
}
