//! A Delta schema as Arrow fields, and as the ids or names that files are read by.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef, TimeUnit};
use delta_kernel::Snapshot;
use delta_kernel::schema::{self as delta, PrimitiveType, StructField, StructType};
use delta_kernel::table_features::ColumnMappingMode;
use skein_api::{Error, FieldPath, Result, UTC};
use skein_files::{FieldMapping, Mapping, POSITION_ID, StoredNames, with_text_views};

use crate::folder::Folder;

/// Of structs, lists and maps, where a map counts twice. Arrow's IPC readers stop at about 60.
const MAX_DEPTH: usize = 48;

/// One version of a table's columns, in each form that is needed.
pub(crate) struct Columns {
    pub(crate) arrow: SchemaRef,
    pub(crate) mapping: Mapping,
    /// `None` if files are read by field id.
    pub(crate) names: Option<Arc<StoredNames>>,
    pub(crate) partitions: Vec<PartitionColumn>,
    delta: Arc<StructType>,
    mode: ColumnMappingMode,
}

pub(crate) struct PartitionColumn {
    pub(crate) field: FieldRef,
    pub(crate) id: i32,
    /// Its key among a file's partition values.
    pub(crate) stored_name: String,
}

/// A field of a plain type, with nothing but structs around it.
pub(crate) struct Leaf<'a> {
    /// Its path in a file's statistics.
    pub(crate) stored_path: Vec<&'a str>,
    pub(crate) data_type: &'a DataType,
    pub(crate) was_widened: bool,
}

impl Columns {
    pub(crate) fn new(folder: &Folder, snapshot: &Snapshot) -> Result<Self> {
        let (delta, table) = (snapshot.schema(), snapshot.table_configuration());
        if let Some(column) = delta.fields().find(|column| depth(&column.data_type) > MAX_DEPTH) {
            return Err(Error::limit_exceeded(format!(
                "column {:?} of the Delta table is nested more than {MAX_DEPTH} deep",
                column.name
            )));
        }
        let mode = table.column_mapping_mode();
        let mut converter = Converter { folder, mode, names: StoredNames::new(), last_made_up_id: 0 };
        let (fields, columns) = converter.members(&delta, "")?;
        if fields.is_empty() {
            return Err(folder.unsupported("a schema with no columns"));
        }
        // Only a column can be NOT NULL: SQL has no way to say it of a field.
        let fields =
            fields.into_iter().zip(delta.fields()).map(|(field, its)| field.with_nullable(its.nullable));
        let arrow = Arc::new(with_text_views(&Schema::new(Vec::from_iter(fields))));

        let is_partition = |field: &StructField| table.logical_partition_columns().contains(&field.name);
        let all = delta.fields().zip(arrow.fields()).zip(&columns);
        let partitions = all.filter(|((its, _), _)| is_partition(its)).map(|((its, field), mapping)| {
            let stored_name = its.physical_name(mode).to_owned();
            PartitionColumn { field: Arc::clone(field), id: mapping.id, stored_name }
        });
        let partitions = partitions.collect();
        let names = (mode != ColumnMappingMode::Id).then(|| Arc::new(converter.names));
        Ok(Self { arrow, mapping: Mapping { columns }, names, partitions, delta, mode })
    }

    /// Its position among the partition columns.
    pub(crate) fn partition(&self, path: &FieldPath) -> Option<usize> {
        let [name] = path.0.as_slice() else { return None };
        self.partitions.iter().position(|column| column.field.name() == name)
    }

    pub(crate) fn leaf(&self, path: &FieldPath) -> Option<Leaf<'_>> {
        let (mut members, mut fields, mut stored_path) = (&*self.delta, self.arrow.fields(), Vec::new());
        for (depth, name) in path.0.iter().enumerate() {
            let (member, field) = members.fields().zip(fields).find(|(member, _)| member.name == *name)?;
            stored_path.push(member.physical_name(self.mode));
            match (&member.data_type, field.data_type()) {
                (delta::DataType::Struct(inner), DataType::Struct(inner_fields)) => {
                    (members, fields) = (inner, inner_fields);
                }
                (delta::DataType::Primitive(_), data_type) if depth + 1 == path.0.len() => {
                    let was_widened = member.metadata.contains_key("delta.typeChanges");
                    return Some(Leaf { stored_path, data_type, was_widened });
                }
                _ => break,
            }
        }
        None
    }
}

