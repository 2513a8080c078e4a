//! Numbers the groups of keys that fit in 128 bits together: integers, times, and text that is short
//! or has few values.

use std::mem;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::compute::{concat, take_arrays};
use arrow::datatypes::{ArrowNativeType, DataType};
use datafusion::common::HashMap;
use datafusion::error::Result;

use super::text_codes::TextCodes;

/// A view holds text up to this long itself, and pads it with zeros.
const LONGEST_INLINE: u32 = 12;
/// In the place of a length, it says that a code follows.
const CODED: u128 = 0xff;

pub(super) struct PackedGroups {
    /// The first bit and the number of bits of each key.
    slots: Vec<(u32, u32)>,
    /// Whether the bits after the last slot have room to say which keys are NULL.
    first_null_bit: Option<u32>,
    numbers: HashMap<u128, u32>,
    /// The keys of each group's first row: for each batch that brought any, an array of each key.
    firsts: Vec<Vec<ArrayRef>>,
    bytes_of_firsts: usize,
    packed: Vec<u128>,
    /// For each key, of the text that is too long for its slot.
    codes: Vec<TextCodes>,
}

impl PackedGroups {
    /// `None` if keys of these types never fit.
    pub(super) fn new(types: &[DataType]) -> Option<Self> {
        let bits = |of: &DataType| match of {
            DataType::Utf8View => Some(None),
            DataType::Interval(_) => None,
            _ if of.is_integer() || of.is_temporal() => Some(Some(of.primitive_width()? as u32 * 8)),
            _ => None,
        };
        let widths: Vec<Option<u32>> = types.iter().map(bits).collect::<Option<_>>()?;
        let (count, texts) =
            (widths.len() as u32, widths.iter().filter(|width| width.is_none()).count() as u32);
        let spare = u128::BITS.checked_sub(widths.iter().flatten().sum())?;
        // One byte of a text's slot is for its length.
        let text_bytes = (spare.saturating_sub(count) / texts.max(1) / 8).min(LONGEST_INLINE + 1);
        if texts > 0 && text_bytes < 2 {
            return None;
        }
        let (mut slots, mut end) = (Vec::new(), 0);
        for bits in widths.into_iter().map(|width| width.unwrap_or(text_bytes * 8)) {
            slots.push((end, bits));
            end += bits;
        }
        let first_null_bit = (end + count <= u128::BITS).then_some(end);
        let codes = slots.iter().map(|_| TextCodes::default()).collect();
        Some(Self {
            slots,
            codes,
            first_null_bit,
            numbers: HashMap::new(),
            firsts: Vec::new(),
            bytes_of_firsts: 0,
            packed: Vec::new(),
        })
    }

    pub(super) fn len(&self) -> usize {
        self.numbers.len()
    }

    pub(super) fn bytes(&self) -> usize {
        let codes: usize = self.codes.iter().map(TextCodes::bytes).sum();
        self.numbers.capacity() * size_of::<(u128, u32)>() + self.bytes_of_firsts + codes
    }

    /// Puts each row's group in `groups`. Returns false, and changes no group, if a key does not fit.
    pub(super) fn intern(&mut self, keys: &[ArrayRef], groups: &mut Vec<usize>) -> Result<bool> {
        self.packed.clear();
        self.packed.resize(keys.first().map_or(0, |key| key.len()), 0);
        if !keys.iter().enumerate().all(|(position, key)| self.pack(position, key)) {
            return Ok(false);
        }
        let mut firsts = Vec::new();
        groups.clear();
        groups.extend(self.packed.iter().enumerate().map(|(row, key)| {
            let next = self.numbers.len() as u32;
            *self.numbers.entry(*key).or_insert_with(|| {
                firsts.push(row as u32);
                next
            }) as usize
        }));
        if !firsts.is_empty() {
            let firsts = take_arrays(keys, &UInt32Array::from(firsts), None)?;
            // Or a view would keep the text of all its batch.
            let alone =
                |key: ArrayRef| key.as_string_view_opt().map(|text| Arc::new(text.gc()) as _).unwrap_or(key);
            let firsts: Vec<ArrayRef> = firsts.into_iter().map(alone).collect();
            self.bytes_of_firsts += firsts.iter().map(|key| key.get_array_memory_size()).sum::<usize>();
            self.firsts.push(firsts);
        }
        Ok(true)
    }

    /// The keys of the groups, which are then forgotten.
    pub(super) fn take_keys(&mut self) -> Result<Vec<ArrayRef>> {
        let firsts = mem::take(&mut self.firsts);
        self.numbers.clear();
        self.bytes_of_firsts = 0;
        let key =
            |position: usize| Ok(concat(&Vec::from_iter(firsts.iter().map(|keys| keys[position].as_ref())))?);
        (0..self.slots.len()).map(key).collect()
    }

    /// Gives back the room that was kept for the next groups. There must be none now.
    pub(super) fn shrink(&mut self) {
        self.numbers.shrink_to_fit();
        self.codes.fill_with(TextCodes::default);
    }

    fn pack(&mut self, position: usize, key: &ArrayRef) -> bool {
        let (start, bits) = self.slots[position];
        let slot = u128::MAX >> (u128::BITS - bits);
        if let Some(text) = key.as_string_view_opt() {
            let short = |view: u128| (view >> 32 << 8 | view & 0xff) & slot;
            let is_short = |view: &u128| (*view as u32) < bits / 8;
            if text.views().iter().fold(true, |so_far, view| so_far & is_short(view)) {
                self.put(text.views(), start, short);
            } else {
                let mut codes = self.codes[position].of(text);
                for (row, (packed, view)) in self.packed.iter_mut().zip(text.views()).enumerate() {
                    let own = if is_short(view) || text.is_null(row) {
                        short(*view)
                    } else {
                        let coded = codes(row).map(|code| u128::from(code) << 8 | CODED);
                        let Some(coded) = coded.filter(|coded| *coded <= slot) else { return false };
                        coded
                    };
                    *packed |= own << start;
                }
            }
        } else {
            let data = key.to_data();
            match bits {
                8 => self.put(data.buffer::<u8>(0), start, u128::from),
                16 => self.put(data.buffer::<u16>(0), start, u128::from),
                32 => self.put(data.buffer::<u32>(0), start, u128::from),
                _ => self.put(data.buffer::<u64>(0), start, u128::from),
            }
        }
        let Some(nulls) = key.nulls().filter(|nulls| nulls.null_count() > 0) else { return true };
        let Some(null_bit) = self.first_null_bit.map(|first| first + position as u32) else { return false };
        for row in (!nulls.inner()).set_indices() {
            self.packed[row] = self.packed[row] & !(slot << start) | 1 << null_bit;
        }
        true
    }

    fn put<T: ArrowNativeType>(&mut self, values: &[T], start: u32, bits: impl Fn(T) -> u128) {
        self.packed.iter_mut().zip(values).for_each(|(packed, value)| *packed |= bits(*value) << start);
    }
}
