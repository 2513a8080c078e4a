//! Rows in the types that an Iceberg table's files store.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, FixedSizeBinaryArray, ListArray, MapArray, RecordBatch, StructArray,
    new_empty_array,
};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;
use iceberg::spec::{NestedFieldRef, PrimitiveType, Type};
use skein_api::{Error, Result, from_datafusion};
use skein_files::UUID_EXTENSION;
use uuid::Uuid;

use crate::schema::Columns;

const STRICTLY: CastOptions =
    CastOptions { safe: false, format_options: arrow::util::display::FormatOptions::new() };

/// It differs from what a query sees in `uuid` and `fixed`, which are bytes of one length.
pub(super) struct StoredForm {
    pub(super) schema: SchemaRef,
    columns: Arc<Columns>,
}

impl StoredForm {
    pub(super) fn of(columns: Arc<Columns>) -> Result<Self> {
        // Converting no rows gives the types, which so cannot disagree with those of any batch.
        let empty: Vec<_> =
            columns.arrow.fields().iter().map(|field| new_empty_array(field.data_type())).collect();
        let (fields, _) =
            Self::members(&columns, columns.arrow.fields(), &empty, columns.iceberg.as_struct().fields())?;
        Ok(Self { schema: Arc::new(Schema::new(fields)), columns })
    }

    /// The rows of a new table may be of any types that it was defined from.
    pub(super) fn convert(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let (fields, declared) = (self.columns.arrow.fields(), self.columns.iceberg.as_struct().fields());
        let cast = |(values, field): (&ArrayRef, &FieldRef)| {
            let values = cast_with_options(values, field.data_type(), &STRICTLY).map_err(|error| {
                misfit(error).context(format!("invalid value for column {:?}", field.name()))
            })?;
            if !field.is_nullable() && values.null_count() > 0 {
                let name = field.name();
                return Err(Error::invalid(format!(
                    "null value in column {name:?} violates not-null constraint"
                )));
            }
            Ok(values)
        };
        let values = batch.columns().iter().zip(fields).map(cast).collect::<Result<Vec<_>>>()?;
        let (_, values) = Self::members(&self.columns, fields, &values, declared)?;
        RecordBatch::try_new(Arc::clone(&self.schema), values).map_err(misfit)
    }

    fn members(
        columns: &Columns,
        fields: &[FieldRef],
        values: &[ArrayRef],
        declared: &[NestedFieldRef],
    ) -> Result<(Vec<FieldRef>, Vec<ArrayRef>)> {
        let members = fields.iter().zip(values).zip(declared);
        members.map(|((field, values), declared)| Self::field(columns, field, values, declared)).collect()
    }

    fn field(
        columns: &Columns,
        field: &FieldRef,
        values: &ArrayRef,
        declared: &NestedFieldRef,
    ) -> Result<(FieldRef, ArrayRef)> {
        let invalid = |error: Error| {
            let name = columns.iceberg.name_by_field_id(declared.id).unwrap_or(&declared.name);
            error.context(format!("invalid value for column {name:?}"))
        };
        let mut field = Field::clone(field);
        let stored: ArrayRef = match (&*declared.field_type, values.data_type()) {
            (Type::Primitive(PrimitiveType::Uuid), _) => {
                field.metadata_mut().insert(EXTENSION_TYPE_NAME_KEY.to_owned(), UUID_EXTENSION.to_owned());
                Arc::new(uuids(values).map_err(invalid)?)
            }
            (Type::Primitive(PrimitiveType::Fixed(length)), _) => {
                Arc::new(fixed(values, *length).map_err(invalid)?)
            }
            (Type::Struct(members), DataType::Struct(fields)) => {
                // What lies under a NULL struct is arbitrary, until it is flattened.
                let (_, children) = values.as_struct().flatten();
                let (fields, children) = Self::members(columns, fields, &children, members.fields())?;
                let nulls = values.nulls().cloned();
                Arc::new(
                    StructArray::try_new_with_length(fields.into(), children, nulls, values.len())
                        .map_err(misfit)?,
                )
            }
            (Type::List(list), DataType::List(_)) => {
                let (item, offsets, items, nulls) = values.as_list::<i32>().clone().into_parts();
                let (item, items) = Self::field(columns, &item, &items, &list.element_field)?;
                Arc::new(ListArray::try_new(item, offsets, items, nulls).map_err(misfit)?)
            }
            (Type::Map(map), DataType::Map(..)) => {
                let (entry, offsets, pairs, nulls, is_sorted) = values.as_map().clone().into_parts();
                let declared = [Arc::clone(&map.key_field), Arc::clone(&map.value_field)];
                let (fields, pairs) = Self::members(columns, pairs.fields(), pairs.columns(), &declared)?;
                let pairs = StructArray::try_new(fields.into(), pairs, None).map_err(misfit)?;
                let entry = Field::clone(&entry).with_data_type(pairs.data_type().clone());
                Arc::new(MapArray::try_new(entry.into(), offsets, pairs, nulls, is_sorted).map_err(misfit)?)
            }
            _ => Arc::clone(values),
        };
        Ok((field.with_data_type(stored.data_type().clone()).into(), stored))
    }
}

fn uuids(values: &ArrayRef) -> Result<FixedSizeBinaryArray> {
    let text = cast_with_options(values, &DataType::Utf8View, &STRICTLY).map_err(misfit)?;
    let parse =
        |text: &str| Uuid::try_parse(text).map_err(|_| Error::invalid(format!("{text:?} is not a UUID")));
    let parsed = text.as_string_view().iter().map(|text| text.map(parse).transpose());
    FixedSizeBinaryArray::try_from_sparse_iter_with_size(parsed.collect::<Result<Vec<_>>>()?.into_iter(), 16)
        .map_err(misfit)
}

fn fixed(values: &ArrayRef, length: u64) -> Result<FixedSizeBinaryArray> {
    let bytes = values.as_binary_opt::<i32>().ok_or_else(|| Error::internal("its values are not bytes"))?;
    if let Some(other) = bytes.iter().flatten().find(|value| value.len() as u64 != length) {
        return Err(Error::invalid(format!("it takes exactly {length} bytes, not {}", other.len())));
    }
    let length = length.try_into().map_err(|_| Error::unsupported("its type is too long"))?;
    FixedSizeBinaryArray::try_from_sparse_iter_with_size(bytes.iter(), length).map_err(misfit)
}

fn misfit(error: ArrowError) -> Error {
    from_datafusion(error.into())
}
