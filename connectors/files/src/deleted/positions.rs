//! Parquet files that list deleted rows by `file_path` and `pos`, as Iceberg and DuckLake write them.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Int64Type, Schema};
use futures::TryStreamExt;
use skein_api::cache::{self, Cached};
use skein_api::{Error, Result, Storage};

use crate::{DataFile, DeletedRows, read_by_name};

/// By the location of each data file, as the delete file spells it.
#[derive(Debug, Default)]
pub struct PositionDeletes(HashMap<String, DeletedRows>);

impl PositionDeletes {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &DeletedRows)> {
        self.0.iter().map(|(location, rows)| (location.as_str(), rows))
    }

    fn add(&mut self, batch: &RecordBatch) -> Option<()> {
        let locations = batch.columns().first()?.as_string_view_opt()?;
        let positions = batch.columns().get(1)?.as_primitive_opt::<Int64Type>()?;
        for (location, &position) in locations.iter().flatten().zip(positions.values()) {
            let position = u64::try_from(position).ok()?;
            match self.0.get_mut(location) {
                Some(rows) => _ = rows.insert(position),
                None => _ = self.0.insert(location.to_owned(), DeletedRows::from_iter([position])),
            }
        }
        Some(())
    }
}

impl Cached for PositionDeletes {
    fn bytes(&self) -> usize {
        self.iter().map(|(location, rows)| size_of::<String>() + location.len() + rows.bytes()).sum()
    }
}

/// Cached by the file's location, size and [stamp](DataFile::stamp).
pub async fn read_position_deletes(
    storage: &Arc<dyn Storage>,
    file: DataFile,
) -> Result<Arc<PositionDeletes>> {
    let (location, stamp) = (file.location.clone(), format!("{} {:?}", file.size, file.stamp));
    let load = async {
        let columns = [("file_path", DataType::Utf8View), ("pos", DataType::Int64)];
        let schema = Schema::new(Vec::from(columns.map(|(name, of)| Field::new(name, of, false))));
        let mut batches =
            read_by_name(Arc::clone(storage), DataFile { stamp: None, ..file }, Arc::new(schema))?;
        let mut deletes = PositionDeletes::default();
        while let Some(batch) = batches.try_next().await? {
            deletes.add(&batch).ok_or_else(|| {
                Error::bad_data(format!("delete file {location:?} has a negative position"))
            })?;
        }
        Ok(deletes)
    };
    cache::get_or_load(storage.as_ref(), &location, &stamp, load).await
}
