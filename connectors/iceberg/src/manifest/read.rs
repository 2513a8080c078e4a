//! Decoding a manifest of any format version.

use std::collections::BTreeMap;

use apache_avro::types::Value as Avro;
use iceberg::spec::PartitionSpec;
use skein_api::{Error, Result, Storage};

use super::{Content, Entry, Metrics, avro, damaged};
use crate::objects;
use crate::value::Value;

const STATUS_DELETED: i64 = 2;

/// The live files of a manifest that was written under `spec`.
pub(crate) async fn read(storage: &dyn Storage, location: &str, spec: &PartitionSpec) -> Result<Vec<Entry>> {
    let file = objects::read(storage, location).await?;
    let partition_fields = spec.fields().len();
    // A large manifest takes long enough to hold up other tasks, and this decodes several at once.
    let decoded = tokio::task::spawn_blocking(move || decode(file.into(), partition_fields)).await;
    let decoded =
        decoded.map_err(|error| Error::internal("could not decode a manifest").with_detail(error))?;
    decoded.map_err(|cause| damaged(location, cause))
}

pub(super) fn decode(file: Vec<u8>, partition_fields: usize) -> Result<Vec<Entry>, String> {
    let mut entries = Vec::new();
    for record in avro::records(file).map_err(|error| error.to_string())? {
        let record = record.map_err(|error| error.to_string())?;
        if required(&record, "status", integer)? != STATUS_DELETED {
            entries.push(entry(required(&record, "data_file", Some)?, partition_fields)?);
        }
    }
    Ok(entries)
}

fn entry(file: &Avro, partition_fields: usize) -> Result<Entry, String> {
    let count = |value| u64::try_from(integer(value)?).ok();
    Ok(Entry {
        content: match field(file, "content").map(integer) {
            None | Some(Some(0)) => Content::Data,
            Some(Some(1)) => Content::PositionDeletes,
            Some(Some(2)) => Content::EqualityDeletes,
            Some(_) => return Err("A file has an unknown kind of content.".to_owned()),
        },
        location: required(file, "file_path", text)?.to_owned(),
        format: required(file, "file_format", text)?.to_ascii_uppercase(),
        is_encrypted: field(file, "key_metadata").and_then(bytes).is_some_and(|key| !key.is_empty()),
        size: required(file, "file_size_in_bytes", count)?,
        rows: required(file, "record_count", count)?,
        partition: match partition_fields {
            0 => Vec::new(),
            _ => required(file, "partition", |tuple| partition(tuple, partition_fields))?,
        },
        metrics: metrics(file),
    })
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

fn required<'a, T>(record: &'a Avro, name: &str, read: impl Fn(&'a Avro) -> Option<T>) -> Result<T, String> {
    field(record, name).and_then(read).ok_or_else(|| format!("An entry has no valid {name}."))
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

fn text(value: &Avro) -> Option<&str> {
    if let Avro::String(text) = value { Some(text) } else { None }
}

fn bytes(value: &Avro) -> Option<&[u8]> {
    if let Avro::Bytes(bytes) = value { Some(bytes) } else { None }
}
