//! Matching what a statement wants to what messages have.

use std::collections::HashMap;

use arrow::datatypes::{DataType, Field, Fields};
use skein_error::{Error, Result};

/// The wanted fields of one struct, by name. A field's slot is its position among them.
pub(crate) struct Slots<'a>(HashMap<&'a str, (usize, &'a DataType)>);

impl<'a> Slots<'a> {
    /// `wanted` is the struct as it is wanted, or `None` if it is not.
    pub(crate) fn of(wanted: Option<&'a DataType>) -> Self {
        match wanted {
            Some(DataType::Struct(fields)) => Self::of_fields(fields),
            _ => Self(HashMap::new()),
        }
    }

    fn of_fields(fields: &'a Fields) -> Self {
        let slots = fields.iter().enumerate();
        Self(slots.map(|(slot, field)| (field.name().as_str(), (slot, field.data_type()))).collect())
    }

    /// The slot of a field and its type as wanted: both or neither.
    pub(crate) fn find(&self, name: &str) -> (Option<usize>, Option<&'a DataType>) {
        self.0.get(name).copied().unzip()
    }
}

/// The items of a list, or the entries of a map, as they are wanted.
pub(crate) fn wanted_item(wanted: Option<&DataType>) -> Option<&DataType> {
    match wanted? {
        DataType::List(item) | DataType::Map(item, _) => Some(item.data_type()),
        _ => None,
    }
}

/// Decoders take it on trust that a wanted column has the type that they write. This is why they can.
pub(crate) fn check_projection(all: &Fields, wanted: &Fields) -> Result<()> {
    match first_stranger(all, wanted) {
        None => Ok(()),
        Some(field) => Err(Error::internal(format!(
            "messages have no column {:?} of type {}",
            field.name(),
            field.data_type()
        ))),
    }
}

fn first_stranger<'a>(all: &Fields, wanted: &'a Fields) -> Option<&'a Field> {
    // Each is removed as it is matched, since a field cannot fill two slots.
    let mut unmatched = Slots::of_fields(all).0;
    wanted.iter().map(AsRef::as_ref).find(|field: &&Field| {
        let whole = unmatched.remove(field.name().as_str());
        whole.is_none_or(|(_, whole)| !is_part_of(whole, field.data_type()))
    })
}

fn is_part_of(whole: &DataType, part: &DataType) -> bool {
    match (whole, part) {
        (DataType::Struct(all), DataType::Struct(wanted)) => first_stranger(all, wanted).is_none(),
        (DataType::List(whole), DataType::List(part)) => is_part_of(whole.data_type(), part.data_type()),
        (DataType::Map(whole, _), DataType::Map(part, _)) => {
            let entry = Slots::of(Some(part.data_type()));
            (entry.find("key").0, entry.find("value").0) == (Some(0), Some(1))
                && is_part_of(whole.data_type(), part.data_type())
        }
        _ => whole == part,
    }
}
