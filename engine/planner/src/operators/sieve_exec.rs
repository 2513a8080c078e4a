//! The filter just above a scan, which also drops the rows that a join above will not match.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::BatchCoalescer;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties,
    apply_expression_roots,
};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use skein_api::{LazyBatch, to_datafusion};

use super::sieve::Sieve;
use super::{Expression, KeyFilter, Plan, only_input};
use crate::lower::ScanExec;

#[derive(Clone, Debug)]
pub(crate) struct SieveExec {
    input: Plan,
    condition: Option<Expression>,
    keys: Vec<KeyFilter>,
    projection: Vec<usize>,
    /// Whether a scan just below is to decode only the rows that each test, and then the output, needs.
    is_late: bool,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl SieveExec {
    /// It also does the work of `filter`, whose input was like this one.
    pub(crate) fn over(
        input: Plan,
        filter: Option<&FilterExec>,
        keys: Vec<KeyFilter>,
        is_late: bool,
    ) -> Plan {
        let projection = filter.and_then(|filter| filter.projection().as_deref());
        Arc::new(Self {
            condition: filter.map(|filter| Arc::clone(filter.predicate())),
            projection: projection.map_or_else(|| (0..input.schema().fields().len()).collect(), Vec::from),
            properties: Arc::clone(filter.map_or(input.properties(), |filter| filter.properties())),
            metrics: ExecutionPlanMetricsSet::new(),
            input,
            keys,
            is_late,
        })
    }

    fn input_batches(&self, partition: usize, task: Arc<TaskContext>) -> Result<Input> {
        Ok(match self.input.downcast_ref::<ScanExec>().filter(|_| self.is_late) {
            Some(scan) => {
                scan.execute_lazily(partition, task).map_err(to_datafusion)?.map_err(to_datafusion).boxed()
            }
            None => self.input.execute(partition, task)?.map_ok(|batch| Box::new(batch) as _).boxed(),
        })
    }
}

type Input = BoxStream<'static, Result<Box<dyn LazyBatch>>>;

struct Sifting {
    input: Option<Input>,
    sieve: Sieve,
    output: BatchCoalescer,
    metrics: BaselineMetrics,
}

impl Sifting {
    async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while let Some(input) = self.input.as_mut().filter(|_| !self.output.has_completed_batch()) {
            // Many batches may go by with no row, and a task must yield to be stopped.
            tokio::task::consume_budget().await;
            let batch = input.try_next().await?;
            let _timer = self.metrics.elapsed_compute().timer();
            if let Some(batch) = batch {
                self.output.push_batch(self.sieve.sift(batch.as_ref())?)?;
            } else {
                self.input = None;
                self.output.finish_buffered_batch()?;
            }
        }
        Ok(self.output.next_completed_batch().inspect(|batch| self.metrics.record_output(batch.num_rows())))
    }
}

impl ExecutionPlan for SieveExec {
    fn name(&self) -> &'static str {
        "SieveExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<Plan>) -> Result<Plan> {
        let (input, mut properties) = (only_input(inputs)?, Arc::clone(&self.properties));
        if input.output_partitioning().partition_count() != properties.partitioning.partition_count() {
            let partitioning = input.output_partitioning().clone();
            properties = Arc::new(PlanProperties::clone(&properties).with_partitioning(partitioning));
        }
        Ok(Arc::new(Self { input, properties, ..Self::clone(&self) }))
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Expression) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        apply_expression_roots(self.condition.as_slice(), visit)
    }

    fn execute(&self, partition: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let batch_size = task.session_config().batch_size();
        let sifting = Sifting {
            input: Some(self.input_batches(partition, task)?),
            sieve: Sieve::new(
                self.input.schema(),
                self.condition.clone(),
                &self.keys,
                self.projection.clone(),
            )?,
            output: BatchCoalescer::new(self.schema(), batch_size)
                .with_biggest_coalesce_batch_size(Some(batch_size / 4)),
            metrics: BaselineMetrics::new(&self.metrics, partition),
        };
        let batches = stream::try_unfold(sifting, |mut sifting| async move {
            Ok(sifting.next_batch().await?.map(|batch| (batch, sifting)))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}

impl DisplayAs for SieveExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys = Vec::from_iter(self.keys.iter().map(|filter| filter.key.to_string()));
        let keys = (!keys.is_empty()).then(|| format!("key_filters=[{}]", keys.join(", ")));
        let parts = self.condition.iter().map(ToString::to_string).chain(keys);
        write!(f, "SieveExec: {}", Vec::from_iter(parts).join(", "))
    }
}
