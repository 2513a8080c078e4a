//! The hash that `bucket(n)` takes modulo n, which is Iceberg's.

use datafusion::common::ScalarValue as Value;

use crate::schema::Column;

/// `None` for the types on which DuckDB departs from Iceberg, since other writers may not.
pub(super) fn hash(column: &Column, value: &Value) -> Option<u32> {
    let long = |number: i64| murmur3(&number.to_le_bytes());
    let hash = match (column.declared.as_str(), value) {
        (_, &Value::Int8(Some(number))) => long(number.into()),
        (_, &Value::Int16(Some(number))) => long(number.into()),
        (_, &(Value::Int32(Some(number)) | Value::Date32(Some(number)))) => long(number.into()),
        (_, &(Value::Int64(Some(number)) | Value::Time64Microsecond(Some(number)))) => long(number),
        ("timestamp" | "timestamptz", &Value::TimestampMicrosecond(Some(micros), _)) => long(micros),
        ("varchar", Value::Utf8(Some(text)) | Value::Utf8View(Some(text))) => murmur3(text.as_bytes()),
        (_, Value::Binary(Some(bytes))) => murmur3(bytes),
        _ => return None,
    };
    Some(hash & i32::MAX.cast_unsigned())
}

/// The 32-bit variant for x86, with a seed of 0.
fn murmur3(bytes: &[u8]) -> u32 {
    let scramble = |word: u32| word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
    let (words, tail) = bytes.as_chunks();
    let mut hash = words.iter().fold(0, |hash: u32, word| {
        (hash ^ scramble(u32::from_le_bytes(*word))).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
    });
    hash ^= scramble(tail.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte)));
    hash ^= bytes.len() as u32;
    hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
    hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
    hash ^ hash >> 16
}
