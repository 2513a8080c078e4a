//! The columns that a topic is archived in, and how its values are put in those that a table has. Pure.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef, TimeUnit};
use skein_api::{Error, Result};
use skein_records::Format;

use super::columns::{newest, placed};
use crate::history::{Conversion, generation_of, is_stored_as, pair, stored_fields, stored_type};
use crate::metadata::{self, IS_TOMBSTONE, METADATA};
use crate::shape::TopicShape;
use crate::table::TopicTable;

pub(super) struct Stored {
    /// How records are decoded. Text is kept as its bytes, which may not be UTF-8.
    pub(super) shape: TopicShape,
    /// What is read of each record.
    pub(super) read: SchemaRef,
    natural: Fields,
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
        Ok(Self {
            read: Arc::new(Schema::new(schema(true))),
            natural: stored_fields(&schema(marks_tombstones)),
            shape: TopicShape::new(value, topic.shape.key.clone()),
        })
    }

    /// What a table that has these columns must come to have.
    pub(super) fn columns(&self, existing: &Fields) -> Schema {
        Schema::new(placed(&self.natural, existing))
    }

    /// Refuses a table whose fields are not the topic's own, before any is added to it.
    pub(super) fn check_layout(&self, existing: &Fields) -> Result<()> {
        check_members(self.read.fields(), existing, "")
    }

    /// From a struct of what is read to one of the columns of `table`.
    pub(super) fn conversion(&self, table: &Schema) -> Result<Conversion> {
        members(self.read.fields(), table.fields(), "")
    }
}

fn check_members(from: &Fields, stored: &Fields, prefix: &str) -> Result<()> {
    stored.iter().try_for_each(|to| match (source(from, to, prefix)?.data_type(), to.data_type()) {
        (DataType::Struct(from), DataType::Struct(inner)) => {
            check_members(from, inner, &format!("{prefix}{}.", to.name()))
        }
        _ => Ok(()),
    })
}

/// The field that a stored one is a generation of.
fn source<'a>(from: &'a Fields, to: &Field, prefix: &str) -> Result<&'a FieldRef> {
    let found = from.find(to.name()).or_else(|| from.find(generation_of(to.name()).0));
    let lacking = || unwritable(format!("The topic has no field {:?}.", format!("{prefix}{}", to.name())));
    found.map(|(_, field)| field).ok_or_else(lacking)
}

fn members(from: &Fields, all: &Fields, prefix: &str) -> Result<Conversion> {
    let member = |to: &FieldRef| {
        let (from, path) = (source(from, to, prefix)?, format!("{prefix}{}", to.name()));
        let conversion = match newest(from.name(), all) {
            Some(newest) if newest.name() != to.name() => Conversion::Null,
            _ => between(from, to, &path)?.of_member(from.name()),
        };
        Ok((to.name().clone(), conversion))
    };
    all.iter().map(member).collect::<Result<_>>().map(Conversion::Struct)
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
        (Int8 | Int16 | Int32, Int64) | (Timestamp(TimeUnit::Microsecond, _), Timestamp(..)) => {
            Conversion::Cast
        }
        _ if is_stored_as(from, to) => Conversion::Cast,
        _ => return Err(unwritable(format!("Field {path:?} is {to} there, and {from} in the topic."))),
    })
}

fn unwritable(detail: String) -> Error {
    Error::unsupported("the table has a layout that ARCHIVE cannot write")
        .with_detail(detail)
        .with_hint("Start a new table, by naming it with the option iceberg_table.")
}
