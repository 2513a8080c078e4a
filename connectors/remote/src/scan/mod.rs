//! From a `SELECT` to batches.
//!
//! ```text
//! plan --recipe--> reader --query--> pump --> driver --rows--> sink --batches--> the stream
//!                    ^
//!        hints: the keys that a join found
//! ```

mod hints;
mod pump;
mod reader;
mod recipe;
mod silence;
mod sink;

use std::sync::Arc;

use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use prost::Message;
use skein_api::{Result, Scan, ScanRequest, Split};
use skein_proto::remote as proto;

pub(crate) use self::reader::Reader;
pub(crate) use self::sink::Sink;
use crate::session::Session;
use crate::sql::{Select, assemble};

/// A smaller table is not worth a second connection.
const FEWEST_PAGES: u64 = 1024;
/// Nor is a query for so little of its table that an index may serve it, once for each range.
const LEAST_SHARE: f64 = 0.05;

/// A table that `select` reads alone, and that can be read in ranges.
pub(crate) struct Pages {
    pub(crate) count: u64,
    pub(crate) rows: Option<f64>,
}

pub(crate) async fn plan(
    session: &Arc<Session>,
    select: &Select,
    request: &ScanRequest,
    pages: Option<Pages>,
) -> Result<Scan> {
    let recipe = recipe::encode(select);
    let sql = assemble(&recipe.head, &recipe.conditions, &recipe.tail);
    let mut notes = vec![("sql", format!("[{}]", printable(&sql)))];
    let mut leader = session.leader().await?;
    let estimate = leader.ask(|connection| Box::pin(async move { connection.estimate(&sql).await })).await?;
    let rows = estimate.or(select.rows).map(|rows| rows.ceil().max(1.0));
    notes.extend(rows.map(|rows| ("estimated_rows", rows.to_string())));

    let is_large = |pages: &Pages| {
        pages.count >= FEWEST_PAGES
            && rows.zip(pages.rows).is_none_or(|(rows, all)| rows >= all * LEAST_SHARE)
    };
    let ranges = match pages.filter(is_large) {
        Some(pages) => ranges(pages.count, request.parallelism.min(1 + session.pool.free_extras()) as u64),
        None => vec![Vec::new()],
    };
    let split = |conditions| Split { body: proto::Split { conditions }.encode_to_vec().into(), weight: 1 };
    Ok(Scan {
        recipe: recipe.encode_to_vec().into(),
        splits: ranges.into_iter().map(split).collect(),
        statistics: Statistics {
            num_rows: rows.map_or(Precision::Absent, |rows| Precision::Inexact(rows as usize)),
            ..Statistics::new_unknown(&request.schema)
        },
        notes,
        counts: Vec::new(),
    })
}

/// The conditions of each range. The last has no end, since the table may have grown.
fn ranges(pages: u64, count: u64) -> Vec<Vec<String>> {
    let bound = |op, range: u64| format!("ctid {op} '({},0)'", pages * range / count);
    let conditions = |range| {
        let (from, to) =
            ((range > 0).then(|| bound(">=", range)), (range + 1 < count).then(|| bound("<", range + 1)));
        from.into_iter().chain(to).collect()
    };
    (0..count.max(1)).map(conditions).collect()
}

/// A plan has one line for each operator.
fn printable(sql: &str) -> String {
    let shown = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    sql.chars().map(shown).collect()
}
