//! Casts of text to lists and structs: PostgreSQL's `{1,2}` and `(1,a)`, or JSON.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, ListArray, StringArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, FieldRef, Fields};
use datafusion::common::internal_err;
use datafusion::error::Result;
use serde_json::value::RawValue;
use skein_text::{split_array_literal, split_row_literal};

use super::Caster;

/// The text of each element or field.
type Parts = Vec<Option<String>>;

pub(super) fn list(caster: &Caster, array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let DataType::List(element) = to else { return internal_err!("{to} is not a list type") };
    let text = caster.by_arrow(array, &DataType::Utf8View)?;
    let lists = caster.each(text.as_string_view(), "ARRAY", |text| {
        split_array_literal(text).or_else(|| json_elements(text))
    })?;
    let offsets = OffsetBuffer::from_lengths(lists.iter().map(|list| list.as_ref().map_or(0, Vec::len)));
    let elements = typed(caster, lists.iter().flatten().flatten().map(Option::as_deref), element)?;
    Ok(Arc::new(ListArray::try_new(Arc::clone(element), offsets, elements, nulls(&lists))?))
}

pub(super) fn row(caster: &Caster, array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let DataType::Struct(fields) = to else { return internal_err!("{to} is not a struct type") };
    let text = caster.by_arrow(array, &DataType::Utf8View)?;
    let rows = caster.each(text.as_string_view(), "STRUCT", |text| {
        split_row_literal(text)
            .filter(|parts| parts.len() == fields.len())
            .or_else(|| json_fields(text, fields))
    })?;
    let column = |(position, field): (usize, &FieldRef)| {
        typed(caster, rows.iter().map(|row| row.as_ref()?[position].as_deref()), field)
    };
    let columns = fields.iter().enumerate().map(column).collect::<Result<_>>()?;
    Ok(Arc::new(StructArray::try_new(fields.clone(), columns, nulls(&rows))?))
}

fn typed<'a>(
    caster: &Caster,
    texts: impl Iterator<Item = Option<&'a str>>,
    to: &FieldRef,
) -> Result<ArrayRef> {
    caster.cast(&(Arc::new(StringArray::from(texts.collect::<Vec<_>>())) as ArrayRef), to.data_type())
}

fn nulls(values: &[Option<Parts>]) -> Option<NullBuffer> {
    Some(values.iter().map(Option::is_some).collect())
}

fn json_elements(text: &str) -> Option<Parts> {
    Some(serde_json::from_str::<Vec<&RawValue>>(text).ok()?.into_iter().map(json_text).collect())
}

/// A key that is not a field would be lost, so it is refused.
fn json_fields(text: &str, fields: &Fields) -> Option<Parts> {
    let mut members: HashMap<String, &RawValue> = serde_json::from_str(text).ok()?;
    let parts = fields.iter().map(|field| json_text(members.remove(field.name())?)).collect();
    members.is_empty().then_some(parts)
}

fn json_text(value: &RawValue) -> Option<String> {
    serde_json::from_str(value.get()).unwrap_or_else(|_| Some(value.get().to_owned()))
}
