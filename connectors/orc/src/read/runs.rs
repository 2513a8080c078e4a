//! The run-length encodings of bytes and booleans.

use arrow::buffer::{BooleanBuffer, Buffer};
use skein_error::Result;

use super::input::Input;

pub(super) const MIN_RUN: usize = 3;

pub(super) struct ByteRuns {
    input: Input,
    /// What is left of the last run that was decoded.
    decoded: Vec<u8>,
}

impl ByteRuns {
    pub(super) fn new(input: Input) -> Self {
        Self { input, decoded: Vec::new() }
    }

    pub(super) fn take(&mut self, count: usize) -> Result<Vec<u8>> {
        while self.decoded.len() < count {
            let header = self.input.byte()?;
            if header < 0x80 {
                let value = self.input.byte()?;
                self.decoded.extend(std::iter::repeat_n(value, usize::from(header) + MIN_RUN));
            } else {
                self.input.copy(header.wrapping_neg().into(), &mut self.decoded)?;
            }
        }
        Ok(take_front(&mut self.decoded, count))
    }
}

pub(super) struct BooleanRuns {
    bytes: ByteRuns,
    last_byte: u8,
    /// How many bits of the last byte have been taken, from 1 to 8.
    taken: usize,
}

impl BooleanRuns {
    pub(super) fn new(input: Input) -> Self {
        Self { bytes: ByteRuns::new(input), last_byte: 0, taken: 8 }
    }

    pub(super) fn take(&mut self, count: usize) -> Result<BooleanBuffer> {
        let (start, end) = (self.taken, self.taken + count);
        let mut bytes = vec![self.last_byte];
        bytes.extend(self.bytes.take(end.div_ceil(8) - 1)?);
        self.last_byte = bytes[bytes.len() - 1];
        self.taken = end - 8 * (bytes.len() - 1);
        // Arrow's bits run the other way in each byte.
        bytes.iter_mut().for_each(|byte| *byte = byte.reverse_bits());
        Ok(BooleanBuffer::new(Buffer::from_vec(bytes), start, count))
    }
}

/// Moves out the first values, and copies only those that stay.
pub(super) fn take_front<T>(values: &mut Vec<T>, count: usize) -> Vec<T> {
    let rest = values.split_off(count);
    std::mem::replace(values, rest)
}
