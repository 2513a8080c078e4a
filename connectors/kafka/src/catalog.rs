//! One configured cluster: its defined tables, and its other topics.

use std::sync::Arc;

use async_trait::async_trait;
use prost::Message;
use skein_api::{
    ArchiveRequest, Archives, Catalog, Check, Error, ErrorKind, Issuer, Passport, Registered, Registration,
    Result, Shape, SplitReader, Table, TablePath, TableRequest,
};
use skein_proto::kafka::Recipe;

use crate::archive::archive;
use crate::connector::Services;
use crate::history::{Link, LinkedReader, OnGap, Seam};
use crate::learn::Learner;
use crate::narrow::total_span;
use crate::options::{TableOptions, topic_name};
use crate::scan::{Plan, TopicReader, malformed};
use crate::shape::TopicShape;
use crate::table::TopicTable;

/// The brokers' own bookkeeping, which is read only through a defined table.
const INTERNAL_TOPICS: [&str; 3] = ["__consumer_offsets", "__transaction_state", "__share_group_state"];

#[derive(Clone)]
pub(crate) struct KafkaCatalog {
    pub(crate) services: Arc<Services>,
    /// Present if it is linked.
    pub(crate) archives: Option<Arc<dyn Archives>>,
    pub(crate) discovers_topics: bool,
    pub(crate) issuer: Option<Issuer>,
}

impl KafkaCatalog {
    pub(crate) async fn resolve(&self, request: &TableRequest) -> Result<(TableOptions, TopicShape)> {
        if let Some(registered) = &request.registered {
            return self.defined(registered, &request.options).await;
        }
        let options = self.discovered(&request.path, &request.options).await?;
        let shape = self.learner(&options).shape().await?;
        Ok((options, shape))
    }

    fn learner<'a>(&'a self, options: &'a TableOptions) -> Learner<'a> {
        Learner::new(&self.services, options, self.link(options))
    }

    pub(crate) fn link(&self, options: &TableOptions) -> Option<Link> {
        self.archives.as_ref().map(|archives| Link::new(&self.services, archives, options))
    }

    /// A table whose history is needed, before its shape is.
    async fn linked(&self, request: &TableRequest) -> Result<(Link, TableOptions)> {
        let options = match &request.registered {
            Some(registered) => TableOptions::of(&registered.registration)?,
            None => self.discovered(&request.path, &[]).await?,
        };
        let name = &self.services.name;
        let link = self.link(&options).ok_or_else(|| {
            Error::invalid(format!("catalog {name:?} is not linked to an Iceberg catalog"))
                .with_hint(format!("Link it with ALTER KAFKA CATALOG {} USING CATALOG ...", identifier(name)))
        })?;
        Ok((link, options))
    }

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
        let mut learner = self.learner(&options);
        let is_remapped = options.structs != stored.structs;
        if is_remapped || options.value != stored.value {
            shape.value = learner.value().await?;
        }
        if is_remapped || options.key != stored.key {
            shape.key = learner.key().await?;
        }
        Ok((options, shape))
    }

    async fn discovered(&self, path: &TablePath, overrides: &[(String, String)]) -> Result<TableOptions> {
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
            Err(error) if error.kind() == ErrorKind::NotFound => Err(missing),
            exists => exists.map(|()| options),
        }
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
        let ((options, shape), TableRequest { path, version, .. }) = (self.resolve(&request).await?, request);
        if version.is_some() {
            let catalog = &self.services.name;
            return Err(Error::unsupported(format!(
                "table \"{catalog}=>{path}\" is a topic, and has no past versions"
            ))
            .with_hint("Filter on (redpanda).timestamp or (redpanda).\"offset\" instead."));
        }
        Ok(Arc::new(TopicTable::new(
            Arc::clone(&self.services),
            path.name,
            &options,
            shape,
            self.link(&options),
        )?))
    }

    fn reader(&self, recipe: &[u8]) -> Result<Arc<dyn SplitReader>> {
        let recipe = Recipe::decode(recipe).map_err(malformed)?;
        let plan = Plan::new(Arc::clone(&self.services), &recipe)?;
        let live = TopicReader { newest: recipe.newest, ..TopicReader::of(plan) };
        match (recipe.history, &self.archives) {
            (None, _) => Ok(Arc::new(live)),
            (Some(history), Some(archives)) => Ok(Arc::new(LinkedReader::new(live, &**archives, history)?)),
            (Some(_), None) => Err(malformed("The catalog is not linked.")),
        }
    }

    fn passport(&self, recipe: &[u8]) -> Option<Passport> {
        let history = match Recipe::decode(recipe).ok()?.history {
            Some(history) => Some(Box::new(self.archives.as_ref()?.passport(&history.recipe)?)),
            None => None,
        };
        Some(Passport { history, ..self.issuer.as_ref()?.issue(recipe) })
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
        let proxy = async {
            let answered = self.services.lake.proxy.as_ref()?.state("skein-access-test").await;
            Some(Check::of("pandaproxy", answered.map(|_| "The proxy reports translation state.".to_owned())))
        };
        let (brokers, registry, proxy) = tokio::join!(brokers, registry, proxy);
        [brokers].into_iter().chain(registry).chain(proxy).collect()
    }

    async fn shape(&self, path: &TablePath, registration: &Registration) -> Result<Shape> {
        if !path.namespace.is_empty() {
            let message = format!("catalog {:?} has no namespaces", self.services.name);
            return Err(Error::invalid(message).with_hint(quote_dots(path)));
        }
        let options = TableOptions::of(registration)?;
        // A mistyped topic would otherwise be reported as a missing subject.
        self.services.cluster.check_exists(&options.topic).await?;
        self.learner(&options).shape().await?.encode().map(Shape)
    }

    fn linked_to(&self, archives: Arc<dyn Archives>) -> Option<Arc<dyn Catalog>> {
        Some(Arc::new(Self { archives: Some(archives), ..self.clone() }))
    }

    async fn archive(&self, request: ArchiveRequest) -> Result<u64> {
        let (link, options) = self.linked(&request.table).await?;
        archive(self, &link, options, &request).await
    }

    async fn archive_lag(&self, table: TableRequest) -> Result<u64> {
        let (link, _) = self.linked(&table).await?;
        Ok(total_span(&Seam::pin(&link, &table.path.name, OnGap::Skip).await?.live))
    }
}

fn quote_dots(path: &TablePath) -> String {
    format!("Put a name that contains dots in double quotes: \"{path}\".")
}

/// A name as it must be written in SQL.
pub(crate) fn identifier(name: &str) -> String {
    let is_plain = name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_');
    if is_plain { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}
