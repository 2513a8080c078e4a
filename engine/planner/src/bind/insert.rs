//! Binding the source of an INSERT to the columns of its table.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{Field, Fields, Schema, SchemaRef};
use datafusion::catalog::streaming::StreamingTable;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::datasource::provider_as_source;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Values};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use skein_api::{BatchStream, Error, Result, from_datafusion, to_datafusion};
use skein_dialect::{Name, ast, parse_expression};

use super::scope::Scope;
use super::targets::{Targets, assign};
use super::{Binder, syntax};
use crate::resolve::OpenTable;

impl Binder<'_> {
    /// A plan that gives every column of the table, in order and in its type.
    pub(crate) fn plan_insert(
        &mut self,
        table: &OpenTable,
        named: &[Name],
        mut source: ast::Query,
    ) -> Result<LogicalPlan> {
        let targets = self.targets(table, named)?;
        let is_plain = source.with.is_none()
            && source.order_by.is_none()
            && source.limit_clause.is_none()
            && source.fetch.is_none();
        if let ast::SetExpr::Values(values) = source.body.as_mut()
            && is_plain
        {
            return self.plan_insert_values(values, &targets);
        }
        let (plan, _) = self.plan_query(source)?;
        targets.project(targets.type_parameters(plan).map_err(from_datafusion)?)
    }

    /// Casts each value straight to its column. A common type for each column of the list might not
    /// exist, or might lose digits.
    fn plan_insert_values(&mut self, values: &mut ast::Values, targets: &Targets) -> Result<LogicalPlan> {
        let mut rows = Vec::with_capacity(values.rows.len());
        for row in &mut values.rows {
            let mut planned = Vec::with_capacity(row.content.len());
            for (position, value) in row.content.iter_mut().enumerate() {
                let default =
                    targets.defaults.get(targets.column_of(position)).filter(|_| syntax::is_default(value));
                planned.push(default.cloned().map_or_else(|| self.plan_alone(syntax::take(value)), Ok)?);
            }
            rows.push(targets.arrange(planned, &DFSchema::empty())?);
        }
        let fields: Fields =
            targets.fields.iter().map(|field| field.as_ref().clone().with_nullable(true)).collect();
        let schema = DFSchema::try_from(Schema::new(fields)).map_err(from_datafusion)?;
        Ok(LogicalPlan::Values(Values { schema: Arc::new(schema), values: rows }))
    }

    /// As [`Binder::plan_insert`], for rows that a client uploads. Columns are matched by name.
    pub(crate) fn plan_upload(
        &mut self,
        table: &OpenTable,
        schema: &Schema,
        rows: BatchStream,
    ) -> Result<LogicalPlan> {
        let names: Vec<Name> =
            schema.fields().iter().map(|field| Name { text: field.name().clone(), quoted: false }).collect();
        let targets = self.targets(table, &names)?;
        let upload = Upload { schema: Arc::new(schema.clone()), rows: Mutex::new(Some(rows)) };
        let source = StreamingTable::try_new(Arc::clone(&upload.schema), vec![Arc::new(upload)])
            .map_err(from_datafusion)?;
        let scan = LogicalPlanBuilder::scan("upload", provider_as_source(Arc::new(source)), None);
        targets.project(scan.and_then(LogicalPlanBuilder::build).map_err(from_datafusion)?)
    }

    /// The value of a column's default, unless it differs from row to row.
    pub(crate) fn evaluate_default(
        &mut self,
        default: ast::Expr,
        column: &Field,
    ) -> Result<Option<ScalarValue>> {
        let value = assign(self.plan_alone(default)?, column, &DFSchema::empty())?;
        (!value.is_volatile()).then(|| self.context.evaluate(value).map_err(from_datafusion)).transpose()
    }

    fn targets(&mut self, table: &OpenTable, named: &[Name]) -> Result<Targets> {
        let mut targets = Targets::new(table, named)?;
        for (field, value) in targets.fields.iter().zip(&mut targets.defaults) {
            if let Some(default) = table.table.declaration(field.name()).default {
                *value = self.plan_alone(parse_expression(&default)?)?;
            }
        }
        Ok(targets)
    }

    /// With no column in sight.
    fn plan_alone(&mut self, mut value: ast::Expr) -> Result<Expr> {
        self.within(Scope::default(), |binder| {
            binder.bind_exprs(&mut value)?;
            Ok(binder.plan_bound_expr(value)?.0)
        })
    }
}

struct Upload {
    schema: SchemaRef,
    /// Until they are read.
    rows: Mutex<Option<BatchStream>>,
}

impl PartitionStream for Upload {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let read_twice = || stream::iter([Err(Error::internal("an upload was read twice"))]).boxed();
        let rows = self.rows.lock().take().unwrap_or_else(read_twice);
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), rows.map_err(to_datafusion)))
    }
}

impl fmt::Debug for Upload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Upload")
    }
}
