//! Reading splits. Each call of `read` gets a thread and a connection of its own.

pub(crate) mod ranges;
mod rows;
mod worker;

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use prost::Message;
use skein_api::{BatchStream, Error, ReadContext, Result, Split, SplitReader};
use skein_proto::kafka::{ErrorPolicy, OffsetRange, Recipe};
use skein_records::Format;

use crate::catalog::Services;
use crate::shape::TopicShape;

/// A recipe, decoded and joined to its catalog.
struct Plan {
    services: Arc<Services>,
    topic: String,
    format: Format,
    prefixed: bool,
    error_policy: ErrorPolicy,
}

pub(crate) struct TopicReader {
    plan: Arc<Plan>,
}

impl TopicReader {
    pub(crate) fn new(services: Arc<Services>, recipe: &[u8]) -> Result<Self> {
        let recipe = Recipe::decode(recipe).map_err(malformed)?;
        let plan = Plan {
            services,
            format: TopicShape::decode(&recipe.shape)?.value,
            prefixed: recipe.prefixed,
            error_policy: recipe.error_policy.try_into().map_err(malformed)?,
            topic: recipe.topic,
        };
        Ok(Self { plan: Arc::new(plan) })
    }
}

impl SplitReader for TopicReader {
    fn read(&self, splits: Vec<Split>, context: ReadContext) -> Result<BatchStream> {
        let ranges = splits.into_iter().map(|split| OffsetRange::decode(split.body).map_err(malformed));
        let ranges = ranges.collect::<Result<Vec<_>>>()?;
        if ranges.is_empty() || context.limit == Some(0) {
            return Ok(stream::empty().boxed());
        }
        let plan = Arc::clone(&self.plan);
        Ok(stream::once(async move { worker::start(plan, ranges, &context) }).try_flatten().boxed())
    }
}

fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::internal("the plan of a topic scan is malformed").with_detail(cause)
}
