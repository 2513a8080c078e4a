//! From a list of files to the splits of a scan.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::common::stats::Precision;
use datafusion::common::{ScalarValue, Statistics};
use prost::Message;
use skein_api::{Result, Scan, ScanRequest, Split};
use skein_proto::files as proto;

use crate::mapping::named;
use crate::plain::Layout;
use crate::wire::{self, Recipe};
use crate::{DeletedKeys, DeletedRows, FieldMapping, Format, Mapping, StoredNames};

/// Each split of a file reads its footer again, which a smaller one would not repay.
const SMALLEST_SPLIT: u64 = 1 << 20;
/// Keeps one slow split from deciding how long a scan takes.
const LARGEST_SPLIT: u64 = 128 << 20;
/// A size comes from a table's metadata, and may be absurd.
const MOST_SPLITS_OF_A_FILE: u64 = 4096;

/// One file of a table. Build it with `..DataFile::default()`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DataFile {
    /// As [`Storage::locate`](skein_api::Storage::locate) takes it.
    pub location: String,
    /// In bytes. The footer is found from it, so a wrong one costs two more requests.
    pub size: u64,
    /// How many rows it holds, deleted ones too, if that is known exactly.
    pub rows: Option<u64>,
    /// The fields, by id, that have one value in all its rows: the sources of identity partitions.
    /// They are not read from the file. Each value is converted to its field's type.
    pub constants: Vec<(i32, ScalarValue)>,
    pub deleted: DeletedRows,
    /// Share each among the files that it applies to: it is then sent and read once.
    pub deleted_keys: Vec<Arc<DeletedKeys>>,
    /// Its place among the files of `deleted_keys`.
    pub sequence: i64,
    /// If given, fields are found by these names and the file's own ids are ignored. Share it likewise.
    pub names: Option<Arc<StoredNames>>,
    /// Tells it from any other file that has been at this location, as the time when it was written
    /// does. With one, its footer and its decoded columns are cached.
    pub stamp: Option<i64>,
}

impl DataFile {
    /// If that is known exactly.
    pub fn live_rows(&self) -> Option<u64> {
        self.most_rows().filter(|rows| *rows == 0 || self.deleted_keys.is_empty())
    }

    fn most_rows(&self) -> Option<u64> {
        self.rows.map(|rows| rows - self.deleted.count_within(rows))
    }
}

/// Has EXPLAIN say that the filters left `kept` of a table's `listed` files.
pub fn note_pruning(scan: &mut Scan, listed: usize, kept: usize) {
    scan.notes.insert(0, ("files", format!("{kept}/{listed}")));
    scan.counts.extend([("files_listed", listed), ("files_pruned", listed.saturating_sub(kept))]);
}

/// Plans to read every row of `files`. Pure.
///
/// The caller leaves out the files that `request.filters` rule out, and adds its own notes. No filter
/// is applied here, so a table may call a filter exact only if it holds for every row of every file
/// given. Within a file, pruning comes from [`ReadContext::hints`](skein_api::ReadContext::hints).
pub fn plan_scan(mapping: &Mapping, files: Vec<DataFile>, request: &ScanRequest) -> Result<Scan> {
    plan(mapping, None, files, request)
}

/// Plain files have a `layout`.
pub(crate) fn plan(
    mapping: &Mapping,
    layout: Option<&Layout>,
    mut files: Vec<DataFile>,
    request: &ScanRequest,
) -> Result<Scan> {
    files.retain(|file| file.live_rows() != Some(0));
    let statistics = Statistics::new_unknown(&request.schema).with_num_rows(row_count(&files, request.limit));
    if let Some(limit) = request.limit {
        keep_enough(&mut files, limit as u64);
    }

    // Only a read from the start can tell where a line of text ends and a quoted newline does not.
    let is_text = layout.is_some_and(|layout| matches!(layout.format, Format::Csv | Format::Json));
    let split_size = if is_text { u64::MAX } else { split_size(&files, request) };
    let (mut names, mut deleted_keys) = (Distinct::default(), Distinct::default());
    let mut constants = Constants::new(mapping, request)?;
    let mut splits = Vec::with_capacity(files.len());
    for file in files {
        let size = file.size;
        let mut split = proto::Split {
            constants: constants.encode(file.constants, &file.deleted_keys)?,
            deleted: file.deleted.encode()?.into(),
            deleted_keys: file.deleted_keys.into_iter().map(|keys| deleted_keys.position(keys)).collect(),
            names: file.names.map(|its| names.position(its)),
            location: file.location,
            size,
            rows: file.rows,
            sequence: file.sequence,
            stamp: file.stamp,
            start: 0,
            end: 0,
        };
        let pieces = size.div_ceil(split_size).clamp(1, MOST_SPLITS_OF_A_FILE);
        for piece in 1..=pieces {
            split.start = split.end;
            split.end = if piece == pieces { size } else { size / pieces * piece };
            splits.push(Split { body: split.encode_to_vec().into(), weight: split.end - split.start });
        }
    }
    let (mapping, layout) = (mapping.clone(), layout.cloned().map(Arc::new));
    let recipe =
        Recipe { mapping, layout, names: names.values, deleted_keys: deleted_keys.values }.encode()?;
    Ok(Scan { recipe, splits, statistics, notes: Vec::new(), counts: Vec::new() })
}

