//! Fetching ranges from their leaders, ahead of the thread that reads them.
//!
//! Each leader has a task, or lane, that asks for more as soon as it has an answer and a free slot.
//! A lane that meets trouble gives its partitions back, to be shared out by fresh metadata.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use kafka_protocol::ResponseError;
use skein_api::metrics::{self, Callee};
use skein_api::{Counted, Error, ErrorKind, Result};
use skein_batches::Stretch;
use skein_proto::kafka::OffsetRange;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;

use super::answers::{Fetched, FetchedPartition};
use super::link::Failure;
use super::or_use_librdkafka;
use super::request::request;
use crate::broker::cluster::{Cluster, topic_denied};
use crate::broker::leaders::Address;
use crate::broker::source::{NO_END, Prefetch};
use crate::broker::unread::{Loss, Unread, could_not_read, topic_deleted};

const FIRST_BACKOFF: Duration = Duration::from_millis(10);
/// For so long, a new leader may show less of the log than the old one did.
const CATCHING_UP: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_millis(500);

/// One answer's worth of records.
pub(super) struct Delivery {
    pub(super) stretches: Vec<Stretch>,
    /// When it came, if it reaches the present end of a range with [`NO_END`].
    pub(super) caught_up: Option<Instant>,
    _slot: OwnedSemaphorePermit,
}

/// `None` follows the last delivery.
pub(super) type Deliveries = mpsc::Sender<Result<Option<Delivery>>>;

/// What all the lanes of a source share.
pub(super) struct Fetcher {
    pub(super) cluster: Cluster,
    pub(super) topic: String,
    pub(super) prefetch: Prefetch,
    pub(super) records: AtomicUsize,
    pub(super) _counted: Counted,
}

/// The way to the reader. An answer holds a slot from its request until it has been read.
#[derive(Clone)]
pub(super) struct Outlet {
    pub(super) deliveries: Deliveries,
    /// Closed when the reader has gone.
    pub(super) slots: Arc<Semaphore>,
}

struct Lane {
    unread: Unread,
    leader: Option<Address>,
    trouble: Trouble,
}

/// What has gone wrong since a lane last got anywhere.
#[derive(Clone, Default)]
struct Trouble {
    /// Leaves out the time spent waiting for the reader.
    lasted: Duration,
    backoff: Duration,
    cause: Option<Error>,
}

impl Fetcher {
    /// Delivers all of `unread`, unless the reader goes first.
    pub(super) async fn run(self: Arc<Self>, unread: Unread, outlet: Outlet) -> Result<()> {
        let mut lanes = vec![Lane { unread, leader: None, trouble: Trouble::default() }];
        let mut tasks = JoinSet::new();
        loop {
            for lane in lanes {
                let (fetcher, outlet) = (Arc::clone(&self), outlet.clone());
                tasks.spawn(async move {
                    match lane.leader.clone() {
                        Some(leader) => fetcher.follow(lane, &leader, &outlet).await,
                        None => fetcher.share_out(lane).await,
                    }
                });
            }
            let Some(ended) = tasks.join_next().await else { return Ok(()) };
            lanes = ended.map_err(|_| Error::internal("a fetch from Kafka stopped unexpectedly"))??;
        }
    }

    /// Returns a lane for each leader, and one for any partitions that have none.
    async fn share_out(&self, lane: Lane) -> Result<Vec<Lane>> {
        let began = Instant::now();
        if !lane.trouble.backoff.is_zero() {
            tokio::time::sleep(lane.trouble.backoff).await;
        }
        let Ok(leaders) = tokio::time::timeout(self.patience(&lane), self.cluster.leaders(&self.topic)).await
        else {
            return self.retry(lane, began, None);
        };
        let leaders = match leaders {
            Ok(leaders) => leaders,
            Err(error) if error.kind() == ErrorKind::Unavailable => {
                return self.retry(lane, began, Some(error));
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Err(lane.unread.explain(&self.topic, topic_deleted()));
            }
            Err(error) => return Err(lane.unread.explain(&self.topic, error)),
        };
        let mut shares = BTreeMap::<_, Vec<OffsetRange>>::new();
        for range in lane.unread.all() {
            let leader =
                leaders.get(&range.partition).ok_or_else(|| Loss::Partition.of(&self.topic, range))?;
            shares.entry(leader).or_default().push(*range);
        }
        let mut lanes = Vec::new();
        for (leader, ranges) in shares {
            let mut share =
                Lane { unread: Unread::of(&ranges), leader: leader.clone(), trouble: lane.trouble.clone() };
            if leader.is_some() {
                share.trouble.lasted += began.elapsed();
                lanes.push(share);
            } else {
                lanes.extend(self.retry(
                    share,
                    began,
                    Some(Error::unavailable("the partition has no leader")),
                )?);
            }
        }
        Ok(lanes)
    }

