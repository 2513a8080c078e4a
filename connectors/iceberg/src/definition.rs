//! `CREATE TABLE` in Iceberg's terms.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields};
use iceberg::spec::{
    ListType, MapType, NestedField, NestedFieldRef, PartitionSpec, PrimitiveType, Schema, StructType,
    Transform, Type, UnboundPartitionField,
};
use skein_api::{Error, NewTable, PartitionTerm, Result};

use crate::schema;

#[derive(Clone)]
pub(crate) struct Definition {
    pub(crate) schema: Schema,
    pub(crate) partitioning: PartitionSpec,
    pub(crate) properties: HashMap<String, String>,
}

impl Definition {
    pub(crate) fn of(table: &NewTable) -> Result<Self> {
        if table.schema.fields().is_empty() {
            return Err(Error::invalid("an Iceberg table needs at least one column"));
        }
        let columns = Numbering::default().members(table.schema.fields(), None)?;
        let schema = (Schema::builder().with_fields(columns).build())
            .map_err(|error| Error::invalid("invalid Iceberg schema").with_detail(error.message()))?;
        let partitioning = partitioning(&schema, &table.partition_by)?;
        Ok(Self { schema, partitioning, properties: table.properties.clone().into_iter().collect() })
    }
}

/// Gives ids as catalogs do: to all the fields of a struct, and then to what lies within each.
#[derive(Default)]
pub(crate) struct Numbering {
    last_id: i32,
}

impl Numbering {
    fn next(&mut self) -> i32 {
        self.last_id += 1;
        self.last_id
    }

    pub(crate) fn members(&mut self, fields: &Fields, parent: Option<&str>) -> Result<Vec<NestedFieldRef>> {
        let ids: Vec<_> = fields.iter().map(|_| self.next()).collect();
        let member = |(id, field): (i32, &Arc<Field>)| {
            let path =
                parent.map_or_else(|| field.name().clone(), |parent| format!("{parent}.{}", field.name()));
            let required = parent.is_none() && !field.is_nullable();
            Ok(NestedField::new(id, field.name(), self.field_type(field, &path)?, required).into())
        };
        ids.into_iter().zip(fields).map(member).collect()
    }

    fn field_type(&mut self, field: &Field, path: &str) -> Result<Type> {
        let refuse = |name: &str| {
            Error::unsupported(format!("column {path:?} has type {name}, which an Iceberg table cannot hold"))
        };
        if let Some(extension) = field.extension_type_name() {
            return Err(refuse(&extension.trim_start_matches("arrow.").to_uppercase()));
        }
        Ok(match field.data_type() {
            DataType::Struct(fields) if !fields.is_empty() => {
                StructType::new(self.members(fields, Some(path))?).into()
            }
            DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
                let id = self.next();
                let element = self.field_type(item, &format!("{path}.element"))?;
                ListType::new(NestedField::list_element(id, element, false).into()).into()
            }
            DataType::Map(entries, _) => {
                let DataType::Struct(pair) = entries.data_type() else { return Err(refuse("MAP")) };
                let [key, value] = &pair[..] else { return Err(refuse("MAP")) };
                let (key_id, value_id) = (self.next(), self.next());
                let key = self.field_type(key, &format!("{path}.key"))?;
                let value = self.field_type(value, &format!("{path}.value"))?;
                MapType::optional(key_id, key, value_id, value).into()
            }
            DataType::Interval(_) | DataType::Duration(_) => return Err(refuse("INTERVAL")),
            other => primitive(other).ok_or_else(|| refuse(&other.to_string()))?.into(),
        })
    }
}

fn primitive(data_type: &DataType) -> Option<PrimitiveType> {
    Some(match data_type {
        DataType::Boolean => PrimitiveType::Boolean,
        DataType::Int8 | DataType::Int16 | DataType::Int32 | DataType::UInt8 | DataType::UInt16 => {
            PrimitiveType::Int
        }
        DataType::Int64 | DataType::UInt32 => PrimitiveType::Long,
        DataType::UInt64 => PrimitiveType::Decimal { precision: 20, scale: 0 },
        DataType::Float16 | DataType::Float32 => PrimitiveType::Float,
        DataType::Float64 => PrimitiveType::Double,
        DataType::Decimal32(precision, scale)
        | DataType::Decimal64(precision, scale)
        | DataType::Decimal128(precision, scale)
        | DataType::Decimal256(precision @ ..=38, scale) => {
            PrimitiveType::Decimal { precision: (*precision).into(), scale: (*scale).try_into().ok()? }
        }
        DataType::Date32 | DataType::Date64 => PrimitiveType::Date,
        DataType::Time32(_) | DataType::Time64(_) => PrimitiveType::Time,
        DataType::Timestamp(_, None) => PrimitiveType::Timestamp,
        DataType::Timestamp(_, Some(_)) => PrimitiveType::Timestamptz,
        // A column of bare NULLs is text, as in PostgreSQL.
        DataType::Null | DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => PrimitiveType::String,
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView | DataType::FixedSizeBinary(_) => {
            PrimitiveType::Binary
        }
        DataType::Dictionary(_, values) => primitive(values)?,
        _ => return None,
    })
}

fn partitioning(schema: &Schema, terms: &[PartitionTerm]) -> Result<PartitionSpec> {
    let fields = terms.iter().map(|term| partition_field(schema, term)).collect::<Result<Vec<_>>>()?;
    (PartitionSpec::builder(schema.clone()).add_unbound_fields(fields))
        .and_then(|builder| builder.build())
        .map_err(|error| Error::invalid("invalid PARTITION BY clause").with_detail(error.message()))
}

fn partition_field(schema: &Schema, term: &PartitionTerm) -> Result<UnboundPartitionField> {
    use skein_api::Transform as Term;
    let column = term.source.join(".");
    let source = schema::find(schema, &term.source).ok_or_else(|| {
        Error::invalid(format!("partition column {column:?} does not exist"))
            .suggest(&column, schema.field_id_to_name_map().values())
    })?;
    let (transform, suffix) = match term.transform {
        Term::Bucket(size) | Term::Truncate(size) if !(1..=i32::MAX as u32).contains(&size) => {
            return Err(Error::invalid(format!(
                "invalid size {size} in the partitioning of column {column:?}"
            ))
            .with_hint(format!("Use a whole number from 1 to {}.", i32::MAX)));
        }
        Term::Identity => (Transform::Identity, String::new()),
        Term::Bucket(count) => (Transform::Bucket(count), format!("_bucket_{count}")),
        Term::Truncate(width) => (Transform::Truncate(width), format!("_trunc_{width}")),
        Term::Year => (Transform::Year, "_year".to_owned()),
        Term::Month => (Transform::Month, "_month".to_owned()),
        Term::Day => (Transform::Day, "_day".to_owned()),
        Term::Hour => (Transform::Hour, "_hour".to_owned()),
    };
    if transform.result_type(&source.field_type).is_err() {
        return Err(Error::invalid(format!("column {column:?} cannot be partitioned by {transform}"))
            .with_detail(format!("Its Iceberg type is {}.", source.field_type)));
    }
    Ok(UnboundPartitionField { source_id: source.id, field_id: None, name: column + &suffix, transform })
}
