//! The plan leaf of every source.

mod travel;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use datafusion::common::Statistics;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::coop::make_cooperative;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::metrics::{
    Count, ExecutionPlanMetricsSet, MetricBuilder, MetricType, MetricsSet,
};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, EmptyRecordBatchStream, ExecutionPlan, Partitioning, PlanProperties,
    StatisticsArgs, apply_expression_roots,
};
use futures::{StreamExt, TryStreamExt, stream};
use skein_api::{
    Error, LazyStream, Profile, ReadContext, ScanRequest, Split, SplitReader, metrics, to_datafusion,
};

pub use self::travel::ScanShare;
use crate::pin::Pin;
use crate::push_down::PinnedSource;
use crate::{TableId, WatchedScan, explain};

static SCANS_PLANNED: AtomicU64 = AtomicU64::new(0);

/// Holds the splits of one scan, dealt out among its partitions, and passes statistics up and
/// runtime filters down.
#[derive(Clone)]
pub struct ScanExec {
    id: u64,
    table: TableId,
    /// Several, if the source joins them. A worker has none.
    pub(crate) pins: Arc<[Arc<Pin>]>,
    /// On a worker, what the coordinator calls it.
    text: Option<Arc<str>>,
    request: Arc<ScanRequest>,
    recipe: Bytes,
    reader: Arc<dyn SplitReader>,
    /// In the source's own order.
    splits: Arc<[Split]>,
    partitions: Arc<[Vec<Split>]>,
    statistics: Arc<Statistics>,
    notes: Arc<[(&'static str, String)]>,
    takes_hints: bool,
    hints: Vec<Arc<dyn PhysicalExpr>>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl ScanExec {
    pub(super) async fn plan(
        source: &PinnedSource,
        request: ScanRequest,
        threads: usize,
    ) -> Result<Self, Error> {
        let source_name = source.pin.table.id.source();
        let scan = metrics::asking(source_name, "plan", source.scanned().plan_scan(&request)).await?;
        let partitions = deal(scan.splits.clone(), threads);
        // A reader that stops at a limit, or that is told nothing, may give other rows than counted.
        let trust_statistics = source.pushdown && request.limit.is_none();
        Ok(Self {
            id: SCANS_PLANNED.fetch_add(1, Ordering::Relaxed),
            table: source.pin.table.id.clone(),
            pins: source.pins().into(),
            text: None,
            reader: source.pin.table.catalog.reader(&scan.recipe)?,
            recipe: scan.recipe,
            splits: scan.splits.into(),
            properties: properties(Arc::clone(&request.schema), partitions.len()),
            partitions: partitions.into(),
            statistics: Arc::new(if trust_statistics {
                scan.statistics
            } else {
                scan.statistics.to_inexact()
            }),
            notes: scan.notes.into(),
            takes_hints: source.pushdown && request.limit.is_none(),
            hints: Vec::new(),
            metrics: metrics_of_planning(scan.counts),
            request: Arc::new(request),
        })
    }

    /// About how many it gives, if the source has said.
    pub(crate) fn rows(&self) -> Option<usize> {
        self.statistics.num_rows.get_value().copied()
    }

    pub fn watch(&self) -> WatchedScan {
        WatchedScan { table: self.table.clone(), metrics: self.metrics.clone() }
    }

    fn count_failure(&self) -> impl Fn(&Error) + use<> {
        let source = self.table.source().to_owned();
        move |error| metrics::scan_failed(&source, error)
    }

    pub(crate) async fn profile(&self, task: Arc<TaskContext>) -> Option<Profile> {
        let (schema, metrics) = (Arc::clone(&self.request.schema), ExecutionPlanMetricsSet::new());
        let context = ReadContext { schema, hints: Vec::new(), limit: None, task, metrics, partition: 0 };
        self.reader.profile(self.splits.to_vec(), context).await
    }

    /// The reader may leave out any row that fails a hint, and need not.
    pub(crate) fn with_hints(&self, hints: Vec<Arc<dyn PhysicalExpr>>) -> Self {
        Self { hints: if self.takes_hints { hints } else { Vec::new() }, ..self.clone() }
    }

    /// The same scan with one partition for each split, in the source's order.
    pub(super) fn by_split(&self) -> Self {
        self.with_partitions(self.splits.iter().map(|split| vec![split.clone()]).collect())
    }

    /// As [`ExecutionPlan::execute`], except that it never yields of itself.
    pub(crate) fn execute_lazily(
        &self,
        partition: usize,
        task: Arc<TaskContext>,
    ) -> Result<LazyStream, Error> {
        let Some((splits, context, rows)) = self.work_of(partition, task) else {
            return Ok(stream::empty().boxed());
        };
        let batches = self.reader.read_lazily(splits, context)?.inspect_err(self.count_failure());
        Ok(batches.inspect_ok(move |batch| rows.add(batch.rows())).boxed())
    }

    /// With the counter of its rows.
    fn work_of(&self, partition: usize, task: Arc<TaskContext>) -> Option<(Vec<Split>, ReadContext, Count)> {
        let splits = self.partitions.get(partition).filter(|splits| !splits.is_empty())?;
        let context = ReadContext {
            schema: Arc::clone(&self.request.schema),
            hints: self.hints.clone(),
            limit: self.request.limit,
            task,
            metrics: self.metrics.clone(),
            partition,
        };
        let rows = MetricBuilder::new(&self.metrics).with_type(MetricType::Summary).output_rows(partition);
        Some((splits.clone(), context, rows))
    }
}

fn properties(schema: SchemaRef, partitions: usize) -> Arc<PlanProperties> {
    let properties = PlanProperties::new(
        EquivalenceProperties::new(schema),
        Partitioning::UnknownPartitioning(partitions),
        EmissionType::Incremental,
        Boundedness::Bounded,
    );
    Arc::new(properties.with_scheduling_type(SchedulingType::Cooperative))
}

fn metrics_of_planning(counts: Vec<(&'static str, usize)>) -> ExecutionPlanMetricsSet {
    let metrics = ExecutionPlanMetricsSet::new();
    for (name, count) in counts {
        MetricBuilder::new(&metrics).with_type(MetricType::Summary).global_counter(name).add(count);
    }
    metrics
}

/// Gives each split, heaviest first, to the lightest hand. There is always at least one hand.
fn deal(splits: Vec<Split>, parallelism: usize) -> Vec<Vec<Split>> {
    let mut hands = vec![(0_u64, Vec::new()); parallelism.min(splits.len()).max(1)];
    let mut splits: Vec<(usize, Split)> = splits.into_iter().enumerate().collect();
    splits.sort_by_key(|(_, split)| std::cmp::Reverse(split.weight));
    for (position, split) in splits {
        if let Some((weight, hand)) = hands.iter_mut().min_by_key(|(weight, _)| *weight) {
            *weight = weight.saturating_add(split.weight.max(1));
            hand.push((position, split));
        }
    }
    // Each hand is read in the source's own order, which is the one that people expect.
    let in_order = |(_, mut hand): (u64, Vec<(usize, Split)>)| {
        hand.sort_by_key(|(position, _)| *position);
        hand.into_iter().map(|(_, split)| split).collect()
    };
    hands.into_iter().map(in_order).collect()
}

impl ExecutionPlan for ScanExec {
    fn name(&self) -> &'static str {
        "ScanExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    /// A join computes its runtime filter only if it finds the filter here.
    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        apply_expression_roots(&self.hints, visit)
    }

    /// A recursive query runs its plan again, and a runtime filter is good for one run only.
    fn reset_state(self: Arc<Self>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { hints: Vec::new(), ..Self::clone(&self) }))
    }

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        args: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        Ok(match args.partition() {
            Some(_) if self.partitions.len() > 1 => Arc::new(Statistics::new_unknown(&self.request.schema)),
            _ if self.hints.is_empty() => Arc::clone(&self.statistics),
            _ => Arc::new(Statistics::clone(&self.statistics).to_inexact()),
        })
    }

