//! Questions about a cluster's topics and offsets, over one connection that is kept between them.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::metadata::{Metadata, MetadataTopic};
use rdkafka::{Offset, TopicPartitionList};
use skein_api::{Error, ErrorKind, Result};
use skein_proto::kafka::OffsetRange;

use super::client::{Client, Connection};
use super::direct::Pool;
use super::leaders::{Leaders, leaders};
use super::{SHORTEST_PAUSE, back_off, identity, unblock};

const FIRST_WAIT: Duration = Duration::from_secs(1);

/// Its clones share their connections.
#[derive(Clone)]
pub(crate) struct Cluster {
    connection: Connection,
    kept: Arc<Kept>,
}

#[derive(Default)]
struct Kept {
    /// Owned by its listening thread, for as long as it is marked as kept.
    client: Mutex<Weak<Client>>,
    pool: Pool,
}

impl Cluster {
    pub(crate) fn new(connection: Connection) -> Self {
        Self { connection, kept: Arc::default() }
    }

    pub(super) fn pool(&self) -> &Pool {
        &self.kept.pool
    }

    pub(crate) fn connection(&self) -> &Connection {
        &self.connection
    }

    /// Asks for no topic's records, so it works whatever the login may read.
    pub(crate) async fn broker_count(&self) -> Result<usize> {
        self.ask("", |inquiry| Ok(inquiry.everything()?.brokers().len())).await
    }

    /// Those that the login may describe.
    pub(crate) async fn topics(&self) -> Result<Vec<String>> {
        let name = |topic: &MetadataTopic| topic.name().to_owned();
        self.ask("", move |inquiry| Ok(inquiry.everything()?.topics().iter().map(name).collect())).await
    }

    pub(crate) async fn check_exists(&self, topic: &str) -> Result<()> {
        self.ask(topic, |inquiry| inquiry.partitions().map(drop)).await
    }

    /// Each partition's log start and last stable offset, in partition order. Two round trips.
    pub(crate) async fn committed_ranges(&self, topic: &str) -> Result<Vec<OffsetRange>> {
        self.ask(topic, Inquiry::committed_ranges).await
    }

    pub(super) async fn leaders(&self, topic: &str) -> Result<Leaders> {
        self.ask(topic, |inquiry| leaders(&inquiry.client, &inquiry.topic, inquiry.time_left())).await
    }

    /// `None` where the brokers have no ids.
    pub(crate) async fn topic_id(&self, topic: &str) -> Result<Option<String>> {
        self.ask(topic, |inquiry| identity::topic_id(&inquiry.client, &inquiry.topic, inquiry.time_left()))
            .await
    }

    /// For each partition and time, an offset before which no record is as late as that time.
    /// `i64::MAX` if none is. Partitions may not repeat.
    pub(crate) async fn offsets_at(&self, topic: &str, times: Vec<(i32, i64)>) -> Result<Vec<i64>> {
        if times.is_empty() {
            return Ok(Vec::new());
        }
        self.ask(topic, move |inquiry| inquiry.offsets_at(&times)).await
    }

