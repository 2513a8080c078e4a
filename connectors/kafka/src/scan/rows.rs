//! Records to rows: values through their decoder, metadata beside them, and the error policy.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Schema, SchemaRef};
use arrow::error::ArrowError;
use datafusion::physical_plan::metrics::Count;
use skein_api::{Error, ErrorKind, Result};
use skein_proto::kafka::ErrorPolicy;
use skein_records::{Decoder, Writer, split_prefix};
use tokio::runtime::Handle;

use super::Plan;
use crate::broker::Record;
use crate::metadata::{MetadataBuilder, is_metadata};

/// Gathers the rows of the next batch.
pub(super) struct Rows {
    plan: Arc<Plan>,
    schema: SchemaRef,
    values: Decoder,
    /// With their places in `schema`, in order.
    metadata: Vec<(usize, MetadataBuilder)>,
    /// Drives calls to the registry.
    runtime: Handle,
    bad_records: Count,
}

impl Rows {
    pub(super) fn new(
        plan: Arc<Plan>,
        schema: SchemaRef,
        runtime: Handle,
        bad_records: Count,
    ) -> Result<Self> {
        let (mut values, mut metadata) = (Vec::new(), Vec::new());
        for (place, field) in schema.fields().iter().enumerate() {
            if is_metadata(field.name()) {
                metadata.push((place, MetadataBuilder::new(field)?));
            } else {
                values.push(Arc::clone(field));
            }
        }
        // Even with no column wanted, values are decoded: a bad one must fail or drop its row.
        let values = Decoder::new(&plan.format, Arc::new(Schema::new(values)))?;
        Ok(Self { plan, schema, values, metadata, runtime, bad_records })
    }

    /// Appends a record's row, unless the policy drops it. After an error the rows are unusable.
    #[inline]
    pub(super) fn append(&mut self, record: &impl Record) -> Result<()> {
        self.try_append(record).map_err(|error| {
            let (topic, partition, offset) = (&self.plan.topic, record.partition(), record.offset());
            error.context(format!(
                "could not decode record at offset {offset} of topic {topic:?}, partition {partition}"
            ))
        })
    }

    #[inline]
    fn try_append(&mut self, record: &impl Record) -> Result<()> {
        let fault = match record.value() {
            Some(value) => self.decode(value)?,
            None => {
                self.values.append_null();
                None
            }
        };
        let failed = fault.is_some();
        if let Some(fault) = fault {
            self.bad_records.add(1);
            match self.plan.error_policy {
                ErrorPolicy::Fail => return Err(with_policy_hint(fault)),
                ErrorPolicy::DropRecord => return Ok(()),
                ErrorPolicy::FillNull => self.values.append_null(),
            }
        }
        self.metadata.iter_mut().try_for_each(|(_, column)| column.append(record, failed))
    }

    /// Appends a value, or returns what is wrong with it. An `Err` is no fault of the record's, and
    /// no policy may hide it.
    #[inline]
    fn decode(&mut self, value: &[u8]) -> Result<Option<Error>> {
        let (writer, payload) = if self.plan.prefixed {
            match split_prefix(value) {
                Ok((id, payload)) => {
                    (self.values.writer(id).map_or_else(|| self.fetch_writer(id), Ok)?, payload)
                }
                Err(fault) => return Ok(Some(fault)),
            }
        } else {
            (Writer::PINNED, value)
        };
        match self.values.decode(writer, payload) {
            Ok(()) => Ok(None),
            Err(fault) if fault.kind() == ErrorKind::BadData => Ok(Some(fault)),
            Err(error) => Err(error),
        }
    }

    #[cold]
    fn fetch_writer(&mut self, id: u32) -> Result<Writer> {
        match self.runtime.block_on(self.plan.services.registry()?.by_id(id)) {
            Ok(schema) => Ok(self.values.add_writer(&schema)),
            Err(missing) if missing.kind() == ErrorKind::NotFound => {
                Ok(self.values.refuse_writer(id, &missing))
            }
            Err(error) => Err(error),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.values.rows()
    }

    pub(super) fn buffered_bytes(&self) -> usize {
        self.values.buffered_bytes()
            + self.metadata.iter().map(|(_, column)| column.buffered_bytes()).sum::<usize>()
    }

    pub(super) fn finish(&mut self) -> Result<RecordBatch> {
        let malformed = |error: ArrowError| Error::internal("records do not form a batch").with_detail(error);
        let (_, mut columns, rows) = self.values.finish()?.into_parts();
        for (place, column) in &mut self.metadata {
            columns.insert(*place, column.finish().map_err(malformed)?);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        RecordBatch::try_new_with_options(Arc::clone(&self.schema), columns, &options).map_err(malformed)
    }
}

fn with_policy_hint(fault: Error) -> Error {
    match fault.hint() {
        Some(_) => fault,
        None => fault.with_hint(
            "To read past such records, set error_handling_policy to 'FILL_NULL' or 'DROP_RECORD'.",
        ),
    }
}
