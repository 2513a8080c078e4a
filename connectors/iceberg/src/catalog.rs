//! The contract's catalog, over either kind of service.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use iceberg::spec::TableMetadata;
use skein_api::{
    Catalog, Check, Error, NewTable, Result, SplitReader, Storage, Table, TablePath, TableRequest,
};

use crate::definition::Definition;
use crate::service::Service;
use crate::table::IcebergTable;

/// What a catalog shares with the tables opened in it.
pub(crate) struct Lake {
    pub name: String,
    pub access: Access,
    pub service: Box<dyn Service>,
    pub storage: Arc<dyn Storage>,
}

/// How far a catalog's options let statements change it. Each level includes those before it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Define,
    Write,
}

impl Lake {
    /// Each file is checked as well when it is named, since it need not lie under its table.
    pub(crate) fn check_location(&self, path: &TablePath, metadata: &TableMetadata) -> Result<()> {
        let located = self.storage.locate(metadata.location());
        located
            .map(drop)
            .map_err(|error| error.context(format!("table {:?} is outside its storage", path.to_string())))
    }

    fn check_definable(&self) -> Result<()> {
        match self.access {
            Access::Read => Err(Error::permission_denied(format!("catalog {:?} is read-only", self.name))
                .with_detail("Its option read_only is true.")),
            Access::Define | Access::Write => Ok(()),
        }
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        self.check_definable()?;
        match self.access {
            Access::Write => Ok(()),
            Access::Read | Access::Define => {
                Err(Error::permission_denied(format!("catalog {:?} is not writable", self.name))
                    .with_hint("Give the catalog the option writable = 'true'."))
            }
        }
    }
}

pub(crate) struct IcebergCatalog(pub Arc<Lake>);

#[async_trait]
impl Catalog for IcebergCatalog {
    async fn list_namespaces(&self) -> Result<Vec<Vec<String>>> {
        let mut namespaces = self.0.service.list_namespaces().await?;
        namespaces.sort();
        Ok(namespaces)
    }

    async fn list_tables(&self, namespace: &[String]) -> Result<Vec<String>> {
        if namespace.is_empty() {
            return Ok(Vec::new());
        }
        let mut tables = self.0.service.list_tables(namespace).await?;
        tables.sort();
        Ok(tables)
    }

    async fn open_table(&self, request: TableRequest) -> Result<Arc<dyn Table>> {
        let TableRequest { path, version, .. } = request;
        if path.namespace.is_empty() {
            return Err(crate::service::no_table(&path).with_hint(NAMESPACE_HINT));
        }
        let metadata = self.0.service.load_table(&path).await?;
        self.0.check_location(&path, &metadata)?;
        Ok(Arc::new(IcebergTable::new(Arc::clone(&self.0), path, metadata, version.as_ref())?))
    }

    fn reader(&self, recipe: &[u8]) -> Result<Arc<dyn SplitReader>> {
        skein_files::reader(recipe, Arc::clone(&self.0.storage))
    }

    async fn test(&self) -> Vec<Check> {
        crate::access_test::run(&self.0).await
    }

    async fn create_namespace(
        &self,
        namespace: &[String],
        properties: BTreeMap<String, String>,
    ) -> Result<()> {
        self.0.check_definable()?;
        check_namespace(namespace)?;
        self.0.service.create_namespace(namespace, properties).await
    }

    async fn drop_namespace(&self, namespace: &[String]) -> Result<()> {
        self.0.check_definable()?;
        check_namespace(namespace)?;
        self.0.service.drop_namespace(namespace).await
    }

    async fn create_table(&self, table: NewTable) -> Result<()> {
        self.0.check_definable()?;
        check_namespace(&table.path.namespace)?;
        self.0.service.create_table(&table.path, Definition::of(&table)?).await
    }

    async fn drop_table(&self, path: &TablePath, purge: bool) -> Result<()> {
        self.0.check_definable()?;
        check_namespace(&path.namespace)?;
        if purge {
            return Err(Error::unsupported("DROP TABLE ... PURGE is not supported for Iceberg tables")
                .with_hint("Without PURGE, the table is dropped and its files are left."));
        }
        self.0.service.drop_table(path).await
    }
}

const NAMESPACE_HINT: &str = "Name an Iceberg table as catalog=>namespace.table.";

fn check_namespace(namespace: &[String]) -> Result<()> {
    if namespace.is_empty() || namespace.iter().any(String::is_empty) {
        return Err(Error::invalid("the name of a namespace is missing").with_hint(NAMESPACE_HINT));
    }
    Ok(())
}