    /// Fetches from a leader until all is delivered, or else returns the lane to be shared out again.
    async fn follow(&self, mut lane: Lane, leader: &Address, outlet: &Outlet) -> Result<Vec<Lane>> {
        let connection = self.cluster.connection();
        while !lane.unread.is_empty() {
            let Ok(slot) = Arc::clone(&outlet.slots).acquire_owned().await else { break };
            let (began, patience) = (Instant::now(), self.patience(&lane));
            let request = request(&self.topic, &lane.unread, self.prefetch, patience);
            let answer = self.cluster.pool().fetch(leader, &connection.security, &request, patience).await;
            let Fetched { throttle, error, partitions } = match answer {
                Ok(answer) => answer,
                Err(failure) => return self.recover(lane, began, leader, failure),
            };
            let mut delivery = Delivery { stretches: Vec::new(), caught_up: None, _slot: slot };
            let mut setback = error.map(answered);
            for partition in partitions {
                setback = self.accept(&mut lane, partition, &mut delivery)?.or(setback);
            }
            if !delivery.stretches.is_empty() || delivery.caught_up.is_some() {
                lane.trouble = Trouble::default();
                outlet.deliveries.send(Ok(Some(delivery))).ok();
            } else if throttle.is_none() {
                setback.get_or_insert_with(|| Error::unavailable("the broker sends none of these records"));
            }
            if setback.is_some() && !lane.unread.is_empty() {
                return self.retry(lane, began, setback);
            }
            if let Some(pause) = throttle.filter(|_| !lane.unread.is_empty()) {
                tokio::time::sleep(pause).await;
            }
        }
        Ok(Vec::new())
    }

    /// Adds a partition's records to `delivery`, or returns why they must be asked for again.
    fn accept(
        &self,
        Lane { unread, trouble, .. }: &mut Lane,
        answer: FetchedPartition,
        delivery: &mut Delivery,
    ) -> Result<Option<Error>> {
        let Some(&range) = unread.next_of(answer.partition) else { return Ok(None) };
        let explain = |error: Error| error.context(could_not_read(&self.topic, &range));
        match answer.error {
            None => {}
            Some(ResponseError::OffsetOutOfRange) => {
                return Err(Loss::Offset(range.start).of(&self.topic, &range));
            }
            Some(ResponseError::TopicAuthorizationFailed) => return Err(topic_denied(&self.topic)),
            Some(ResponseError::CorruptMessage) => {
                return Err(explain(Error::bad_data("the broker found its log to be damaged")));
            }
            Some(code) if code.is_retriable() || code == ResponseError::UnknownServerError => {
                return Ok(Some(answered(code)));
            }
            Some(code) => return Err(explain(answered(code))),
        }
        let stable = answer.last_stable_offset;
        // Even if there are records: a new log that is followed as it grows would pass for the old.
        if range.end != NO_END && (0..range.end).contains(&stable) {
            let lost = OffsetRange { start: range.start.max(stable), ..range };
            let loss = Loss::Tail(stable).of(&self.topic, &lost);
            return if trouble.lasted < CATCHING_UP { Ok(Some(loss)) } else { Err(loss) };
        }
        let stretch = Stretch::survey(range, answer.log, answer.aborted).map_err(explain)?;
        self.records.fetch_add(stretch.records, Ordering::Relaxed);
        if range.end == NO_END && stretch.end >= stable {
            delivery.caught_up = Some(Instant::now());
        }
        if stretch.end > range.start {
            unread.advance(range.partition, stretch.end);
            delivery.stretches.push(stretch);
        }
        Ok(None)
    }

    fn recover(&self, lane: Lane, began: Instant, leader: &Address, failure: Failure) -> Result<Vec<Lane>> {
        let (connection, told) = (self.cluster.connection(), |reason| format!("{leader}: {reason}"));
        let error = match failure {
            Failure::Silence => return self.retry(lane, began, None),
            Failure::Broken(reason) => {
                return self.retry(lane, began, Some(connection.out_of_reach(Some(told(reason)))));
            }
            Failure::Tls(reason) => or_use_librdkafka(connection.tls_refused(&told(reason))),
            Failure::Login(reason) => connection.login_refused(&told(reason)),
            Failure::Other(error) => error,
        };
        Err(lane.unread.explain(&self.topic, error))
    }

    /// Gives a lane back after a step that failed, unless its time is up. Silence has no cause to
    /// show, and does not hide an earlier one.
    fn retry(&self, mut lane: Lane, began: Instant, cause: Option<Error>) -> Result<Vec<Lane>> {
        let (trouble, connection) = (&mut lane.trouble, self.cluster.connection());
        tracing::debug!(topic = self.topic, cause = cause.as_ref().map(Error::paragraph), "a fetch failed");
        // A leader that has gone silent uses the whole timeout, and there may be a new one by then.
        let is_first = trouble.backoff.is_zero();
        trouble.lasted += began.elapsed();
        trouble.backoff = (trouble.backoff * 2).clamp(FIRST_BACKOFF, LONGEST_BACKOFF);
        trouble.cause = cause.or(trouble.cause.take());
        if is_first || trouble.lasted + trouble.backoff < connection.timeout {
            metrics::retried(Callee::Kafka);
            return Ok(vec![Lane { leader: None, ..lane }]);
        }
        let cause = trouble.cause.take().unwrap_or_else(|| connection.out_of_reach(None));
        Err(lane.unread.explain(&self.topic, cause))
    }

    /// What is left of the timeout, but enough for a last try to mean something.
    fn patience(&self, lane: &Lane) -> Duration {
        let timeout = self.cluster.connection().timeout;
        timeout.saturating_sub(lane.trouble.lasted).max(timeout / 10)
    }
}

fn answered(code: ResponseError) -> Error {
    Error::unavailable(format!("Kafka answered: {code}"))
}
