//! The rows of small inserts, which stay in the metadata database until they are flushed.
//!
//! A table has one table of them there for each set of columns that it has had.

mod arrays;

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use skein_api::{Error, Result};
use skein_postgres::quote;

use crate::database::{Cell, Transaction};
use crate::metadata::Snapshot;
use crate::schema::{Column, matched};
use crate::table::DuckLakeTable;
use crate::text::{self, Datum};

const ROWS_IN_A_SPLIT: usize = 8192;

/// The snapshot's inlined rows, in batches of `schema`.
pub(crate) async fn read(
    transaction: &dyn Transaction,
    table: &DuckLakeTable,
    schema: &SchemaRef,
) -> Result<Vec<RecordBatch>> {
    let wanted = matched(&table.columns.tree, schema.fields());
    let mut batches = Vec::new();
    for (name, created) in holders(transaction, table).await? {
        let mut stored = table.columns.in_snapshot(created)?;
        stored.retain(|old| wanted.iter().any(|(column, _)| column.id == old.id));
        for rows in fetch(transaction, &name, &stored, table.snapshot).await?.chunks(ROWS_IN_A_SPLIT) {
            let columns = arrays::members(&wanted, &stored, &Vec::from_iter(rows))?;
            let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
            let batch = RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options);
            batches.push(batch.map_err(arrays::unfit)?);
        }
    }
    Ok(batches)
}

/// The name of each table that may hold some, with a snapshot that has its columns.
async fn holders(transaction: &dyn Transaction, table: &DuckLakeTable) -> Result<Vec<(String, Snapshot)>> {
    // One that is made when its first row comes has a schema version in which the table did not change.
    let sql = format!(
        "SELECT i.table_name, coalesce(\
           (SELECT max(v.begin_snapshot) FROM ducklake_schema_versions v \
            WHERE v.table_id = i.table_id AND v.schema_version <= i.schema_version), \
           (SELECT min(t.begin_snapshot) FROM ducklake_table t WHERE t.table_id = i.table_id)) \
         FROM ducklake_inlined_data_tables i WHERE i.table_id = {} GROUP BY i.table_id, i.table_name, i.schema_version \
         ORDER BY i.schema_version",
        table.entry.id
    );
    let holders =
        transaction.select(&sql, &[]).await?.into_iter().map(|(name, created)| (name, Snapshot(created)));
    Ok(holders.filter(|(_, created)| *created <= table.snapshot).collect())
}

/// Each row has one part for each of `columns`.
async fn fetch(
    transaction: &dyn Transaction,
    name: &str,
    columns: &[Column],
    snapshot: Snapshot,
) -> Result<Vec<Datum>> {
    // The name comes from the metadata, which must not lead the catalog's login to any other table.
    if !name.starts_with("ducklake_inlined_data_") {
        return Err(Error::bad_data(format!("{name:?} is not a table of inlined rows")));
    }
    let selected = columns.iter().map(|column| {
        // Unqualified, SQLite would take the name of a missing column for a string.
        let name = format!("i.{}", quote(column.field.name()));
        match column.declared.as_str() {
            "varchar" | "json" | "blob" => format!(", {name}"),
            _ => format!(", {}", transaction.as_text(&name)),
        }
    });
    let sql = format!(
        "SELECT i.row_id{} FROM {} i WHERE {} ORDER BY i.row_id",
        selected.collect::<String>(),
        quote(name),
        snapshot.sees("i")
    );
    let row = |cells: Vec<Cell>| {
        let parts = cells.into_iter().skip(1).zip(columns).map(|(cell, column)| datum(cell, column));
        parts.collect::<Result<_>>().map(Datum::Parts)
    };
    transaction.select(&sql, &[]).await?.into_iter().map(row).collect()
}

fn datum(cell: Cell, column: &Column) -> Result<Datum> {
    let text = match cell {
        Cell::Null => return Ok(Datum::Null),
        Cell::Bytes(bytes) if column.declared == "blob" => return Ok(Datum::Bytes(bytes)),
        // PostgreSQL's text cannot hold a NUL, so DuckDB keeps its own as bytes.
        Cell::Bytes(bytes) => String::from_utf8(bytes).map_err(arrays::unfit)?,
        Cell::Integer(number) => number.to_string(),
        Cell::Text(text) => text,
    };
    if column.children.is_empty() { Ok(Datum::Text(text)) } else { text::nested(&text, column) }
}
