//! Does what the engine would do with the connector.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use async_trait::async_trait;
use datafusion::execution::TaskContext;
use futures::TryStreamExt;
use skein_api::{
    BatchStream, Catalog, CatalogConfig, CatalogState, Connector, Options, PinnedTable, ReadContext,
    Registered, Registration, Result, ScanRequest, Table, TableHome, TablePath, TableRequest,
};
use skein_kafka::{EmbeddedBroker, KafkaConnector};

pub(crate) type Pairs<'a> = &'a [(&'a str, &'a str)];

/// A broker with the topic `orders`, which holds these values in one partition.
pub(crate) fn broker_with<V: AsRef<[u8]>>(values: impl IntoIterator<Item = V>) -> EmbeddedBroker {
    let broker = EmbeddedBroker::start().unwrap();
    broker.create_topic("orders", 1).unwrap();
    produce(&broker, values);
    broker
}

pub(crate) fn produce<V: AsRef<[u8]>>(broker: &EmbeddedBroker, values: impl IntoIterator<Item = V>) {
    for value in values {
        broker.produce("orders", None, Some(value.as_ref())).unwrap();
    }
    broker.flush().unwrap();
}

/// A value of the option `record_reader`.
#[derive(Clone, Copy)]
pub(crate) struct Reader(pub(crate) &'static str);

impl Reader {
    pub(crate) fn on(self, broker: &EmbeddedBroker) -> Bus {
        self.open(&[("initial_brokers", broker.brokers())]).unwrap()
    }

    pub(crate) fn open(self, options: Pairs) -> Result<Bus> {
        Bus::open(&[options, &[("record_reader", self.0)]].concat())
    }
}

/// Makes two tests of each function that takes a [`Reader`].
macro_rules! on_both_readers {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn direct() {
                super::$test(super::Reader("direct")).await;
            }

            #[tokio::test]
            async fn librdkafka() {
                super::$test(super::Reader("librdkafka")).await;
            }
        }
    )*};
}
pub(crate) use on_both_readers;

pub(crate) struct Bus(pub(crate) Arc<dyn Catalog>);

impl Bus {
    pub(crate) fn on(broker: &EmbeddedBroker) -> Self {
        Self::open(&[("initial_brokers", broker.brokers())]).unwrap()
    }

    pub(crate) fn open(options: Pairs) -> Result<Self> {
        let options =
            Options::check(KafkaConnector.spec().catalog_options, "a catalog", options.iter().copied())?;
        let config = CatalogConfig {
            name: "bus".into(),
            options,
            storage: None,
            state: Arc::new(NoState),
            server_files: Arc::new(skein_storage::Policy::default()),
            allows_ambient_credentials: false,
        };
        KafkaConnector.open(config).map(Self)
    }

    /// `CREATE TABLE`, on the topic `orders` unless another is named.
    pub(crate) async fn register(&self, columns: Option<Schema>, options: Pairs<'_>) -> Result<Registered> {
        let TableHome::Engine(specs) = KafkaConnector.spec().tables else {
            panic!("tables are the engine's")
        };
        let topic = options.iter().all(|(name, _)| *name != "topic").then_some(("topic", "orders"));
        let options = Options::check(specs, "a table", options.iter().copied().chain(topic))?;
        let registration = Registration { options, declared_columns: columns.map(Arc::new) };
        let shape = self.0.shape(&path("orders"), &registration).await?;
        Ok(Registered { registration, shape })
    }

    pub(crate) async fn table(&self, registered: Registered) -> Arc<dyn Table> {
        let request = TableRequest { registered: Some(registered), ..TableRequest::of(path("orders")) };
        self.0.open_table(request).await.unwrap()
    }

    pub(crate) async fn create(&self, options: Pairs<'_>) -> Arc<dyn Table> {
        self.table(self.register(None, options).await.unwrap()).await
    }

    /// Plans a scan, and hands all its splits to one reader.
    pub(crate) async fn read(
        &self,
        pinned: &dyn PinnedTable,
        request: &ScanRequest,
        task: TaskContext,
    ) -> BatchStream {
        let scan = pinned.plan_scan(request).await.unwrap();
        self.0.reader(&scan.recipe).unwrap().read(scan.splits, context(request, task)).unwrap()
    }

    pub(crate) async fn scan(&self, pinned: &dyn PinnedTable, request: &ScanRequest) -> Result<Vec<String>> {
        let batches: Vec<_> = self.read(pinned, request, TaskContext::default()).await.try_collect().await?;
        assert!(batches.iter().all(|batch| batch.schema() == request.schema));
        Ok(batches.iter().flat_map(lines).collect())
    }

    pub(crate) async fn select(&self, table: &dyn Table, columns: &[&str]) -> Result<Vec<String>> {
        self.scan(&*table.pin().await?, &request(table, columns)).await
    }
}

pub(crate) fn path(name: &str) -> TablePath {
    TablePath { namespace: Vec::new(), name: name.to_owned() }
}

/// Asks for columns by name. `column.a,b` keeps only those fields of a struct.
pub(crate) fn request(table: &dyn Table, columns: &[&str]) -> ScanRequest {
    let schema = table.schema();
    let field = |name: &&str| {
        let Some((column, kept)) = name.split_once('.') else {
            return schema.field_with_name(name).unwrap().clone();
        };
        let column = schema.field_with_name(column).unwrap().clone();
        let DataType::Struct(fields) = column.data_type() else { panic!("{name} is not a struct") };
        let fields =
            kept.split_terminator(',').map(|name| Arc::clone(fields.find(name).unwrap().1)).collect();
        column.with_data_type(DataType::Struct(fields))
    };
    let schema: SchemaRef = Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()));
    ScanRequest::whole(schema)
}

pub(crate) fn context(request: &ScanRequest, task: TaskContext) -> ReadContext {
    ReadContext {
        schema: Arc::clone(&request.schema),
        hints: Vec::new(),
        limit: request.limit,
        task: Arc::new(task),
        metrics: Default::default(),
        partition: 0,
    }
}

/// Each row as text, with `|` between its columns.
pub(crate) fn lines(batch: &RecordBatch) -> Vec<String> {
    let options = FormatOptions::new().with_null("NULL");
    let columns: Vec<_> =
        batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options).unwrap()).collect();
    let line = |row| columns.iter().map(|column| column.value(row).to_string()).collect::<Vec<_>>().join("|");
    (0..batch.num_rows()).map(line).collect()
}

struct NoState;

#[async_trait]
impl CatalogState for NoState {
    async fn get(&self, _: &str) -> Result<Option<String>> {
        panic!("a Kafka catalog keeps no state")
    }

    async fn list(&self, _: &str) -> Result<Vec<(String, String)>> {
        panic!("a Kafka catalog keeps no state")
    }

    async fn compare_and_set(&self, _: &str, _: Option<&str>, _: Option<&str>) -> Result<bool> {
        panic!("a Kafka catalog keeps no state")
    }
}
