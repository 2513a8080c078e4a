//! The values of one array, as text or as JSON.

use std::fmt;
use std::ops::Range;

use arrow::array::{Array, AsArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{ArrowNativeType, DataType, Fields};

use super::scalar::{self, Spell};

pub(super) struct Speller<'a> {
    nulls: Option<NullBuffer>,
    body: Body<'a>,
}

enum Body<'a> {
    /// JSON takes it bare, if it is finite.
    Literal(Spell<'a>),
    String(Spell<'a>),
    List(&'a [i32], Box<Speller<'a>>),
    Struct(Object<'a>),
    /// An object if the keys are text, and otherwise an array of pairs.
    Map {
        offsets: &'a [i32],
        entry: Box<[Speller<'a>; 2]>,
        has_text_keys: bool,
    },
}

impl<'a> Speller<'a> {
    /// `None` for a type that cannot be written.
    pub(super) fn new(array: &'a dyn Array) -> Option<Self> {
        let body = match array.data_type() {
            DataType::List(_) => {
                let list = array.as_list_opt::<i32>()?;
                Body::List(list.value_offsets(), Box::new(Self::new(list.values())?))
            }
            DataType::Struct(fields) => {
                let columns = array.as_struct_opt()?.columns().iter().map(|column| Self::new(column));
                Body::Struct(Object::new(fields, columns.collect::<Option<_>>()?).ok()?)
            }
            DataType::Map(..) => {
                let map = array.as_map_opt()?;
                let entry = Box::new([Self::new(map.keys())?, Self::new(map.values())?]);
                Body::Map { offsets: map.value_offsets(), entry, has_text_keys: map.key_type().is_string() }
            }
            other if other.is_numeric() || *other == DataType::Boolean => {
                Body::Literal(scalar::spell(array)?)
            }
            _ => Body::String(scalar::spell(array)?),
        };
        Some(Self { nulls: array.logical_nulls(), body })
    }

    pub(super) fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    /// For a value that is not NULL.
    pub(super) fn write_text(&self, row: usize, out: &mut String) -> fmt::Result {
        match &self.body {
            Body::Literal(spell) | Body::String(spell) => spell(row, out),
            _ => self.write_json(row, out),
        }
    }

    fn write_json(&self, row: usize, out: &mut String) -> fmt::Result {
        let start = out.len();
        let range = |offsets: &[i32]| offsets[row].as_usize()..offsets[row + 1].as_usize();
        match &self.body {
            _ if self.is_null(row) => out.push_str("null"),
            Body::Literal(spell) => {
                spell(row, out)?;
                if matches!(&out[start..], "NaN" | "Infinity" | "-Infinity") {
                    quote_from(start, out)?;
                }
            }
            Body::String(spell) => {
                spell(row, out)?;
                quote_from(start, out)?;
            }
            Body::List(offsets, items) => {
                enclose(['[', ']'], range(offsets), out, |item, out| items.write_json(item, out))?
            }
            Body::Struct(object) => object.write(row, out)?,
            Body::Map { offsets, entry, has_text_keys: true } => {
                enclose(['{', '}'], range(offsets), out, |item, out| {
                    entry[0].write_json(item, out)?;
                    out.push(':');
                    entry[1].write_json(item, out)
                })?
            }
            Body::Map { offsets, entry, has_text_keys: false } => {
                enclose(['[', ']'], range(offsets), out, |item, out| {
                    enclose(['[', ']'], 0..2, out, |side, out| entry[side].write_json(item, out))
                })?
            }
        }
        Ok(())
    }
}

/// Each member's key, ready with its quotes and colon, and its values.
pub(super) struct Object<'a>(Vec<(String, Speller<'a>)>);

impl<'a> Object<'a> {
    pub(super) fn new(fields: &Fields, columns: Vec<Speller<'a>>) -> Result<Self, fmt::Error> {
        let members =
            fields.iter().zip(columns).map(|(field, column)| Ok((json_string(field.name())? + ":", column)));
        members.collect::<Result<_, _>>().map(Self)
    }

    pub(super) fn write(&self, row: usize, out: &mut String) -> fmt::Result {
        enclose(['{', '}'], 0..self.0.len(), out, |index, out| {
            let (key, column) = &self.0[index];
            out.push_str(key);
            column.write_json(row, out)
        })
    }
}

fn enclose(
    [open, close]: [char; 2],
    elements: Range<usize>,
    out: &mut String,
    write: impl Fn(usize, &mut String) -> fmt::Result,
) -> fmt::Result {
    out.push(open);
    for index in elements.clone() {
        if index > elements.start {
            out.push(',');
        }
        write(index, out)?;
    }
    out.push(close);
    Ok(())
}

/// Makes a JSON string of what has been written since `start`.
fn quote_from(start: usize, out: &mut String) -> fmt::Result {
    if out[start..].bytes().any(|byte| matches!(byte, 0..b' ' | b'"' | b'\\')) {
        let escaped = json_string(&out[start..])?;
        out.replace_range(start.., &escaped);
    } else {
        out.insert(start, '"');
        out.push('"');
    }
    Ok(())
}

fn json_string(text: &str) -> Result<String, fmt::Error> {
    serde_json::to_string(text).map_err(|_| fmt::Error)
}
