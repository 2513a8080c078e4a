//! Whole metadata objects, read and written within a storage's scope.

use bytes::Bytes;
use object_store::ObjectStoreExt;
use skein_api::{Error, ErrorKind, Located, Result, Storage};

pub(crate) async fn read(storage: &dyn Storage, location: &str) -> Result<Bytes> {
    let Located { store, path } = storage.locate(location)?;
    let bytes = async { store.get(&path).await?.bytes().await };
    bytes.await.map_err(|error| match recover(&error, location) {
        // Metadata names the file, so this is damage or expiry, and must not pass for a missing table.
        error if error.kind() == ErrorKind::NotFound => {
            Error::bad_data(format!("Iceberg metadata file {location:?} does not exist"))
                .with_hint("Its snapshot may have expired, or the table may have been purged.")
        }
        error => error,
    })
}

pub(crate) async fn write(storage: &dyn Storage, location: &str, bytes: Bytes) -> Result<()> {
    let Located { store, path } = storage.locate(location)?;
    store.put(&path, bytes.into()).await.map(drop).map_err(|error| recover(&error, location))
}

fn recover(error: &object_store::Error, location: &str) -> Error {
    match Error::find_in(error) {
        Some(ours) => ours.clone(),
        None => Error::unavailable(format!("could not reach {location:?}")).with_detail(error),
    }
}