    fn execute(&self, partition: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let schema = Arc::clone(&self.request.schema);
        let Some((splits, context, rows)) = self.work_of(partition, task) else {
            return Ok(Box::pin(EmptyRecordBatchStream::new(schema)));
        };
        let batches =
            self.reader.read(splits, context).map_err(to_datafusion)?.inspect_err(self.count_failure());
        let batches = batches.inspect_ok(move |batch| rows.add(batch.num_rows())).map_err(to_datafusion);
        Ok(make_cooperative(Box::pin(RecordBatchStreamAdapter::new(schema, batches))))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(text) = &self.text {
            return f.write_str(text);
        }
        write!(f, "Scan {}", explain::pins(&self.pins))?;
        write!(f, ", columns=[{}]", explain::columns(&self.request.schema, &self.pins).join(", "))?;
        let filters: Vec<String> = self.request.filters.iter().map(explain::filter).collect();
        write!(f, ", filters=[{}]", filters.join(", "))?;
        if let Some(limit) = self.request.limit {
            write!(f, ", limit={limit}")?;
        }
        let runtime_filters = self.hints.iter().filter(|hint| hint.expression_id().is_some()).count();
        if runtime_filters > 0 {
            write!(f, ", runtime_filters={runtime_filters}")?;
        }
        self.notes.iter().try_for_each(|(name, value)| write!(f, ", {name}={value}"))?;
        write!(f, ", splits={}", self.splits.len())
    }
}

impl fmt::Debug for ScanExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}
