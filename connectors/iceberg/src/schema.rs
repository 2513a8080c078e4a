//! An Iceberg schema as Arrow fields, and as the field ids that files are read by.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, MapArray, StructArray, new_empty_array, new_null_array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::concat;
use arrow::datatypes::{DataType, Field, Fields, Schema as ArrowSchema, SchemaRef, TimeUnit};
use datafusion::common::ScalarValue;
use iceberg::spec::{
    Literal, MappedField, NameMapping, NestedField, NestedFieldRef, PrimitiveType, Schema, StructType, Type,
};
use skein_api::{Error, Result, TablePath, UTC};
use skein_files::{FieldMapping, Mapping};

use crate::metadata::{Metadata, unsupported};
use crate::value::Value;

/// Of structs, lists and maps, where a map counts twice. Arrow's IPC readers stop at about 60.
const MAX_DEPTH: usize = 48;

/// One version of a table's columns, in each form that is needed.
pub(crate) struct Columns {
    pub(crate) iceberg: Arc<Schema>,
    pub(crate) arrow: SchemaRef,
    pub(crate) mapping: Mapping,
}

impl Columns {
    pub(crate) fn new(path: &TablePath, metadata: &Metadata, schema: Arc<Schema>) -> Result<Self> {
        if let Some(column) = schema.as_struct().fields().iter().find(|column| depth(column) > MAX_DEPTH) {
            let (column, table) = (&column.name, path.to_string());
            return Err(Error::limit_exceeded(format!(
                "column {column:?} of table {table:?} is nested more than {MAX_DEPTH} deep"
            )));
        }
        let converter = Converter { path, metadata, schema: &schema, aliases: aliases(path, metadata)? };
        let (fields, columns) = converter.fields(schema.as_struct().fields())?;
        let fields = fields.into_iter().map(|field| match field.data_type() {
            DataType::Utf8 => field.with_data_type(DataType::Utf8View),
            _ => field,
        });
        let arrow = Arc::new(ArrowSchema::new(fields.collect::<Fields>()));
        Ok(Self { iceberg: schema, arrow, mapping: Mapping { columns } })
    }
}

fn depth(field: &NestedField) -> usize {
    match &*field.field_type {
        Type::Struct(members) => 1 + members.fields().iter().map(|member| depth(member)).max().unwrap_or(0),
        Type::List(list) => 1 + depth(&list.element_field),
        Type::Map(map) => 2 + depth(&map.key_field).max(depth(&map.value_field)),
        Type::Primitive(_) | Type::Variant(_) => 0,
    }
}

/// One column for each of some fields, as [`DeletedKeys`](skein_files::DeletedKeys) has them. A field
/// that `read` lacks is taken from the newest schema that has it.
pub(crate) fn key_columns(
    path: &TablePath,
    metadata: &Metadata,
    read: &Schema,
    ids: &[i32],
) -> Result<(SchemaRef, Mapping)> {
    let aliases = aliases(path, metadata)?;
    let column = |id: &i32| {
        let found = schema_with(metadata, read, *id).and_then(|its| Some((its, only(its.as_struct(), *id)?)));
        let (schema, field) = found.ok_or_else(|| {
            Error::bad_data(format!(
                "table {:?} deletes rows by field {id}, which is no plain column",
                path.to_string()
            ))
        })?;
        let converter = Converter { path, metadata, schema, aliases: aliases.clone() };
        converter.field(&NestedField { name: id.to_string(), ..field })
    };
    let (fields, columns): (Vec<_>, _) = ids.iter().map(column).collect::<Result<_>>()?;
    Ok((Arc::new(ArrowSchema::new(fields)), Mapping { columns }))
}

pub(crate) fn schema_with<'a>(metadata: &'a Metadata, preferred: &'a Schema, id: i32) -> Option<&'a Schema> {
    let has_it = |schema: &&Schema| schema.field_by_id(id).is_some();
    let newest = || metadata.schemas_iter().map(Arc::as_ref).filter(has_it).max_by_key(|its| its.schema_id());
    Some(preferred).filter(has_it).or_else(newest)
}

