//! The splits of ORC, CSV and JSON files, one after another.

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::Schema;
use async_trait::async_trait;
use bytes::Bytes;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::physical_plan::metrics::Count;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::{Error as StoreError, GetOptions};
use parking_lot::Mutex;
use skein_api::{BatchStream, Error, Located, ReadContext, Result, Storage, from_datafusion};
use skein_orc::{Fetch, OrcFile};
use skein_proto::files as proto;
use skein_text::{Syntax, TextFile};
use tokio_util::task::AbortOnDropHandle;

use super::convert::convert_batch;
use super::metrics::Metrics;
use super::resolve::Resolution;
use super::{FileReader, in_file, unreadable};
use crate::plain::Layout;
use crate::{DataFile, FileOptions};

/// Enough to infer columns from, which is all that some readers want.
const FIRST_BLOCK: u64 = 4 << 20;
const BLOCK: u64 = 8 << 20;
const BLOCKS_AHEAD: usize = 2;
/// The most chunks of one text file that are decoded at once.
pub(crate) const MOST_DECODERS: usize = 4;

pub(super) fn read(
    files: FileReader,
    layout: Arc<Layout>,
    splits: Vec<proto::Split>,
    context: ReadContext,
) -> BatchStream {
    let metrics = Metrics::register(&context);
    let read_split = move |split: proto::Split| {
        let (files, layout, context, metrics) =
            (files.clone(), Arc::clone(&layout), context.clone(), metrics.clone());
        async move {
            let rows = in_file(&split.location, open(&files, &layout, &split, &context, &metrics)).await?;
            let next = async |(mut rows, location): (BatchStream, String)| {
                Ok(in_file(&location, rows.try_next()).await?.map(|batch| (batch, (rows, location))))
            };
            Ok::<_, Error>(stream::try_unfold((rows, split.location), next))
        }
    };
    stream::iter(splits).then(read_split).try_flatten().boxed()
}

async fn open(
    files: &FileReader,
    layout: &Layout,
    split: &proto::Split,
    context: &ReadContext,
    metrics: &Metrics,
) -> Result<BatchStream> {
    let memory = MemoryConsumer::new("file scan").register(context.task.memory_pool());
    memory.try_grow(split.size.min(BLOCK * (BLOCKS_AHEAD as u64 + 1)) as usize).map_err(from_datafusion)?;
    metrics.count_opening(split);
    let object = Object::new(files.storage.as_ref(), &split.location, metrics.bytes_fetched.clone())?;
    let config = context.task.session_config();
    let resolve = |stored: &Schema| {
        let resolution = Resolution::new(&context.schema, &files.recipe, stored.fields().to_vec(), split)?;
        let read = (0..stored.fields().len()).filter(|column| resolution.reads(stored.field(*column).name()));
        Ok::<_, Error>((read.collect(), resolution.sources))
    };
    let (stored, sources) = match layout.format.syntax() {
        Some(syntax) => {
            let (columns, sources) = resolve(&layout.columns)?;
            let file = object.into_text(&split.location, split.size, syntax, &layout.options)?;
            let decoders = config.target_partitions().min(MOST_DECODERS);
            (file.decode(Arc::clone(&layout.columns), layout.matching, columns, decoders), sources)
        }
        None => {
            let file = OrcFile::open(object, split.size).await?;
            let (columns, sources) = resolve(&file.schema())?;
            (file.read(split.start..split.end, columns, config.batch_size()), sources)
        }
    };
    let schema = Arc::clone(&context.schema);
    let convert = move |batch| {
        let _held_until_the_stream_is_dropped = &memory;
        convert_batch(&sources, &schema, &batch?)
    };
    Ok(stored.map(convert).boxed())
}

pub(crate) async fn open_orc(file: &DataFile, storage: &dyn Storage) -> Result<OrcFile> {
    OrcFile::open(Object::new(storage, &file.location, Count::new())?, file.size).await
}

pub(crate) fn open_text(
    file: &DataFile,
    storage: &dyn Storage,
    syntax: Syntax,
    options: &FileOptions,
) -> Result<TextFile> {
    Object::new(storage, &file.location, Count::new())?.into_text(&file.location, file.size, syntax, options)
}

/// A file that fails to be read if it is replaced meanwhile.
struct Object {
    located: Located,
    /// Its size and its tag, as of the first answer.
    version: Mutex<Option<(u64, Option<String>)>>,
    bytes_fetched: Count,
}

impl Object {
    fn new(storage: &dyn Storage, location: &str, bytes_fetched: Count) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { located: storage.locate(location)?, version: Mutex::default(), bytes_fetched }))
    }

    fn into_text(
        self: Arc<Self>,
        location: &str,
        size: u64,
        syntax: Syntax,
        options: &FileOptions,
    ) -> Result<TextFile> {
        let fetch = move |block: Range<u64>| {
            let object = Arc::clone(&self);
            // In a task, so that a slow consumer does not make the request miss its deadline.
            let fetching = AbortOnDropHandle::new(tokio::spawn(async move {
                let bytes = object.range(block).await?;
                let is_as_listed = object.version.lock().as_ref().is_some_and(|(found, _)| *found == size);
                if is_as_listed { Ok(bytes) } else { Err(replaced()) }
            }));
            async { fetching.await.map_err(unreadable)? }
        };
        let first = stream::iter((size > 0).then_some(0..size.min(FIRST_BLOCK))).then(fetch.clone());
        let rest =
            (FIRST_BLOCK..size).step_by(BLOCK as usize).map(move |start| start..size.min(start + BLOCK));
        let bytes = first.chain(stream::iter(rest).map(fetch).buffered(BLOCKS_AHEAD)).boxed();
        Ok(TextFile { name: location.to_owned(), syntax, options: options.text()?, bytes })
    }
}

#[async_trait]
impl Fetch for Object {
    async fn range(&self, range: Range<u64>) -> Result<Bytes> {
        let (length, options) = (range.end - range.start, GetOptions::new().with_range(Some(range)));
        let fetch = async {
            let answer = self.located.store.get_opts(&self.located.path, options).await?;
            let version = (answer.meta.size, answer.meta.e_tag.clone());
            Ok::<_, StoreError>((version, answer.bytes().await?))
        };
        let (version, bytes) = fetch.await.map_err(unreadable)?;
        if *self.version.lock().get_or_insert_with(|| version.clone()) != version
            || bytes.len() as u64 != length
        {
            return Err(replaced());
        }
        self.bytes_fetched.add(bytes.len());
        Ok(bytes)
    }
}

fn replaced() -> Error {
    Error::conflict("the file changed while it was being read").with_hint("Run the statement again.")
}
