//! Parquet's `VARIANT` values, shredded or not, as JSON text.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringViewBuilder};
use arrow::datatypes::DataType;
use parquet_variant_compute::{VariantArray, unshred_variant};
use parquet_variant_json::VariantToJson;
use skein_api::{Error, Result};

use super::unreadable;

const DEEPEST: usize = 100;

pub(super) fn is_variant(stored: &DataType) -> bool {
    let DataType::Struct(parts) = stored else { return false };
    let is_part = |name: &str| ["metadata", "value", "typed_value"].contains(&name);
    parts.find("metadata").is_some() && parts.len() > 1 && parts.iter().all(|part| is_part(part.name()))
}

pub(super) fn to_json(stored: &ArrayRef) -> Result<ArrayRef> {
    check_nesting(stored)?;
    let variants = VariantArray::try_new(stored).and_then(|its| unshred_variant(&its)).map_err(unreadable)?;
    let mut texts = StringViewBuilder::with_capacity(variants.len());
    for row in 0..variants.len() {
        let text = || variants.try_value(row)?.with_full_validation()?.to_json_string();
        texts.append_option(variants.is_valid(row).then(text).transpose().map_err(unreadable)?);
    }
    Ok(Arc::new(texts.finish()))
}

/// The library recurses without a limit, so each encoded value at any level of shredding is measured first.
fn check_nesting(array: &ArrayRef) -> Result<()> {
    if let Some(list) = array.as_list_opt::<i32>() {
        return check_nesting(list.values());
    }
    let Some(parts) = array.as_struct_opt() else { return Ok(()) };
    let encoded = parts.column_by_name("value").and_then(|values| values.as_binary_opt::<i32>());
    if encoded.into_iter().flatten().flatten().any(|value| measure(value, 0, &mut value.len()).is_none()) {
        return Err(Error::bad_data(format!("a variant is damaged, or has more than {DEEPEST} levels")));
    }
    parts.columns().iter().try_for_each(check_nesting)
}

/// Every part takes a byte at least, unless offsets are made to share some.
fn measure(value: &[u8], depth: usize, parts_left: &mut usize) -> Option<()> {
    const OBJECT: u8 = 2;
    const ARRAY: u8 = 3;
    let Some((&header, rest)) = value.split_first() else { return (depth == 0).then_some(()) };
    let bits = |shift: u8, mask: u8| usize::from(header >> shift & mask);
    *parts_left = parts_left.checked_sub(1).filter(|_| depth <= DEEPEST)?;
    let (is_large, id_size) = match header & 3 {
        OBJECT => (bits(6, 1), bits(4, 3) + 1),
        ARRAY => (bits(4, 1), 0),
        _ => return Some(()),
    };
    let number = |bytes: &[u8]| bytes.iter().rfold(0, |number, byte| number << 8 | usize::from(*byte));
    let (count, rest) = rest.split_at_checked(1 + 3 * is_large)?;
    let (count, offset_size) = (number(count), bits(2, 3) + 1);
    let (offsets, members) = rest.get(count * id_size..)?.split_at_checked((count + 1) * offset_size)?;
    let mut starts = offsets.chunks(offset_size).take(count).map(number);
    starts.try_for_each(|start| measure(members.get(start..)?, depth + 1, parts_left))
}
