//! The two run-length encodings of integers. Sums wrap, as they do in Apache's writers.

use skein_error::Result;

use super::corrupt;
use super::input::Input;
use super::runs::{MIN_RUN, take_front};

/// The widths in bits that version 2's five-bit codes stand for.
const WIDTHS: [usize; 32] = [
    1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 26, 28, 30, 32,
    40, 48, 56, 64,
];

#[derive(Clone, Copy)]
pub(super) enum Version {
    One,
    Two,
}

#[derive(Clone, Copy)]
pub(super) enum Sign {
    Signed,
    Unsigned,
}

impl Sign {
    fn decode(self, stored: u64) -> i64 {
        match self {
            Self::Signed => (stored >> 1) as i64 ^ -((stored & 1) as i64),
            Self::Unsigned => stored as i64,
        }
    }
}

pub(super) struct IntegerRuns {
    input: Input,
    version: Version,
    sign: Sign,
    /// What is left of the last run that was decoded.
    decoded: Vec<i64>,
}

impl IntegerRuns {
    pub(super) fn new(input: Input, version: Version, sign: Sign) -> Self {
        Self { input, version, sign, decoded: Vec::new() }
    }

    pub(super) fn take(&mut self, count: usize) -> Result<Vec<i64>> {
        while self.decoded.len() < count {
            let header = self.input.byte()?;
            match (self.version, header >> 6) {
                (Version::One, 0 | 1) => self.run(header)?,
                (Version::One, _) => self.literals(header)?,
                (Version::Two, 0) => self.short_repeat(header)?,
                (Version::Two, 1) => self.direct(header)?,
                (Version::Two, 2) => self.patched_base(header)?,
                (Version::Two, _) => self.delta(header)?,
            }
        }
        Ok(take_front(&mut self.decoded, count))
    }

    fn run(&mut self, header: u8) -> Result<()> {
        let step = self.input.byte()?.cast_signed();
        let first = self.sign.decode(self.input.varint()?);
        self.progression(first, step.into(), usize::from(header) + MIN_RUN);
        Ok(())
    }

    fn literals(&mut self, header: u8) -> Result<()> {
        for _ in 0..header.wrapping_neg() {
            self.decoded.push(self.sign.decode(self.input.varint()?));
        }
        Ok(())
    }

    fn short_repeat(&mut self, header: u8) -> Result<()> {
        let value = self.big_endian((header >> 3) + 1)?;
        self.progression(self.sign.decode(value), 0, usize::from(header & 7) + MIN_RUN);
        Ok(())
    }

    fn direct(&mut self, header: u8) -> Result<()> {
        let length = self.length(header)?;
        let stored = self.unpack(length, width(header >> 1))?;
        self.decoded.extend(stored.into_iter().map(|value| self.sign.decode(value)));
        Ok(())
    }

    /// Narrow offsets from a base, and then the high bits of the few offsets that are wider.
    fn patched_base(&mut self, header: u8) -> Result<()> {
        let (value_width, length) = (width(header >> 1), self.length(header)?);
        let (third, fourth) = (self.input.byte()?, self.input.byte()?);
        let (base_bytes, patch_width) = ((third >> 5) + 1, width(third));
        let (gap_width, patch_count) = (usize::from(fourth >> 5) + 1, usize::from(fourth & 0x1f));
        let bad_patch = || corrupt("A run of integers has a patch that does not fit.");

        // The base has a sign bit and a magnitude, unlike any other integer in the format.
        let (base, sign_bit) = (self.big_endian(base_bytes)?, 1 << (8 * base_bytes - 1));
        let base = if base & sign_bit == 0 { base as i64 } else { -((base ^ sign_bit) as i64) };

        let mut offsets = self.unpack(length, value_width)?;
        let entry_width = WIDTHS.into_iter().find(|&width| width >= gap_width + patch_width);
        let mut position = 0;
        for entry in self.unpack(patch_count, entry_width.ok_or_else(bad_patch)?)? {
            position += (entry >> patch_width) as usize;
            let high_bits = (entry & ((1 << patch_width) - 1)).unbounded_shl(value_width as u32);
            *offsets.get_mut(position).ok_or_else(bad_patch)? |= high_bits;
        }
        self.decoded.extend(offsets.into_iter().map(|offset| base.wrapping_add_unsigned(offset)));
        Ok(())
    }

