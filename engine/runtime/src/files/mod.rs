//! Plain files, as statements name them: in FROM, as external tables, and in COPY.

mod clauses;
pub(crate) mod copy;

use std::sync::Arc;

use arrow::datatypes::Schema;
use skein_api::{Catalog, Error, Result, Storage};
use skein_files::{Columns, FileOptions, FileSet};
use skein_planner::FileRequest;

pub(crate) use self::clauses::{Access, Clauses};
use crate::environment::StatementEnvironment;
use crate::sources::Intent;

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
        let (storage, reached) = self.storage_for(location, &clauses.access, Intent::Read).await?;
        self.home.needs.add_files(&self.home.rights, location, &clauses.access.settled(self).await?);
        Ok(FileSet { storage, location: reached, options, task: self.engine().planner.task() })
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
        Ok(self.file_set(&request.location, &clauses).await?.into_catalog(columns))
    }
}
