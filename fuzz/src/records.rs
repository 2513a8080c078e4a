//! Messages and their schemas. An input is a byte of options, the table's schema, the writer's
//! schema and then messages, with [`SEPARATOR`] between them.

use std::sync::Arc;

use arrow::datatypes::Schema;
use skein_records::{
    Decoder, Format, JsonInference, Lookup, RegisteredSchema, SchemaKind, StructPolicy, Subject, Writer,
};

use crate::{accepted, allow_caught_panics, validate_batch};

const SEPARATOR: u8 = 0x1e;

/// Also takes a container file, as Iceberg's manifests are.
pub fn avro(input: &[u8]) {
    if input.starts_with(b"Obj\x01") {
        let records = accepted(skein_containers::records(input));
        records.into_iter().flatten().map_while(accepted).for_each(drop);
    } else {
        registered(SchemaKind::Avro, input);
    }
}

pub fn protobuf(input: &[u8]) {
    allow_caught_panics();
    registered(SchemaKind::Protobuf, input);
}

/// With a JSON Schema, and then with the columns that the messages themselves suggest.
pub fn json(input: &[u8]) {
    registered(SchemaKind::Json, input);
    let Some(Case { structs, messages, .. }) = Case::of(input) else { return };
    let mut inference = JsonInference::default();
    for message in &messages {
        inference.observe(message);
    }
    let Some(format) = inference.format(structs) else { return };
    let Some(columns) = accepted(format.columns()).map(|schema| schema.fields) else { return };
    for format in
        [format, Format::DeclaredJson(columns.clone()), Format::DeclaredCsv { columns, separator: ',' }]
    {
        decode(&format, None, &messages);
    }
}

struct Case<'a> {
    structs: StructPolicy,
    lookup: Lookup,
    prefixed: bool,
    schemas: [&'a [u8]; 2],
    messages: Vec<&'a [u8]>,
}

impl<'a> Case<'a> {
    fn of(input: &'a [u8]) -> Option<Self> {
        let (options, rest) = input.split_first()?;
        let mut parts = rest.split(|byte| *byte == SEPARATOR);
        Some(Self {
            structs: if options & 1 == 0 { StructPolicy::Compound } else { StructPolicy::Json },
            lookup: if options & 2 == 0 { Lookup::Latest } else { Lookup::SchemaId },
            prefixed: options & 4 != 0,
            schemas: [parts.next()?, parts.next()?],
            messages: parts.collect(),
        })
    }
}

fn registered(kind: SchemaKind, input: &[u8]) {
    let Some(Case { structs, lookup, prefixed, schemas: [table, writer], messages }) = Case::of(input) else {
        return;
    };
    let schema = |id, text| RegisteredSchema {
        id,
        kind,
        text: String::from_utf8_lossy(text).into_owned(),
        references: Vec::new(),
    };
    let writer = (!writer.is_empty()).then(|| schema(1, writer));
    let versions = writer.iter().cloned().chain([schema(2, table)]).collect();
    let format = Format::Registered(Subject { versions, lookup, structs, message: None, prefixed });
    decode(&format, writer.as_ref(), &messages);
}

/// A message must be good or bad alike, whether all columns are wanted or none.
fn decode(format: &Format, writer: Option<&RegisteredSchema>, messages: &[&[u8]]) {
    let Some(columns) = accepted(format.columns()) else { return };
    accepted(format.meaning());
    let [whole, empty] = [columns, Schema::empty()].map(|wanted| {
        let mut decoder = accepted(Decoder::new(format, Arc::new(wanted)))?;
        let writer = writer.map_or(Writer::PINNED, |schema| decoder.add_writer(schema));
        let verdicts =
            Vec::from_iter(messages.iter().map(|message| accepted(decoder.decode(writer, message))));
        let batch = decoder.finish().unwrap();
        validate_batch(&batch);
        assert_eq!(batch.num_rows(), verdicts.iter().flatten().count());
        Some(verdicts)
    });
    assert_eq!(whole, empty);
}
