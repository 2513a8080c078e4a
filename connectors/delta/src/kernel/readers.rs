//! Reading commits, checkpoints and sidecars for the kernel, on its own thread.

use std::io::Cursor;
use std::iter;
use std::sync::Arc;

use arrow::json::ReaderBuilder;
use bytes::Bytes;
use delta_kernel::engine::arrow_utils::{
    build_json_reorder_indices, fixup_json_read, json_arrow_schema, parse_json,
};
use delta_kernel::schema::SchemaRef;
use delta_kernel::{
    EngineData, FileDataReadResultIterator as Batches, FileMeta, FileSize, FilteredEngineData, JsonHandler,
    KernelError, KernelResult, KernelResultIterator, ParquetFooter, ParquetHandler, PredicateRef,
};
use delta_kernel_default_engine::executor::TaskExecutor;
use delta_kernel_default_engine::parquet::DefaultParquetHandler;
use futures::future::{BoxFuture, try_join_all};
use futures::{FutureExt, TryFutureExt};
use skein_api::{Error, ErrorKind, Located, Result, cache};
use tokio::runtime::{EnterGuard, Handle};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::{CONCURRENT_READS, explain, read_only, sentence};
use crate::folder::url_of;
use crate::log::Segment;

#[derive(Clone)]
pub(super) struct Readers {
    segment: Arc<Segment>,
    runtime: Arc<ThisThread>,
    abandoned: CancellationToken,
}

impl Readers {
    pub(super) fn new(segment: Arc<Segment>, abandoned: CancellationToken) -> Self {
        Self { segment, runtime: Arc::new(ThisThread(Handle::current())), abandoned }
    }

    /// A commit is cached by itself, so that a new version fetches only what is new.
    async fn fetch_json(&self, file: &FileMeta) -> Result<Bytes> {
        let Segment { folder, files, .. } = &*self.segment;
        let position = files.binary_search_by(|listed| listed.meta.cmp(file));
        let listed = position.ok().and_then(|position| files.get(position));
        let listed =
            listed.ok_or_else(|| Error::internal("the kernel asked for a file that was not listed"))?;
        let load = async {
            let content = folder.read(&listed.location).await?;
            match content.0.len() as u64 {
                0 => Err(folder.damaged(format!("File {:?} is empty.", listed.location))),
                size if size == listed.meta.size => Ok(content),
                _ => Err(Error::conflict(format!("file {:?} changed as it was read", listed.location))),
            }
        };
        Ok(cache::get_or_load(&*folder.storage, &listed.location, &listed.stamp, load).await?.0.clone())
    }

    fn json_batches(&self, files: &[FileMeta], schema: &SchemaRef) -> KernelResult<Batches> {
        let fetch = try_join_all(files.iter().map(|file| self.fetch_json(file)));
        let fetched = self.runtime.0.block_on(self.abandoned.run_until_cancelled(fetch));
        let contents = fetched.ok_or(KernelError::Cancelled)?.map_err(KernelError::generic_err)?;
        let (readers, schema) = (self.clone(), Arc::clone(schema));
        let files = Vec::from_iter(files.iter().cloned().zip(contents)).into_iter();
        Ok(Box::new(files.flat_map(move |(file, json)| {
            readers.batches_of(&file, decode_json(&file.location, json, &schema))
        })))
    }

    /// The default engine's reader, on the store that the storage has for this file.
    fn reach_parquet(&self, file: &FileMeta) -> KernelResult<(DefaultParquetHandler<ThisThread>, FileMeta)> {
        let folder = &self.segment.folder;
        let reach = || -> Result<_> {
            let Located { store, path } = folder.storage.locate(&folder.resolve_url(&file.location)?)?;
            let handler = DefaultParquetHandler::new(store, Arc::clone(&self.runtime));
            Ok((handler, FileMeta { location: url_of(&path)?, ..*file }))
        };
        reach().map_err(KernelError::generic_err)
    }

    /// Ends at the first failure, which Arrow's readers would repeat for ever.
    fn batches_of(&self, file: &FileMeta, opened: KernelResult<Batches>) -> Batches {
        let (readers, file, mut batches) = (self.clone(), file.clone(), Some(or_failure(opened)));
        Box::new(iter::from_fn(move || {
            let batch = match batches.as_mut()? {
                _ if readers.abandoned.is_cancelled() => Err(KernelError::Cancelled),
                rest => rest.next()?,
            };
            batches.take_if(|_| batch.is_err());
            Some(batch.map_err(|failure| readers.blame(&file, failure)))
        }))
    }

