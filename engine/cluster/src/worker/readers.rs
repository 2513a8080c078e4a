//! From a scan's passport to its reader.

use std::sync::Arc;

use async_trait::async_trait;
use skein_api::{
    Archive, Archives, Catalog, CatalogConfig, Connector, Error, NewTable, NoState, Options, Passport,
    Result, SplitReader, Storage, TablePath,
};
use skein_proto::cluster::{self as proto, Source};
use skein_storage::Policy;

use super::WorkerSetup;

/// The scans of one job share their connections.
#[derive(Default)]
pub(super) struct Readers(Vec<(Source, Opened)>);

#[derive(Clone)]
enum Opened {
    Storage(Arc<dyn Storage>),
    Catalog(Arc<dyn Catalog>),
}

impl Readers {
    pub(super) fn open(&mut self, passport: &Passport, setup: &WorkerSetup) -> Result<Arc<dyn SplitReader>> {
        let Passport { source: Some(source), recipe, history } = passport else { return Err(damaged()) };
        match (self.open_source(source, setup)?, history) {
            (Opened::Storage(storage), _) if source.connector.is_empty() => {
                skein_files::reader(recipe, storage)
            }
            (Opened::Storage(storage), _) => connector(source, setup)?.storage_reader(storage, recipe),
            (Opened::Catalog(catalog), None) => catalog.reader(recipe),
            (Opened::Catalog(catalog), Some(history)) => {
                let history = Arc::new(History(self.open(history, setup)?));
                catalog.linked_to(history).ok_or_else(damaged)?.reader(recipe)
            }
        }
    }

    fn open_source(&mut self, source: &Source, setup: &WorkerSetup) -> Result<Opened> {
        if let Some((_, opened)) = self.0.iter().find(|(known, _)| known == source) {
            return Ok(opened.clone());
        }
        let storage = source
            .storage
            .as_ref()
            .map(|it| skein_storage::admit(it, setup.ambient_credentials))
            .transpose()?;
        let opened = match &source.catalog {
            None => Opened::Storage(storage.ok_or_else(damaged)?),
            Some(proto::Catalog { name, options, allows_ambient_credentials }) => {
                let connector = connector(source, setup)?;
                Opened::Catalog(connector.open(CatalogConfig {
                    name: name.clone(),
                    options: Options::from_settings(connector.spec().catalog_options, options)?,
                    storage,
                    state: Arc::new(NoState),
                    server_files: Arc::new(Policy::default()),
                    allows_ambient_credentials: *allows_ambient_credentials && setup.ambient_credentials,
                })?)
            }
        };
        self.0.push((source.clone(), opened.clone()));
        Ok(opened)
    }
}

fn connector<'a>(source: &Source, setup: &'a WorkerSetup) -> Result<&'a dyn Connector> {
    let found = setup.connectors.iter().find(|it| it.spec().keywords.contains(&source.connector.as_str()));
    found.map(AsRef::as_ref).ok_or_else(damaged)
}

/// A linked lake, of which a worker has just the one scan.
struct History(Arc<dyn SplitReader>);

#[async_trait]
impl Archives for History {
    fn reader(&self, _: &[u8]) -> Result<Arc<dyn SplitReader>> {
        Ok(Arc::clone(&self.0))
    }

    async fn open(&self, _: &TablePath, _: Option<i64>) -> Result<Option<Arc<dyn Archive>>> {
        Err(Error::internal("a worker opens no tables"))
    }

    async fn create(&self, _: NewTable) -> Result<()> {
        Err(Error::internal("a worker creates no tables"))
    }
}

fn damaged() -> Error {
    Error::internal("the passport of a scan is damaged")
}
