//! A session as one statement sees it.

use std::sync::Arc;

use async_trait::async_trait;
use skein_api::{Error, Result};
use skein_dialect::{Name, QualifiedName};
use skein_metastore::User;
use skein_planner::{Environment, NATIVE_CATALOG, NamedCatalog, Privilege, TableId, pick};
use tokio_util::sync::CancellationToken;

use crate::engine::Shared;
use crate::settings::Settings;
use crate::sources::Source;

/// The user's rights and the session's settings, as they stood when the statement began.
pub(crate) struct StatementEnvironment {
    pub(crate) engine: Arc<Shared>,
    pub(crate) user: User,
    pub(crate) settings: Settings,
    pub(crate) cancellation: CancellationToken,
}

impl StatementEnvironment {
    /// The schema that a name means. With no name, the first on the search path that exists.
    pub(crate) async fn schema(&self, name: Option<&Name>) -> Result<String> {
        let schemas = self.engine.store.call(|store| store.schema_names()).await?;
        match name {
            Some(name) => pick("schema", name, &schemas, |schema| schema)?.cloned().ok_or_else(|| {
                Error::not_found(format!("schema {:?} does not exist", name.text))
                    .suggest(&name.text, &schemas)
            }),
            None => {
                self.settings.search_path.iter().find(|schema| schemas.contains(schema)).cloned().ok_or_else(
                    || {
                        Error::not_found("no schema on the search path exists")
                            .with_hint("Name a schema, or SET search_path.")
                    },
                )
            }
        }
    }

    pub(crate) async fn source(&self, name: &QualifiedName) -> Result<Arc<Source>> {
        self.engine.sources.open(self.engine.sources.find(name).await?).await
    }

    pub(crate) fn require_superuser(&self, action: &str) -> Result<()> {
        if self.user.superuser {
            return Ok(());
        }
        Err(Error::permission_denied(format!("permission denied to {action}"))
            .with_detail(format_args!("User {:?} is not a superuser.", self.user.name)))
    }

    async fn owner(&self, table: &TableId) -> Result<Option<String>> {
        let table = table.clone();
        let owner = move |store: &skein_metastore::Metastore| match table.path.namespace.as_slice() {
            [schema] if table.is_native() => {
                Ok(store.native_table(schema, &table.path.name)?.map(|table| table.definition.owner))
            }
            _ => Ok(store.catalog(&table.catalog)?.map(|catalog| catalog.definition.owner)),
        };
        self.engine.store.call(owner).await
    }
}

#[async_trait]
impl Environment for StatementEnvironment {
    fn user(&self) -> &str {
        &self.user.name
    }

    fn search_path(&self) -> &[String] {
        &self.settings.search_path
    }

    fn pushdown(&self) -> bool {
        self.settings.pushdown
    }

    fn cancellation(&self) -> &CancellationToken {
        &self.cancellation
    }

    fn native_catalog(&self) -> NamedCatalog {
        NamedCatalog { name: NATIVE_CATALOG.to_owned(), catalog: Arc::clone(&self.engine.native) as _ }
    }

    async fn catalog(&self, name: &QualifiedName) -> Result<NamedCatalog> {
        if name.schema.is_none() && name.name.text == NATIVE_CATALOG {
            return Ok(self.native_catalog());
        }
        let source = self.source(name).await?;
        Ok(NamedCatalog { name: source.name.clone(), catalog: source })
    }

    async fn holds(&self, _: Privilege, table: &TableId) -> Result<bool> {
        Ok(self.user.superuser || self.owner(table).await?.is_some_and(|owner| owner == self.user.name))
    }
}
