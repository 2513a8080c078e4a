//! Schemas, tables and columns.

use skein_api::{Error, Result, TablePath};

use super::{Snapshot, resolve};
use crate::database::Transaction;

/// Sees whatever has not been dropped.
const NOW: Snapshot = Snapshot(i64::MAX);

pub(crate) async fn schema_names(transaction: &dyn Transaction) -> Result<Vec<String>> {
    let sql = format!("SELECT s.schema_name FROM ducklake_schema s WHERE {}", NOW.sees("s"));
    Ok(transaction.select(&sql, &[]).await?.into_iter().map(|(name,)| name).collect())
}

pub(crate) async fn table_names(transaction: &dyn Transaction, schema: &str) -> Result<Vec<String>> {
    let tables = Entry::select(transaction, NOW, "AND s.schema_name = $1", &[schema]).await?;
    Ok(tables.into_iter().map(|table| table.path.name).collect())
}

/// A table, as `ducklake_table` has it in some snapshot.
#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) id: i64,
    /// Unlike the id, it differs in a lake that was made again.
    pub(crate) uuid: Option<String>,
    pub(crate) path: TablePath,
    /// The running total of its rows, in no particular snapshot and with no regard to deletes.
    pub(crate) rows: Option<u64>,
    /// That of its schema and then its own, each with whether it is relative.
    folders: [(Option<String>, Option<bool>); 2],
}

impl Entry {
    pub(crate) async fn all(transaction: &dyn Transaction) -> Result<Vec<Self>> {
        Self::select(transaction, NOW, "", &[]).await
    }

    /// The table that had this name in `snapshot`, as in DuckDB. If none had, the one that has it now.
    pub(crate) async fn find(
        transaction: &dyn Transaction,
        path: &TablePath,
        snapshot: Snapshot,
        current: Snapshot,
    ) -> Result<Self> {
        let (schema, quoted) = (path.namespace.join("."), format!("{:?}", path.to_string()));
        let names = [schema.as_str(), &path.name];
        let named =
            |at| Self::select(transaction, at, "AND s.schema_name = $1 AND t.table_name = $2", &names);
        if let Some(entry) = named(snapshot).await?.pop() {
            return Ok(entry);
        }
        if snapshot != current
            && let Some(now) = named(current).await?.pop()
        {
            let then = Self::select(transaction, snapshot, &format!("AND t.table_id = {}", now.id), &[])
                .await?
                .pop();
            return then.ok_or_else(|| {
                Error::invalid(format!("table {quoted} has no snapshot {snapshot}"))
                    .with_detail("The table was created later.")
            });
        }
        let sql = format!(
            "SELECT v.view_id FROM ducklake_view v JOIN ducklake_schema s ON s.schema_id = v.schema_id \
             WHERE {} AND {} AND s.schema_name = $1 AND v.view_name = $2",
            snapshot.sees("v"),
            snapshot.sees("s")
        );
        Err(match transaction.first::<(i64,)>(&sql, &names).await? {
            Some(_) => Error::unsupported(format!("{quoted} is a DuckLake view, which is not supported"))
                .with_detail("Its query is in DuckDB's SQL.")
                .with_hint("Create a view here over the lake's tables."),
            None => Error::not_found(format!("table {quoted} does not exist")),
        })
    }

    async fn select(
        transaction: &dyn Transaction,
        snapshot: Snapshot,
        conditions: &str,
        names: &[&str],
    ) -> Result<Vec<Self>> {
        // PostgreSQL has no such text, and would refuse the query.
        if names.iter().any(|name| name.contains('\0')) {
            return Err(Error::invalid("a name cannot hold the character NUL"));
        }
        let sql = format!(
            "SELECT t.table_id, {}, s.schema_name, t.table_name, s.path, s.path_is_relative, t.path, \
             t.path_is_relative, n.record_count \
             FROM ducklake_table t JOIN ducklake_schema s ON s.schema_id = t.schema_id \
             LEFT JOIN ducklake_table_stats n ON n.table_id = t.table_id \
             WHERE {} AND {} {conditions}",
            transaction.as_text("t.table_uuid"),
            snapshot.sees("t"),
            snapshot.sees("s")
        );
        let entry = |(id, uuid, schema, name, outer, is_outer_relative, own, is_own_relative, rows)| Self {
            id,
            uuid,
            path: TablePath { namespace: vec![schema], name },
            rows: Option::and_then(rows, |rows: i64| rows.try_into().ok()),
            folders: [(outer, is_outer_relative), (own, is_own_relative)],
        };
        Ok(transaction.select(&sql, names).await?.into_iter().map(entry).collect())
    }

    /// What the paths of its files are relative to.
    pub(crate) fn folder(&self, data_path: &str) -> String {
        self.folders.iter().fold(data_path.to_owned(), |outer, (path, is_relative)| match path {
            Some(path) => resolve(&outer, path, is_relative.unwrap_or(true)),
            None => outer,
        })
    }
}

/// One version of a column, or of a field within one.
pub(crate) struct ColumnRow {
    pub(crate) id: i32,
    pub(crate) parent: Option<i32>,
    pub(crate) name: String,
    pub(crate) declared: String,
    pub(crate) is_nullable: bool,
    /// Its value in the rows that were written before it was added.
    pub(crate) default: Option<String>,
    begin: i64,
    end: Option<i64>,
}

impl ColumnRow {
    pub(crate) fn is_in(&self, Snapshot(snapshot): Snapshot) -> bool {
        self.begin <= snapshot && self.end.is_none_or(|end| end > snapshot)
    }
}

/// Every version of every column of a table, with siblings in order.
pub(crate) async fn column_rows(transaction: &dyn Transaction, table: i64) -> Result<Vec<ColumnRow>> {
    let sql = format!(
        "SELECT column_id, parent_column, column_name, column_type, nulls_allowed, initial_default, \
         begin_snapshot, end_snapshot FROM ducklake_column WHERE table_id = {table} ORDER BY column_order"
    );
    let row = |(id, parent, name, declared, allows_nulls, default, begin, end)| ColumnRow {
        id,
        parent,
        name,
        declared,
        is_nullable: Option::unwrap_or(allows_nulls, true),
        default,
        begin,
        end,
    };
    Ok(transaction.select(&sql, &[]).await?.into_iter().map(row).collect())
}
