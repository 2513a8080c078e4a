//! Sends each split's query when its rows are first wanted.

use std::sync::Arc;

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt, stream};
use prost::Message;
use skein_api::{BatchStream, ReadContext, Result, Split, SplitReader};
use skein_proto::remote as proto;

use super::hints::Narrowing;
use super::recipe::{damaged, key, read_as};
use super::{Sink, pump};
use crate::catalog::RemoteCatalog;
use crate::driver::Query;
use crate::session::Session;
use crate::sql::assemble;
use crate::values::Decoder;

#[derive(Clone)]
pub(crate) struct Reader {
    session: Arc<Session>,
    recipe: Arc<proto::Recipe>,
}

impl Reader {
    pub(crate) fn new(catalog: &RemoteCatalog, recipe: &[u8]) -> Result<Self> {
        let recipe = proto::Recipe::decode(recipe).map_err(damaged)?;
        Ok(Self { session: catalog.session_at(recipe.moment.clone()), recipe: Arc::new(recipe) })
    }

    /// By now a join above has found its keys.
    fn start(&self, split: Split, context: &ReadContext) -> Result<BatchStream> {
        let proto::Recipe { head, conditions, tail, columns, tables, .. } = &*self.recipe;
        let columns = || columns.iter().zip(context.schema.fields());
        let keys = columns().map(|(column, field)| key(column, field.data_type()));
        let Some(narrowing) = Narrowing::of(&context.hints, self.session.pool.dialect(), keys) else {
            return Ok(stream::empty().boxed());
        };
        if narrowing.keys > 0 {
            context.counter("join_keys").add(narrowing.keys);
        }
        let range = proto::Split::decode(split.body).map_err(damaged)?.conditions;
        let conditions = [conditions.clone(), range, narrowing.conditions].concat();
        let query = Query { sql: assemble(head, &conditions, tail), tables: tables.clone() };

        let decoders = columns()
            .map(|(column, field)| Decoder::new(field, &read_as(column)?, column.rounds, column.is_computed));
        let (sink, outlet, batches) =
            Sink::new(decoders.collect::<Result<_>>()?, context, self.session.queue());
        tokio::spawn(pump::run(Arc::clone(&self.session), query, sink, outlet));
        Ok(batches)
    }
}

impl SplitReader for Reader {
    fn read(&self, splits: Vec<Split>, context: ReadContext) -> Result<BatchStream> {
        let reader = self.clone();
        Ok(stream::iter(splits).map(move |split| reader.start(split, &context)).try_flatten().boxed())
    }

    fn lend(&self, _: Bytes) -> BoxFuture<'_, Result<Option<Bytes>>> {
        let at = |moment| proto::Recipe { moment: Some(moment), ..proto::Recipe::clone(&self.recipe) };
        Box::pin(
            async move { Ok(self.session.share().await?.map(|moment| at(moment).encode_to_vec().into())) },
        )
    }
}
