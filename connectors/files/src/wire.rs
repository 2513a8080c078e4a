//! Mappings, schemas and values as bytes.

use std::fmt::Display;
use std::sync::Arc;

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
use crate::{DeletedKeys, FieldMapping, FileOptions, Mapping, StoredNames};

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

/// What the splits of a scan share.
pub(crate) struct Recipe {
    pub(crate) mapping: Mapping,
    /// Of plain files.
    pub(crate) layout: Option<Arc<Layout>>,
    pub(crate) names: Vec<Arc<StoredNames>>,
    pub(crate) deleted_keys: Vec<Arc<DeletedKeys>>,
}

impl Recipe {
    pub(crate) fn encode(&self) -> Result<Bytes> {
        let names = |names: &Arc<StoredNames>| proto::StoredNames {
            by_id: names.as_ref().clone().into_iter().collect(),
        };
        let keys = |keys: &Arc<DeletedKeys>| {
            let columns = encode_schema(&keys.columns, &keys.mapping)?.into();
            Ok(proto::DeletedKeys { columns, files: keys.files.clone() })
        };
        let recipe = proto::Recipe {
            columns: encode_fields(&self.mapping.columns)?,
            plain: self.layout.as_deref().map(encode_layout).transpose()?,
            names: self.names.iter().map(names).collect(),
            deleted_keys: self.deleted_keys.iter().map(keys).collect::<Result<_>>()?,
        };
        Ok(recipe.encode_to_vec().into())
    }

    pub(crate) fn decode(bytes: &[u8]) -> Result<Self> {
        let proto::Recipe { columns, plain, names, deleted_keys } = decode(bytes)?;
        let keys = |proto::DeletedKeys { columns, files }| {
            let (columns, mapping) = decode_schema(&columns)?;
            Ok(Arc::new(DeletedKeys { columns, mapping, files }))
        };
        Ok(Self {
            mapping: Mapping { columns: decode_fields(columns)? },
            layout: plain.map(decode_layout).transpose()?.map(Arc::new),
            names: names.into_iter().map(|names| Arc::new(names.by_id.into_iter().collect())).collect(),
            deleted_keys: deleted_keys.into_iter().map(keys).collect::<Result<_>>()?,
        })
    }
}

/// The entry that a split names in one of its recipe's lists.
pub(crate) fn listed<T>(list: &[T], position: u32) -> Result<&T> {
    list.get(position as usize).ok_or_else(|| undecodable("A split is not of this scan."))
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
