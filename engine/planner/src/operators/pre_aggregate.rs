//! The first of the two stages of grouping.
//!
//! The second stage merges what this one gives, so a group may be given any number of times. Groups
//! that rows no longer come back to are passed on early, and the table stays small enough to be quick.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupOrdering;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, InputOrderMode, PlanProperties,
};
use futures::{TryStreamExt, stream};

use super::packed_groups::PackedGroups;
use super::{Expression, Plan, only_input};

/// About as many as the processor's own cache holds.
const FEW_GROUPS: usize = 16_384;
/// The groups so far are passed on if fewer than one row in this many belongs to the older half of them.
const RARELY: usize = 100;

#[derive(Debug)]
pub(crate) struct PreAggregateExec {
    /// It describes the work, and is never run.
    stock: AggregateExec,
    input: Plan,
    metrics: ExecutionPlanMetricsSet,
}

impl PreAggregateExec {
    pub(crate) fn in_place_of(node: &Plan) -> Option<Plan> {
        let stock = node.downcast_ref::<AggregateExec>()?;
        let suits = *stock.mode() == AggregateMode::Partial
            && stock.group_expr().is_single()
            && !stock.group_expr().is_empty()
            && *stock.input_order_mode() == InputOrderMode::Linear
            && node.output_ordering().is_none()
            && stock.limit_options().is_none()
            && stock
                .aggr_expr()
                .iter()
                .all(|it| it.groups_accumulator_supported() && it.order_bys().is_empty())
            && PackedGroups::new(&key_types(stock)).is_some();
        let (input, metrics) = (Arc::clone(stock.input()), ExecutionPlanMetricsSet::new());
        suits.then(|| Arc::new(Self { stock: stock.clone(), input, metrics }) as _)
    }
}

fn key_types(stock: &AggregateExec) -> Vec<DataType> {
    let schema = stock.schema();
    schema.fields().iter().take(stock.group_expr().expr().len()).map(|key| key.data_type().clone()).collect()
}

enum Groups {
    Packed(PackedGroups),
    /// Once a key has not fitted.
    Any(Box<dyn GroupValues>),
}

impl Groups {
    fn len(&self) -> usize {
        match self {
            Self::Packed(groups) => groups.len(),
            Self::Any(groups) => groups.len(),
        }
    }
}

struct Grouping {
    stock: AggregateExec,
    input: Option<SendableRecordBatchStream>,
    groups: Groups,
    accumulators: Vec<Box<dyn GroupsAccumulator>>,
    /// The group of each row of the last batch.
    numbers: Vec<usize>,
    /// In reverse.
    ready: Vec<RecordBatch>,
    batch_size: usize,
    memory: MemoryReservation,
    metrics: BaselineMetrics,
}

