//! Handing a source more than a scan: the joins, aggregates and top-N of its own tables.
//!
//! The planner starts from [`PinnedTable::delegate`], and offers one [`Step`] after another from the
//! bottom of the plan up. What the source has taken becomes one scan, and the rest runs in the engine.

use std::sync::Arc;

use datafusion::common::Column;
use datafusion::logical_expr::{Expr, SortExpr};

use crate::PinnedTable;

/// A query that a source can answer by itself. Its scan has no filter or limit, and its columns are
/// those of [`ScanRequest::schema`](crate::ScanRequest::schema) by position.
pub trait Delegated: PinnedTable {
    /// The query with one more step, if the source would give just the rows that the engine would. Pure.
    fn then(&self, step: Step<'_>) -> Option<Arc<dyn Delegated>>;
}

/// Expressions name the query's columns by position: see [`column`].
pub enum Step<'a> {
    /// Keeps the rows for which all are true.
    Filter(&'a [Expr]),
    Project(&'a [Expr]),
    /// Gives the keys, and then the aggregates.
    Aggregate {
        keys: &'a [Expr],
        aggregates: &'a [Expr],
    },
    /// In `on`, the columns of `right` follow the query's own. It may be of any source.
    Join {
        kind: JoinKind,
        right: &'a dyn Delegated,
        on: &'a [Expr],
    },
    /// Keeps the rows that come first, or any so many if there is no order. The engine sorts them again.
    Top {
        order: &'a [SortExpr],
        rows: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Left,
    /// The left rows that have a match, without the right's columns.
    Semi,
    /// Those that have none.
    Anti,
}

pub fn column(position: usize) -> Expr {
    Expr::Column(Column::new_unqualified(position.to_string()))
}

pub fn position(column: &Column) -> Option<usize> {
    column.name.parse().ok()
}
