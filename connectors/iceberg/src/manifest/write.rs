//! Encoding a manifest of added data files.

use apache_avro::types::Value as Avro;
use iceberg::spec::{FieldSummary, FormatVersion, PartitionSpec, PrimitiveType, Schema, Type};
use serde_json::{Value as Json, json};
use skein_api::{Error, Result};

use super::{Entry, Metrics, avro};
use crate::value::Value;

const STATUS_ADDED: i32 = 1;
/// Version 1 requires the field, and nothing reads it.
const BLOCK_SIZE: i64 = 64 << 20;

/// `partition_types` has the type of each field of `spec`.
///
/// Entries inherit their sequence numbers from the manifest list, so one manifest serves every
/// attempt at a commit.
pub(crate) fn encode(
    version: FormatVersion,
    schema: &Schema,
    spec: &PartitionSpec,
    partition_types: &[PrimitiveType],
    snapshot_id: i64,
    entries: &[Entry],
) -> Result<Vec<u8>> {
    let metadata = vec![
        ("schema", json!(schema).to_string()),
        ("schema-id", schema.schema_id().to_string()),
        ("partition-spec", json!(spec.fields()).to_string()),
        ("partition-spec-id", spec.spec_id().to_string()),
        ("format-version", (version as u8).to_string()),
        ("content", "data".to_owned()),
    ];
    let record = |entry| Ok(entry_record(version, snapshot_id, file_fields(entry, partition_types, spec)?));
    let records = entries.iter().map(record).collect::<Result<_>>()?;
    avro::container(&entry_schema(version, spec, partition_types).to_string(), metadata, records)
        .map_err(|error| Error::internal("could not encode a manifest").with_detail(error))
}

/// What the manifest list says of each partition field.
pub(crate) fn summarise(partition_types: &[PrimitiveType], entries: &[Entry]) -> Vec<FieldSummary> {
    let summary = |(index, kind)| {
        let partitions = entries.iter().filter_map(move |entry: &Entry| entry.partition.get::<usize>(index));
        let values = partitions.clone().flatten();
        let ordered = values.clone().filter(|value| !value.is_nan());
        let bound = |value: Option<&Value>| value?.to_bound(kind).map(Into::into);
        FieldSummary {
            contains_null: partitions.clone().any(Option::is_none),
            contains_nan: Some(values.clone().any(Value::is_nan)),
            lower_bound: bound(ordered.clone().min()),
            upper_bound: bound(ordered.max()),
        }
    };
    partition_types.iter().enumerate().map(summary).collect()
}

fn entry_schema(version: FormatVersion, spec: &PartitionSpec, partition_types: &[PrimitiveType]) -> Json {
    let required = |id: i32, name: &str, kind: Json| json!({ "name": name, "type": kind, "field-id": id });
    let optional = |id: i32, name: &str, kind: Json| {
        let union = json!(["null", kind]);
        json!({ "name": name, "type": union, "default": null, "field-id": id })
    };
    let record = |name: &str, fields: Vec<Json>| json!({ "type": "record", "name": name, "fields": fields });
    let by_column = |key_id: i32, kind: &str| {
        let value_id = key_id + 1;
        let pair = vec![required(key_id, "key", json!("int")), required(value_id, "value", json!(kind))];
        let items = record(&format!("k{key_id}_v{value_id}"), pair);
        json!({ "type": "array", "logicalType": "map", "items": items })
    };
    let partition = (spec.fields().iter().zip(partition_types)).map(|(field, kind)| {
        optional(field.field_id, &avro_name(&field.name), avro_type(kind, field.field_id))
    });
    let mut file = vec![
        required(100, "file_path", json!("string")),
        required(101, "file_format", json!("string")),
        required(102, "partition", record("r102", partition.collect())),
        required(103, "record_count", json!("long")),
        required(104, "file_size_in_bytes", json!("long")),
        optional(109, "value_counts", by_column(119, "long")),
        optional(110, "null_value_counts", by_column(121, "long")),
        optional(137, "nan_value_counts", by_column(138, "long")),
        optional(125, "lower_bounds", by_column(126, "bytes")),
        optional(128, "upper_bounds", by_column(129, "bytes")),
    ];
    let mut entry = vec![required(0, "status", json!("int"))];
    if version == FormatVersion::V1 {
        file.push(required(105, "block_size_in_bytes", json!("long")));
        entry.push(required(1, "snapshot_id", json!("long")));
    } else {
        file.insert(0, required(134, "content", json!("int")));
        entry.push(optional(1, "snapshot_id", json!("long")));
        entry.push(optional(3, "sequence_number", json!("long")));
        entry.push(optional(4, "file_sequence_number", json!("long")));
    }
    entry.push(required(2, "data_file", record("r2", file)));
    record("manifest_entry", entry)
}

