//! UPDATE and DELETE. Neither rewrites a file: old rows are marked deleted, and new ones appended.

use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{DataType, Field, Fields, Int64Type, Schema, SchemaRef};
use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use skein_api::{BatchStream, Declaration, Error, PinnedTable, Result, Table, TableEditor};
use skein_files::{DeletedRows, FieldMapping, Mapping, POSITION_ID};

use super::draft::Draft;
use super::folder::Files;
use super::forms::{enforce, from_arrow};
use super::ledger::altered_meanwhile;
use super::table::{OpenNativeTable, PinnedFiles, data_files};

const FILE_ID: i32 = POSITION_ID - 1;
/// A file's place in the draft's list, and a row's in the file.
const KEY: [(&str, i32); 2] = [("#file", FILE_ID), ("#row", POSITION_ID)];
/// A statement that runs for many rows of parameters writes a file for each.
const MOST_OWN_FILES: usize = 8;

pub(super) struct Editor {
    table: OpenNativeTable,
    key: [FieldMapping; 2],
    schema: SchemaRef,
    /// From the first pin on.
    draft: tokio::sync::Mutex<Option<Draft>>,
}

impl Editor {
    pub(super) fn new(table: OpenNativeTable) -> Self {
        let key = KEY.map(|(name, id)| {
            let mut name = name.to_owned();
            while table.shape.has(&name) {
                name.push('#');
            }
            FieldMapping::new(name, id)
        });
        let fields = key.iter().map(|part| Arc::new(Field::new(&part.name, DataType::Int64, false)));
        let fields: Fields = fields.chain(table.shape.schema.fields().iter().cloned()).collect();
        Self { table, key, schema: Arc::new(Schema::new(fields)), draft: tokio::sync::Mutex::default() }
    }
}

#[async_trait]
impl Table for Editor {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn is_hidden(&self, column: &str) -> bool {
        self.key.iter().any(|part| part.name == column)
    }

    fn declaration(&self, column: &str) -> Declaration {
        self.table.declaration(column)
    }

    async fn pin(&self) -> Result<Arc<dyn PinnedTable>> {
        let mut draft = self.draft.lock().await;
        let draft = match &mut *draft {
            Some(draft) => draft,
            none => none.insert(Draft::begin(Arc::clone(&self.table.ledger)).await?),
        };
        if draft.columns != *self.table.columns {
            return Err(altered_meanwhile());
        }
        let mut list = data_files(&draft.files.list)?;
        for (file, place) in list.iter_mut().zip(0_i64..) {
            file.constants.push((FILE_ID, place.into()));
        }
        let mapping =
            Mapping { columns: self.key.iter().chain(&draft.shape.mapping.columns).cloned().collect() };
        Ok(Arc::new(PinnedFiles { mapping, list, _held: draft.files.clone() }))
    }
}

#[async_trait]
impl TableEditor for Editor {
    async fn replace(&self, rows: BatchStream, has_new_values: bool) -> Result<u64> {
        let mut draft = self.draft.lock().await;
        let draft =
            draft.as_mut().ok_or_else(|| Error::internal("a table was edited before it was pinned"))?;
        let deleted: Vec<_> = data_files(&draft.files.list)?.into_iter().map(|file| file.deleted).collect();
        let total = |deleted: &[DeletedRows]| deleted.iter().map(DeletedRows::count).sum::<u64>();
        let (before, deleted) = (total(&deleted), Arc::new(Mutex::new(deleted)));

        let marked = Arc::clone(&deleted);
        let values = rows.map(move |batch| take_keys(&batch?, &mut marked.lock())).boxed();
        let new = if has_new_values {
            draft.ledger.folder.write(&draft.shape, enforce(&draft.shape, values)?).await?
        } else {
            values.try_for_each(async |_| Ok(())).await.map(|()| Files::default())?
        };
        let deleted = std::mem::take(&mut *deleted.lock());
        draft.set_deleted(&deleted)?;
        draft.splice(draft.files.list.len()..draft.files.list.len(), new);
        if draft.own_files() > MOST_OWN_FILES {
            draft.merge_from(draft.files.list.len() - draft.own_files()).await?;
        }
        Ok(total(&deleted) - before)
    }

    async fn commit(&self) -> Result<()> {
        let draft = self.draft.lock().await.take();
        match draft {
            Some(draft) => draft.commit().await,
            None => Ok(()),
        }
    }
}

/// Marks each key's row deleted, and returns the other columns of those that were not so already.
fn take_keys(batch: &RecordBatch, deleted: &mut [DeletedRows]) -> Result<RecordBatch> {
    let [files, rows] = [0, 1].map(|column| batch.column(column).as_primitive::<Int64Type>().values());
    let is_first = files.iter().zip(rows).map(|(file, row)| {
        let file =
            deleted.get_mut(*file as usize).ok_or_else(|| Error::internal("a row has the key of no file"))?;
        Ok(file.insert(row.cast_unsigned()))
    });
    let is_first = BooleanArray::from(is_first.collect::<Result<Vec<_>>>()?);
    let values = batch.project(&Vec::from_iter(KEY.len()..batch.num_columns()));
    values.and_then(|values| filter_record_batch(&values, &is_first)).map_err(from_arrow)
}
