//! The one way that connectors reach objects.

use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use object_store::ObjectStore;
use object_store::path::Path;

use crate::{Check, Result};

/// Credentials for an object store or a local folder, and the scope that they may be used in.
#[async_trait]
pub trait Storage: Debug + Send + Sync {
    fn name(&self) -> &str;

    /// The URL that bounds the scope, with no trailing slash, if it has one.
    fn root(&self) -> Option<&str>;

    /// Resolves a location as table metadata spells it, such as `s3://bucket/key`, where `%` is a
    /// plain character. A location out of scope is `PermissionDenied`. No network I/O.
    fn locate(&self, location: &str) -> Result<Located>;

    /// Where a location leads, on a disk that has links.
    fn real_path(&self, _location: &str) -> Option<PathBuf> {
        None
    }

    /// Tries what a scan needs of it, and changes nothing.
    async fn test(&self) -> Vec<Check>;
}

#[derive(Clone, Debug)]
pub struct Located {
    /// Holds every call to the scope, whatever the path. Its failures wrap an [`Error`] that names
    /// the cause, which [`Error::find_in`] recovers.
    ///
    /// [`Error`]: crate::Error
    /// [`Error::find_in`]: crate::Error::find_in
    pub store: Arc<dyn ObjectStore>,
    pub path: Path,
}
