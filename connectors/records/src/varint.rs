//! The variable-length integer that Avro and Protobuf share.

use crate::fault::{Decoded, Fault};

/// Takes one from the front of `rest`.
#[inline]
pub(crate) fn take(rest: &mut &[u8]) -> Decoded<u64> {
    let mut bytes = rest.iter();
    let mut value = 0;
    for position in 0..10 {
        let byte = *bytes.next().ok_or_else(Fault::cut_short)?;
        value |= u64::from(byte & 0x7f) << (7 * position);
        // The tenth byte has room for one bit.
        if byte < if position == 9 { 2 } else { 0x80 } {
            *rest = bytes.as_slice();
            return Ok(value);
        }
    }
    Err(Fault::new("integer of more than 64 bits"))
}
