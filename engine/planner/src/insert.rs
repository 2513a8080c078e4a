//! Running an INSERT.

use std::sync::Arc;

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::{DataType, SchemaRef};
use futures::StreamExt;
use skein_api::{Error, Result, TableWriter};

use crate::query::conform;
use crate::{BoundQuery, Parameters, TableId};

/// An INSERT whose names are settled. Nothing is written until it runs.
pub struct BoundInsert {
    table: TableId,
    schema: SchemaRef,
    writer: Arc<dyn TableWriter>,
    /// Gives every column of the table, in order.
    source: BoundQuery,
}

impl BoundInsert {
    pub(crate) fn new(
        table: TableId,
        schema: SchemaRef,
        writer: Arc<dyn TableWriter>,
        source: BoundQuery,
    ) -> Self {
        Self { table, schema, writer, source }
    }

    /// See [`BoundQuery::parameter_types`].
    pub fn parameter_types(&self) -> &[Option<DataType>] {
        self.source.parameter_types()
    }

    /// Adds the rows of every run in one atomic write, and returns their number.
    pub async fn run(self, parameters: &Parameters) -> Result<u64> {
        let Self { table, schema, writer, source } = self;
        let rows = source.plan(parameters).await?.run()?;
        writer.append(rows.map(move |batch| fit(&batch?, &schema, &table)).boxed()).await
    }
}

fn fit(batch: &RecordBatch, schema: &SchemaRef, table: &TableId) -> Result<RecordBatch> {
    let mut columns = schema.fields().iter().zip(batch.columns());
    match columns.find(|(field, column)| !field.is_nullable() && column.logical_null_count() > 0) {
        Some((field, _)) => Err(Error::invalid(format!(
            "column {:?} of table {:?} cannot be NULL",
            field.name(),
            table.to_string()
        ))),
        None => conform(batch, schema),
    }
}
