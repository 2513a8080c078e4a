//! A catalog as one user sees it.

use std::sync::Arc;

use async_trait::async_trait;
use skein_api::{Catalog, Error, Passport, Result, SplitReader, Table, TablePath, TableRequest};
use skein_dialect::Privilege;
use skein_metastore::{self as stored, Object};
use tokio::sync::OnceCell;

use super::Source;
use crate::home::Home;

/// Lists only what the user may see. It is opened on first use, so a user with no grant cannot make
/// the server dial it, or learn why it will not open.
pub(crate) struct GrantedCatalog {
    home: Home,
    object: Object,
    stored: stored::Catalog,
    source: Arc<OnceCell<Arc<Source>>>,
}

impl GrantedCatalog {
    pub(crate) fn new(home: Home, stored: stored::Catalog) -> Self {
        Self { source: home.catalogs.slot(stored.id), object: stored.definition.object(), home, stored }
    }

    fn seen(&self, namespace: &[String], mut names: Vec<String>) -> Vec<String> {
        let path = |name: &String| TablePath { namespace: namespace.to_vec(), name: name.clone() };
        names.retain(|name| self.home.rights.sees_in_catalog(&self.object, &path(name)));
        names
    }

    async fn source(&self) -> Result<&Arc<Source>> {
        self.source.get_or_try_init(|| self.home.open_linked(&self.stored, &[Privilege::Select])).await
    }
}

#[async_trait]
impl Catalog for GrantedCatalog {
    async fn list_namespaces(&self) -> Result<Vec<Vec<String>>> {
        if !self.home.rights.sees(&self.object) {
            return Ok(Vec::new());
        }
        let mut namespaces = self.source().await?.list_namespaces().await?;
        namespaces.retain(|namespace| self.home.rights.sees_namespace(&self.object, namespace));
        Ok(namespaces)
    }

    async fn default_namespace(&self) -> Result<Option<Vec<String>>> {
        if !self.home.rights.sees(&self.object) {
            return Ok(None);
        }
        let namespace = self.source().await?.default_namespace().await?;
        Ok(namespace.filter(|namespace| self.home.rights.sees_namespace(&self.object, namespace)))
    }

    async fn list_tables(&self, namespace: &[String]) -> Result<Vec<String>> {
        if !self.home.rights.sees_namespace(&self.object, namespace) {
            return Ok(Vec::new());
        }
        Ok(self.seen(namespace, self.source().await?.list_tables(namespace).await?))
    }

    async fn list_defined_tables(&self, namespace: &[String]) -> Result<Option<Vec<String>>> {
        if !self.home.rights.sees_namespace(&self.object, namespace) {
            return Ok(None);
        }
        Ok(self
            .source()
            .await?
            .list_defined_tables(namespace)
            .await?
            .map(|names| self.seen(namespace, names)))
    }

    /// The planner has authorised it.
    async fn open_table(&self, request: TableRequest) -> Result<Arc<dyn Table>> {
        self.source().await?.open_table(request).await
    }

    fn reader(&self, recipe: &[u8]) -> Result<Arc<dyn SplitReader>> {
        self.source
            .get()
            .ok_or_else(|| Error::internal("a catalog was read before it was opened"))?
            .reader(recipe)
    }

    fn passport(&self, recipe: &[u8]) -> Option<Passport> {
        self.source.get()?.passport(recipe)
    }
}
