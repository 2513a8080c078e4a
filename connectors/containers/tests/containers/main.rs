//! Files assembled here, as the Avro specification lays them out. Real writers' are read end to end.

#![cfg(test)]

use apache_avro::types::Value;
use apache_avro::{Schema, to_avro_datum};
use serde_json::{Value as Json, json};
use skein_error::Result;

const MARKER: &[u8] = b"sixteen bytes...";

fn long(number: usize) -> Vec<u8> {
    to_avro_datum(&Schema::Long, number as i64).unwrap()
}

fn sized(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&long(bytes.as_ref().len()), bytes.as_ref()].concat()
}

/// Each block is its number of records and its stored bytes.
fn file(schema: &Json, codec: &str, blocks: &[(usize, &[u8])]) -> Vec<u8> {
    let header = ["avro.schema", &schema.to_string(), "avro.codec", codec].map(sized).concat();
    let blocks = blocks.iter().flat_map(|(count, bytes)| [&long(*count), &sized(bytes), MARKER].concat());
    [b"Obj\x01", &long(2)[..], &header, &long(0), MARKER, &Vec::from_iter(blocks)].concat()
}

fn read(file: &[u8]) -> Result<Vec<Value>> {
    skein_containers::records(file)?.collect()
}

fn refusal(file: &[u8]) -> String {
    read(file).unwrap_err().message().to_owned()
}

fn record(name: &str, kind: Json) -> Json {
    json!({"type": "record", "name": name, "fields": [{"name": "f", "type": kind}]})
}

fn snappy(plain: &[u8]) -> Vec<u8> {
    [snap::raw::Encoder::new().compress_vec(plain).unwrap(), crc32fast::hash(plain).to_be_bytes().into()]
        .concat()
}

#[test]
fn every_codec_is_read() {
    let plain = [long(3), long(400)].concat();
    let stored_deflate = [&[1, 3, 0, !3, !0], &plain[..]].concat();
    let zstd = zstd::encode_all(&plain[..], 1).unwrap();
    for (codec, block) in
        [("null", &plain), ("deflate", &stored_deflate), ("snappy", &snappy(&plain)), ("zstandard", &zstd)]
    {
        assert_eq!(read(&file(&json!("long"), codec, &[(2, block)])).unwrap(), [3, 400].map(Value::Long));
    }
}

#[test]
fn an_empty_block_does_not_end_the_file() {
    assert_eq!(read(&file(&json!("long"), "null", &[(0, &[]), (1, &long(5))])).unwrap(), [Value::Long(5)]);
}

#[test]
fn a_damaged_snappy_block_is_refused() {
    let mut block = snappy(&long(5));
    block[2] ^= 2;
    assert_eq!(refusal(&file(&json!("long"), "snappy", &[(1, &block)])), "a block failed its CRC32 check");
    assert_eq!(refusal(&file(&json!("long"), "snappy", &[(1, &[0])])), "a block is cut short");
}

#[test]
fn the_limit_on_inflating_is_for_all_blocks_together() {
    let block = zstd::encode_all(&vec![0; 8 << 20][..], 1).unwrap();
    let mut claim = vec![0x80; 4];
    claim.push(8);
    for bomb in [
        file(&json!("long"), "zstandard", &[(0, &block[..]); 33]),
        file(&json!("long"), "snappy", &[(1, &claim)]),
    ] {
        assert_eq!(refusal(&bomb), "it inflates to more than 256 MiB");
    }
}

#[test]
fn values_that_take_no_bytes_are_counted() {
    let many = 1 << 40;
    assert_eq!(refusal(&file(&json!("null"), "null", &[(many, &[])])), "it has more than 2000000 records");
    let nulls = file(&json!({"type": "array", "items": "null"}), "null", &[(1, &long(many))]);
    assert!(refusal(&nulls).ends_with("a record that takes more than 128 MiB"));
}

#[test]
fn a_length_past_the_block_is_refused_before_it_is_reserved() {
    let fixed = json!({"type": "fixed", "name": "f", "size": 1_u64 << 40});
    for schema in [json!("bytes"), fixed] {
        assert_eq!(refusal(&file(&schema, "null", &[(1, &long(1 << 28))])), "it is cut short");
    }
}

#[test]
fn a_recursive_or_doubling_schema_is_refused() {
    let doubling = (1..14).fold(record("r0", json!("null")), |inner, level| {
        let again = |name| json!({"name": name, "type": format!("r{}", level - 1)});
        let fields = json!([{"name": "a", "type": inner}, again("b"), again("c")]);
        json!({"type": "record", "name": format!("r{level}"), "fields": fields})
    });
    for schema in [record("r", json!("r")), doubling] {
        assert!(
            refusal(&file(&schema, "null", &[(1, &[])]))
                .starts_with("its schema is more than 32 levels deep")
        );
    }
}

#[test]
fn names_that_apache_avro_panics_on() {
    assert_eq!(refusal(&file(&record("a b", json!("int")), "null", &[])), "its schema is not valid");
    let aliased = json!({"type": "fixed", "name": "f", "size": 1, "aliases": ["a b"]});
    assert_eq!(read(&file(&aliased, "null", &[(1, &[9])])).unwrap(), [Value::Fixed(1, vec![9])]);
}
