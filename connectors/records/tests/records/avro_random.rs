//! The Avro decoder beside `apache-avro`, on random schemas, values and projections.

use apache_avro::types::Value as Datum;
use apache_avro::{Schema, Uuid, from_avro_datum, to_avro_datum};
use arrow::array::{Date32Array, Decimal128Array, Time64MicrosecondArray, TimestampMicrosecondArray};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::support::{
    Random, avro, avro_format, cell, check_mutations, check_rows, check_verdicts, decode, hex, merged,
    parsed, record, with_json_structs,
};

struct Schemas<'a> {
    random: &'a mut Random,
    names: usize,
    /// Leaves out what the oracle resolves by rules of its own: wide unions and logical types.
    plain: bool,
}

impl Schemas<'_> {
    fn name(&mut self) -> String {
        self.names += 1;
        format!("n{}", self.names)
    }

    fn record(&mut self, depth: usize) -> Value {
        let count = 1 + self.random.below(6);
        let fields = (0..count).map(|_| json!({"name": self.name(), "type": self.any(depth + 1)})).collect();
        record(&self.name(), fields)
    }

    fn any(&mut self, depth: usize) -> Value {
        if !self.random.one_in(3) {
            return self.branch(depth);
        }
        let count = if self.plain { 1 } else { 1 + self.random.below(4) };
        let mut branches = vec![json!("null")];
        for _ in 0..count {
            let branch = self.branch(depth);
            if branches.iter().all(|other| type_name(other) != type_name(&branch)) {
                branches.push(branch);
            }
        }
        if branches.len() > 1 && !self.plain && self.random.one_in(3) {
            branches.remove(0);
        }
        self.random.shuffle(&mut branches);
        branches.into()
    }

    fn branch(&mut self, depth: usize) -> Value {
        match self.random.below(if depth < 4 { 12 } else { 8 }) {
            0 => json!({"type": "enum", "name": self.name(), "symbols": ["A", "BB", "CCC"]}),
            1 => json!({"type": "fixed", "name": self.name(), "size": self.random.below(5)}),
            2 | 3 if !self.plain => {
                let (logical, on) = self.random.pick(&[
                    ("date", "int"),
                    ("time-millis", "int"),
                    ("time-micros", "long"),
                    ("timestamp-millis", "long"),
                    ("local-timestamp-micros", "long"),
                    ("uuid", "string"),
                    ("decimal", "bytes"),
                ]);
                json!({"type": on, "logicalType": logical, "precision": 20, "scale": 3})
            }
            8 => json!({"type": "array", "items": self.any(depth + 1)}),
            9 => json!({"type": "map", "values": self.any(depth + 1)}),
            10 | 11 => self.record(depth),
            _ => self
                .random
                .pick(&["null", "boolean", "int", "long", "float", "double", "bytes", "string"])
                .into(),
        }
    }

    /// A schema to which `writer` resolves: fields dropped, added and reordered, and types promoted.
    fn evolve(&mut self, writer: &Value) -> Value {
        let mut reader = writer.clone();
        match (writer.as_str(), writer["type"].as_str()) {
            (Some("int"), _) => reader = self.random.pick(&["int", "long", "float", "double"]).into(),
            (Some("long"), _) => reader = self.random.pick(&["long", "float", "double"]).into(),
            (Some("float"), _) => reader = self.random.pick(&["float", "double"]).into(),
            (Some("string"), _) => reader = self.random.pick(&["string", "bytes"]).into(),
            (_, Some("enum")) => self.random.shuffle(reader["symbols"].as_array_mut().unwrap()),
            (_, Some("array")) => reader["items"] = self.evolve(&writer["items"]),
            (_, Some("map")) => reader["values"] = self.evolve(&writer["values"]),
            (_, Some("record")) => {
                let fields = reader["fields"].as_array_mut().unwrap();
                fields.retain(|_| !self.random.one_in(4));
                fields.iter_mut().for_each(|field| field["type"] = self.evolve(&field["type"]));
                fields.push(json!({"name": self.name(), "type": "string", "default": self.random.text()}));
                fields.push(json!({"name": self.name(), "type": "long", "default": self.random.integer(64)}));
                self.random.shuffle(fields);
            }
            _ => reader.as_array_mut().into_iter().for_each(|branches| branches.reverse()),
        }
        reader
    }
}

fn type_name(schema: &Value) -> &str {
    schema.as_str().or(schema["name"].as_str()).or(schema["type"].as_str()).unwrap()
}

