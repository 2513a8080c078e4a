//! Avro container files, with every value in its plain type.
//!
//! The table's schema says what a value means, so logical types are hidden from `apache-avro`. It
//! would decode a fixed-width UUID as if it had a length, and drop attributes that Iceberg needs
//! from a schema that it writes.

use std::collections::HashMap;

use apache_avro::types::Value;
use apache_avro::{AvroResult, Codec, DeflateSettings, Reader, Schema, to_avro_datum};
use uuid::Uuid;

const LOGICAL_TYPE: &str = r#""logicalType""#;
/// Of the same length, so that it can stand in within an encoded header.
const IGNORED_TYPE: &str = r#""ignoredType""#;
const MARKER_BYTES: usize = 16;

pub(super) fn records(mut file: Vec<u8>) -> AvroResult<impl Iterator<Item = AvroResult<Value>>> {
    // The header ends with the same random marker as the file does.
    let marker = file.last_chunk::<MARKER_BYTES>();
    let header = marker.and_then(|marker| file.windows(MARKER_BYTES).position(|bytes| bytes == marker));
    for start in 0..header.unwrap_or(0) {
        if let Some(bytes) = file.get_mut(start..start + LOGICAL_TYPE.len())
            && bytes == LOGICAL_TYPE.as_bytes()
        {
            bytes.copy_from_slice(IGNORED_TYPE.as_bytes());
        }
    }
    Reader::new(std::io::Cursor::new(file))
}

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
