//! The files of one version: what is left of the `add` actions once the log has been replayed.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch, StringArray, StructArray};
use arrow::compute::{cast, concat_batches, is_null, nullif};
use arrow::datatypes::{DataType, Int32Type, Int64Type};
use datafusion::common::ScalarValue;
use delta_kernel::actions::deletion_vector::DeletionVectorDescriptor;
use delta_kernel::engine::arrow_conversion::TryIntoArrow;
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::scan::{StatsOptions, scan_row_schema};
use delta_kernel::{Engine, KernelError, KernelResult, SnapshotRef};
use skein_api::cache::Cached;
use skein_api::{Result, from_datafusion};
use skein_files::{DataFile, DeletedRows, Partitions};

use crate::folder::Folder;
use crate::schema::Columns;
use crate::table::DeltaTable;
use crate::vectors::Vector;
use crate::{kernel, partitions};

/// Each array has a row for each file.
pub(crate) struct LiveFiles {
    pub(crate) files: Vec<LiveFile>,
    pub(crate) partitions: Partitions,
    /// A struct with the layout of the protocol's per-file statistics.
    pub(crate) statistics: Option<ArrayRef>,
}

pub(crate) struct LiveFile {
    pub(crate) location: String,
    size: u64,
    modified_at: i64,
    /// Deleted ones too.
    pub(crate) rows: Option<u64>,
    pub(crate) vector: Option<Arc<Vector>>,
}

impl Cached for LiveFiles {
    fn bytes(&self) -> usize {
        let of_file = |file: &LiveFile| {
            size_of::<LiveFile>() + file.location.len() + file.vector.as_deref().map_or(0, Vector::bytes)
        };
        let arrays =
            self.partitions.0.columns().iter().chain(&self.statistics).map(Array::get_array_memory_size);
        self.files.iter().map(of_file).chain(arrays).sum()
    }
}

impl LiveFiles {
    /// Every path is checked now, so that no filter or count hides one that is out of scope.
    pub(crate) async fn replay(table: &DeltaTable) -> Result<Self> {
        let DeltaTable { segment, definition } = table.clone();
        let replay = move |engine: &dyn Engine| {
            Self::of(&live_actions(&definition.snapshot, engine)?, &segment.folder, &definition.columns)
        };
        kernel::run(&table.segment, replay).await
    }

    fn of(actions: &ArrayRef, folder: &Folder, columns: &Columns) -> KernelResult<Self> {
        let (paths, sizes) = (texts(actions, &["path"])?, integers(actions, &["size"])?);
        let times = integers(actions, &["modificationTime"])?;
        let rows = integers(actions, &["stats_parsed", "numRecords"])?;
        let described = paths.iter().zip(&sizes).zip(&times).zip(&rows).zip(descriptors(actions)?);
        let files = described.map(|((((path, size), modified_at), rows), descriptor)| {
            let location = folder.resolve(path.unwrap_or_default())?;
            let size = size.and_then(|size| u64::try_from(size).ok());
            Ok(LiveFile {
                size: size.ok_or_else(|| folder.damaged(format!("File {location:?} has no valid size.")))?,
                modified_at: modified_at.unwrap_or_default(),
                rows: rows.and_then(|rows| rows.try_into().ok()),
                vector: descriptor.map(|its| Vector::new(its, folder).map(Arc::new)).transpose()?,
                location,
            })
        });
        let files: Vec<_> = files.collect::<Result<_>>().map_err(KernelError::generic_err)?;

        // The kernel tells files apart by how their paths are spelt, and by their deletion vectors.
        let mut locations = HashSet::new();
        if let Some(twin) = files.iter().find(|file| !locations.insert(&file.location)) {
            return Err(KernelError::generic(format!("It lists file {:?} twice", twin.location)));
        }
        let maps = required(actions, &["fileConstantValues", "partitionValues"])?;
        let maps = maps.as_map_opt().ok_or_else(|| KernelError::unexpected_column_type("partitionValues"))?;
        let partitions = partitions::read(maps, &columns.partitions)?;
        Ok(Self { files, partitions, statistics: field(actions, &["stats_parsed"]) })
    }

