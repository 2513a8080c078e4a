//! The rows of a file that are no part of a snapshot: those deleted by then, and those added since.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Int64Type, Schema};
use futures::TryStreamExt;
use skein_api::cache::{self, Cached};
use skein_api::{Error, Result, Storage};
use skein_files::{DataFile, DeletedRows, read_by_name, read_deletion_vector};

use crate::metadata::{DeleteFile, ListedFile, Snapshot};

/// In a file that spans snapshots, the one that each row came with.
const SNAPSHOT_COLUMN: &str = "_ducklake_internal_snapshot_id";

pub(crate) async fn apply(
    storage: &Arc<dyn Storage>,
    file: ListedFile,
    snapshot: Snapshot,
) -> Result<DataFile> {
    let ListedFile { mut data, has_later_rows, delete_files, .. } = file;
    // Now, so that no count is answered from a file outside the scope.
    storage.locate(&data.location)?;
    if has_later_rows {
        let added = Changes::read(storage, data.clone(), Change::Added).await?;
        added.0.iter().filter(|(at, _)| **at > snapshot).for_each(|(_, rows)| data.deleted.add_all(rows));
    }
    for file in delete_files {
        match file {
            DeleteFile::Positions(file) => {
                let deleted = Changes::read(storage, file, Change::Deleted).await?;
                deleted.0.range(..=snapshot).for_each(|(_, rows)| data.deleted.add_all(rows));
            }
            DeleteFile::Vector(DataFile { location, size, stamp, .. }) => {
                let rows =
                    read_deletion_vector(&**storage, &location, 0..size, stamp.unwrap_or_default()).await?;
                data.deleted.add_all(&rows);
            }
        }
    }
    Ok(data)
}

#[derive(Clone, Copy, Debug)]
enum Change {
    /// Each row of a data file stands for itself.
    Added,
    /// Each row of a delete file gives a position. One with no snapshot is as old as that file.
    Deleted,
}

/// Positions in a data file, by the snapshot in which they changed.
#[derive(Default)]
struct Changes(BTreeMap<Snapshot, DeletedRows>);

impl Cached for Changes {
    fn bytes(&self) -> usize {
        self.0.values().map(DeletedRows::bytes).sum()
    }
}

impl Changes {
    async fn read(storage: &Arc<dyn Storage>, file: DataFile, change: Change) -> Result<Arc<Self>> {
        let (location, stamp) = (file.location.clone(), format!("{change:?} {} {:?}", file.size, file.stamp));
        let load = async {
            let column = |name, is_nullable| Field::new(name, DataType::Int64, is_nullable);
            let schema = Schema::new(match change {
                Change::Added => vec![column(SNAPSHOT_COLUMN, false)],
                Change::Deleted => vec![column(SNAPSHOT_COLUMN, true), column("pos", false)],
            });
            let whole = DataFile { deleted: DeletedRows::default(), constants: Vec::new(), ..file };
            let mut batches = read_by_name(Arc::clone(storage), whole, Arc::new(schema))?;
            let (mut changes, mut first_row) = (Self::default(), 0);
            while let Some(batch) = batches.try_next().await? {
                let damaged = || Error::bad_data(format!("delete file {location:?} has a negative position"));
                changes.add(&batch, first_row).ok_or_else(damaged)?;
                first_row += batch.num_rows() as u64;
            }
            Ok(changes)
        };
        cache::get_or_load(&**storage, &location, &stamp, load).await
    }

    fn add(&mut self, batch: &RecordBatch, first_row: u64) -> Option<()> {
        let column = |index: usize| batch.columns().get(index)?.as_primitive_opt::<Int64Type>();
        let positions = column(1);
        for (row, snapshot) in column(0)?.iter().enumerate() {
            let position = match positions {
                Some(positions) => u64::try_from(*positions.values().get(row)?).ok()?,
                None => first_row + row as u64,
            };
            self.0.entry(Snapshot(snapshot.unwrap_or(i64::MIN))).or_default().insert(position);
        }
        Some(())
    }
}
