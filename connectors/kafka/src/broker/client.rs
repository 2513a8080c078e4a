//! A librdkafka handle, and the thread that listens to it.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::select_ok;
use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{ClientConfig, ClientContext, Statistics};
use skein_api::{Counted, Error, Gauge, Result};
use tokio::net::TcpStream;
use tokio::sync::watch;

use super::spawn;

/// How soon the listening thread notices that its client is no longer wanted.
const LISTEN_INTERVAL: Duration = Duration::from_millis(100);

/// How to reach a cluster.
#[derive(Clone)]
pub(crate) struct Connection {
    /// One or more `host:port`, separated by commas.
    pub(crate) brokers: String,
    pub(crate) timeout: Duration,
}

impl Connection {
    /// The settings of every client. There is no `group.id`, so no group can be joined or
    /// committed to, and no coordinator is looked up.
    pub(super) fn config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", &self.brokers)
            .set("client.id", "skein")
            .set("allow.auto.create.topics", "false")
            .set("isolation.level", "read_committed")
            .set("enable.metrics.push", "false")
            .set("socket.keepalive.enable", "true")
            // Someone is waiting for the answer, and a client that fails is soon replaced.
            .set("metadata.recovery.strategy", "none")
            .set("reconnect.backoff.ms", "20")
            .set("reconnect.backoff.max.ms", "100")
            .set("retry.backoff.ms", "20")
            .set_log_level(RDKafkaLogLevel::Debug);
        config
    }

    /// Completes, with the error to report, only if waiting for `client` is pointless.
    ///
    /// librdkafka's word that all brokers are down is not enough: a host name may have another
    /// address, and a broker closes idle connections. So each initial broker is dialled once more.
    pub(super) async fn refusal(&self, client: &Client) -> Error {
        let observer = client.context();
        // This fails only if the sender, which the observer holds, is dropped.
        observer.all_down.subscribe().wait_for(|&down| down).await.ok();
        match select_ok(self.brokers.split(',').map(|address| Box::pin(TcpStream::connect(address)))).await {
            Ok(accepted) => {
                drop(accepted);
                std::future::pending().await
            }
            Err(refused) => {
                observer.last_failure.lock().get_or_insert_with(|| refused.to_string());
                self.unreachable(client)
            }
        }
    }

    /// Explains a failure to get an answer, by the last thing that went wrong with a connection.
    pub(super) fn unreachable(&self, client: &Client) -> Error {
        let message = format!("could not reach Kafka at {:?}", self.brokers);
        let reason = client.context().last_failure.lock().clone();
        Error::unavailable(message)
            .with_detail(reason.unwrap_or_else(|| format!("No answer came in {} ms.", self.timeout.as_millis())))
            .with_hint("Check the catalog's initial_brokers, and that the addresses which the brokers advertise can be reached from this server.")
    }
}

pub(super) type Client = BaseConsumer<Observer>;

/// Creates a client, and a thread that serves its logs and errors.
///
/// That thread is always the client's last owner. Closing a client blocks, for as long as a name
/// lookup if one is under way, and this way nobody waits for it.
pub(super) fn connect(config: &ClientConfig) -> Result<Arc<Client>> {
    let client: Client = config
        .create_with_context(Observer::default())
        .map_err(|error| Error::internal("could not create a Kafka client").with_detail(error))?;
    let client = Arc::new(client);
    let mut listened = Arc::clone(&client);
    spawn("kafka-events", move || {
        loop {
            // Errors reach the observer before they are returned here.
            listened.poll(LISTEN_INTERVAL);
            if !listened.context().is_kept() {
                match Arc::try_unwrap(listened) {
                    Ok(_unused) => return,
                    Err(in_use) => listened = in_use,
                }
            }
        }
    })?;
    Ok(client)
}

pub(crate) fn log(facility: &str, message: &str) {
    tracing::debug!(target: "librdkafka", facility, "{message}");
}

/// What librdkafka has reported of one client.
#[derive(Default)]
pub(super) struct Observer {
    last_failure: Mutex<Option<String>>,
    /// Whether every known broker has been found down since the last answer.
    all_down: watch::Sender<bool>,
    fetch_progress: AtomicI64,
    kept: AtomicBool,
    counted: OnceLock<Counted>,
}

impl Observer {
    pub(super) fn count_in(&self, gauge: &'static Gauge) {
        self.counted.get_or_init(|| gauge.count());
    }

    /// Whether the client stays open while nobody holds it. An outage ends that, so that an idle
    /// catalog does not keep dialling a dead cluster.
    pub(super) fn keep(&self, kept: bool) {
        self.kept.store(kept, Ordering::Relaxed);
    }

    pub(super) fn is_kept(&self) -> bool {
        self.kept.load(Ordering::Relaxed)
    }

    pub(super) fn forget_failures(&self) {
        self.last_failure.lock().take();
        self.all_down.send_replace(false);
    }

    /// A number that changes as fetches advance, even over records that are never delivered.
    pub(super) fn fetch_progress(&self) -> i64 {
        self.fetch_progress.load(Ordering::Relaxed)
    }
}

impl ClientContext for Observer {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        log(facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        log("ERROR", reason);
        if error.rdkafka_error_code() == Some(RDKafkaErrorCode::AllBrokersDown) {
            self.keep(false);
            self.all_down.send_replace(true);
        } else {
            *self.last_failure.lock() = Some(reason.to_owned());
        }
    }

    fn stats(&self, statistics: Statistics) {
        let partitions = statistics.topics.values().flat_map(|topic| topic.partitions.values());
        let progress = partitions.map(|partition| partition.next_offset).fold(0, i64::wrapping_add);
        self.fetch_progress.store(progress, Ordering::Relaxed);
    }
}

impl ConsumerContext for Observer {}
