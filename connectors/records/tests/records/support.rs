//! Rows as JSON, so that expectations are easy to write, and the checks that every format must pass.

use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch, StructArray};
use arrow::datatypes::{DataType, Field, Fields, Float32Type, Float64Type, Schema};
use arrow::util::display::array_value_to_string;
use serde_json::{Value, json};
use skein_error::ErrorKind;
use skein_records::{Decoder, Format, Lookup, RegisteredSchema, SchemaKind, StructPolicy, Subject, Writer};

use crate::allocations::peak_allocation;
pub(crate) use crate::random::Random;

/// What a message may allocate under the small schemas of these tests.
const SPARE_BYTES: usize = 64 << 10;
const BYTES_FOR_BYTE: usize = 64;

pub(crate) fn avro(id: u32, schema: &Value) -> RegisteredSchema {
    RegisteredSchema { id, kind: SchemaKind::Avro, text: schema.to_string(), references: vec![] }
}

pub(crate) fn avro_format(schema: &Value) -> Format {
    latest(avro(1, schema))
}

pub(crate) fn json_schema(id: u32, schema: &Value) -> RegisteredSchema {
    RegisteredSchema { kind: SchemaKind::Json, ..avro(id, schema) }
}

pub(crate) fn protobuf(id: u32, text: &str) -> RegisteredSchema {
    RegisteredSchema { id, kind: SchemaKind::Protobuf, text: text.into(), references: vec![] }
}

/// With no prefix, so that a Protobuf message has no indexes.
pub(crate) fn subject(schema: RegisteredSchema) -> Subject {
    Subject {
        versions: vec![schema],
        lookup: Lookup::Latest,
        structs: StructPolicy::Compound,
        message: None,
        prefixed: false,
    }
}

pub(crate) fn latest(schema: RegisteredSchema) -> Format {
    Format::Registered(subject(schema))
}

pub(crate) fn with_json_structs(schema: RegisteredSchema) -> Format {
    Format::Registered(Subject { structs: StructPolicy::Json, ..subject(schema) })
}

pub(crate) fn merged(versions: &[RegisteredSchema]) -> Format {
    Format::Registered(Subject {
        versions: versions.into(),
        lookup: Lookup::SchemaId,
        ..subject(versions[0].clone())
    })
}

/// Each column's name and Arrow type, or its type in SQL where that says more.
pub(crate) fn types(format: &Format) -> Vec<String> {
    let sql_types = format.sql_types().unwrap();
    let columns = format.columns().unwrap().fields;
    let described = columns.iter().map(|field| match sql_types.get(field.name()) {
        Some(sql_type) => format!("{} {sql_type}", field.name()),
        None => format!("{} {}", field.name(), field.data_type()),
    });
    described.collect()
}

pub(crate) fn record(name: &str, fields: Value) -> Value {
    json!({"type": "record", "name": name, "fields": fields})
}

/// Avro's encoding of an int or a long.
pub(crate) fn long(value: i64) -> Vec<u8> {
    apache_avro::to_avro_datum(&apache_avro::Schema::Long, value).unwrap()
}

/// Avro's encoding of bytes or a string.
pub(crate) fn sized(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [long(bytes.as_ref().len() as i64).as_slice(), bytes.as_ref()].concat()
}

pub(crate) fn fields<const N: usize>(fields: [(&str, DataType); N]) -> Fields {
    fields.into_iter().map(|(name, data_type)| Field::new(name, data_type, true)).collect()
}

pub(crate) fn whole_decoder(format: &Format) -> Decoder {
    Decoder::new(format, Arc::new(format.columns().unwrap())).unwrap()
}

/// The row of one message, or why it is a bad record, which must be so with no column wanted too.
pub(crate) fn decode(
    format: &Format,
    writer: Option<&RegisteredSchema>,
    message: &[u8],
) -> Result<Value, String> {
    let [whole, empty] = [format.columns().unwrap(), Schema::empty()].map(|wanted| {
        let mut decoder = Decoder::new(format, Arc::new(wanted)).unwrap();
        let writer = writer.map_or(Writer::PINNED, |schema| decoder.add_writer(schema));
        decoder.decode(writer, message).map(|()| rows(decoder.finish().unwrap()).remove(0))
    });
    assert_eq!(whole.as_ref().err(), empty.as_ref().err());
    whole.inspect_err(|error| assert_eq!(error.kind(), ErrorKind::BadData)).map_err(|error| error.to_string())
}

/// The JSON value in a column of text.
pub(crate) fn parsed(text: &Value) -> Value {
    serde_json::from_str(text.as_str().unwrap()).unwrap()
}

pub(crate) fn hex(bytes: &[u8]) -> Value {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into()
}

pub(crate) fn rows(batch: RecordBatch) -> Vec<Value> {
    let rows = StructArray::from(batch);
    rows.to_data().validate_full().unwrap();
    (0..rows.len()).map(|row| cell(&rows, row)).collect()
}

