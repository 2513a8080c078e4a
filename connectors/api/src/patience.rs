//! How long a source may keep a statement waiting.

use std::sync::OnceLock;
use std::time::Duration;

const DEFAULT: Duration = Duration::from_secs(30);

static TIMEOUT: OnceLock<Duration> = OnceLock::new();

/// The longest that a source may stay silent, unless an option of its catalog says otherwise.
pub fn source_timeout() -> Duration {
    TIMEOUT.get().copied().unwrap_or(DEFAULT)
}

/// For the whole process. Only the first call has an effect.
pub fn set_source_timeout(timeout: Duration) {
    TIMEOUT.get_or_init(|| timeout);
}