/// The member that leads to a primitive field through structs alone, optional and with nothing else in it.
fn only(members: &StructType, id: i32) -> Option<NestedField> {
    members.fields().iter().find_map(|member| {
        let field_type = match &*member.field_type {
            Type::Primitive(_) if member.id == id => member.field_type.clone(),
            Type::Struct(inner) => Box::new(StructType::new(vec![only(inner, id)?.into()]).into()),
            _ => return None,
        };
        Some(NestedField { field_type, required: false, ..NestedField::clone(member) })
    })
}

/// Follows names through structs alone. The schema's own index would take `"a.b"` for `a.b`.
pub(crate) fn find<'a>(schema: &'a Schema, names: &[String]) -> Option<&'a NestedField> {
    let (column, inner) = names.split_first()?;
    inner.iter().try_fold(&**schema.as_struct().field_by_name(column)?, |field, name| {
        match &*field.field_type {
            Type::Struct(fields) => fields.field_by_name(name).map(|field| &**field),
            _ => None,
        }
    })
}

/// The type of a field, if the schema still has it and it is primitive.
pub(crate) fn primitive(schema: &Schema, id: i32) -> Option<&PrimitiveType> {
    schema.field_by_id(id)?.field_type.as_primitive_type()
}

/// By field id, the names that it has in files written without ids.
fn aliases(path: &TablePath, metadata: &Metadata) -> Result<HashMap<i32, Vec<String>>> {
    let Some(json) = metadata.properties().get("schema.name-mapping.default") else {
        return Ok(HashMap::new());
    };
    let mapping: NameMapping = serde_json::from_str(json).map_err(|error| {
        Error::bad_data(format!("the name mapping of table {:?} is not valid", path.to_string()))
            .with_detail(error)
    })?;
    let mut aliases = HashMap::new();
    let mut pending: Vec<&MappedField> = mapping.fields().iter().collect();
    while let Some(field) = pending.pop() {
        aliases.extend(field.field_id().map(|id| (id, field.names().to_vec())));
        pending.extend(field.fields().iter().map(Arc::as_ref));
    }
    Ok(aliases)
}

struct Converter<'a> {
    path: &'a TablePath,
    metadata: &'a Metadata,
    schema: &'a Schema,
    aliases: HashMap<i32, Vec<String>>,
}

