//! A table's metadata file, and the choice of a snapshot from it.

use chrono::DateTime;
use iceberg::spec::{SnapshotRef, TableMetadata, Type};
use serde::Deserialize;
use serde_json::Value as Json;
use skein_api::{Error, Result, TablePath, VersionSelector};

const NEWEST_FORMAT_VERSION: u64 = 3;

pub(crate) fn parse(path: &TablePath, json: &[u8]) -> Result<TableMetadata> {
    serde_json::from_slice(json).map_err(|error| {
        // The parser only says that nothing matched, so look for the cause.
        match serde_json::from_slice(json).ok().as_ref().and_then(unknown_feature) {
            Some(feature) => unsupported(path, &feature),
            None => Error::bad_data(format!("the metadata of table {:?} is not valid", path.to_string()))
                .with_detail(error),
        }
    })
}

/// Refuses a table for a feature that cannot be honoured.
pub(crate) fn unsupported(path: &TablePath, feature: &str) -> Error {
    Error::unsupported(format!("table {:?} uses {feature}, which Skein cannot read", path.to_string()))
}

fn unknown_feature(metadata: &Json) -> Option<String> {
    let version = metadata.get("format-version")?.as_u64()?;
    if version > NEWEST_FORMAT_VERSION {
        return Some(format!("Iceberg format version {version}"));
    }
    if members(metadata, "snapshots").any(|snapshot| snapshot.get("manifests").is_some()) {
        return Some("snapshots with no manifest list".to_owned());
    }
    let name = members(metadata, "schemas").find_map(unknown_type)?;
    Some(format!("the type {name}"))
}

fn unknown_type(declared: &Json) -> Option<&str> {
    if let Some(name) = declared.as_str() {
        return Type::deserialize(declared).is_err().then_some(name);
    }
    let fields = members(declared, "fields").filter_map(|field| field.get("type"));
    let others = ["element", "key", "value"].into_iter().filter_map(|part| declared.get(part));
    fields.chain(others).find_map(unknown_type)
}

fn members<'a>(object: &'a Json, key: &str) -> impl Iterator<Item = &'a Json> + use<'a> {
    object.get(key).and_then(Json::as_array).into_iter().flatten()
}

pub(crate) fn select<'a>(
    path: &TablePath,
    metadata: &'a TableMetadata,
    selector: &VersionSelector,
) -> Result<&'a SnapshotRef> {
    let (snapshot, wanted) = match selector {
        VersionSelector::Snapshot(id) => (metadata.snapshot_by_id(*id), format!("snapshot {id}")),
        VersionSelector::Reference(name) => {
            (metadata.snapshot_for_ref(name), format!("branch or tag {name:?}"))
        }
        VersionSelector::Timestamp(micros) => {
            // The log says what was current when. A snapshot's own time would also find other branches.
            let entry =
                metadata.history().iter().rfind(|entry| entry.timestamp_ms <= micros.div_euclid(1000));
            let time =
                DateTime::from_timestamp_micros(*micros).map_or("that time".to_owned(), |t| t.to_string());
            let snapshot = entry.and_then(|entry| metadata.snapshot_by_id(entry.snapshot_id));
            (snapshot, format!("snapshot as of {time}"))
        }
        VersionSelector::Version(_) => {
            return Err(Error::unsupported("an Iceberg table cannot be read AT a VERSION")
                .with_hint("Use SNAPSHOT, TIMESTAMP or REF."));
        }
    };
    snapshot.ok_or_else(|| {
        Error::invalid(format!("table {:?} has no {wanted}", path.to_string()))
            .with_detail("It never existed, or it has expired.")
    })
}

/// Where new metadata files, manifest lists and manifests go.
pub(crate) fn folder(metadata: &TableMetadata) -> String {
    configured_folder(metadata, "write.metadata.path", "metadata")
}

pub(crate) fn data_folder(metadata: &TableMetadata) -> String {
    configured_folder(metadata, "write.data.path", "data")
}

fn configured_folder(metadata: &TableMetadata, property: &str, default: &str) -> String {
    match metadata.properties().get(property) {
        Some(folder) => folder.trim_end_matches('/').to_owned(),
        None => format!("{}/{default}", metadata.location()),
    }
}
