//! One bucket, as one storage sees it through one set of keys.

use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use object_store::path::Path;
use skein_api::{Error, Result, StorageIdentity};

use super::{failure, url_of};
use crate::Allowance;
use crate::allowance::Intent;
use crate::guard::Scope;
use crate::location::{disguises_dots, out_of_scope};

const LONGEST_KEY: usize = 1024;

/// What a storage's buckets share.
#[derive(Debug)]
pub(super) struct Bounds {
    pub(super) storage: String,
    pub(super) kind: &'static str,
    pub(super) identity: StorageIdentity,
    pub(super) endpoint: String,
    /// Without one, the scope is whatever the keys may reach.
    pub(super) root: Option<Root>,
    /// The scope in words.
    pub(super) covers: String,
    pub(super) allowance: Allowance,
}

#[derive(Debug)]
pub(super) struct Root {
    pub(super) url: String,
    pub(super) bucket: String,
    pub(super) prefix: Path,
}

impl Bounds {
    pub(super) fn url(&self) -> Option<&str> {
        self.root.as_ref().map(|root| root.url.as_str())
    }

    pub(super) fn refuse(&self, location: &str) -> Error {
        out_of_scope(&self.storage, location, &self.covers)
    }
}

#[derive(Debug)]
pub(super) struct Bucket {
    pub(super) name: String,
    pub(super) origin: String,
    pub(super) bounds: Arc<Bounds>,
    pub(super) keys: Keys,
}

/// Whose credentials a request carries.
#[derive(Clone, Copy, Debug)]
pub(super) enum Keys {
    Own,
    Vended {
        expires_at: Option<SystemTime>,
    },
    /// The storage has none, and none was vended for the location.
    Missing,
}

impl Bucket {
    pub(super) fn check(&self, path: &Path, intent: Intent) -> Result<()> {
        let (bounds, location) = (&self.bounds, url_of(&self.origin, path));
        let is_inside = |root: &Root| root.bucket == self.name && path.prefix_matches(&root.prefix);
        if !bounds.root.as_ref().is_none_or(is_inside) || disguises_dots(path) {
            return Err(bounds.refuse(&location));
        }
        if path.as_ref().len() > LONGEST_KEY {
            return Err(Error::invalid(format!("location {location:?} is too long"))
                .with_detail(format!("A key has at most {LONGEST_KEY} bytes.")));
        }
        bounds.allowance.admit(&bounds.storage, bounds.url(), &location, intent)
    }
}

#[async_trait]
impl Scope for Bucket {
    fn kind(&self) -> &'static str {
        self.bounds.kind
    }

    async fn admit(&self, path: &Path, intent: Intent) -> Result<()> {
        self.check(path, intent)?;
        match self.keys {
            Keys::Missing => Err(failure::no_keys(self, &url_of(&self.origin, path))),
            Keys::Vended { expires_at: Some(end) } if end <= SystemTime::now() => {
                Err(failure::expired(&url_of(&self.origin, path)))
            }
            Keys::Own | Keys::Vended { .. } => Ok(()),
        }
    }

    fn explain(&self, failure: &object_store::Error, path: &Path) -> Error {
        failure::explain(failure, self, &url_of(&self.origin, path))
    }
}
