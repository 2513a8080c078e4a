//! The contract's catalog, over either kind of service.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use skein_api::{
    Archives, BatchStream, Catalog, Check, Error, NewTable, Passport, Result, SplitReader, Table, TablePath,
    TableRequest,
};

use crate::definition::Definition;
use crate::lake::Lake;
use crate::service::no_table;
use crate::{access_test, append, purge, reader};

const NAMESPACE_HINT: &str = "Name an Iceberg table as catalog=>namespace.table.";

pub(crate) struct IcebergCatalog(pub Arc<Lake>);

impl IcebergCatalog {
    /// Whether things may be created and dropped in a namespace.
    fn check_definable_in(&self, namespace: &[String]) -> Result<()> {
        self.0.check_definable()?;
        if namespace.is_empty() || namespace.iter().any(String::is_empty) {
            return Err(Error::invalid("the name of a namespace is missing").with_hint(NAMESPACE_HINT));
        }
        self.0.namespaces.check(&self.0.name, namespace)
    }
}

#[async_trait]
impl Catalog for IcebergCatalog {
    async fn list_namespaces(&self) -> Result<Vec<Vec<String>>> {
        let mut namespaces = self.0.service.list_namespaces().await?;
        namespaces.retain(|namespace| self.0.namespaces.allows(namespace));
        namespaces.sort();
        Ok(namespaces)
    }

    async fn list_tables(&self, namespace: &[String]) -> Result<Vec<String>> {
        if namespace.is_empty() {
            return Ok(Vec::new());
        }
        self.0.namespaces.check(&self.0.name, namespace)?;
        let mut tables = self.0.service.list_tables(namespace).await?;
        tables.sort();
        Ok(tables)
    }

    async fn open_table(&self, request: TableRequest) -> Result<Arc<dyn Table>> {
        let TableRequest { path, version, .. } = request;
        if path.namespace.is_empty() {
            return Err(no_table(&path).with_hint(NAMESPACE_HINT));
        }
        self.0.namespaces.check(&self.0.name, &path.namespace)?;
        let loaded = self.0.service.load_table(&path).await?;
        Ok(Arc::new(self.0.table(path, loaded, version.as_ref())?))
    }

    fn reader(&self, recipe: &[u8]) -> Result<Arc<dyn SplitReader>> {
        reader::of(&self.0, recipe)
    }

    fn passport(&self, recipe: &[u8]) -> Option<Passport> {
        reader::passport(&self.0, recipe)
    }

    async fn test(&self) -> Vec<Check> {
        access_test::run(self).await
    }

    async fn create_namespace(
        &self,
        namespace: &[String],
        properties: BTreeMap<String, String>,
    ) -> Result<()> {
        self.check_definable_in(namespace)?;
        self.0.service.create_namespace(namespace, properties).await
    }

    async fn drop_namespace(&self, namespace: &[String]) -> Result<()> {
        self.check_definable_in(namespace)?;
        self.0.service.drop_namespace(namespace).await
    }

    async fn create_table(&self, table: NewTable) -> Result<()> {
        self.check_definable_in(&table.path.namespace)?;
        self.0.service.create_table(&table.path, &Definition::of(&table)?).await
    }

    async fn create_table_as(&self, table: NewTable, rows: BatchStream) -> Result<u64> {
        self.check_definable_in(&table.path.namespace)?;
        self.0.check_writable()?;
        append::create_table_as(&self.0, &table.path, &Definition::of(&table)?, rows).await
    }

    async fn drop_table(&self, path: &TablePath, purge: bool) -> Result<()> {
        self.check_definable_in(&path.namespace)?;
        if purge {
            purge::run(&self.0, path, self.0.service.load_table(path).await?).await
        } else {
            self.0.service.drop_table(path).await
        }
    }

    fn archives(&self) -> Option<Arc<dyn Archives>> {
        Some(Arc::new(Self(Arc::clone(&self.0))))
    }
}
