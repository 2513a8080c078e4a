//! The row of columns that were declared, or inferred and stored.

use std::collections::HashSet;

use arrow::datatypes::{DataType, Field, Fields};
use skein_error::{Error, Result};

use super::{Row, Scalar, Shape};
use crate::columns::MAX_DEPTH;

impl Row {
    pub(crate) fn declared(columns: &Fields) -> Result<Self> {
        if let Some(name) = repeated_name(columns) {
            return Err(Error::invalid(format!("column {name:?} is declared twice")));
        }
        let column = |field: &Field| member(field, 1).ok_or_else(|| cannot_decode(field));
        let columns = columns.iter().map(|field| column(field)).collect::<Result<_>>()?;
        Ok(Self::of(Shape::Struct(columns)))
    }
}

fn member(field: &Field, depth: usize) -> Option<(String, Shape)> {
    Some((field.name().clone(), shape(field, depth)?))
}

fn shape(field: &Field, depth: usize) -> Option<Shape> {
    match field.data_type() {
        DataType::List(item) if depth < MAX_DEPTH => Some(Shape::List(shape(item, depth + 1)?.into())),
        DataType::Map(entries, _) if depth + 1 < MAX_DEPTH => match entries.data_type() {
            DataType::Struct(parts) if parts.first()?.data_type() == &DataType::Utf8 => {
                Some(Shape::map(Shape::Scalar(Scalar::Text), shape(parts.get(1)?, depth + 2)?))
            }
            _ => None,
        },
        DataType::Struct(fields) if depth < MAX_DEPTH && repeated_name(fields).is_none() => {
            fields.iter().map(|field| member(field, depth + 1)).collect::<Option<_>>().map(Shape::Struct)
        }
        _ => Scalar::of_declared(field).map(Shape::Scalar),
    }
}

fn repeated_name(fields: &Fields) -> Option<&String> {
    let mut seen = HashSet::new();
    fields.iter().map(|field| field.name()).find(|name| !seen.insert(*name))
}

fn cannot_decode(field: &Field) -> Error {
    let (name, data_type) = (field.name(), field.data_type());
    Error::unsupported(format!("column {name:?} of type {data_type} cannot be read from a message"))
        .with_hint("A TEXT column takes any value.")
}
