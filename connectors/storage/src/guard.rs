//! The wrapper that every call to every store passes through.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, Error as StoreError, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload,
    ObjectMeta, ObjectStore, ObjectStoreExt, PutMultipartOptions, PutOptions, PutPayload, PutResult,
    RenameOptions, Result as StoreResult, UploadPart,
};
use skein_api::counters::STORAGE_DENIALS;
use skein_api::{Error, ErrorKind, Result, metrics};

use crate::allowance::Intent::{self, Read, Write};

const CONCURRENT_DELETES: usize = 16;

/// What differs between the types of storage.
#[async_trait]
pub(crate) trait Scope: fmt::Debug + Send + Sync + 'static {
    /// Names it in metrics.
    fn kind(&self) -> &'static str;

    /// Refuses a path that lies outside.
    async fn admit(&self, path: &Path, intent: Intent) -> Result<()>;

    /// Makes an object that was just written survive a loss of power.
    async fn persist(&self, _path: &Path) -> Result<()> {
        Ok(())
    }

    /// Words a failure for a user. The store's own text may hold a credential.
    fn explain(&self, failure: &StoreError, path: &Path) -> Error;
}

#[derive(Clone)]
pub(crate) struct Guard {
    store: Arc<dyn ObjectStore>,
    scope: Arc<dyn Scope>,
}

impl Guard {
    pub(crate) fn wrap(store: impl ObjectStore, scope: Arc<dyn Scope>) -> Arc<dyn ObjectStore> {
        Arc::new(Self { store: Arc::new(store), scope })
    }

    async fn admit(&self, path: &Path, intent: Intent) -> StoreResult<()> {
        self.scope.admit(path, intent).await.map_err(|error| carry(error, path))
    }

    async fn persist(&self, path: &Path) -> StoreResult<()> {
        self.scope.persist(path).await.map_err(|error| carry(error, path))
    }

    /// `call` does nothing until it is awaited, which is after the check.
    async fn run<T>(
        &self,
        path: &Path,
        intent: Intent,
        call: impl Future<Output = StoreResult<T>>,
    ) -> StoreResult<T> {
        self.admit(path, intent).await?;
        call.await.map_err(|failure| self.translate(failure, path))
    }

    /// Keeps the variants that callers act on, with our error as their only cause.
    fn translate(&self, failure: StoreError, path: &Path) -> StoreError {
        let error = self.scope.explain(&failure, path);
        match failure {
            StoreError::AlreadyExists { path, .. } => {
                StoreError::AlreadyExists { path, source: error.into() }
            }
            StoreError::Precondition { path, .. } => StoreError::Precondition { path, source: error.into() },
            StoreError::NotModified { path, .. } => StoreError::NotModified { path, source: error.into() },
            _ => carry(error, path),
        }
    }

    fn listing(
        &self,
        prefix: Option<&Path>,
        start: impl FnOnce(&dyn ObjectStore, &Path) -> BoxStream<'static, StoreResult<ObjectMeta>>
        + Send
        + 'static,
    ) -> BoxStream<'static, StoreResult<ObjectMeta>> {
        let (guard, prefix) = (self.clone(), prefix.cloned().unwrap_or_default());
        let objects = async move {
            guard.admit(&prefix, Read).await?;
            let objects = start(guard.store.as_ref(), &prefix).then(move |object| {
                let object = object.map_err(|failure| guard.translate(failure, &prefix));
                let guard = guard.clone();
                // A local listing follows links, which may lead anywhere.
                async move {
                    let object: ObjectMeta = object?;
                    guard.admit(&object.location, Read).await.map(|()| object)
                }
            });
            Ok::<_, StoreError>(objects)
        };
        stream::once(objects).try_flatten().boxed()
    }
}

pub(crate) fn count_denial(error: &Error) {
    if error.kind() == ErrorKind::PermissionDenied {
        STORAGE_DENIALS.add(1);
    }
}

fn carry(error: Error, path: &Path) -> StoreError {
    count_denial(&error);
    let path = path.to_string();
    match error.kind() {
        ErrorKind::NotFound => StoreError::NotFound { path, source: error.into() },
        ErrorKind::PermissionDenied => StoreError::PermissionDenied { path, source: error.into() },
        _ => StoreError::Generic { store: "storage", source: error.into() },
    }
}

fn is_refusal(failure: &StoreError) -> bool {
    Error::find_in(failure)
        .is_some_and(|error| matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::Invalid))
}

