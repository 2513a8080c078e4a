//! Which delete files apply to which data files.
//!
//! | Kind | Applies to the data files | That are |
//! |---|---|---|
//! | Deletion vector | That it names | No newer than it |
//! | Position deletes | That its rows name, and that have no vector | No newer than it |
//! | Equality deletes | Of its partition, or all if its spec has none | Older than it |

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Bound;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use iceberg::spec::{PartitionField, Transform};
use skein_api::{Error, Result};
use skein_files::{DataFile, DeletedKeys, KeyFile, read_deletion_vector, read_position_deletes};

use super::{CONCURRENT_READS, File};
use crate::manifest::Content;
use crate::table::IcebergTable;
use crate::value::Value;
use crate::{schema, transform};

/// Of the column `file_path` in a file of position deletes.
const FILE_PATH_ID: i32 = 2_147_483_546;

/// The id of a spec and a value for each of its fields, or `None` for the whole table.
type Partition = Option<(i32, Vec<Option<Value>>)>;

/// `files` are those of `data`, in the same order.
pub(super) async fn apply(
    table: &IcebergTable,
    deletes: &[File<'_>],
    data: &[File<'_>],
    files: &mut [DataFile],
) -> Result<()> {
    if deletes.is_empty() {
        return Ok(());
    }
    let mut targets = Targets { table, data, partitions: Vec::new(), by_location: BTreeMap::new() };
    for (index, file) in data.iter().enumerate() {
        targets.partitions.push(partition(table, file));
        targets.by_location.entry(file.entry.location.as_bytes()).or_default().push(index);
    }
    let with_vectors = targets.apply_vectors(deletes, files).await?;
    targets.apply_positions(deletes, &with_vectors, files).await?;
    targets.attach_keys(deletes, files)
}

/// The data files of a scan, each known by its index.
struct Targets<'a> {
    table: &'a IcebergTable,
    data: &'a [File<'a>],
    partitions: Vec<Partition>,
    /// Nothing stops a writer from adding one file twice.
    by_location: BTreeMap<&'a [u8], Vec<usize>>,
}

