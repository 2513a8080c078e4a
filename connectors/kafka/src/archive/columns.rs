//! The columns that an Iceberg table must have to take a topic's. Pure.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields};

use crate::history::{generation_name, generation_of, pair};
use crate::metadata::METADATA;

/// `natural` under the names of the fields that are to take them: those of `existing` that can, or new ones.
pub(super) fn placed(natural: &Fields, existing: &Fields) -> Fields {
    let mut placer = Placer::default();
    existing.iter().for_each(|field| placer.note(field.name().clone(), field.data_type()));
    placer.members(natural, existing, "")
}

/// The newest generation of a field.
pub(super) fn newest<'a>(name: &str, stored: &'a Fields) -> Option<&'a FieldRef> {
    let is_it = |field: &&FieldRef| field.name() == name || generation_of(field.name()).0 == name;
    stored.iter().filter(is_it).max_by_key(|field| generation_of(field.name()).1)
}

#[derive(Default)]
struct Placer {
    /// Iceberg joins the names on the way to a field with dots, and no two fields may come out alike.
    taken: HashSet<String>,
}

impl Placer {
    fn note(&mut self, path: String, data_type: &DataType) {
        for (name, part) in parts(data_type) {
            self.note(format!("{path}.{name}"), part.data_type());
        }
        self.taken.insert(path);
    }

    fn members(&mut self, natural: &Fields, existing: &Fields, prefix: &str) -> Fields {
        let place = |field: &FieldRef| {
            let stored = newest(field.name(), existing);
            let is_fixed = prefix.is_empty() && field.name() == METADATA;
            let stored_if_fit =
                stored.filter(|stored| is_fixed || can_take(stored.data_type(), field.data_type()));
            let name = match stored_if_fit {
                Some(stored) => stored.name().clone(),
                None => (stored.map_or(1, |stored| generation_of(stored.name()).1)..)
                    .map(|generation| generation_name(field.name(), generation))
                    .find(|name| self.taken.insert(format!("{prefix}{name}")))
                    .unwrap_or_default(),
            };
            let stored = stored_if_fit.map(|stored| stored.data_type());
            let data_type = if is_fixed {
                field.data_type().clone()
            } else {
                self.within(field.data_type(), stored, &format!("{prefix}{name}"))
            };
            Field::clone(field).with_name(name).with_data_type(data_type)
        };
        natural.iter().map(place).collect()
    }

    fn within(&mut self, natural: &DataType, stored: Option<&DataType>, path: &str) -> DataType {
        let stored_parts = stored.map(parts).unwrap_or_default();
        let mut part = |position: usize, name: &str, field: &FieldRef| {
            let (stored, path) =
                (stored_parts.get(position).map(|(_, its)| its.data_type()), format!("{path}.{name}"));
            self.taken.insert(path.clone());
            Arc::new(Field::clone(field).with_data_type(self.within(field.data_type(), stored, &path)))
        };
        match (natural, pair(natural)) {
            (DataType::List(item), _) => DataType::List(part(0, "element", item)),
            (DataType::Map(entry, is_sorted), Some([key, value])) => {
                let entry = Field::clone(entry)
                    .with_data_type(DataType::Struct([part(0, "key", key), part(1, "value", value)].into()));
                DataType::Map(entry.into(), *is_sorted)
            }
            (DataType::Struct(fields), _) => {
                let existing = stored_parts.iter().map(|(_, field)| Arc::clone(field)).collect();
                DataType::Struct(self.members(fields, &existing, &format!("{path}.")))
            }
            (other, _) => other.clone(),
        }
    }
}

/// What lies directly within a type, under the names that Iceberg gives.
fn parts(of: &DataType) -> Vec<(&str, &FieldRef)> {
    match (of, pair(of)) {
        (DataType::Struct(fields), _) => fields.iter().map(|field| (field.name().as_str(), field)).collect(),
        (DataType::List(item), _) => vec![("element", item)],
        (_, Some([key, value])) => vec![("key", key), ("value", value)],
        _ => Vec::new(),
    }
}

/// Whether a stored field can take such values, at most after Iceberg has promoted it.
fn can_take(stored: &DataType, natural: &DataType) -> bool {
    use DataType::*;
    match (stored, natural) {
        (Struct(_), Struct(_)) | (Timestamp(..), Timestamp(..)) => true,
        (Int32 | Int64, Int32 | Int64) | (Float32 | Float64, Float32 | Float64) => true,
        (Decimal128(_, scale), Decimal128(_, same)) => scale == same,
        (List(stored), List(natural)) => can_take(stored.data_type(), natural.data_type()),
        _ if let Some(([stored_key, stored], [key, natural])) = pair(stored).zip(pair(natural)) => {
            stored_key.data_type() == key.data_type() && can_take(stored.data_type(), natural.data_type())
        }
        _ => stored == natural || stored.is_string() && natural.is_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fields(of: &[(&str, DataType)]) -> Fields {
        of.iter().map(|(name, data_type)| Field::new(*name, data_type.clone(), true)).collect()
    }

    #[test]
    fn a_type_that_cannot_be_promoted_goes_on_in_a_new_field() {
        use DataType::{Float64, Int32, Int64, Utf8};
        let existing = fields(&[("a", Int32), ("b", Int64), ("c", Int64), ("c~v2", Float64)]);
        assert_eq!(
            placed(&fields(&[("a", Int64), ("b", Float64), ("c", Utf8), ("d", Utf8)]), &existing),
            fields(&[("a", Int64), ("b~v2", Float64), ("c~v3", Utf8), ("d", Utf8)])
        );
    }

    #[test]
    fn a_dotted_name_is_kept_apart_from_the_nested_field_that_it_spells() {
        let nested = |name| DataType::Struct(fields(&[(name, DataType::Int64)]));
        let (dotted, both) =
            (fields(&[("x.y", DataType::Utf8)]), fields(&[("x.y", DataType::Utf8), ("x", nested("y"))]));
        let apart = fields(&[("x.y", DataType::Utf8), ("x", nested("y~v2"))]);
        assert_eq!(placed(&both, &dotted), apart);
        assert_eq!(placed(&both, &apart), apart);
    }
}
