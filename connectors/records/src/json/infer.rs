//! Choosing columns for a topic of plain JSON from a sample of its messages.

use arrow::datatypes::{DataType, Fields};
use serde_json::{Map, Value};

use super::connect::{Described, Wrapper};
use crate::columns::MAX_DEPTH;
use crate::shape::{OnConflict, Row, Scalar, Shape};
use crate::{Format, StructPolicy};

/// Of all objects together, at any depth.
const MAX_FIELDS: usize = 1000;
/// Past this, the schemas of further wrappers are not merged in.
const MAX_DESCRIBED_TYPES: usize = 10_000;
/// An object with more keys than this is most likely a map keyed by data, and is read as text.
const MAX_NESTED_FIELDS: usize = 200;

/// Infers a [`Format`] for JSON that has no registry. Kafka Connect's wrapper is believed, where
/// messages have it, and otherwise the values decide.
///
/// Columns come in the order in which their keys were first seen. Memory is bounded however many
/// messages are observed: keys past the first thousand are left out.
#[derive(Default)]
pub struct JsonInference {
    columns: Members,
    fields: Tally,
    is_wrapped: bool,
    /// The schemas in the wrappers so far, merged.
    described: Option<Row>,
}

#[derive(Default)]
struct Tally {
    kept: usize,
    has_left_out: bool,
}

#[derive(Default)]
struct Members(Vec<(String, Seen)>);

/// The narrowest type that holds every value seen at one place.
enum Seen {
    /// Nothing but null, so far.
    Unknown,
    Boolean,
    Integer,
    Double,
    List(Box<Seen>),
    Struct(Members),
    Text,
    /// A column that exists already. It can only gain fractions or fields: any other value that it cannot
    /// hold is a bad record's.
    Settled(Box<Seen>),
}

impl JsonInference {
    /// For more messages of a table that has these columns. Those of a type that is never inferred
    /// come out as text.
    pub fn starting_from(columns: &Fields) -> Self {
        let columns = Members::settled(columns);
        let kept = columns.field_count();
        Self { columns, fields: Tally { kept, has_left_out: false }, ..Self::default() }
    }

    /// Whether there were too many keys for each to have a field.
    pub fn has_left_out_keys(&self) -> bool {
        self.fields.has_left_out
    }

    /// Takes one message into account. Returns false, and ignores it, if it is not a JSON object.
    pub fn observe(&mut self, message: &[u8]) -> bool {
        let Ok(mut text) = str::from_utf8(message) else { return false };
        let wrapper = Wrapper::find(text, [].into_iter());
        if let Some((schema, mut payload)) = wrapper.and_then(|found| Some((found.schema()?, found.payload)))
        {
            self.is_wrapped = true;
            match schema {
                Described::As(row) => return self.describe(row),
                Described::No => text = payload.any().unwrap_or_default(),
            }
        }
        let Ok(object) = serde_json::from_str::<Map<String, Value>>(text) else {
            return false;
        };
        self.columns.widen(&object, 0, &mut self.fields);
        true
    }

    fn describe(&mut self, row: Row) -> bool {
        match &mut self.described {
            None => self.described = Some(row),
            Some(all) if all.message().size() > MAX_DESCRIBED_TYPES => {}
            Some(all) => return all.merge(row, OnConflict::Json).is_ok(),
        }
        true
    }

    /// How to read the messages so far. `None` if no object had a key.
    pub fn format(&self, structs: StructPolicy) -> Option<Format> {
        let row = match structs {
            StructPolicy::Compound => self.row(),
            StructPolicy::Json => self.row().with_json_structs(),
        };
        let columns = Some(row.declaration()).filter(|columns| !columns.is_empty())?;
        Some(if self.is_wrapped {
            Format::ConnectJson { columns, scalar: row.is_scalar }
        } else {
            Format::Json(columns)
        })
    }

    fn row(&self) -> Row {
        let mut seen = self.columns.shapes();
        let row = match &self.described {
            None => Row::of(Shape::Struct(seen)),
            Some(described) if described.is_scalar => described.clone(),
            Some(described) => {
                let columns = described.message().members();
                seen.retain(|(name, _)| columns.iter().all(|(described, _)| described != name));
                Row::of(Shape::Struct([columns, seen.as_slice()].concat()))
            }
        };
        row.simplified()
    }
}

impl Members {
    fn settled(fields: &Fields) -> Self {
        Self(fields.iter().map(|field| (field.name().clone(), Seen::settled(field.data_type()))).collect())
    }

    fn field_count(&self) -> usize {
        self.0.iter().map(|(_, seen)| 1 + seen.field_count()).sum()
    }

    fn widen(&mut self, object: &Map<String, Value>, depth: usize, fields: &mut Tally) {
        for (key, value) in object {
            if let Some((_, seen)) = self.0.iter_mut().find(|(name, _)| name == key) {
                seen.widen(value, depth + 1, fields);
            } else if fields.kept >= MAX_FIELDS {
                fields.has_left_out = true;
            } else {
                fields.kept += 1;
                let mut seen = Seen::Unknown;
                seen.widen(value, depth + 1, fields);
                self.0.push((key.clone(), seen));
            }
        }
    }

    fn shapes(&self) -> Vec<(String, Shape)> {
        self.0.iter().map(|(name, seen)| (name.clone(), seen.shape())).collect()
    }
}

impl Seen {
    fn settled(data_type: &DataType) -> Self {
        Self::Settled(Box::new(match data_type {
            DataType::Int64 => Self::Integer,
            DataType::List(item) => Self::List(Box::new(Self::settled(item.data_type()))),
            DataType::Struct(fields) => Self::Struct(Members::settled(fields)),
            _ => Self::Text,
        }))
    }

    fn widen(&mut self, value: &Value, depth: usize, fields: &mut Tally) {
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
            (Self::Settled(seen), _) => match (&mut **seen, value) {
                (Self::Struct(members), Value::Object(object)) => members.widen(object, depth, fields),
                (Self::List(_), Value::Array(_)) => seen.widen(value, depth, fields),
                (Self::Integer, Value::Number(number)) if number.is_f64() => **seen = Self::Double,
                _ => {}
            },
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

    fn become_text(&mut self, fields: &mut Tally) {
        fields.kept -= std::mem::replace(self, Self::Text).field_count();
    }

    fn field_count(&self) -> usize {
        match self {
            Self::List(inner) | Self::Settled(inner) => inner.field_count(),
            Self::Struct(members) => members.field_count(),
            _ => 0,
        }
    }

    fn shape(&self) -> Shape {
        match self {
            Self::Settled(seen) => seen.shape(),
            Self::Boolean => Shape::Scalar(Scalar::Boolean),
            Self::Integer => Shape::Scalar(Scalar::Int64),
            Self::Double => Shape::Scalar(Scalar::Float64),
            Self::List(item) => Shape::List(item.shape().into()),
            Self::Struct(members) if !members.0.is_empty() => Shape::Struct(members.shapes()),
            Self::Unknown | Self::Struct(_) | Self::Text => Shape::Scalar(Scalar::Text),
        }
    }
}
