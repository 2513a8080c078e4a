//! Sorting rows into `key=value` folders, in bounded memory.

use std::collections::{BTreeMap, HashMap};

use arrow::array::{Array, AsArray, RecordBatch, UInt32Array};
use arrow::compute::{CastOptions, cast_with_options, take_record_batch};
use arrow::datatypes::DataType;
use arrow::error::ArrowError;
use skein_api::{Error, Result, from_datafusion};

use crate::plain::push_folder;

/// Past this, the largest partition becomes a file, and starts another.
const MOST_BYTES: usize = 192 << 20;
const MOST_PARTITIONS: usize = 10_000;

/// The rows that are yet to be written, by folder. A writer for each would hold far more.
#[derive(Default)]
pub(super) struct Waiting {
    folders: BTreeMap<String, (usize, Vec<RecordBatch>)>,
    bytes: usize,
}

impl Waiting {
    /// `keys` has the values that place each of `rows`.
    pub(super) fn add(&mut self, keys: &RecordBatch, rows: &RecordBatch) -> Result<()> {
        let failed = |error: ArrowError| from_datafusion(error.into());
        for (folder, positions) in folders(keys).map_err(failed)? {
            let part = take_record_batch(rows, &UInt32Array::from(positions)).map_err(failed)?;
            let (bytes, batches) = self.folders.entry(folder).or_default();
            *bytes += part.get_array_memory_size();
            self.bytes += part.get_array_memory_size();
            batches.push(part);
        }
        if self.folders.len() > MOST_PARTITIONS {
            return Err(Error::limit_exceeded(format!(
                "COPY can write at most {MOST_PARTITIONS} partitions"
            ))
            .with_hint("Partition by a column with fewer values."));
        }
        Ok(())
    }

    /// The largest partition, if too much is waiting.
    pub(super) fn take_excess(&mut self) -> Option<(String, Vec<RecordBatch>)> {
        if self.bytes <= MOST_BYTES {
            return None;
        }
        let (folder, (bytes, batches)) = self.folders.iter_mut().max_by_key(|(_, (bytes, _))| *bytes)?;
        self.bytes -= std::mem::take(bytes);
        Some((folder.clone(), std::mem::take(batches)))
    }

    pub(super) fn into_rest(self) -> Vec<(String, Vec<RecordBatch>)> {
        let rest = self.folders.into_iter().map(|(folder, (_, batches))| (folder, batches));
        rest.filter(|(_, batches)| !batches.is_empty()).collect()
    }
}

fn folders(keys: &RecordBatch) -> Result<HashMap<String, Vec<u32>>, ArrowError> {
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    let texts = keys.columns().iter().map(|key| cast_with_options(key, &DataType::Utf8, &strict));
    let texts = texts.collect::<Result<Vec<_>, _>>()?;
    let (mut folders, mut folder) = (HashMap::<String, Vec<u32>>::new(), String::new());
    for row in 0..keys.num_rows() {
        folder.clear();
        for (key, text) in keys.schema_ref().fields().iter().zip(&texts) {
            push_folder(
                &mut folder,
                key.name(),
                text.is_valid(row).then(|| text.as_string::<i32>().value(row)),
            );
        }
        match folders.get_mut(&folder) {
            Some(rows) => rows.push(row as u32),
            None => _ = folders.insert(folder.clone(), vec![row as u32]),
        }
    }
    Ok(folders)
}
