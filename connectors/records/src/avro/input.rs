//! The primitives of the binary encoding.

use crate::columns::ItemBudget;
use crate::fault::{Decoded, Fault};
use crate::varint;

/// An item takes at least a byte, unless it is null or empty. So a record may have as many items
/// as it has bytes, and this many more.
const SPARE_ITEMS: usize = 1024;

/// What is left of one record.
pub(super) struct Input<'a> {
    rest: &'a [u8],
    items_allowed: usize,
    budget: ItemBudget,
}

/// The header of a run of the items of an array or a map.
pub(super) struct Block {
    pub(super) count: usize,
    /// How much of the record will be left after the block, if the writer said.
    rest_after: Option<usize>,
}

impl<'a> Input<'a> {
    #[inline]
    pub(super) fn new(record: &'a [u8]) -> Self {
        Self { rest: record, items_allowed: record.len() + SPARE_ITEMS, budget: ItemBudget::default() }
    }

    /// Reads bytes that stand in for a part of this record, on its budget.
    pub(super) fn stand_in(&mut self, bytes: &[u8], read: impl FnOnce(&mut Input) -> Decoded) -> Decoded {
        let mut input = Input { budget: self.budget, ..Input::new(bytes) };
        read(&mut input).map(|()| self.budget = input.budget)
    }

    #[inline]
    pub(super) fn end(self) -> Decoded {
        if self.rest.is_empty() { Ok(()) } else { Err(Fault::new("bytes left over after the value")) }
    }

    #[inline]
    pub(super) fn boolean(&mut self) -> Decoded<bool> {
        match self.array()? {
            [byte @ (0 | 1)] => Ok(byte == 1),
            _ => Err(Fault::new("invalid boolean")),
        }
    }

    #[inline]
    pub(super) fn int(&mut self) -> Decoded<i32> {
        self.long()?.try_into().map_err(|_| Fault::new("int out of range"))
    }

    #[inline]
    pub(super) fn long(&mut self) -> Decoded<i64> {
        let zigzag = match self.rest {
            [byte @ ..0x80, rest @ ..] => {
                self.rest = rest;
                u64::from(*byte)
            }
            _ => varint::take(&mut self.rest)?,
        };
        Ok((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
    }

    /// Reads an enum's or a union's index, and picks by it.
    #[inline]
    pub(super) fn choose<'t, T>(&mut self, choices: &'t [T], unknown: &'static str) -> Decoded<&'t T> {
        let index = usize::try_from(self.long()?).ok();
        index.and_then(|index| choices.get(index)).ok_or_else(|| Fault::new(unknown))
    }

    #[inline]
    pub(super) fn array<const N: usize>(&mut self) -> Decoded<[u8; N]> {
        let (array, rest) = self.rest.split_first_chunk().ok_or_else(Fault::cut_short)?;
        self.rest = rest;
        Ok(*array)
    }

    #[inline]
    pub(super) fn take(&mut self, length: usize) -> Decoded<&'a [u8]> {
        self.rest.split_off(..length).ok_or_else(Fault::cut_short)
    }

    #[inline]
    pub(super) fn bytes(&mut self) -> Decoded<&'a [u8]> {
        let length = self.length()?;
        self.take(length)
    }

    #[inline]
    fn length(&mut self) -> Decoded<usize> {
        self.long()?.try_into().map_err(|_| Fault::new("negative length"))
    }

    /// Starts the next block of items that each take `footprint` bytes, or ends the collection.
    #[inline]
    pub(super) fn block(&mut self, footprint: usize) -> Decoded<Option<Block>> {
        let header = self.long()?;
        if header == 0 {
            return Ok(None);
        }
        let mut rest_after = None;
        if header < 0 {
            let length = self.length()?;
            rest_after = Some(self.rest.len().checked_sub(length).ok_or_else(Fault::cut_short)?);
        }
        let count = usize::try_from(header.unsigned_abs()).unwrap_or(usize::MAX);
        self.items_allowed = (self.items_allowed.checked_sub(count))
            .ok_or_else(|| Fault::new("more items than the record has room for"))?;
        self.budget.spend(count.saturating_mul(footprint))?;
        Ok(Some(Block { count, rest_after }))
    }

    #[inline]
    pub(super) fn end_block(&self, block: Block) -> Decoded {
        match block.rest_after {
            Some(rest) if rest != self.rest.len() => Err(Fault::new("block of the wrong length")),
            _ => Ok(()),
        }
    }
}
