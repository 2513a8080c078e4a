//! Some of the rows or the values of a page.

use std::ops::Range;

pub(crate) enum Positions {
    Span(Range<usize>),
    /// In ascending order, unless they are codes.
    List(Vec<u32>),
}

impl Positions {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Span(span) => span.len(),
            Self::List(list) => list.len(),
        }
    }
}
