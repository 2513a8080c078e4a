//! What each fuzz target does with its input. `fuzz/run` runs them, and `seeds.py` shows their inputs' forms.
//!
//! Any input may be refused. A finding is a panic, an overflow, a hang, a huge allocation, an array
//! that is not valid, or an error that blames Skein.

#![allow(clippy::unwrap_used, reason = "a panic is how a target reports a finding")]

mod batches;
mod commands;
mod dialect;
mod orc;
mod parquet;
mod records;
mod text;

use std::panic;
use std::sync::Once;

use arrow::array::{Array, RecordBatch};
use skein_error::{ErrorKind, Result};

pub use self::batches::batches;
pub use self::commands::commands;
pub use self::dialect::dialect;
pub use self::orc::orc;
pub use self::parquet::parquet;
pub use self::records::{avro, json, protobuf};
pub use self::text::text;

/// A few bytes may rightly stand for endless rows, so only so many batches are read.
const MOST_BATCHES: usize = 8;
const BATCH_ROWS: usize = 100;

/// `None` if the input was refused.
#[track_caller]
fn accepted<T>(outcome: Result<T>) -> Option<T> {
    if let Err(error) = &outcome {
        assert_ne!(error.kind(), ErrorKind::Internal, "{error}");
    }
    outcome.ok()
}

/// `orc-rust` and `protox` panic on some bad input, which we catch and report. libFuzzer's hook would
/// abort first. Without it, a panic that nothing catches is still a finding.
fn allow_caught_panics() {
    static UNHOOKED: Once = Once::new();
    UNHOOKED.call_once(|| drop(panic::take_hook()));
}

fn validate(array: &dyn Array) {
    array.to_data().validate_full().unwrap();
}

fn validate_batch(batch: &RecordBatch) {
    batch.columns().iter().for_each(|column| validate(column));
}
