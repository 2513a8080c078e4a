//! A few bytes of text can stand for a wide row of NULLs, so a chunk's size does not bound its arrays'.

use std::cell::Cell;
use std::rc::Rc;

use crate::fault::{Fault, Parsed};

const MAX_NULLS: usize = 64_000_000;

/// How many NULLs the columns of one chunk have been given between them.
#[derive(Clone, Default)]
pub(crate) struct Padding(Rc<Cell<usize>>);

impl Padding {
    #[inline]
    pub(super) fn add(&self, nulls: usize) -> Parsed {
        self.0.set(self.0.get() + nulls);
        if self.0.get() > MAX_NULLS { Err(too_many()) } else { Ok(()) }
    }
}

#[cold]
fn too_many() -> Fault {
    Fault::new(format!("One stretch of the file stands for more than {MAX_NULLS} NULLs."))
        .with_hint("Choose fewer columns or fields with option columns.")
}
