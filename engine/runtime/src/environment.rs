//! A session as one statement sees it.

use std::sync::Arc;

use async_trait::async_trait;
use skein_api::{Error, Result};
use skein_dialect::{Name, QualifiedName};
use skein_planner::{Environment, NATIVE_CATALOG, NamedCatalog, Privilege, TableId, pick};
use tokio_util::sync::CancellationToken;

use crate::engine::Shared;
use crate::home::{Home, TEMP_SCHEMA, is_reserved_schema};
use crate::settings::Settings;
use crate::sources::Source;

/// The user's rights and the session's settings, as they stood when the statement began.
pub(crate) struct StatementEnvironment {
    pub(crate) home: Home,
    pub(crate) settings: Settings,
    pub(crate) cancellation: CancellationToken,
}

impl StatementEnvironment {
    pub(crate) fn engine(&self) -> &Shared {
        &self.home.engine
    }

    /// The schemas of the native catalog that are searched. In another catalog, just the default.
    pub(crate) fn native_search_path(&self) -> Vec<String> {
        if self.settings.catalog == NATIVE_CATALOG {
            self.settings.search_path.clone()
        } else {
            Settings::default().search_path
        }
    }

    /// The stored schema that a name means. With no name, the first on the search path that exists.
    pub(crate) async fn schema(&self, name: Option<&Name>) -> Result<String> {
        let schemas = self.engine().store.call(|store| store.schema_names()).await?;
        let Some(name) = name else {
            return self.native_search_path().into_iter().find(|schema| schemas.contains(schema)).ok_or_else(
                || {
                    Error::not_found("no schema on the search path can hold new objects")
                        .with_hint("Name a schema, or SET search_path.")
                },
            );
        };
        refuse_reserved_schema(name)?;
        pick("schema", name, &schemas, |schema| schema)?.cloned().ok_or_else(|| {
            Error::not_found(format!("schema {:?} does not exist", name.text)).suggest(&name.text, &schemas)
        })
    }

    pub(crate) async fn source(&self, name: &QualifiedName) -> Result<Arc<Source>> {
        self.engine().sources.get(name).await
    }

    pub(crate) fn require_superuser(&self, action: &str) -> Result<()> {
        if self.home.user.superuser {
            return Ok(());
        }
        Err(Error::permission_denied(format!("permission denied to {action}"))
            .with_detail(format_args!("User {:?} is not a superuser.", self.user())))
    }
}

pub(crate) fn refuse_reserved_schema(name: &Name) -> Result<()> {
    if is_reserved_schema(&name.text) {
        return Err(Error::invalid(format!("schema {:?} is reserved", name.text))
            .with_detail("Skein keeps it and what is in it."));
    }
    Ok(())
}

#[async_trait]
impl Environment for StatementEnvironment {
    fn user(&self) -> &str {
        &self.home.user.name
    }

    fn current_schema(&self) -> (&str, &str) {
        (&self.settings.catalog, self.settings.schema())
    }

    /// A temporary table hides any other, and Skein's own schemas are in sight from every catalog.
    fn search_path(&self, namespace: &[Name], table: &Name) -> (QualifiedName, Vec<Vec<Name>>) {
        let (catalog, namespaces) = match namespace {
            [] if self.home.temporary.answers_to(table) => {
                (NATIVE_CATALOG, vec![vec![Name::exact(TEMP_SCHEMA)]])
            }
            [] => (
                self.settings.catalog.as_str(),
                self.settings.search_path.iter().map(|schema| vec![Name::exact(schema)]).collect(),
            ),
            [schema] if is_reserved_schema(&schema.text) => (NATIVE_CATALOG, vec![namespace.to_vec()]),
            _ => (self.settings.catalog.as_str(), vec![namespace.to_vec()]),
        };
        (Name::exact(catalog).into(), namespaces)
    }

    fn time_zone(&self) -> &str {
        &self.settings.time_zone
    }

    fn pushdown(&self) -> bool {
        self.settings.pushdown
    }

    fn stable_order(&self) -> bool {
        self.settings.stable_order
    }

    fn cancellation(&self) -> &CancellationToken {
        &self.cancellation
    }

    async fn catalog(&self, name: &QualifiedName) -> Result<NamedCatalog> {
        self.home.catalog(name).await
    }

    async fn holds(&self, _: Privilege, table: &TableId) -> Result<bool> {
        self.home.may_use(table).await
    }
}
