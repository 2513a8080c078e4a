//! Structs, lists and maps seen alike: as a type with children.

use std::slice;

use arrow::datatypes::{DataType, FieldRef};

/// A struct's fields, a list's element, or a map's key and value.
pub(crate) fn children(parent: &DataType) -> &[FieldRef] {
    match parent {
        DataType::Struct(fields) => fields,
        DataType::List(element) | DataType::LargeList(element) | DataType::FixedSizeList(element, _) => {
            slice::from_ref(element)
        }
        DataType::Map(entries, _) => children(entries.data_type()),
        _ => &[],
    }
}

/// `parent` with its [`children`] replaced.
pub(crate) fn with_children(parent: &DataType, children: Vec<FieldRef>) -> DataType {
    match (parent, children.first().cloned()) {
        (DataType::Struct(_), _) => DataType::Struct(children.into()),
        (DataType::List(_), Some(element)) => DataType::List(element),
        (DataType::LargeList(_), Some(element)) => DataType::LargeList(element),
        (DataType::FixedSizeList(_, length), Some(element)) => DataType::FixedSizeList(element, *length),
        (DataType::Map(entries, sorted), _) => {
            DataType::Map(with_type(entries, DataType::Struct(children.into())), *sorted)
        }
        _ => parent.clone(),
    }
}

pub(crate) fn with_type(field: &FieldRef, data_type: DataType) -> FieldRef {
    field.as_ref().clone().with_data_type(data_type).into()
}
