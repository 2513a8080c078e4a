//! From values in Parquet's plain encoding to arrays. A dictionary is stored like a plain page, so
//! looking codes up and picking rows out are one operation.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, BinaryArray, BinaryViewArray, StringArray, StringViewArray, UInt32Array,
    make_array,
};
use arrow::buffer::{Buffer, OffsetBuffer};
use arrow::compute::{concat, take};
use arrow::datatypes::{ArrowNativeType, DataType};
use bytes::Bytes;
use parquet::basic::Type as PhysicalType;
use parquet::schema::types::ColumnDescriptor;
use skein_error::{Error, Result};

use crate::positions::Positions;
use crate::{cut_short, malformed};

/// How the values of a column become an Arrow type.
#[derive(Clone)]
pub struct Decoding {
    pub(crate) data_type: DataType,
    form: Form,
}

#[derive(Clone, Copy)]
enum Form {
    Boolean,
    Fixed { width: usize, gather: Gather },
    Bytes,
}

type Gather = fn(&[Part<'_>]) -> Option<Buffer>;

pub(crate) enum Plain {
    Fixed(Bytes),
    Viewed(ArrayRef),
}

/// Some of the values of one page.
pub(crate) type Part<'a> = (&'a Plain, Positions);

/// The form of values that are each converted by a function of their bytes.
macro_rules! fixed {
    ($width:literal, $convert:expr) => {
        Form::Fixed { width: $width, gather: |parts| gather::<$width, _>(parts, $convert) }
    };
}

macro_rules! decimal_of_width {
    ($length:expr, $($width:literal)*) => {
        match $length {
            $($width => fixed!($width, from_big_endian),)*
            _ => return None,
        }
    };
}

impl Decoding {
    /// `None` unless the column is at the top of the schema, is not repeated, and is of a usual type.
    /// `data_type` is the one that its annotation names, with views for text and bytes.
    pub fn of(leaf: &ColumnDescriptor, data_type: &DataType) -> Option<Self> {
        use DataType::*;
        use PhysicalType::{BOOLEAN, BYTE_ARRAY, DOUBLE, FIXED_LEN_BYTE_ARRAY, FLOAT, INT32, INT64};
        if leaf.path().parts().len() > 1 || leaf.max_rep_level() > 0 {
            return None;
        }
        let form = match (leaf.physical_type(), data_type) {
            (BOOLEAN, Boolean) => Form::Boolean,
            (INT32, Int8 | UInt8) => fixed!(4, |bytes| u32::from_le_bytes(bytes) as u8),
            (INT32, Int16 | UInt16) => fixed!(4, |bytes| u32::from_le_bytes(bytes) as u16),
            (INT32, Int32 | UInt32 | Date32 | Time32(_)) | (FLOAT, Float32) => fixed!(4, u32::from_le_bytes),
            (INT64, Int64 | UInt64 | Time64(_) | Timestamp(..)) | (DOUBLE, Float64) => {
                fixed!(8, u64::from_le_bytes)
            }
            (INT32, Decimal128(..)) => fixed!(4, |bytes| i128::from(i32::from_le_bytes(bytes))),
            (INT64, Decimal128(..)) => fixed!(8, |bytes| i128::from(i64::from_le_bytes(bytes))),
            (FIXED_LEN_BYTE_ARRAY, Decimal128(..)) => {
                decimal_of_width!(leaf.type_length(), 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16)
            }
            (BYTE_ARRAY, Utf8View | BinaryView) => Form::Bytes,
            _ => return None,
        };
        Some(Self { data_type: data_type.clone(), form })
    }

    pub(crate) fn is_boolean(&self) -> bool {
        matches!(self.form, Form::Boolean)
    }

    pub(crate) fn plain(&self, bytes: Bytes, count: usize) -> Result<Plain> {
        if let Form::Fixed { width, .. } = self.form {
            let fits = count * width <= bytes.len();
            return fits.then(|| Plain::Fixed(bytes.slice(..count * width))).ok_or_else(cut_short);
        }
        // Text that lies end to end is checked in one pass.
        let joined = without_lengths(&bytes, count).ok_or_else(cut_short)?;
        Ok(Plain::Viewed(if self.data_type == DataType::Utf8View {
            let text = StringArray::try_from_binary(joined)
                .map_err(|_| Error::bad_data("a column of text has bytes that are not UTF-8"))?;
            Arc::new(StringViewArray::from(&text))
        } else {
            Arc::new(BinaryViewArray::from(&joined))
        }))
    }

    /// There is at least one part.
    pub(crate) fn array(&self, parts: Vec<Part<'_>>) -> Result<ArrayRef> {
        if let Form::Fixed { gather, .. } = self.form {
            let data = ArrayData::builder(self.data_type.clone())
                .len(parts.iter().map(|(_, positions)| positions.len()).sum())
                .add_buffer(gather(&parts).ok_or_else(unknown_code)?);
            return data.build().map(make_array).map_err(malformed);
        }
        let arrays: Vec<ArrayRef> = parts.into_iter().map(views).collect::<Result<_>>()?;
        concat(&Vec::from_iter(arrays.iter().map(AsRef::as_ref))).map_err(malformed)
    }
}

fn gather<const WIDTH: usize, N: ArrowNativeType>(
    parts: &[Part<'_>],
    convert: impl Fn([u8; WIDTH]) -> N,
) -> Option<Buffer> {
    let mut gathered = Vec::with_capacity(parts.iter().map(|(_, positions)| positions.len()).sum());
    for (plain, positions) in parts {
        let Plain::Fixed(bytes) = plain else { return None };
        let values = bytes.as_chunks::<WIDTH>().0;
        match positions {
            Positions::Span(span) => gathered.extend(values.get(span.clone())?.iter().copied().map(&convert)),
            Positions::List(list) => {
                are_below(list, values.len()).then_some(())?;
                gathered.extend(list.iter().map(|position| convert(values[*position as usize])));
            }
        }
    }
    Some(Buffer::from_vec(gathered))
}

fn views((plain, positions): Part<'_>) -> Result<ArrayRef> {
    match (plain, positions) {
        (Plain::Viewed(values), Positions::Span(span)) => Ok(values.slice(span.start, span.len())),
        (Plain::Viewed(values), Positions::List(list)) if are_below(&list, values.len()) => {
            take(values, &UInt32Array::from(list), None).map_err(malformed)
        }
        _ => Err(unknown_code()),
    }
}

/// With no early exit, so that many are checked at once.
fn are_below(positions: &[u32], count: usize) -> bool {
    let count = u32::try_from(count).unwrap_or(u32::MAX);
    positions.iter().fold(true, |so_far, position| so_far & (*position < count))
}

fn from_big_endian<const WIDTH: usize>(bytes: [u8; WIDTH]) -> i128 {
    let mut wide = [0; 16];
    wide[..WIDTH].copy_from_slice(&bytes);
    i128::from_be_bytes(wide) >> (128 - 8 * WIDTH)
}

/// In a page, each value follows its length.
fn without_lengths(mut bytes: &[u8], count: usize) -> Option<BinaryArray> {
    let mut joined = Vec::with_capacity(bytes.len().checked_sub(count * size_of::<u32>())?);
    let mut offsets = Vec::with_capacity(count + 1);
    offsets.push(0);
    for _ in 0..count {
        let (length, rest) = bytes.split_first_chunk()?;
        let (value, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        joined.extend_from_slice(value);
        offsets.push(i32::try_from(joined.len()).ok()?);
        bytes = rest;
    }
    BinaryArray::try_new(OffsetBuffer::new(offsets.into()), joined.into(), None).ok()
}

pub(crate) fn unknown_code() -> Error {
    Error::bad_data("a page has a code that is not in its dictionary")
}