    /// A first value and a first step, then the sizes of further steps in the same direction.
    fn delta(&mut self, header: u8) -> Result<()> {
        let (width_code, length) = (header >> 1 & 0x1f, self.length(header)?);
        let first = self.sign.decode(self.input.varint()?);
        let step = Sign::Signed.decode(self.input.varint()?);
        if width_code == 0 {
            self.progression(first, step, length);
            return Ok(());
        }
        let further = length.checked_sub(2).ok_or_else(|| corrupt("A run of deltas is too short."))?;
        let sizes = self.unpack(further, width(width_code))?;
        let mut value = first.wrapping_add(step);
        self.decoded.extend([first, value]);
        self.decoded.extend(sizes.into_iter().map(|size| {
            value =
                if step < 0 { value.wrapping_sub_unsigned(size) } else { value.wrapping_add_unsigned(size) };
            value
        }));
        Ok(())
    }

    fn progression(&mut self, first: i64, step: i64, length: usize) {
        self.decoded.extend((0..length as i64).map(|index| first.wrapping_add(step.wrapping_mul(index))));
    }

    /// A run's length has nine bits, the first of them in its header.
    fn length(&mut self, header: u8) -> Result<usize> {
        Ok((usize::from(header & 1) << 8 | usize::from(self.input.byte()?)) + 1)
    }

    fn big_endian(&mut self, bytes: u8) -> Result<u64> {
        (0..bytes).try_fold(0, |value, _| Ok(value << 8 | u64::from(self.input.byte()?)))
    }

    /// Values of `width` bits each, most significant first, padded at the end to a byte.
    fn unpack(&mut self, count: usize, width: usize) -> Result<Vec<u64>> {
        // Each value lies within the eight bytes from its first, as widths above 30 are whole bytes.
        let length = (count * width).div_ceil(8);
        let mut packed = Vec::with_capacity(length + 8);
        self.input.copy(length, &mut packed)?;
        packed.extend([0; 8]);
        let value_at = |bit: usize| {
            let window = packed[bit / 8..].first_chunk().copied().unwrap_or_default();
            u64::from_be_bytes(window) << (bit % 8) >> (64 - width)
        };
        Ok((0..count).map(|index| value_at(index * width)).collect())
    }
}

fn width(code: u8) -> usize {
    WIDTHS[usize::from(code & 0x1f)]
}

/// The bytes are the specification's examples.
#[cfg(test)]
mod tests {
    use super::*;
    use crate::read::budget::Budget;

    fn check(version: Version, bytes: &'static [u8], expected: &[i64]) {
        let input = Input::new(bytes.into(), None, Budget::for_stored(0));
        let mut runs = IntegerRuns::new(input, version, Sign::Unsigned);
        assert_eq!(runs.take(expected.len()).unwrap(), expected);
        assert!(runs.take(1).is_err());
    }

    #[test]
    fn version_one() {
        check(Version::One, &[0x61, 0xff, 0x64], &(1..=100).rev().collect::<Vec<_>>());
        check(Version::One, &[0xfb, 0x02, 0x03, 0x04, 0x07, 0x0b], &[2, 3, 4, 7, 11]);
    }

    #[test]
    fn short_repeat_direct_and_delta() {
        check(Version::Two, b"\x0a\x27\x10", &[10_000; 5]);
        check(Version::Two, b"\x5e\x03\x5c\xa1\xab\x1e\xde\xad\xbe\xef", &[23_713, 43_806, 57_005, 48_879]);
        check(Version::Two, b"\xc6\x09\x02\x02\x22\x42\x42\x46", &[2, 3, 5, 7, 11, 13, 17, 19, 23, 29]);
    }

    #[test]
    fn patched_base() {
        let bytes =
            b"\x8e\x13\x2b\x21\x07\xd0\x1e\x00\x14\x70\x28\x32\x3c\x46\x50\x5a\x64\x6e\x78\x82\x8c\x96\
                      \xa0\xaa\xb4\xbe\xfc\xe8";
        let expected: Vec<_> =
            [2030, 2000, 2020, 1_000_000].into_iter().chain((2040..=2190).step_by(10)).collect();
        check(Version::Two, bytes, &expected);
    }
}
