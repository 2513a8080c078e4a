//! Reading splits. Those of Parquet files take these steps, and `others` reads the rest.
//!
//! ```text
//! fetch      the footer, and later the bytes that the decoder asks for, some of them `ahead`
//! resolve    the table's columns to the file's, by field id
//! hints      the engine's filters, restated on the file's columns
//! route      by one of these three ways:
//!   flat     flat columns, from the cache or from their pages, decoded when the engine asks for them
//!   cached   other columns that an earlier statement decoded
//!   source   the rest, through DataFusion's Parquet source, which fetches only the pages that may match
//! convert    each array to the table's type
//! keys       less the rows that are deleted by value
//! ```
//!
//! DataFusion is shown each file under the file's own schema, and never learns the table's names.
//! Its hook for adapting schemas comes too late: by then it has matched columns by name to choose
//! their types, and so has taken a renamed column for its namesake.

mod ahead;
mod cached;
mod convert;
mod decode;
mod fetch;
mod flat;
mod footer;
mod groups;
mod hints;
mod keys;
mod metrics;
mod others;
mod profile;
mod resolve;
mod route;
mod source;
mod survivors;
mod variant;

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, LazyLock};

use arrow::datatypes::SchemaRef;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use futures::future::{BoxFuture, try_join_all};
use futures::{FutureExt, StreamExt, stream};
use skein_api::{
    BatchStream, Error, LazyBatch, LazyStream, Profile, ReadContext, Result, Scan, ScanRequest, Split,
    SplitReader, Storage, already_decoded, decode_each, root_cause,
};
use skein_proto::files as proto;
use tokio::sync::OnceCell;

use self::decode::Decoder;
use self::fetch::OpenFile;
pub(crate) use self::footer::parquet_columns;
use self::keys::KeySet;
use self::metrics::Metrics;
pub(crate) use self::others::{MOST_DECODERS, open_orc, open_text};
use crate::wire::{self, Recipe};
use crate::{DataFile, Format, Mapping, plan_scan};

/// How many footers are fetched at once, so that small files do not each cost a round trip.
const OPENED_TOGETHER: usize = 8;

/// The reader for the recipe of a [`plan_scan`](crate::plan_scan), whose files are in `storage`. No I/O.
pub fn reader(recipe: &[u8], storage: Arc<dyn Storage>) -> Result<Arc<dyn SplitReader>> {
    let recipe = Arc::new(Recipe::decode(recipe)?);
    let key_sets = recipe.deleted_keys.iter().map(|_| OnceCell::new()).collect();
    Ok(Arc::new(FileReader { recipe, key_sets, storage }))
}

/// Every row of a scan that was planned for `schema`, in the order of its files.
pub fn read_in_order(
    scan: Scan,
    storage: Arc<dyn Storage>,
    schema: SchemaRef,
    task: Arc<TaskContext>,
) -> Result<BatchStream> {
    let metrics = ExecutionPlanMetricsSet::new();
    let context = ReadContext { schema, hints: Vec::new(), limit: None, task, metrics, partition: 0 };
    reader(&scan.recipe, storage)?.read(scan.splits, context)
}

/// The columns of one Parquet file that is part of a table's metadata. One that it lacks is NULL.
pub fn read_by_name(storage: Arc<dyn Storage>, file: DataFile, schema: SchemaRef) -> Result<BatchStream> {
    static TASK: LazyLock<Arc<TaskContext>> = LazyLock::new(Arc::default);
    let mapping = Mapping::fresh(&schema);
    let file = DataFile { names: Some(Arc::new(mapping.names())), ..file };
    let scan = plan_scan(&mapping, vec![file], &ScanRequest::whole(Arc::clone(&schema)))?;
    read_in_order(scan, storage, schema, Arc::clone(&TASK))
}

#[derive(Clone)]
struct FileReader {
    recipe: Arc<Recipe>,
    /// For each of the recipe's deleted keys, once some split has needed them.
    key_sets: Arc<[OnceCell<Arc<KeySet>>]>,
    storage: Arc<dyn Storage>,
}

impl SplitReader for FileReader {
    fn read(&self, splits: Vec<Split>, context: ReadContext) -> Result<BatchStream> {
        let schema = Arc::clone(&context.schema);
        Ok(decode_each(self.read_lazily(splits, context)?, schema))
    }

