//! The columns that a topic is archived in, and how its values are put in those that a table has. Pure.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use skein_api::{Error, Result};
use skein_records::Format;

use crate::history::{Conversion, pair, stored_type};
use crate::metadata::{self, IS_TOMBSTONE, METADATA};
use crate::shape::TopicShape;
use crate::table::TopicTable;

pub(super) struct Stored {
    /// How records are decoded. Text is kept as its bytes, which may not be UTF-8.
    pub(super) shape: TopicShape,
    /// What is read of each record.
    pub(super) read: SchemaRef,
    /// What a table must have.
    pub(super) columns: SchemaRef,
}

impl Stored {
    pub(super) fn of(topic: &TopicTable, marks_tombstones: bool) -> Result<Self> {
        let value =
            if topic.shape.value == Format::String { Format::Binary } else { topic.shape.value.clone() };
        let of_values = value.columns()?.fields;
        let schema = |marks_tombstones: bool| {
            let mut parts = metadata::record_parts(DataType::Binary, DataType::Binary);
            parts.extend(marks_tombstones.then(|| Field::new(IS_TOMBSTONE, DataType::Boolean, true)));
            let first = Arc::new(Field::new_struct(METADATA, parts, false));
            Fields::from_iter([first].into_iter().chain(of_values.iter().cloned()))
        };
        let stored = |field: &FieldRef| Field::clone(field).with_data_type(stored_type(field.data_type()));
        Ok(Self {
            read: Arc::new(Schema::new(schema(true))),
            columns: Arc::new(Schema::new(schema(marks_tombstones).iter().map(stored).collect::<Fields>())),
            shape: TopicShape::new(value, topic.shape.key.clone()),
        })
    }

    /// From a struct of what is read to one of the columns of `table`.
    pub(super) fn conversion(&self, table: &Schema) -> Result<Conversion> {
        members(self.read.fields(), table.fields(), "")
    }
}

fn members(from: &Fields, to: &Fields, prefix: &str) -> Result<Conversion> {
    let member = |to: &FieldRef| {
        let (name, path) = (to.name(), format!("{prefix}{}", to.name()));
        let (_, from) =
            from.find(name).ok_or_else(|| unwritable(format!("The topic has no field {path:?}.")))?;
        Ok((name.clone(), between(from, to, &path)?.of_member(name)))
    };
    to.iter().map(member).collect::<Result<_>>().map(Conversion::Struct)
}

fn between(from: &Field, to: &Field, path: &str) -> Result<Conversion> {
    use DataType::*;
    let (from, to) = (from.data_type(), to.data_type());
    Ok(match (from, to) {
        (Null, _) => Conversion::Null,
        (Struct(from), Struct(to)) => members(from, to, &format!("{path}."))?,
        (List(from), List(to)) => Conversion::Items(Box::new(between(from, to, path)?)),
        _ if let Some(([from_key, from], [key, to])) = pair(from).zip(pair(to)) => {
            Conversion::Entries(Box::new([between(from_key, key, path)?, between(from, to, path)?]))
        }
        (Interval(_), _) if stored_type(from) == *to => Conversion::SplitInterval,
        (Binary, Utf8 | Utf8View) => Conversion::Text,
        (Utf8, Binary) => Conversion::Cast,
        _ if from == to || stored_type(from) == *to || stored_type(from).is_string() && to.is_string() => {
            Conversion::Cast
        }
        (Timestamp(..), Timestamp(..)) | (Time64(_), Time64(_)) => Conversion::ExactCast,
        _ if from.is_numeric() && to.is_numeric() => Conversion::ExactCast,
        _ => return Err(unwritable(format!("Field {path:?} is {to} there, and {from} in the topic."))),
    })
}

fn unwritable(detail: String) -> Error {
    Error::unsupported("the table has a layout that ARCHIVE cannot write")
        .with_detail(detail)
        .with_hint("Start a new table, by naming it with the option iceberg_table.")
}
