//! The primitives of Avro's binary encoding.

use skein_error::{Error, Result};

use crate::malformed;

/// What is left to read.
pub(crate) struct Input<'a>(pub(crate) &'a [u8]);

impl<'a> Input<'a> {
    pub(crate) fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(cut_short)
    }

    pub(crate) fn long(&mut self) -> Result<i64> {
        let mut zigzag = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = *self.0.split_off_first().ok_or_else(cut_short)?;
            zigzag |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed());
            }
        }
        Err(malformed("an integer has more than 64 bits"))
    }

    pub(crate) fn length(&mut self) -> Result<usize> {
        self.long()?.try_into().map_err(|_| malformed("a length is negative"))
    }

    pub(crate) fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.length()?;
        self.take(length)
    }

    /// How many items of an array or a map come next, or `None` at its end.
    pub(crate) fn items(&mut self) -> Result<Option<u64>> {
        let count = self.long()?;
        if count < 0 {
            let _bytes = self.long()?;
        }
        Ok((count != 0).then_some(count.unsigned_abs()))
    }
}

#[cold]
fn cut_short() -> Error {
    malformed("it is cut short")
}
