//! The two databases that hold metadata, behind the little SQL that they share.

mod postgres;
mod row;
mod sqlite;

use async_trait::async_trait;
use skein_api::Result;
use skein_api::counters::catalog_call;

pub(crate) use self::postgres::Postgres;
pub(crate) use self::row::{Cell, FromRow};
pub(crate) use self::sqlite::Sqlite;

#[async_trait]
pub(crate) trait Database: Send + Sync {
    async fn begin(&self) -> Result<Box<dyn Transaction>>;
}

/// The database at one moment. It ends when dropped, and may hold up a writer until then.
#[async_trait]
pub(crate) trait Transaction: Send + Sync {
    /// `texts` are the values of `$1`, `$2` and so on, which must first appear in that order.
    async fn query(&self, sql: &str, texts: &[&str]) -> Result<Vec<Vec<Cell>>>;

    async fn has_table(&self, name: &str) -> Result<bool>;

    /// How to select a column of a type that no [`Cell`] has.
    fn as_text(&self, column: &str) -> String;
}

impl dyn Transaction + '_ {
    pub(crate) async fn select<T: FromRow>(&self, sql: &str, texts: &[&str]) -> Result<Vec<T>> {
        catalog_call(self.query(sql, texts)).await?.into_iter().map(T::from_row).collect()
    }

    pub(crate) async fn first<T: FromRow>(&self, sql: &str, texts: &[&str]) -> Result<Option<T>> {
        Ok(self.select(sql, texts).await?.into_iter().next())
    }
}
