//! The contract's catalog: a whole database, or one of its tables under any name.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use parking_lot::Mutex;
use skein_api::counters::catalog_call;
use skein_api::{
    BatchStream, Catalog, Check, Error, ErrorKind, Issuer, NewTable, Passport, Result, SplitReader, Table,
    TablePath, TableRequest,
};

use crate::column::Description;
use crate::external::External;
use crate::pool::Pool;
use crate::scan::Reader;
use crate::session::Session;
use crate::table::{Columns, RemoteTable};

#[derive(Clone)]
pub(crate) struct RemoteCatalog {
    pub(crate) pool: Arc<Pool>,
    /// The pins hold it, so a statement that is only prepared holds no connection.
    session: Arc<Mutex<Weak<Session>>>,
    only: Option<Arc<External>>,
    issuer: Option<Issuer>,
}

impl RemoteCatalog {
    pub(crate) fn new(pool: Arc<Pool>, issuer: Option<Issuer>) -> Self {
        Self { pool, session: Arc::default(), only: None, issuer }
    }

    pub(crate) fn session(&self) -> Arc<Session> {
        self.session_at(None)
    }

    /// With a moment, the session follows another process's.
    pub(crate) fn session_at(&self, moment: Option<String>) -> Arc<Session> {
        let mut shared = self.session.lock();
        let session = shared.upgrade().filter(|session| session.followed == moment);
        let session = session.unwrap_or_else(|| Arc::new(Session::new(Arc::clone(&self.pool), moment)));
        *shared = Arc::downgrade(&session);
        session
    }

    fn read_only(&self) -> Error {
        Error::unsupported(format!("{} catalogs are read-only", self.pool.dialect().name()))
    }

    async fn describe(&self, path: TablePath) -> Result<Description> {
        let missing = Error::not_found(format!("table {:?} does not exist", path.to_string()));
        let mut transaction = self.pool.begin().await?;
        let describe =
            transaction.ask(|connection| Box::pin(async move { connection.describe(&path).await }));
        catalog_call(describe).await?.ok_or(missing)
    }
}

#[async_trait]
impl Catalog for RemoteCatalog {
    fn for_statement(&self) -> Option<Arc<dyn Catalog>> {
        Some(Arc::new(Self::new(Arc::clone(&self.pool), self.issuer.clone())))
    }

    fn single_table(&self, name: &str, declared: Option<SchemaRef>) -> Result<Arc<dyn Catalog>> {
        let only = External::new(name, declared, self.pool.dialect())?;
        Ok(Arc::new(Self { only: Some(Arc::new(only)), ..self.clone() }))
    }

    async fn list_namespaces(&self) -> Result<Vec<Vec<String>>> {
        catalog_call(self.pool.begin().await?.ask(|connection| connection.namespaces())).await
    }

    async fn default_namespace(&self) -> Result<Option<Vec<String>>> {
        let name =
            catalog_call(self.pool.begin().await?.ask(|connection| connection.default_namespace())).await?;
        Ok(name.map(|name| vec![name]))
    }

    async fn list_tables(&self, namespace: &[String]) -> Result<Vec<String>> {
        let (mut transaction, namespace) = (self.pool.begin().await?, namespace.to_vec());
        let list = transaction.ask(|connection| Box::pin(async move { connection.tables(&namespace).await }));
        catalog_call(list).await
    }

    async fn open_table(&self, request: TableRequest) -> Result<Arc<dyn Table>> {
        if request.version.is_some() {
            return Err(Error::unsupported(format!(
                "table {:?} keeps no past versions",
                request.path.to_string()
            )));
        }
        let columns = match &self.only {
            None => Columns::Found(self.describe(request.path).await?),
            Some(only) => match &only.declared {
                None => Columns::Found(only.describe(&mut self.pool.begin().await?).await?),
                Some(declared) => Columns::Declared(Arc::clone(declared), Arc::clone(only)),
            },
        };
        Ok(Arc::new(RemoteTable::new(self.clone(), columns)))
    }

    fn reader(&self, recipe: &[u8]) -> Result<Arc<dyn SplitReader>> {
        Ok(Arc::new(Reader::new(self, recipe)?))
    }

    fn passport(&self, recipe: &[u8]) -> Option<Passport> {
        Some(self.issuer.as_ref()?.issue(recipe))
    }

    async fn test(&self) -> Vec<Check> {
        let answers = Check::passed("endpoint", "The database answers.");
        let untried = |name| Check::not_tried(name, "An earlier check failed.");
        match self.pool.begin().await {
            Ok(mut transaction) => {
                let namespaces = transaction.ask(|connection| connection.namespaces()).await;
                let list = namespaces.map(|found| format!("Listed {} namespace(s).", found.len()));
                vec![
                    answers,
                    Check::passed("login", "The database admits the server."),
                    Check::of("list", list),
                ]
            }
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                vec![answers, Check::failed("login", &error), untried("list")]
            }
            Err(error) => vec![Check::failed("endpoint", &error), untried("login"), untried("list")],
        }
    }

    async fn create_namespace(&self, _: &[String], _: BTreeMap<String, String>) -> Result<()> {
        Err(self.read_only())
    }

    async fn drop_namespace(&self, _: &[String]) -> Result<()> {
        Err(self.read_only())
    }

    async fn create_table(&self, _: NewTable) -> Result<()> {
        Err(self.read_only())
    }

    async fn create_table_as(&self, _: NewTable, _: BatchStream) -> Result<u64> {
        Err(self.read_only())
    }

    async fn drop_table(&self, _: &TablePath, _: bool) -> Result<()> {
        Err(self.read_only())
    }
}
