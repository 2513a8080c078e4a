//! Avro container files, which Iceberg's manifests are, made safe for `apache-avro` to decode.
//!
//! That crate inflates a block to any size, reserves whatever a count claims, follows a recursive
//! schema to the end of the stack, and panics on some names. So it gets only a checked copy.

mod codec;
mod input;
mod schema;
mod walk;

use std::fmt::Display;
use std::io::Cursor;

use apache_avro::types::Value;
use apache_avro::{Reader, Schema, to_avro_datum};
use skein_error::{Error, Result};

use self::codec::Codec;
use self::input::Input;
use self::walk::Walk;

const MAGIC: &[u8] = b"Obj\x01";
const MARKER_BYTES: usize = 16;
const SCHEMA_KEY: &[u8] = b"avro.schema";

const MAX_INFLATED_BYTES: usize = 256 << 20;
const MAX_RECORDS: usize = 2_000_000;

/// Every value has its plain type, since logical types are left out of the schema.
pub fn records(file: &[u8]) -> Result<impl Iterator<Item = Result<Value>> + use<>> {
    let reader = Reader::new(Cursor::new(checked_copy(file)?)).map_err(malformed)?;
    Ok(reader.map(|record| record.map_err(malformed)))
}

/// The same records, uncompressed and within the limits, under a schema that has only their structure.
pub fn checked_copy(file: &[u8]) -> Result<Vec<u8>> {
    let mut input = Input(file.strip_prefix(MAGIC).ok_or_else(|| malformed("it is not an Avro file"))?);
    let (schema, codec) = header(&mut input)?;
    let marker = input.take(MARKER_BYTES)?;
    let (schema, layout) = schema::restate(schema)?;

    let mut copy =
        [MAGIC, &long(1)?, &long(SCHEMA_KEY.len())?, SCHEMA_KEY, &long(schema.len())?, &schema, &[0], marker]
            .concat();
    let (mut walk, mut room, mut records) = (Walk::default(), MAX_INFLATED_BYTES, 0_usize);
    while !input.0.is_empty() {
        let (count, packed) = (input.length()?, input.bytes()?);
        if input.take(MARKER_BYTES)? != marker {
            return Err(malformed("a block does not end with the file's marker"));
        }
        records = records.saturating_add(count);
        if records > MAX_RECORDS {
            return Err(Error::limit_exceeded(format!("it has more than {MAX_RECORDS} records")));
        }
        let block = codec.inflate(packed, room)?.ok_or_else(|| {
            Error::limit_exceeded(format!("it inflates to more than {} MiB", MAX_INFLATED_BYTES >> 20))
        })?;
        room -= block.len();
        walk.block(&layout, count, Input(&block))?;
        // `apache-avro` would take an empty block for the end of the file.
        if count > 0 {
            [&long(count)?, &long(block.len())?, &*block, marker].iter().for_each(|part| copy.extend(*part));
        }
    }
    Ok(copy)
}

/// The schema's text, and the blocks' codec.
fn header<'a>(input: &mut Input<'a>) -> Result<(&'a [u8], Codec)> {
    let (mut schema, mut codec) = (None, Codec::Null);
    while let Some(count) = input.items()? {
        for _ in 0..count {
            match (input.bytes()?, input.bytes()?) {
                (SCHEMA_KEY, text) => schema = Some(text),
                (b"avro.codec", name) => codec = Codec::named(name)?,
                _ => {}
            }
        }
    }
    Ok((schema.ok_or_else(|| malformed("it has no schema"))?, codec))
}

fn long(number: usize) -> Result<Vec<u8>> {
    to_avro_datum(&Schema::Long, number as i64).map_err(malformed)
}

fn malformed(cause: impl Display) -> Error {
    Error::bad_data(cause.to_string())
}