fn row_count(files: &[DataFile], limit: Option<usize>) -> Precision<usize> {
    let total =
        files.iter().try_fold(0_usize, |total, file| total.checked_add(file.most_rows()?.try_into().ok()?));
    match (total, limit) {
        (None, _) => Precision::Absent,
        (Some(total), Some(limit)) if total > limit => Precision::Inexact(limit),
        (Some(total), _) if files.iter().any(|file| file.live_rows().is_none()) => Precision::Inexact(total),
        (Some(total), _) => Precision::Exact(total),
    }
}

/// Drops the files that follow those known to hold `limit` rows.
fn keep_enough(files: &mut Vec<DataFile>, limit: u64) {
    let mut wanted = limit;
    files.retain(|file| {
        let is_needed = wanted > 0;
        wanted = wanted.saturating_sub(file.live_rows().unwrap_or(0));
        is_needed
    });
}

fn split_size(files: &[DataFile], request: &ScanRequest) -> u64 {
    // Each split would read up to the limit, and a count reads nothing but footers.
    if request.limit.is_some() || request.schema.fields().is_empty() {
        return u64::MAX;
    }
    let total = files.iter().fold(0_u64, |total, file| total.saturating_add(file.size));
    (total / request.parallelism.max(1) as u64).clamp(SMALLEST_SPLIT, LARGEST_SPLIT)
}

/// What files share, each once.
struct Distinct<T> {
    values: Vec<Arc<T>>,
    positions: HashMap<*const T, u32>,
}

impl<T> Default for Distinct<T> {
    fn default() -> Self {
        Self { values: Vec::new(), positions: HashMap::new() }
    }
}

impl<T> Distinct<T> {
    fn position(&mut self, value: Arc<T>) -> u32 {
        *self.positions.entry(Arc::as_ptr(&value)).or_insert_with(|| {
            self.values.push(value);
            self.values.len() as u32 - 1
        })
    }
}

/// Encodes the constants that a scan reads, each value once: a partition has many files.
struct Constants<'a> {
    columns: Vec<&'a FieldMapping>,
    encoded: HashMap<ScalarValue, Bytes>,
}

impl<'a> Constants<'a> {
    fn new(mapping: &'a Mapping, request: &ScanRequest) -> Result<Self> {
        let columns = request.schema.fields().iter().map(|column| named(&mapping.columns, column));
        Ok(Self { columns: columns.collect::<Result<_>>()?, encoded: HashMap::new() })
    }

    fn encode(
        &mut self,
        values: Vec<(i32, ScalarValue)>,
        keys: &[Arc<DeletedKeys>],
    ) -> Result<Vec<proto::Constant>> {
        let columns = self.columns.iter().copied().chain(keys.iter().flat_map(|keys| &keys.mapping.columns));
        let read = values.into_iter().filter(|(id, _)| columns.clone().any(|column| column.contains(*id)));
        read.map(|(field_id, value)| {
            let value = match self.encoded.entry(value) {
                Entry::Occupied(entry) => entry.get().clone(),
                Entry::Vacant(entry) => {
                    let bytes = wire::encode_value(entry.key())?;
                    entry.insert(bytes).clone()
                }
            };
            Ok(proto::Constant { field_id, value })
        })
        .collect()
    }
}
