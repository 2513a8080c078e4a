//! The durable map that each catalog is given.

use async_trait::async_trait;
use skein_api::{CatalogState, Result};
use skein_metastore::CatalogId;

use crate::store::Store;

pub(super) struct StoredState {
    store: Store,
    catalog: CatalogId,
}

impl StoredState {
    pub(super) fn new(store: Store, catalog: CatalogId) -> Self {
        Self { store, catalog }
    }
}

#[async_trait]
impl CatalogState for StoredState {
    async fn get(&self, key: &str) -> Result<Option<String>> {
        let (catalog, key) = (self.catalog, key.to_owned());
        self.store.call(move |store| store.state(catalog, &key)).await
    }

    async fn list(&self, prefix: &str) -> Result<Vec<(String, String)>> {
        let (catalog, prefix) = (self.catalog, prefix.to_owned());
        self.store.call(move |store| store.list_state(catalog, &prefix)).await
    }

    async fn compare_and_set(&self, key: &str, expected: Option<&str>, new: Option<&str>) -> Result<bool> {
        let (catalog, key) = (self.catalog, key.to_owned());
        let (expected, new) = (expected.map(str::to_owned), new.map(str::to_owned));
        self.store
            .call(move |store| {
                store.compare_and_set_state(catalog, &key, expected.as_deref(), new.as_deref())
            })
            .await
    }
}
