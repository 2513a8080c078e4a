//! The catalogs and storages that users have defined, opened on first use and then kept.

mod find;
mod granted;
mod link;
mod options;
mod paths;
mod secret_types;
mod secrets;
mod source;
mod state;
mod unnamed;
mod urls;

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use parking_lot::Mutex;
use skein_api::{
    Catalog, CatalogConfig, CatalogState, Connector, Error, ExternalConfig, Gauge, NoState, Result, Storage,
};
use skein_metastore::{
    self as stored, CatalogDefinition, CatalogId, Metastore, StorageDefinition, StoredOption,
};
use skein_storage::{Allowance, Policy, StorageType};

pub(crate) use self::find::StatementCatalogs;
pub(crate) use self::granted::GrantedCatalog;
pub(crate) use self::options::{altered, check_options, load_options, refuse_fixed_changes, store_options};
use self::paths::OpenStorages;
pub(crate) use self::paths::{Intent, Route};
pub(crate) use self::secret_types::{SecretType, addresses};
use self::secrets::{Completed, UsedSecrets, complete};
pub(crate) use self::secrets::{is_named, serves_paths};
pub(crate) use self::source::Source;
use self::state::StoredState;
use self::unnamed::UnnamedCatalogs;
pub(crate) use self::urls::part_password;
use crate::access::Rights;
use crate::store::Store;

pub(crate) struct Sources {
    store: Store,
    connectors: Vec<Arc<dyn Connector>>,
    policy: Policy,
    opened: Mutex<HashMap<CatalogId, (Stamp, Arc<Source>)>>,
    unnamed: UnnamedCatalogs,
    storages: OpenStorages,
}

/// All that can change under an open catalog. Each statement compares it, so that a new secret or a
/// revoked grant holds at once.
#[derive(PartialEq)]
struct Stamp {
    revisions: (i64, Option<i64>),
    secrets: (UsedSecrets, Option<UsedSecrets>),
    storage_limits: Option<(Allowance, bool)>,
    is_superusers: bool,
}

/// A definition runs with its owner's rights, whoever asks.
struct ReadyCatalog {
    options: Completed,
    storage: Option<(i64, ReadyStorage)>,
    is_superusers: bool,
}

struct ReadyStorage {
    name: String,
    kind: &'static StorageType,
    options: Completed,
    allowance: Allowance,
    is_superusers: bool,
}

impl ReadyStorage {
    fn load(store: &Metastore, storage: &StorageDefinition, allowance: Allowance) -> Result<Self> {
        let (kind, owner) = (StorageType::named(&storage.kind)?, Rights::of(store, &storage.owner)?);
        let options = complete(store, load_options(kind.options, &storage.options)?, &owner)?;
        Ok(Self { name: storage.name.clone(), kind, options, allowance, is_superusers: owner.superuser })
    }

    fn open(self, policy: &Policy) -> Result<Arc<dyn Storage>> {
        let Self { name, kind, options: Completed { options, whole_scope, .. }, allowance, is_superusers } =
            self;
        let policy = Policy { trusts_endpoint: is_superusers, ..policy.clone() };
        if let Some((scope, url)) = whole_scope.zip(options.text("url"))
            && skein_storage::open(&name, kind, scope, &policy)?.locate(url).is_err()
        {
            return Err(Error::permission_denied(format!(
                "the url of storage {name:?} is outside the SCOPE of its secret"
            )));
        }
        skein_storage::open(&name, kind, options, &Policy { allowance, ..policy })
    }
}

impl Sources {
    pub(crate) fn new(store: Store, connectors: Vec<Arc<dyn Connector>>, policy: Policy) -> Self {
        Self {
            store,
            connectors,
            policy,
            opened: Mutex::default(),
            unnamed: UnnamedCatalogs::default(),
            storages: OpenStorages::default(),
        }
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

    pub(crate) fn gauges(&self) -> impl Iterator<Item = &'static Gauge> {
        self.connectors.iter().flat_map(|connector| connector.gauges())
    }

