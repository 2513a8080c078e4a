//! Amazon S3 and the stores that speak its protocol.

mod client;
mod failure;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use object_store::ObjectStore;
use object_store::path::Path;
use parking_lot::Mutex;
use skein_api::{Error, Located, OptionSpec, Options, Result, Storage};

use self::client::Connection;
use crate::Policy;
use crate::guard::{Guard, Scope};
use crate::location::{disguises_dots, normalise, out_of_scope, split_scheme};

pub(crate) const OPTIONS: &[OptionSpec] = &[
    OptionSpec::text("url", "The bucket and prefix that bound the storage: s3://bucket/prefix."),
    OptionSpec::text("endpoint", "The address of a store other than Amazon's, with or without a scheme."),
    OptionSpec::text("region", "The region of the buckets. Required unless there is an endpoint."),
    OptionSpec::secret("access_key_id", "The access key."),
    OptionSpec::secret("secret_access_key", "The secret of the access key."),
    OptionSpec::secret("session_token", "The token of a temporary access key."),
    OptionSpec::flag("path_style", "Whether the bucket goes in the path rather than the host name.")
        .default("false"),
    OptionSpec::flag("use_http", "Whether an endpoint with no scheme is reached without TLS.")
        .default("false"),
];

const LONGEST_KEY: usize = 1024;

pub(crate) fn open(name: &str, options: Options, policy: &Policy) -> Result<Arc<dyn Storage>> {
    let root = options.text("url").map(Root::parse).transpose()?;
    let connection = Connection::new(&options, policy)?;
    Ok(Arc::new(S3Storage { name: name.to_owned(), root, connection, stores: Mutex::default() }))
}

struct S3Storage {
    name: String,
    /// Without one, the scope is whatever the keys may reach.
    root: Option<Root>,
    connection: Connection,
    stores: Mutex<HashMap<String, Arc<dyn ObjectStore>>>,
}

#[derive(Clone, Debug)]
struct Root {
    url: String,
    bucket: String,
    prefix: Path,
}

impl Root {
    fn parse(url: &str) -> Result<Self> {
        let (bucket, prefix) = parse(url).ok_or_else(|| {
            Error::invalid(format!("invalid url {url:?} for an S3 storage"))
                .with_hint("Use s3://bucket or s3://bucket/prefix.")
        })?;
        Ok(Self { url: url_of(bucket, &prefix), bucket: bucket.to_owned(), prefix })
    }
}

impl Storage for S3Storage {
    fn name(&self) -> &str {
        &self.name
    }

    fn root(&self) -> Option<&str> {
        self.root.as_ref().map(|root| root.url.as_str())
    }

    fn locate(&self, location: &str) -> Result<Located> {
        let (name, path) = parse(location).ok_or_else(|| refuse(&self.name, location, self.root.as_ref()))?;
        let bucket = Bucket {
            storage: self.name.clone(),
            name: name.to_owned(),
            root: self.root.clone(),
            endpoint: self.connection.endpoint().to_owned(),
        };
        bucket.check(&path)?;

        let mut stores = self.stores.lock();
        if let Some(store) = stores.get(name) {
            return Ok(Located { store: Arc::clone(store), path });
        }
        let store = Guard::wrap(self.connection.bucket(name)?, Arc::new(bucket));
        stores.insert(name.to_owned(), Arc::clone(&store));
        Ok(Located { store, path })
    }
}

impl fmt::Debug for S3Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("S3Storage")
            .field("name", &self.name)
            .field("root", &self.root())
            .finish_non_exhaustive()
    }
}

/// One bucket, as one storage sees it.
#[derive(Debug)]
struct Bucket {
    storage: String,
    name: String,
    root: Option<Root>,
    endpoint: String,
}

impl Bucket {
    fn check(&self, path: &Path) -> Result<()> {
        let is_inside = |root: &Root| root.bucket == self.name && path.prefix_matches(&root.prefix);
        if !self.root.as_ref().is_none_or(is_inside) || disguises_dots(path) {
            return Err(refuse(&self.storage, &url_of(&self.name, path), self.root.as_ref()));
        }
        if path.as_ref().len() > LONGEST_KEY {
            let location = url_of(&self.name, path);
            return Err(Error::invalid(format!("location {location:?} is too long"))
                .with_detail(format!("A key has at most {LONGEST_KEY} bytes.")));
        }
        Ok(())
    }
}

#[async_trait]
impl Scope for Bucket {
    async fn admit(&self, path: &Path) -> Result<()> {
        self.check(path)
    }

    fn explain(&self, failure: &object_store::Error, path: &Path) -> Error {
        failure::explain(failure, self, &url_of(&self.name, path))
    }
}

fn parse(location: &str) -> Option<(&str, Path)> {
    let (_, rest) = split_scheme(location).filter(|(scheme, _)| ["s3", "s3a", "s3n"].contains(&&**scheme))?;
    let rest = rest.strip_prefix("//")?;
    let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
    is_host_label(bucket).then_some((bucket, normalise(key)?))
}

/// Buckets and regions become part of a host name, which they must not be able to redirect.
fn is_host_label(name: &str) -> bool {
    name.len() <= 255
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn url_of(bucket: &str, path: &Path) -> String {
    if path.is_root() { format!("s3://{bucket}") } else { format!("s3://{bucket}/{path}") }
}

fn refuse(storage: &str, location: &str, root: Option<&Root>) -> Error {
    out_of_scope(storage, location, root.map_or("locations of the form s3://bucket/key", |root| &root.url))
}
