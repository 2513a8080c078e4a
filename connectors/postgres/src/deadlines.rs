//! How long any database is waited for. The bounds keep each within what drivers and sockets take.

use std::time::Duration;

use skein_api::{Error, source_timeout};

const HOUR: Duration = Duration::from_secs(3600);

/// For what a live database does at once: a whole login, or the start or end of a transaction.
pub fn prompt() -> Duration {
    (source_timeout() / 3).min(HOUR)
}

/// For a query of metadata.
pub fn call() -> Duration {
    (source_timeout() * 2).min(24 * HOUR)
}

/// How long a socket is idle before TCP asks whether its peer is still there.
pub fn keepalive() -> Duration {
    source_timeout().clamp(Duration::from_secs(1), HOUR)
}

pub fn missed(database: &str, deadline: Duration) -> Error {
    let deadline = Duration::from_millis(deadline.as_millis() as u64);
    Error::unavailable(format!("{database} did not answer within {deadline:?}"))
}
