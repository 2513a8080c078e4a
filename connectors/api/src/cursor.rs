//! Tables that are read on from a position, a little at a time.

use async_trait::async_trait;

use crate::Result;

/// The position of a table that was opened for one statement, which may scan it once.
///
/// ```text
/// set_controls --> pin, scan --> the statement succeeds --> reached --> acknowledge
/// ```
///
/// The engine gives its scan no filter, and runs it where the statement was received.
#[async_trait]
pub trait Cursor: Send + Sync {
    /// Whether `WHERE column = constant` steers the read, and is no filter.
    fn is_control(&self, column: &str) -> bool;

    /// Takes every such condition, repeats included, before the table is pinned. No I/O.
    fn set_controls(&self, controls: &[(String, i128)]) -> Result<()>;

    /// The position of the last row, once a scan that had rows has been read to its end.
    fn reached(&self) -> Option<i64>;

    /// Tells the source that the rows up to there were used. A failure is only logged.
    async fn acknowledge(&self);
}
