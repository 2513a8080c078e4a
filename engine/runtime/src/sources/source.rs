//! A connector's catalog together with the tables that users have registered in it.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use skein_api::{
    Catalog, ConnectorSpec, Error, Passport, Registered, Registration, Result, Shape, SplitReader, Table,
    TableHome, TablePath, TableRequest,
};
use skein_files::{Mapping, decode_schema, encode_schema};
use skein_metastore::{CatalogId, RegisteredTableDefinition, RegisteredTableId};

use super::options::{load_options, store_options};
use crate::store::Store;

pub(crate) struct Source {
    pub(crate) id: CatalogId,
    pub(crate) name: String,
    pub(crate) spec: &'static ConnectorSpec,
    /// The connector's own view, without the registered tables.
    pub(crate) remote: Arc<dyn Catalog>,
    store: Store,
}

impl Source {
    pub(super) fn new(
        id: CatalogId,
        name: String,
        spec: &'static ConnectorSpec,
        remote: Arc<dyn Catalog>,
        store: Store,
    ) -> Self {
        Self { id, name, spec, remote, store }
    }

    /// The same catalog, by a handle that is for one statement.
    pub(super) fn through(&self, remote: Arc<dyn Catalog>) -> Arc<Self> {
        Arc::new(Self::new(self.id, self.name.clone(), self.spec, remote, self.store.clone()))
    }

    /// Asks the source for the table's shape, and stores nothing if it cannot say.
    pub(crate) async fn register(&self, path: TablePath, registration: Registration) -> Result<()> {
        let shape = self.remote.shape(&path, &registration).await?;
        let definition = self.definition(path, Registered { registration, shape })?;
        self.store.call(move |store| store.register_table(&definition).map(drop)).await
    }

    /// Stores nothing if the table would not open.
    pub(crate) async fn alter(&self, id: RegisteredTableId, path: TablePath, new: Registered) -> Result<()> {
        self.remote
            .open_table(TableRequest { registered: Some(new.clone()), ..TableRequest::of(path.clone()) })
            .await?;
        let definition = self.definition(path, new)?;
        self.store.call(move |store| store.alter_registered_table(id, &definition)).await
    }

    fn definition(&self, path: TablePath, table: Registered) -> Result<RegisteredTableDefinition> {
        let Registered { registration: Registration { options, declared_columns }, shape: Shape(shape) } =
            table;
        let declared = declared_columns.map(|columns| encode_schema(&columns, &Mapping::fresh(&columns)));
        Ok(RegisteredTableDefinition {
            catalog: self.id,
            namespace: path.namespace,
            name: path.name,
            options: store_options(&options),
            declared_columns: declared.transpose()?,
            shape,
        })
    }

    pub(crate) async fn registered(
        &self,
        path: &TablePath,
    ) -> Result<Option<(RegisteredTableId, Registered)>> {
        let TableHome::Engine(specs) = self.spec.tables else { return Ok(None) };
        let (catalog, path) = (self.id, path.clone());
        let Some(table) = self
            .store
            .call(move |store| store.registered_table(catalog, &path.namespace, &path.name))
            .await?
        else {
            return Ok(None);
        };
        let declared = table.definition.declared_columns.as_deref().map(decode_schema).transpose()?;
        let registration = Registration {
            options: load_options(specs, &table.definition.options)?,
            declared_columns: declared.map(|(columns, _)| columns),
        };
        Ok(Some((table.id, Registered { registration, shape: Shape(table.definition.shape) })))
    }

    pub(crate) async fn all_registered(&self) -> Result<Vec<(TablePath, Registered)>> {
        let mut tables = Vec::new();
        for (namespace, name) in self.registered_names().await? {
            let path = TablePath { namespace, name };
            tables.extend(self.registered(&path).await?.map(|(_, table)| (path, table)));
        }
        Ok(tables)
    }

    async fn registered_names(&self) -> Result<Vec<(Vec<String>, String)>> {
        let catalog = self.id;
        self.store.call(move |store| store.registered_table_names(catalog)).await
    }
}

#[async_trait]
impl Catalog for Source {
    async fn list_namespaces(&self) -> Result<Vec<Vec<String>>> {
        let mut namespaces = BTreeSet::from_iter(self.remote.list_namespaces().await?);
        namespaces.extend(self.registered_names().await?.into_iter().map(|(namespace, _)| namespace));
        Ok(namespaces.into_iter().collect())
    }

    async fn default_namespace(&self) -> Result<Option<Vec<String>>> {
        self.remote.default_namespace().await
    }

    async fn list_tables(&self, namespace: &[String]) -> Result<Vec<String>> {
        let mut names = BTreeSet::from_iter(self.remote.list_tables(namespace).await?);
        names.extend(self.list_defined_tables(namespace).await?.into_iter().flatten());
        Ok(names.into_iter().collect())
    }

    async fn list_defined_tables(&self, namespace: &[String]) -> Result<Option<Vec<String>>> {
        let TableHome::Engine(_) = self.spec.tables else { return Ok(None) };
        let registered = self.registered_names().await?.into_iter();
        Ok(Some(registered.filter(|(its, _)| its == namespace).map(|(_, name)| name).collect()))
    }

    async fn open_table(&self, request: TableRequest) -> Result<Arc<dyn Table>> {
        if matches!(self.spec.tables, TableHome::Source) && !request.options.is_empty() {
            return Err(Error::unsupported(format!(
                "the tables of catalog {:?} take no options in a query",
                self.name
            )));
        }
        let registered = self.registered(&request.path).await?.map(|(_, registered)| registered);
        self.remote.open_table(TableRequest { registered, ..request }).await
    }

    fn reader(&self, recipe: &[u8]) -> Result<Arc<dyn SplitReader>> {
        self.remote.reader(recipe)
    }

    fn passport(&self, recipe: &[u8]) -> Option<Passport> {
        self.remote.passport(recipe)
    }
}
