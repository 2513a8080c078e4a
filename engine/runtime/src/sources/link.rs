//! The lake that a catalog is linked to, as that catalog's owner may use it.

use std::sync::Arc;

use async_trait::async_trait;
use skein_api::{Archive, Archives, Error, NewTable, Passport, Result, SplitReader, TablePath};
use skein_dialect::Privilege;
use skein_metastore::Catalog;
use skein_planner::TableId;
use tokio::sync::OnceCell;

use super::Source;
use crate::home::Home;

/// Opened on first use, so that listing a catalog never depends on its lake.
struct LinkedLake {
    home: Home,
    lake: Catalog,
    /// Of the catalog that has the link.
    owner: String,
    privileges: &'static [Privilege],
    opened: OnceCell<Arc<dyn Archives>>,
}

impl Home {
    /// A catalog for one statement, which may use each table of its lake in these ways.
    pub(crate) async fn open_linked(
        &self,
        catalog: &Catalog,
        privileges: &'static [Privilege],
    ) -> Result<Arc<Source>> {
        let source = self.engine.sources.open(catalog.clone()).await?;
        let remote = match self.lake_of(catalog).await? {
            None => source.remote.for_statement(),
            Some(lake) => {
                // The statement's catalogs hold the result, which must not hold them in turn.
                let home = Self { catalogs: Arc::default(), ..self.clone() };
                let (lake, owner) = (lake.clone(), catalog.definition.owner.clone());
                let lake = LinkedLake { home, lake, owner, privileges, opened: OnceCell::new() };
                source.remote.linked_to(Arc::new(lake))
            }
        };
        Ok(remote.map_or_else(|| Arc::clone(&source), |remote| source.through(remote)))
    }
}

impl LinkedLake {
    async fn authorised(&self, path: &TablePath) -> Result<&Arc<dyn Archives>> {
        let name = &self.lake.definition.name;
        let table = TableId { catalog: name.clone(), path: path.clone() };
        let owner = self.home.as_owner(self.owner.clone()).await?;
        for &privilege in self.privileges {
            owner.authorise(privilege, &table).await?;
        }
        let open = async || {
            let archives = self.home.engine.sources.open(self.lake.clone()).await?.remote.archives();
            archives.ok_or_else(|| Error::internal(format!("catalog {name:?} keeps no history")))
        };
        self.opened.get_or_try_init(open).await
    }
}

#[async_trait]
impl Archives for LinkedLake {
    async fn open(&self, path: &TablePath, snapshot: Option<i64>) -> Result<Option<Arc<dyn Archive>>> {
        self.authorised(path).await?.open(path, snapshot).await
    }

    async fn create(&self, table: NewTable) -> Result<()> {
        self.authorised(&table.path).await?.create(table).await
    }

    fn reader(&self, recipe: &[u8]) -> Result<Arc<dyn SplitReader>> {
        self.opened
            .get()
            .ok_or_else(|| Error::internal("a lake was read before it was opened"))?
            .reader(recipe)
    }

    fn passport(&self, recipe: &[u8]) -> Option<Passport> {
        self.opened.get()?.passport(recipe)
    }
}
