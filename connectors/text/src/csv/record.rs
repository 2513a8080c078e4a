//! One record, and what its shape says about it.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashMap;

pub(super) struct Cell<'a> {
    pub(super) text: Cow<'a, str>,
    pub(super) is_quoted: bool,
    /// In the chunk.
    pub(super) offset: usize,
}

impl Cell<'_> {
    pub(super) fn is_filled(&self) -> bool {
        !self.text.trim().is_empty()
    }

    /// Spaces around the NULL text count only in a column that keeps its spaces.
    #[inline]
    pub(super) fn is_null(&self, null: &str, is_text: bool) -> bool {
        !self.is_quoted && (self.text == null || !is_text && !null.is_empty() && self.text.trim() == null)
    }
}

/// It has at least one cell.
#[derive(Default)]
pub(super) struct Record<'a> {
    pub(super) cells: Vec<Cell<'a>>,
    /// Where the next record begins.
    pub(super) end: usize,
}

impl Record<'_> {
    pub(super) fn start(&self) -> usize {
        self.cells.first().map_or(self.end, |cell| cell.offset)
    }

    pub(super) fn len(&self) -> usize {
        self.cells.len()
    }

    pub(super) fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| cell.is_filled()).count()
    }

    /// How many cells there are without the empty ones at the end.
    pub(super) fn extent(&self) -> usize {
        self.cells.iter().rposition(Cell::is_filled).map_or(0, |last| last + 1)
    }

    /// Whether it has `width` cells, but for empty ones at the end.
    pub(super) fn fits(&self, width: usize) -> bool {
        (self.extent()..=self.len()).contains(&width)
    }

    /// A line of nothing, or of spaces.
    pub(super) fn is_blank(&self) -> bool {
        matches!(self.cells.as_slice(), [only] if !only.is_quoted && !only.is_filled())
    }

    pub(super) fn has_only_delimiters(&self) -> bool {
        self.cells.iter().all(|cell| !cell.is_quoted && cell.text.is_empty())
    }

    pub(super) fn is_comment(&self) -> bool {
        self.cells.first().is_some_and(|cell| !cell.is_quoted && cell.text.starts_with('#'))
    }
}

/// The commonest number of cells. A tie goes to the earliest that is more than one.
pub(super) fn usual_length(records: &[Record]) -> Option<usize> {
    let mut tally: HashMap<usize, (usize, usize)> = HashMap::new();
    for (index, record) in table_rows(records).enumerate() {
        tally.entry(record.len()).or_insert((0, index)).0 += 1;
    }
    let best = tally.into_iter().max_by_key(|&(length, (count, first))| (count, length > 1, Reverse(first)));
    best.map(|(length, _)| length)
}

/// The records that tell a table's shape: not blank lines, nor comments above it.
pub(super) fn table_rows<'r, 'a>(records: &'r [Record<'a>]) -> impl Iterator<Item = &'r Record<'a>> {
    let first = records.iter().position(|record| !record.is_blank() && !record.is_comment());
    records[first.unwrap_or(0)..].iter().filter(|record| !record.is_blank())
}