    /// By the log's own figures, if it has them for every file.
    pub(crate) fn recorded_rows(&self) -> Option<usize> {
        self.files.iter().try_fold(0_usize, |total, file| {
            let deleted = file.vector.as_deref().map_or(0, Vector::cardinality);
            total.checked_add(file.rows?.checked_sub(deleted)?.try_into().ok()?)
        })
    }

    /// `position` is that of one of its files.
    pub(crate) fn to_read(
        &self,
        position: usize,
        deleted: DeletedRows,
        columns: &Columns,
    ) -> Result<DataFile> {
        let LiveFile { location, size, modified_at, rows, .. } = &self.files[position];
        let constants = columns.partitions.iter().zip(self.partitions.0.columns()).map(|(column, values)| {
            Ok((column.id, ScalarValue::try_from_array(values, position).map_err(from_datafusion)?))
        });
        Ok(DataFile {
            location: location.clone(),
            size: *size,
            rows: *rows,
            constants: constants.collect::<Result<_>>()?,
            deleted,
            names: columns.names.clone(),
            stamp: Some(*modified_at),
            ..DataFile::default()
        })
    }
}

/// As one struct, oldest commit first.
fn live_actions(snapshot: &SnapshotRef, engine: &dyn Engine) -> KernelResult<ArrayRef> {
    let scan = Arc::clone(snapshot).scan_builder();
    let scan = scan.with_stats(StatsOptions::all_struct()).without_row_transforms().build()?;
    let mut batches = Vec::<RecordBatch>::new();
    for found in scan.scan_metadata(engine)? {
        let live = ArrowEngineData::try_from_engine_data(found?.scan_files.apply_selection_vector()?)?;
        batches.push(live.record_batch().clone());
    }
    let schema = match batches.first() {
        Some(batch) => batch.schema(),
        None => Arc::new(scan_row_schema().as_ref().try_into_arrow()?),
    };
    Ok(Arc::new(StructArray::from(concat_batches(&schema, batches.iter().rev())?)))
}

fn descriptors(actions: &ArrayRef) -> KernelResult<Vec<Option<DeletionVectorDescriptor>>> {
    let vectors = &required(actions, &["deletionVector"])?;
    let small = |name| Ok::<_, KernelError>(cast(&required(vectors, &[name])?, &DataType::Int32)?);
    let (kinds, places) = (texts(vectors, &["storageType"])?, texts(vectors, &["pathOrInlineDv"])?);
    let (offsets, sizes, counts) =
        (small("offset")?, small("sizeInBytes")?, integers(vectors, &["cardinality"])?);
    let (offsets, sizes) = (offsets.as_primitive::<Int32Type>(), sizes.as_primitive::<Int32Type>());
    let descriptor = |row| {
        let kind = kinds.value(row);
        Ok(DeletionVectorDescriptor {
            storage_type: kind.parse().map_err(|_| {
                KernelError::unsupported(format!("A deletion vector has the storage type {kind:?}"))
            })?,
            path_or_inline_dv: places.value(row).to_owned(),
            offset: offsets.is_valid(row).then(|| offsets.value(row)),
            size_in_bytes: sizes.value(row),
            cardinality: counts.value(row),
        })
    };
    (0..vectors.len()).map(|row| vectors.is_valid(row).then(|| descriptor(row)).transpose()).collect()
}

/// Follows names through structs. It is NULL wherever one of them is.
pub(crate) fn field(array: &ArrayRef, path: &[&str]) -> Option<ArrayRef> {
    path.iter().try_fold(Arc::clone(array), |parent, name| {
        nullif(parent.as_struct_opt()?.column_by_name(name)?, &is_null(&parent).ok()?).ok()
    })
}

fn required(array: &ArrayRef, path: &[&str]) -> KernelResult<ArrayRef> {
    field(array, path).ok_or_else(|| KernelError::missing_data(path.join(".")))
}

fn texts(array: &ArrayRef, path: &[&str]) -> KernelResult<StringArray> {
    Ok(cast(&required(array, path)?, &DataType::Utf8)?.as_string().clone())
}

/// All NULL if there is no such field.
fn integers(array: &ArrayRef, path: &[&str]) -> KernelResult<Int64Array> {
    let Some(found) = field(array, path) else { return Ok(Int64Array::new_null(array.len())) };
    Ok(cast(&found, &DataType::Int64)?.as_primitive::<Int64Type>().clone())
}