    fn blame(&self, file: &FileMeta, failure: KernelError) -> KernelError {
        let folder = &self.segment.folder;
        let location = match folder.resolve_url(&file.location) {
            Ok(location) => location,
            Err(refusal) => return KernelError::generic_err(refusal),
        };
        let error = explain(folder, failure);
        KernelError::generic_err(match (error.kind(), error.detail()) {
            (ErrorKind::NotFound, _) => folder.lacks(&location),
            (ErrorKind::BadData, Some(cause)) => {
                folder.damaged(format!("File {location:?} could not be read. {}", sentence(cause)))
            }
            _ => error,
        })
    }
}

fn decode_json(file: &Url, json: Bytes, schema: &SchemaRef) -> KernelResult<Batches> {
    let decoder = ReaderBuilder::new(Arc::new(json_arrow_schema(schema)?)).with_coerce_primitive(true);
    let (order, file) = (build_json_reorder_indices(schema)?, file.to_string());
    let batches = decoder.build(Cursor::new(json))?;
    Ok(Box::new(batches.map(move |batch| Ok(Box::new(fixup_json_read(batch?, &order, &file)?) as _))))
}

fn or_failure(opened: KernelResult<Batches>) -> Batches {
    opened.unwrap_or_else(|failure| Box::new(iter::once(Err(failure))))
}

impl JsonHandler for Readers {
    fn parse_json(&self, texts: Box<dyn EngineData>, schema: SchemaRef) -> KernelResult<Box<dyn EngineData>> {
        parse_json(texts, schema)
    }

    fn read_json_files(
        &self,
        files: &[FileMeta],
        schema: SchemaRef,
        _: Option<PredicateRef>,
    ) -> KernelResult<Batches> {
        let (readers, groups) = (self.clone(), Vec::from_iter(files.chunks(CONCURRENT_READS).map(Vec::from)));
        Ok(Box::new(
            groups.into_iter().flat_map(move |files| or_failure(readers.json_batches(&files, &schema))),
        ))
    }

    fn write_json_file(
        &self,
        _: &Url,
        _: KernelResultIterator<'_, FilteredEngineData>,
        _: bool,
    ) -> KernelResult<FileSize> {
        read_only()
    }
}

impl ParquetHandler for Readers {
    fn read_parquet_files(
        &self,
        files: &[FileMeta],
        schema: SchemaRef,
        predicate: Option<PredicateRef>,
    ) -> KernelResult<Batches> {
        let readers = self.clone();
        Ok(Box::new(Vec::from(files).into_iter().flat_map(move |file| {
            let opened = readers.reach_parquet(&file).and_then(|(handler, reached)| {
                handler.read_parquet_files(&[reached], Arc::clone(&schema), predicate.clone())
            });
            readers.batches_of(&file, opened)
        })))
    }

    fn read_parquet_footer(&self, file: &FileMeta) -> KernelResult<ParquetFooter> {
        let (handler, reached) = self.reach_parquet(file)?;
        handler.read_parquet_footer(&reached).map_err(|failure| self.blame(file, failure))
    }

    fn write_parquet_file(&self, _: Url, _: Batches) -> KernelResult<FileSize> {
        read_only()
    }
}

/// Polls on the thread that waits, so that decoding stays off the async threads.
struct ThisThread(Handle);

impl TaskExecutor for ThisThread {
    type Guard<'a> = EnterGuard<'a>;

    fn block_on<T: Future>(&self, task: T) -> T::Output {
        self.0.block_on(task)
    }

    fn spawn<F: Future<Output = ()> + Send + 'static>(&self, task: F) {
        self.0.spawn(task);
    }

    fn spawn_blocking<T, R>(&self, task: T) -> BoxFuture<'_, KernelResult<R>>
    where
        T: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        self.0.spawn_blocking(task).map_err(KernelError::join_failure).boxed()
    }

    fn enter(&self) -> EnterGuard<'_> {
        self.0.enter()
    }
}
