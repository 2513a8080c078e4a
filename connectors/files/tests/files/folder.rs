//! A folder of Parquet files, and short ways to fill it and scan it.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::concat_batches;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::json::{ArrayWriter, ReaderBuilder};
use datafusion::common::DFSchema;
use datafusion::execution::TaskContext;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::prelude::{Expr, SessionContext};
use futures::TryStreamExt;
use parquet::arrow::{ArrowWriter, PARQUET_FIELD_ID_META_KEY};
use parquet::file::properties::WriterProperties;
use skein_api::{BatchStream, ReadContext, Result, ScanRequest, Storage};
use skein_files::{DataFile, FieldMapping, Mapping, plan_scan, reader};
use tempfile::TempDir;

pub(crate) const ROWS_PER_GROUP: usize = 1000;
pub(crate) const ROWS_PER_PAGE: usize = 100;

pub(crate) struct Folder {
    directory: TempDir,
    pub(crate) storage: Arc<dyn Storage>,
}

impl Folder {
    pub(crate) fn new() -> Self {
        let directory = TempDir::new().unwrap();
        Self { storage: skein_storage::private_folder("test", directory.path()).unwrap(), directory }
    }

    pub(crate) fn path(&self, location: &str) -> PathBuf {
        self.directory.path().join(location)
    }

    /// Writes a file as another program would, with the ids that the batch's fields carry.
    pub(crate) fn put(&self, location: &str, batch: &RecordBatch) -> DataFile {
        let properties = WriterProperties::builder()
            .set_max_row_group_row_count(Some(ROWS_PER_GROUP))
            .set_data_page_row_count_limit(ROWS_PER_PAGE)
            .set_write_batch_size(ROWS_PER_PAGE);
        let file = File::create(self.path(location)).unwrap();
        let mut writer = ArrowWriter::try_new(file, batch.schema(), Some(properties.build())).unwrap();
        writer.write(batch).unwrap();
        writer.close().unwrap();
        let size = self.path(location).metadata().unwrap().len();
        DataFile {
            location: location.into(),
            size,
            rows: Some(batch.num_rows() as u64),
            ..DataFile::default()
        }
    }

    pub(crate) fn stream(
        &self,
        mapping: &Mapping,
        files: &[DataFile],
        context: &ReadContext,
    ) -> Result<BatchStream> {
        let request = ScanRequest { limit: context.limit, ..request(&context.schema) };
        let scan = plan_scan(mapping, files.to_vec(), &request)?;
        reader(&scan.recipe, Arc::clone(&self.storage))?.read(scan.splits, context.clone())
    }

    pub(crate) async fn scan(
        &self,
        mapping: &Mapping,
        files: &[DataFile],
        context: &ReadContext,
    ) -> Result<RecordBatch> {
        let batches: Vec<_> = self.stream(mapping, files, context)?.try_collect().await?;
        assert!(batches.iter().all(|batch| batch.schema() == context.schema));
        Ok(concat_batches(&context.schema, &batches).unwrap())
    }
}

pub(crate) fn request(schema: &SchemaRef) -> ScanRequest {
    ScanRequest::whole(Arc::clone(schema))
}

pub(crate) fn context(fields: impl Into<Vec<Field>>) -> ReadContext {
    ReadContext {
        schema: Arc::new(Schema::new(fields.into())),
        hints: Vec::new(),
        limit: None,
        task: Arc::new(TaskContext::default()),
        metrics: ExecutionPlanMetricsSet::new(),
        partition: 0,
    }
}

pub(crate) fn physical(filter: Expr, context: &ReadContext) -> Arc<dyn PhysicalExpr> {
    let schema = DFSchema::try_from(Arc::clone(&context.schema)).unwrap();
    SessionContext::new().create_physical_expr(filter, &schema).unwrap()
}

pub(crate) fn metric(context: &ReadContext, name: &str) -> usize {
    context.metrics.clone_inner().sum_by_name(name).unwrap().as_usize()
}

pub(crate) fn field(name: &str, data_type: DataType) -> Field {
    Field::new(name, data_type, true)
}

/// A field as a file holds it.
pub(crate) fn stored(name: &str, id: i32, data_type: DataType) -> Field {
    field(name, data_type).with_metadata([(PARQUET_FIELD_ID_META_KEY.into(), id.to_string())].into())
}

pub(crate) fn structure(fields: impl Into<Vec<Field>>) -> DataType {
    DataType::Struct(fields.into().into())
}

pub(crate) fn map(key: Field, value: Field) -> DataType {
    DataType::Map(Field::new("entries", structure([key.with_nullable(false), value]), false).into(), false)
}

pub(crate) fn mapped(name: &str, id: i32, children: impl Into<Vec<FieldMapping>>) -> FieldMapping {
    FieldMapping { children: children.into(), ..FieldMapping::new(name, id) }
}

pub(crate) fn flat(ids: &[(&str, i32)]) -> Mapping {
    Mapping { columns: ids.iter().map(|(name, id)| FieldMapping::new(*name, *id)).collect() }
}

/// Columns with the ids 1, 2, ...
pub(crate) fn columns(columns: impl IntoIterator<Item = (&'static str, ArrayRef)>) -> RecordBatch {
    let (fields, arrays): (Vec<_>, Vec<_>) = (columns.into_iter().zip(1..))
        .map(|((name, array), id)| (stored(name, id, array.data_type().clone()), array))
        .unzip();
    RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays).unwrap()
}

pub(crate) fn from_json(fields: impl Into<Vec<Field>>, rows: &str) -> RecordBatch {
    let builder = ReaderBuilder::new(Arc::new(Schema::new(fields.into()))).with_batch_size(rows.len());
    builder.build(rows.as_bytes()).unwrap().next().unwrap().unwrap()
}

/// A NULL field is left out.
pub(crate) fn to_json(batch: &RecordBatch) -> String {
    let mut writer = ArrayWriter::new(Vec::new());
    writer.write(batch).unwrap();
    writer.finish().unwrap();
    String::from_utf8(writer.into_inner()).unwrap()
}
