//! From a snapshot to the files that may hold a scan's rows.

use std::collections::HashMap;

use datafusion::common::ScalarValue;
use futures::{StreamExt, TryStreamExt, stream};
use iceberg::spec::{ManifestContentType, ManifestFile, PartitionSpec, Snapshot, Transform};
use skein_api::{Error, Predicate, Result, Scan, ScanRequest};
use skein_files::DataFile;

use crate::manifest::{self, Content, Entry};
use crate::metadata::unsupported;
use crate::prune::Pruner;
use crate::schema;
use crate::table::IcebergTable;

const CONCURRENT_MANIFESTS: usize = 16;

/// The files to read, and how many they were chosen from.
#[derive(Default)]
struct Selection {
    files: Vec<DataFile>,
    live: u64,
}

pub(crate) async fn plan(table: &IcebergTable, request: &ScanRequest) -> Result<Scan> {
    let Selection { files, live } = match &table.snapshot {
        Some(snapshot) => select(table, snapshot, request).await?,
        None => Selection::default(),
    };
    let note = format!("{}/{live}", files.len());
    let mut scan = skein_files::plan_scan(&table.columns.mapping, files, request)?;
    scan.notes.insert(0, ("files", note));
    Ok(scan)
}

async fn select(table: &IcebergTable, snapshot: &Snapshot, request: &ScanRequest) -> Result<Selection> {
    if snapshot.encryption_key_id().is_some() {
        return Err(unsupported(&table.path, "encryption"));
    }
    let predicates: Vec<_> = request.filters.iter().filter_map(Predicate::of).collect();
    let specs: HashMap<_, _> = (table.metadata.partition_specs_iter())
        .map(|spec| (spec.spec_id(), (spec, Pruner::new(&predicates, &table.columns.iceberg, spec))))
        .collect();
    let manifests = manifest::read_list(&*table.lake.storage, &table.metadata, snapshot).await?;
    let specs = &specs;
    let selections = stream::iter(manifests).map(|manifest| async move {
        let (spec, pruner) = specs.get(&manifest.partition_spec_id).ok_or_else(|| {
            manifest::damaged(&manifest.manifest_path, "Its partition spec is not in the table's metadata.")
        })?;
        select_from(table, &manifest, spec, pruner).await
    });
    let merge = |mut all: Selection, one: Selection| async move {
        all.files.extend(one.files);
        all.live += one.live;
        Ok(all)
    };
    selections.buffered(CONCURRENT_MANIFESTS).try_fold(Selection::default(), merge).await
}

async fn select_from(
    table: &IcebergTable,
    manifest: &ManifestFile,
    spec: &PartitionSpec,
    pruner: &Pruner,
) -> Result<Selection> {
    let counts = manifest.added_files_count.zip(manifest.existing_files_count);
    let listed = counts.map(|(added, existing)| u64::from(added) + u64::from(existing));
    // Delete manifests are always read, so that no filter can hide them.
    if let Some(live) = listed
        && manifest.content == ManifestContentType::Data
        && !pruner.keeps_manifest(manifest.partitions.as_deref().unwrap_or_default())
    {
        return Ok(Selection { files: Vec::new(), live });
    }
    if manifest.key_metadata.as_ref().is_some_and(|key| !key.is_empty()) {
        return Err(unsupported(&table.path, "encryption"));
    }
    let mut selection = Selection::default();
    for entry in manifest::read(&*table.lake.storage, &manifest.manifest_path, spec).await? {
        selection.live += 1;
        // Now, so that no file is read and no count is answered from a table that points outside.
        table.lake.storage.locate(&entry.location)?;
        if entry.content == Content::Data && !pruner.keeps_file(&entry) {
            continue;
        }
        if let Some(feature) = unreadable(&entry) {
            return Err(unsupported(&table.path, &feature)
                .with_detail(format!("One such file is {:?}.", entry.location)));
        }
        selection.files.push(DataFile {
            constants: constants(table, spec, &entry)?,
            location: entry.location,
            size: entry.size,
            rows: Some(entry.rows),
            ..DataFile::default()
        });
    }
    // An Avro file that is cut short between blocks decodes without complaint.
    if listed.is_some_and(|listed| selection.live < listed) {
        return Err(manifest::damaged(
            &manifest.manifest_path,
            "It has fewer files than its manifest list says.",
        ));
    }
    Ok(selection)
}

fn unreadable(entry: &Entry) -> Option<String> {
    let format = &*entry.format;
    Some(match entry.content {
        Content::PositionDeletes if format == "PUFFIN" => "deletion vectors".to_owned(),
        Content::PositionDeletes => "position delete files".to_owned(),
        Content::EqualityDeletes => "equality delete files".to_owned(),
        Content::Data if entry.is_encrypted => "encryption".to_owned(),
        Content::Data if format != manifest::PARQUET => format!("{format} data files"),
        Content::Data => return None,
    })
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
