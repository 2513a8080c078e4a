//! A broker inside the process, for the demo and for tests.

use std::sync::mpsc;
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{
    BaseProducer, BaseRecord, DefaultProducerContext, DeliveryResult, Producer, ProducerContext,
};
use rdkafka::{ClientConfig, ClientContext};
use skein_api::{Error, Result};

use crate::broker::{log, spawn};

const TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(1);

type Mock = MockCluster<'static, DefaultProducerContext>;
type Command = Box<dyn FnOnce(&Mock) + Send>;

/// librdkafka's mock cluster: one broker on a loopback port, which stops when this is dropped.
///
/// It speaks Kafka's protocol, but keeps only the newest 5 MB of each partition, in memory, and
/// ignores transactions. Its methods block.
pub struct EmbeddedBroker {
    brokers: String,
    // The order of these three is the order of shutting down.
    producer: BaseProducer<Deliveries>,
    /// To the thread that owns the cluster, which is not `Send`.
    commands: mpsc::Sender<Command>,
    _stopped: Stopped,
}

/// When dropped, waits for the cluster's thread to hang up, by which time its port is closed.
struct Stopped(Mutex<mpsc::Receiver<()>>);

impl Drop for Stopped {
    fn drop(&mut self) {
        self.0.get_mut().recv().ok();
    }
}

impl EmbeddedBroker {
    pub fn start() -> Result<Self> {
        let (commands, inbox) = mpsc::channel::<Command>();
        let (started, address) = mpsc::channel();
        let (running, stopped) = mpsc::channel();
        spawn("kafka-embedded", move || match MockCluster::new(1) {
            Ok(cluster) => {
                started.send(Ok(cluster.bootstrap_servers())).ok();
                inbox.into_iter().for_each(|command| command(&cluster));
                drop(cluster);
                drop(running);
            }
            Err(error) => drop(started.send(Err(error))),
        })?;
        let brokers = address.recv().map_err(failed)?.map_err(failed)?;
        let producer = ClientConfig::new()
            .set("bootstrap.servers", &brokers)
            .set("allow.auto.create.topics", "false")
            .set("topic.metadata.propagation.max.ms", "0")
            .set("linger.ms", "1")
            .create_with_context(Deliveries::default())
            .map_err(failed)?;
        Ok(Self { brokers, producer, commands, _stopped: Stopped(Mutex::new(stopped)) })
    }

    /// The value for a catalog's `initial_brokers`.
    pub fn brokers(&self) -> &str {
        &self.brokers
    }

    pub fn create_topic(&self, name: &str, partitions: i32) -> Result<()> {
        if partitions < 1 {
            return Err(Error::invalid(format!("topic {name:?} needs at least one partition")));
        }
        let name = name.to_owned();
        self.run(move |cluster| cluster.create_topic(&name, partitions, 1))
    }

    /// Queues a record for the partition that its key hashes to. It is readable after [`Self::flush`].
    pub fn produce(&self, topic: &str, key: Option<&[u8]>, value: Option<&[u8]>) -> Result<()> {
        let mut record = BaseRecord { key, payload: value, ..BaseRecord::to(topic) };
        loop {
            match self.producer.send(record) {
                Ok(()) => break,
                Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), unsent)) => {
                    record = unsent;
                    self.producer.poll(POLL_INTERVAL);
                }
                Err((error, _)) => return Err(failed(error)),
            }
        }
        self.producer.poll(Duration::ZERO);
        Ok(())
    }

    /// Waits for every queued record to be stored, and fails if any was lost since the last call.
    pub fn flush(&self) -> Result<()> {
        self.producer.flush(TIMEOUT).map_err(failed)?;
        self.producer.context().failure.lock().take().map_or(Ok(()), |error| Err(failed(error)))
    }

    fn run(&self, command: impl FnOnce(&Mock) -> KafkaResult<()> + Send + 'static) -> Result<()> {
        let (done, outcome) = mpsc::channel();
        self.commands.send(Box::new(move |cluster| drop(done.send(command(cluster))))).map_err(failed)?;
        outcome.recv().map_err(failed)?.map_err(failed)
    }
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::internal("the embedded broker failed").with_detail(cause)
}

#[derive(Default)]
struct Deliveries {
    failure: Mutex<Option<KafkaError>>,
}

impl ClientContext for Deliveries {
    fn log(&self, _: rdkafka::config::RDKafkaLogLevel, facility: &str, message: &str) {
        log(facility, message);
    }

    fn error(&self, _: KafkaError, reason: &str) {
        log("ERROR", reason);
    }
}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = result {
            self.failure.lock().get_or_insert_with(|| error.clone());
        }
    }
}
