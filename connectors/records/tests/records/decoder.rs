//! What the decoder does whatever the format.

use std::sync::Arc;

use arrow::datatypes::{DataType, Schema};
use serde_json::json;
use skein_error::{Error, ErrorKind};
use skein_records::{Decoder, Format, RegisteredSchema, SchemaKind, Writer, split_prefix};

use crate::support::{avro, avro_format, decode, fields, long, record, rows, sized, whole_decoder};

#[test]
fn binary_and_string_values() {
    assert_eq!(decode(&Format::Binary, None, b"a\xff"), Ok(json!({"value": "61ff"})));
    assert_eq!(decode(&Format::String, None, b"a\xff"), Ok(json!({"value": "a\u{fffd}"})));
    assert_eq!(decode(&Format::String, None, b""), Ok(json!({"value": ""})));
}

#[test]
fn the_prefix_is_a_zero_and_an_id() {
    assert_eq!(split_prefix(b"\0\0\0\x01\x02rest"), Ok((258, &b"rest"[..])));
    for message in [&b""[..], b"\0\0\0\0", b"\x01\0\0\0\x01"] {
        assert_eq!(split_prefix(message).unwrap_err().kind(), ErrorKind::BadData);
    }
}

#[test]
fn rows_of_several_writers_share_a_batch_in_order() {
    let id = json!({"name": "id", "type": "long"});
    let note = json!({"name": "note", "type": "string", "default": "none"});
    let mut decoder = whole_decoder(&avro_format(&record("r", json!([id, note]))));
    assert_eq!((decoder.writer(1), decoder.writer(2)), (Some(Writer::PINNED), None));
    let old = decoder.add_writer(&avro(2, &record("r", json!([id]))));
    assert_eq!((decoder.writer(2), decoder.writer(1)), (Some(old), Some(Writer::PINNED)));

    decoder.decode(old, &long(1)).unwrap();
    decoder.decode(Writer::PINNED, &long(9)).unwrap_err();
    decoder.append_null();
    decoder.decode(Writer::PINNED, &[long(2), sized("new")].concat()).unwrap();
    assert_eq!((decoder.rows(), decoder.buffered_bytes()), (3, 3 * (8 + 4) + "nonenew".len() + 2));

    let expected = json!([{"id": 1, "note": "none"}, {"id": null, "note": null}, {"id": 2, "note": "new"}]);
    assert_eq!(json!(rows(decoder.finish().unwrap())), expected);
    assert_eq!((decoder.rows(), decoder.buffered_bytes(), decoder.writer(2)), (0, 0, Some(old)));
}

#[test]
fn the_records_of_a_writer_that_cannot_be_read_are_bad() {
    let mut decoder = whole_decoder(&avro_format(&json!("int")));
    let missing = decoder.refuse_writer(41, &Error::not_found("schema 41 was not found").with_hint("Look."));
    assert_eq!(decoder.writer(41), Some(missing));
    assert_eq!(
        decoder.decode(missing, &[0]),
        Err(Error::bad_data("schema 41 was not found").with_hint("Look."))
    );

    let other =
        decoder.add_writer(&RegisteredSchema { kind: SchemaKind::Protobuf, ..avro(5, &json!("int")) });
    let expected = Error::bad_data("schema 5 cannot be read as the table's");
    assert_eq!(decoder.decode(other, &[0]), Err(expected.with_detail("Its format is Protobuf, not Avro.")));
}

#[test]
fn only_a_part_of_the_formats_columns_can_be_wanted() {
    let value = || ("value", DataType::Binary);
    for wanted in
        [fields([("key", DataType::Binary)]), fields([("value", DataType::Utf8)]), fields([value(), value()])]
    {
        let error = Decoder::new(&Format::Binary, Arc::new(Schema::new(wanted))).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Internal);
    }
}

#[test]
fn a_full_batch_is_not_a_bad_record() {
    let mut decoder = whole_decoder(&Format::Binary);
    decoder.decode(Writer::PINNED, b"a").unwrap();
    // Never read, so never backed by memory.
    let huge = vec![0; i32::MAX as usize];
    assert_eq!(decoder.decode(Writer::PINNED, &huge).unwrap_err().kind(), ErrorKind::LimitExceeded);
    assert_eq!(rows(decoder.finish().unwrap()), [json!({"value": "61"})]);
}

#[test]
fn a_format_can_be_stored_and_its_decoder_sent_to_another_thread() {
    let stored = json!({"registered": {
        "versions": [{"id": 1, "kind": "AVRO", "text": "\"int\"", "references": []}],
        "lookup": "latest", "structs": "compound", "message": null, "prefixed": false,
    }});
    assert_eq!(json!(avro_format(&json!("int"))), stored);

    let format = Format::Json(fields([("tags", DataType::new_list(DataType::Utf8, true))]));
    assert_eq!(serde_json::from_value::<Format>(json!(format)).unwrap(), format);
    let mut decoder = whole_decoder(&format);
    assert_eq!(std::thread::spawn(move || decoder.decode(Writer::PINNED, b"{}")).join().unwrap(), Ok(()));
}