fn depth(kind: &delta::DataType) -> usize {
    match kind {
        delta::DataType::Struct(members) => {
            1 + members.fields().map(|member| depth(&member.data_type)).max().unwrap_or(0)
        }
        delta::DataType::Array(array) => 1 + depth(&array.element_type),
        delta::DataType::Map(map) => 2 + depth(&map.key_type).max(depth(&map.value_type)),
        delta::DataType::Primitive(_) | delta::DataType::Variant(_) => 0,
    }
}

struct Converter<'a> {
    folder: &'a Folder,
    mode: ColumnMappingMode,
    names: StoredNames,
    /// These count down from zero, clear of the table's own.
    last_made_up_id: i32,
}

impl Converter<'_> {
    /// `parent` is the path so far, for errors.
    fn members(&mut self, members: &StructType, parent: &str) -> Result<(Vec<Field>, Vec<FieldMapping>)> {
        let convert = |member: &StructField| {
            let path = format!("{parent}{}", member.name);
            let (field, mut mapping) = self.field(&member.name, &member.data_type, &path)?;
            if self.mode == ColumnMappingMode::Id {
                let id = member.column_mapping_id().and_then(|id| i32::try_from(id).ok());
                mapping.id = id
                    .filter(|id| (0..POSITION_ID).contains(id))
                    .ok_or_else(|| self.folder.damaged(format!("Column {path:?} has no valid id.")))?;
            }
            self.names.insert(mapping.id, member.physical_name(self.mode).to_owned());
            Ok((field, mapping))
        };
        members.fields().map(convert).collect()
    }

    fn field(&mut self, name: &str, kind: &delta::DataType, path: &str) -> Result<(Field, FieldMapping)> {
        let folder = self.folder;
        let refuse = |kind: &str| folder.unsupported(&format!("the type {kind} in column {path:?}"));
        let (data_type, children) = match kind {
            delta::DataType::Primitive(kind) => {
                (data_type(kind).ok_or_else(|| refuse("interval"))?, Vec::new())
            }
            delta::DataType::Struct(members) => {
                let (fields, children) = self.members(members, &format!("{path}."))?;
                (DataType::Struct(fields.into()), children)
            }
            delta::DataType::Array(array) => {
                let (item, child) = self.field(Field::LIST_FIELD_DEFAULT_NAME, &array.element_type, path)?;
                (DataType::List(item.into()), vec![child])
            }
            delta::DataType::Map(map) => {
                let (key, key_mapping) = self.field("key", &map.key_type, path)?;
                let (value, value_mapping) = self.field("value", &map.value_type, path)?;
                let entries = Field::new_struct("entries", vec![key.with_nullable(false), value], false);
                (DataType::Map(entries.into(), false), vec![key_mapping, value_mapping])
            }
            delta::DataType::Variant(_) => return Err(refuse("variant")),
        };
        self.last_made_up_id -= 1;
        let mapping = FieldMapping { children, ..FieldMapping::new(name, self.last_made_up_id) };
        Ok((Field::new(name, data_type, true), mapping))
    }
}

fn data_type(kind: &PrimitiveType) -> Option<DataType> {
    Some(match kind {
        PrimitiveType::Boolean => DataType::Boolean,
        PrimitiveType::Byte => DataType::Int8,
        PrimitiveType::Short => DataType::Int16,
        PrimitiveType::Integer => DataType::Int32,
        PrimitiveType::Long => DataType::Int64,
        PrimitiveType::Float => DataType::Float32,
        PrimitiveType::Double => DataType::Float64,
        PrimitiveType::Decimal(decimal) => DataType::Decimal128(decimal.precision(), decimal.scale() as i8),
        PrimitiveType::Date => DataType::Date32,
        PrimitiveType::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into())),
        PrimitiveType::TimestampNtz => DataType::Timestamp(TimeUnit::Microsecond, None),
        // No file stores a void column, so it reads as NULL.
        PrimitiveType::String | PrimitiveType::Void => DataType::Utf8,
        PrimitiveType::Binary => DataType::Binary,
        PrimitiveType::IntervalYearMonth | PrimitiveType::IntervalDayTime => return None,
    })
}
