//! Where a new table goes.

use std::sync::Arc;

use skein_api::{Catalog, Error, Result, TablePath};
use skein_dialect::{Name, QualifiedName};
use skein_planner::{Environment, NATIVE_CATALOG, TableId, find_namespace};

use super::namespaces::no_such_namespace;
use crate::environment::StatementEnvironment;
use crate::home::TEMP_SCHEMA;
use crate::native::NewNativeTable;
use crate::sources::Source;

pub(crate) struct Destination {
    /// `None` for a native table, temporary or not.
    pub(super) source: Option<Arc<Source>>,
    pub(super) path: TablePath,
}

impl Destination {
    pub(crate) async fn of(
        environment: &StatementEnvironment,
        catalog: Option<QualifiedName>,
        namespace: &[Name],
        name: &str,
        temporary: bool,
    ) -> Result<Self> {
        let at =
            |source, namespace| Ok(Self { source, path: TablePath { namespace, name: name.to_owned() } });
        let may_be_native = catalog.as_ref().is_none_or(|catalog| catalog.name.text == NATIVE_CATALOG);
        match namespace {
            [] if temporary && may_be_native => return at(None, vec![TEMP_SCHEMA.to_owned()]),
            [schema] if schema.text == TEMP_SCHEMA && may_be_native => {
                return at(None, vec![TEMP_SCHEMA.to_owned()]);
            }
            _ if temporary => {
                return Err(Error::invalid("a temporary table cannot be given a catalog or a schema"));
            }
            _ => {}
        }

        let (current_catalog, current_schema) = environment.current_schema();
        let implied = [Name::exact(current_schema)];
        let source_namespace = if catalog.is_none() && namespace.is_empty() { &implied } else { namespace };
        let catalog = catalog.unwrap_or_else(|| Name::exact(current_catalog).into());
        if catalog.name.text == NATIVE_CATALOG {
            return match namespace {
                [] | [_] => at(None, vec![environment.schema(namespace.first()).await?]),
                _ => Err(Error::invalid("the name of a native table has only a schema and a table")),
            };
        }
        let source = environment.source(&catalog).await?;
        match find_namespace(source.as_ref(), source_namespace).await? {
            Some(found) => at(Some(source), found),
            // The source says best why it wants a namespace.
            None if source_namespace.is_empty() => at(Some(source), Vec::new()),
            None => Err(no_such_namespace(&source.name, source_namespace)),
        }
    }

    pub(crate) fn id(&self) -> TableId {
        TableId {
            catalog: self.source.as_ref().map_or(NATIVE_CATALOG, |source| &source.name).to_owned(),
            path: self.path.clone(),
        }
    }

    /// As of now. Creating the table checks again.
    pub(crate) async fn is_taken(&self, environment: &StatementEnvironment) -> Result<bool> {
        match &self.source {
            Some(source) => Ok(source.list_tables(&self.path.namespace).await?.contains(&self.path.name)),
            None => environment.home.has_table(&self.path).await,
        }
    }

    /// Returns the number of rows.
    pub(crate) async fn create_native(
        &self,
        environment: &StatementEnvironment,
        table: NewNativeTable,
    ) -> Result<u64> {
        match self.path.namespace.concat() {
            schema if schema == TEMP_SCHEMA => environment.home.temporary.create(table).await,
            schema => environment.engine().native.create(schema, environment.user().to_owned(), table).await,
        }
    }
}

pub(crate) fn already_exists(table: &TableId) -> Error {
    Error::already_exists(format!("table {:?} already exists", table.to_string()))
}