impl Grouping {
    async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while let Some(input) = self.input.as_mut().filter(|_| self.ready.is_empty()) {
            let batch = input.try_next().await?;
            let time = self.metrics.elapsed_compute().clone();
            let _timer = time.timer();
            if let Some(batch) = batch {
                self.add(&batch)?;
            } else {
                self.input = None;
                self.pass_on()?;
            }
        }
        Ok(self.ready.pop().inspect(|batch| self.metrics.record_output(batch.num_rows())))
    }

    fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let evaluate = |expression: &Expression| expression.evaluate(batch)?.into_array(batch.num_rows());
        let keys = self.stock.group_expr().expr().iter().map(|(key, _)| evaluate(key));
        let keys: Vec<ArrayRef> = keys.collect::<Result<_>>()?;
        if let Groups::Packed(groups) = &mut self.groups
            && !groups.intern(&keys, &mut self.numbers)?
        {
            self.pass_on()?;
            self.groups = any_groups(&self.stock.schema(), keys.len())?;
        }
        if let Groups::Any(groups) = &mut self.groups {
            groups.intern(&keys, &mut self.numbers)?;
        }

        let count = self.groups.len();
        let aggregates = self.stock.aggr_expr().iter().zip(self.stock.filter_expr());
        for (accumulator, (aggregate, filter)) in self.accumulators.iter_mut().zip(aggregates) {
            let filter = filter.as_ref().map(evaluate).transpose()?;
            let arguments: Vec<_> = aggregate.expressions().iter().map(evaluate).collect::<Result<_>>()?;
            accumulator.update_batch(
                &arguments,
                &self.numbers,
                filter.as_ref().and_then(|it| it.as_boolean_opt()),
                count,
            )?;
        }

        let returning = || self.numbers.iter().filter(|group| **group < count / 2).count();
        if count > FEW_GROUPS && returning() * RARELY < self.numbers.len() {
            self.pass_on()?;
        }
        if self.memory.try_resize(self.bytes()).is_err() {
            self.pass_on()?;
            match &mut self.groups {
                Groups::Packed(groups) => groups.shrink(),
                Groups::Any(groups) => groups.clear_shrink(0),
            }
            self.memory.free();
        }
        Ok(())
    }

    fn bytes(&self) -> usize {
        let of_groups = match &self.groups {
            Groups::Packed(groups) => groups.bytes(),
            Groups::Any(groups) => groups.size(),
        };
        of_groups + self.accumulators.iter().map(|accumulator| accumulator.size()).sum::<usize>()
    }

    fn pass_on(&mut self) -> Result<()> {
        let count = self.groups.len();
        if count == 0 {
            return Ok(());
        }
        let mut columns = match &mut self.groups {
            Groups::Packed(groups) => groups.take_keys()?,
            Groups::Any(groups) => {
                let keys = groups.emit(EmitTo::All)?;
                self.groups = any_groups(&self.stock.schema(), keys.len())?;
                keys
            }
        };
        for accumulator in &mut self.accumulators {
            columns.extend(accumulator.state(EmitTo::All)?);
        }
        self.accumulators = accumulators(&self.stock)?;
        let all = RecordBatch::try_new(self.stock.schema(), columns)?;
        let starts = (0..count).step_by(self.batch_size).rev();
        self.ready.splice(..0, starts.map(|start| all.slice(start, self.batch_size.min(count - start))));
        Ok(())
    }
}

fn any_groups(schema: &SchemaRef, keys: usize) -> Result<Groups> {
    new_group_values(Arc::new(Schema::new(&schema.fields()[..keys])), &GroupOrdering::None).map(Groups::Any)
}

fn accumulators(stock: &AggregateExec) -> Result<Vec<Box<dyn GroupsAccumulator>>> {
    stock.aggr_expr().iter().map(|aggregate| aggregate.create_groups_accumulator()).collect()
}

impl ExecutionPlan for PreAggregateExec {
    fn name(&self) -> &'static str {
        "PreAggregateExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.stock.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Self {
            stock: self.stock.clone(),
            input: only_input(inputs)?,
            metrics: self.metrics.clone(),
        }))
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Expression) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.stock.apply_expressions(visit)
    }

    fn execute(&self, partition: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let types = key_types(&self.stock);
        let groups = PackedGroups::new(&types).map(Groups::Packed);
        let grouping = Grouping {
            stock: self.stock.clone(),
            groups: groups.map_or_else(|| any_groups(&self.schema(), types.len()), Ok)?,
            accumulators: accumulators(&self.stock)?,
            numbers: Vec::new(),
            ready: Vec::new(),
            batch_size: task.session_config().batch_size(),
            memory: MemoryConsumer::new(self.name()).with_can_spill(true).register(task.memory_pool()),
            metrics: BaselineMetrics::new(&self.metrics, partition),
            input: Some(self.input.execute(partition, task)?),
        };
        let batches = stream::try_unfold(grouping, |mut grouping| async move {
            Ok(grouping.next_batch().await?.map(|batch| (batch, grouping)))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}

impl DisplayAs for PreAggregateExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Pre")?;
        self.stock.fmt_as(format, f)
    }
}
