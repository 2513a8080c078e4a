//! Slows the guessing of passwords.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use tokio::time::Instant;

use super::LONGEST_NAME;

/// So many slips cost nothing.
const FREE_FAILURES: u32 = 3;
const FIRST_DELAY: Duration = Duration::from_millis(250);
const LONGEST_DELAY: Duration = Duration::from_secs(8);
const FORGOTTEN_AFTER: Duration = Duration::from_secs(15 * 60);

/// By user and address, so that a guesser elsewhere cannot lock a user out.
type Key = (String, Option<IpAddr>);

#[derive(Default)]
pub(super) struct Throttle(Mutex<HashMap<Key, Arc<tokio::sync::Mutex<Failures>>>>);

#[derive(Default)]
struct Failures {
    count: u32,
    last: Option<Instant>,
}

impl Failures {
    fn is_forgotten(&self) -> bool {
        self.last.is_none_or(|last| last.elapsed() > FORGOTTEN_AFTER)
    }
}

/// One attempt. It counts as a failure unless it is told otherwise, so hanging up gains nothing.
pub(super) struct Turn(OwnedMutexGuard<Failures>);

impl Turn {
    pub(super) fn succeeded(mut self) {
        *self.0 = Failures::default();
    }
}

impl Throttle {
    /// Attempts take turns, so making many at once gains nothing either.
    pub(super) async fn wait(&self, user: &str, address: Option<IpAddr>) -> Turn {
        let entry = {
            let mut all = self.0.lock();
            // Just before the map would grow.
            if all.len() == all.capacity() {
                all.retain(|_, entry| {
                    Arc::strong_count(entry) > 1 || entry.try_lock().is_ok_and(|idle| !idle.is_forgotten())
                });
            }
            Arc::clone(all.entry((user.chars().take(LONGEST_NAME).collect(), address)).or_default())
        };
        let mut failures = entry.lock_owned().await;
        if failures.is_forgotten() {
            *failures = Failures::default();
        }
        if let Some(last) = failures.last {
            tokio::time::sleep_until(last + delay(failures.count)).await;
        }
        *failures = Failures { count: failures.count.saturating_add(1), last: Some(Instant::now()) };
        Turn(failures)
    }
}

fn delay(failures: u32) -> Duration {
    let doublings = failures.checked_sub(FREE_FAILURES);
    doublings.map_or(Duration::ZERO, |doublings| {
        FIRST_DELAY.saturating_mul(2_u32.saturating_pow(doublings)).min(LONGEST_DELAY)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_delay_doubles_up_to_its_limit() {
        let delays = [0, 2, 3, 4, 8, u32::MAX].map(|failures| delay(failures).as_millis());
        assert_eq!(delays, [0, 0, 250, 500, 8000, 8000]);
    }

    #[tokio::test]
    async fn failures_count_by_user_and_address_until_a_success() {
        let throttle = Throttle::default();
        let elsewhere = Some(IpAddr::from([192, 0, 2, 1]));
        drop(throttle.wait("ada", None).await);
        assert_eq!(throttle.wait("ada", elsewhere).await.0.count, 1);
        assert_eq!(throttle.wait("bo", None).await.0.count, 1);

        let turn = throttle.wait("ada", None).await;
        assert_eq!(turn.0.count, 2);
        turn.succeeded();
        assert_eq!(throttle.wait("ada", None).await.0.count, 1);
    }
}