    fn read_lazily(&self, splits: Vec<Split>, context: ReadContext) -> Result<LazyStream> {
        let splits: Vec<proto::Split> =
            splits.iter().map(|split| wire::decode(&split.body)).collect::<Result<_>>()?;
        if let Some(layout) = self.recipe.layout.clone().filter(|layout| layout.format != Format::Parquet) {
            return Ok(already_decoded(others::read(self.clone(), layout, splits, context)));
        }
        let reading = Reading {
            files: self.clone(),
            metrics: Metrics::register(&context),
            wanted: context.limit,
            context,
            waiting: splits.into_iter(),
            opened: Vec::new().into_iter(),
            current: None,
        };
        let batches = stream::try_unfold(reading, |mut reading| async move {
            Ok(reading.next_batch().await?.map(|batch| (batch, reading)))
        });
        Ok(batches.boxed())
    }

    fn profile(&self, splits: Vec<Split>, context: ReadContext) -> BoxFuture<'_, Option<Profile>> {
        Box::pin(async move {
            let splits = splits.iter().map(|split| wire::decode(&split.body)).collect::<Result<_>>().ok()?;
            profile::of(self, splits, &context).await.ok()
        })
    }
}

struct Reading {
    files: FileReader,
    context: ReadContext,
    metrics: Metrics,
    /// What is left of the limit.
    wanted: Option<usize>,
    waiting: std::vec::IntoIter<proto::Split>,
    opened: std::vec::IntoIter<OpenFile>,
    current: Option<(String, Decoder)>,
}

impl Reading {
    async fn next_batch(&mut self) -> Result<Option<Box<dyn LazyBatch>>> {
        while self.wanted != Some(0) {
            if let Some((location, decoder)) = &mut self.current {
                if let Some(batch) = in_file(location, decoder.next_batch()).await? {
                    self.wanted = self.wanted.map(|wanted| wanted.saturating_sub(batch.rows()));
                    return Ok(Some(batch));
                }
                self.current = None;
            } else if let Some(file) = self.opened.next() {
                let location = file.split.location.clone();
                let (files, context, metrics) = (&self.files, &self.context, &self.metrics);
                let keys = keys::of_split(files, &file.split, &context.task).await?;
                let decoder = Decoder::new(file, files, keys, context, self.wanted, metrics);
                let decoder = in_file(&location, decoder).await?;
                self.current = Some((location, decoder));
            } else if self.waiting.as_slice().is_empty() {
                break;
            } else {
                self.open_more().await?;
            }
        }
        Ok(None)
    }

    /// Waits for them all: a request left unpolled behind a slow consumer would miss its deadline.
    async fn open_more(&mut self) -> Result<()> {
        let count = if self.wanted.is_some() { 1 } else { OPENED_TOGETHER };
        let (files, context, metrics) = (&self.files, &self.context, &self.metrics);
        let mut openings = Vec::new();
        for split in self.waiting.by_ref().take(count) {
            let location = split.location.clone();
            openings.push(
                async move { in_file(&location, OpenFile::open(split, files, context, metrics)).await },
            );
        }
        self.opened = try_join_all(openings).await?.into_iter();
        Ok(())
    }
}

/// Names the file in any failure of `work`. That includes a panic, which is how the Parquet decoder
/// answers some kinds of corruption.
pub(crate) async fn in_file<T>(location: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
    naming(location, AssertUnwindSafe(work).catch_unwind().await)
}

fn naming<T>(location: &str, outcome: std::thread::Result<Result<T>>) -> Result<T> {
    outcome.unwrap_or_else(|_| Err(Error::bad_data("its data is malformed"))).map_err(|error| {
        let quoted = format!("{location:?}");
        if error.message().contains(&quoted) {
            error
        } else {
            error.context(format!("could not read file {quoted}"))
        }
    })
}

/// A library's failure is the file's fault, unless it carries an error of ours.
pub(crate) fn unreadable(cause: impl std::error::Error + 'static) -> Error {
    Error::find_in(&cause).cloned().unwrap_or_else(|| Error::bad_data(root_cause(&cause).to_string()))
}
