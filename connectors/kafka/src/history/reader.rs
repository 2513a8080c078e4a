//! Reading the splits of both sides.

use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, RecordBatch, RecordBatchOptions};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use futures::{StreamExt, TryStreamExt, stream};
use prost::Message;
use skein_api::{Archives, BatchStream, Error, ReadContext, Result, Split, SplitReader};
use skein_proto::kafka::{History, Ranges, SidedSplit};

use super::offsets::{contains, coordinates, use_coordinates};
use super::{Conversion, Layout, as_struct};
use crate::scan::{Plan, TopicReader, decode_keys, malformed};

pub(crate) struct LinkedReader {
    live: TopicReader,
    stored: Arc<dyn SplitReader>,
    rows: Arc<Rows>,
}

/// Makes the topic's rows of the table's.
struct Rows {
    plan: Arc<Plan>,
    layout: Layout,
    kept: Option<Ranges>,
}

impl LinkedReader {
    pub(crate) fn new(live: TopicReader, archives: &dyn Archives, recipe: History) -> Result<Self> {
        let schema = |json: &[u8]| serde_json::from_slice::<Schema>(json).map_err(malformed);
        let (stored, topic) = (schema(&recipe.stored_schema)?.into(), schema(&recipe.topic_schema)?);
        let layout = Layout::new(stored, &topic, &live.plan.shape, recipe.is_archived)?;
        let rows = Arc::new(Rows { plan: Arc::clone(&live.plan), layout, kept: recipe.kept });
        Ok(Self { live, stored: archives.reader(&recipe.recipe)?, rows })
    }

    fn read_history(&self, splits: Vec<Split>, context: &ReadContext) -> Result<BatchStream> {
        let Rows { layout, kept, .. } = &*self.rows;
        let mut used = layout.used_by(&context.schema)?;
        if kept.is_some() {
            use_coordinates(&mut used);
        }
        let (schema, limit) = (used.of(&layout.stored), context.limit.filter(|_| kept.is_none()));
        let hints = layout.restate_hints(&context.hints, &context.schema, &schema);
        let batches = self.stored.read(splits, ReadContext { schema, hints, limit, ..context.clone() })?;
        let (rows, wanted) = (Arc::clone(&self.rows), Arc::clone(&context.schema));
        let decodes_keys = layout.row.has(|its| matches!(its, Conversion::Key));
        let convert = move |batch| {
            let (rows, wanted) = (Arc::clone(&rows), Arc::clone(&wanted));
            async move {
                if !decodes_keys {
                    return rows.convert(batch, wanted);
                }
                // Decoding may have to wait for the registry.
                let converted = tokio::task::spawn_blocking(move || rows.convert(batch, wanted)).await;
                converted.map_err(|error| {
                    Error::internal("decoding keys stopped unexpectedly").with_detail(error)
                })?
            }
        };
        Ok(batches.and_then(convert).boxed())
    }
}

impl SplitReader for LinkedReader {
    fn read(&self, splits: Vec<Split>, context: ReadContext) -> Result<BatchStream> {
        let (mut history, mut live) = (Vec::new(), Vec::new());
        for Split { body, weight } in splits {
            let SidedSplit { is_history, body } = SidedSplit::decode(body).map_err(malformed)?;
            if is_history { &mut history } else { &mut live }.push(Split { body, weight });
        }
        let wanted = context.limit.unwrap_or(usize::MAX);
        let batches = self.read_history(history, &context)?.chain(self.live.read(live, context)?);
        // A limit that the history fills is never fetched from the topic.
        let limited = stream::try_unfold((batches, wanted), |(mut batches, wanted)| async move {
            let batch = if wanted == 0 { None } else { batches.try_next().await? };
            Ok(batch
                .map(|batch| (wanted.saturating_sub(batch.num_rows()), batch))
                .map(|(left, batch)| (batch, (batches, left))))
        });
        Ok(limited.boxed())
    }
}

impl Rows {
    fn convert(&self, batch: RecordBatch, wanted: SchemaRef) -> Result<RecordBatch> {
        self.try_convert(batch, wanted).map_err(|error| {
            error.context(format!("could not use the history of topic {:?}", self.plan.topic))
        })
    }

    fn try_convert(&self, mut batch: RecordBatch, wanted: SchemaRef) -> Result<RecordBatch> {
        if let Some(Ranges { ranges }) = &self.kept {
            let is_kept: BooleanBuffer =
                coordinates(&batch)?.map(|(partition, offset)| contains(ranges, partition, offset)).collect();
            batch = filter_record_batch(&batch, &BooleanArray::new(is_kept, None)).map_err(malformed)?;
        }
        let (options, row) = (
            RecordBatchOptions::new().with_row_count(Some(batch.num_rows())),
            DataType::Struct(wanted.fields().clone()),
        );
        let rows =
            self.layout.row.apply(&as_struct(batch)?, &row, &|keys, to| decode_keys(&self.plan, keys, to))?;
        RecordBatch::try_new_with_options(wanted, rows.as_struct().columns().to_vec(), &options)
            .map_err(malformed)
    }
}
