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

use skein_text::Matching;

use crate::plain::Layout;
use crate::{FieldMapping, FileOptions, Mapping};

/// A table's schema and mapping, as bytes that every later release reads.
pub fn encode_schema(schema: &Schema, mapping: &Mapping) -> Result<Vec<u8>> {
    let schema = encode_ipc(schema, None)?;
    Ok(proto::MappedSchema { schema, columns: encode_fields(&mapping.columns)? }.encode_to_vec())
}

/// The inverse of [`encode_schema`].
pub fn decode_schema(bytes: &[u8]) -> Result<(SchemaRef, Mapping)> {
    let proto::MappedSchema { schema, columns } = decode(bytes)?;
    Ok((decode_ipc_schema(&schema)?, Mapping { columns: decode_fields(columns)? }))
}

pub(crate) fn encode_recipe(mapping: &Mapping, layout: Option<&Layout>) -> Result<Bytes> {
    let plain = layout.map(encode_layout).transpose()?;
    Ok(proto::Recipe { columns: encode_fields(&mapping.columns)?, plain }.encode_to_vec().into())
}

pub(crate) fn decode_recipe(bytes: &[u8]) -> Result<(Mapping, Option<Layout>)> {
    let proto::Recipe { columns, plain } = decode(bytes)?;
    Ok((Mapping { columns: decode_fields(columns)? }, plain.map(decode_layout).transpose()?))
}

fn encode_layout(Layout { format, options, columns, matching }: &Layout) -> Result<proto::PlainFiles> {
    let given = options.given.masked().map(|(key, value)| (key.to_owned(), value.to_owned()));
    Ok(proto::PlainFiles {
        options: given.chain([("format".to_owned(), format.to_string())]).collect(),
        time_zone: options.time_zone.clone(),
        schema: encode_ipc(columns, None)?,
        by_position: *matching == Matching::Position,
        allows_missing: matches!(matching, Matching::Name { allows_missing: true, .. }),
        allows_extra: matches!(matching, Matching::Name { allows_extra: true, .. }),
    })
}

fn decode_layout(plain: proto::PlainFiles) -> Result<Layout> {
    let proto::PlainFiles { options, time_zone, schema, by_position, allows_missing, allows_extra } = plain;
    let options =
        FileOptions::for_reading(options.iter().map(|(key, value)| (&**key, &**value)), &time_zone)?;
    Ok(Layout {
        format: options.format().ok_or_else(|| undecodable("It has no format."))?,
        options,
        columns: decode_ipc_schema(&schema)?,
        matching: if by_position {
            Matching::Position
        } else {
            Matching::Name { allows_missing, allows_extra }
        },
    })
}

fn decode_ipc_schema(bytes: &[u8]) -> Result<SchemaRef> {
    Ok(StreamReader::try_new(bytes, None).map_err(undecodable)?.schema())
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
