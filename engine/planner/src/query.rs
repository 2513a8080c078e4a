//! A query at its two resting points: bound, and ready to run.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::{StreamExt, TryStreamExt, stream};
use skein_api::{BatchStream, Error, Result, from_datafusion};
use tokio_util::sync::CancellationToken;

use crate::barrier::has_barrier;
use crate::cursor::{Progress, pass_rows_at_once, steer};
use crate::declared::{declared_type, spell_uuids};
use crate::lower::{execute_in_stable_order, has_stable_order, lower};
use crate::optimise::{Rule, optimise};
use crate::pin::Pins;
use crate::push_down::{list_more_join_keys, push_down};
use crate::rewrite::rewrite;
use crate::scalar::labelled;
use crate::{Environment, Parameters, RunContext, Supervisor, Work, Workers, explain, parameters};

/// A query whose names are settled. It has a schema, but no version of any table yet.
#[derive(Clone)]
pub struct BoundQuery {
    context: RunContext,
    plan: LogicalPlan,
    schema: SchemaRef,
    parameter_types: Vec<Option<DataType>>,
    pushdown: bool,
    stable_order: bool,
    workers: Option<Arc<dyn Workers>>,
    supervisor: Option<Arc<dyn Supervisor>>,
    progress: Arc<dyn Progress>,
}

impl BoundQuery {
    pub(crate) fn new(
        state: SessionState,
        plan: LogicalPlan,
        names: Vec<String>,
        placeholders: usize,
        environment: &dyn Environment,
    ) -> Result<Self> {
        let parameter_types = parameters::infer_types(&plan, placeholders)?;
        let plan = rewrite(plan).map_err(from_datafusion)?;
        // Coercion can change a result's type, as across a UNION. It can also fail for want of a
        // parameter's type, which the values will supply.
        let coerced =
            match state.analyzer().execute_and_check(plan.clone(), state.config_options(), |_, _| {}) {
                Err(_) if placeholders > 0 => plan.clone(),
                outcome => outcome.map_err(from_datafusion)?,
            };
        // Every column is nullable, since optimising can change its mind about that.
        let fields = coerced.schema().fields().iter().zip(names);
        let fields: Vec<_> = fields
            .map(|(field, name)| Field::new(name, labelled(field.data_type(), environment.time_zone()), true))
            .collect();
        Ok(Self {
            context: RunContext {
                state,
                rules: environment.rules(),
                cancellation: environment.cancellation().clone(),
            },
            plan,
            schema: Arc::new(Schema::new(fields)),
            parameter_types,
            pushdown: environment.pushdown(),
            stable_order: environment.stable_order(),
            workers: environment.workers(),
            supervisor: environment.supervisor(),
            progress: environment.progress(),
        })
    }

    /// The schema of every batch that the query will give. Names may repeat.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// One entry for each placeholder: its type, if the query implies one.
    pub fn parameter_types(&self) -> &[Option<DataType>] {
        &self.parameter_types
    }

    /// For each column, its type as it was declared, if that says more than the schema does.
    pub fn declared_types(&self) -> Vec<Option<String>> {
        (0..self.schema.fields().len()).map(|position| declared_type(&self.plan, position)).collect()
    }

    /// As with the setting `stable_order`, whatever the session has.
    #[must_use]
    pub fn in_stable_order(self) -> Self {
        Self { stable_order: true, ..self }
    }

