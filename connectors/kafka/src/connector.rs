//! The connector, and the services that a catalog or an external table reaches.

use std::sync::Arc;
use std::time::Duration;

use skein_api::{
    Catalog, CatalogConfig, Connector, ConnectorSpec, Error, ExternalConfig, Gauge, Issuer, Options, Result,
    TableHome, TablePath,
};
use skein_records::Registry;

use crate::broker::{CONSUMERS, Cluster};
use crate::catalog::KafkaCatalog;
use crate::external::{self, EXTERNAL_OPTIONS};
use crate::history::LakeSettings;
use crate::options::{self, CATALOG_OPTIONS, TABLE_OPTIONS};

/// `CREATE KAFKA CATALOG` and `ENGINE = KAFKA`, for Apache Kafka and the brokers that speak its
/// protocol.
#[derive(Clone, Copy, Debug, Default)]
pub struct KafkaConnector;

impl Connector for KafkaConnector {
    fn spec(&self) -> &'static ConnectorSpec {
        &ConnectorSpec {
            keywords: &["KAFKA", "REDPANDA"],
            needs_storage: false,
            links_to: Some("ICEBERG"),
            catalog_options: CATALOG_OPTIONS,
            tables: TableHome::Engine(TABLE_OPTIONS),
            external_options: EXTERNAL_OPTIONS,
        }
    }

    fn open(&self, config: CatalogConfig) -> Result<Arc<dyn Catalog>> {
        let issuer = Issuer::of_catalog("KAFKA", &config);
        let CatalogConfig { name, options, allows_ambient_credentials, .. } = config;
        let mut connection = options::connection(&options, "initial_brokers", allows_ambient_credentials)?;
        connection.debug = options.text("rd_kafka_debug").map(str::to_owned);
        connection.check()?;
        let registry = options::registry(&options, connection.timeout)?;
        let lake = options::lake(&options, connection.timeout)?;
        let services = Arc::new(Services { name, cluster: Cluster::new(connection), registry, lake });
        Ok(Arc::new(KafkaCatalog {
            services,
            archives: None,
            issuer,
            discovers_topics: options.flag("discover_topics"),
        }))
    }

    fn define_external(&self, table: &TablePath, options: &[(&str, &str)]) -> Result<Options> {
        external::define(table, options)
    }

    fn open_external(&self, config: ExternalConfig) -> Result<Arc<dyn Catalog>> {
        external::open(&config)
    }

    fn archive_interval(&self, table: &Options) -> Option<Duration> {
        options::archive_interval(table).ok().flatten()
    }

    fn gauges(&self) -> Vec<&'static Gauge> {
        vec![&CONSUMERS]
    }
}

/// What the tables and readers of a catalog share.
pub(crate) struct Services {
    pub(crate) name: String,
    pub(crate) cluster: Cluster,
    pub(crate) registry: Option<Registry>,
    pub(crate) lake: LakeSettings,
}

impl Services {
    pub(crate) fn registry(&self) -> Result<&Registry> {
        self.registry.as_ref().ok_or_else(|| {
            Error::invalid(format!("catalog {:?} has no schema registry", self.name)).with_hint(
                "Set the catalog's schema_registry_url, or give the table a value_decode_mode of 'json', \
                 'string' or 'binary'.",
            )
        })
    }
}
