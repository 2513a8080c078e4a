//! `CREATE DELTA CATALOG`, and the options of its tables.

use std::sync::Arc;

use skein_api::{
    Catalog, CatalogConfig, Connector, ConnectorSpec, Error, OptionSpec, Result, Storage, TableHome,
};

use crate::catalog::{DeltaCatalog, Tables};

pub(crate) const LOCATION: &str = "location";

static SPEC: ConnectorSpec = ConnectorSpec {
    keywords: &["DELTA"],
    needs_storage: true,
    links_to: None,
    catalog_options: &[],
    tables: TableHome::Engine(&[
        OptionSpec::text(LOCATION, "The folder that holds the table's _delta_log.").required()
    ]),
    external_options: &[],
};

#[derive(Clone, Copy, Debug, Default)]
pub struct DeltaConnector;

impl Connector for DeltaConnector {
    fn spec(&self) -> &'static ConnectorSpec {
        &SPEC
    }

    fn open(&self, config: CatalogConfig) -> Result<Arc<dyn Catalog>> {
        let storage = config.storage.ok_or_else(|| Error::invalid("a Delta catalog needs a storage"))?;
        Ok(Arc::new(DeltaCatalog { storage, tables: Tables::RegisteredIn(config.name) }))
    }

    fn open_location(&self, storage: Arc<dyn Storage>, location: &str) -> Result<Arc<dyn Catalog>> {
        Ok(Arc::new(DeltaCatalog { storage, tables: Tables::At(location.to_owned()) }))
    }
}
