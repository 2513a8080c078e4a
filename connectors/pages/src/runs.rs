//! Parquet's hybrid of run lengths and bit packing, indexed so that any number can be read alone.

use std::ops::Range;

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;
use bytes::Bytes;
use skein_error::{Error, Result};

use crate::cut_short;
use crate::positions::Positions;

/// With more than one in this many wanted, unpacking them all is quicker than finding each.
const SCATTERED: usize = 4;
/// Holds eight numbers of any width, and lets the last be read as part of a word.
const WINDOW: usize = 40;

pub(crate) struct Runs {
    bytes: Bytes,
    width: usize,
    runs: Vec<Run>,
}

struct Run {
    positions: Range<usize>,
    numbers: Numbers,
}

#[derive(Clone, Copy)]
enum Numbers {
    Repeated(u32),
    PackedAt(usize),
}

impl Runs {
    /// The first `count` numbers of `width` bits.
    pub(crate) fn new(bytes: Bytes, width: u8, count: usize) -> Result<Self> {
        let width = usize::from(width);
        if width > 32 {
            return Err(Error::bad_data(format!("a page has codes of {width} bits")));
        }
        let (mut runs, mut at, mut start) = (Vec::new(), 0, 0);
        while start < count {
            let header = varint(&bytes, &mut at).ok_or_else(cut_short)?;
            let (is_packed, length) = (header & 1 == 1, header >> 1);
            let (numbers, size, length) = if is_packed {
                // The padding of the last run may be left out.
                let length = length.saturating_mul(8).min(count - start);
                (Numbers::PackedAt(at), (length * width).div_ceil(8), length)
            } else {
                let number = word_at(&bytes, at) & mask(width.next_multiple_of(8));
                (Numbers::Repeated(number as u32), width.div_ceil(8), length.min(count - start))
            };
            at += size;
            if at > bytes.len() {
                return Err(cut_short());
            }
            if length > 0 {
                runs.push(Run { positions: start..start + length, numbers });
            }
            start += length;
        }
        Ok(Self { bytes, width, runs })
    }

    /// Bits with no header, which is how plain booleans are stored.
    pub(crate) fn of_bare_bits(bytes: Bytes, count: usize) -> Result<Self> {
        if count.div_ceil(8) > bytes.len() {
            return Err(cut_short());
        }
        Ok(Self { bytes, width: 1, runs: vec![Run { positions: 0..count, numbers: Numbers::PackedAt(0) }] })
    }

    /// These two are for numbers of one bit.
    pub(crate) fn are_all_set(&self) -> bool {
        self.runs.iter().all(|run| matches!(run.numbers, Numbers::Repeated(1)))
    }

    pub(crate) fn bits(&self) -> BooleanBuffer {
        let mut bits = BooleanBufferBuilder::new(self.runs.last().map_or(0, |run| run.positions.end));
        for Run { positions, numbers } in &self.runs {
            match *numbers {
                Numbers::Repeated(bit) => bits.append_n(positions.len(), bit == 1),
                Numbers::PackedAt(at) => bits.append_packed_range(0..positions.len(), &self.bytes[at..]),
            }
        }
        bits.finish()
    }

    pub(crate) fn append(&self, wanted: &Positions, numbers: &mut Vec<u32>) {
        let list = match wanted {
            Positions::Span(span) => return self.append_span(span.clone(), numbers),
            Positions::List(list) => list,
        };
        let (Some(&first), Some(&last)) = (list.first(), list.last()) else { return };
        let span = first as usize..last as usize + 1;
        if list.len() * SCATTERED > span.len() {
            let mut all = Vec::with_capacity(span.len());
            self.append_span(span, &mut all);
            return numbers.extend(list.iter().map(|position| all[(position - first) as usize]));
        }
        let mut rest = list.as_slice();
        for run in self.within(span) {
            let count = rest.iter().take_while(|position| (**position as usize) < run.positions.end).count();
            let (here, later) = rest.split_at(count);
            rest = later;
            match run.numbers {
                Numbers::Repeated(number) => numbers.extend(here.iter().map(|_| number)),
                Numbers::PackedAt(at) => numbers.extend(
                    here.iter().map(|position| self.packed(at, *position as usize - run.positions.start)),
                ),
            }
        }
    }

    fn append_span(&self, span: Range<usize>, numbers: &mut Vec<u32>) {
        for Run { positions, numbers: of_run } in self.within(span.clone()) {
            let start = span.start.saturating_sub(positions.start);
            let end = span.end.min(positions.end) - positions.start;
            match *of_run {
                Numbers::Repeated(number) => numbers.resize(numbers.len() + end - start, number),
                Numbers::PackedAt(at) => {
                    let eights = start.div_ceil(8)..(end / 8).max(start.div_ceil(8));
                    numbers.extend((start..end.min(eights.start * 8)).map(|index| self.packed(at, index)));
                    if !eights.is_empty() {
                        let bytes = &self.bytes[at + eights.start * self.width..];
                        UNPACK[self.width](bytes, eights.len(), numbers);
                    }
                    numbers.extend((eights.end * 8..end).map(|index| self.packed(at, index)));
                }
            }
        }
    }

    fn within(&self, span: Range<usize>) -> impl Iterator<Item = &Run> {
        let first = self.runs.partition_point(|run| run.positions.end <= span.start);
        self.runs[first..].iter().take_while(move |run| run.positions.start < span.end)
    }

    fn packed(&self, at: usize, index: usize) -> u32 {
        let bit = index * self.width;
        (word_at(&self.bytes, at + bit / 8) >> (bit % 8) & mask(self.width)) as u32
    }
}

type Unpack = fn(&[u8], usize, &mut Vec<u32>);

macro_rules! for_widths {
    ($($width:literal)*) => { [$(unpack::<$width>),*] };
}

static UNPACK: [Unpack; 33] =
    for_widths!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);

/// Eight numbers take `WIDTH` bytes, so every shift is a constant.
fn unpack<const WIDTH: usize>(bytes: &[u8], eights: usize, numbers: &mut Vec<u32>) {
    let start = numbers.len();
    numbers.resize(start + eights * 8, 0);
    for (index, eight) in numbers[start..].as_chunks_mut::<8>().0.iter_mut().enumerate() {
        let window: [u8; WINDOW] = padded(bytes, index * WIDTH);
        for (index, number) in eight.iter_mut().enumerate() {
            let bit = index * WIDTH;
            *number = (word_at(&window, bit / 8) >> (bit % 8) & mask(WIDTH)) as u32;
        }
    }
}

#[inline]
fn word_at(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(padded(bytes, at))
}

/// With zeros for what is past the end.
#[inline]
fn padded<const SIZE: usize>(bytes: &[u8], at: usize) -> [u8; SIZE] {
    let rest = bytes.get(at..).unwrap_or_default();
    rest.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; SIZE];
        padded[..rest.len()].copy_from_slice(rest);
        padded
    })
}

const fn mask(width: usize) -> u64 {
    (1 << width) - 1
}

fn varint(bytes: &[u8], at: &mut usize) -> Option<usize> {
    let mut number = 0;
    for shift in (0..usize::BITS).step_by(7) {
        let byte = *bytes.get(*at)?;
        *at += 1;
        number |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}
