//! The catalog `default` as one user's session sees it: the native tables, the session's temporary
//! ones, and the tables in which Skein describes itself.

use std::sync::Arc;

use async_trait::async_trait;
use skein_api::{Catalog, Error, Result, SplitReader, Table, TablePath, TableRequest};
use skein_dialect::QualifiedName;
use skein_metastore::{Metastore, User};
use skein_planner::{NATIVE_CATALOG, NamedCatalog, TableId};

use crate::engine::Shared;
use crate::native::TemporaryTables;
use crate::system;

pub(crate) const TEMP_SCHEMA: &str = "temp";

pub(crate) fn is_reserved_schema(name: &str) -> bool {
    name == TEMP_SCHEMA || system::SCHEMAS.contains(&name)
}

#[derive(Clone)]
pub(crate) struct Home {
    pub(crate) engine: Arc<Shared>,
    pub(crate) user: User,
    pub(crate) temporary: Arc<TemporaryTables>,
}

/// Which of the three a namespace holds.
enum Part<'a> {
    Native,
    Temporary,
    System(&'a str),
}

fn part(namespace: &[String]) -> Part<'_> {
    match namespace {
        [schema] if schema == TEMP_SCHEMA => Part::Temporary,
        [schema] if is_reserved_schema(schema) => Part::System(schema),
        _ => Part::Native,
    }
}

impl Home {
    /// This catalog or any other.
    pub(crate) async fn catalog(&self, name: &QualifiedName) -> Result<NamedCatalog> {
        if name.schema.is_none() && name.name.text == NATIVE_CATALOG {
            return Ok(NamedCatalog { name: NATIVE_CATALOG.to_owned(), catalog: Arc::new(self.clone()) });
        }
        let source = self.engine.sources.get(name).await?;
        Ok(NamedCatalog { name: source.name.clone(), catalog: source })
    }

    /// Superusers and owners may use a table. Skein's own schemas show each user only what is theirs.
    pub(crate) async fn may_use(&self, table: &TableId) -> Result<bool> {
        if self.user.superuser || table.is_native() && !matches!(part(&table.path.namespace), Part::Native) {
            return Ok(true);
        }
        let table = table.clone();
        let owner = move |store: &Metastore| match table.path.namespace.as_slice() {
            [schema] if table.is_native() => {
                Ok(store.native_table(schema, &table.path.name)?.map(|table| table.definition.owner))
            }
            _ => Ok(store.catalog(&table.catalog)?.map(|catalog| catalog.definition.owner)),
        };
        Ok(self.engine.store.call(owner).await?.is_some_and(|owner| owner == self.user.name))
    }

    pub(crate) async fn has_table(&self, path: &TablePath) -> Result<bool> {
        Ok(match part(&path.namespace) {
            Part::Native => self.engine.native.find(path).await?.is_some(),
            _ => self.list_tables(&path.namespace).await?.contains(&path.name),
        })
    }
}

#[async_trait]
impl Catalog for Home {
    async fn list_namespaces(&self) -> Result<Vec<Vec<String>>> {
        let mut schemas = self.engine.store.call(|store| store.schema_names()).await?;
        schemas.extend(system::SCHEMAS.iter().map(|schema| (*schema).to_owned()));
        schemas.extend((!self.temporary.names().is_empty()).then(|| TEMP_SCHEMA.to_owned()));
        Ok(schemas.into_iter().map(|schema| vec![schema]).collect())
    }

    async fn list_tables(&self, namespace: &[String]) -> Result<Vec<String>> {
        match part(namespace) {
            Part::Native => self.engine.native.names(namespace).await,
            Part::Temporary => Ok(self.temporary.names()),
            Part::System(schema) => Ok(system::names(schema)),
        }
    }

    async fn open_table(&self, request: TableRequest) -> Result<Arc<dyn Table>> {
        let path = &request.path;
        let table = match part(&path.namespace) {
            Part::Native => self.engine.native.open_table(path).await?,
            Part::Temporary => self.temporary.open_table(&path.name),
            Part::System(schema) => system::open_table(self, schema, &path.name),
        };
        match (table.ok_or_else(|| no_such_table(path))?, &request.version) {
            (table, None) => Ok(table),
            _ => Err(Error::unsupported(format!("table {:?} keeps no past versions", path.to_string()))),
        }
    }

    fn reader(&self, recipe: &[u8]) -> Result<Arc<dyn SplitReader>> {
        system::reader(recipe).map_or_else(|| self.engine.native.reader(recipe), Ok)
    }

    /// The files always go, once the statements that are reading them have ended.
    async fn drop_table(&self, path: &TablePath, _purge: bool) -> Result<()> {
        let dropped = match part(&path.namespace) {
            Part::Native => self.engine.native.drop_table(path).await?,
            Part::Temporary => self.temporary.drop_table(&path.name),
            Part::System(_) => {
                return Err(Error::invalid(format!(
                    "table {:?} is Skein's own, and cannot be dropped",
                    path.to_string()
                )));
            }
        };
        if dropped { Ok(()) } else { Err(no_such_table(path)) }
    }
}

fn no_such_table(path: &TablePath) -> Error {
    Error::not_found(format!("table {:?} does not exist", path.to_string()))
}
