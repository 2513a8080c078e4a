//! The one way that connectors reach objects.

use std::fmt::Debug;
use std::hash::{BuildHasher, Hash, RandomState};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use async_trait::async_trait;
use object_store::ObjectStore;
use object_store::path::Path;
use secrecy::SecretString;

use crate::{Check, Result, StoragePassport};

/// Credentials for an object store or a local folder, and the scope that they may be used in.
#[async_trait]
pub trait Storage: Debug + Send + Sync {
    fn name(&self) -> &str;

    /// Equal only for handles that may read the same objects, and mean the same by a location.
    fn identity(&self) -> StorageIdentity;

    /// The URL that bounds the scope, with no trailing slash, if it has one.
    fn root(&self) -> Option<&str>;

    /// Resolves a location as table metadata spells it, such as `s3://bucket/key`, where `%` is a
    /// plain character. A location out of scope is `PermissionDenied`. No network I/O.
    fn locate(&self, location: &str) -> Result<Located>;

    /// Refuses a location that this handle may not write or delete, for one who has another do so.
    /// No network I/O.
    fn check_writable(&self, location: &str) -> Result<()>;

    /// Where a location leads, on a disk that has links.
    fn real_path(&self, _location: &str) -> Option<PathBuf> {
        None
    }

    /// The same storage, using keys that a catalog handed out wherever they apply, and its own
    /// elsewhere. The scope, the endpoint and the identity stay. `None` if none is of its kind.
    fn with_keys(&self, _keys: Vec<VendedKey>) -> Option<Arc<dyn Storage>> {
        None
    }

    /// What a worker needs to open it for reading, with the same scope. `None` if it is on this machine.
    fn passport(&self) -> Option<StoragePassport> {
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

/// A short-lived credential that a catalog hands out with a table.
#[derive(Clone, Debug)]
pub struct VendedKey {
    /// It is for the locations that start with this. The longest prefix wins, and then the last key.
    pub prefix: String,
    pub credential: CloudCredential,
    pub expires_at: Option<SystemTime>,
}

#[derive(Clone, Debug)]
pub enum CloudCredential {
    S3 { id: SecretString, secret: SecretString, token: Option<SecretString> },
    Gcs { token: SecretString },
    Azure { account: Option<String>, sas_token: SecretString },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StorageIdentity(u64);

impl StorageIdentity {
    pub fn unique() -> Self {
        Self(RandomState::new().hash_one(()))
    }

    /// From all that decides what a storage can reach. None of that can be recovered.
    pub fn of(reach: impl Hash) -> Self {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self(HASHER.hash_one(reach))
    }
}
