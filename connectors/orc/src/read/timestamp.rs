//! ORC's two integers as a time.

use skein_error::{Error, Result};

use super::calendar::{Conventions, SECONDS_PER_DAY, Zone};
use super::corrupt;
use super::integers::{IntegerRuns, Sign};
use super::stripe::Stripe;
use crate::proto::StreamKind;
use crate::{NANOS_PER_MILLI, NANOS_PER_SECOND, ORC_EPOCH};

/// Far beyond what microseconds can hold, and small enough that no adjustment overflows.
const MAX_SECONDS: u64 = 1 << 50;

pub(super) struct Timestamps {
    seconds: IntegerRuns,
    nanos: IntegerRuns,
    clock: Clock,
}

impl Timestamps {
    /// An instant is stored as if the writer's zone were UTC.
    pub(super) fn new(stripe: &Stripe, id: usize, instant: bool) -> Result<Self> {
        let zone = if instant { Zone::UTC } else { Zone::named(stripe.footer.writer_timezone())? };
        Ok(Self {
            seconds: stripe.integers(id, StreamKind::Data, Sign::Signed)?,
            nanos: stripe.integers(id, StreamKind::Secondary, Sign::Unsigned)?,
            clock: Clock::new(zone, stripe.conventions),
        })
    }

    /// Times since 1970, in units of so many nanoseconds.
    pub(super) fn take<const UNIT: i64>(&mut self, count: usize) -> Result<Vec<i64>> {
        let mut times = self.seconds.take(count)?;
        for (time, nanos) in times.iter_mut().zip(self.nanos.take(count)?) {
            let nanos =
                unpack_nanos(nanos).ok_or_else(|| corrupt("A fraction of a second is out of range."))?;
            if time.unsigned_abs() > MAX_SECONDS || nanos % UNIT != 0 {
                return Err(does_not_fit(UNIT));
            }
            let whole = i128::from(self.clock.seconds(*time, nanos)) * i128::from(NANOS_PER_SECOND / UNIT);
            *time = i64::try_from(whole + i128::from(nanos / UNIT)).map_err(|_| does_not_fit(UNIT))?;
        }
        Ok(times)
    }
}

/// The clock on the writer's wall.
struct Clock {
    zone: Zone,
    conventions: Conventions,
    /// The instant at which it showed the start of 2015.
    epoch: i64,
}

impl Clock {
    fn new(zone: Zone, conventions: Conventions) -> Self {
        Self { zone, conventions, epoch: ORC_EPOCH - zone.offset(ORC_EPOCH, conventions) }
    }

    /// The whole seconds since 1970 that it showed.
    fn seconds(&self, stored: i64, nanos: i64) -> i64 {
        let mut instant = self.epoch + stored;
        // Writers round a negative time's milliseconds toward zero.
        if instant < 0 && nanos >= NANOS_PER_MILLI {
            instant -= 1;
        }
        let shown = instant + self.zone.offset(instant, self.conventions);
        let day = shown.div_euclid(SECONDS_PER_DAY);
        shown + (self.conventions.gregorian_day(day) - day) * SECONDS_PER_DAY
    }
}

/// The low three bits count dropped zeros. The stream is unsigned, yet Arrow's C++ writer puts negative
/// fractions in it for times before 1970.
fn unpack_nanos(packed: i64) -> Option<i64> {
    const FACTORS: [i64; 8] = [1, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
    let nanos = (packed >> 3).checked_mul(FACTORS[(packed & 7) as usize])?;
    (nanos.unsigned_abs() < NANOS_PER_SECOND as u64).then_some(nanos)
}

fn does_not_fit(unit: i64) -> Error {
    Error::unsupported("a timestamp cannot be read exactly").with_detail(match unit {
        1 => "It is outside the years 1678 to 2261, which the file's statistics do not show.",
        _ => "The column's range needs microseconds, and the value is finer than that or beyond even their range.",
    })
}
