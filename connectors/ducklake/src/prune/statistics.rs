//! What a file's statistics say of a column.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use skein_api::Result;
use skein_files::Bounds;

use super::Evidence;
use crate::database::Transaction;
use crate::schema::Column;
use crate::table::DuckLakeTable;
use crate::text;

pub(super) struct Statistics {
    /// Other than NULL.
    values: Option<i64>,
    nulls: Option<i64>,
    least: Option<String>,
    greatest: Option<String>,
    has_nan: Option<bool>,
}

pub(super) async fn load(
    transaction: &dyn Transaction,
    table: &DuckLakeTable,
    columns: &str,
) -> Result<Evidence<Statistics>> {
    let sql = format!(
        "SELECT data_file_id, column_id, value_count, null_count, min_value, max_value, contains_nan \
         FROM ducklake_file_column_stats WHERE table_id = {} AND column_id IN ({columns})",
        table.entry.id
    );
    let entry = |(file, column, values, nulls, least, greatest, has_nan)| {
        ((file, column), Statistics { values, nulls, least, greatest, has_nan })
    };
    Ok(transaction.select(&sql, &[]).await?.into_iter().map(entry).collect())
}

impl Statistics {
    /// `rows` are those of the file.
    pub(super) fn bounds(&self, column: &Column, rows: Option<u64>) -> Bounds {
        // Where DuckDB has not counted, it writes zeros.
        let counts = self.values.zip(self.nulls).filter(|(values, nulls)| {
            rows.is_some_and(|rows| i128::from(*values) + i128::from(*nulls) == i128::from(rows))
        });
        Bounds {
            may_have_null: counts.is_none_or(|(_, nulls)| nulls != 0),
            may_have_value: counts.is_none_or(|(values, _)| values != 0),
            may_have_nan: column.data_type().is_floating() && self.has_nan != Some(false),
            lower: self.least.as_ref().and_then(|text| bound(text, column, f64::min)),
            upper: self.greatest.as_ref().and_then(|text| bound(text, column, f64::max)),
        }
    }
}

fn bound(text: &str, column: &Column, outer: fn(f64, f64) -> f64) -> Option<ScalarValue> {
    match column.data_type() {
        // An added file may hold it as a float, whose digits are only enough for a float.
        DataType::Float64 => Some(outer(text.parse().ok()?, text.parse::<f32>().ok()?.into()).into()),
        // Hexadecimal from DuckDB's own writer, and not from an added file.
        DataType::Binary => None,
        _ => text::parse(text, column),
    }
}
