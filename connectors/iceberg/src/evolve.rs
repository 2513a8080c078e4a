//! Adding fields to a table's schema, and promoting its types.

use std::sync::Arc;

use arrow::datatypes::Schema as ArrowSchema;
use iceberg::spec::{
    ListType, MapType, NestedField, NestedFieldRef, PrimitiveType, Schema, StructType, Type,
};
use iceberg::{TableRequirement, TableUpdate};
use skein_api::{Error, Result};

use crate::catalog_table::CatalogTable;
use crate::definition::Numbering;
use crate::service::{Change, LAST_ADDED, Outcome};

/// Makes one attempt, if anything is lacking, and returns whether it did.
pub(crate) async fn widen(table: &CatalogTable, wanted: &ArrowSchema) -> Result<bool> {
    let (metadata, current) = (&table.metadata, &table.columns.iceberg);
    let mut widener = Widener { last_id: metadata.last_column_id() };
    let wanted = Numbering::default().members(wanted.fields(), None)?;
    let fields = widener.members(current.as_struct().fields(), &wanted);
    if fields == current.as_struct().fields() {
        return Ok(false);
    }
    let next_id =
        metadata.schemas_iter().map(|schema| schema.schema_id()).max().unwrap_or(0).saturating_add(1);
    let schema = Schema::builder()
        .with_schema_id(next_id)
        .with_fields(fields)
        .with_identifier_field_ids(current.identifier_field_ids())
        .build()
        .map_err(|error| Error::invalid("invalid Iceberg schema").with_detail(error.message()))?;
    let requirements = vec![
        TableRequirement::UuidMatch { uuid: metadata.uuid() },
        TableRequirement::CurrentSchemaIdMatch { current_schema_id: metadata.current_schema_id() },
        TableRequirement::LastAssignedFieldIdMatch { last_assigned_field_id: metadata.last_column_id() },
    ];
    let updates =
        vec![TableUpdate::AddSchema { schema }, TableUpdate::SetCurrentSchema { schema_id: LAST_ADDED }];
    match table.lake.service.commit(&table.path, Change::Update { requirements, updates }).await? {
        Outcome::Applied | Outcome::Overtaken => Ok(true),
        Outcome::Unknown(error) => Err(error),
    }
}

struct Widener {
    last_id: i32,
}

impl Widener {
    /// Matches by name. New fields go last.
    fn members(&mut self, current: &[NestedFieldRef], wanted: &[NestedFieldRef]) -> Vec<NestedFieldRef> {
        let mut fields = current.to_vec();
        for wanted in wanted {
            match fields.iter_mut().find(|field| field.name == wanted.name) {
                Some(field) => *field = self.field(field, wanted),
                None => {
                    fields.push(self.fresh(&NestedField { required: false, ..NestedField::clone(wanted) }))
                }
            }
        }
        fields
    }

    fn field(&mut self, current: &NestedField, wanted: &NestedField) -> NestedFieldRef {
        let field_type = match (&*current.field_type, &*wanted.field_type) {
            (Type::Struct(current), Type::Struct(wanted)) => {
                StructType::new(self.members(current.fields(), wanted.fields())).into()
            }
            (Type::List(current), Type::List(wanted)) => {
                ListType::new(self.field(&current.element_field, &wanted.element_field)).into()
            }
            (Type::Map(current), Type::Map(wanted)) => {
                let value = self.field(&current.value_field, &wanted.value_field);
                MapType::new(Arc::clone(&current.key_field), value).into()
            }
            (Type::Primitive(current), Type::Primitive(wanted)) if is_promotion(current, wanted) => {
                wanted.clone().into()
            }
            (current, _) => current.clone(),
        };
        Arc::new(NestedField { field_type: Box::new(field_type), ..current.clone() })
    }

    /// The same field, with ids that the table has never used.
    fn fresh(&mut self, field: &NestedField) -> NestedFieldRef {
        self.last_id = self.last_id.saturating_add(1);
        let id = self.last_id;
        let field_type = match &*field.field_type {
            Type::Struct(members) => {
                StructType::new(members.fields().iter().map(|member| self.fresh(member)).collect()).into()
            }
            Type::List(list) => ListType::new(self.fresh(&list.element_field)).into(),
            Type::Map(map) => MapType::new(self.fresh(&map.key_field), self.fresh(&map.value_field)).into(),
            other => other.clone(),
        };
        Arc::new(NestedField { id, field_type: Box::new(field_type), ..field.clone() })
    }
}

fn is_promotion(from: &PrimitiveType, to: &PrimitiveType) -> bool {
    use PrimitiveType::{Decimal, Double, Float, Int, Long};
    match (from, to) {
        (Int, Long) | (Float, Double) => true,
        (Decimal { precision, scale }, Decimal { precision: wider, scale: same }) => {
            wider > precision && same == scale
        }
        _ => false,
    }
}
