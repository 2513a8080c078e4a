//! Decoding a manifest of any format version.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use apache_avro::types::Value as Avro;
use iceberg::spec::{ManifestFile, PartitionSpec};
use skein_api::cache::{self, Cached};
use skein_api::{Error, Result, Storage};

use super::{Content, Entry, Metrics, damaged, unreadable};
use crate::objects;
use crate::value::Value;

const STATUS_DELETED: i64 = 2;

/// Its live files.
pub(crate) struct Manifest(pub Vec<Entry>);

impl Cached for Manifest {
    fn bytes(&self) -> usize {
        // A tree's nodes are about half full, and each bound is an allocation.
        const COLUMN: usize = 2 * size_of::<(i32, Metrics)>() + 32;
        let column = |its: &Metrics| COLUMN + its.lower.iter().chain(&its.upper).map(Vec::len).sum::<usize>();
        let entry = |entry: &Entry| {
            let (partition, metrics) = (size_of_val(entry.partition.as_slice()), entry.metrics.values());
            size_of::<Entry>() + entry.location.len() + partition + metrics.map(column).sum::<usize>()
        };
        self.0.iter().map(entry).sum()
    }
}

/// For a manifest that was written under `spec`.
pub(crate) async fn read(
    storage: &dyn Storage,
    listed: &ManifestFile,
    spec: &PartitionSpec,
) -> Result<Arc<Manifest>> {
    let (location, partition_fields) = (&listed.manifest_path, spec.fields().len());
    let load = async {
        let file = objects::read(storage, location).await?;
        // A large manifest takes long enough to hold up other tasks, and this decodes several at once.
        let decoded = tokio::task::spawn_blocking(move || decode(&file, partition_fields)).await;
        let decoded =
            decoded.map_err(|error| Error::internal("could not decode a manifest").with_detail(error))?;
        let entries = decoded.map_err(|error| unreadable(location, error))?;
        // An Avro file that is cut short between blocks decodes without complaint.
        if live_files(listed).is_some_and(|expected| entries.len() < expected) {
            return Err(damaged(location, "It has fewer files than its manifest list says."));
        }
        Ok(Manifest(entries))
    };
    let stamp = format!("{} {} {partition_fields}", listed.added_snapshot_id, listed.manifest_length);
    cache::get_or_load(storage, location, &stamp, load).await
}

/// The oldest lists do not say.
pub(crate) fn live_files(listed: &ManifestFile) -> Option<usize> {
    Some(listed.added_files_count? as usize + listed.existing_files_count? as usize)
}

pub(super) fn decode(file: &[u8], partition_fields: usize) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for record in skein_containers::records(file)? {
        let record = record?;
        if required(&record, "status", integer)? != STATUS_DELETED {
            let sequence = field(&record, "sequence_number").and_then(integer);
            entries
                .push(Entry { sequence, ..entry(required(&record, "data_file", Some)?, partition_fields)? });
        }
    }
    Ok(entries)
}

fn entry(file: &Avro, partition_fields: usize) -> Result<Entry> {
    let format = required(file, "file_format", text)?.to_ascii_uppercase();
    Ok(Entry {
        content: content(file, &format)?,
        location: required(file, "file_path", text)?.to_owned(),
        format,
        sequence: None,
        is_encrypted: field(file, "key_metadata").and_then(bytes).is_some_and(|key| !key.is_empty()),
        size: required(file, "file_size_in_bytes", unsigned)?,
        rows: required(file, "record_count", unsigned)?,
        partition: match partition_fields {
            0 => Vec::new(),
            _ => required(file, "partition", |tuple| partition(tuple, partition_fields))?,
        },
        metrics: metrics(file),
    })
}

