//! One column of one row group.

use std::collections::VecDeque;
use std::ops::Range;
use std::ptr;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, NullBufferBuilder, UInt32Array, new_null_array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::take;
use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::PageReader;
use parquet::file::metadata::ColumnChunkMetaData;
use skein_error::Result;

use crate::malformed;
use crate::page::{LazyPage, Stored, Values, is_known};
use crate::positions::Positions;
use crate::runs::Runs;
use crate::sizes::are_well_formed;
use crate::values::{Decoding, Part, Plain, unknown_code};

/// Holds only the pages that are still to come.
pub struct Chunk {
    column: Arc<Column>,
    pages: VecDeque<Rows>,
}

struct Column {
    decoding: Decoding,
    dictionary: Option<LazyPage>,
}

/// Of one page.
type Rows = (Arc<LazyPage>, Range<usize>);

impl Chunk {
    /// Whether it is worth fetching for [`Chunk::new`], as far as the footer tells.
    pub fn may_be_decoded(metadata: &ColumnChunkMetaData) -> bool {
        use Encoding::{BYTE_STREAM_SPLIT, DELTA_BINARY_PACKED, DELTA_BYTE_ARRAY, DELTA_LENGTH_BYTE_ARRAY};
        let sequential = [DELTA_BINARY_PACKED, DELTA_LENGTH_BYTE_ARRAY, DELTA_BYTE_ARRAY, BYTE_STREAM_SPLIT];
        !metadata.encodings().any(|encoding| sequential.contains(&encoding))
    }

    /// Reads the pages' headers. `None` if anything in them is unusual or wrong, such as an encoding or
    /// their number of `rows`, which leaves it to a general decoder to read or to report.
    pub fn new(
        decoding: Decoding,
        metadata: &ColumnChunkMetaData,
        bytes: Bytes,
        rows: usize,
    ) -> Option<Self> {
        are_well_formed(&bytes).then_some(())?;
        let leaf = metadata.column_descr_ptr();
        let stored = |bytes, compression| Stored { bytes, leaf: Arc::clone(&leaf), compression };
        // Told of no codec, the reader gives each page's data as a slice of `bytes`, whose address
        // tells where the page ends.
        let mut headers = stored(bytes.clone(), Compression::UNCOMPRESSED).pages().ok()?;
        let (mut dictionary, mut pages, mut start) = (None, VecDeque::new(), 0);
        while let Some(header) = headers.get_next_page().ok()? {
            let end = header.buffer().as_ptr_range().end.addr().checked_sub(bytes.as_ptr().addr())?;
            let whole = bytes.slice_ref(bytes.get(start..end)?);
            let page = LazyPage::new(stored(whole, metadata.compression()));
            start = end;
            if header.is_data_page() {
                is_known(&header, &leaf, &decoding).then_some(())?;
                pages.push_back((Arc::new(page), 0..header.num_values() as usize));
            } else if dictionary.replace(page).is_some() || !pages.is_empty() {
                return None;
            }
        }
        let is_whole = pages.iter().map(|(_, rows)| rows.len()).sum::<usize>() == rows;
        is_whole.then(|| Self { column: Arc::new(Column { decoding, dictionary }), pages })
    }

    /// The next so many rows, or as many as are left. Nothing is decoded yet.
    pub fn next_slice(&mut self, mut rows: usize) -> Slice {
        let mut pages = Vec::new();
        while let Some((page, left)) = self.pages.front_mut().filter(|_| rows > 0) {
            let count = rows.min(left.len());
            pages.push((Arc::clone(page), left.start..left.start + count));
            (left.start, rows) = (left.start + count, rows - count);
            self.pages.pop_front_if(|(_, left)| left.start == left.end);
        }
        Slice { column: Arc::clone(&self.column), pages }
    }
}

/// Consecutive rows of a column.
pub struct Slice {
    column: Arc<Column>,
    pages: Vec<Rows>,
}

impl Slice {
    /// All of its rows, or those at these ascending positions in it.
    pub fn decode(&self, picked: Option<&[u32]>) -> Result<ArrayRef> {
        let decoding = &self.column.decoding;
        let wanted = self.by_page(picked);
        let rows = wanted.iter().map(|(_, rows)| rows.len()).sum();
        let (mut nulls, mut parts, mut booleans) = (NullBufferBuilder::new(rows), Vec::new(), Vec::new());
        for (page, rows) in wanted {
            let page = page.open(decoding)?;
            let values = match &page.validity {
                Some(validity) => validity.values_of(&rows, &mut nulls),
                None => {
                    nulls.append_n_non_nulls(rows.len());
                    rows
                }
            };
            match &page.values {
                _ if values.len() == 0 => {}
                Values::Plain(plain) => parts.push((plain, values)),
                Values::Coded(codes) if decoding.is_boolean() => codes.append(&values, &mut booleans),
                Values::Coded(codes) => add_codes(&mut parts, self.dictionary()?, codes, &values),
            }
        }
        let values = if !booleans.is_empty() {
            let bits = BooleanBuffer::collect_bool(booleans.len(), |at| booleans[at] != 0);
            Arc::new(BooleanArray::new(bits, None))
        } else if !parts.is_empty() {
            decoding.array(parts)?
        } else {
            return Ok(new_null_array(&decoding.data_type, rows));
        };
        match nulls.finish().filter(|nulls| nulls.null_count() > 0) {
            Some(nulls) => spread(&values, nulls),
            None => Ok(values),
        }
    }

    /// Less the pages of which no row is wanted.
    fn by_page(&self, mut picked: Option<&[u32]>) -> Vec<(&LazyPage, Positions)> {
        let mut passed = 0;
        let wanted = self.pages.iter().map(|(page, rows)| {
            let Some(rest) = &mut picked else { return (page.as_ref(), Positions::Span(rows.clone())) };
            // From a position in the slice to one in the page, which may be the lesser.
            let shift = (rows.start as u32).wrapping_sub(passed);
            passed += rows.len() as u32;
            let (here, later) = rest.split_at(rest.partition_point(|row| *row < passed));
            *rest = later;
            (page.as_ref(), Positions::List(here.iter().map(|row| row.wrapping_add(shift)).collect()))
        });
        wanted.filter(|(_, rows)| rows.len() > 0).collect()
    }

    fn dictionary(&self) -> Result<&Plain> {
        let page = self.column.dictionary.as_ref().ok_or_else(unknown_code)?;
        match &page.open(&self.column.decoding)?.values {
            Values::Plain(values) => Ok(values),
            Values::Coded(_) => Err(unknown_code()),
        }
    }
}

/// Those of one page after another make one part, so that text keeps its one dictionary.
fn add_codes<'a>(parts: &mut Vec<Part<'a>>, dictionary: &'a Plain, codes: &Runs, wanted: &Positions) {
    if !parts.last().is_some_and(|(last, _)| ptr::eq(*last, dictionary)) {
        parts.push((dictionary, Positions::List(Vec::new())));
    }
    if let Some((_, Positions::List(list))) = parts.last_mut() {
        list.reserve(wanted.len());
        codes.append(wanted, list);
    }
}

/// Puts a NULL between the values wherever there is one.
fn spread(values: &ArrayRef, nulls: NullBuffer) -> Result<ArrayRef> {
    let (mut positions, mut next) = (vec![0_u32; nulls.len()], 0..);
    for (start, end) in nulls.valid_slices() {
        positions[start..end].iter_mut().zip(&mut next).for_each(|(position, next)| *position = next);
    }
    take(values, &UInt32Array::new(positions.into(), Some(nulls)), None).map_err(malformed)
}
