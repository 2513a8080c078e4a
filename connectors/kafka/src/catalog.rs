//! The connector, and one configured cluster.

use std::sync::Arc;

use async_trait::async_trait;
use skein_api::{
    Catalog, CatalogConfig, Check, Connector, ConnectorSpec, Error, Gauge, Registration, Result, Shape,
    SplitReader, Table, TableHome, TablePath, TableRequest,
};
use skein_records::Registry;

use crate::broker::CONSUMERS;
use crate::broker::Cluster;
use crate::options::{self, CATALOG_OPTIONS, TABLE_OPTIONS, TableOptions};
use crate::scan::TopicReader;
use crate::shape::TopicShape;
use crate::table::TopicTable;

/// `CREATE KAFKA CATALOG`, for Apache Kafka and the brokers that speak its protocol.
#[derive(Clone, Copy, Debug, Default)]
pub struct KafkaConnector;

impl Connector for KafkaConnector {
    fn spec(&self) -> &'static ConnectorSpec {
        &ConnectorSpec {
            keywords: &["KAFKA", "REDPANDA"],
            needs_storage: false,
            catalog_options: CATALOG_OPTIONS,
            tables: TableHome::Engine(TABLE_OPTIONS),
        }
    }

    fn open(&self, config: CatalogConfig) -> Result<Arc<dyn Catalog>> {
        let connection = options::connection(&config.options)?;
        let registry = options::registry(&config.options, connection.timeout)?;
        let services = Services { catalog: config.name, cluster: Cluster::new(connection), registry };
        Ok(Arc::new(KafkaCatalog { services: Arc::new(services) }))
    }

    fn gauges(&self) -> Vec<&'static Gauge> {
        vec![&CONSUMERS]
    }
}

/// What a catalog's tables and readers share.
pub(crate) struct Services {
    catalog: String,
    pub(crate) cluster: Cluster,
    registry: Option<Registry>,
}

impl Services {
    pub(crate) fn registry(&self) -> Result<&Registry> {
        self.registry.as_ref().ok_or_else(|| {
            Error::invalid(format!("catalog {:?} has no schema registry", self.catalog)).with_hint(
                "Set the catalog's schema_registry_url, or give the table a value_decode_mode of 'json', \
                 'string' or 'binary'.",
            )
        })
    }
}

struct KafkaCatalog {
    services: Arc<Services>,
}

#[async_trait]
impl Catalog for KafkaCatalog {
    async fn list_tables(&self, _namespace: &[String]) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn open_table(&self, request: TableRequest) -> Result<Arc<dyn Table>> {
        let TableRequest { path, registered, version } = request;
        let catalog = &self.services.catalog;
        let Some(registered) = registered else {
            let (table, topic) = (identifier(&path.name), path.name.replace('\'', "''"));
            return Err(Error::not_found(format!("table \"{catalog}=>{path}\" does not exist")).with_hint(
                format!(
                    "To read a topic, run CREATE TABLE {}=>{table} WITH (topic = '{topic}').",
                    identifier(catalog)
                ),
            ));
        };
        if version.is_some() {
            return Err(Error::unsupported(format!(
                "table \"{catalog}=>{path}\" is a topic, and has no past versions"
            ))
            .with_hint("Filter on (redpanda).timestamp or (redpanda).\"offset\" instead."));
        }
        let options = TableOptions::of(&registered.registration)?;
        Ok(Arc::new(TopicTable::new(Arc::clone(&self.services), options, registered.shape)?))
    }

    fn reader(&self, recipe: &[u8]) -> Result<Arc<dyn SplitReader>> {
        Ok(Arc::new(TopicReader::new(Arc::clone(&self.services), recipe)?))
    }

    async fn test(&self) -> Vec<Check> {
        let brokers = async {
            let count = self.services.cluster.broker_count().await;
            Check::of("brokers", count.map(|count| format!("The cluster has {count} broker(s).")))
        };
        let registry = async {
            let answered = self.services.registry.as_ref()?.ping().await;
            Some(Check::of("schema_registry", answered.map(|()| "The registry answers.".to_owned())))
        };
        let (brokers, registry) = tokio::join!(brokers, registry);
        [brokers].into_iter().chain(registry).collect()
    }

    async fn shape(&self, path: &TablePath, registration: &Registration) -> Result<Shape> {
        if !path.namespace.is_empty() {
            return Err(Error::invalid(format!("catalog {:?} has no namespaces", self.services.catalog))
                .with_hint(format!("Put a name that contains dots in double quotes: \"{path}\".")));
        }
        let options = TableOptions::of(registration)?;
        TopicShape::discover(&self.services, &options, registration.declared_columns.as_deref())
            .await?
            .encode()
    }
}

/// A name as it must be written in SQL.
fn identifier(name: &str) -> String {
    let is_plain = name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_');
    if is_plain { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}
