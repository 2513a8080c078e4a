//! Arrow buffers that, unlike Arrow's builders, can take rows back.

use std::mem;

use arrow::array::{ArrayData, ArrayRef, make_array};
use arrow::buffer::{BooleanBuffer, Buffer, MutableBuffer, NullBuffer};
use arrow::datatypes::{ArrowNativeType, DataType};
use arrow::error::ArrowError;
use uuid::Uuid;

use super::Sink;
use crate::fault::{Decoded, Fault};
use crate::value::{Put, Value};

/// The values of one column so far. Every type has the same buffers, used or not, so that
/// appending a value never has to ask what the type is.
pub(crate) struct Column {
    len: usize,
    values: MutableBuffer,
    /// For bytes and lists, a zero and then where each value ends.
    offsets: Vec<i32>,
    nulls: NullBits,
    children: Vec<Column>,
    layout: Layout,
    data_type: DataType,
}

#[derive(Clone, Copy)]
enum Layout {
    /// This many bytes a value. Booleans take one each until they are finished.
    Fixed(usize),
    Bytes,
    List,
    Struct,
}

impl Column {
    pub(crate) fn new(data_type: &DataType) -> Self {
        let (layout, children) = match data_type {
            DataType::Boolean => (Layout::Fixed(1), vec![]),
            DataType::Utf8 | DataType::Binary => (Layout::Bytes, vec![]),
            DataType::List(item) | DataType::Map(item, _) => {
                (Layout::List, vec![Self::new(item.data_type())])
            }
            DataType::Struct(fields) => {
                (Layout::Struct, fields.iter().map(|field| Self::new(field.data_type())).collect())
            }
            other => (Layout::Fixed(other.primitive_width().unwrap_or(0)), vec![]),
        };
        Self {
            len: 0,
            values: MutableBuffer::new(0),
            offsets: if matches!(layout, Layout::Bytes | Layout::List) { vec![0] } else { vec![] },
            nulls: NullBits::default(),
            children,
            layout,
            data_type: data_type.clone(),
        }
    }

    /// Keeps the first `len` values, and nothing of one that was begun and not ended.
    pub(crate) fn truncate(&mut self, len: usize) {
        self.len = len;
        self.nulls.truncate(len);
        self.offsets.truncate(len + 1);
        let end = self.last_offset().as_usize();
        match self.layout {
            Layout::Fixed(width) => self.values.truncate(len * width),
            Layout::Bytes => self.values.truncate(end),
            Layout::List => self.children.iter_mut().for_each(|items| items.truncate(end)),
            Layout::Struct => self.children.iter_mut().for_each(|field| field.truncate(len)),
        }
    }

    /// The bytes in use by the fields of a struct, or the items of a list.
    pub(crate) fn field_bytes(&self) -> usize {
        let own_bytes = |column: &Self| {
            let ends = column.offsets.len().saturating_sub(1);
            column.values.len() + ends * size_of::<i32>() + size_of_val(column.nulls.0.as_slice())
        };
        self.children.iter().map(|child| own_bytes(child) + child.field_bytes()).sum()
    }

    /// Empties a struct into an array for each of its fields.
    pub(crate) fn finish_fields(&mut self) -> Result<Vec<ArrayRef>, ArrowError> {
        let arrays = self.children.iter_mut().map(|field| field.finish().map(make_array)).collect();
        self.truncate(0);
        arrays
    }

    fn finish(&mut self) -> Result<ArrayData, ArrowError> {
        let len = mem::take(&mut self.len);
        let nulls = mem::take(&mut self.nulls).finish(len).filter(|_| self.data_type != DataType::Null);
        let buffers = match (&self.data_type, self.layout) {
            (DataType::Null, _) | (_, Layout::Struct) => vec![],
            (DataType::Boolean, _) => {
                vec![self.take_values().iter().map(|&byte| byte != 0).collect::<BooleanBuffer>().into_inner()]
            }
            (_, Layout::Fixed(_)) => vec![self.take_values()],
            (_, Layout::Bytes) => vec![self.take_offsets(), self.take_values()],
            (_, Layout::List) => vec![self.take_offsets()],
        };
        let children = self.children.iter_mut().map(Self::finish).collect::<Result<_, _>>()?;
        let data = ArrayData::builder(self.data_type.clone());
        data.len(len).nulls(nulls).buffers(buffers).child_data(children).build()
    }

    /// The next batch will be much like this one, so it starts with as much room.
    fn take_values(&mut self) -> Buffer {
        let next = MutableBuffer::new(self.values.len());
        mem::replace(&mut self.values, next).into()
    }