    /// Pins every table, pushes down and lowers. Reads metadata, but no data.
    pub async fn plan(self, parameters: &Parameters) -> Result<PlannedQuery> {
        let mut context = self.context;
        let workers = self.workers.as_deref();
        let readers = workers.map_or(1, |workers| workers.count() * workers.threads());
        let has_barrier = has_barrier(&self.plan).map_err(from_datafusion)?;
        let mut plans = parameters.fill_in(&self.plan, self.parameter_types.len())?;
        let has_cursor =
            steer(&context.state, &mut plans, self.progress.as_ref()).map_err(from_datafusion)?;
        if has_cursor {
            // Dealing rows out would hold them back, and lose their order.
            context.state.config_mut().options_mut().execution.target_partitions = 1;
            context.rules = context.rules.without(Rule::FusedFilters).without(Rule::KeyFilters);
        }
        let pins = Pins::take(&self.plan).await?;
        if pins.iter().any(|pin| pin.pinned.delegate(0).is_some()) {
            list_more_join_keys(&mut context.state);
        }
        let mut runs = Vec::new();
        for plan in plans {
            let plan = spell_uuids(plan, &pins).map_err(from_datafusion)?;
            let plan = push_down(&context.state, &pins.attach(plan, self.pushdown)?)?;
            let plan = lower(&context.state, plan, context.rules, readers).await?;
            // They give their rows as they come.
            let workers = workers.filter(|_| !(self.stable_order && has_stable_order(&plan)));
            let plan = optimise(plan, &context, workers).await.map_err(from_datafusion)?;
            runs.push(if has_cursor { pass_rows_at_once(plan).map_err(from_datafusion)? } else { plan });
        }
        Ok(PlannedQuery {
            context,
            runs,
            schema: self.schema,
            pins,
            has_barrier,
            stable_order: self.stable_order,
            has_cursor,
            supervisor: self.supervisor,
        })
    }
}

/// A query whose rows are fixed, and not yet read.
pub struct PlannedQuery {
    context: RunContext,
    /// One plan for each row of parameters.
    runs: Vec<Arc<dyn ExecutionPlan>>,
    schema: SchemaRef,
    pins: Pins,
    has_barrier: bool,
    stable_order: bool,
    has_cursor: bool,
    supervisor: Option<Arc<dyn Supervisor>>,
}

impl PlannedQuery {
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Nothing is read until the stream is polled, and dropping it stops every scan.
    pub fn run(mut self) -> Result<BatchStream> {
        self.start()
    }

    /// The plan as lines of text. With `analyze`, runs it first and adds what each step did.
    pub async fn explain(mut self, analyze: bool) -> Result<Vec<String>> {
        if analyze {
            self.start()?.try_for_each(async |_| Ok(())).await?;
        }
        Ok(explain::lines(&self.runs, (!self.has_barrier).then_some(&self.pins), analyze))
    }

    fn start(&mut self) -> Result<BatchStream> {
        let mut work = Work { has_cursor: self.has_cursor, ..Work::default() };
        for plan in &mut self.runs {
            work.add(plan);
            *plan = self.context.guard(Arc::clone(plan)).map_err(from_datafusion)?;
        }
        let (task, schema, pins) =
            (self.context.state.task_ctx(), Arc::clone(&self.schema), self.pins.clone());
        let execute = if self.stable_order { execute_in_stable_order } else { execute_stream };
        let batches = stream::iter(self.runs.clone()).map(move |plan| {
            // A pin may be what keeps its files from being deleted.
            let _held_until_the_stream_is_dropped = &pins;
            execute(plan, Arc::clone(&task))
        });
        let batches =
            batches.try_flatten().map(move |batch| conform(&batch.map_err(from_datafusion)?, &schema));
        let batches = match &self.supervisor {
            Some(supervisor) => supervisor.supervise(work, batches.boxed()),
            None => batches.boxed(),
        };
        Ok(until_cancelled(batches, self.context.cancellation.clone()))
    }
}

/// Fails in place of the next batch, or of the end, once `cancellation` has come.
pub fn until_cancelled(batches: BatchStream, cancellation: CancellationToken) -> BatchStream {
    stream::try_unfold((batches, cancellation), |(mut batches, cancellation)| async move {
        let batch = cancellation
            .run_until_cancelled(batches.try_next())
            .await
            .filter(|_| !cancellation.is_cancelled());
        let batch = batch.ok_or_else(Error::statement_cancelled)??;
        Ok(batch.map(|batch| (batch, (batches, cancellation))))
    })
    .boxed()
}

/// Gives a batch the names and types of `schema`, by position. A value that does not fit is an error.
pub fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    let columns = batch.columns().iter().zip(schema.fields());
    let columns = columns.map(|(column, field)| cast_with_options(column, field.data_type(), &strict));
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    columns
        .collect::<Result<Vec<ArrayRef>, _>>()
        .and_then(|columns| RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options))
        .map_err(|error| from_datafusion(error.into()))
}
