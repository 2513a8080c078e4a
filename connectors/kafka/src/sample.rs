//! Reading some of a topic's records while planning.

use std::sync::Arc;

use skein_api::Result;
use skein_proto::kafka::OffsetRange;

use crate::broker::{Cluster, Prefetch, Record, RecordSource, Source, Timestamp, unblock};
use crate::narrow::{last, total_span};

const SAMPLE_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(crate) struct Sampled {
    pub(crate) partition: i32,
    pub(crate) offset: i64,
    pub(crate) timestamp: Option<Timestamp>,
    pub(crate) key: Option<Vec<u8>>,
    pub(crate) value: Option<Vec<u8>>,
}

/// The records of about so many offsets in all, taken evenly from the ends of the partitions.
pub(crate) async fn newest(cluster: &Cluster, topic: &str, offsets: u64) -> Result<Vec<Sampled>> {
    let mut retained = cluster.committed_ranges(topic).await?;
    retained.retain(|range| range.start < range.end);
    let each = offsets.div_ceil(retained.len().max(1) as u64);
    read(cluster, topic, retained.iter().map(|range| last(range, each)).collect()).await
}

/// The records of `ranges` in order, or as many as fill 16 MiB.
pub(crate) async fn read(cluster: &Cluster, topic: &str, ranges: Vec<OffsetRange>) -> Result<Vec<Sampled>> {
    if ranges.is_empty() {
        return Ok(Vec::new());
    }
    let records = usize::try_from(total_span(&ranges)).unwrap_or(usize::MAX);
    let open = Source::opener(cluster, topic, Prefetch { bytes: SAMPLE_BYTES, records })?;
    unblock(move || {
        let mut source = open()?;
        source.start(&ranges)?;
        gather(&mut source)
    })
    .await
}

/// Shows `see` every value in `ranges`, and keeps none.
pub(crate) async fn fold_values<T: Send + 'static>(
    cluster: &Cluster,
    topic: &str,
    ranges: Vec<OffsetRange>,
    mut seen: T,
    see: fn(&mut T, &[u8]),
) -> Result<T> {
    let open = Source::opener(cluster, topic, Prefetch { bytes: SAMPLE_BYTES, records: usize::MAX })?;
    let waiting = Arc::new(());
    let asker = Arc::downgrade(&waiting);
    unblock(move || {
        let mut source = open()?;
        source.start(&ranges)?;
        while !source.is_finished() && asker.strong_count() > 0 {
            source.poll(|record| {
                record.value().into_iter().for_each(|value| see(&mut seen, value));
                Ok(())
            })?;
        }
        Ok(seen)
    })
    .await
}

fn gather(source: &mut impl RecordSource) -> Result<Vec<Sampled>> {
    let (mut records, mut bytes) = (Vec::new(), 0);
    while !source.is_finished() && bytes < SAMPLE_BYTES {
        source.poll(|record| {
            if bytes < SAMPLE_BYTES {
                bytes += record.size();
                records.push(Sampled {
                    partition: record.partition(),
                    offset: record.offset(),
                    timestamp: record.timestamp(),
                    key: record.key().map(<[u8]>::to_vec),
                    value: record.value().map(<[u8]>::to_vec),
                });
            }
            Ok(())
        })?;
    }
    // Partitions answer in any order, and the order of inferred columns must not follow it.
    records.sort_unstable_by_key(|record| (record.partition, record.offset));
    Ok(records)
}