impl Targets<'_> {
    fn named(&self, location: &str, delete: &File<'_>) -> impl Iterator<Item = usize> {
        let (named, sequence) = (self.by_location.get(location.as_bytes()), delete.sequence);
        named.into_iter().flatten().copied().filter(move |index| self.data[*index].sequence <= sequence)
    }

    /// Returns the files that have one.
    async fn apply_vectors(&self, deletes: &[File<'_>], files: &mut [DataFile]) -> Result<HashSet<usize>> {
        let (mut reads, mut with_vectors) = (Vec::new(), HashSet::new());
        for delete in deletes {
            let Content::DeletionVector { of, blob } = &delete.entry.content else { continue };
            for index in self.named(of, delete) {
                if !with_vectors.insert(index) {
                    return Err(Error::bad_data(format!("file {of:?} has more than one deletion vector")));
                }
                let (DataFile { location, rows, .. }, storage) =
                    (delete.checked(self.table)?, &*self.table.storage);
                reads.push(async move {
                    let deleted = read_deletion_vector(storage, &location, blob.clone(), delete.stamp).await?;
                    if Some(deleted.count()) != rows {
                        return Err(Error::bad_data(format!(
                            "a deletion vector in {location:?} does not have the number of rows that its table records"
                        )));
                    }
                    Ok((index, deleted))
                });
            }
        }
        let mut vectors = stream::iter(reads).buffer_unordered(CONCURRENT_READS);
        while let Some((index, deleted)) = vectors.try_next().await? {
            files[index].deleted.add_all(&deleted);
        }
        Ok(with_vectors)
    }

    async fn apply_positions(
        &self,
        deletes: &[File<'_>],
        with_vectors: &HashSet<usize>,
        files: &mut [DataFile],
    ) -> Result<()> {
        let mut reads = Vec::new();
        for delete in deletes {
            let Content::PositionDeletes { of } = &delete.entry.content else { continue };
            let its_partition = partition(self.table, delete);
            let is_target = |index: &usize| {
                let is_inside =
                    of.is_some() || its_partition.is_none() || its_partition == self.partitions[*index];
                is_inside && self.data[*index].sequence <= delete.sequence && !with_vectors.contains(index)
            };
            let named = self.by_location.range::<[u8], _>(named_range(delete, of.as_deref()));
            if named.flat_map(|(_, indexes)| indexes).any(is_target) {
                let file = delete.checked(self.table)?;
                reads.push(async move {
                    Ok::<_, Error>((delete, read_position_deletes(&self.table.storage, file).await?))
                });
            }
        }
        let mut read = stream::iter(reads).buffer_unordered(CONCURRENT_READS);
        while let Some((delete, positions)) = read.try_next().await? {
            for (location, deleted) in positions.iter() {
                for index in self.named(location, delete).filter(|index| !with_vectors.contains(index)) {
                    files[index].deleted.add_all(deleted);
                }
            }
        }
        Ok(())
    }

    /// The files of one partition that have the same key are read as one set, when the scan runs.
    fn attach_keys(&self, deletes: &[File<'_>], files: &mut [DataFile]) -> Result<()> {
        let mut groups = BTreeMap::<(Partition, &[i32]), Vec<&File<'_>>>::new();
        for delete in deletes {
            if let Content::EqualityDeletes { key } = &delete.entry.content {
                groups.entry((partition(self.table, delete), key)).or_default().push(delete);
            }
        }
        let mut by_partition = BTreeMap::from([(&None, Vec::from_iter(0..self.data.len()))]);
        for (index, partition) in self.partitions.iter().enumerate().filter(|(_, its)| its.is_some()) {
            by_partition.entry(partition).or_default().push(index);
        }

        let (IcebergTable { path, metadata, columns, .. }, mut key_columns) = (self.table, HashMap::new());
        for ((partition, key), group) in &groups {
            let sequence = |index: &usize| self.data[*index].sequence;
            let newest = group.iter().map(|delete| delete.sequence).max();
            let inside = by_partition.get(partition).into_iter().flatten();
            let older: Vec<_> = inside.filter(|index| Some(sequence(index)) < newest).collect();
            let Some(oldest) = older.iter().copied().map(sequence).min() else { continue };

            let key_file = |delete: &&File<'_>| {
                let DataFile { location, size, sequence, .. } = delete.checked(self.table)?;
                Ok(KeyFile { location, size, rows: delete.entry.rows, sequence })
            };
            let (columns, mapping) = (key_columns.entry(key))
                .or_insert_with(|| schema::key_columns(path, metadata, &columns.iceberg, key))
                .clone()?;
            let key_files = group.iter().filter(|delete| delete.sequence > oldest).map(key_file);
            let keys = Arc::new(DeletedKeys { columns, mapping, files: key_files.collect::<Result<_>>()? });
            older.into_iter().for_each(|index| files[*index].deleted_keys.push(Arc::clone(&keys)));
        }
        Ok(())
    }
}

/// The locations that a file of position deletes may name.
fn named_range<'a>(delete: &File<'a>, of: Option<&'a str>) -> (Bound<&'a [u8]>, Bound<&'a [u8]>) {
    let bounds = || {
        let paths = delete.entry.metrics.get(&FILE_PATH_ID)?;
        paths.lower.as_deref().zip(paths.upper.as_deref()).filter(|(lower, upper)| lower <= upper)
    };
    match of.map(|only| (only.as_bytes(), only.as_bytes())).or_else(bounds) {
        Some((lower, upper)) => (Bound::Included(lower), Bound::Included(upper)),
        None => (Bound::Unbounded, Bound::Unbounded),
    }
}

/// In a form that stays equal when a source is promoted, as a decimal is to more bytes.
fn partition(table: &IcebergTable, file: &File<'_>) -> Partition {
    let fields = file.spec.fields();
    let comparable = |(field, stored): (&PartitionField, &Option<Value>)| {
        let source = schema::schema_with(&table.metadata, &table.columns.iceberg, field.source_id)
            .and_then(|schema| schema::primitive(schema, field.source_id));
        let kind = source.map(|source| transform::result_type(field.transform, source));
        kind.and_then(|kind| stored.as_ref()?.interpret(&kind)).or_else(|| stored.clone())
    };
    let is_partitioned = fields.iter().any(|field| field.transform != Transform::Void);
    is_partitioned
        .then(|| (file.spec.spec_id(), fields.iter().zip(&file.entry.partition).map(comparable).collect()))
}
