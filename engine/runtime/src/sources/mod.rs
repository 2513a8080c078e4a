//! The catalogs and storages that users have defined, opened on first use and then kept.

mod options;
mod source;
mod state;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use skein_api::{CatalogConfig, CatalogState, Connector, Error, Gauge, Options, Result, Storage};
use skein_dialect::QualifiedName;
use skein_metastore::{self as stored, CatalogId};
use skein_planner::pick;
use skein_storage::{Policy, StorageType};

use self::options::load_options;
pub(crate) use self::options::{check_options, store_options};
pub(crate) use self::source::Source;
pub(crate) use self::state::NoState;
use self::state::StoredState;
use crate::store::Store;

pub(crate) struct Sources {
    store: Store,
    connectors: Vec<Arc<dyn Connector>>,
    policy: Policy,
    opened: Mutex<HashMap<CatalogId, (Revisions, Arc<Source>)>>,
}

/// Of a catalog and of its storage.
type Revisions = (i64, Option<i64>);

impl Sources {
    pub(crate) fn new(store: Store, connectors: Vec<Arc<dyn Connector>>, policy: Policy) -> Self {
        Self { store, connectors, policy, opened: Mutex::default() }
    }

    pub(crate) fn connector(&self, keyword: &str) -> Result<&dyn Connector> {
        let connectors = self.connectors.iter().map(AsRef::as_ref);
        connectors.clone().find(|connector| connector.spec().keywords.contains(&keyword)).ok_or_else(|| {
            let known: Vec<&str> =
                connectors.flat_map(|connector| connector.spec().keywords).copied().collect();
            Error::unsupported(format!("{keyword} catalogs are not supported"))
                .with_hint(format!("The kinds of catalog are: {}.", known.join(", ")))
        })
    }

    /// The definition that a name means.
    pub(crate) async fn find(&self, name: &QualifiedName) -> Result<stored::Catalog> {
        let QualifiedName { schema, name } = name.clone();
        let find = move |store: &stored::Metastore| {
            let names = store.catalog_names()?;
            let found = pick("catalog", &name, &names, |name| name)?
                .map(|name| store.catalog(name))
                .transpose()?
                .flatten();
            let missing = || Error::not_found(format!("catalog {:?} does not exist", name.text));
            let catalog = found.ok_or_else(|| missing().suggest(&name.text, &names))?;
            match schema {
                Some(schema)
                    if pick("schema", &schema, [&catalog.definition.schema], |own| own)?.is_none() =>
                {
                    Err(missing().with_detail(format_args!("It is not in schema {:?}.", schema.text)))
                }
                _ => Ok(catalog),
            }
        };
        self.store.call(find).await
    }

    pub(crate) async fn get(&self, name: &QualifiedName) -> Result<Arc<Source>> {
        self.open(self.find(name).await?).await
    }

    pub(crate) fn gauges(&self) -> impl Iterator<Item = &'static Gauge> {
        self.connectors.iter().flat_map(|connector| connector.gauges())
    }

    async fn open(&self, catalog: stored::Catalog) -> Result<Arc<Source>> {
        let stored::Catalog { id, revision, definition } = catalog;
        let storage = match definition.storage {
            Some(storage) => self.store.call(move |store| store.storage_by_id(storage)).await?,
            None => None,
        };
        let revisions = (revision, storage.as_ref().map(|storage| storage.revision));
        if let Some((_, source)) = self.opened.lock().get(&id).filter(|(opened, _)| *opened == revisions) {
            return Ok(Arc::clone(source));
        }

        let connector = self.connector(&definition.kind)?;
        let options = load_options(connector.spec().catalog_options, &definition.options)?;
        let state = Arc::new(StoredState::new(self.store.clone(), id));
        let catalog = self.open_catalog(connector, &definition.name, options, storage.as_ref(), state)?;
        let source =
            Arc::new(Source::new(id, definition.name, connector.spec(), catalog, self.store.clone()));
        self.opened.lock().insert(id, (revisions, Arc::clone(&source)));
        Ok(source)
    }

    pub(crate) fn open_catalog(
        &self,
        connector: &dyn Connector,
        name: &str,
        options: Options,
        storage: Option<&stored::Storage>,
        state: Arc<dyn CatalogState>,
    ) -> Result<Arc<dyn skein_api::Catalog>> {
        let storage = storage.map(|storage| {
            let kind = StorageType::named(&storage.definition.kind)?;
            self.open_storage(
                &storage.definition.name,
                kind,
                load_options(kind.options, &storage.definition.options)?,
            )
        });
        connector.open(CatalogConfig { name: name.to_owned(), options, storage: storage.transpose()?, state })
    }

    pub(crate) fn open_storage(
        &self,
        name: &str,
        kind: &StorageType,
        options: Options,
    ) -> Result<Arc<dyn Storage>> {
        skein_storage::open(name, kind, options, &self.policy)
    }

    /// Lets go of a dropped catalog's connections, which may block as they close.
    pub(crate) fn forget(&self, id: CatalogId) {
        let opened = self.opened.lock().remove(&id);
        tokio::task::spawn_blocking(move || drop(opened));
    }
}
