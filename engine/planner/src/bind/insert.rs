//! Binding the source of an INSERT to the columns of its table.

use std::fmt;
use std::sync::Arc;

use arrow::compute::can_cast_types;
use arrow::datatypes::{Field, Fields, Schema, SchemaRef};
use datafusion::catalog::streaming::StreamingTable;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::datasource::provider_as_source;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Values};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use skein_api::{BatchStream, Error, Result, from_datafusion, to_datafusion};
use skein_dialect::{Name, ast};

use super::scope::Scope;
use super::{Binder, syntax};
use crate::pick;
use crate::resolve::OpenTable;
use crate::scalar::written_cast;

impl Binder<'_> {
    /// A plan that gives every column of the table, in order and in its type.
    pub(crate) fn plan_insert(
        &mut self,
        table: &OpenTable,
        named: &[Name],
        mut source: ast::Query,
    ) -> Result<LogicalPlan> {
        let targets = Targets::new(table, named)?;
        let is_plain = source.with.is_none()
            && source.order_by.is_none()
            && source.limit_clause.is_none()
            && source.fetch.is_none();
        if let ast::SetExpr::Values(values) = source.body.as_mut()
            && is_plain
        {
            return self.within(Scope::default(), |binder| binder.plan_insert_values(values, &targets));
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
            for value in &mut row.content {
                self.bind_exprs(value)?;
                planned.push(self.plan_bound_expr(syntax::take(value))?.0);
            }
            rows.push(targets.arrange(planned, &DFSchema::empty())?);
        }
        let fields: Fields =
            targets.fields.iter().map(|field| field.as_ref().clone().with_nullable(true)).collect();
        let schema = DFSchema::try_from(Schema::new(fields)).map_err(from_datafusion)?;
        Ok(LogicalPlan::Values(Values { schema: Arc::new(schema), values: rows }))
    }
}

/// As [`Binder::plan_insert`], for rows that a client uploads. Columns are matched by name.
pub(crate) fn plan_upload(table: &OpenTable, schema: &Schema, rows: BatchStream) -> Result<LogicalPlan> {
    let names: Vec<Name> =
        schema.fields().iter().map(|field| Name { text: field.name().clone(), quoted: false }).collect();
    let targets = Targets::new(table, &names)?;
    let upload = Upload { schema: Arc::new(schema.clone()), rows: Mutex::new(Some(rows)) };
    let source = StreamingTable::try_new(Arc::clone(&upload.schema), vec![Arc::new(upload)])
        .map_err(from_datafusion)?;
    let scan = LogicalPlanBuilder::scan("upload", provider_as_source(Arc::new(source)), None);
    targets.project(scan.and_then(LogicalPlanBuilder::build).map_err(from_datafusion)?)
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

/// The columns of a table, and which of them an INSERT fills.
struct Targets {
    fields: Fields,
    /// For each value of a row, its column. Empty if the statement names none.
    named: Vec<usize>,
}

impl Targets {
    fn new(table: &OpenTable, names: &[Name]) -> Result<Self> {
        let fields = table.table.schema().fields().clone();
        let mut named = Vec::new();
        for name in names {
            match pick("column", name, fields.iter().enumerate(), |(_, field)| field.name())? {
                Some((position, _)) if !named.contains(&position) => named.push(position),
                Some(_) => {
                    return Err(Error::invalid(format!("column {:?} is given more than once", name.text)));
                }
                None => {
                    let message =
                        format!("column {:?} of table {:?} does not exist", name.text, table.id.to_string());
                    return Err(
                        Error::invalid(message).suggest(&name.text, fields.iter().map(|field| field.name()))
                    );
                }
            }
        }
        Ok(Self { fields, named })
    }

    /// Gives a parameter that is selected bare the type of the column that it fills.
    fn type_parameters(&self, plan: LogicalPlan) -> datafusion::error::Result<LogicalPlan> {
        let LogicalPlan::Projection(mut select) = plan else { return Ok(plan) };
        for (position, mut value) in select.expr.iter_mut().enumerate() {
            if let Expr::Alias(alias) = value {
                value = &mut alias.expr;
            }
            let column = self.fields.get(self.named.get(position).copied().unwrap_or(position));
            if let (Expr::Placeholder(placeholder), Some(column)) = (value, column)
                && placeholder.field.as_ref().is_none_or(|field| field.data_type().is_null())
            {
                placeholder.field = Some(Arc::new(Field::new("", column.data_type().clone(), true)));
            }
        }
        LogicalPlan::Projection(select).recompute_schema()
    }

    fn project(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let row =
            self.arrange(plan.schema().columns().into_iter().map(Expr::Column).collect(), plan.schema())?;
        let named = row.into_iter().enumerate().map(|(position, value)| value.alias(format!("#{position}")));
        LogicalPlanBuilder::from(plan)
            .project(named)
            .and_then(LogicalPlanBuilder::build)
            .map_err(from_datafusion)
    }

    /// Puts a row's values in the table's order, with NULL for each column left out.
    fn arrange(&self, values: Vec<Expr>, input: &DFSchema) -> Result<Vec<Expr>> {
        let expected = if self.named.is_empty() { self.fields.len() } else { self.named.len() };
        if values.len() > expected || values.len() < self.named.len() {
            return Err(Error::invalid(format!(
                "INSERT has {} value(s) for {expected} column(s)",
                values.len()
            )));
        }
        let mut row = vec![Expr::Literal(ScalarValue::Null, None); self.fields.len()];
        for (position, value) in values.into_iter().enumerate() {
            row[self.named.get(position).copied().unwrap_or(position)] = value;
        }
        row.into_iter().zip(&self.fields).map(|(value, field)| assign(value, field, input)).collect()
    }
}

fn assign(value: Expr, column: &Field, input: &DFSchema) -> Result<Expr> {
    let given = value.get_type(input).map_err(from_datafusion)?;
    if !can_cast_types(&given, column.data_type()) {
        let (name, wanted) = (column.name(), column.data_type());
        return Err(Error::invalid(format!(
            "column {name:?} is of type {wanted}, but the value is of type {given}"
        )));
    }
    Ok(written_cast(value, column.data_type().clone()))
}
