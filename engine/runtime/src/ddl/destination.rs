//! Where a new table goes.

use std::sync::Arc;

use skein_api::{Error, Result, TableHome, TablePath};
use skein_dialect::{Name, Privilege, QualifiedName};
use skein_planner::{Environment, NATIVE_CATALOG, NamedCatalog, TableId, find_namespace};

use super::namespaces::no_such_namespace;
use crate::environment::StatementEnvironment;
use crate::home::{TEMP_SCHEMA, may_drop_table};
use crate::native::NewNativeTable;

pub(crate) struct Destination {
    /// `None` for a native table, temporary or not.
    source: Option<NamedCatalog>,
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
        let kind = environment.home.visible_catalog(&catalog).await?.definition.kind;
        let registers =
            matches!(environment.engine().sources.connector(&kind)?.spec().tables, TableHome::Engine(_));
        let source = environment.catalog(&catalog).await?;
        match find_namespace(source.catalog.as_ref(), source_namespace).await? {
            Some(found) => at(Some(source), found),
            // The source says best why it wants a namespace.
            None if source_namespace.is_empty() => at(Some(source), Vec::new()),
            // The namespace of a registered table begins with the table.
            None if registers => {
                at(Some(source), source_namespace.iter().map(|level| level.text.clone()).collect())
            }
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
            Some(source) => {
                let is_listed =
                    source.catalog.list_tables(&self.path.namespace).await?.contains(&self.path.name);
                // One that is hidden must not pass for one that is missing.
                if !is_listed {
                    environment.authorise(Privilege::Insert, &self.id()).await?;
                }
                Ok(is_listed)
            }
            None => environment.home.has_table(&self.path).await,
        }
    }

    /// For a native table. Anyone may have temporary ones.
    pub(crate) fn require_create(&self, environment: &StatementEnvironment) -> Result<()> {
        match self.path.namespace.concat() {
            schema if schema == TEMP_SCHEMA => Ok(()),
            schema => environment.require_create(&schema),
        }
    }

    /// As of now, to spare an upload. Replacing the table checks again.
    pub(crate) async fn require_replace(&self, environment: &StatementEnvironment) -> Result<()> {
        let old = environment.engine().native.find(&self.path).await?;
        old.map_or(Ok(()), |old| may_drop_table(environment.rights(), &old.definition))
    }

    /// Returns the number of rows.
    pub(crate) async fn create_native(
        &self,
        environment: &StatementEnvironment,
        table: NewNativeTable,
    ) -> Result<u64> {
        match self.path.namespace.concat() {
            schema if schema == TEMP_SCHEMA => environment.home.temporary.create(table).await,
            schema => {
                environment.engine().native.create(schema, Arc::clone(&environment.home.rights), table).await
            }
        }
    }
}

pub(crate) fn already_exists(table: &TableId) -> Error {
    Error::already_exists(format!("table {:?} already exists", table.to_string()))
}
