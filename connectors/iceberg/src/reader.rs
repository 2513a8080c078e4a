//! Reading a catalog's table with the keys that were vended for it, which no recipe may hold.

use std::sync::Arc;

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt, stream};
use prost::Message;
use skein_api::{
    BatchStream, Error, Issuer, LazyStream, Passport, Profile, ReadContext, Result, Split, SplitReader,
    TablePath,
};
use skein_proto::iceberg::Recipe;
use tokio::sync::OnceCell;

use crate::catalog_table::CatalogTable;
use crate::lake::Lake;

/// Wraps the recipe of a file scan.
pub(crate) fn recipe(table: &CatalogTable, files: Bytes) -> Bytes {
    let TablePath { namespace, name } = table.path.clone();
    let has_vended_keys = !Arc::ptr_eq(&table.storage, &table.lake.storage);
    Recipe { namespace, table: name, has_vended_keys, files }.encode_to_vec().into()
}

pub(crate) fn of(lake: &Arc<Lake>, recipe: &[u8]) -> Result<Arc<dyn SplitReader>> {
    let Recipe { namespace, table, has_vended_keys, files } = Recipe::decode(recipe)
        .map_err(|error| Error::internal("invalid recipe for an Iceberg scan").with_detail(error))?;
    if !has_vended_keys {
        return skein_files::reader(&files, Arc::clone(&lake.storage));
    }
    let (lake, path) = (Arc::clone(lake), TablePath { namespace, name: table });
    Ok(Arc::new(VendedReader { lake, path, files, reader: Arc::default() }))
}

/// The catalog's own login leaves only if the worker must ask it for keys.
pub(crate) fn passport(lake: &Lake, recipe: &[u8]) -> Option<Passport> {
    match Recipe::decode(recipe).ok()? {
        Recipe { has_vended_keys: true, .. } => Some(lake.issuer.as_ref()?.issue(recipe)),
        Recipe { files, .. } => Some(Issuer::of_files(lake.storage.as_ref())?.issue(&files)),
    }
}

/// Finds the keys when it is first polled, since on another machine that takes a call to the catalog.
#[derive(Clone)]
struct VendedReader {
    lake: Arc<Lake>,
    path: TablePath,
    files: Bytes,
    reader: Arc<OnceCell<Arc<dyn SplitReader>>>,
}

impl VendedReader {
    async fn with_keys(&self) -> Result<&Arc<dyn SplitReader>> {
        let open = || async { skein_files::reader(&self.files, self.lake.vended_storage(&self.path).await?) };
        self.reader.get_or_try_init(open).await
    }
}

impl SplitReader for VendedReader {
    fn read(&self, splits: Vec<Split>, context: ReadContext) -> Result<BatchStream> {
        let this = self.clone();
        let batches = async move { this.with_keys().await?.read(splits, context) };
        Ok(stream::once(batches).try_flatten().boxed())
    }

    fn read_lazily(&self, splits: Vec<Split>, context: ReadContext) -> Result<LazyStream> {
        let this = self.clone();
        let batches = async move { this.with_keys().await?.read_lazily(splits, context) };
        Ok(stream::once(batches).try_flatten().boxed())
    }

    fn profile(&self, splits: Vec<Split>, context: ReadContext) -> BoxFuture<'_, Option<Profile>> {
        Box::pin(async move { self.with_keys().await.ok()?.profile(splits, context).await })
    }
}
