//! Where decoders put values.

mod column;
mod projection;

use arrow::datatypes::ArrowNativeType;

pub(crate) use self::column::Column;
pub(crate) use self::projection::{Slots, check_projection, wanted_item};
use crate::fault::{Decoded, Fault};

/// How deep lists and structs may nest in a row. Arrow's IPC readers stop at about twice this.
pub(crate) const MAX_DEPTH: usize = 32;

/// How much the items of one record's lists may grow to. A byte or two of a message can stand for a
/// wide struct of NULLs, so the message's size is no bound.
///
/// Items are charged whether or not they are wanted.
#[derive(Clone, Copy, Default)]
pub(crate) struct ItemBudget {
    spent: usize,
}

impl ItemBudget {
    const BYTES: usize = 256 << 20;

    #[inline]
    pub(crate) fn spend(&mut self, bytes: usize) -> Decoded {
        self.spent = self.spent.saturating_add(bytes);
        if self.spent > Self::BYTES {
            return Err(Fault::new(format!("items that expand beyond {} MiB", Self::BYTES >> 20)));
        }
        Ok(())
    }
}

/// Takes the values of one column: a [`Column`] if it is wanted, and [`Discard`] if not.
///
/// A decoder is written once, over this trait. So it checks a value that it skips exactly as one
/// that it keeps, and no projection can change which records are bad.
///
/// The caller picks the method by the column's type. A wrong one is found when the batch is built.
pub(crate) trait Sink {
    fn push_null(&mut self);

    fn push_boolean(&mut self, value: bool);

    fn push<T: ArrowNativeType>(&mut self, value: T);

    /// Appends bytes, or text that the caller has found to be UTF-8.
    fn push_bytes(&mut self, value: &[u8]) -> Decoded;

    /// The field of a struct that has this slot, or the items of a list or map for slot 0.
    /// `None` if they are not wanted.
    fn field(&mut self, slot: Option<usize>) -> Option<&mut Column>;

    /// Ends a list, or a map, of the items pushed since the last.
    fn end_list(&mut self) -> Decoded;

    /// Ends a struct, each of whose fields has been given a value.
    fn end_struct(&mut self);

    /// Ends a struct, with NULL in any field that has not been given a value.
    fn end_sparse_struct(&mut self);

    /// Takes back whatever a field has been given for the struct that is not yet ended.
    fn clear_field(&mut self, slot: Option<usize>);
}

pub(crate) struct Discard;

impl Sink for Discard {
    fn push_null(&mut self) {}

    fn push_boolean(&mut self, _: bool) {}

    fn push<T: ArrowNativeType>(&mut self, _: T) {}

    fn push_bytes(&mut self, _: &[u8]) -> Decoded {
        Ok(())
    }

    fn field(&mut self, _: Option<usize>) -> Option<&mut Column> {
        None
    }

    fn end_list(&mut self) -> Decoded {
        Ok(())
    }

    fn end_struct(&mut self) {}

    fn end_sparse_struct(&mut self) {}

    fn clear_field(&mut self, _: Option<usize>) {}
}
