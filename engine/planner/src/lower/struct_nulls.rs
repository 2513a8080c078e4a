//! Makes the fields of a NULL struct NULL too.
//!
//! Arrow lets them hold anything, and DataFusion's field access returns them as they are. So
//! `(address).zip` of a NULL address would be whatever filler its source wrote.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, RecordBatch, StructArray, make_array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use arrow::error::ArrowError;

pub(super) fn spread_struct_nulls(batch: RecordBatch) -> Result<RecordBatch, ArrowError> {
    if !batch.schema_ref().fields().iter().any(|field| field.data_type().is_nested()) {
        return Ok(batch);
    }
    let columns = batch.columns().iter().map(|column| spread(column, None)).collect::<Result<_, _>>()?;
    RecordBatch::try_new(batch.schema(), columns)
}

fn spread(array: &ArrayRef, parent: Option<&NullBuffer>) -> Result<ArrayRef, ArrowError> {
    let covered = |parent: &NullBuffer| array.nulls().is_some_and(|own| own.contains(parent));
    let parent = parent.filter(|parent| parent.null_count() > 0 && !covered(parent));
    let nulls = NullBuffer::union(array.nulls(), parent);
    Ok(match array.data_type() {
        DataType::Struct(_) => Arc::new(spread_struct(array.as_struct(), nulls)?),
        DataType::List(item) => {
            let list = array.as_list::<i32>();
            Arc::new(ListArray::try_new(
                Arc::clone(item),
                list.offsets().clone(),
                spread(list.values(), None)?,
                nulls,
            )?)
        }
        DataType::Map(entry, sorted) => {
            let map = array.as_map();
            let entries = spread_struct(map.entries(), None)?;
            Arc::new(MapArray::try_new(Arc::clone(entry), map.offsets().clone(), entries, nulls, *sorted)?)
        }
        data_type if parent.is_none() || data_type.is_null() => Arc::clone(array),
        _ => make_array(array.to_data().into_builder().nulls(nulls).build()?),
    })
}

fn spread_struct(array: &StructArray, nulls: Option<NullBuffer>) -> Result<StructArray, ArrowError> {
    let members =
        array.columns().iter().map(|member| spread(member, nulls.as_ref())).collect::<Result<_, _>>()?;
    StructArray::try_new_with_length(array.fields().clone(), members, nulls, array.len())
}
