//! A librdkafka handle, and the thread that listens to it.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::select_ok;
use parking_lot::Mutex;
use rdkafka::client::OAuthToken;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{ClientConfig, ClientContext, Statistics};
use skein_api::{Counted, Error, Gauge, Result};
use tokio::net::TcpStream;
use tokio::sync::watch;

use super::either::Reader;
use super::security::{Login, Security};
use super::spawn;

/// How soon the listening thread notices that its client is no longer wanted.
const LISTEN_INTERVAL: Duration = Duration::from_millis(100);

/// How to reach a cluster.
#[derive(Clone)]
pub(crate) struct Connection {
    /// One or more `host:port`, separated by commas.
    pub(crate) brokers: String,
    pub(crate) timeout: Duration,
    pub(crate) security: Arc<Security>,
    pub(crate) reader: Reader,
    /// The debug contexts of librdkafka to log.
    pub(crate) debug: Option<String>,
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
        self.security.configure(&mut config);
        if let Some(contexts) = &self.debug {
            config.set("debug", contexts);
        }
        config
    }

    /// Whether librdkafka takes the settings. Dials nothing.
    pub(crate) fn check(&self) -> Result<()> {
        self.config().create_native_config().map(drop).map_err(unusable)
    }

    /// Creates a client, and a thread that serves its logs, errors and requests for tokens.
    ///
    /// That thread is always the client's last owner. Closing a client blocks, for as long as a name
    /// lookup if one is under way, and this way nobody waits for it.
    pub(super) fn connect(&self, config: &ClientConfig) -> Result<Arc<Client>> {
        let security = Some(Arc::clone(&self.security));
        let observer = Observer { security, is_debugged: self.debug.is_some(), ..Observer::default() };
        let client: Arc<Client> = Arc::new(config.create_with_context(observer).map_err(unusable)?);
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

    /// Completes, with the error to report, only if waiting for `client` is pointless.
    pub(super) async fn refusal(&self, client: &Client) -> Error {
        let mut rejection = client.context().rejection.subscribe();
        tokio::select! {
            // This fails only if the sender, which the observer holds, is dropped.
            () = async { drop(rejection.wait_for(Option::is_some).await) } => {}
            () = self.outage(client) => {}
        }
        self.unreachable(client)
    }

    /// librdkafka's word that all brokers are down is not enough: a host name may have another
    /// address, and a broker closes idle connections. So each initial broker is dialled once more.
    async fn outage(&self, client: &Client) {
        let observer = client.context();
        observer.all_down.subscribe().wait_for(|&down| down).await.ok();
        match select_ok(self.brokers.split(',').map(|address| Box::pin(TcpStream::connect(address)))).await {
            Ok(accepted) => {
                drop(accepted);
                std::future::pending().await
            }
            Err(refused) => {
                observer.last_failure.lock().get_or_insert_with(|| refused.to_string());
            }
        }
    }

    /// Explains a failure to get an answer, by the last thing that went wrong with a connection.
    pub(super) fn unreachable(&self, client: &Client) -> Error {
        let observer = client.context();
        match observer.rejection.borrow().as_ref() {
            Some(Rejection::Login(reason)) => self.login_refused(reason),
            Some(Rejection::Tls(reason)) => self.tls_refused(reason),
            None => self.out_of_reach(observer.last_failure.lock().clone()),
        }
    }

    pub(super) fn login_refused(&self, reason: &str) -> Error {
        Error::permission_denied(format!("could not log in to Kafka at {:?}", self.brokers))
            .with_detail(reason)
            .with_hint("Check sasl_mechanism and the credentials.")
    }

    pub(super) fn tls_refused(&self, reason: &str) -> Error {
        Error::unavailable(format!("could not set up TLS with Kafka at {:?}", self.brokers))
            .with_detail(reason)
            .with_hint("Check security_protocol, truststore and, if the brokers ask for one, key_store_cert.")
    }

    /// With no reason, the brokers were silent.
    pub(super) fn out_of_reach(&self, reason: Option<String>) -> Error {
        Error::unavailable(format!("could not reach Kafka at {:?}", self.brokers))
            .with_detail(
                reason.unwrap_or_else(|| format!("No answer came in {} ms.", self.timeout.as_millis())),
            )
            .with_hint(
                "Check the addresses and security_protocol, and that the addresses which the brokers \
                 advertise can be reached from this server.",
            )
    }
}

/// Says why a client cannot be made, with no value of a setting that could be a credential.
fn unusable(error: KafkaError) -> Error {
    match error {
        KafkaError::ClientConfig(_, reason, setting, _) if setting == "debug" => {
            Error::invalid("invalid value for option \"rd_kafka_debug\"").with_detail(reason)
        }
        KafkaError::ClientConfig(_, _, setting, _) => {
            Error::invalid(format!("the Kafka client does not take the value given for {setting}"))
        }
        KafkaError::ClientCreation(reason) if reason.contains("ssl") => {
            Error::invalid("could not set up TLS").with_detail(reason).with_hint(
                "Check truststore, key_store_cert and key_store_key. The key must not be encrypted.",
            )
        }
        KafkaError::Nul(_) => Error::invalid("an option of the connection to Kafka holds a zero byte"),
        other => Error::internal("could not create a Kafka client").with_detail(other),
    }
}

pub(super) type Client = BaseConsumer<Observer>;

pub(crate) fn log(facility: &str, message: &str) {
    tracing::debug!(target: "librdkafka", facility, "{message}");
}

/// A failure that trying again would only repeat.
enum Rejection {
    Login(String),
    Tls(String),
}

/// What librdkafka has reported of one client.
#[derive(Default)]
pub(super) struct Observer {
    security: Option<Arc<Security>>,
    is_debugged: bool,
    rejection: watch::Sender<Option<Rejection>>,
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
        self.rejection.send_replace(None);
    }

    pub(super) fn is_rejected(&self) -> bool {
        self.rejection.borrow().is_some()
    }

    fn reject(&self, rejection: Rejection) {
        self.keep(false);
        self.rejection.send_replace(Some(rejection));
    }

    /// A number that changes as fetches advance, even over records that are never delivered.
    pub(super) fn fetch_progress(&self) -> i64 {
        self.fetch_progress.load(Ordering::Relaxed)
    }
}

impl ClientContext for Observer {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn generate_oauth_token(&self, _: Option<&str>) -> Result<OAuthToken, Box<dyn std::error::Error>> {
        match self.security.as_ref().and_then(|security| security.login.as_ref()) {
            Some(Login::Msk(signer)) => signer.token().map_err(|error| error.paragraph().into()),
            _ => Err("this login has no token".into()),
        }
    }

    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        if self.is_debugged {
            tracing::info!(target: "librdkafka", facility, "{}", message.escape_debug());
        } else {
            log(facility, message);
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        log("ERROR", reason);
        match error.rdkafka_error_code() {
            Some(RDKafkaErrorCode::AllBrokersDown) => {
                self.keep(false);
                self.all_down.send_replace(true);
            }
            Some(RDKafkaErrorCode::Authentication) => self.reject(Rejection::Login(reason.to_owned())),
            Some(RDKafkaErrorCode::SSL) => self.reject(Rejection::Tls(reason.to_owned())),
            _ => *self.last_failure.lock() = Some(reason.to_owned()),
        }
    }

    fn stats(&self, statistics: Statistics) {
        let partitions = statistics.topics.values().flat_map(|topic| topic.partitions.values());
        let progress = partitions.map(|partition| partition.next_offset).fold(0, i64::wrapping_add);
        self.fetch_progress.store(progress, Ordering::Relaxed);
    }
}

impl ConsumerContext for Observer {}
