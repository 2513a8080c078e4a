//! Seeded random batches. Arrays are sliced, and their NULLs hide values, children and list items.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BooleanArray, Decimal128Array, Float32Array, Float64Array, Int64Array, ListArray,
    MapArray, RecordBatch, StringArray, StructArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Fields, Schema, TimeUnit};

/// SplitMix64.
pub(crate) struct Random(pub(crate) u64);

impl Random {
    pub(crate) fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub(crate) fn below(&mut self, limit: usize) -> usize {
        self.next() as usize % limit
    }

    pub(crate) fn schema(&mut self, columns: usize) -> Arc<Schema> {
        Arc::new(Schema::new(self.fields(columns, 3)))
    }

    pub(crate) fn batch(&mut self, schema: &Arc<Schema>, rows: usize) -> RecordBatch {
        RecordBatch::try_new(schema.clone(), self.arrays(schema.fields(), rows)).unwrap()
    }

    fn fields(&mut self, count: usize, depth: usize) -> Fields {
        (0..count).map(|index| Field::new(format!("c{index}"), self.data_type(depth), true)).collect()
    }

    fn data_type(&mut self, depth: usize) -> DataType {
        use DataType::{Binary, Boolean, Date32, Float32, Float64, Int8, Int16, Int32, Int64, Utf8};
        let plain = [Boolean, Int8, Int16, Int32, Int64, Float32, Float64, Utf8, Binary, Date32];
        match self.below(if depth == 0 { 6 } else { 12 }) {
            0..4 => plain[self.below(plain.len())].clone(),
            4 => DataType::Decimal128(38, self.below(39) as i8),
            5 => {
                let unit = [TimeUnit::Microsecond, TimeUnit::Nanosecond][self.below(2)];
                DataType::Timestamp(unit, (self.below(2) == 0).then(|| "UTC".into()))
            }
            6 | 7 => DataType::new_list(self.data_type(depth - 1), true),
            8 | 9 => {
                let count = 1 + self.below(3);
                DataType::Struct(self.fields(count, depth - 1))
            }
            _ => {
                let key = Field::new("key", self.data_type(0), false);
                let value = Field::new("value", self.data_type(depth - 1), true);
                DataType::Map(Arc::new(Field::new_struct("entries", vec![key, value], false)), false)
            }
        }
    }

    fn arrays(&mut self, fields: &Fields, rows: usize) -> Vec<ArrayRef> {
        fields.iter().map(|field| self.array(field, rows)).collect()
    }

    fn array(&mut self, field: &Field, wanted: usize) -> ArrayRef {
        let skipped = self.below(10);
        let rows = skipped + wanted + self.below(3);
        let null_percent = [0, 0, 10, 50, 100][self.below(5)];
        let nulls = (field.is_nullable() && null_percent > 0)
            .then(|| (0..rows).map(|_| self.below(100) >= null_percent).collect::<NullBuffer>());
        let array: ArrayRef = match field.data_type() {
            DataType::Struct(fields) => {
                Arc::new(StructArray::new(fields.clone(), self.arrays(fields, rows), nulls))
            }
            DataType::List(item) => {
                let (offsets, count) = self.offsets(rows);
                Arc::new(ListArray::new(item.clone(), offsets, self.array(item, count), nulls))
            }
            DataType::Map(entries, _) => {
                let (offsets, count) = self.offsets(rows);
                let pairs = StructArray::from(self.array(entries, count).to_data());
                Arc::new(MapArray::new(entries.clone(), offsets, pairs, nulls, false))
            }
            leaf => self.leaves(leaf, rows, nulls),
        };
        array.slice(skipped, wanted)
    }

    fn offsets(&mut self, rows: usize) -> (OffsetBuffer<i32>, usize) {
        let lengths: Vec<_> = (0..rows).map(|_| self.below(4)).collect();
        (OffsetBuffer::from_lengths(lengths.iter().copied()), lengths.iter().sum())
    }

    fn leaves(&mut self, data_type: &DataType, rows: usize, nulls: Option<NullBuffer>) -> ArrayRef {
        let integers = self.integers(rows).into_iter();
        match data_type {
            DataType::Boolean => Arc::new(BooleanArray::new(integers.map(|n| n > 0).collect(), nulls)),
            DataType::Float32 => {
                Arc::new(Float32Array::new(integers.map(|n| f32::from_bits(n as u32)).collect(), nulls))
            }
            DataType::Float64 => {
                Arc::new(Float64Array::new(integers.map(|n| f64::from_bits(n as u64)).collect(), nulls))
            }
            DataType::Decimal128(..) => {
                let digits = integers.map(|n| i128::from(n) * i128::from(n.unsigned_abs())).collect();
                Arc::new(Decimal128Array::new(digits, nulls).with_data_type(data_type.clone()))
            }
            DataType::Utf8 | DataType::Binary => {
                let strings = StringArray::from_iter_values(integers.map(|n| "é語x".repeat(n as usize % 4)));
                let (offsets, bytes, _) = strings.into_parts();
                cast(&StringArray::new(offsets, bytes, nulls), data_type).unwrap()
            }
            DataType::Timestamp(..) => {
                let data = Int64Array::new(integers.collect(), nulls).into_data().into_builder();
                arrow::array::make_array(data.data_type(data_type.clone()).build().unwrap())
            }
            _ => {
                let spare_bits = 64 - 8 * data_type.primitive_width().unwrap();
                let narrowed = integers.map(|n| n << spare_bits >> spare_bits).collect();
                cast(&Int64Array::new(narrowed, nulls), data_type).unwrap()
            }
        }
    }

    /// Extremes, noise of every width, and runs on either side of each limit of the encoding.
    fn integers(&mut self, count: usize) -> Vec<i64> {
        let mut values = Vec::new();
        while values.len() < count {
            let first = [i64::MIN, i64::MAX, 0, self.next() as i64, self.next() as i64 >> self.below(64)]
                [self.below(5)];
            let step = [0, 0, 1, -1, 127, 128, -128, -129, 1_000_000][self.below(9)];
            let length = [1, 1, 1, 1, 2, 3, 4, 131][self.below(8)];
            values.extend((0..length).map(|index| first.wrapping_add(step * index)));
        }
        values.truncate(count);
        values
    }
}
