//! Parquet's UUID annotation, which the `parquet` crate writes only with a feature that is off.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::{FieldRef, Schema};
use parquet::arrow::{ArrowSchemaConverter, PARQUET_FIELD_ID_META_KEY};
use parquet::basic::{LogicalType, Type as PhysicalType};
use parquet::errors::Result;
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use crate::nested::children;

/// The extension type of a field that holds a UUID as 16 bytes.
pub const UUID_EXTENSION: &str = "arrow.uuid";

/// The Parquet schema for these columns. Only a UUID that has a field id is annotated.
pub(super) fn parquet_schema(schema: &Schema) -> Result<SchemaDescriptor> {
    // Coercing names the parts of lists and maps as the Parquet specification does.
    let plain = ArrowSchemaConverter::new().with_coerce_types(true).convert(schema)?;
    let mut ids = HashSet::new();
    find_uuids(schema.fields(), &mut ids);
    Ok(SchemaDescriptor::new(annotate(&plain.root_schema_ptr(), &ids)?))
}

fn find_uuids(fields: &[FieldRef], ids: &mut HashSet<i32>) {
    for field in fields {
        if field.extension_type_name() == Some(UUID_EXTENSION) {
            ids.extend(field.metadata().get(PARQUET_FIELD_ID_META_KEY).and_then(|id| id.parse::<i32>().ok()));
        }
        find_uuids(children(field.data_type()), ids);
    }
}

fn annotate(node: &TypePtr, ids: &HashSet<i32>) -> Result<TypePtr> {
    Ok(match &**node {
        Type::GroupType { basic_info, fields } => {
            let fields = fields.iter().map(|field| annotate(field, ids)).collect::<Result<_>>()?;
            Arc::new(Type::GroupType { basic_info: basic_info.clone(), fields })
        }
        Type::PrimitiveType { basic_info, type_length: 16, .. }
            if basic_info.has_id() && ids.contains(&basic_info.id()) =>
        {
            let uuid = Type::primitive_type_builder(basic_info.name(), PhysicalType::FIXED_LEN_BYTE_ARRAY)
                .with_length(16)
                .with_logical_type(Some(LogicalType::Uuid))
                .with_repetition(basic_info.repetition())
                .with_id(Some(basic_info.id()));
            Arc::new(uuid.build()?)
        }
        Type::PrimitiveType { .. } => Arc::clone(node),
    })
}
