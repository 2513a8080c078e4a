//! Object stores and local folders, each held to a scope.
//!
//! ```
//! use skein_storage::{Policy, StorageType};
//!
//! let s3 = StorageType::named("s3")?;
//! let options = s3.check([
//!     ("url", "s3://lake/sales"),
//!     ("region", "eu-west-1"),
//!     ("access_key_id", "id"),
//!     ("secret_access_key", "secret"),
//! ])?;
//! let storage = skein_storage::open("sales", s3, options, &Policy::default())?;
//! assert!(storage.locate("s3://lake/sales/2024/a.parquet").is_ok());
//! assert!(storage.locate("s3://lake/sales/../hr/a.parquet").is_err());
//! # Ok::<(), skein_api::Error>(())
//! ```
//!
//! Whatever its type, a storage hands out stores only inside one wrapper, which checks the scope of
//! every call and words every failure.

mod allowance;
mod cloud;
mod disk;
mod guard;
mod local;
mod location;
mod passport;
mod paths;
mod probe;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use skein_api::{Error, OptionSpec, Options, Result, ServerFiles, Storage, StorageIdentity};

pub use crate::allowance::Allowance;
pub use crate::cloud::aws_chain::{AwsChain, AwsKeys};
pub use crate::cloud::google_identity::GoogleIdentity;
use crate::cloud::{azure, gcs, s3};
pub use crate::passport::admit;
pub use crate::paths::Place;

/// What a storage may reach. The default is no local file and no ambient credential.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// The folders that a local storage may lie in: `--allow-path`.
    pub allowed_paths: Vec<PathBuf>,
    /// Out of every storage's reach, even where an allowed path holds it.
    pub data_dir: Option<PathBuf>,
    /// Whether a storage with no keys may use the server's own: `--ambient-credentials`.
    pub ambient_credentials: bool,
    /// Whether those may be sent to an `endpoint` that the storage chooses.
    pub trusts_endpoint: bool,
    /// Whether every storage must be bounded by a `url`: `--require-storage-url`.
    pub require_url: bool,
    /// What is left of the scope for whoever is to use the handle.
    pub allowance: Allowance,
    /// Of a handle on an object store, which otherwise shares what it caches with no other.
    pub identity: Option<StorageIdentity>,
}

impl ServerFiles for Policy {
    fn resolve(&self, path: &str) -> Result<PathBuf> {
        let folder = allowed_folder(path, self)?;
        folder.locate(path)?;
        folder.real_path(path).ok_or_else(|| Error::invalid(format!("invalid path {path:?}")))
    }
}

/// What may follow `TYPE =` in `CREATE STORAGE`.
#[derive(Debug)]
pub struct StorageType {
    /// In upper case.
    pub keyword: &'static str,
    pub options: &'static [OptionSpec],
    /// Names it in errors: "an S3 storage".
    pub subject: &'static str,
    open: fn(&str, Options, &Policy) -> Result<Arc<dyn Storage>>,
}

impl StorageType {
    pub const ALL: &[Self] = &[
        Self { keyword: "S3", options: s3::OPTIONS, subject: s3::SUBJECT, open: s3::open },
        Self { keyword: "GCS", options: gcs::OPTIONS, subject: gcs::SUBJECT, open: gcs::open },
        Self { keyword: "ABS", options: azure::OPTIONS, subject: azure::SUBJECT, open: azure::open },
        Self { keyword: "LOCAL", options: local::OPTIONS, subject: "a local storage", open: local::open },
    ];

    /// Looks a type up by its word, in any case.
    pub fn named(word: &str) -> Result<&'static Self> {
        let word = word.to_ascii_uppercase();
        Self::ALL.iter().find(|kind| kind.keyword == word).ok_or_else(|| {
            let error = Error::invalid(format!("storage type {word:?} does not exist"));
            let keywords: Vec<_> = Self::ALL.iter().map(|kind| kind.keyword).collect();
            error.with_hint(format!("Use one of {}.", keywords.join(", ")))
        })
    }

    /// Checks the pairs of a `WITH` clause against [`StorageType::options`].
    pub fn check<'a>(&self, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Options> {
        Options::check(self.options, self.subject, pairs)
    }
}

/// Checks the options against each other and the policy, and returns a handle. No network I/O, and
/// nothing is created: a local folder appears with its first file.
///
/// The handle holds the connections, so keep it for as long as the definition stands.
pub fn open(name: &str, kind: &StorageType, options: Options, policy: &Policy) -> Result<Arc<dyn Storage>> {
    if policy.require_url && !options.is_given("url") {
        return Err(Error::invalid(format!("{} needs option \"url\" on this server", kind.subject))
            .with_hint("Set it to the bucket and prefix that the storage may reach."));
    }
    (kind.open)(name, options, policy)
}

/// A folder of the engine's own, which no [`Policy`] restricts. Never hand it to a connector.
///
/// Its locations are relative to the folder (`7/a.parquet`), so that the folder can be moved, and it
/// has no [`Storage::root`].
pub fn private_folder(name: &str, folder: &Path) -> Result<Arc<dyn Storage>> {
    local::open_private(name, folder)
}

/// The one of the policy's allowed folders that holds a location, as a storage.
pub fn allowed_folder(location: &str, policy: &Policy) -> Result<Arc<dyn Storage>> {
    local::open_around(location, policy)
}
