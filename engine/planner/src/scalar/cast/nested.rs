//! Casts of the values within dictionaries, lists and structs.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StructArray, new_null_array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, Fields};
use datafusion::common::internal_err;
use datafusion::error::Result;

use super::Caster;

pub(super) fn unpack(caster: &Caster, array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let dictionary = array.as_any_dictionary();
    caster.cast(&take(dictionary.values(), dictionary.keys(), None)?, to)
}

pub(super) fn list(caster: &Caster, array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    use DataType::{FixedSizeList, LargeList, List};
    let (List(from) | LargeList(from) | FixedSizeList(from, _), List(element)) = (array.data_type(), to)
    else {
        return internal_err!("{to} is not a list type");
    };
    let plain = caster.by_arrow(array, &List(Arc::clone(from)))?;
    let (_, offsets, values, nulls) = plain.as_list::<i32>().clone().into_parts();
    let values = caster.cast(&values, element.data_type())?;
    Ok(Arc::new(ListArray::try_new(Arc::clone(element), offsets, values, nulls)?))
}

pub(super) fn needs_own_conversion(caster: &Caster, from: &Fields, to: &Fields) -> bool {
    to.iter().any(|to| {
        from.find(to.name())
            .is_some_and(|(_, from)| caster.own_conversion(from.data_type(), to.data_type()).is_some())
    })
}

/// Fields are matched by name, and one that is missing is NULL.
pub(super) fn fields(caster: &Caster, array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let DataType::Struct(fields) = to else { return internal_err!("{to} is not a struct type") };
    let array = array.as_struct();
    let column = |field: &Arc<Field>| match array.column_by_name(field.name()) {
        Some(column) => caster.cast(column, field.data_type()),
        None => Ok(new_null_array(field.data_type(), array.len())),
    };
    let columns = fields.iter().map(column).collect::<Result<_>>()?;
    Ok(Arc::new(StructArray::try_new(fields.clone(), columns, array.nulls().cloned())?))
}
