//! Metadata in one schema of a PostgreSQL database.

use async_trait::async_trait;
use skein_api::{Error, Result};
use skein_postgres::{Login, Pool, quote};
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::{Cell, Database, Transaction};

/// Values are read as text, which a database's or a user's own settings would otherwise respell.
const SPELLINGS: &str = "SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; \
                         SET LOCAL IntervalStyle = 'postgres'; SET LOCAL extra_float_digits = 3";

pub(crate) struct Postgres {
    pool: Pool,
    settings: String,
}

impl Postgres {
    pub(crate) fn new(login: Login, schema: &str) -> Self {
        Self {
            pool: Pool::new(login),
            settings: format!("{SPELLINGS}; SET LOCAL search_path = {}", quote(schema)),
        }
    }
}

#[async_trait]
impl Database for Postgres {
    async fn begin(&self) -> Result<Box<dyn Transaction>> {
        Ok(Box::new(self.pool.read(&self.settings).await?))
    }
}

#[async_trait]
impl Transaction for skein_postgres::Transaction {
    async fn query(&self, sql: &str, texts: &[&str]) -> Result<Vec<Vec<Cell>>> {
        let rows = Self::query(self, sql, texts).await?.into_iter();
        let cells = rows.map(|row| (0..row.len()).map(|index| cell(&row, index)).collect());
        cells.collect::<Result<_, _>>().map_err(|cause| {
            Error::bad_data("a column in the lake's own tables is of the wrong type").with_detail(cause)
        })
    }

    async fn has_table(&self, name: &str) -> Result<bool> {
        // Unlike `to_regclass`, this sees the tables that there were when the transaction began.
        let sql = "SELECT 1 FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace \
                   WHERE n.nspname = current_schema() AND c.relname = CAST($1 AS name)";
        Ok(!Self::query(self, sql, &[name]).await?.is_empty())
    }

    fn as_text(&self, column: &str) -> String {
        format!("CAST({column} AS text)")
    }
}

fn cell(row: &Row, index: usize) -> Result<Cell, tokio_postgres::Error> {
    let cell = match row.columns().get(index).map(|column| column.type_()) {
        Some(&Type::BOOL) => row.try_get::<_, Option<bool>>(index)?.map(|flag| Cell::Integer(flag.into())),
        Some(&Type::INT8) => row.try_get::<_, Option<_>>(index)?.map(Cell::Integer),
        Some(&Type::BYTEA) => row.try_get::<_, Option<_>>(index)?.map(Cell::Bytes),
        _ => row.try_get::<_, Option<_>>(index)?.map(Cell::Text),
    };
    Ok(cell.unwrap_or(Cell::Null))
}