fn entry_record(version: FormatVersion, snapshot_id: i64, mut file: Vec<(&str, Avro)>) -> Avro {
    let mut entry = vec![("status", Avro::Int(STATUS_ADDED))];
    if version == FormatVersion::V1 {
        file.push(("block_size_in_bytes", Avro::Long(BLOCK_SIZE)));
        entry.push(("snapshot_id", Avro::Long(snapshot_id)));
    } else {
        file.insert(0, ("content", Avro::Int(0)));
        entry.push(("snapshot_id", optional(Some(Avro::Long(snapshot_id)))));
        entry.extend([("sequence_number", optional(None)), ("file_sequence_number", optional(None))]);
    }
    entry.push(("data_file", record(file)));
    record(entry)
}

/// Those that every format version has.
fn file_fields(
    entry: &Entry,
    partition_types: &[PrimitiveType],
    spec: &PartitionSpec,
) -> Result<Vec<(&'static str, Avro)>> {
    let by_column = |metric: fn(&Metrics) -> Option<Avro>| {
        let pairs = (entry.metrics.iter())
            .filter_map(|(id, metrics)| Some(record([("key", Avro::Int(*id)), ("value", metric(metrics)?)])));
        optional(Some(Avro::Array(pairs.collect())))
    };
    let partition =
        spec.fields().iter().zip(partition_types).zip(&entry.partition).map(|((field, kind), value)| {
            let out_of_range =
                || Error::invalid(format!("a value of partition {:?} is out of range", field.name));
            let value =
                value.as_ref().map(|value| avro_value(value, kind).ok_or_else(out_of_range)).transpose()?;
            Ok((avro_name(&field.name), optional(value)))
        });
    Ok(vec![
        ("file_path", Avro::String(entry.location.clone())),
        ("file_format", Avro::String(entry.format.clone())),
        ("partition", Avro::Record(partition.collect::<Result<_>>()?)),
        ("record_count", Avro::Long(entry.rows.cast_signed())),
        ("file_size_in_bytes", Avro::Long(entry.size.cast_signed())),
        ("value_counts", by_column(|metrics| metrics.values.map(Avro::Long))),
        ("null_value_counts", by_column(|metrics| metrics.nulls.map(Avro::Long))),
        ("nan_value_counts", by_column(|metrics| metrics.nans.map(Avro::Long))),
        ("lower_bounds", by_column(|metrics| metrics.lower.clone().map(Avro::Bytes))),
        ("upper_bounds", by_column(|metrics| metrics.upper.clone().map(Avro::Bytes))),
    ])
}

