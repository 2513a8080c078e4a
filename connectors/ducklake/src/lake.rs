//! What a catalog shares with the tables opened in it.

use std::sync::Arc;

use skein_api::counters::catalog_call;
use skein_api::{Error, ErrorKind, Result, Storage, TablePath};

use crate::database::{Database, Transaction};
use crate::metadata::Settings;

pub(crate) struct Lake {
    pub(crate) name: String,
    pub(crate) database: Box<dyn Database>,
    pub(crate) storage: Arc<dyn Storage>,
    /// Overrides the lake's own.
    pub(crate) data_path: Option<String>,
}

impl Lake {
    /// A transaction on metadata of a version that can be read.
    pub(crate) async fn begin(&self) -> Result<(Box<dyn Transaction>, Settings)> {
        let begin = async {
            let transaction = catalog_call(self.database.begin()).await?;
            let settings = Settings::read(&*transaction).await?;
            Ok((transaction, settings))
        };
        begin.await.map_err(|error| self.blame(error))
    }

    /// Names the catalog in a failure of its database.
    pub(crate) fn blame(&self, error: Error) -> Error {
        match error.kind() {
            ErrorKind::Unavailable | ErrorKind::PermissionDenied | ErrorKind::BadData => {
                error.context(format!("could not read the metadata of catalog {:?}", self.name))
            }
            _ => error,
        }
    }

    /// Each file is checked as well, since it need not lie under its table.
    pub(crate) fn check_folder(&self, path: &TablePath, folder: &str) -> Result<()> {
        self.storage.locate(folder).map(drop).map_err(|error| {
            let error = error.context(format!("table {:?} is outside its storage", path.to_string()));
            if folder.starts_with('/') || folder.contains(":/") {
                return error;
            }
            error.with_hint("The lake records a relative folder. Give the catalog the option data_path.")
        })
    }

    pub(crate) fn read_only(&self) -> Error {
        Error::unsupported(format!("catalog {:?} is read-only", self.name))
            .with_hint("Change a DuckLake with DuckDB.")
    }
}

pub(crate) fn unsupported(path: &TablePath, feature: &str) -> Error {
    Error::unsupported(format!("table {:?} uses {feature}, which is not supported", path.to_string()))
}