    pub(crate) async fn open(&self, catalog: stored::Catalog) -> Result<Arc<Source>> {
        let stored::Catalog { id, revision, definition } = catalog;
        let unusable = |error: Error| error.context(format!("could not open catalog {:?}", definition.name));
        let ready = self.load(&definition).await.map_err(unusable)?;
        let storage = ready.storage.as_ref();
        let stamp = Stamp {
            revisions: (revision, storage.map(|(revision, _)| *revision)),
            secrets: (
                ready.options.secrets.clone(),
                storage.map(|(_, storage)| storage.options.secrets.clone()),
            ),
            storage_limits: storage.map(|(_, storage)| (storage.allowance.clone(), storage.is_superusers)),
            is_superusers: ready.is_superusers,
        };
        if let Some((_, source)) = self.opened.lock().get(&id).filter(|(opened, _)| *opened == stamp) {
            return Ok(Arc::clone(source));
        }

        let state = Arc::new(StoredState::new(self.store.clone(), id));
        let catalog = self.connect(&definition, ready, state).map_err(unusable)?;
        let spec = self.connector(&definition.kind)?.spec();
        let source = Arc::new(Source::new(id, definition.name, spec, catalog, self.store.clone()));
        self.forget(id);
        self.opened.lock().insert(id, (stamp, Arc::clone(&source)));
        Ok(source)
    }

    /// Whether a definition could be opened, before it is stored. Dials nothing.
    pub(crate) async fn check_catalog(&self, definition: &CatalogDefinition) -> Result<()> {
        self.connect(definition, self.load(definition).await?, Arc::new(NoState)).map(drop)
    }

    /// An external table that a connector reads, as its owner has it. Dials nothing.
    pub(crate) async fn open_external(
        &self,
        keyword: &str,
        options: &[StoredOption],
        columns: &SchemaRef,
        owner: &Arc<Rights>,
    ) -> Result<Arc<dyn Catalog>> {
        let (connector, rights) = (self.connector(keyword)?, Arc::clone(owner));
        let options = load_options(connector.spec().external_options, options)?;
        connector.open_external(ExternalConfig {
            options: self.store.call(move |store| complete(store, options, &rights)).await?.options,
            columns: Arc::clone(columns),
            allows_ambient_credentials: self.policy.ambient_credentials && owner.superuser,
        })
    }

    /// The whole of a storage, as its owner has it. Dials nothing.
    pub(crate) async fn open_storage(&self, definition: StorageDefinition) -> Result<Arc<dyn Storage>> {
        self.store
            .call(move |store| ReadyStorage::load(store, &definition, Allowance::Whole))
            .await?
            .open(&self.policy)
    }

    async fn load(&self, definition: &CatalogDefinition) -> Result<ReadyCatalog> {
        let options =
            load_options(self.connector(&definition.kind)?.spec().catalog_options, &definition.options)?;
        let (owner, storage) = (definition.owner.clone(), definition.storage);
        let load = move |store: &Metastore| {
            let owner = Rights::of(store, &owner)?;
            let storage = storage.map(|id| store.storage_by_id(id)).transpose()?.flatten().map(|storage| {
                let allowance = owner.allowance(&storage.definition.object())?;
                Ok::<_, Error>((storage.revision, ReadyStorage::load(store, &storage.definition, allowance)?))
            });
            Ok(ReadyCatalog {
                storage: storage.transpose()?,
                options: complete(store, options, &owner)?,
                is_superusers: owner.superuser,
            })
        };
        self.store.call(load).await
    }

    fn connect(
        &self,
        definition: &CatalogDefinition,
        ready: ReadyCatalog,
        state: Arc<dyn CatalogState>,
    ) -> Result<Arc<dyn Catalog>> {
        let storage = ready.storage.map(|(_, storage)| storage.open(&self.policy)).transpose()?;
        let config = CatalogConfig {
            name: definition.name.clone(),
            options: ready.options.options,
            storage,
            state,
            server_files: Arc::new(self.policy.clone()),
            allows_ambient_credentials: self.policy.ambient_credentials && ready.is_superusers,
        };
        self.connector(&definition.kind)?.open(config)
    }

    /// Lets go of a catalog's connections, which may block as they close.
    pub(crate) fn forget(&self, id: CatalogId) {
        let opened = self.opened.lock().remove(&id);
        tokio::task::spawn_blocking(move || drop(opened));
    }
}