fn datum(random: &mut Random, schema: &Schema) -> Datum {
    match schema {
        Schema::Null => Datum::Null,
        Schema::Boolean => Datum::Boolean(random.one_in(2)),
        Schema::Int => Datum::Int(random.integer(32) as i32),
        Schema::Long => Datum::Long(random.integer(64)),
        Schema::Float => Datum::Float(random.double() as f32),
        Schema::Double => Datum::Double(random.double()),
        Schema::Bytes => Datum::Bytes(random.several(8, Random::byte)),
        Schema::String => Datum::String(random.text()),
        Schema::Fixed(fixed) => Datum::Fixed(fixed.size, (0..fixed.size).map(|_| random.byte()).collect()),
        Schema::Enum(schema) => {
            let index = random.below(schema.symbols.len());
            Datum::Enum(index as u32, schema.symbols[index].clone())
        }
        Schema::Date => Datum::Date(random.integer(20) as i32),
        Schema::TimeMillis => Datum::TimeMillis(random.below(86_400_000) as i32),
        Schema::TimeMicros => Datum::TimeMicros(random.below(86_400_000_000) as i64),
        Schema::TimestampMillis => Datum::TimestampMillis(random.integer(45)),
        Schema::LocalTimestampMicros => Datum::LocalTimestampMicros(random.integer(55)),
        Schema::Uuid => Datum::Uuid(Uuid::from_bytes(std::array::from_fn(|_| random.byte()))),
        Schema::Decimal(_) => Datum::Decimal(random.integer(64).to_be_bytes().into()),
        Schema::Array(array) => Datum::Array(random.several(3, |random| datum(random, &array.items))),
        Schema::Map(map) => Datum::Map(
            random.several(3, |random| (random.text(), datum(random, &map.types))).into_iter().collect(),
        ),
        Schema::Record(record) => Datum::Record(
            record.fields.iter().map(|field| (field.name.clone(), datum(random, &field.schema))).collect(),
        ),
        Schema::Union(union) => {
            let index = random.below(union.variants().len());
            Datum::Union(index as u32, Box::new(datum(random, &union.variants()[index])))
        }
        other => panic!("{other} is never generated"),
    }
}

/// What we should make of a value that the oracle decoded.
fn expected(datum: &Datum, schema: &Value) -> Value {
    let time = |value: i64| cell(&Time64MicrosecondArray::from(vec![value]), 0);
    let timestamp = |value: i64| cell(&TimestampMicrosecondArray::from(vec![value]), 0);
    match datum {
        Datum::Bytes(bytes) | Datum::Fixed(_, bytes) => hex(bytes),
        Datum::Date(days) => cell(&Date32Array::from(vec![*days]), 0),
        Datum::TimeMillis(value) => time(i64::from(*value) * 1000),
        Datum::TimeMicros(value) => time(*value),
        Datum::TimestampMillis(value) => timestamp(value * 1000),
        Datum::LocalTimestampMicros(value) => timestamp(*value),
        Datum::Decimal(decimal) => {
            let unscaled = i64::from_be_bytes(Vec::try_from(decimal).unwrap().try_into().unwrap());
            cell(
                &Decimal128Array::from(vec![i128::from(unscaled)]).with_precision_and_scale(20, 3).unwrap(),
                0,
            )
        }
        Datum::Array(items) => items.iter().map(|item| expected(item, &schema["items"])).collect(),
        Datum::Map(entries) => {
            entries.iter().map(|(key, value)| (key.clone(), expected(value, &schema["values"]))).collect()
        }
        Datum::Record(fields) => {
            let fields = fields.iter().zip(schema["fields"].as_array().unwrap());
            fields.map(|((name, value), field)| (name.clone(), expected(value, &field["type"]))).collect()
        }
        Datum::Union(index, value) => {
            let branch = &schema[*index as usize];
            let is_struct = schema.as_array().unwrap().iter().filter(|branch| *branch != "null").count() > 1;
            let value = expected(value, branch);
            if is_struct && !value.is_null() { json!({type_name(branch): value}) } else { value }
        }
        scalar => scalar.clone().try_into().unwrap(),
    }
}

fn messages(random: &mut Random, schema: &Schema, count: usize) -> Vec<Vec<u8>> {
    (0..count).map(|_| to_avro_datum(schema, datum(random, schema)).unwrap()).collect()
}

