//! A batch less its deleted rows, which are never decoded.

use arrow::array::{ArrayRef, UInt32Array};
use arrow::buffer::BooleanBuffer;
use skein_api::{LazyBatch, Result};

pub(super) struct Survivors {
    batch: Box<dyn LazyBatch>,
    positions: UInt32Array,
}

impl Survivors {
    pub(super) fn of(batch: Box<dyn LazyBatch>, kept: &BooleanBuffer) -> Box<dyn LazyBatch> {
        if kept.count_set_bits() == batch.rows() {
            return batch;
        }
        Box::new(Self { batch, positions: UInt32Array::from_iter_values(kept.set_indices_u32()) })
    }
}

impl LazyBatch for Survivors {
    fn rows(&self) -> usize {
        self.positions.len()
    }

    fn decode(&self, column: usize, picked: Option<&UInt32Array>) -> Result<ArrayRef> {
        let picked = picked.map(|picked| picked.unary(|row| self.positions.value(row as usize)));
        self.batch.decode(column, Some(picked.as_ref().unwrap_or(&self.positions)))
    }
}
