//! Questions about a cluster's topics and offsets, over one connection that is kept between them.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};
use skein_api::{Error, ErrorKind, Result};
use skein_proto::kafka::OffsetRange;

use super::client::{Client, Connection, connect};
use super::unblock;

const RETRY_INTERVAL: Duration = Duration::from_millis(50);

pub(crate) struct Cluster {
    connection: Connection,
    /// Owned by its listening thread, for as long as it is marked as kept.
    kept: Mutex<Weak<Client>>,
}

impl Cluster {
    pub(crate) fn new(connection: Connection) -> Self {
        Self { connection, kept: Mutex::default() }
    }

    pub(crate) fn connection(&self) -> &Connection {
        &self.connection
    }

    /// Asks for no topic's records, so it works whatever the login may read.
    pub(crate) async fn broker_count(&self) -> Result<usize> {
        let count = |inquiry: &Inquiry| match inquiry.client.fetch_metadata(None, inquiry.time_left()) {
            Ok(metadata) => Ok(metadata.brokers().len()),
            Err(error) => Err(error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Unknown)),
        };
        self.ask("", count).await
    }

    pub(crate) async fn check_exists(&self, topic: &str) -> Result<()> {
        self.ask(topic, |inquiry| inquiry.partitions().map(drop)).await
    }

    /// Each partition's log start and last stable offset, in partition order. Two round trips.
    pub(crate) async fn committed_ranges(&self, topic: &str) -> Result<Vec<OffsetRange>> {
        self.ask(topic, Inquiry::committed_ranges).await
    }

    async fn ask<T: Send + 'static>(&self, topic: &str, question: fn(&Inquiry) -> Answer<T>) -> Result<T> {
        let deadline = Instant::now() + self.connection.timeout;
        let client = self.client().await?;
        let inquiry = Inquiry {
            client: Arc::clone(&client),
            connection: self.connection.clone(),
            topic: topic.to_owned(),
            deadline,
        };
        let answer = tokio::select! {
            answer = unblock(move || inquiry.persist(question)) => answer,
            refusal = self.connection.refusal(&client) => Err(refusal),
        };
        // After a failure, start afresh: librdkafka reports each cause only once in a while.
        let reached = !answer.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unavailable);
        self.keep(&client, reached);
        answer
    }

    async fn client(&self) -> Result<Arc<Client>> {
        let kept = self.kept.lock().upgrade().filter(|client| client.context().is_kept());
        match kept {
            Some(client) => Ok(client),
            None => {
                let config = self.connection.config();
                unblock(move || connect(&config)).await
            }
        }
    }

    fn keep(&self, client: &Arc<Client>, reached: bool) {
        if !reached {
            return client.context().keep(false);
        }
        let mut kept = self.kept.lock();
        if let Some(previous) = kept.upgrade().filter(|previous| !Arc::ptr_eq(previous, client)) {
            previous.context().keep(false);
        }
        client.context().forget_failures();
        client.context().keep(true);
        *kept = Arc::downgrade(client);
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if let Some(client) = self.kept.lock().upgrade() {
            client.context().keep(false);
        }
    }
}

type Answer<T> = Result<T, RDKafkaErrorCode>;

/// The blocking side of one question about one topic.
struct Inquiry {
    client: Arc<Client>,
    connection: Connection,
    topic: String,
    deadline: Instant,
}

impl Inquiry {
    /// Asks until the deadline, since leaders come and go, most of all just after a topic is made.
    fn persist<T>(&self, question: fn(&Self) -> Answer<T>) -> Result<T> {
        use RDKafkaErrorCode as Code;
        let topic = &self.topic;
        loop {
            match question(self) {
                Ok(answer) => return Ok(answer),
                Err(Code::UnknownTopic | Code::InvalidTopic) => return Err(self.missing_topic()),
                Err(Code::TopicAuthorizationFailed) => return Err(topic_denied(topic)),
                Err(_) if self.time_left() > RETRY_INTERVAL => std::thread::sleep(RETRY_INTERVAL),
                Err(Code::BrokerTransportFailure | Code::AllBrokersDown)
                | Err(Code::OperationTimedOut | Code::TimedOutQueue) => {
                    return Err(self.connection.unreachable(&self.client));
                }
                Err(code) => {
                    return Err(Error::unavailable(format!("topic {topic:?} is not available"))
                        .with_detail(format!("Kafka at {:?} answered: {code}.", self.connection.brokers)));
                }
            }
        }
    }

