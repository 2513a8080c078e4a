//! A table, and one immutable version of it.

use std::any::Any;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::common::stats::Precision;
use datafusion::logical_expr::Expr;

use crate::delegate::Delegated;
use crate::{BatchStream, Cursor, Error, Result, Scan, ScanRequest};

/// A table opened for one statement. Preparing a statement goes no further than this.
#[async_trait]
pub trait Table: Send + Sync {
    /// The columns, hidden ones included. Every pin of this handle has exactly this schema.
    ///
    /// Fields carry no metadata but Arrow extension types: field ids are the connector's business.
    fn schema(&self) -> SchemaRef;

    /// Whether `SELECT *` leaves the column out.
    fn is_hidden(&self, _column: &str) -> bool {
        false
    }

    /// What the definition of a column says beyond its field.
    fn declaration(&self, _column: &str) -> Declaration {
        Declaration::default()
    }

    /// Fixes the rows that the statement will see: a snapshot, end offsets, a list of files.
    /// Called once, however often the statement names the table, before any data is read.
    async fn pin(&self) -> Result<Arc<dyn PinnedTable>>;

    /// Takes the version that `other` has, for a statement that opens one table with different options.
    fn pin_like(&self, _other: &dyn PinnedTable) -> Option<Arc<dyn PinnedTable>> {
        None
    }

    /// The versions that can still be read, newest first.
    async fn history(&self) -> Result<Vec<Commit>> {
        Err(Error::unsupported("only Iceberg, Delta and DuckLake tables keep past versions"))
    }

    /// For a table whose rows depend on where the reader has got to.
    fn cursor(&self) -> Option<Arc<dyn Cursor>> {
        None
    }

    /// The way to add rows, or the reason that there is none. No I/O.
    fn writer(&self) -> Result<Arc<dyn TableWriter>> {
        Err(Error::unsupported("its source is read-only"))
    }

    /// The way to change and delete rows, or the reason that there is none. No I/O.
    fn editor(&self) -> Result<Arc<dyn TableEditor>> {
        Err(Error::unsupported("only the rows of a native table can be changed"))
    }
}

/// A row of `SHOW HISTORY`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commit {
    /// What `AT` takes: a snapshot's id, or a version.
    pub id: i64,
    /// In microseconds since the epoch.
    pub committed_at: Option<i64>,
    /// In the format's own words.
    pub operation: Option<String>,
    /// The branches and tags that name it.
    pub references: Vec<String>,
}

/// Where a declared column's metadata has its [`Declaration::sql_type`]. Data directories hold it.
pub const SQL_TYPE_KEY: &str = "skein.type";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Declaration {
    /// The type as SQL, if it allows fewer values than the field's: `VARCHAR(10)`.
    pub sql_type: Option<String>,
    /// The text of an expression.
    pub default: Option<String>,
}

/// An immutable version of a table. Every scan of it sees the same rows, or fails.
///
/// The engine holds it until the last of those scans has ended.
#[async_trait]
pub trait PinnedTable: Any + Send + Sync {
    /// The version in a few words, for EXPLAIN: `snapshot 42`.
    fn version(&self) -> String;

    /// How many rows it holds, before any filter. `Exact` lets `count(*)` skip the scan.
    fn row_count(&self) -> Precision<usize> {
        Precision::Absent
    }

    /// What a scan would do with one conjunct, whose columns are unqualified. Pure.
    ///
    /// ```text
    /// NotTaken             Superset               Exact
    /// Filter: a > 1        Filter: a > 1          Scan: b, filters=[a > 1]
    ///   Scan: a, b           Scan: a, b, filters=[a > 1]
    /// ```
    fn filter_support(&self, _filter: &Expr) -> FilterSupport {
        FilterSupport::NotTaken
    }

    /// All its columns and rows, as the start of a query for the source to answer. Each mention of a
    /// table in a statement has a number of its own. Pure.
    fn delegate(&self, _mention: usize) -> Option<Arc<dyn Delegated>> {
        None
    }

    /// Lists the splits that hold the requested rows. May do I/O, and may be called many times.
    async fn plan_scan(&self, request: &ScanRequest) -> Result<Scan>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FilterSupport {
    /// The scan returns the matching rows and no others. The engine drops the filter, and may not
    /// ask for the columns that only the filter used.
    Exact,
    /// The scan returns every matching row, and perhaps others. The engine filters again.
    Superset,
    NotTaken,
}

#[async_trait]
pub trait TableWriter: Send + Sync {
    /// Adds all the rows or none, and returns their number. They have the table's schema.
    async fn append(&self, rows: BatchStream) -> Result<u64>;
}

/// A table that one statement is changing. Its schema is the table's, after some hidden columns
/// that together are a key of each row.
///
/// From its first pin until it is dropped, no other editor of the table can be pinned. Each pin shows
/// the changes so far, which nobody else sees until the commit.
#[async_trait]
pub trait TableEditor: Table {
    /// Deletes the rows with these keys, which are those of the last pin, and returns their number.
    /// If the other columns follow the key, they are what the row becomes. Where a key comes again,
    /// the first wins.
    async fn replace(&self, rows: BatchStream, has_new_values: bool) -> Result<u64>;

    /// Publishes all the changes, or none.
    async fn commit(&self) -> Result<()>;
}
