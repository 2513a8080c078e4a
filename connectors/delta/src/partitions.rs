//! Partition values, which the log keeps as text.
//!
//! They are cast, as Spark casts them. The kernel's parser is stricter, and would refuse a value
//! that was written before its column was widened.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, MapArray, RecordBatch, RecordBatchOptions, StringArray,
};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, Schema};
use arrow::error::ArrowError;
use delta_kernel::{KernelError, KernelResult};
use skein_files::Partitions;

use crate::schema::PartitionColumn;

/// The name of the folder for NULL, which some writers put in the log too.
const HIVE_NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// From the `partitionValues` of each file.
pub(crate) fn read(maps: &MapArray, columns: &[PartitionColumn]) -> KernelResult<Partitions> {
    let schema = Schema::new(Vec::from_iter(columns.iter().map(|column| Arc::clone(&column.field))));
    let arrays = columns.iter().map(|column| values(maps, column)).collect::<KernelResult<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(maps.len()));
    Ok(Partitions(RecordBatch::try_new_with_options(Arc::new(schema), arrays, &options)?))
}

fn values(maps: &MapArray, column: &PartitionColumn) -> KernelResult<ArrayRef> {
    let (keys, texts) = (cast(maps.keys(), &DataType::Utf8)?, cast(maps.values(), &DataType::Utf8)?);
    let (keys, texts) = (keys.as_string::<i32>(), texts.as_string::<i32>());
    let (name, data_type) = (column.field.name(), column.field.data_type());
    let folded_name = column.stored_name.to_lowercase();
    let is_its_key = |key: &str| key == column.stored_name || key.to_lowercase() == folded_name;
    // By the protocol, empty text is NULL in every type.
    let is_null = |text: &str| text.is_empty() || (text == HIVE_NULL && !data_type.is_string());

    let text = |(&start, &end): (&i32, &i32)| {
        let entry = (start as usize..end as usize).find(|entry| is_its_key(keys.value(*entry)))?;
        texts.is_valid(entry).then(|| texts.value(entry)).filter(|text| !is_null(text))
    };
    let offsets = maps.value_offsets();
    parse(offsets.iter().zip(offsets.iter().skip(1)).map(text), data_type).map_err(|cause| {
        KernelError::generic(format!("A value of partition column {name:?} is not valid. {cause}"))
    })
}

/// A time with no zone is taken as UTC.
fn parse<'a>(texts: impl Iterator<Item = Option<&'a str>>, to: &DataType) -> Result<ArrayRef, ArrowError> {
    let plain: StringArray = match to {
        DataType::Binary => {
            let bytes = |text: &'a str| unescaped(text).map_or(Cow::Borrowed(text.as_bytes()), Cow::Owned);
            return Ok(Arc::new(BinaryArray::from_iter(texts.map(|text| text.map(bytes)))));
        }
        DataType::Decimal128(..) => {
            let digits = |text: &'a str| without_exponent(text).map_or(Cow::Borrowed(text), Cow::Owned);
            texts.map(|text| text.map(digits)).collect()
        }
        _ => texts.collect(),
    };
    cast_with_options(&plain, to, &CastOptions { safe: false, ..CastOptions::default() })
}

/// delta-rs spells out each byte as `\u00FF`, where Spark writes the bytes themselves.
fn unescaped(text: &str) -> Option<Vec<u8>> {
    let byte = |hex: &str| u8::from_str_radix(hex, 16).ok().filter(|_| hex.len() == 2);
    text.strip_prefix(r"\u00")?.split(r"\u00").map(byte).collect()
}

/// Java writes a small decimal as `1.5E-7`, which Arrow does not cast.
fn without_exponent(decimal: &str) -> Option<String> {
    let (number, exponent) = decimal.split_once(['E', 'e'])?;
    let (sign, number) = number.strip_prefix('-').map_or(("", number), |unsigned| ("-", unsigned));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let exponent: i8 = exponent.parse().ok()?;
    let zeros = "0".repeat(exponent.unsigned_abs().into());
    let digits = format!("{zeros}{whole}{fraction}{zeros}");
    let (whole, fraction) =
        digits.split_at_checked((zeros.len() + whole.len()).checked_add_signed(exponent.into())?)?;
    Some(format!("{sign}0{}.{fraction}0", whole.trim_start_matches('0')))
}