impl Converter<'_> {
    fn fields(&self, fields: &[NestedFieldRef]) -> Result<(Vec<Field>, Vec<FieldMapping>)> {
        fields.iter().map(|field| self.field(field)).collect()
    }

    fn field(&self, field: &NestedField) -> Result<(Field, FieldMapping)> {
        let refuse = |feature: String| {
            let column = self.schema.name_by_field_id(field.id).unwrap_or(&field.name);
            unsupported(self.path, &format!("{feature} in column {column:?}"))
        };
        let unknown_type = || refuse(format!("the type {}", field.field_type));
        let (data_type, children) = match &*field.field_type {
            Type::Primitive(kind) => (data_type(kind).ok_or_else(unknown_type)?, Vec::new()),
            Type::Struct(members) => {
                let (fields, children) = self.fields(members.fields())?;
                (DataType::Struct(fields.into()), children)
            }
            Type::List(list) => {
                let (item, child) = self.field(&list.element_field)?;
                (DataType::List(item.with_name(Field::LIST_FIELD_DEFAULT_NAME).into()), vec![child])
            }
            Type::Map(map) => {
                let (fields, children) =
                    self.fields(&[Arc::clone(&map.key_field), Arc::clone(&map.value_field)])?;
                (DataType::Map(Field::new_struct("entries", fields, false).into(), false), children)
            }
            Type::Variant(_) => (DataType::Utf8, Vec::new()),
        };
        let default = self.metadata.initial_default(self.schema, field)?.map(|literal| {
            self.value(Some(&literal), &field.field_type, &data_type)
                .and_then(|value| ScalarValue::try_from_array(&value, 0).ok())
                .ok_or_else(|| refuse(format!("a default value of type {}", field.field_type)))
        });
        let mapping = FieldMapping {
            aliases: self.aliases.get(&field.id).cloned().unwrap_or_default(),
            default: default.transpose()?,
            children,
            ..FieldMapping::new(&field.name, field.id)
        };
        Ok((Field::new(&field.name, data_type, !field.required), mapping))
    }

    /// A default, as one row. That of a struct is made of the defaults of the members that it leaves out.
    fn value(&self, literal: Option<&Literal>, kind: &Type, data_type: &DataType) -> Option<ArrayRef> {
        let Some(literal) = literal else { return Some(new_null_array(data_type, 1)) };
        Some(match (literal, kind, data_type) {
            (Literal::Primitive(literal), Type::Primitive(kind), _) => {
                Value::from_literal(literal)?.to_scalar(kind)?.to_array().ok()?
            }
            (Literal::Struct(given), Type::Struct(members), DataType::Struct(fields)) => {
                let columns =
                    given.iter().zip(members.fields()).zip(fields).map(|((given, member), field)| {
                        let own = self.metadata.initial_default(self.schema, member).ok()?;
                        self.value(given.or(own.as_ref()), &member.field_type, field.data_type())
                    });
                Arc::new(StructArray::try_new(fields.clone(), columns.collect::<Option<_>>()?, None).ok()?)
            }
            (Literal::List(items), Type::List(list), DataType::List(item)) => {
                let values = self.values(items, &list.element_field, item)?;
                let offsets = OffsetBuffer::from_lengths([items.len()]);
                Arc::new(ListArray::try_new(Arc::clone(item), offsets, values, None).ok()?)
            }
            (Literal::Map(pairs), Type::Map(map), DataType::Map(entry, _)) => {
                let DataType::Struct(pair) = entry.data_type() else { return None };
                let (keys, values): (Vec<_>, Vec<_>) =
                    pairs.clone().into_iter().map(|(key, value)| (Some(key), value)).unzip();
                let columns = vec![
                    self.values(&keys, &map.key_field, pair.first()?)?,
                    self.values(&values, &map.value_field, pair.last()?)?,
                ];
                let entries = StructArray::try_new(pair.clone(), columns, None).ok()?;
                let offsets = OffsetBuffer::from_lengths([keys.len()]);
                Arc::new(MapArray::try_new(Arc::clone(entry), offsets, entries, None, false).ok()?)
            }
            _ => return None,
        })
    }

    fn values(&self, literals: &[Option<Literal>], of: &NestedField, field: &Field) -> Option<ArrayRef> {
        let rows =
            literals.iter().map(|literal| self.value(literal.as_ref(), &of.field_type, field.data_type()));
        let rows: Vec<_> = rows.chain([Some(new_empty_array(field.data_type()))]).collect::<Option<_>>()?;
        concat(&Vec::from_iter(rows.iter().map(Arc::as_ref))).ok()
    }
}

fn data_type(kind: &PrimitiveType) -> Option<DataType> {
    Some(match kind {
        PrimitiveType::Boolean => DataType::Boolean,
        PrimitiveType::Int => DataType::Int32,
        PrimitiveType::Long => DataType::Int64,
        PrimitiveType::Float => DataType::Float32,
        PrimitiveType::Double => DataType::Float64,
        &PrimitiveType::Decimal { precision: precision @ 1..=38, scale } if scale <= precision => {
            DataType::Decimal128(precision as u8, scale as i8)
        }
        PrimitiveType::Decimal { .. } => return None,
        PrimitiveType::Date => DataType::Date32,
        PrimitiveType::Time => DataType::Time64(TimeUnit::Microsecond),
        PrimitiveType::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
        PrimitiveType::Timestamptz => DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into())),
        PrimitiveType::TimestampNs => DataType::Timestamp(TimeUnit::Nanosecond, None),
        PrimitiveType::TimestamptzNs => DataType::Timestamp(TimeUnit::Nanosecond, Some(UTC.into())),
        PrimitiveType::String | PrimitiveType::Uuid => DataType::Utf8,
        PrimitiveType::Binary | PrimitiveType::Fixed(_) => DataType::Binary,
    })
}
