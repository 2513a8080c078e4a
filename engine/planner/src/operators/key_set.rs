//! The values of one key of a join, in a form that is quick to ask. It may admit others too.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{cast, max, min};
use arrow::datatypes::{DataType, Date32Type, Int32Type, Int64Type};
use datafusion::common::hash_utils::{RandomState, with_hashes};
use datafusion::error::Result;
use datafusion::execution::memory_pool::MemoryReservation;

/// A bitmap may be this long for few keys, or this much longer than there are keys.
const SHORT_BITMAP: u64 = 1 << 24;
const BITS_PER_KEY_IN_BITMAP: u64 = 256;
/// With three bits set for each, about 1 in 100 others passes.
const BITS_PER_KEY_IN_BLOOM: usize = 16;
const HASHER: RandomState = RandomState::with_seed(0);

#[derive(Debug)]
pub(super) enum KeySet {
    /// One bit for each integer from `least` on.
    Bitmap { least: i64, words: Vec<u64> },
    /// A Bloom filter in which all the bits of a value are in one word.
    Bloom { words: Vec<u64> },
}

impl KeySet {
    /// Fails if there is no memory for it.
    pub(super) fn of(keys: &[ArrayRef], memory: &MemoryReservation) -> Result<Self> {
        let zeros = |words: usize| memory.try_grow(words * size_of::<u64>()).map(|()| vec![0_u64; words]);
        let count: usize = keys.iter().map(|keys| keys.len()).sum();
        let longest = SHORT_BITMAP.max(count as u64 * BITS_PER_KEY_IN_BITMAP);
        if let Some((least, greatest)) =
            bounds(keys).filter(|(least, greatest)| greatest.abs_diff(*least) < longest)
        {
            let mut words = zeros(greatest.abs_diff(least) as usize / 64 + 1)?;
            for keys in keys {
                for key in cast(keys, &DataType::Int64)?.as_primitive::<Int64Type>().iter().flatten() {
                    let bit = key.abs_diff(least);
                    words[bit as usize / 64] |= 1 << (bit % 64);
                }
            }
            return Ok(Self::Bitmap { least, words });
        }
        let mut words = zeros((count * BITS_PER_KEY_IN_BLOOM / 64).next_power_of_two())?;
        for keys in keys {
            with_hashes([keys], &HASHER, |hashes| {
                for hash in hashes {
                    let (word, bits) = place(*hash, words.len());
                    words[word] |= bits;
                }
                Ok(())
            })?;
        }
        Ok(Self::Bloom { words })
    }

    /// `values` are of the keys' type. What it says of a NULL means nothing.
    pub(super) fn may_hold(&self, values: &ArrayRef) -> Result<BooleanBuffer> {
        match self {
            Self::Bitmap { least, words } => Ok(match values.data_type() {
                DataType::Int32 => in_bitmap(values.as_primitive::<Int32Type>().values(), *least, words),
                DataType::Date32 => in_bitmap(values.as_primitive::<Date32Type>().values(), *least, words),
                _ => in_bitmap(
                    cast(values, &DataType::Int64)?.as_primitive::<Int64Type>().values(),
                    *least,
                    words,
                ),
            }),
            Self::Bloom { words } => with_hashes([values], &HASHER, |hashes| {
                Ok(test_each(hashes, |hash| {
                    let (word, bits) = place(hash, words.len());
                    words[word] & bits == bits
                }))
            }),
        }
    }
}

/// `None` unless they are integers, and not all NULL.
fn bounds(keys: &[ArrayRef]) -> Option<(i64, i64)> {
    let is_whole =
        |keys: &&ArrayRef| keys.data_type().is_signed_integer() || *keys.data_type() == DataType::Date32;
    let each = keys.iter().filter(is_whole).filter_map(|keys| {
        let keys = cast(keys, &DataType::Int64).ok()?;
        min(keys.as_primitive::<Int64Type>()).zip(max(keys.as_primitive::<Int64Type>()))
    });
    each.reduce(|one, other| (one.0.min(other.0), one.1.max(other.1)))
}

fn in_bitmap<T: Copy + Into<i64>>(values: &[T], least: i64, words: &[u64]) -> BooleanBuffer {
    test_each(values, |value| {
        let bit = value.into().wrapping_sub(least).cast_unsigned();
        // Past the end the last word is read in vain, which costs less than a branch.
        let word = (bit / 64).min(words.len() as u64 - 1);
        (words[word as usize] >> (bit % 64) & 1 == 1) & (word == bit / 64)
    })
}

fn test_each<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> BooleanBuffer {
    let word =
        |values: &[T]| values.iter().rev().fold(0_u64, |word, value| word << 1 | u64::from(test(*value)));
    BooleanBuffer::new(Vec::from_iter(values.chunks(64).map(word)).into(), 0, values.len())
}

/// `words` is a power of two.
fn place(hash: u64, words: usize) -> (usize, u64) {
    ((hash >> 18) as usize & (words - 1), 1 << (hash & 63) | 1 << (hash >> 6 & 63) | 1 << (hash >> 12 & 63))
}
