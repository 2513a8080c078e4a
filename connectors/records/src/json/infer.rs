//! Choosing columns for a topic of plain JSON from a sample of its messages.

use arrow::datatypes::{DataType, Field, Fields};
use serde_json::{Map, Value};

use crate::columns::MAX_DEPTH;
use crate::{Format, StructPolicy};

/// Of all objects together, at any depth.
const MAX_FIELDS: usize = 1000;
/// An object with more keys than this is most likely a map keyed by data, and is read as text.
const MAX_NESTED_FIELDS: usize = 200;

/// Infers columns for [`Format::Json`](crate::Format::Json).
///
/// Columns come in the order in which their keys were first seen. Memory is bounded however many
/// messages are observed: keys past the first thousand are left out.
#[derive(Default)]
pub struct JsonInference {
    columns: Members,
    fields: usize,
}

#[derive(Default)]
struct Members(Vec<(String, Shape)>);

/// The narrowest type that holds every value seen at one place.
enum Shape {
    /// Nothing but null, so far.
    Unknown,
    Boolean,
    Integer,
    Double,
    List(Box<Shape>),
    Struct(Members),
    Text,
}

impl JsonInference {
    /// Takes one message into account. Returns false, and ignores it, if it is not a JSON object.
    pub fn observe(&mut self, message: &[u8]) -> bool {
        let Ok(object) = serde_json::from_slice::<Map<String, Value>>(message) else {
            return false;
        };
        self.columns.widen(&object, 0, &mut self.fields);
        true
    }

    /// How to read the messages so far. `None` if no object had a key.
    pub fn format(&self, _structs: StructPolicy) -> Option<Format> {
        Some(self.columns()).filter(|columns| !columns.is_empty()).map(Format::Json)
    }

    /// The columns of the messages so far: none, if no object had a key.
    pub fn columns(&self) -> Fields {
        self.columns.fields()
    }
}

impl Members {
    fn widen(&mut self, object: &Map<String, Value>, depth: usize, fields: &mut usize) {
        for (key, value) in object {
            if let Some((_, shape)) = self.0.iter_mut().find(|(name, _)| name == key) {
                shape.widen(value, depth + 1, fields);
            } else if *fields < MAX_FIELDS {
                *fields += 1;
                let mut shape = Shape::Unknown;
                shape.widen(value, depth + 1, fields);
                self.0.push((key.clone(), shape));
            }
        }
    }

    fn fields(&self) -> Fields {
        self.0.iter().map(|(name, shape)| Field::new(name, shape.data_type(), true)).collect()
    }
}

impl Shape {
    fn widen(&mut self, value: &Value, depth: usize, fields: &mut usize) {
        if let Self::Unknown = self {
            *self = match value {
                Value::Null => Self::Unknown,
                Value::Bool(_) => Self::Boolean,
                Value::Number(_) => Self::Integer,
                Value::Array(_) if depth < MAX_DEPTH => Self::List(Box::new(Self::Unknown)),
                Value::Object(_) if depth < MAX_DEPTH => Self::Struct(Members::default()),
                _ => Self::Text,
            };
        }
        match (&mut *self, value) {
            (_, Value::Null) | (Self::Boolean, Value::Bool(_)) => {}
            (Self::Double, Value::Number(number)) if number.is_f64() || number.is_i64() => {}
            (Self::Integer, Value::Number(number)) if number.is_i64() => {}
            // An integer beyond BIGINT is most likely an id, which a double would round.
            (Self::Integer, Value::Number(number)) if number.is_f64() => *self = Self::Double,
            (Self::List(item), Value::Array(values)) => {
                values.iter().for_each(|value| item.widen(value, depth + 1, fields));
            }
            (Self::Struct(members), Value::Object(object)) if object.len() <= MAX_NESTED_FIELDS => {
                members.widen(object, depth, fields);
                if members.0.len() > MAX_NESTED_FIELDS {
                    self.become_text(fields);
                }
            }
            _ => self.become_text(fields),
        }
    }

    fn become_text(&mut self, fields: &mut usize) {
        *fields -= std::mem::replace(self, Self::Text).field_count();
    }

    fn field_count(&self) -> usize {
        match self {
            Self::List(item) => item.field_count(),
            Self::Struct(members) => members.0.iter().map(|(_, shape)| 1 + shape.field_count()).sum(),
            _ => 0,
        }
    }

    fn data_type(&self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Integer => DataType::Int64,
            Self::Double => DataType::Float64,
            Self::List(item) => DataType::new_list(item.data_type(), true),
            Self::Struct(members) if !members.0.is_empty() => DataType::Struct(members.fields()),
            Self::Unknown | Self::Struct(_) | Self::Text => DataType::Utf8,
        }
    }
}