/// Bytes are in hexadecimal, and decimals, dates and times as Arrow prints them.
pub(crate) fn cell(array: &dyn Array, row: usize) -> Value {
    if array.logical_nulls().is_some_and(|nulls| nulls.is_null(row)) {
        return Value::Null;
    }
    let all = |array: &dyn Array| (0..array.len()).map(|row| cell(array, row)).collect::<Vec<_>>();
    let text = || array_value_to_string(array, row).unwrap();
    match array.data_type() {
        data_type if data_type.is_integer() || *data_type == DataType::Boolean => text().parse().unwrap(),
        DataType::Float32 => array.as_primitive::<Float32Type>().value(row).into(),
        DataType::Float64 => array.as_primitive::<Float64Type>().value(row).into(),
        DataType::List(_) => all(&array.as_list::<i32>().value(row)).into(),
        DataType::Map(..) => {
            let entries = all(&array.as_map().value(row)).into_iter();
            let key = |key: &Value| key.as_str().map_or_else(|| key.to_string(), str::to_owned);
            let object: Value = entries.map(|entry| (key(&entry["key"]), entry["value"].clone())).collect();
            assert_eq!(
                object.as_object().unwrap().len(),
                array.as_map().value(row).len(),
                "a key is repeated"
            );
            object
        }
        DataType::Struct(fields) => {
            let columns = fields.iter().zip(array.as_struct().columns());
            columns.map(|(field, column)| (field.name().clone(), cell(column, row))).collect()
        }
        _ => text().into(),
    }
}

/// The part of a value that is wanted.
pub(crate) fn project(value: &Value, wanted: &DataType) -> Value {
    match (value, wanted) {
        (Value::Array(items), DataType::List(item)) => {
            items.iter().map(|value| project(value, item.data_type())).collect()
        }
        (Value::Object(entries), DataType::Map(entry, _)) => {
            let project = |value| project(&json!({"value": value}), entry.data_type())["value"].take();
            entries.iter().map(|(key, value)| (key.clone(), project(value))).collect()
        }
        (Value::Object(_), DataType::Struct(fields)) => fields
            .iter()
            .map(|field| (field.name().clone(), project(&value[field.name()], field.data_type())))
            .collect(),
        _ => value.clone(),
    }
}

/// Checks that the messages give the `expected` rows, whole and under some projections, with rows
/// of NULLs and ends of batches falling anywhere.
pub(crate) fn check_rows(
    random: &mut Random,
    format: &Format,
    writer: Option<&RegisteredSchema>,
    cases: &[(Vec<u8>, Value)],
) {
    let all = format.columns().unwrap().fields;
    for wanted in [all.clone(), random.projection(&all), random.projection(&all)] {
        let mut decoder = Decoder::new(format, Arc::new(Schema::new(wanted.clone()))).unwrap();
        let writer = writer.map_or(Writer::PINNED, |schema| decoder.add_writer(schema));
        let wanted = DataType::Struct(wanted);
        let (mut actual, mut expected) = (vec![], vec![]);
        for (message, row) in cases {
            decoder.decode(writer, message).unwrap();
            expected.push(project(row, &wanted));
            if random.one_in(5) {
                decoder.append_null();
                expected.push(project(&json!({}), &wanted));
            }
            if random.one_in(12) {
                actual.extend(rows(decoder.finish().unwrap()));
            }
        }
        actual.extend(rows(decoder.finish().unwrap()));
        assert_eq!(actual, expected, "{format:?}");
    }
}

/// Damages most of the messages, and checks them as [`check_verdicts`] does. Returns how many were good.
pub(crate) fn check_mutations(random: &mut Random, format: &Format, intact: &[Vec<u8>]) -> usize {
    let mutate = |message: &Vec<u8>| if random.one_in(4) { message.clone() } else { random.mutate(message) };
    let messages: Vec<_> = intact.iter().map(mutate).collect();
    check_verdicts(random, format, &messages).into_iter().filter(|&good| good).count()
}

/// Checks that each message is good or bad alike under every projection, that the bad leave no
/// trace, and that none takes memory out of proportion to its length. Returns which were good.
pub(crate) fn check_verdicts(random: &mut Random, format: &Format, messages: &[Vec<u8>]) -> Vec<bool> {
    let all = format.columns().unwrap().fields;
    let run = |wanted: &Fields, messages: &[&Vec<u8>]| {
        let mut decoder = Decoder::new(format, Arc::new(Schema::new(wanted.clone()))).unwrap();
        let mut verdicts = Vec::new();
        for message in messages {
            // A buffer may double, whichever message fills it.
            let limit = 2 * decoder.buffered_bytes() + SPARE_BYTES + BYTES_FOR_BYTE * message.len();
            let (verdict, allocated) = peak_allocation(|| decoder.decode(Writer::PINNED, message));
            assert!(allocated <= limit, "{allocated} bytes for {message:?} as {format:?}");
            verdicts.push(verdict);
        }
        (verdicts, decoder.finish().unwrap())
    };
    let messages: Vec<_> = messages.iter().collect();
    let (verdicts, _) = run(&all, &messages);
    assert!(
        verdicts
            .iter()
            .all(|verdict| verdict.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::BadData))
    );
    let good: Vec<_> = messages
        .iter()
        .zip(&verdicts)
        .filter(|(_, verdict)| verdict.is_ok())
        .map(|(message, _)| *message)
        .collect();
    for wanted in [all.clone(), random.projection(&all), Fields::empty()] {
        let (projected, batch) = run(&wanted, &messages);
        assert_eq!(projected, verdicts);
        assert_eq!(batch.num_rows(), good.len());
        assert_eq!(batch, run(&wanted, &good).1);
    }
    verdicts.iter().map(Result::is_ok).collect()
}
