//! The contract's catalog. A DuckLake schema is a namespace of one level.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use skein_api::{
    BatchStream, Catalog, Check, Connector, Error, Issuer, NewTable, Passport, Result, SplitReader, Table,
    TablePath, TableRequest,
};
use tokio::sync::OnceCell;

use crate::connector::{DuckLakeConnector, KEYWORD};
use crate::lake::{Lake, unsupported};
use crate::metadata::{self, Entry, Snapshot};
use crate::schema::Columns;
use crate::table::DuckLakeTable;

pub(crate) struct DuckLakeCatalog {
    lake: Arc<Lake>,
    /// Within one statement, the snapshot that was current when its first table was opened.
    current: Option<OnceCell<Snapshot>>,
}

impl DuckLakeCatalog {
    pub(crate) fn new(lake: Arc<Lake>) -> Self {
        Self { lake, current: None }
    }

    async fn load_table(&self, request: TableRequest) -> Result<DuckLakeTable> {
        let TableRequest { path, version, .. } = request;
        let (transaction, settings) = self.lake.begin().await?;
        let transaction = &*transaction;
        let find = async {
            let current = match &self.current {
                Some(shared) => *shared.get_or_try_init(|| Snapshot::current(transaction)).await?,
                None => Snapshot::current(transaction).await?,
            };
            let snapshot = match &version {
                Some(selector) => Snapshot::select(transaction, &path, selector).await?,
                None => current,
            };
            let entry = Entry::find(transaction, &path, snapshot, current).await?;
            if settings.is_encrypted {
                return Err(unsupported(&path, "encryption"));
            }
            Ok((snapshot, metadata::column_rows(transaction, entry.id).await?, entry))
        };
        let (snapshot, column_rows, entry) = find.await.map_err(|error| self.lake.blame(error))?;
        let folder = entry.folder(self.lake.data_path.as_ref().unwrap_or(&settings.data_path));
        self.lake.check_folder(&path, &folder)?;
        let columns = Columns::new(column_rows, snapshot).map_err(|error| {
            error.context(format!("the columns of table {:?} are not valid", path.to_string()))
        })?;
        Ok(DuckLakeTable {
            lake: Arc::clone(&self.lake),
            path,
            entry,
            folder,
            snapshot,
            columns: Arc::new(columns),
        })
    }
}

#[async_trait]
impl Catalog for DuckLakeCatalog {
    fn for_statement(&self) -> Option<Arc<dyn Catalog>> {
        Some(Arc::new(Self { lake: Arc::clone(&self.lake), current: Some(OnceCell::new()) }))
    }

    async fn list_namespaces(&self) -> Result<Vec<Vec<String>>> {
        let (transaction, _) = self.lake.begin().await?;
        let names = metadata::schema_names(&*transaction).await.map_err(|error| self.lake.blame(error))?;
        Ok(BTreeSet::from_iter(names).into_iter().map(|name| vec![name]).collect())
    }

    async fn list_tables(&self, namespace: &[String]) -> Result<Vec<String>> {
        let [schema] = namespace else { return Ok(Vec::new()) };
        let (transaction, _) = self.lake.begin().await?;
        let names = metadata::table_names(&*transaction, schema).await;
        Ok(BTreeSet::from_iter(names.map_err(|error| self.lake.blame(error))?).into_iter().collect())
    }

    async fn open_table(&self, request: TableRequest) -> Result<Arc<dyn Table>> {
        if request.path.namespace.len() != 1 {
            return Err(Error::not_found(format!("table {:?} does not exist", request.path.to_string()))
                .with_hint(
                    "Name a DuckLake table as catalog=>schema.table. DuckDB's default schema is main.",
                ));
        }
        Ok(Arc::new(self.load_table(request).await?))
    }

    fn reader(&self, recipe: &[u8]) -> Result<Arc<dyn SplitReader>> {
        DuckLakeConnector.storage_reader(Arc::clone(&self.lake.storage), recipe)
    }

    fn passport(&self, recipe: &[u8]) -> Option<Passport> {
        Some(Issuer::of_storage(KEYWORD, self.lake.storage.as_ref())?.issue(recipe))
    }

    async fn test(&self) -> Vec<Check> {
        crate::access_test::run(&self.lake).await
    }

    async fn create_namespace(&self, _: &[String], _: BTreeMap<String, String>) -> Result<()> {
        Err(self.lake.read_only())
    }

    async fn drop_namespace(&self, _: &[String]) -> Result<()> {
        Err(self.lake.read_only())
    }

    async fn create_table(&self, _: NewTable) -> Result<()> {
        Err(self.lake.read_only())
    }

    async fn create_table_as(&self, _: NewTable, _: BatchStream) -> Result<u64> {
        Err(self.lake.read_only())
    }

    async fn drop_table(&self, _: &TablePath, _: bool) -> Result<()> {
        Err(self.lake.read_only())
    }
}
