//! The part of an access test that every type of storage shares: a listing, and one small read.

use futures::{StreamExt, TryStreamExt};
use object_store::{ObjectMeta, ObjectStoreExt};
use skein_api::{Check, Error, Located, Result, Storage};

const MOST_LISTED: usize = 100;
const MOST_BYTES_READ: u64 = 1024;

pub(crate) struct Probe {
    /// Why the listing failed, if it did.
    pub(crate) failure: Option<Error>,
    pub(crate) checks: [Check; 2],
}

pub(crate) async fn probe(storage: &dyn Storage, root: &str) -> Probe {
    match list(storage, root).await {
        Ok((located, objects)) => {
            let read = match objects.iter().find(|object| object.size > 0) {
                Some(object) => Check::of("read", read(&located, object).await),
                None => Check::not_tried("read", format!("There is nothing under {root} to read.")),
            };
            Probe { failure: None, checks: [Check::passed("list", format!("Listed {root}.")), read] }
        }
        Err(error) => {
            let checks =
                [Check::failed("list", &error), Check::not_tried("read", "No object could be listed.")];
            Probe { failure: Some(error), checks }
        }
    }
}

async fn list(storage: &dyn Storage, root: &str) -> Result<(Located, Vec<ObjectMeta>)> {
    let located = storage.locate(root)?;
    let objects = located.store.list(Some(&located.path)).take(MOST_LISTED).try_collect().await;
    Ok((located, objects.map_err(|failure| recover(&failure))?))
}

async fn read(located: &Located, object: &ObjectMeta) -> Result<String> {
    let bytes = located.store.get_range(&object.location, 0..object.size.min(MOST_BYTES_READ)).await;
    let length = bytes.map_err(|failure| recover(&failure))?.len();
    Ok(format!("Read {length} byte(s) of {:?}.", object.location.as_ref()))
}

fn recover(failure: &object_store::Error) -> Error {
    Error::find_in(failure).cloned().unwrap_or_else(|| Error::internal("the store failed unexplained"))
}
