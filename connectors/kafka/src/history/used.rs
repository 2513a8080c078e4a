//! Which columns and fields of a history a scan must read.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};

/// The parts of a struct that are to be read.
#[derive(Default)]
pub(super) struct Used {
    is_whole: bool,
    members: HashMap<String, Used>,
}

impl Used {
    pub(super) fn add(&mut self, path: &[&str]) {
        path.iter().fold(self, |used, name| used.member(name)).is_whole = true;
    }

    pub(super) fn member(&mut self, name: &str) -> &mut Self {
        self.members.entry(name.to_owned()).or_default()
    }

    pub(super) fn of(&self, schema: &Schema) -> SchemaRef {
        Arc::new(Schema::new(self.among(schema.fields())))
    }

    fn among(&self, fields: &Fields) -> Fields {
        let narrowed = |field: &FieldRef| match (self.members.get(field.name())?, field.data_type()) {
            (used, DataType::Struct(inner)) if !used.is_whole => {
                // Only a field can tell where its struct is NULL.
                let kept = Some(used.among(inner)).filter(|kept| !kept.is_empty());
                let kept = kept.unwrap_or_else(|| inner.iter().take(1).cloned().collect());
                Some(Field::clone(field).with_data_type(DataType::Struct(kept)))
            }
            _ => Some(Field::clone(field)),
        };
        fields.iter().filter_map(narrowed).collect()
    }
}
