//! The metastore, for async callers.

use std::sync::Arc;

use skein_api::{Error, Result};
use skein_metastore::Metastore;

#[derive(Clone)]
pub(crate) struct Store(Arc<Metastore>);

impl Store {
    pub(crate) fn new(metastore: Metastore) -> Self {
        Self(Arc::new(metastore))
    }

    /// For start-up, which may block.
    pub(crate) fn blocking(&self) -> &Metastore {
        &self.0
    }

    pub(crate) fn writes(&self) -> u64 {
        self.0.writes()
    }

    /// Runs on a blocking thread. Once started it runs to its end, even if the caller is dropped.
    pub(crate) async fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Metastore) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let metastore = Arc::clone(&self.0);
        tokio::task::spawn_blocking(move || call(&metastore))
            .await
            .map_err(|failure| Error::internal("a metastore call did not finish").with_detail(failure))?
    }
}
