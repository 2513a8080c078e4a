//! `CREATE ICEBERG CATALOG` and its options.

use std::sync::Arc;

use skein_api::{Catalog, CatalogConfig, Connector, ConnectorSpec, Error, OptionSpec, Result, TableHome};

use crate::catalog::{Access, IcebergCatalog, Lake};
use crate::service::{Embedded, Rest, Service};

const EMBEDDED_URI: &str = "local:";

static SPEC: ConnectorSpec = ConnectorSpec {
    keywords: &["ICEBERG"],
    needs_storage: true,
    catalog_options: &[
        OptionSpec::text("uri", "The address of a REST catalog, or 'local:' for the embedded one.")
            .required()
            .address(),
        OptionSpec::text("warehouse", "The warehouse to ask a REST catalog for, by name or location."),
        OptionSpec::flag("writable", "Whether rows may be added to its tables.").default("false"),
        OptionSpec::flag("read_only", "Whether to refuse CREATE and DROP within it too.").default("false"),
    ],
    tables: TableHome::Source,
    external_options: &[],
};

#[derive(Clone, Copy, Debug, Default)]
pub struct IcebergConnector;

impl Connector for IcebergConnector {
    fn spec(&self) -> &'static ConnectorSpec {
        &SPEC
    }

    fn open(&self, config: CatalogConfig) -> Result<Arc<dyn Catalog>> {
        let CatalogConfig { name, options, storage, state, .. } = config;
        let storage = storage.ok_or_else(|| Error::invalid("an Iceberg catalog needs a storage"))?;
        let access = match (options.flag("read_only"), options.flag("writable")) {
            (true, true) => {
                return Err(Error::invalid(r#"options "read_only" and "writable" cannot both be true"#));
            }
            (true, false) => Access::Read,
            (false, false) => Access::Define,
            (false, true) => Access::Write,
        };
        let service: Box<dyn Service> = match (options.require("uri")?.trim(), options.text("warehouse")) {
            (EMBEDDED_URI, None) => Box::new(Embedded::new(state, Arc::clone(&storage))?),
            (EMBEDDED_URI, Some(_)) => {
                return Err(Error::invalid(r#"option "warehouse" does not apply to the embedded catalog"#)
                    .with_detail("Its tables lie under the url of its storage."));
            }
            (uri, warehouse) => Box::new(Rest::new(uri, warehouse)?),
        };
        Ok(Arc::new(IcebergCatalog(Arc::new(Lake { name, access, service, storage }))))
    }
}