    fn take_offsets(&mut self) -> Buffer {
        let mut next = Vec::with_capacity(self.offsets.len());
        next.push(0);
        Buffer::from_vec(mem::replace(&mut self.offsets, next))
    }

    fn last_offset(&self) -> i32 {
        self.offsets.last().copied().unwrap_or(0)
    }

    #[inline]
    fn push_offset(&mut self, end: usize) -> Decoded {
        self.offsets.push(i32::try_from(end).map_err(|_| Fault::batch_overflow())?);
        self.len += 1;
        Ok(())
    }

    pub(crate) fn push_null(&mut self) {
        match self.layout {
            Layout::Fixed(width) => self.values.extend_zeros(width),
            Layout::Bytes | Layout::List => self.offsets.push(self.last_offset()),
            Layout::Struct => self.children.iter_mut().for_each(Self::push_null),
        }
        self.nulls.set(self.len);
        self.len += 1;
    }

    #[inline]
    fn push<T: ArrowNativeType>(&mut self, value: T) {
        self.values.push(value);
        self.len += 1;
    }

    #[inline]
    fn push_bytes(&mut self, value: &[u8]) -> Decoded {
        self.push_offset(self.values.len() + value.len())?;
        self.values.extend_from_slice(value);
        Ok(())
    }

    fn push_uuid(&mut self, uuid: Uuid) -> Decoded {
        self.push_bytes(uuid.hyphenated().encode_lower(&mut Uuid::encode_buffer()).as_bytes())
    }
}

impl Put for Column {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn put(&mut self, value: Value) -> Decoded {
        match value {
            Value::Null => self.push_null(),
            Value::Boolean(value) => self.push(u8::from(value)),
            Value::Int8(value) => self.push(value),
            Value::Int16(value) => self.push(value),
            Value::Int32(value) | Value::Date(value) => self.push(value),
            Value::Int64(value) | Value::Time(value, _) | Value::Timestamp { ticks: value, .. } => {
                self.push(value)
            }
            Value::UInt8(value) => self.push(value),
            Value::UInt16(value) => self.push(value),
            Value::UInt32(value) => self.push(value),
            Value::UInt64(value) => self.push(value),
            Value::Float32(value) => self.push(value),
            Value::Float64(value) => self.push(value),
            Value::Decimal128(value, _) => self.push(value),
            Value::Decimal256(value, _) => self.push(value),
            Value::Interval(value) => self.push(value),
            Value::Text(bytes) | Value::Binary(bytes) => return self.push_bytes(bytes),
            Value::Uuid(uuid) => return self.push_uuid(uuid),
        }
        Ok(())
    }
}

impl Sink for Column {
    #[inline]
    fn field(&mut self, slot: Option<usize>) -> Option<&mut Column> {
        self.children.get_mut(slot?)
    }

    #[inline]
    fn end_list(&mut self) -> Decoded {
        self.push_offset(self.children.first().map_or(0, |items| items.len))
    }

    #[inline]
    fn end_struct(&mut self) {
        self.len += 1;
    }

    fn end_sparse_struct(&mut self) {
        self.children.iter_mut().filter(|field| field.len == self.len).for_each(Self::push_null);
        self.end_struct();
    }

    fn clear_field(&mut self, slot: Option<usize>) {
        let len = self.len;
        if let Some(field) = self.field(slot) {
            field.truncate(len);
        }
    }
}

/// A set bit for each NULL. It stops at the last, so other values cost nothing here.
#[derive(Default)]
struct NullBits(Vec<u8>);

impl NullBits {
    fn set(&mut self, index: usize) {
        self.0.resize(index / 8 + 1, 0);
        if let Some(last) = self.0.last_mut() {
            *last |= 1 << (index % 8);
        }
    }

    fn truncate(&mut self, len: usize) {
        self.0.truncate(len.div_ceil(8));
        if let Some(partial) = self.0.get_mut(len / 8) {
            *partial &= (1 << (len % 8)) - 1;
        }
    }

    fn finish(mut self, len: usize) -> Option<NullBuffer> {
        if self.0.iter().all(|&bits| bits == 0) {
            return None;
        }
        self.0.resize(len.div_ceil(8), 0);
        self.0.iter_mut().for_each(|bits| *bits = !*bits);
        Some(NullBuffer::new(BooleanBuffer::new(Buffer::from_vec(self.0), 0, len)))
    }
}
