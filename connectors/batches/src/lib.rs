//! What a Kafka broker answers, and the record batches in it, read in place and with no I/O.
//!
//! ```text
//! answers -> stretch (which records are committed) -> batch -> codec
//! ```

pub mod answers;
mod batch;
mod codec;
mod record;
mod stretch;

use skein_error::Error;

pub use self::batch::LogRecord;
pub use self::codec::Inflater;
pub use self::record::{Record, Timestamp};
pub use self::stretch::{Aborted, Stretch};

const MIB: usize = 1 << 20;

/// For what only the direct reader may be unable to do.
pub fn or_use_librdkafka(error: Error) -> Error {
    let hint = error.hint().map_or(String::new(), |hint| format!("{hint} "));
    error.with_hint(hint + "The option record_reader = 'librdkafka' may help.")
}