fn cases(random: &mut Random, writer: &Value, reader: Option<&Value>) -> Vec<(Vec<u8>, Value)> {
    let (written, read) = (Schema::parse(writer).unwrap(), reader.map(|json| Schema::parse(json).unwrap()));
    let case = |message: Vec<u8>| {
        let datum = from_avro_datum(&written, &mut message.as_slice(), read.as_ref()).unwrap();
        (message, expected(&datum, reader.unwrap_or(writer)))
    };
    messages(random, &written, 20).into_iter().map(case).collect()
}

#[test]
fn decoding_agrees_with_apache_avro() {
    for seed in 0..150 {
        let random = &mut Random::new(seed);
        let schema = Schemas { random, names: 0, plain: false }.record(0);
        let cases = cases(random, &schema, None);
        check_rows(random, &avro_format(&schema), None, &cases);
    }
}

#[test]
fn resolution_agrees_with_apache_avro() {
    for seed in 0..100 {
        let random = &mut Random::new(seed);
        let mut schemas = Schemas { random, names: 0, plain: true };
        let writer = schemas.record(0);
        let reader = schemas.evolve(&writer);
        let cases = cases(random, &writer, Some(&reader));
        check_rows(random, &avro_format(&reader), Some(&avro(2, &writer)), &cases);
    }
}

/// A value of a plain schema, as JSON text should have it.
fn expected_json(datum: &Datum) -> Value {
    match datum {
        Datum::Bytes(bytes) | Datum::Fixed(_, bytes) => STANDARD.encode(bytes).into(),
        Datum::Float(float) => float.to_string().parse::<f64>().unwrap().into(),
        Datum::Array(items) => items.iter().map(expected_json).collect(),
        Datum::Map(entries) => {
            entries.iter().map(|(key, value)| (key.clone(), expected_json(value))).collect()
        }
        Datum::Record(fields) => {
            fields.iter().map(|(name, value)| (name.clone(), expected_json(value))).collect()
        }
        Datum::Union(_, value) => expected_json(value),
        scalar => scalar.clone().try_into().unwrap(),
    }
}

#[test]
fn records_resolved_into_json_agree_with_apache_avro() {
    for seed in 0..60 {
        let random = &mut Random::new(seed);
        let mut schemas = Schemas { random, names: 0, plain: true };
        let inner = schemas.record(0);
        let [writer, reader] = [inner.clone(), schemas.evolve(&inner)]
            .map(|inner| record("row", json!([{"name": "nested", "type": inner}])));
        let [written, read] = [&writer, &reader].map(|json| Schema::parse(json).unwrap());
        let messages = messages(random, &written, 8);
        for message in &messages {
            let datum = from_avro_datum(&written, &mut message.as_slice(), Some(&read)).unwrap();
            let row = decode(&with_json_structs(avro(1, &reader)), Some(&avro(2, &writer)), message).unwrap();
            assert_eq!(parsed(&row["nested"]), expected_json(&datum)["nested"]);
        }
        check_mutations(random, &with_json_structs(avro(1, &writer)), &messages);
    }
}

#[test]
fn a_version_merged_with_a_stranger_reads_as_it_does_alone() {
    for seed in 0..60 {
        let random = &mut Random::new(seed);
        let mut schemas = Schemas { random, names: 0, plain: false };
        let versions = [schemas.record(0), schemas.record(0)];
        let format = merged(&[avro(1, &versions[0]), avro(2, &versions[1])]);
        for (id, version) in (1..).zip(&versions) {
            let cases = cases(random, version, None);
            check_rows(random, &format, Some(&avro(id, version)), &cases);
        }
    }
}

#[test]
fn mutated_records_are_judged_alike_under_every_projection_and_leave_no_trace() {
    let mut verdicts = vec![];
    for seed in 0..150 {
        let random = &mut Random::new(seed);
        let schema = Schemas { random, names: 0, plain: false }.record(0);
        let messages = messages(random, &Schema::parse(&schema).unwrap(), 40);
        let messages: Vec<_> = messages
            .into_iter()
            .map(|intact| if random.one_in(4) { intact } else { random.mutate(&intact) })
            .collect();
        verdicts.extend(check_verdicts(random, &avro_format(&schema), &messages));
    }
    let good = verdicts.iter().filter(|&&good| good).count();
    assert!((1500..4500).contains(&good), "{good} of {} is too one-sided", verdicts.len());
}