    async fn ask<T: Send + 'static>(
        &self,
        topic: &str,
        question: impl Fn(&Inquiry) -> Answer<T> + Send + 'static,
    ) -> Result<T> {
        let (asked, waiting) = (Instant::now(), Arc::new(()));
        let client = self.client().await?;
        let inquiry = Inquiry {
            client: Arc::clone(&client),
            connection: self.connection.clone(),
            topic: topic.to_owned(),
            asked,
            asker: Arc::downgrade(&waiting),
        };
        let answer = tokio::select! {
            answer = unblock(move || inquiry.persist(question)) => answer,
            refusal = self.connection.refusal(&client) => Err(refusal),
        };
        // After a failure, start afresh: librdkafka reports each cause only once in a while.
        let failed = |error: &Error| error.kind() == ErrorKind::Unavailable || client.context().is_rejected();
        let reached = !answer.as_ref().is_err_and(failed);
        self.keep(&client, reached);
        answer
    }

    async fn client(&self) -> Result<Arc<Client>> {
        let kept = self.kept.client.lock().upgrade().filter(|client| client.context().is_kept());
        match kept {
            Some(client) => Ok(client),
            None => {
                let connection = self.connection.clone();
                unblock(move || connection.connect(&connection.config())).await
            }
        }
    }

    fn keep(&self, client: &Arc<Client>, reached: bool) {
        if !reached {
            return client.context().keep(false);
        }
        let mut kept = self.kept.client.lock();
        if let Some(previous) = kept.upgrade().filter(|previous| !Arc::ptr_eq(previous, client)) {
            previous.context().keep(false);
        }
        client.context().forget_failures();
        client.context().keep(true);
        *kept = Arc::downgrade(client);
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        if let Some(client) = self.client.lock().upgrade() {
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
    asked: Instant,
    /// Gone once nobody waits for the answer.
    asker: Weak<()>,
}

impl Inquiry {
    /// Asks until the deadline, since leaders come and go, most of all just after a topic is made.
    fn persist<T>(&self, question: impl Fn(&Self) -> Answer<T>) -> Result<T> {
        use RDKafkaErrorCode as Code;
        let topic = &self.topic;
        loop {
            match question(self) {
                Ok(answer) => return Ok(answer),
                Err(Code::UnknownTopic | Code::InvalidTopic) => return Err(self.missing_topic()),
                Err(Code::TopicAuthorizationFailed) => return Err(topic_denied(topic)),
                Err(_) if self.time_left() > SHORTEST_PAUSE && self.asker.strong_count() > 0 => {
                    std::thread::sleep(back_off(self.asked.elapsed()).min(self.time_left() / 2))
                }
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

    fn everything(&self) -> Answer<Metadata> {
        self.client.fetch_metadata(None, self.time_left()).map_err(code)
    }

    fn partitions(&self) -> Answer<Vec<i32>> {
        Ok(leaders(&self.client, &self.topic, self.time_left())?.into_keys().collect())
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

    fn offsets(&self, partitions: &[i32], which: Offset) -> Answer<Vec<i64>> {
        let found = self.look_up(partitions.iter().map(|&partition| (partition, which)))?;
        found.into_iter().map(|offset| offset.ok_or(RDKafkaErrorCode::OffsetNotAvailable)).collect()
    }

    fn offsets_at(&self, times: &[(i32, i64)]) -> Answer<Vec<i64>> {
        // Negative times are sentinels in this request, so nothing below 1 is looked for.
        let at = |partition, time: i64| (partition, Offset::Offset(time.max(1)));
        let found = self.look_up(times.iter().map(|&(partition, time)| at(partition, time)))?;
        // A broker with no index of times finds nothing, however early the time.
        let earliest = match found.contains(&None) {
            true => self.look_up(times.iter().map(|&(partition, _)| at(partition, 1)))?,
            false => found.clone(),
        };
        let offset = |(&(_, time), answers)| match answers {
            _ if time < 1 => 0,
            (Some(offset), _) => offset,
            (None, Some(_)) => i64::MAX,
            (None, None) => 0,
        };
        Ok(times.iter().zip(found.into_iter().zip(earliest)).map(offset).collect())
    }

    /// Resolves a time or a logical offset in some partitions, with one request to each leader.
    fn look_up(&self, wanted: impl Iterator<Item = (i32, Offset)>) -> Answer<Vec<Option<i64>>> {
        let mut request = TopicPartitionList::new();
        for (partition, which) in wanted {
            request.add_partition(&self.topic, partition).set_offset(which).map_err(code)?;
        }
        let response = self.client.offsets_for_times(request, self.time_left()).map_err(code)?;
        let elements = response.elements();
        elements
            .iter()
            .map(|element| match (element.error(), element.offset()) {
                (Err(error), _) => Err(code(error)),
                (Ok(()), Offset::Offset(offset)) if offset >= 0 => Ok(Some(offset)),
                (Ok(()), _) => Ok(None),
            })
            .collect()
    }

    fn missing_topic(&self) -> Error {
        let error = Error::not_found(format!("topic {:?} does not exist", self.topic));
        match self.everything() {
            Ok(all) => error.suggest(&self.topic, all.topics().iter().map(MetadataTopic::name)),
            Err(_) => error,
        }
    }

    /// For one request. It cannot be interrupted, and the client dials on until it returns. So waits
    /// start short, and double.
    fn time_left(&self) -> Duration {
        let waited = self.asked.elapsed();
        self.connection.timeout.saturating_sub(waited).min(waited.max(FIRST_WAIT))
    }
}

pub(super) fn topic_denied(topic: &str) -> Error {
    Error::permission_denied(format!("Kafka denied access to topic {topic:?}"))
        .with_hint("The login needs the Describe and Read operations on the topic.")
}

pub(super) fn code(error: KafkaError) -> RDKafkaErrorCode {
    error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Fail)
}
