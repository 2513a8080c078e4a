//! Mappings, schemas and values as bytes.

use std::fmt::Display;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use bytes::Bytes;
use datafusion::common::ScalarValue;
use prost::Message;
use skein_api::{Error, Result};
use skein_proto::files as proto;

use crate::{FieldMapping, Mapping};

/// A table's schema and mapping, as bytes that every later release reads.
pub fn encode_schema(schema: &Schema, mapping: &Mapping) -> Result<Vec<u8>> {
    let schema = encode_ipc(schema, None)?;
    Ok(proto::MappedSchema { schema, columns: encode_fields(&mapping.columns)? }.encode_to_vec())
}

/// The inverse of [`encode_schema`].
pub fn decode_schema(bytes: &[u8]) -> Result<(SchemaRef, Mapping)> {
    let proto::MappedSchema { schema, columns } = decode(bytes)?;
    let schema = StreamReader::try_new(schema.as_ref(), None).map_err(undecodable)?.schema();
    Ok((schema, Mapping { columns: decode_fields(columns)? }))
}

pub(crate) fn encode_recipe(mapping: &Mapping) -> Result<Bytes> {
    Ok(proto::Recipe { columns: encode_fields(&mapping.columns)? }.encode_to_vec().into())
}

pub(crate) fn decode_recipe(bytes: &[u8]) -> Result<Mapping> {
    Ok(Mapping { columns: decode_fields(decode::<proto::Recipe>(bytes)?.columns)? })
}

pub(crate) fn encode_value(value: &ScalarValue) -> Result<Bytes> {
    let column = value.to_array().map_err(unencodable)?;
    let batch = RecordBatch::try_from_iter([("", column)]).map_err(unencodable)?;
    encode_ipc(batch.schema_ref(), Some(&batch))
}

pub(crate) fn decode_value(bytes: &[u8]) -> Result<ScalarValue> {
    let batch = StreamReader::try_new(bytes, None).and_then(|mut batches| batches.next().transpose());
    match batch.map_err(undecodable)?.as_ref().map(RecordBatch::columns) {
        Some([column]) if column.len() == 1 => ScalarValue::try_from_array(column, 0).map_err(undecodable),
        _ => Err(undecodable("A constant is not a single value.")),
    }
}

pub(crate) fn decode<M: Message + Default>(bytes: &[u8]) -> Result<M> {
    M::decode(bytes).map_err(undecodable)
}

fn encode_fields(fields: &[FieldMapping]) -> Result<Vec<proto::FieldMapping>> {
    let encode = |field: &FieldMapping| {
        Ok(proto::FieldMapping {
            name: field.name.clone(),
            id: field.id,
            aliases: field.aliases.clone(),
            default_value: field.default.as_ref().map(encode_value).transpose()?,
            children: encode_fields(&field.children)?,
        })
    };
    fields.iter().map(encode).collect()
}

fn decode_fields(fields: Vec<proto::FieldMapping>) -> Result<Vec<FieldMapping>> {
    let decode = |field: proto::FieldMapping| {
        Ok(FieldMapping {
            name: field.name,
            id: field.id,
            aliases: field.aliases,
            default: field.default_value.as_deref().map(decode_value).transpose()?,
            children: decode_fields(field.children)?,
        })
    };
    fields.into_iter().map(decode).collect()
}

fn encode_ipc(schema: &Schema, batch: Option<&RecordBatch>) -> Result<Bytes> {
    let mut writer = StreamWriter::try_new(Vec::new(), schema).map_err(unencodable)?;
    if let Some(batch) = batch {
        writer.write(batch).map_err(unencodable)?;
    }
    Ok(writer.into_inner().map_err(unencodable)?.into())
}

fn unencodable(cause: impl Display) -> Error {
    Error::internal("could not encode the description of a table's files").with_detail(cause)
}

fn undecodable(cause: impl Display) -> Error {
    Error::internal("could not decode the description of a table's files").with_detail(cause)
}
