//! The columns of a Parquet file, where Arrow's reading of its footer would lose something.

use std::ops::Range;
use std::slice::Iter;
use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Fields, TimeUnit};
use bytes::Bytes;
use datafusion::execution::TaskContext;
use futures::FutureExt;
use futures::future::BoxFuture;
use parquet::arrow::async_reader::MetadataFetch;
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{ConvertedType, LogicalType, Type as PhysicalType};
use parquet::errors::ParquetError;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{FileMetaData, ParquetMetaData};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor, SchemaDescriptor, Type, TypePtr};
use skein_api::{Error, Result, Storage};

use super::fetch::{load_footer, to_parquet};
use super::unreadable;
use crate::DataFile;
use crate::nested::{children, with_children, with_type};
use crate::types::plain_fields;

const MICROSECONDS: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);

/// Of structs, lists and maps, where a map counts twice. Arrow's IPC readers stop at about 60.
const MAX_DEPTH: usize = 48;

/// The `parquet` crate fetches a footer's length and then the footer, which this checks on its way.
pub(super) struct Checking<F>(pub(super) F);

impl<F: MetadataFetch> MetadataFetch for Checking<F> {
    fn fetch(&mut self, range: Range<u64>) -> BoxFuture<'_, Result<Bytes, ParquetError>> {
        let check = |bytes: Bytes| match bytes.len() {
            FOOTER_SIZE => Ok(bytes),
            _ => skein_pages::check_footer(&bytes).map(|()| bytes).map_err(to_parquet),
        };
        self.0.fetch(range).map(move |bytes| bytes.and_then(check)).boxed()
    }
}

/// The fields as they are to be decoded. An Arrow schema embedded by the writer is ignored, since
/// it may lack the ids.
pub(super) fn stored_fields(footer: &ParquetMetaData) -> Result<Vec<FieldRef>> {
    let leaves = footer.file_metadata().schema_descr();
    let schema = parquet_to_arrow_schema(leaves, None).map_err(unreadable)?;
    Ok(retype(schema.fields(), &mut leaves.columns().iter(), widen_int96))
}

/// The columns of a plain file, as a table would show them.
pub(crate) async fn parquet_columns(
    file: &DataFile,
    storage: &dyn Storage,
    task: &TaskContext,
) -> Result<Fields> {
    let footer = load_footer(file, storage, task).await?;
    let (about, leaves) = (footer.file_metadata(), footer.file_metadata().schema_descr());
    // Only the embedded schema tells a duration from an integer.
    let schema = parquet_to_arrow_schema(leaves, about.key_value_metadata())
        .or_else(|_| parquet_to_arrow_schema(leaves, None));
    let keep = |of: &DataType| matches!(of, DataType::Duration(_) | DataType::Null).then(|| of.clone());
    let fields = plain_fields(schema.map_err(unreadable)?.fields(), "", keep)?;
    if let Some(column) = fields.iter().find(|column| depth(column) > MAX_DEPTH) {
        let column = column.name();
        return Err(Error::limit_exceeded(format!("column {column:?} is nested more than {MAX_DEPTH} deep")));
    }
    let shown = |leaf: &ColumnDescriptor| match leaf.logical_type_ref() {
        Some(LogicalType::Uuid) => Some(DataType::Utf8),
        _ => widen_int96(leaf),
    };
    Ok(retype(&fields, &mut leaves.columns().iter(), shown).into())
}

fn depth(field: &FieldRef) -> usize {
    let levels = if matches!(field.data_type(), DataType::Map(..)) { 2 } else { 1 };
    children(field.data_type()).iter().map(|child| levels + depth(child)).max().unwrap_or(0)
}

/// Arrow decodes an `INTERVAL` without its months. With no annotation, it gives us the bytes.
pub(super) fn with_bare_intervals(footer: Arc<ParquetMetaData>) -> Result<Arc<ParquetMetaData>> {
    let about = footer.file_metadata();
    if !about.schema_descr().columns().iter().any(|leaf| leaf.converted_type() == ConvertedType::INTERVAL) {
        return Ok(footer);
    }
    let root = without_intervals(&about.schema_descr().root_schema_ptr()).map_err(unreadable)?;
    let schema = Arc::new(SchemaDescriptor::new(root));
    let (writer, orders) = (about.created_by().map(str::to_owned), about.column_orders().cloned());
    let about = FileMetaData::new(about.version(), about.num_rows(), writer, None, schema, orders);
    Ok(Arc::new(ParquetMetaData::new(about, footer.row_groups().to_vec())))
}

fn without_intervals(field: &TypePtr) -> Result<TypePtr, ParquetError> {
    let info = field.get_basic_info();
    Ok(Arc::new(match field.as_ref() {
        Type::GroupType { basic_info, fields } => Type::GroupType {
            basic_info: basic_info.clone(),
            fields: fields.iter().map(without_intervals).collect::<Result<_, _>>()?,
        },
        _ if info.converted_type() == ConvertedType::INTERVAL => {
            Type::primitive_type_builder(info.name(), PhysicalType::FIXED_LEN_BYTE_ARRAY)
                .with_length(12)
                .with_repetition(info.repetition())
                .with_id(info.has_id().then(|| info.id()))
                .build()?
        }
        _ => return Ok(Arc::clone(field)),
    }))
}

/// INT96 timestamps are decoded as nanoseconds unless told otherwise, and wrap after the year 2262.
fn widen_int96(leaf: &ColumnDescriptor) -> Option<DataType> {
    (leaf.physical_type() == PhysicalType::INT96).then_some(MICROSECONDS)
}

/// Gives each leaf the type that `choose` has for it, if any.
fn retype(
    fields: &[FieldRef],
    leaves: &mut Iter<'_, ColumnDescPtr>,
    choose: fn(&ColumnDescriptor) -> Option<DataType>,
) -> Vec<FieldRef> {
    let retyped = |field: &FieldRef| match field.data_type() {
        parent if parent.is_nested() => {
            with_type(field, with_children(parent, retype(children(parent), leaves, choose)))
        }
        own => with_type(field, leaves.next().and_then(|leaf| choose(leaf)).unwrap_or_else(|| own.clone())),
    };
    fields.iter().map(retyped).collect()
}
