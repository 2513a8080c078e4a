//! The databases behind `STORED AS TABLE`. Tables with the same options share a catalog that has no
//! name, and so its connections and, within a statement, its transaction.

use std::sync::Arc;

use parking_lot::Mutex;
use skein_api::{Catalog, CatalogConfig, Connector, Error, NoState, Options, Result};
use skein_metastore::StoredOption;

use super::secrets::complete;
use super::{Sources, load_options};
use crate::home::Home;

/// Nothing says when the last table with some options has gone. One that is not in use holds no connection.
const MOST_KEPT: usize = 256;

/// The most recently used last.
#[derive(Default)]
pub(super) struct UnnamedCatalogs(Mutex<Vec<(Options, Arc<dyn Catalog>)>>);

impl UnnamedCatalogs {
    fn get_or_open(
        &self,
        options: Options,
        open: impl FnOnce(&Options) -> Result<Arc<dyn Catalog>>,
    ) -> Result<Arc<dyn Catalog>> {
        let mut kept = self.0.lock();
        let catalog = match kept.iter().position(|(its, _)| *its == options) {
            Some(position) => kept.remove(position).1,
            None => open(&options)?,
        };
        let excess = kept.len().saturating_sub(MOST_KEPT);
        kept.drain(..excess);
        kept.push((options, Arc::clone(&catalog)));
        Ok(catalog)
    }
}

impl Sources {
    /// The connector that takes a URL, and the option that it goes in.
    pub(crate) fn connector_at(&self, url: &str) -> Result<(&dyn Connector, &'static str)> {
        let found = self.connectors.iter().find_map(|connector| {
            let option = connector.spec().catalog_options.iter().find(|spec| spec.kind.takes_url(url))?;
            Some((connector.as_ref(), option.name))
        });
        found.ok_or_else(|| {
            Error::invalid("the LOCATION is not that of a database")
                .with_hint("Start it with postgresql://, mysql:// or sqlite://.")
        })
    }
}

impl Home {
    /// With this user's secrets, for this statement. Dials nothing.
    pub(crate) async fn open_unnamed(
        &self,
        keyword: &str,
        options: &[StoredOption],
    ) -> Result<Arc<dyn Catalog>> {
        let (sources, rights) = (&self.engine.sources, Arc::clone(&self.rights));
        let connector = sources.connector(keyword)?;
        let options = load_options(connector.spec().catalog_options, options)?;
        let options = sources.store.call(move |store| complete(store, options, &rights)).await?.options;
        let open = |options: &Options| {
            connector.open(CatalogConfig {
                name: String::new(),
                options: options.clone(),
                storage: None,
                state: Arc::new(NoState),
                server_files: Arc::new(sources.policy.clone()),
                allows_ambient_credentials: false,
            })
        };
        self.catalogs.unnamed.get_or_open(options, |options| {
            let shared = sources.unnamed.get_or_open(options.clone(), open)?;
            Ok(shared.for_statement().unwrap_or(shared))
        })
    }
}