    fn partitions(&self) -> Answer<Vec<i32>> {
        partitions(&self.client, &self.topic, self.time_left())
    }

    fn committed_ranges(&self) -> Answer<Vec<OffsetRange>> {
        let partitions = self.partitions()?;
        // A request may name a partition only once, so the two ends travel side by side.
        let (starts, ends) = std::thread::scope(|scope| {
            let starts = std::thread::Builder::new()
                .spawn_scoped(scope, || self.offsets(&partitions, Offset::Beginning));
            let ends = self.offsets(&partitions, Offset::End);
            (starts.ok().and_then(|thread| thread.join().ok()).unwrap_or(Err(RDKafkaErrorCode::Fail)), ends)
        });
        let bounds = starts?.into_iter().zip(ends?);
        // Retention may pass the end between the two answers.
        let range = |(partition, (start, end)): (i32, (i64, i64))| OffsetRange {
            partition,
            start: start.min(end),
            end,
        };
        Ok(partitions.into_iter().zip(bounds).map(range).collect())
    }

    /// Resolves a logical offset in every partition, with one request to each leader.
    fn offsets(&self, partitions: &[i32], which: Offset) -> Answer<Vec<i64>> {
        let mut request = TopicPartitionList::with_capacity(partitions.len());
        for &partition in partitions {
            request.add_partition(&self.topic, partition).set_offset(which).map_err(code)?;
        }
        let response = self.client.offsets_for_times(request, self.time_left()).map_err(code)?;
        let elements = response.elements();
        elements
            .iter()
            .map(|element| match (element.error(), element.offset()) {
                (Err(error), _) => Err(code(error)),
                (Ok(()), Offset::Offset(offset)) if offset >= 0 => Ok(offset),
                (Ok(()), _) => Err(RDKafkaErrorCode::OffsetNotAvailable),
            })
            .collect()
    }

    fn missing_topic(&self) -> Error {
        let error = Error::not_found(format!("topic {:?} does not exist", self.topic));
        match self.client.fetch_metadata(None, self.time_left()) {
            Ok(all) => error.suggest(&self.topic, all.topics().iter().map(|topic| topic.name())),
            Err(_) => error,
        }
    }

    fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }
}

/// A topic's partitions in order, or `UnknownTopic` if a broker says that it does not exist.
pub(super) fn partitions(client: &Client, topic: &str, timeout: Duration) -> Answer<Vec<i32>> {
    let metadata = client.fetch_metadata(Some(topic), timeout).map_err(code)?;
    let topic = metadata.topics().first().ok_or(RDKafkaErrorCode::UnknownTopic)?;
    match topic.error().map(RDKafkaErrorCode::from) {
        // In answer to anything but metadata, this code may mean only that a broker lags.
        Some(RDKafkaErrorCode::UnknownTopicOrPartition) => Err(RDKafkaErrorCode::UnknownTopic),
        Some(code) => Err(code),
        None if topic.partitions().is_empty() => Err(RDKafkaErrorCode::LeaderNotAvailable),
        None => {
            let mut partitions: Vec<i32> =
                topic.partitions().iter().map(|partition| partition.id()).collect();
            partitions.sort_unstable();
            Ok(partitions)
        }
    }
}

pub(super) fn topic_denied(topic: &str) -> Error {
    Error::permission_denied(format!("Kafka denied access to topic {topic:?}"))
        .with_hint("The catalog needs the Describe and Read operations on the topic.")
}

fn code(error: KafkaError) -> RDKafkaErrorCode {
    error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Fail)
}
