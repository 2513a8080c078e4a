//! Casts of the values within dictionaries, lists and structs.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StructArray, new_null_array};
use arrow::compute::{can_cast_types, take};
use arrow::datatypes::{DataType, FieldRef, Fields};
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
    is_by_position(from, to)
        || to.iter().any(|to| {
            from.find(to.name())
                .is_some_and(|(_, from)| caster.own_conversion(from.data_type(), to.data_type()).is_some())
        })
}

/// Whether a value may go into a column without a cast being written. No field may be lost.
pub(crate) fn is_assignable(from: &DataType, to: &DataType) -> bool {
    use DataType::{FixedSizeList, LargeList, List, Null, Struct};
    let fits = |from: &FieldRef, to: &FieldRef| is_assignable(from.data_type(), to.data_type());
    match (from, to) {
        (Null, _) => true,
        (_, List(_) | Struct(_)) if from.is_string() => true,
        (Struct(from), Struct(to)) if is_by_position(from, to) => {
            from.iter().zip(to).all(|(from, to)| fits(from, to))
        }
        (Struct(from), Struct(to)) => {
            from.iter().all(|from| to.find(from.name()).is_some_and(|(_, to)| fits(from, to)))
        }
        (List(from) | LargeList(from) | FixedSizeList(from, _), List(to)) => fits(from, to),
        // Arrow would make a list of the one value.
        _ => (from.is_nested() || !to.is_nested()) && can_cast_types(from, to),
    }
}

/// The fields of `ROW(1, 'a')` have made-up names, which say only where they stand.
fn is_by_position(from: &Fields, to: &Fields) -> bool {
    let is_row = |fields: &Fields| {
        fields.iter().enumerate().all(|(position, field)| *field.name() == format!("c{position}"))
    };
    from.len() == to.len() && is_row(from) && !is_row(to)
}

/// Fields are matched by name, and one that is missing is NULL. Those of a `ROW` go by position.
pub(super) fn fields(caster: &Caster, array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let DataType::Struct(fields) = to else { return internal_err!("{to} is not a struct type") };
    let array = array.as_struct();
    let by_position = is_by_position(array.fields(), fields);
    let column = |(position, field): (usize, &FieldRef)| match if by_position {
        array.columns().get(position)
    } else {
        array.column_by_name(field.name())
    } {
        Some(column) => caster.cast(column, field.data_type()),
        None => Ok(new_null_array(field.data_type(), array.len())),
    };
    let columns = fields.iter().enumerate().map(column).collect::<Result<_>>()?;
    Ok(Arc::new(StructArray::try_new(fields.clone(), columns, array.nulls().cloned())?))
}
