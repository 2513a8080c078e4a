//! Records to rows: values through their decoder, other parts beside them, and the error policy.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Fields, SchemaRef};
use datafusion::physical_plan::metrics::Count;
use skein_api::{Error, Result};
use skein_proto::kafka::ErrorPolicy;
use skein_records::Format;

use super::Plan;
use super::parts::{PartBuilder, malformed};
use super::payloads::Payloads;
use crate::broker::Record;

/// Gathers the rows of the next batch.
pub(super) struct Rows {
    plan: Arc<Plan>,
    schema: SchemaRef,
    /// Even with no column wanted, values and keys are decoded: a bad one must fail or drop its row.
    values: Payloads,
    /// Keeps no column. `None` if no key can be bad.
    key_check: Option<Payloads>,
    /// Whether the table is external, so that every message must have a value.
    is_external: bool,
    /// With their places in `schema`, in order.
    parts: Vec<(usize, PartBuilder)>,
    bad_records: Count,
}

impl Rows {
    pub(super) fn new(plan: Arc<Plan>, schema: SchemaRef, bad_records: Count) -> Result<Self> {
        let (value, key) = (&plan.shape.value, &plan.shape.key);
        let (of_values, mut wanted, mut parts) = (value.columns()?, Vec::new(), Vec::new());
        for (place, field) in schema.fields().iter().enumerate() {
            match of_values.fields().find(field.name()) {
                Some(_) => wanted.push(Arc::clone(field)),
                None => parts.push((place, PartBuilder::new(&plan, &[], field)?)),
            }
        }
        let can_be_bad = !plan.keys_are_guessed && !key.is_undecoded();
        Ok(Self {
            values: Payloads::new(&plan, value, wanted.into())?,
            key_check: can_be_bad.then(|| Payloads::new(&plan, key, Fields::empty())).transpose()?,
            is_external: matches!(value, Format::DeclaredCsv { .. } | Format::DeclaredJson(_)),
            plan,
            schema,
            parts,
            bad_records,
        })
    }

    /// Appends a record's row, unless the policy drops it. Returns whether it did. After an error
    /// the rows are unusable.
    #[inline]
    pub(super) fn append(&mut self, record: &impl Record) -> Result<bool> {
        self.try_append(record).map_err(|error| {
            let (topic, partition, offset) = (&self.plan.topic, record.partition(), record.offset());
            error.context(format!(
                "could not decode record at offset {offset} of topic {topic:?}, partition {partition}"
            ))
        })
    }

    #[inline]
    fn try_append(&mut self, record: &impl Record) -> Result<bool> {
        let fault = self.decode(record)?;
        if let Some(fault) = &fault {
            self.bad_records.add(1);
            match self.plan.error_policy {
                ErrorPolicy::Fail => return Err(self.with_remedy(fault.clone())),
                ErrorPolicy::DropRecord => return Ok(false),
                ErrorPolicy::FillNull => self.values.decoder.append_null(),
            }
        }
        self.parts.iter_mut().try_for_each(|(_, column)| column.append(record, fault.as_ref()))?;
        Ok(true)
    }

    /// Appends the value's columns, or returns what is wrong with the record.
    #[inline]
    fn decode(&mut self, record: &impl Record) -> Result<Option<Error>> {
        if let Some(check) = &mut self.key_check
            && let Some(key) = record.key()
            && let Some(fault) = check.decode(key)?
        {
            return Ok(Some(fault.context("its key is bad").with_hint(
                "Check key_decode_mode and key_confluent_wire_protocol. To read past such records, set \
                 error_handling_policy to 'FILL_NULL' or 'DROP_RECORD'.",
            )));
        }
        match record.value() {
            Some(value) => self.values.decode(value),
            None if self.is_external => Ok(Some(Error::bad_data("message has no value"))),
            None => {
                self.values.decoder.append_null();
                Ok(None)
            }
        }
    }

    fn with_remedy(&self, fault: Error) -> Error {
        match fault.hint() {
            Some(_) => fault,
            None if self.is_external => {
                fault.with_hint("To get a row for such a message, select __mo_error_message.")
            }
            None => fault.with_hint(
                "To read past such records, set error_handling_policy to 'FILL_NULL' or 'DROP_RECORD'.",
            ),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.values.decoder.rows()
    }

    pub(super) fn buffered_bytes(&self) -> usize {
        let parts = self.parts.iter().map(|(_, column)| column.buffered_bytes(self.len()));
        self.values.decoder.buffered_bytes() + parts.sum::<usize>()
    }

    pub(super) fn finish(&mut self) -> Result<RecordBatch> {
        if let Some(check) = &mut self.key_check {
            check.decoder.finish()?;
        }
        let (_, mut columns, rows) = self.values.decoder.finish()?.into_parts();
        for (place, column) in &mut self.parts {
            columns.insert(*place, column.finish()?);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        RecordBatch::try_new_with_options(Arc::clone(&self.schema), columns, &options).map_err(malformed)
    }
}