fn record<'a>(fields: impl IntoIterator<Item = (&'a str, Avro)>) -> Avro {
    Avro::Record(fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}

fn optional(value: Option<Avro>) -> Avro {
    Avro::Union(value.is_some().into(), Box::new(value.unwrap_or(Avro::Null)))
}

/// Escapes what Avro forbids in a name, as other writers do.
fn avro_name(name: &str) -> String {
    let escape = |(index, character): (usize, char)| match character {
        '0'..='9' if index == 0 => format!("_{character}"),
        _ if character == '_' || character.is_ascii_alphanumeric() => character.to_string(),
        _ => format!("_x{:X}", u32::from(character)),
    };
    name.char_indices().map(escape).collect()
}

fn avro_type(kind: &PrimitiveType, field_id: i32) -> Json {
    let name = format!("fixed_{field_id}");
    let timestamp =
        |logical: &str, utc: bool| json!({ "type": "long", "logicalType": logical, "adjust-to-utc": utc });
    match kind {
        PrimitiveType::Boolean => json!("boolean"),
        PrimitiveType::Int => json!("int"),
        PrimitiveType::Long => json!("long"),
        PrimitiveType::Float => json!("float"),
        PrimitiveType::Double => json!("double"),
        PrimitiveType::Decimal { precision, scale } => json!({
            "type": "fixed", "name": name, "size": decimal_width(*precision),
            "logicalType": "decimal", "precision": precision, "scale": scale,
        }),
        PrimitiveType::Date => json!({ "type": "int", "logicalType": "date" }),
        PrimitiveType::Time => json!({ "type": "long", "logicalType": "time-micros" }),
        PrimitiveType::Timestamp => timestamp("timestamp-micros", false),
        PrimitiveType::Timestamptz => timestamp("timestamp-micros", true),
        PrimitiveType::TimestampNs => timestamp("timestamp-nanos", false),
        PrimitiveType::TimestamptzNs => timestamp("timestamp-nanos", true),
        PrimitiveType::String => json!("string"),
        PrimitiveType::Uuid => json!({ "type": "fixed", "name": name, "size": 16, "logicalType": "uuid" }),
        PrimitiveType::Fixed(size) => json!({ "type": "fixed", "name": name, "size": size }),
        PrimitiveType::Binary => json!("bytes"),
    }
}

fn avro_value(value: &Value, kind: &PrimitiveType) -> Option<Avro> {
    Some(match (kind, value) {
        (PrimitiveType::Boolean, Value::Integer(value)) => Avro::Boolean(*value != 0),
        (PrimitiveType::Int | PrimitiveType::Date, Value::Integer(value)) => {
            Avro::Int((*value).try_into().ok()?)
        }
        (PrimitiveType::Decimal { precision, .. }, Value::Integer(unscaled)) => {
            let (width, digits) = (decimal_width(*precision), value.to_bound(kind)?);
            let sign = if *unscaled < 0 { 0xff } else { 0 };
            Avro::Fixed(width, [vec![sign; width.checked_sub(digits.len())?], digits].concat())
        }
        (_, Value::Integer(value)) => Avro::Long((*value).try_into().ok()?),
        (PrimitiveType::Float, Value::Float(value)) => Avro::Float(*value as f32),
        (_, Value::Float(value)) => Avro::Double(*value),
        (PrimitiveType::String, Value::Bytes(text)) => Avro::String(String::from_utf8(text.clone()).ok()?),
        (PrimitiveType::Binary, Value::Bytes(bytes)) => Avro::Bytes(bytes.clone()),
        (_, Value::Bytes(bytes)) => Avro::Fixed(bytes.len(), bytes.clone()),
    })
}

fn decimal_width(precision: u32) -> usize {
    Type::decimal_required_bytes(precision).map_or(size_of::<i128>(), |width| width as usize)
}

#[cfg(test)]
mod tests {
    use iceberg::spec::{NestedField, Transform};

    use super::*;
    use crate::manifest::read::decode;

    #[test]
    fn partitions_of_awkward_types_and_names_come_back() {
        let decimal = PrimitiveType::Decimal { precision: 9, scale: 2 };
        let columns = [
            ("1st id", PrimitiveType::Uuid, Some(Value::Bytes(vec![0xf7; 16]))),
            ("net.price", decimal.clone(), Some(Value::Integer(-129))),
            ("tax", decimal, None),
            ("at", PrimitiveType::TimestamptzNs, Some(Value::Integer(-1))),
        ];
        let fields = (1..)
            .zip(&columns)
            .map(|(id, (name, kind, _))| NestedField::optional(id, name, kind.clone().into()).into());
        let schema = Schema::builder().with_fields(fields).build().unwrap();
        let spec = columns.iter().fold(PartitionSpec::builder(schema.clone()), |spec, (name, ..)| {
            spec.add_partition_field(name, *name, Transform::Identity).unwrap()
        });
        let (kinds, partition): (Vec<_>, Vec<_>) =
            columns.into_iter().map(|(_, kind, value)| (kind, value)).unzip();
        let entry = Entry { partition: partition.clone(), ..Entry::default() };

        let file = encode(FormatVersion::V3, &schema, &spec.build().unwrap(), &kinds, 1, &[entry]).unwrap();
        let stored = decode(&file, kinds.len()).unwrap().remove(0).partition;
        let read = stored.iter().zip(&kinds).map(|(value, kind)| value.as_ref()?.interpret(kind));
        assert_eq!(read.collect::<Vec<_>>(), partition);
    }
}
