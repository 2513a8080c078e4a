//! From a snapshot to the files that may hold a scan's rows.

mod deletes;

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::ScalarValue;
use futures::{StreamExt, TryStreamExt, stream};
use iceberg::spec::{ManifestContentType, ManifestFile, PartitionSpec, Snapshot, Transform};
use skein_api::{Error, Predicate, Result, Scan, ScanRequest};
use skein_files::DataFile;

use crate::manifest::{self, Content, Entry, Manifest};
use crate::metadata::unsupported;
use crate::prune::Pruner;
use crate::schema;
use crate::table::IcebergTable;

const CONCURRENT_READS: usize = 16;

/// A manifest that the filters did not rule out.
struct Opened<'a> {
    listed: &'a ManifestFile,
    spec: &'a PartitionSpec,
    pruner: &'a Pruner,
    manifest: Arc<Manifest>,
}

/// An entry, with what it takes from its manifest.
#[derive(Clone, Copy)]
struct File<'a> {
    entry: &'a Entry,
    spec: &'a PartitionSpec,
    sequence: i64,
    /// A snapshot that was written no earlier than the file, and so was not of a table that it replaced.
    stamp: i64,
}

pub(crate) async fn plan(table: &IcebergTable, request: &ScanRequest) -> Result<Scan> {
    let (files, listed) = match &table.snapshot {
        Some(snapshot) => select(table, snapshot, request).await?,
        None => (Vec::new(), 0),
    };
    let kept = files.len();
    let mut scan = skein_files::plan_scan(&table.columns.mapping, files, request)?;
    skein_files::note_pruning(&mut scan, listed, kept);
    Ok(scan)
}

/// The files to read, and how many they were chosen from.
async fn select(
    table: &IcebergTable,
    snapshot: &Snapshot,
    request: &ScanRequest,
) -> Result<(Vec<DataFile>, usize)> {
    if snapshot.encryption_key_id().is_some() {
        return Err(unsupported(&table.path, "encryption"));
    }
    let predicates: Vec<_> = request.filters.iter().filter_map(Predicate::of).collect();
    let specs: HashMap<_, _> = (table.metadata.partition_specs_iter())
        .map(|spec| (spec.spec_id(), (spec, Pruner::new(&predicates, &table.columns.iceberg, spec))))
        .collect();
    let list = manifest::cached_list(&*table.storage, &table.metadata, snapshot).await?;

    let (mut openings, mut live) = (Vec::new(), 0);
    for listed in &list.0 {
        let (spec, pruner) = specs.get(&listed.partition_spec_id).ok_or_else(|| {
            manifest::damaged(&listed.manifest_path, "Its partition spec is not in the table's metadata.")
        })?;
        // A delete reaches only its own partition, so it is ruled out with the rows that it deletes.
        match manifest::live_files(listed) {
            Some(count) if !pruner.keeps_manifest(listed.partitions.as_deref().unwrap_or_default()) => {
                live += if listed.content == ManifestContentType::Data { count } else { 0 };
            }
            _ => openings.push(open(table, listed, spec, pruner)),
        }
    }
    let manifests: Vec<Opened<'_>> = stream::iter(openings).buffered(CONCURRENT_READS).try_collect().await?;

    let (mut data, mut deletes) = (Vec::new(), Vec::new());
    for Opened { listed, spec, pruner, manifest } in &manifests {
        for entry in &manifest.0 {
            let sequence = entry.sequence.unwrap_or(listed.sequence_number);
            let file = File { entry, spec, sequence, stamp: listed.added_snapshot_id };
            if entry.content == Content::Data {
                live += 1;
                data.extend(pruner.keeps_file(entry).then_some(file));
            } else {
                deletes.push(file);
            }
        }
    }
    let mut files: Vec<_> = data.iter().map(|file| data_file(table, file)).collect::<Result<_>>()?;
    deletes::apply(table, &deletes, &data, &mut files).await?;
    Ok((files, live))
}

async fn open<'a>(
    table: &IcebergTable,
    listed: &'a ManifestFile,
    spec: &'a PartitionSpec,
    pruner: &'a Pruner,
) -> Result<Opened<'a>> {
    if listed.key_metadata.as_ref().is_some_and(|key| !key.is_empty()) {
        return Err(unsupported(&table.path, "encryption"));
    }
    Ok(Opened { listed, spec, pruner, manifest: manifest::read(&*table.storage, listed, spec).await? })
}

fn data_file(table: &IcebergTable, file: &File<'_>) -> Result<DataFile> {
    Ok(DataFile { constants: constants(table, file.spec, file.entry)?, ..file.checked(table)? })
}

impl File<'_> {
    /// Now, so that no count is answered from a file that could not be read.
    fn checked(&self, table: &IcebergTable) -> Result<DataFile> {
        let Entry { content, location, format, is_encrypted, size, rows, .. } = self.entry;
        table.storage.locate(location)?;
        let unreadable = match content {
            _ if *is_encrypted => Some("encryption".to_owned()),
            Content::DeletionVector { .. } => None,
            _ if format == manifest::PARQUET => None,
            Content::Data => Some(format!("{format} data files")),
            _ => Some(format!("{format} delete files")),
        };
        if let Some(feature) = unreadable {
            return Err(
                unsupported(&table.path, &feature).with_detail(format!("One such file is {location:?}."))
            );
        }
        Ok(DataFile {
            location: location.clone(),
            size: *size,
            rows: Some(*rows),
            sequence: self.sequence,
            stamp: Some(self.stamp),
            ..DataFile::default()
        })
    }
}

/// The sources of identity partitions, which a file taken over from Hive does not itself hold.
fn constants(table: &IcebergTable, spec: &PartitionSpec, entry: &Entry) -> Result<Vec<(i32, ScalarValue)>> {
    let mut constants = Vec::new();
    for (field, stored) in spec.fields().iter().zip(&entry.partition) {
        let source = schema::primitive(&table.columns.iceberg, field.source_id);
        let (Transform::Identity, Some(kind)) = (field.transform, source) else { continue };
        let value = match stored {
            None => ScalarValue::Null,
            Some(stored) => {
                stored.interpret(kind).and_then(|value| value.to_scalar(kind)).ok_or_else(|| {
                    Error::bad_data(format!(
                        "partition {:?} of file {:?} is not a {kind}",
                        field.name, entry.location
                    ))
                })?
            }
        };
        constants.push((field.source_id, value));
    }
    Ok(constants)
}
