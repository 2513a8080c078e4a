//! Varints, and the run-length encodings of bytes, booleans and integers (version 1).
//!
//! No state is kept between calls: a run ends with its slice, and the outputs may be joined.

const MIN_RUN: usize = 3;
const MAX_RUN: usize = 127 + MIN_RUN;
const MAX_LITERALS: usize = 128;

pub(super) fn bytes(values: &[u8], output: &mut Vec<u8>) {
    encode(values, |a, b| (a == b).then_some(None), |value, output| output.push(value), output);
}

/// Takes Arrow's bitmap, whose bits run the other way in each byte.
pub(super) fn booleans(bitmap: &[u8]) -> Vec<u8> {
    let mut output = Vec::new();
    bytes(&bitmap.iter().map(|byte| byte.reverse_bits()).collect::<Vec<_>>(), &mut output);
    output
}

pub(super) fn signed<T: Copy + Into<i64>>(values: &[T], output: &mut Vec<u8>) {
    let zigzag = |value: i64| ((value << 1) ^ (value >> 63)) as u64;
    encode(values, small_step, |value, output| varint(zigzag(value.into()), output), output);
}

pub(super) fn unsigned<T: Copy + Into<i64>>(values: &[T], output: &mut Vec<u8>) {
    encode(values, small_step, |value, output| varint(value.into() as u64, output), output);
}

/// A decimal's digits are a signed varint of any length, outside any run.
pub(super) fn decimal(value: i128, output: &mut Vec<u8>) {
    let mut rest = ((value << 1) ^ (value >> 127)) as u128;
    while rest > u64::MAX.into() {
        output.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    varint(rest as u64, output);
}

fn varint(mut value: u64, output: &mut Vec<u8>) {
    while value >= 0x80 {
        output.push(value as u8 | 0x80);
        value >>= 7;
    }
    output.push(value as u8);
}

/// What a run stores between its header and its first value: a delta for integers, nothing for bytes.
type Step = Option<i8>;

fn small_step<T: Into<i64>>(from: T, to: T) -> Option<Step> {
    i8::try_from(to.into().checked_sub(from.into())?).ok().map(Some)
}

/// `step` says how a run gets from one value to the next, if it can.
fn encode<T: Copy>(
    values: &[T],
    step: impl Fn(T, T) -> Option<Step>,
    put: impl Fn(T, &mut Vec<u8>),
    output: &mut Vec<u8>,
) {
    let put_literals = |literals: &[T], output: &mut Vec<u8>| {
        for group in literals.chunks(MAX_LITERALS) {
            output.push((group.len() as u8).wrapping_neg());
            group.iter().for_each(|&value| put(value, output));
        }
    };
    let (mut written, mut at) = (0, 0);
    while at + MIN_RUN <= values.len() {
        if let Some(delta) = step(values[at], values[at + 1]) {
            let steps = values[at..].windows(2).take(MAX_RUN - 1);
            let length = 1 + steps.take_while(|pair| step(pair[0], pair[1]) == Some(delta)).count();
            if length >= MIN_RUN {
                put_literals(&values[written..at], output);
                output.push((length - MIN_RUN) as u8);
                output.extend(delta.map(i8::cast_unsigned));
                put(values[at], output);
                at += length;
                written = at;
                continue;
            }
        }
        at += 1;
    }
    put_literals(&values[written..], output);
}

/// The expected bytes are the specification's examples.
#[cfg(test)]
mod tests {
    use super::*;

    fn written(write: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
        let mut output = Vec::new();
        write(&mut output);
        output
    }

    #[test]
    fn varints() {
        assert_eq!(written(|output| varint(127, output)), [0x7f]);
        assert_eq!(written(|output| varint(128, output)), [0x80, 0x01]);
        assert_eq!(written(|output| varint(16_385, output)), [0x81, 0x80, 0x01]);
    }

    #[test]
    fn signs_zigzag() {
        assert_eq!(written(|output| signed(&[0, -1, 1, -2, 2], output)), [0xfb, 0, 1, 2, 3, 4]);
        assert_eq!(written(|output| decimal(-2, output)), [3]);
    }

    #[test]
    fn bytes_and_booleans() {
        assert_eq!(written(|output| bytes(&[0; 100], output)), [0x61, 0x00]);
        assert_eq!(written(|output| bytes(&[0x44, 0x45], output)), [0xfe, 0x44, 0x45]);
        assert_eq!(booleans(&[0b1]), [0xff, 0x80]);
    }

    #[test]
    fn integers() {
        let countdown: Vec<i32> = (1..=100).rev().collect();
        assert_eq!(written(|output| unsigned(&[7; 100], output)), [0x61, 0x00, 0x07]);
        assert_eq!(written(|output| unsigned(&countdown, output)), [0x61, 0xff, 0x64]);
        assert_eq!(written(|output| unsigned(&[2, 3, 6, 7, 11], output)), [0xfb, 2, 3, 6, 7, 11]);
    }
}
