//! What a scan's rows are like, roughly. It decides how fast a plan runs, and never what it gives.

use datafusion::common::ScalarValue;

#[derive(Clone, Debug)]
pub struct Profile {
    pub rows: f64,
    /// One for each column of the scan, or none.
    pub columns: Vec<ColumnProfile>,
}

#[derive(Clone, Debug, Default)]
pub struct ColumnProfile {
    pub distinct: Option<f64>,
    /// The least value and the greatest, of the column's type.
    pub bounds: Option<(ScalarValue, ScalarValue)>,
}
