//! Leaving out the rows that are deleted by their values.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{is_null, nullif};
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, Rows, SortField};
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use futures::{StreamExt, TryStreamExt, stream};
use skein_api::{Error, Result, ScanRequest, Storage, from_datafusion};
use skein_proto::files as proto;

use super::{FileReader, OPENED_TOGETHER, read_in_order, unreadable};
use crate::wire::listed;
use crate::{DataFile, DeletedKeys, FieldMapping, KeyFile, Mapping, plan_scan};

/// What a key costs beyond its own bytes, with the slack of a hash table.
const KEY_OVERHEAD: usize = 64;

/// The content of the files of one [`DeletedKeys`]. All the readers of a scan share it.
pub(super) struct KeySet {
    pub(super) of: Arc<DeletedKeys>,
    encoder: RowConverter,
    /// The greatest sequence of a file that holds each key.
    newest: HashMap<Box<[u8]>, i64>,
    memory: MemoryReservation,
}

pub(super) async fn of_split(
    files: &FileReader,
    split: &proto::Split,
    task: &Arc<TaskContext>,
) -> Result<Vec<Arc<KeySet>>> {
    let mut sets = Vec::new();
    for &position in &split.deleted_keys {
        let keys = listed(&files.recipe.deleted_keys, position)?;
        let load = async || KeySet::load(Arc::clone(keys), &files.storage, task).await.map(Arc::new);
        sets.push(Arc::clone(listed(&files.key_sets, position)?.get_or_try_init(load).await?));
    }
    Ok(sets)
}

impl KeySet {
    async fn load(of: Arc<DeletedKeys>, storage: &Arc<dyn Storage>, task: &Arc<TaskContext>) -> Result<Self> {
        let parts = of.columns.fields().iter().map(|column| SortField::new(leaf_type(column.data_type())));
        let encoder = RowConverter::new(parts.collect()).map_err(unreadable)?;
        let mapping = Mapping { columns: of.mapping.columns.iter().map(without_defaults).collect() };
        let request = ScanRequest::whole(Arc::clone(&of.columns));
        let mut readings = Vec::new();
        for KeyFile { location, size, rows, sequence } in of.files.iter().cloned() {
            let file = DataFile { location, size, rows: Some(rows), ..DataFile::default() };
            let scan = plan_scan(&mapping, vec![file], &request)?;
            let batches =
                read_in_order(scan, Arc::clone(storage), Arc::clone(&of.columns), Arc::clone(task))?;
            readings.push(batches.map_ok(move |batch| (batch, sequence)).boxed());
        }

        let memory = MemoryConsumer::new("equality deletes").register(task.memory_pool());
        let mut set = Self { of, encoder, newest: HashMap::new(), memory };
        let mut batches = stream::iter(readings).flatten_unordered(OPENED_TOGETHER).boxed();
        while let Some((batch, sequence)) = batches.try_next().await? {
            set.add(&batch, sequence)?;
        }
        Ok(set)
    }

    fn add(&mut self, batch: &RecordBatch, sequence: i64) -> Result<()> {
        let mut added = 0;
        for key in &self.encode(batch.columns())? {
            let newest = self.newest.entry(key.data().into()).or_insert_with_key(|key| {
                added += key.len() + KEY_OVERHEAD;
                sequence
            });
            *newest = sequence.max(*newest);
        }
        self.memory.try_grow(added).map_err(from_datafusion)
    }

    /// Which rows of a file of this sequence remain, given their values for its columns.
    pub(super) fn survivors(&self, columns: &[ArrayRef], sequence: i64) -> Result<BooleanBuffer> {
        let keys = self.encode(columns)?;
        let survives = keys.iter().map(|key| self.newest.get(key.data()).is_none_or(|its| *its <= sequence));
        Ok(survives.collect())
    }

    fn encode(&self, columns: &[ArrayRef]) -> Result<Rows> {
        let leaves = columns.iter().map(leaf).collect::<Result<Vec<_>>>()?;
        self.encoder.convert_columns(&leaves).map_err(unreadable)
    }
}

/// A default speaks of the rows written before a field was added, and no key is one of those.
fn without_defaults(field: &FieldMapping) -> FieldMapping {
    FieldMapping {
        default: None,
        children: field.children.iter().map(without_defaults).collect(),
        ..field.clone()
    }
}

fn leaf_type(column: &DataType) -> DataType {
    match column {
        DataType::Struct(only) => only.first().map_or(DataType::Null, |only| leaf_type(only.data_type())),
        leaf => leaf.clone(),
    }
}

/// A field is NULL wherever its struct is.
fn leaf(column: &ArrayRef) -> Result<ArrayRef> {
    let Some(parent) = column.as_struct_opt() else { return Ok(Arc::clone(column)) };
    let only = parent.columns().first().ok_or_else(|| Error::internal("a part of a key has no field"))?;
    match parent.null_count() {
        0 => leaf(only),
        _ => nullif(&leaf(only)?, &is_null(parent).map_err(unreadable)?).map_err(unreadable),
    }
}
