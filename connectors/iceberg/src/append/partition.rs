//! Sorting rows into the partitions of a table.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::interleave_record_batch;
use datafusion::common::ScalarValue;
use futures::{StreamExt, stream};
use iceberg::spec::{PartitionSpec, PrimitiveType, Schema, StructType, Transform, Type};
use skein_api::{BatchStream, Error, Result, from_datafusion};

use crate::value::Value;
use crate::{schema, transform};

const BATCH_ROWS: usize = 8192;
/// About what it takes to keep track of one.
const PARTITION_BYTES: usize = 512;

/// A value for each field of the spec.
pub(super) type Partition = Vec<Option<Value>>;

pub(super) struct Partitioner {
    sources: Vec<Source>,
    types: Vec<PrimitiveType>,
}

struct Source {
    name: String,
    /// The index of a column, then of each struct field to follow within it.
    position: Vec<usize>,
    kind: PrimitiveType,
    transform: Transform,
}

impl Partitioner {
    /// Fails with a phrase for the part of the spec that cannot be computed.
    pub(super) fn new(schema: &Schema, spec: &PartitionSpec) -> Result<Self, String> {
        let sources = spec.fields().iter().map(|field| {
            let source = position(schema.as_struct(), field.source_id)
                .zip(schema::primitive(schema, field.source_id))
                .filter(|_| field.transform != Transform::Unknown)
                // Version 1 voids a partition field in place of removing it, and its column may then go.
                .or((field.transform == Transform::Void).then_some((Vec::new(), &PrimitiveType::Int)));
            let (position, kind) =
                source.ok_or_else(|| format!("an unknown partitioning, {:?}", field.name))?;
            Ok(Source { name: field.name.clone(), position, kind: kind.clone(), transform: field.transform })
        });
        let sources: Vec<_> = sources.collect::<Result<_, String>>()?;
        let types =
            sources.iter().map(|source| transform::result_type(source.transform, &source.kind)).collect();
        Ok(Self { sources, types })
    }

    /// The type of each partition field.
    pub(super) fn types(&self) -> &[PrimitiveType] {
        &self.types
    }

    fn partition(&self, batch: &RecordBatch, row: usize) -> Result<Partition> {
        self.sources.iter().map(|source| source.partition_value(batch, row)).collect()
    }
}

impl Source {
    fn partition_value(&self, batch: &RecordBatch, row: usize) -> Result<Option<Value>> {
        if self.transform == Transform::Void {
            return Ok(None);
        }
        let mismatch = || Error::internal(format!("the rows lack the source of partition {:?}", self.name));
        let (mut columns, mut leaf) = (batch.columns(), None);
        for index in &self.position {
            let column = columns.get(*index).ok_or_else(mismatch)?;
            // What lies under a NULL struct is arbitrary.
            if column.is_null(row) {
                return Ok(None);
            }
            (columns, leaf) = (column.as_struct_opt().map_or(&[][..], |inner| inner.columns()), Some(column));
        }
        let scalar = ScalarValue::try_from_array(leaf.ok_or_else(mismatch)?, row).map_err(from_datafusion)?;
        let value = match scalar {
            ScalarValue::FixedSizeBinary(_, Some(bytes)) => Value::Bytes(bytes),
            other => Value::from_scalar(&other, &self.kind).ok_or_else(mismatch)?,
        };
        let out_of_range = || Error::invalid(format!("a value of partition {:?} is out of range", self.name));
        transform::apply(self.transform, &self.kind, &value).map(Some).ok_or_else(out_of_range)
    }
}

fn position(fields: &StructType, id: i32) -> Option<Vec<usize>> {
    fields.fields().iter().enumerate().find_map(|(index, field)| match &*field.field_type {
        _ if field.id == id => Some(vec![index]),
        Type::Struct(inner) => Some([vec![index], position(inner, id)?].concat()),
        _ => None,
    })
}

/// Batches as they arrived, and where the rows of each partition are in them.
#[derive(Default)]
pub(super) struct Staged {
    batches: Vec<RecordBatch>,
    rows: BTreeMap<Partition, Vec<(usize, usize)>>,
    bytes: usize,
}

impl Staged {
    pub(super) fn add(&mut self, batch: RecordBatch, partitioner: &Partitioner) -> Result<()> {
        let known = self.rows.len();
        for row in 0..batch.num_rows() {
            self.rows.entry(partitioner.partition(&batch, row)?).or_default().push((self.batches.len(), row));
        }
        self.bytes += batch.get_array_memory_size() + batch.num_rows() * size_of::<(usize, usize)>();
        self.bytes += (self.rows.len() - known) * PARTITION_BYTES;
        self.batches.push(batch);
        Ok(())
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// The rows of a partition are copied out only as its stream is read.
    pub(super) fn into_partitions(self) -> Vec<(Partition, BatchStream)> {
        let batches = Arc::new(self.batches);
        let gather = |rows: Vec<(usize, usize)>| {
            let batches = Arc::clone(&batches);
            let gathered = stream::iter(rows).chunks(BATCH_ROWS).map(move |rows| {
                interleave_record_batch(&batches.iter().collect::<Vec<_>>(), &rows)
                    .map_err(|error| from_datafusion(error.into()))
            });
            gathered.boxed()
        };
        self.rows.into_iter().map(|(partition, rows)| (partition, gather(rows))).collect()
    }
}
