//! Paths, as statements name them: in FROM, as external tables, and in COPY.

mod clauses;
pub(crate) mod copy;
pub(crate) mod stdio;
mod text_format;

use std::sync::Arc;

use arrow::datatypes::Schema;
use skein_api::{Catalog, Error, Result, Storage};
use skein_files::{Columns, FileOptions, FileSet, Format};
use skein_planner::FileRequest;

pub(crate) use self::clauses::{Access, Clauses};
use crate::environment::StatementEnvironment;
use crate::sources::Intent;

/// The formats that a connector reads, each with the keyword of that connector.
const TABLE_FORMATS: [(&str, &str); 3] =
    [("DELTA", "DELTA"), ("DELTATABLE", "DELTA"), ("ICEBERG", "ICEBERG")];

fn table_format(word: &str) -> Option<&'static str> {
    TABLE_FORMATS.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(word)).map(|(_, keyword)| keyword)
}

/// The one spelling of the word after `STORED AS`.
pub(crate) fn stored_as(word: &str) -> Result<String> {
    let known =
        Format::named(word).map(|format| format.to_string()).or(table_format(word).map(str::to_owned));
    known.ok_or_else(|| {
        Error::unsupported(format!("STORED AS {word} is not supported"))
            .with_hint("Use PARQUET, ORC, CSV, JSON, DELTA, ICEBERG or TABLE.")
    })
}

impl StatementEnvironment {
    /// Authorises a path. Dials nothing.
    pub(crate) async fn storage_for(
        &self,
        location: &str,
        access: &Access,
        intent: Intent,
    ) -> Result<(Arc<dyn Storage>, String)> {
        let (route, location) = access.route(self, location).await?;
        let storage = self.engine().sources.storage_for(&self.home.rights, &location, route, intent).await?;
        Ok((storage, location))
    }

    pub(crate) async fn file_set(&self, location: &str, clauses: &Clauses) -> Result<FileSet> {
        let options = FileOptions::for_reading(clauses.format_options(), &self.settings.time_zone)?;
        let (storage, location) = self.storage_to_read(location, &clauses.access).await?;
        Ok(FileSet { storage, location, options, task: self.engine().planner.task() })
    }

    async fn storage_to_read(&self, location: &str, access: &Access) -> Result<(Arc<dyn Storage>, String)> {
        let reached = self.storage_for(location, access, Intent::Read).await?;
        self.home.needs.add_files(&self.home.rights, location, &access.settled(self).await?);
        Ok(reached)
    }

    /// A catalog in which every name means what lies at a path. Dials nothing.
    pub(crate) async fn catalog_at(
        &self,
        location: &str,
        clauses: &Clauses,
        columns: Columns,
    ) -> Result<Arc<dyn Catalog>> {
        let format = clauses.format_options().find(|(key, _)| *key == "format");
        let Some(keyword) = format.and_then(|(_, word)| table_format(word)) else {
            return Ok(self.file_set(location, clauses).await?.into_catalog(columns));
        };
        if let Some((key, _)) = clauses.format_options().find(|option| Some(*option) != format) {
            return Err(Error::invalid(format!("option {key:?} is not supported for format {keyword}"))
                .with_hint("Such a table takes only the options that say how to reach it."));
        }
        if !matches!(columns, Columns::Inferred(types) if types.is_empty()) {
            return Err(Error::invalid(format!("columns cannot be declared for format {keyword}"))
                .with_hint("Leave them out. The table has its own."));
        }
        let (storage, location) = self.storage_to_read(location, &clauses.access).await?;
        self.engine().sources.connector(keyword)?.open_location(storage, &location)
    }

    /// For `FROM 'path'`, and the functions that read files.
    pub(crate) async fn requested_files(&self, request: &FileRequest) -> Result<Arc<dyn Catalog>> {
        let clauses = Clauses::of_pairs(
            request.options.iter().map(|(key, value)| (key.clone(), value.as_str().into())),
        );
        if clauses.access.is_inline() {
            return Err(Error::invalid("a query cannot hold credentials")
                .with_hint("Keep them in a storage, or a secret."));
        }
        let columns = match request.columns.as_ref() {
            [] => Columns::Inferred(request.types.clone()),
            declared => Columns::Declared(Arc::new(Schema::new(declared.to_vec()))),
        };
        self.catalog_at(&request.location, &clauses, columns).await
    }
}
