//! `CREATE ICEBERG CATALOG`, and tables by their location.

use std::sync::Arc;

use skein_api::{
    Catalog, CatalogConfig, Connector, ConnectorSpec, Error, Issuer, Result, Storage, TableHome,
};

use crate::catalog::IcebergCatalog;
use crate::lake::{Access, Lake};
use crate::located::LocatedTable;
use crate::namespaces::Namespaces;
use crate::options::{OPTIONS, check_embedded};
use crate::service::{Embedded, Rest, Service};

const EMBEDDED_URI: &str = "local:";

static SPEC: ConnectorSpec = ConnectorSpec {
    keywords: &["ICEBERG"],
    needs_storage: true,
    links_to: None,
    catalog_options: OPTIONS,
    tables: TableHome::Source,
    external_options: &[],
};

#[derive(Clone, Copy, Debug, Default)]
pub struct IcebergConnector;

impl Connector for IcebergConnector {
    fn spec(&self) -> &'static ConnectorSpec {
        &SPEC
    }

    fn open_location(&self, storage: Arc<dyn Storage>, location: &str) -> Result<Arc<dyn Catalog>> {
        Ok(Arc::new(LocatedTable { storage, location: location.to_owned() }))
    }

    fn open(&self, config: CatalogConfig) -> Result<Arc<dyn Catalog>> {
        let options = &config.options;
        let storage =
            config.storage.clone().ok_or_else(|| Error::invalid("an Iceberg catalog needs a storage"))?;
        let access = match (options.flag("read_only"), options.flag("writable")) {
            (true, true) => {
                return Err(Error::invalid(r#"options "read_only" and "writable" cannot both be true"#));
            }
            (true, false) => Access::Read,
            (false, false) => Access::Define,
            (false, true) => Access::Write,
        };
        let namespaces = Namespaces::of(options)?;
        let reads_files =
            ["ssl_ca_info", "ssl_ca_path", "ssl_crl_file"].iter().any(|name| options.is_given(name));
        let issuer = Issuer::of_catalog("ICEBERG", &config).filter(|_| !reads_files);
        let service: Box<dyn Service> = if options.require("uri")?.trim() == EMBEDDED_URI {
            check_embedded(options)?;
            Box::new(Embedded::new(config.state, Arc::clone(&storage))?)
        } else {
            Box::new(Rest::new(&config, namespaces.clone())?)
        };
        let lake = Lake {
            name: config.name,
            access,
            namespaces,
            service,
            storage,
            vended: Default::default(),
            issuer,
        };
        Ok(Arc::new(IcebergCatalog(Arc::new(lake))))
    }
}
