//! Running an INSERT, an UPDATE or a DELETE.

use std::sync::Arc;

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::{DataType, SchemaRef};
use futures::{StreamExt, stream};
use skein_api::{Error, Result, TableEditor, TableWriter};

use crate::query::conform;
use crate::{BoundQuery, Parameters, TableId};

/// An INSERT whose names are settled. Nothing is written until it runs.
pub struct BoundInsert {
    table: TableId,
    schema: SchemaRef,
    writer: Arc<dyn TableWriter>,
    /// Each gives every column of the table, in order. They are read in turn.
    sources: Vec<BoundQuery>,
}

impl BoundInsert {
    pub(crate) fn new(
        table: TableId,
        schema: SchemaRef,
        writer: Arc<dyn TableWriter>,
        sources: Vec<BoundQuery>,
    ) -> Self {
        Self { table, schema, writer, sources }
    }

    /// See [`BoundQuery::parameter_types`].
    pub fn parameter_types(&self) -> &[Option<DataType>] {
        self.sources.first().map_or(&[], BoundQuery::parameter_types)
    }

    /// Adds the rows of every run in one atomic write, and returns their number.
    pub async fn run(self, parameters: &Parameters) -> Result<u64> {
        let Self { table, schema, writer, sources } = self;
        let mut parts = Vec::new();
        for source in sources {
            parts.push(source.plan(parameters).await?.run()?);
        }
        let rows = stream::iter(parts).flatten();
        writer.append(rows.map(move |batch| fit(&batch?, &schema, &table)).boxed()).await
    }
}

/// An UPDATE or a DELETE whose names are settled. Nothing is locked until it runs.
pub struct BoundEdit {
    pub(crate) table: TableId,
    pub(crate) editor: Arc<dyn TableEditor>,
    /// The editor's key and then, for an UPDATE, every column of the table.
    pub(crate) schema: SchemaRef,
    pub(crate) rows: BoundQuery,
    pub(crate) is_update: bool,
}

impl BoundEdit {
    /// See [`BoundQuery::parameter_types`].
    pub fn parameter_types(&self) -> &[Option<DataType>] {
        self.rows.parameter_types()
    }

    /// Each run sees what those before it did, and all take effect at once. Returns the number of rows.
    pub async fn run(self, parameters: &Parameters) -> Result<u64> {
        let mut changed = 0;
        for run in parameters.each_run() {
            let (schema, table) = (Arc::clone(&self.schema), self.table.clone());
            let rows = self.rows.clone().plan(&run).await?.run()?;
            let rows = rows.map(move |batch| fit(&batch?, &schema, &table)).boxed();
            changed += self.editor.replace(rows, self.is_update).await?;
        }
        self.editor.commit().await.map(|()| changed)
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
