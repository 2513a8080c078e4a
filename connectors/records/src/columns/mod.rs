//! Where decoders put values.

mod column;
mod projection;

pub(crate) use self::column::Column;
pub(crate) use self::projection::{Slots, check_projection, wanted_item};
use crate::fault::{Decoded, Fault};
use crate::value::{Put, Value};

/// How deep lists and structs may nest in a row. Arrow's IPC readers stop at about twice this.
pub(crate) const MAX_DEPTH: usize = 32;

/// How deep a JSON value may nest, if it is skipped, kept as text or written from a binary message.
pub(crate) const MAX_JSON_NESTING: usize = 128;

#[cold]
pub(crate) fn too_deep() -> Fault {
    Fault::new(format!("JSON nested more than {MAX_JSON_NESTING} deep"))
}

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
/// The caller puts values of the column's type. A wrong one is found when the batch is built.
pub(crate) trait Sink: Put {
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

/// Evaluates `$body` with `$sink` as the column in `$slot` of `$parent`, or as [`Discard`].
macro_rules! with_field {
    ($parent:expr, $slot:expr, |$sink:ident| $body:expr) => {
        match $parent.field($slot) {
            Some($sink) => $body,
            None => {
                let $sink = &mut $crate::columns::Discard;
                $body
            }
        }
    };
}
pub(crate) use with_field;

pub(crate) struct Discard;

impl Put for Discard {
    #[inline(always)]
    fn put(&mut self, _: Value) -> Decoded {
        Ok(())
    }
}

impl Sink for Discard {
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
