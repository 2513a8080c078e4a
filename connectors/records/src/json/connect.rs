//! Kafka Connect's wrapper, in which each message carries its schema: `{"schema": ..., "payload": ...}`.

use std::collections::HashSet;

use arrow::datatypes::DataType;
use serde_json::Value;

use super::scanner::Scanner;
use super::{Message, Rules};
use crate::columns::MAX_DEPTH;
use crate::shape::{Row, Scalar, Shape};
use crate::value::Logical;

/// A topic's schema changes rarely, and a partition is read in order.
const MAX_COMPILED: usize = 8;
const MAX_SCHEMA_BYTES: usize = 1 << 20;

/// The two values of an object that has the wrapper's keys and no other.
pub(super) struct Wrapper<'a> {
    schema: &'a str,
    pub(super) payload: Scanner<'a>,
}

impl<'a> Wrapper<'a> {
    /// A schema that is among `known` is passed in one comparison.
    pub(super) fn find<'k>(message: &'a str, known: impl Iterator<Item = &'k str> + Clone) -> Option<Self> {
        let mut scanner = Scanner::new(message);
        scanner.token(b'{').then_some(())?;
        let (mut schema, mut payload) = (None, None);
        for index in 0..2 {
            scanner.has_element(b'}', index).ok()?.then_some(())?;
            let key = scanner.key().ok()?.raw;
            scanner.peek();
            let start = scanner;
            match key {
                "schema" if known.clone().any(|text| scanner.keyword(text)) => {
                    schema = message.get(start.position()..scanner.position());
                }
                "schema" => schema = scanner.any().ok(),
                "payload" => payload = scanner.any().ok().map(|_| start),
                _ => return None,
            }
        }
        let is_whole = scanner.token(b'}') && scanner.end().is_ok();
        is_whole.then_some(Self { schema: schema?, payload: payload? })
    }

    /// `None` if this is no wrapper after all.
    pub(super) fn schema(&self) -> Option<Described> {
        if self.schema.len() > MAX_SCHEMA_BYTES {
            return None;
        }
        match serde_json::from_str(self.schema).ok()? {
            Value::Null => Some(Described::No),
            schema => shape(&schema, 0).map(|shape| Described::As(Row::of(shape))),
        }
    }
}

pub(super) enum Described {
    /// The schema is null, as Connect writes it for data that has none.
    No,
    As(Row),
}

/// Readers of payloads, each compiled when its schema is first met.
pub(super) struct Wrappers {
    row: Row,
    wanted: DataType,
    /// By the schema's text, newest first.
    compiled: Vec<(String, Message)>,
}

impl Wrappers {
    pub(super) fn new(row: Row, wanted: DataType) -> Self {
        Self { row, wanted, compiled: Vec::new() }
    }

    /// The payload and its reader, if the message is in a wrapper.
    pub(super) fn open<'a>(&mut self, message: &'a str) -> Option<(&mut Message, Scanner<'a>)> {
        let wrapper = Wrapper::find(message, self.compiled.iter().map(|(text, _)| text.as_str()))?;
        let position = self.compiled.iter().position(|(text, _)| text == wrapper.schema);
        if position.is_none() {
            let schema = wrapper.schema()?;
            let written = if let Described::As(row) = &schema { Some(row) } else { None };
            let reader = Message::compile(self.row.target(&self.wanted), written, Rules::Plain);
            self.compiled.truncate(MAX_COMPILED - 1);
            self.compiled.insert(0, (wrapper.schema.to_owned(), reader));
        }
        self.compiled.get_mut(position.unwrap_or(0)).map(|(_, reader)| (reader, wrapper.payload))
    }
}

fn shape(schema: &Value, depth: usize) -> Option<Shape> {
    let type_name = schema.get("type")?.as_str()?;
    let logical = schema["name"].as_str().and_then(|name| Logical::of_connect(name, &schema["parameters"]));
    if let Some(logical) = logical.filter(|&logical| is_stored_as(logical, type_name)) {
        return Some(Shape::Logical(logical));
    }
    Some(match type_name {
        "array" | "map" | "struct" if depth + 2 > MAX_DEPTH => Shape::JSON,
        "array" => Shape::List(shape(&schema["items"], depth + 1)?.into()),
        "map" if schema["keys"]["type"] == "string" => {
            Shape::map(Shape::Scalar(Scalar::Text), shape(&schema["values"], depth + 2)?)
        }
        // With other keys it is written as an array of pairs.
        "map" => Shape::JSON,
        "struct" => {
            let mut names = HashSet::new();
            let fields = schema["fields"].as_array()?.iter().map(|field| {
                let name = field["field"].as_str().filter(|name| names.insert(*name))?;
                Some((name.to_owned(), shape(field, depth + 1)?))
            });
            Shape::Struct(fields.collect::<Option<_>>()?)
        }
        primitive => Shape::Scalar(primitive_type(primitive)?),
    })
}

/// By the names that the wrapper has in `type`, and a JSON Schema in `connect.type`.
pub(super) fn primitive_type(name: &str) -> Option<Scalar> {
    Some(match name {
        "boolean" => Scalar::Boolean,
        "int8" | "int16" | "int32" => Scalar::Int32,
        "int64" => Scalar::Int64,
        "float" | "float32" => Scalar::Float32,
        "double" | "float64" => Scalar::Float64,
        "string" => Scalar::Text,
        "bytes" => Scalar::Binary,
        _ => return None,
    })
}

/// `type_name` is Connect's or JSON Schema's.
pub(super) fn is_stored_as(logical: Logical, type_name: &str) -> bool {
    match type_name {
        "int32" | "int64" | "integer" => logical.is_integer(),
        "string" => logical.is_text(),
        "bytes" | "number" => matches!(logical, Logical::Decimal { .. }),
        "struct" | "object" => logical == Logical::VariableDecimal,
        _ => false,
    }
}
