//! The columns of a native table, and the changes that ALTER TABLE makes to them.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{Field, FieldRef, Fields, Schema, SchemaRef};
use datafusion::common::ScalarValue;
use skein_api::{Declaration, Error, Result, SQL_TYPE_KEY};
use skein_dialect::Name;
use skein_files::{FieldMapping, Mapping, decode_schema, encode_schema, storable, with_text_views};
use skein_planner::pick;

// Keys of the stored schema's metadata, and so a part of the data directory's format.
const DEFAULT: &str = "skein.default";
const LAST_ID: &str = "skein.last_id";

#[rustfmt::skip]
const CURSOR_COLUMNS: [&str; 10] = [
    "__mo_message_id", "__mo_message_ts", "__mo_message_key", "__mo_message_value", "__mo_read_start_id",
    "__mo_read_size", "__mo_read_timeout", "__mo_file_line", "__mo_error_message", "__mo_error_text",
];

#[derive(Clone)]
pub(crate) struct NewColumn {
    pub(crate) field: Field,
    pub(crate) declaration: Declaration,
    /// What the rows that are already there read it as: NULL if there is no default, and `None` if
    /// the default has no one value.
    pub(crate) initial: Option<ScalarValue>,
}

#[derive(Clone)]
pub(crate) struct Shape {
    /// With each column's declaration in its metadata.
    stored: Vec<FieldRef>,
    /// As it is read and written.
    pub(super) schema: SchemaRef,
    pub(super) mapping: Mapping,
    /// The highest field id ever used, dropped columns' included.
    last_id: i32,
}

impl Shape {
    pub(crate) fn of_rows(columns: &Schema) -> Result<Self> {
        Self::of_query(columns, vec![None; columns.fields().len()])
    }

    pub(crate) fn of_query(columns: &Schema, sql_types: Vec<Option<String>>) -> Result<Self> {
        let column = |(field, sql_type): (&FieldRef, _)| NewColumn {
            field: Field::clone(field),
            declaration: Declaration { sql_type, default: None },
            initial: None,
        };
        Self::declared(storable(columns)?.fields().iter().zip(sql_types).map(column).collect())
    }

    pub(crate) fn declared(columns: Vec<NewColumn>) -> Result<Self> {
        let mut shape = Self {
            stored: Vec::new(),
            schema: Arc::new(Schema::empty()),
            mapping: Mapping::default(),
            last_id: 0,
        };
        columns.iter().try_for_each(|column| refuse_reserved_column(column.field.name()))?;
        columns.into_iter().for_each(|column| shape.push(NewColumn { initial: None, ..column }));
        shape.refreshed()
    }

    pub(crate) fn decode(bytes: &[u8]) -> Result<Self> {
        let (schema, mapping) = decode_schema(bytes)?;
        let last_id = schema.metadata().get(LAST_ID).and_then(|id| id.parse().ok());
        let last_id = last_id.ok_or_else(|| Error::internal("the columns of a table are damaged"))?;
        Self { stored: schema.fields().to_vec(), schema, mapping, last_id }.refreshed()
    }

    pub(crate) fn encode(&self) -> Result<Vec<u8>> {
        let metadata = HashMap::from([(LAST_ID.to_owned(), self.last_id.to_string())]);
        encode_schema(&Schema::new_with_metadata(self.stored.clone(), metadata), &self.mapping)
    }

    /// The columns as they were declared, with any SQL type in their metadata.
    pub(crate) fn as_declared(&self) -> SchemaRef {
        Arc::new(Schema::new(self.stored.clone()))
    }

    pub(crate) fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    pub(super) fn declaration(&self, column: &str) -> Declaration {
        let field = self.stored.iter().find(|field| field.name() == column);
        let text = |key| field?.metadata().get(key).cloned();
        Declaration { sql_type: text(SQL_TYPE_KEY), default: text(DEFAULT) }
    }

    /// Whether files written for `later` have every column that this has.
    pub(super) fn can_read(&self, later: &Self) -> bool {
        self.mapping
            .columns
            .iter()
            .all(|column| later.mapping.columns.iter().any(|kept| kept.id == column.id))
    }

    pub(super) fn position(&self, name: &Name) -> Result<Option<usize>> {
        let found = pick("column", name, self.stored.iter().enumerate(), |(_, field)| field.name())?;
        Ok(found.map(|(position, _)| position))
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.stored.iter().any(|field| field.name() == name)
    }

    pub(super) fn add(mut self, column: NewColumn) -> Result<Self> {
        self.refuse_taken(column.field.name())?;
        self.push(column);
        self.refreshed()
    }

    pub(super) fn remove(mut self, position: usize) -> Result<Self> {
        if self.stored.len() == 1 {
            return Err(Error::invalid("cannot drop the only column of a table").with_hint("Drop the table."));
        }
        self.stored.remove(position);
        self.mapping.columns.remove(position);
        self.refreshed()
    }

    pub(super) fn rename(mut self, position: usize, name: &str) -> Result<Self> {
        self.refuse_taken(name)?;
        self.stored[position] = Arc::new(Field::clone(&self.stored[position]).with_name(name));
        name.clone_into(&mut self.mapping.columns[position].name);
        self.refreshed()
    }

    fn refuse_taken(&self, name: &str) -> Result<()> {
        if self.has(name) {
            Err(Error::already_exists(format!("column {name:?} already exists")))
        } else {
            refuse_reserved_column(name)
        }
    }

    fn push(&mut self, NewColumn { field, declaration, initial }: NewColumn) {
        let entries = [(SQL_TYPE_KEY, declaration.sql_type), (DEFAULT, declaration.default)].into_iter();
        let field =
            field.with_metadata(entries.filter_map(|(key, text)| Some((key.to_owned(), text?))).collect());
        let default = initial.filter(|value| !value.is_null());
        self.mapping.columns.push(FieldMapping { default, ..FieldMapping::fresh(&field, &mut self.last_id) });
        self.stored.push(Arc::new(field));
    }

    fn refreshed(mut self) -> Result<Self> {
        self.schema = Arc::new(with_text_views(&storable(&Schema::new(Fields::from(self.stored.clone())))?));
        Ok(self)
    }
}

pub(crate) fn refuse_reserved_column(name: &str) -> Result<()> {
    if CURSOR_COLUMNS.iter().any(|reserved| reserved.eq_ignore_ascii_case(name)) {
        return Err(Error::invalid(format!("column name {name:?} is reserved"))
            .with_detail("It belongs to a hidden column of Kafka external tables.")
            .with_hint("Choose another, or in a query give it an alias."));
    }
    Ok(())
}
