//! How long a source may keep a statement waiting.

use std::sync::OnceLock;
use std::time::Duration;

use http::HeaderMap;
use http::header::RETRY_AFTER;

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

/// How long a reply asks us to wait, as far as leaves time for the retries.
pub fn retry_after(reply: &HeaderMap) -> Duration {
    let seconds = reply.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    Duration::from_secs(seconds.unwrap_or(0)).min(source_timeout() / 6)
}
