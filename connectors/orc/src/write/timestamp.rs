//! A time as ORC's two integers.

use crate::{NANOS_PER_MILLI, ORC_EPOCH};

/// Takes whole Unix seconds, rounded down, and the nanoseconds that remain.
pub(super) fn encode(seconds: i64, nanos: i64) -> (i64, i64) {
    // Java's writer rounds milliseconds toward zero to get seconds, so readers take a second off any
    // negative time that has milliseconds. Second -1 would be stored as 0, which is not negative.
    let rounds_up = seconds < 0 && nanos >= NANOS_PER_MILLI;
    if rounds_up && seconds == -1 {
        // As Apache's C++ writer has it.
        return (-ORC_EPOCH, pack_nanos(nanos - 1_000_000_000));
    }
    (seconds + i64::from(rounds_up) - ORC_EPOCH, pack_nanos(nanos))
}

/// Two or more trailing zeros are dropped, and the low three bits say how many, less one.
fn pack_nanos(nanos: i64) -> i64 {
    if nanos == 0 || nanos % 100 != 0 {
        return nanos << 3;
    }
    let (mut digits, mut zeros) = (nanos / 100, 2);
    while digits % 10 == 0 {
        digits /= 10;
        zeros += 1;
    }
    digits << 3 | (zeros - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trailing_zeros_are_counted() {
        assert_eq!([0, 10, 1_000, 100_000, 900_000_000].map(pack_nanos), [0, 0x50, 0x0a, 0x0c, 0x4f]);
    }

    #[test]
    fn seconds_before_1970_round_as_java_does() {
        assert_eq!(encode(-2, 999_999).0 + ORC_EPOCH, -2);
        assert_eq!(encode(-2, 1_000_000).0 + ORC_EPOCH, -1);
    }
}
