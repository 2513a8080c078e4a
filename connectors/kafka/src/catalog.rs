//! One configured cluster: its defined tables, and its other topics.

use std::sync::Arc;

use async_trait::async_trait;
use skein_api::{
    Catalog, Check, Error, ErrorKind, Registered, Registration, Result, Shape, SplitReader, Table, TablePath,
    TableRequest,
};

use crate::connector::Services;
use crate::learn::Learner;
use crate::options::{TableOptions, topic_name};
use crate::scan::TopicReader;
use crate::shape::TopicShape;
use crate::table::TopicTable;

/// The brokers' own bookkeeping, which is read only through a defined table.
const INTERNAL_TOPICS: [&str; 3] = ["__consumer_offsets", "__transaction_state", "__share_group_state"];

pub(crate) struct KafkaCatalog {
    pub(crate) services: Arc<Services>,
    pub(crate) discovers_topics: bool,
}

impl KafkaCatalog {
    /// What an override changes is learnt now. The rest stays as it was stored.
    async fn defined(
        &self,
        table: &Registered,
        overrides: &[(String, String)],
    ) -> Result<(TableOptions, TopicShape)> {
        let stored = TableOptions::of(&table.registration)?;
        let mut shape = TopicShape::decode(&table.shape.0)?.read_as(&stored);
        if overrides.is_empty() {
            return Ok((stored, shape));
        }
        let options = TableOptions::overridden(&table.registration, overrides)?;
        let mut learner = Learner::new(&self.services, &options);
        let is_remapped = options.structs != stored.structs;
        if is_remapped || options.value != stored.value {
            shape.value = learner.value().await?;
        }
        if is_remapped || options.key != stored.key {
            shape.key = learner.key().await?;
        }
        Ok((options, shape))
    }

    async fn discovered(
        &self,
        path: &TablePath,
        overrides: &[(String, String)],
    ) -> Result<(TableOptions, TopicShape)> {
        let (catalog, topic) = (&self.services.name, path.name.as_str());
        let missing = Error::not_found(format!("table \"{catalog}=>{path}\" does not exist"));
        if !path.namespace.is_empty() {
            return Err(missing.with_hint(quote_dots(path)));
        }
        if topic_name(topic).is_err() {
            return Err(missing);
        }
        if !self.discovers_topics || INTERNAL_TOPICS.contains(&topic) {
            let (catalog, table) = (identifier(catalog), identifier(topic));
            let create = format!("CREATE TABLE {catalog}=>{table} WITH (topic = '{topic}')");
            return Err(missing.with_hint(format!("To read a topic, run {create}.")));
        }
        let options = TableOptions::discovered(topic, overrides)?;
        match self.services.cluster.check_exists(topic).await {
            // The engine suggests other names, and knows which of them the user may see.
            Err(error) if error.kind() == ErrorKind::NotFound => return Err(missing),
            exists => exists?,
        }
        let shape = Learner::new(&self.services, &options).shape().await?;
        Ok((options, shape))
    }
}

#[async_trait]
impl Catalog for KafkaCatalog {
    async fn list_tables(&self, namespace: &[String]) -> Result<Vec<String>> {
        if !self.discovers_topics || !namespace.is_empty() {
            return Ok(Vec::new());
        }
        let mut topics = self.services.cluster.topics().await?;
        topics.retain(|topic| !INTERNAL_TOPICS.contains(&topic.as_str()));
        Ok(topics)
    }

    async fn open_table(&self, request: TableRequest) -> Result<Arc<dyn Table>> {
        let TableRequest { path, registered, version, options } = request;
        let (options, shape) = match &registered {
            Some(registered) => self.defined(registered, &options).await?,
            None => self.discovered(&path, &options).await?,
        };
        if version.is_some() {
            let catalog = &self.services.name;
            return Err(Error::unsupported(format!(
                "table \"{catalog}=>{path}\" is a topic, and has no past versions"
            ))
            .with_hint("Filter on (redpanda).timestamp or (redpanda).\"offset\" instead."));
        }
        Ok(Arc::new(TopicTable::new(Arc::clone(&self.services), options, &shape)?))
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
            let message = format!("catalog {:?} has no namespaces", self.services.name);
            return Err(Error::invalid(message).with_hint(quote_dots(path)));
        }
        let options = TableOptions::of(registration)?;
        // A mistyped topic would otherwise be reported as a missing subject.
        self.services.cluster.check_exists(&options.topic).await?;
        Learner::new(&self.services, &options).shape().await?.encode().map(Shape)
    }
}

fn quote_dots(path: &TablePath) -> String {
    format!("Put a name that contains dots in double quotes: \"{path}\".")
}

/// A name as it must be written in SQL.
fn identifier(name: &str) -> String {
    let is_plain = name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_');
    if is_plain { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}
