//! Reading a little of a history while planning: above all, which offsets it has.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Int32Type, Int64Type, SchemaRef};
use datafusion::logical_expr::Expr;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::prelude::lit;
use futures::TryStreamExt;
use parking_lot::Mutex;
use skein_api::{Archive, BatchStream, Error, FilterSupport, ReadContext, Result, ScanRequest, TablePath};
use skein_proto::kafka::OffsetRange;

use super::Link;
use super::filters::stored_field;
use super::used::Used;
use crate::metadata::METADATA;

const PARTITION: [&str; 2] = [METADATA, "partition"];
const OFFSET: [&str; 2] = [METADATA, "offset"];
const GROWTH: i64 = 32;

/// By partition.
pub(crate) type Highest = BTreeMap<i32, i64>;

/// What was last found in each table, and in which of its snapshots.
#[derive(Default)]
pub(crate) struct KnownHighest(Mutex<HashMap<TablePath, (i64, Highest)>>);

pub(super) async fn highest(link: &Link, table: &dyn Archive) -> Result<Highest> {
    let (Some(snapshot), known) = (table.snapshot(), &link.services.lake.highest.0) else {
        return Ok(Highest::new());
    };
    let earlier = known.lock().get(&link.path).cloned();
    let earlier = match earlier {
        Some((its, highest)) if its == snapshot => return Ok(highest),
        earlier => earlier.map(|(_, highest)| highest).unwrap_or_default(),
    };
    // Files that end before what was found earlier need not be read, if that is still there.
    let from = |(&partition, &offset): (&i32, &i64)| {
        stored_field(&PARTITION).not_eq(lit(partition)).or(stored_field(&OFFSET).gt_eq(lit(offset)))
    };
    let mut found = highest_among(link, table, earlier.iter().map(from).collect()).await?;
    if earlier.iter().any(|(partition, offset)| found.get(partition) < Some(offset)) {
        found = highest_among(link, table, Vec::new()).await?;
    }
    known.lock().insert(link.path.clone(), (snapshot, found.clone()));
    Ok(found)
}

async fn highest_among(link: &Link, table: &dyn Archive, filters: Vec<Expr>) -> Result<Highest> {
    let mut highest = Highest::new();
    visit(link, table, filters, |partition, offset| raise(&mut highest, partition, offset)).await?;
    Ok(highest)
}

pub(crate) fn raise(highest: &mut Highest, partition: i32, offset: i64) {
    let known = highest.entry(partition).or_insert(offset);
    *known = offset.max(*known);
}

/// An offset that at least so many of the rows in `kept` have reached, unless there are fewer in all.
pub(super) async fn floor_of_newest(
    link: &Link,
    table: &dyn Archive,
    kept: &[OffsetRange],
    rows: usize,
) -> Result<i64> {
    let end = kept.iter().map(|range| range.end).max().unwrap_or(0);
    // An offset need not give a row.
    let mut window = i64::try_from(rows).unwrap_or(i64::MAX).max(1).saturating_mul(GROWTH);
    while window < end {
        let (floor, mut found) = (end - window, 0);
        let count =
            |partition, offset| found += usize::from(offset >= floor && contains(kept, partition, offset));
        visit(link, table, vec![from_offset(floor)], count).await?;
        if found >= rows {
            return Ok(floor);
        }
        window = window.saturating_mul(GROWTH);
    }
    Ok(0)
}

pub(super) fn from_offset(offset: i64) -> Expr {
    stored_field(&OFFSET).gt_eq(lit(offset))
}

/// `ranges` are in order and apart.
pub(super) fn contains(ranges: &[OffsetRange], partition: i32, offset: i64) -> bool {
    let first = ranges.partition_point(|range| (range.partition, range.end) <= (partition, offset));
    ranges.get(first).is_some_and(|range| range.partition == partition && range.start <= offset)
}

pub(super) fn use_coordinates(used: &mut Used) {
    used.add(&PARTITION);
    used.add(&OFFSET);
}

/// The partition and offset of each row of a batch of the table.
pub(crate) fn coordinates(batch: &RecordBatch) -> Result<impl Iterator<Item = (i32, i64)>> {
    let part = |[column, name]: [&str; 2], data_type: DataType| {
        let parent = batch.column_by_name(column)?.as_struct_opt().filter(|its| its.null_count() == 0)?;
        parent.column_by_name(name).filter(|its| *its.data_type() == data_type && its.null_count() == 0)
    };
    let (partitions, offsets) =
        part(PARTITION, DataType::Int32).zip(part(OFFSET, DataType::Int64)).ok_or_else(|| {
            Error::bad_data(
                "its Iceberg table has rows with no INT redpanda.partition and BIGINT redpanda.offset",
            )
            .with_hint("If that table is of something else, name another with the option iceberg_table.")
        })?;
    let (partitions, offsets) = (partitions.as_primitive::<Int32Type>(), offsets.as_primitive::<Int64Type>());
    Ok(partitions.values().iter().copied().zip(offsets.values().iter().copied()))
}

/// Shows `see` every row that matches, and perhaps others.
async fn visit(
    link: &Link,
    table: &dyn Archive,
    filters: Vec<Expr>,
    mut see: impl FnMut(i32, i64),
) -> Result<()> {
    let mut used = Used::default();
    use_coordinates(&mut used);
    let mut batches = read(link, table, used.of(&table.schema()), filters, None).await?;
    while let Some(batch) = batches.try_next().await? {
        coordinates(&batch)?.for_each(|(partition, offset)| see(partition, offset));
        tokio::task::yield_now().await;
    }
    Ok(())
}

pub(super) async fn read(
    link: &Link,
    table: &dyn Archive,
    schema: SchemaRef,
    mut filters: Vec<Expr>,
    limit: Option<usize>,
) -> Result<BatchStream> {
    filters.retain(|filter| table.filter_support(filter) != FilterSupport::NotTaken);
    let scan =
        table.plan_scan(&ScanRequest { filters, limit, ..ScanRequest::whole(Arc::clone(&schema)) }).await?;
    let (task, metrics) = (Arc::default(), ExecutionPlanMetricsSet::new());
    let context = ReadContext { schema, hints: Vec::new(), limit, task, metrics, partition: 0 };
    link.archives.reader(&scan.recipe)?.read(scan.splits, context)
}
