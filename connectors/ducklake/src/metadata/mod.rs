//! Queries on the tables that DuckLake specifies. Ids are written into the SQL, and names are bound.

mod files;
mod history;
mod snapshot;
mod tables;

use skein_api::{Error, Result};

pub(crate) use self::files::{DeleteFile, ListedFile, list_files};
pub(crate) use self::history::history;
pub(crate) use self::snapshot::Snapshot;
pub(crate) use self::tables::{ColumnRow, Entry, column_rows, schema_names, table_names};
use crate::database::Transaction;

const VERSION: &str = "1.0";

/// What `ducklake_metadata` says of the whole lake.
pub(crate) struct Settings {
    pub(crate) data_path: String,
    pub(crate) is_encrypted: bool,
}

impl Settings {
    pub(crate) async fn read(transaction: &dyn Transaction) -> Result<Self> {
        if !transaction.has_table("ducklake_metadata").await? {
            return Err(Error::bad_data("the database holds no DuckLake").with_hint(
                "In PostgreSQL, check option metadata_schema, and that the user has USAGE on it.",
            ));
        }
        // The oldest versions have no column `scope`, and only a whole lake has these keys.
        let sql =
            "SELECT key, value FROM ducklake_metadata WHERE key IN ('version', 'data_path', 'encrypted')";
        let pairs: Vec<(String, String)> = transaction.select(sql, &[]).await?;
        let value = |wanted| pairs.iter().find(|(key, _)| key == wanted).map_or("", |(_, value)| value);
        if value("version") != VERSION {
            return Err(Error::unsupported(format!(
                "DuckLake version {:?} is not supported",
                value("version")
            ))
            .with_detail(format_args!("Skein reads version {VERSION}."))
            .with_hint("DuckDB upgrades an older lake that it attaches with AUTOMATIC_MIGRATION."));
        }
        Ok(Self { data_path: value("data_path").to_owned(), is_encrypted: value("encrypted") == "true" })
    }
}

/// A path of the metadata, which is either whole or relative to its owner's folder.
fn resolve(folder: &str, path: &str, is_relative: bool) -> String {
    match (is_relative, folder.is_empty() || folder.ends_with('/')) {
        (false, _) => path.to_owned(),
        (true, true) => format!("{folder}{path}"),
        (true, false) => format!("{folder}/{path}"),
    }
}

/// For `IN (...)`.
pub(crate) fn id_list(ids: impl IntoIterator<Item = impl ToString>) -> String {
    Vec::from_iter(ids.into_iter().map(|id| id.to_string())).join(", ")
}
