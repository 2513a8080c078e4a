//! The rows of a page that have a value. A NULL takes no room among the values.

use arrow::array::NullBufferBuilder;
use arrow::buffer::{BooleanBuffer, NullBuffer};

use crate::positions::Positions;

pub(crate) struct Validity {
    rows: NullBuffer,
    /// Each 64 rows, with the number of values before them. The last is never full.
    words: Vec<(u64, u32)>,
}

impl Validity {
    pub(crate) fn new(rows: BooleanBuffer) -> Self {
        let counted = rows.bit_chunks().iter_padded().scan(0, |before: &mut u32, word| {
            Some((word, std::mem::replace(before, *before + word.count_ones())))
        });
        Self { words: counted.collect(), rows: NullBuffer::new(rows) }
    }

    pub(crate) fn values(&self) -> usize {
        self.rows.len() - self.rows.null_count()
    }

    /// The positions of these rows' values. Appends to `nulls` which rows have one.
    pub(crate) fn values_of(&self, rows: &Positions, nulls: &mut NullBufferBuilder) -> Positions {
        match rows {
            Positions::Span(span) => {
                nulls.append_buffer(&self.rows.slice(span.start, span.len()));
                Positions::Span(
                    self.values_before(span.start) as usize..self.values_before(span.end) as usize,
                )
            }
            Positions::List(list) => {
                let valid =
                    BooleanBuffer::collect_bool(list.len(), |at| self.rows.is_valid(list[at] as usize));
                let mut values = Vec::with_capacity(list.len());
                values.extend(valid.set_indices().map(|at| self.values_before(list[at] as usize)));
                nulls.append_buffer(&NullBuffer::new(valid));
                Positions::List(values)
            }
        }
    }

    fn values_before(&self, row: usize) -> u32 {
        let (word, before) = self.words[row / 64];
        before + (word & ((1 << (row % 64)) - 1)).count_ones()
    }
}
