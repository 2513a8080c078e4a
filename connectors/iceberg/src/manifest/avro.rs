//! Writing Avro container files, with every value in its plain type.
//!
//! Logical types are hidden from `apache-avro`, which would drop attributes that Iceberg needs.

use std::collections::HashMap;

use apache_avro::types::Value;
use apache_avro::{AvroResult, Codec, DeflateSettings, Schema, to_avro_datum};
use uuid::Uuid;

const LOGICAL_TYPE: &str = r#""logicalType""#;
const IGNORED_TYPE: &str = r#""ignoredType""#;

/// A file of one deflated block.
pub(super) fn container(
    schema: &str,
    metadata: Vec<(&str, String)>,
    records: Vec<Value>,
) -> AvroResult<Vec<u8>> {
    let plain = Schema::parse_str(&schema.replace(LOGICAL_TYPE, IGNORED_TYPE))?;
    let count = records.len();
    let mut block = Vec::new();
    for record in records {
        block.extend(to_avro_datum(&plain, record)?);
    }
    Codec::Deflate(DeflateSettings::default()).compress(&mut block)?;

    let header: HashMap<_, _> = (metadata.into_iter())
        .chain([("avro.schema", schema.to_owned()), ("avro.codec", "deflate".to_owned())])
        .map(|(key, value)| (key.to_owned(), Value::String(value)))
        .collect();
    let marker: Vec<u8> = Uuid::new_v4().into();
    Ok([
        b"Obj\x01".to_vec(),
        to_avro_datum(&Schema::map(Schema::String), Value::Map(header))?,
        marker.clone(),
        to_avro_datum(&Schema::Long, Value::Long(count as i64))?,
        to_avro_datum(&Schema::Bytes, Value::Bytes(block))?,
        marker,
    ]
    .concat())
}
