//! The rows of a file that no longer count.

mod keys;
mod positions;
mod vector;

use std::ops::Range;

use parquet::arrow::arrow_reader::{RowSelection, RowSelector};
use roaring::RoaringTreemap;
use skein_api::cache::Cached;
use skein_api::{Error, Result};

pub use self::keys::{DeletedKeys, KeyFile};
pub use self::positions::{PositionDeletes, read_position_deletes};
pub use self::vector::read_deletion_vector;

/// By position in the file, from 0.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeletedRows(RoaringTreemap);

impl DeletedRows {
    /// Returns whether the row was there until now.
    pub fn insert(&mut self, position: u64) -> bool {
        self.0.insert(position)
    }

    pub fn add_all(&mut self, others: &Self) {
        self.0 |= &others.0;
    }

    pub fn contains(&self, position: u64) -> bool {
        self.0.contains(position)
    }

    pub fn count(&self) -> u64 {
        self.0.len()
    }

    /// Of a file with this many rows. A position past its end deletes nothing.
    pub(crate) fn count_within(&self, rows: u64) -> u64 {
        rows.checked_sub(1).map_or(0, |last| self.0.rank(last))
    }

    /// Roaring's portable format, or no bytes for no rows. Kept in data directories.
    pub fn encode(&self) -> Result<Vec<u8>> {
        let (mut bytes, mut positions) = (Vec::new(), self.0.clone());
        if !positions.is_empty() {
            positions.optimize();
            positions.serialize_into(&mut bytes).map_err(damaged)?;
        }
        Ok(bytes)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        if bytes.is_empty() {
            return Ok(Self::default());
        }
        RoaringTreemap::deserialize_from(bytes).map(Self).map_err(damaged)
    }

    /// What is left of some rows, or `None` if they all are.
    pub(crate) fn survivors(&self, rows: Range<u64>) -> Option<RowSelection> {
        let mut positions = self.0.iter();
        positions.advance_to(rows.start);
        let (mut selectors, mut next) = (Vec::<RowSelector>::new(), rows.start);
        for position in positions.take_while(|position| *position < rows.end) {
            match selectors.last_mut() {
                Some(skipped) if position == next => skipped.row_count += 1,
                _ => {
                    selectors.extend([RowSelector::select((position - next) as usize), RowSelector::skip(1)])
                }
            }
            next = position + 1;
        }
        if selectors.is_empty() {
            return None;
        }
        selectors.push(RowSelector::select((rows.end - next) as usize));
        Some(selectors.into())
    }
}

impl From<RoaringTreemap> for DeletedRows {
    fn from(positions: RoaringTreemap) -> Self {
        Self(positions)
    }
}

impl FromIterator<u64> for DeletedRows {
    fn from_iter<I: IntoIterator<Item = u64>>(positions: I) -> Self {
        Self(positions.into_iter().collect())
    }
}

impl Cached for DeletedRows {
    fn bytes(&self) -> usize {
        size_of::<Self>() + self.0.serialized_size()
    }
}

fn damaged(cause: std::io::Error) -> Error {
    Error::internal("the list of a file's deleted rows is damaged").with_detail(cause)
}
