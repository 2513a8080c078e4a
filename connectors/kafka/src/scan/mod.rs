//! Reading splits. Each call of `read` gets a thread and a source of its own.

mod newest;
mod parts;
mod payloads;
mod rows;
mod worker;

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use prost::Message;
use skein_api::{BatchStream, Error, ReadContext, Result, Split, SplitReader};
use skein_proto::kafka::{ErrorPolicy, Newest, OffsetRange, Ranges, Recipe};

pub(crate) use self::parts::decode_keys;
pub(crate) use self::worker::{Worker, start};
use crate::broker::{RecordSource, Source};
use crate::connector::Services;
use crate::metadata::{self, Part};
use crate::narrow::{span, total_span};
use crate::shape::TopicShape;

/// How the records of a topic become rows.
pub(crate) struct Plan {
    pub(crate) services: Arc<Services>,
    pub(crate) topic: String,
    pub(crate) shape: TopicShape,
    pub(crate) error_policy: ErrorPolicy,
    /// A guess makes no record bad. A key that belies it fails a statement that uses keys, and no other.
    pub(crate) keys_are_guessed: bool,
    pub(crate) parts: Parts,
}

/// Says what lies at a path that begins with none of the value's columns.
pub(crate) type Parts = Box<dyn Fn(&[&str]) -> Option<Part> + Send + Sync>;

impl Plan {
    pub(crate) fn new(services: Arc<Services>, recipe: &Recipe) -> Result<Self> {
        Ok(Self {
            services,
            shape: TopicShape::decode(&recipe.shape)?,
            error_policy: recipe.error_policy.try_into().map_err(malformed)?,
            keys_are_guessed: recipe.keys_are_guessed,
            topic: recipe.topic.clone(),
            parts: Box::new(metadata::part),
        })
    }
}

pub(crate) struct TopicReader {
    pub(crate) plan: Arc<Plan>,
    pub(crate) newest: Option<Newest>,
}

impl TopicReader {
    pub(crate) fn of(plan: Plan) -> Self {
        Self { plan: Arc::new(plan), newest: None }
    }
}

impl SplitReader for TopicReader {
    fn read(&self, splits: Vec<Split>, context: ReadContext) -> Result<BatchStream> {
        let ranges = decode_splits(splits)?;
        if ranges.is_empty() || context.limit == Some(0) {
            return Ok(stream::empty().boxed());
        }
        let (plan, newest) = (Arc::clone(&self.plan), self.newest);
        let wanted = newest.map_or(u64::MAX, |newest| newest.rows.saturating_mul(ranges.len() as u64));
        let expected = total_span(&ranges).min(wanted);
        let read = move |worker: &mut Worker, source: &mut Source| match newest {
            Some(newest) => newest::read(worker, source, &ranges, newest),
            None => read_forward(worker, source, &ranges),
        };
        Ok(stream::once(async move { start(plan, expected, &context, read) }).try_flatten().boxed())
    }
}

/// Under a limit, only as many partitions are fetched at a time as could fill it.
fn read_forward(
    worker: &mut Worker,
    source: &mut impl RecordSource,
    mut ranges: &[OffsetRange],
) -> Result<()> {
    while !ranges.is_empty() && worker.rows_wanted() > 0 {
        let mut missing = worker.rows_wanted() as u64;
        let is_needed = |range: &&OffsetRange| {
            let is_needed = missing > 0;
            missing = missing.saturating_sub(span(range));
            is_needed
        };
        let (now, later) = ranges.split_at(ranges.iter().take_while(is_needed).count());
        worker.read(source, now, |_| {})?;
        ranges = later;
    }
    Ok(())
}

pub(crate) fn encode_split(ranges: &[OffsetRange]) -> Split {
    Split { body: Ranges { ranges: ranges.to_vec() }.encode_to_vec().into(), weight: total_span(ranges) }
}

pub(crate) fn decode_splits(splits: Vec<Split>) -> Result<Vec<OffsetRange>> {
    let decode = |split: Split| Ok(Ranges::decode(split.body).map_err(malformed)?.ranges);
    splits.into_iter().map(decode).collect::<Result<Vec<_>>>().map(|all| all.concat())
}

pub(crate) fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::internal("the plan of a topic scan is malformed").with_detail(cause)
}
