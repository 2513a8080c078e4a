//! An array in less memory, in forms that unpack faster than the whole would be read from there.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayData, ArrayRef, AsArray, UInt8Array, UInt32Array, make_array};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow::compute::take;
use arrow::datatypes::{ArrowNativeType, ArrowNativeTypeOp, DataType};
use datafusion::common::HashMap;
use skein_api::{Error, Result, pick_rows};

/// From all the offsets to the numbers of the rows that are picked.
type Widen = Box<dyn Fn(&Buffer, Option<&UInt32Array>) -> Buffer + Send + Sync>;

pub(super) enum Packed {
    Whole(ArrayRef),
    /// Numbers, as their distances from the least.
    Offsets {
        offsets: Buffer,
        widen: Widen,
        length: usize,
        nulls: Option<NullBuffer>,
        data_type: DataType,
    },
    /// Text of few values, as positions among them.
    Coded {
        values: ArrayRef,
        codes: ArrayRef,
    },
}

impl Packed {
    pub(super) fn new(array: &ArrayRef) -> Self {
        let packed = match array.data_type() {
            DataType::Int32 | DataType::Date32 => as_offsets::<i32>(&array.to_data()),
            DataType::Int64 | DataType::Timestamp(..) => as_offsets::<i64>(&array.to_data()),
            DataType::Decimal128(..) => as_offsets::<i128>(&array.to_data()),
            DataType::Utf8View => as_codes(array),
            _ => None,
        };
        packed.unwrap_or_else(|| Self::Whole(ArrayRef::clone(array)))
    }

    pub(super) fn unpack(&self, picked: Option<&UInt32Array>) -> Result<ArrayRef> {
        let unpacked = match self {
            Self::Whole(array) => return pick_rows(array, picked),
            Self::Offsets { offsets, widen, length, nulls, data_type } => {
                let nulls = nulls.as_ref().map(|nulls| match picked {
                    Some(rows) => nulls_of(rows.values(), nulls),
                    None => nulls.clone(),
                });
                let data =
                    ArrayData::builder(data_type.clone()).len(picked.map_or(*length, UInt32Array::len));
                data.nulls(nulls).add_buffer(widen(offsets, picked)).build().map(make_array)
            }
            Self::Coded { values, codes } => take(values, &pick_rows(codes, picked)?, None),
        };
        unpacked.map_err(|error| Error::internal("a cached column is damaged").with_detail(error))
    }

    /// Leaves out the buffers in `counted`, and adds its own to them.
    pub(super) fn bytes_beyond(&self, counted: &mut HashSet<usize>) -> usize {
        size_of::<Self>()
            + match self {
                Self::Whole(array) => bytes_beyond(&array.to_data(), counted),
                Self::Offsets { offsets, nulls, .. } => {
                    offsets.capacity() + nulls.as_ref().map_or(0, |nulls| nulls.buffer().capacity())
                }
                Self::Coded { values, codes } => bytes_beyond(&values.to_data(), counted) + codes.len(),
            }
    }
}

fn nulls_of(rows: &[u32], nulls: &NullBuffer) -> NullBuffer {
    BooleanBuffer::collect_bool(rows.len(), |at| nulls.is_valid(rows[at] as usize)).into()
}

fn bytes_beyond(data: &ArrayData, counted: &mut HashSet<usize>) -> usize {
    let buffers = data.buffers().iter().chain(data.nulls().map(NullBuffer::buffer));
    let new = buffers.filter(|buffer| counted.insert(buffer.data_ptr().addr().get()));
    let own: usize = new.map(Buffer::capacity).sum();
    own + data.child_data().iter().map(|child| bytes_beyond(child, counted)).sum::<usize>()
}

fn as_offsets<N: ArrowNativeTypeOp + Ord>(data: &ArrayData) -> Option<Packed> {
    let values = data.buffer::<N>(0).get(..data.len())?;
    let (least, greatest) = (values.iter().copied().min()?, values.iter().copied().max()?);
    match greatest.sub_checked(least).ok()?.to_usize()?.checked_ilog2().unwrap_or(0) {
        ..8 => narrowed::<N, u8>(data, values, least),
        8..16 => narrowed::<N, u16>(data, values, least),
        16..32 => narrowed::<N, u32>(data, values, least),
        32.. => narrowed::<N, u64>(data, values, least),
    }
}

fn narrowed<N: ArrowNativeTypeOp, O: ArrowNativeType>(
    data: &ArrayData,
    values: &[N],
    least: N,
) -> Option<Packed> {
    if size_of::<O>() >= size_of::<N>() {
        return None;
    }
    let offsets = values.iter().map(|value| O::usize_as(value.sub_wrapping(least).as_usize()));
    let widen = move |offsets: &Buffer, picked: Option<&UInt32Array>| {
        let number = |offset: &O| least.add_wrapping(N::usize_as(offset.as_usize()));
        let offsets = offsets.typed_data::<O>();
        Buffer::from_vec(match picked {
            Some(rows) => rows.values().iter().map(|row| number(&offsets[*row as usize])).collect(),
            None => offsets.iter().map(number).collect(),
        })
    };
    Some(Packed::Offsets {
        offsets: Buffer::from_vec(offsets.collect()),
        widen: Box::new(widen),
        length: values.len(),
        nulls: data.nulls().cloned(),
        data_type: data.data_type().clone(),
    })
}

/// Equal values from a page's dictionary have equal views, so no text is compared.
fn as_codes(array: &ArrayRef) -> Option<Packed> {
    let (mut known, mut firsts) = (HashMap::new(), Vec::new());
    let mut codes = Vec::with_capacity(array.len());
    for (row, view) in array.as_string_view_opt()?.views().iter().enumerate() {
        let code = known.entry(array.is_valid(row).then_some(*view)).or_insert_with(|| {
            firsts.push(row as u32);
            firsts.len() - 1
        });
        codes.push(u8::try_from(*code).ok()?);
    }
    let values = take(array, &UInt32Array::from(firsts), None).ok()?;
    Some(Packed::Coded {
        values: make_array(values.as_string_view_opt()?.gc().into()),
        codes: Arc::new(UInt8Array::from(codes)),
    })
}