#[async_trait]
impl ObjectStore for Guard {
    async fn put_opts(
        &self,
        path: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> StoreResult<PutResult> {
        let result = self.run(path, Write, self.store.put_opts(path, payload, options)).await?;
        self.persist(path).await?;
        Ok(result)
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> StoreResult<Box<dyn MultipartUpload>> {
        let upload = self.run(path, Write, self.store.put_multipart_opts(path, options)).await?;
        Ok(Box::new(GuardedUpload { upload, guard: self.clone(), path: path.clone() }))
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> StoreResult<GetResult> {
        let is_head = options.head;
        let mut result = match self.run(path, Read, self.store.get_opts(path, options)).await {
            // The answer to HEAD has no body to give the reason in, so ask again for one byte.
            Err(failure) if is_head && is_refusal(&failure) => {
                let again = self.run(path, Read, self.store.get_range(path, 0..1)).await;
                return Err(again.err().filter(is_refusal).unwrap_or(failure));
            }
            result => result?,
        };
        if !is_head {
            metrics::storage_read(self.scope.kind(), result.range.end.saturating_sub(result.range.start));
        }
        if let GetResultPayload::Stream(body) = result.payload {
            let (guard, path) = (self.clone(), path.clone());
            let body = body.map_err(move |failure| guard.translate(failure, &path));
            result.payload = GetResultPayload::Stream(body.boxed());
        }
        Ok(result)
    }

    async fn get_ranges(&self, path: &Path, ranges: &[Range<u64>]) -> StoreResult<Vec<Bytes>> {
        let parts = self.run(path, Read, self.store.get_ranges(path, ranges)).await?;
        metrics::storage_read(self.scope.kind(), parts.iter().map(|part| part.len() as u64).sum());
        Ok(parts)
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, StoreResult<Path>>,
    ) -> BoxStream<'static, StoreResult<Path>> {
        let guard = self.clone();
        let deletions = paths.map(move |path| {
            let guard = guard.clone();
            async move {
                let path = path?;
                guard.run(&path, Write, guard.store.delete(&path)).await?;
                Ok(path)
            }
        });
        deletions.buffered(CONCURRENT_DELETES).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, StoreResult<ObjectMeta>> {
        self.listing(prefix, |store, prefix| store.list(Some(prefix)))
    }

    fn list_with_offset(
        &self,
        prefix: Option<&Path>,
        offset: &Path,
    ) -> BoxStream<'static, StoreResult<ObjectMeta>> {
        let offset = offset.clone();
        self.listing(prefix, move |store, prefix| store.list_with_offset(Some(prefix), &offset))
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> StoreResult<ListResult> {
        let folder = prefix.cloned().unwrap_or_default();
        let listing = self.run(&folder, Read, self.store.list_with_delimiter(prefix)).await?;
        for object in &listing.objects {
            self.admit(&object.location, Read).await?;
        }
        Ok(listing)
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> StoreResult<()> {
        self.admit(to, Write).await?;
        self.run(from, Read, self.store.copy_opts(from, to, options)).await?;
        self.persist(to).await
    }

    async fn rename_opts(&self, from: &Path, to: &Path, options: RenameOptions) -> StoreResult<()> {
        self.admit(to, Write).await?;
        self.run(from, Write, self.store.rename_opts(from, to, options)).await?;
        self.persist(to).await
    }
}

/// Leaves out the store, which holds the keys.
impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Guard").field(&self.scope).finish()
    }
}

impl fmt::Display for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

struct GuardedUpload {
    upload: Box<dyn MultipartUpload>,
    guard: Guard,
    path: Path,
}

#[async_trait]
impl MultipartUpload for GuardedUpload {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        let (part, guard, path) = (self.upload.put_part(data), self.guard.clone(), self.path.clone());
        Box::pin(async move { part.await.map_err(|failure| guard.translate(failure, &path)) })
    }

    async fn complete(&mut self) -> StoreResult<PutResult> {
        let result = self.guard.run(&self.path, Write, self.upload.complete()).await?;
        self.guard.persist(&self.path).await?;
        Ok(result)
    }

    async fn abort(&mut self) -> StoreResult<()> {
        self.upload.abort().await.map_err(|failure| self.guard.translate(failure, &self.path))
    }
}

impl fmt::Debug for GuardedUpload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("GuardedUpload").field(&self.path).finish()
    }
}
