//! The catalog `default` as one user's session sees it: the native tables, the session's temporary
//! ones, and the tables in which Skein describes itself.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use skein_api::{Catalog, Error, Result, SplitReader, Table, TablePath, TableRequest};
use skein_dialect::{Name, Privilege, QualifiedName};
use skein_metastore::{Metastore, NativeTableDefinition, Object};
use skein_planner::{NATIVE_CATALOG, NamedCatalog, TableId};

use crate::access::{Needs, Rights, denied};
use crate::engine::Shared;
use crate::native::{OpenNativeTable, TemporaryTables};
use crate::position::Advance;
use crate::settings::Settings;
use crate::sources::{GrantedCatalog, StatementCatalogs};
use crate::system;

pub(crate) const TEMP_SCHEMA: &str = "temp";

pub(crate) fn is_reserved_schema(name: &str) -> bool {
    name == TEMP_SCHEMA || system::has_schema(name)
}

#[derive(Clone)]
pub(crate) struct Home {
    pub(crate) engine: Arc<Shared>,
    /// The caller's or, within a view, its owner's.
    pub(crate) rights: Arc<Rights>,
    pub(crate) caller: Arc<Rights>,
    pub(crate) temporary: Arc<TemporaryTables>,
    pub(crate) aliases: Arc<BTreeMap<String, String>>,
    /// The caller's, for `pg_catalog`, which tells of the catalog that their session is in.
    pub(crate) settings: Arc<Settings>,
    pub(crate) needs: Arc<Needs>,
    pub(crate) advance: Arc<Advance>,
    pub(crate) catalogs: Arc<StatementCatalogs>,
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
    /// For work that belongs to no session.
    pub(crate) fn new(engine: Arc<Shared>, rights: Rights) -> Self {
        let rights = Arc::new(rights);
        Self {
            temporary: Arc::new(engine.native.temporary_tables()),
            engine,
            caller: Arc::clone(&rights),
            rights,
            aliases: Arc::default(),
            settings: Arc::default(),
            needs: Arc::default(),
            advance: Arc::default(),
            catalogs: Arc::default(),
        }
    }

    /// This catalog or any other.
    pub(crate) async fn catalog(&self, name: &QualifiedName) -> Result<NamedCatalog> {
        if name.schema.is_none() && name.name.text == NATIVE_CATALOG {
            return Ok(NamedCatalog { name: NATIVE_CATALOG.to_owned(), catalog: Arc::new(self.clone()) });
        }
        let stored = self.find_catalog(name).await?;
        Ok(NamedCatalog {
            name: stored.definition.name.clone(),
            catalog: Arc::new(GrantedCatalog::new(self.clone(), stored)),
        })
    }

    /// The same statement, going on with the rights of a view's owner.
    pub(crate) async fn as_owner(&self, owner: String) -> Result<Self> {
        let rights = self.engine.native.owners.rights(&self.engine.store, owner).await?;
        Ok(Self { rights, aliases: Arc::default(), ..self.clone() })
    }

    /// Whoever may use a native schema is told which of its tables are missing. No source is asked.
    pub(crate) async fn authorise(&self, privilege: Privilege, table: &TableId) -> Result<()> {
        let (rights, path) = (&self.rights, &table.path);
        let is_held = match (table.is_native(), part(&path.namespace), path.namespace.as_slice()) {
            _ if rights.superuser => true,
            (false, ..) => {
                let catalog = self.find_catalog(&Name::exact(&table.catalog).into()).await?;
                rights.holds_in_catalog(privilege, &catalog.definition.object(), path)
            }
            // These hold only what is the caller's.
            (true, Part::Temporary | Part::System(_), _) => true,
            (true, Part::Native, [schema]) if rights.holds(privilege, &Object::table(schema, &path.name)) => {
                true
            }
            (true, Part::Native, namespace) => {
                if let [schema] = namespace
                    && self.engine.store.call(Metastore::schema_names).await?.contains(schema)
                {
                    rights.require(Privilege::Usage, &Object::schema(schema))?;
                }
                self.engine.native.find(path).await?.ok_or_else(|| no_such_table(path))?;
                false
            }
        };
        if !is_held {
            return Err(denied(&rights.user, privilege, format_args!("table {:?}", table.to_string())));
        }
        self.needs.add_table(&rights.user, privilege, table);
        Ok(())
    }

    /// A table that holds its own rows, temporary or not.
    pub(crate) async fn open_native(&self, path: &TablePath) -> Result<Option<OpenNativeTable>> {
        match part(&path.namespace) {
            Part::Native => self
                .engine
                .native
                .find(path)
                .await?
                .map_or(Ok(None), |found| self.engine.native.open_table(found)),
            Part::Temporary => self.temporary.open_table(&path.name).await,
            Part::System(_) => Ok(None),
        }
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
        schemas.retain(|schema| self.rights.may_use_schema(schema));
        schemas.extend(system::LISTED_SCHEMAS.iter().map(|schema| (*schema).to_owned()));
        schemas.extend((!self.temporary.names().is_empty()).then(|| TEMP_SCHEMA.to_owned()));
        Ok(schemas.into_iter().map(|schema| vec![schema]).collect())
    }

    async fn list_tables(&self, namespace: &[String]) -> Result<Vec<String>> {
        match part(namespace) {
            Part::Native => {
                let (schema, mut names) = (namespace.concat(), self.engine.native.names(namespace).await?);
                names.retain(|name| self.rights.sees(&Object::table(&schema, name)));
                Ok(names)
            }
            Part::Temporary => Ok(self.temporary.names()),
            Part::System(schema) => Ok(system::names(schema)),
        }
    }

    async fn open_table(&self, request: TableRequest) -> Result<Arc<dyn Table>> {
        let path = &request.path;
        let table = match part(&path.namespace) {
            Part::Native | Part::Temporary => self.open_native(path).await?.map(|table| Arc::new(table) as _),
            Part::System(schema) => {
                // Even through a view, they tell of what the caller may see.
                self.needs.add_listing(&self.caller);
                system::open_table(
                    Self { rights: Arc::clone(&self.caller), ..self.clone() },
                    schema,
                    &path.name,
                )
            }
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
            Part::Native => {
                self.engine.native.drop_table(path, |table| may_drop_table(&self.rights, table)).await?
            }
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

pub(crate) fn may_drop_table(rights: &Rights, table: &NativeTableDefinition) -> Result<()> {
    rights.require_table_owner(table)?;
    match table.view {
        Some(_) => {
            Err(Error::invalid(format!("{:?} is a view, not a table", table.name))
                .with_hint("Use DROP VIEW."))
        }
        None => Ok(()),
    }
}

fn no_such_table(path: &TablePath) -> Error {
    Error::not_found(format!("table {:?} does not exist", path.to_string()))
}
