//! Which field of a file holds each field of a table.

use std::collections::HashMap;

use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::ScalarValue;
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use skein_api::{Error, Result};

use crate::nested::{children, with_children};

/// The id of a `BIGINT` column that no file stores: each row's position in its file, from 0.
pub const POSITION_ID: i32 = i32::MAX;

/// What a file calls each field, by the field's id, at any depth. Elements, keys and values need none.
pub type StoredNames = HashMap<i32, String>;

/// The field ids of a table, as a tree with the shape of its schema.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mapping {
    /// Matched to the schema by name, so a mapping also serves any projection of its table.
    pub columns: Vec<FieldMapping>,
}

/// Build one with [`FieldMapping::new`] and struct update syntax.
#[derive(Clone, Debug, PartialEq)]
pub struct FieldMapping {
    /// Its name in the table's schema now.
    pub name: String,
    /// Unique in the table, and never used again once its field is dropped.
    pub id: i32,
    /// The names to find it by in a file written without ids. `name` counts only if it is listed.
    pub aliases: Vec<String>,
    /// Its value in a file that lacks it, instead of NULL. Converted to the field's type.
    pub default: Option<ScalarValue>,
    /// A struct's fields, matched by name; a list's element; or a map's key and then its value.
    /// The names of those last three do not matter.
    pub children: Vec<FieldMapping>,
}

impl Mapping {
    /// Numbers the fields of a new table from 1, depth first.
    pub fn fresh(schema: &Schema) -> Self {
        let mut last_id = 0;
        Self {
            columns: schema.fields().iter().map(|field| FieldMapping::fresh(field, &mut last_id)).collect(),
        }
    }

    /// For files that call every field what the table does now.
    pub fn names(&self) -> StoredNames {
        let (mut names, mut pending) = (StoredNames::new(), Vec::from_iter(&self.columns));
        while let Some(field) = pending.pop() {
            names.insert(field.id, field.name.clone());
            pending.extend(&field.children);
        }
        names
    }

    /// The schema with an id on every field, where the Parquet writer looks for it.
    pub(crate) fn label(&self, schema: &Schema) -> Result<Schema> {
        let columns = schema.fields().iter().map(|column| named(&self.columns, column)?.label(column));
        Ok(Schema::new(columns.collect::<Result<Vec<_>>>()?))
    }
}

impl FieldMapping {
    pub fn new(name: impl Into<String>, id: i32) -> Self {
        Self { name: name.into(), id, aliases: Vec::new(), default: None, children: Vec::new() }
    }

    /// Numbers a new field and all within it, from the id after `last_id`.
    pub fn fresh(field: &Field, last_id: &mut i32) -> Self {
        *last_id += 1;
        let mapping = Self::new(field.name(), *last_id);
        let children = children(field.data_type()).iter().map(|child| Self::fresh(child, last_id)).collect();
        Self { children, ..mapping }
    }

    /// The mapping of `child`, which is at `position` among the [`children`] of `parent`.
    pub(crate) fn child(&self, parent: &DataType, position: usize, child: &Field) -> Result<&Self> {
        match parent {
            DataType::Struct(_) => named(&self.children, child),
            _ => self.children.get(position).ok_or_else(|| unmapped(child)),
        }
    }

    pub(crate) fn contains(&self, id: i32) -> bool {
        self.id == id || self.children.iter().any(|child| child.contains(id))
    }

    fn label(&self, field: &Field) -> Result<Field> {
        let parent = field.data_type();
        let labelled = children(parent)
            .iter()
            .enumerate()
            .map(|(position, child)| Ok(self.child(parent, position, child)?.label(child)?.into()))
            .collect::<Result<_>>()?;
        let mut field = field.clone().with_data_type(with_children(parent, labelled));
        field.metadata_mut().insert(PARQUET_FIELD_ID_META_KEY.to_owned(), self.id.to_string());
        Ok(field)
    }
}

pub(crate) fn named<'a>(mappings: &'a [FieldMapping], field: &Field) -> Result<&'a FieldMapping> {
    mappings.iter().find(|mapping| mapping.name == *field.name()).ok_or_else(|| unmapped(field))
}

fn unmapped(field: &Field) -> Error {
    Error::internal(format!("field {:?} has no field id", field.name()))
}