fn content(file: &Avro, format: &str) -> Result<Content> {
    const REFERENCED: &str = "referenced_data_file";
    Ok(match field(file, "content").map(integer) {
        None | Some(Some(0)) => Content::Data,
        Some(Some(1)) if format == "PUFFIN" => {
            let start = required(file, "content_offset", unsigned)?;
            let end = required(file, "content_size_in_bytes", |size| start.checked_add(unsigned(size)?))?;
            Content::DeletionVector { of: required(file, REFERENCED, text)?.to_owned(), blob: start..end }
        }
        Some(Some(1)) => {
            Content::PositionDeletes { of: field(file, REFERENCED).and_then(text).map(str::to_owned) }
        }
        Some(Some(2)) => Content::EqualityDeletes { key: required(file, "equality_ids", field_ids)? },
        Some(_) => return Err(Error::bad_data("a file has an unknown kind of content")),
    })
}

fn field_ids(list: &Avro) -> Option<Vec<i32>> {
    let Avro::Array(ids) = list else { return None };
    let ids: BTreeSet<i32> =
        ids.iter().map(|id| integer(present(id)?)?.try_into().ok()).collect::<Option<_>>()?;
    (!ids.is_empty()).then(|| ids.into_iter().collect())
}

fn partition(tuple: &Avro, length: usize) -> Option<Vec<Option<Value>>> {
    let Avro::Record(fields) = tuple else { return None };
    let values = fields.iter().map(|(_, value)| match present(value) {
        None => Some(None),
        Some(value) => primitive(value).map(Some),
    });
    values.collect::<Option<Vec<_>>>().filter(|values| values.len() == length)
}

fn primitive(value: &Avro) -> Option<Value> {
    Some(match value {
        Avro::Boolean(value) => Value::Integer((*value).into()),
        Avro::Float(value) => Value::Float((*value).into()),
        Avro::Double(value) => Value::Float(*value),
        Avro::String(text) => Value::Bytes(text.clone().into()),
        Avro::Bytes(bytes) | Avro::Fixed(_, bytes) => Value::Bytes(bytes.clone()),
        other => Value::Integer(integer(other)?.into()),
    })
}

fn metrics(file: &Avro) -> BTreeMap<i32, Metrics> {
    let mut columns = BTreeMap::<i32, Metrics>::new();
    let mut gather = |name, set: fn(&mut Metrics, &Avro)| {
        let Some(Avro::Array(pairs)) = field(file, name) else { return };
        for pair in pairs {
            if let (Some(Avro::Int(id)), Some(value)) = (field(pair, "key"), field(pair, "value")) {
                set(columns.entry(*id).or_default(), value);
            }
        }
    };
    // Some writers record an unknown count as -1.
    fn count(value: &Avro) -> Option<i64> {
        integer(value).filter(|count| *count >= 0)
    }
    gather("value_counts", |column, value| column.values = count(value));
    gather("null_value_counts", |column, value| column.nulls = count(value));
    gather("nan_value_counts", |column, value| column.nans = count(value));
    gather("lower_bounds", |column, value| column.lower = bytes(value).map(Vec::from));
    gather("upper_bounds", |column, value| column.upper = bytes(value).map(Vec::from));
    columns
}

fn required<'a, T>(record: &'a Avro, name: &str, read: impl Fn(&'a Avro) -> Option<T>) -> Result<T> {
    field(record, name).and_then(read).ok_or_else(|| Error::bad_data(format!("an entry has no valid {name}")))
}

/// `None` if it is absent or null.
fn field<'a>(record: &'a Avro, name: &str) -> Option<&'a Avro> {
    let Avro::Record(fields) = record else { return None };
    present(&fields.iter().find(|(field, _)| field == name)?.1)
}

fn present(value: &Avro) -> Option<&Avro> {
    match value {
        Avro::Null => None,
        Avro::Union(_, inner) => present(inner),
        other => Some(other),
    }
}

fn integer(value: &Avro) -> Option<i64> {
    match value {
        Avro::Int(value) => Some((*value).into()),
        Avro::Long(value) => Some(*value),
        _ => None,
    }
}

fn unsigned(value: &Avro) -> Option<u64> {
    integer(value)?.try_into().ok()
}

fn text(value: &Avro) -> Option<&str> {
    if let Avro::String(text) = value { Some(text) } else { None }
}

fn bytes(value: &Avro) -> Option<&[u8]> {
    if let Avro::Bytes(bytes) = value { Some(bytes) } else { None }
}
