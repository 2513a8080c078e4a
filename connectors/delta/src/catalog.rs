//! Names for folders. The engine keeps them, so a catalog here is little more than a storage.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use skein_api::{
    Catalog, Check, Error, Issuer, Passport, Registration, Result, Shape, SplitReader, Storage, Table,
    TablePath, TableRequest,
};

use crate::connector::LOCATION;
use crate::folder::Folder;
use crate::table::DeltaTable;

const HOW_TO_REGISTER: &str =
    "Register a Delta table with CREATE TABLE catalog=>namespace.table WITH (location = '...').";

pub(crate) struct DeltaCatalog {
    pub(crate) storage: Arc<dyn Storage>,
    pub(crate) tables: Tables,
}

pub(crate) enum Tables {
    /// The catalog of this name.
    RegisteredIn(String),
    /// Every name means the table in this folder.
    At(String),
}

#[async_trait]
impl Catalog for DeltaCatalog {
    async fn list_namespaces(&self) -> Result<Vec<Vec<String>>> {
        Ok(Vec::new())
    }

    async fn list_tables(&self, _namespace: &[String]) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn open_table(&self, request: TableRequest) -> Result<Arc<dyn Table>> {
        let TableRequest { path, registered, version, options } = request;
        let location = match (&self.tables, &registered) {
            (Tables::At(location), _) => location,
            (Tables::RegisteredIn(_), Some(table)) => table.registration.options.require(LOCATION)?,
            (Tables::RegisteredIn(catalog), None) => {
                return Err(Error::not_found(format!("table \"{catalog}=>{path}\" does not exist")));
            }
        };
        // With another location, a grant on one table would open every table of the storage.
        if !options.is_empty() {
            return Err(Error::unsupported("a Delta table takes no options in a query"));
        }
        let folder = Folder::new(Arc::clone(&self.storage), location)?;
        Ok(Arc::new(DeltaTable::open(folder, version.as_ref()).await?))
    }

    fn reader(&self, recipe: &[u8]) -> Result<Arc<dyn SplitReader>> {
        skein_files::reader(recipe, Arc::clone(&self.storage))
    }

    fn passport(&self, recipe: &[u8]) -> Option<Passport> {
        Some(Issuer::of_files(self.storage.as_ref())?.issue(recipe))
    }

    async fn test(&self) -> Vec<Check> {
        self.storage.test().await
    }

    /// Nothing is kept: every statement takes the columns from the log.
    async fn shape(&self, path: &TablePath, registration: &Registration) -> Result<Shape> {
        if path.namespace.is_empty() || path.namespace.iter().any(String::is_empty) {
            return Err(Error::invalid("the name of a namespace is missing").with_hint(HOW_TO_REGISTER));
        }
        if registration.declared_columns.is_some() {
            return Err(Error::unsupported("a Delta table takes no list of columns")
                .with_detail("It must exist already, and its log gives its columns.")
                .with_hint(HOW_TO_REGISTER));
        }
        let folder = Folder::new(Arc::clone(&self.storage), registration.options.require(LOCATION)?)?;
        DeltaTable::open(folder, None).await.map(|_| Shape(Vec::new()))
    }

    async fn create_namespace(&self, _: &[String], _: BTreeMap<String, String>) -> Result<()> {
        Err(no_namespace_definitions().with_hint(HOW_TO_REGISTER))
    }

    async fn drop_namespace(&self, _: &[String]) -> Result<()> {
        Err(no_namespace_definitions().with_hint("Drop its tables."))
    }
}

fn no_namespace_definitions() -> Error {
    Error::unsupported("the namespaces of a Delta catalog are not created or dropped")
        .with_detail("One exists for as long as a table is registered in it.")
}
