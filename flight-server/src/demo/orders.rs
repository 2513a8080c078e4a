//! A topic of made-up orders that keeps growing.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use chrono::{SecondsFormat, Utc};
use skein_api::{Error, Result};
use skein_kafka::EmbeddedBroker;

pub(super) const CUSTOMERS: u64 = 200;

const TOPIC: &str = "orders";
const PARTITIONS: i32 = 4;
const BACKLOG: u64 = 5_000;
pub(super) const INTERVAL: Duration = Duration::from_millis(200);

/// The broker stops when this is dropped.
pub(super) struct Orders {
    brokers: String,
    _running: mpsc::Sender<()>,
}

impl Orders {
    pub(super) fn start() -> Result<Self> {
        let broker = EmbeddedBroker::start()?;
        broker.create_topic(TOPIC, PARTITIONS)?;
        (0..BACKLOG).try_for_each(|order| place(&broker, order))?;
        broker.flush()?;

        let (running, stopped) = mpsc::channel();
        let orders = Self { brokers: broker.brokers().to_owned(), _running: running };
        let keep_ordering = move || {
            let mut orders =
                (BACKLOG..).take_while(|_| stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout));
            if let Err(error) =
                orders.try_for_each(|order| place(&broker, order).and_then(|()| broker.flush()))
            {
                tracing::error!(%error, "the demo's orders have stopped");
            }
        };
        let thread = std::thread::Builder::new().name("demo-orders".to_owned()).spawn(keep_ordering);
        thread
            .map(|_| orders)
            .map_err(|error| Error::internal("could not start the demo's producer").with_detail(error))
    }

    pub(super) fn brokers(&self) -> &str {
        &self.brokers
    }
}

fn place(broker: &EmbeddedBroker, order: u64) -> Result<()> {
    let mut hasher = DefaultHasher::new();
    order.hash(&mut hasher);
    let random = hasher.finish();
    let (customer, cents) = (random % CUSTOMERS + 1, (random >> 32) % 20_000 + 100);
    let value = format!(
        r#"{{"order_id": {order}, "customer_id": {customer}, "amount": {}.{:02}, "placed_at": "{}"}}"#,
        cents / 100,
        cents % 100,
        Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true)
    );
    broker.produce(TOPIC, Some(customer.to_string().as_bytes()), Some(value.as_bytes()))
}
