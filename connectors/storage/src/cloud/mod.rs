//! Object stores: what S3, GCS and Azure have in common.

pub(crate) mod aws_chain;
pub(crate) mod azure;
mod credentials;
mod failure;
pub(crate) mod gcs;
pub(crate) mod s3;
mod transport;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use object_store::ObjectStore;
use object_store::path::Path;
use parking_lot::Mutex;
use skein_api::{Check, Error, Located, Options, Result, Storage};
use url::Url;

use self::transport::Transport;
use crate::allowance::Intent;
use crate::guard::{Guard, Scope};
use crate::location::{disguises_dots, normalise, out_of_scope, split_scheme};
use crate::probe::{Probe, probe};
use crate::{Allowance, Policy};

const LONGEST_KEY: usize = 1024;

/// One kind of store, with a storage's address and credentials.
trait Provider: Send + Sync + 'static {
    /// Names it in errors: "an S3 storage".
    fn subject(&self) -> &'static str;

    fn schemes(&self) -> &'static [&'static str];

    /// The bucket that a location's authority means, if it is one of this provider's.
    fn bucket_name<'a>(&self, authority: &'a str) -> Option<&'a str> {
        Some(authority)
    }

    /// The one spelling of a bucket's location.
    fn origin(&self, bucket: &str) -> String;

    fn client(&self, bucket: &str) -> Result<Arc<dyn ObjectStore>>;
}

struct CloudStorage {
    provider: Box<dyn Provider>,
    transport: Transport,
    bounds: Arc<Bounds>,
    stores: Mutex<HashMap<String, Arc<dyn ObjectStore>>>,
}

/// What a storage's buckets share.
#[derive(Debug)]
struct Bounds {
    storage: String,
    endpoint: String,
    /// Without one, the scope is whatever the keys may reach.
    root: Option<Root>,
    /// The scope in words.
    covers: String,
    allowance: Allowance,
}

#[derive(Debug)]
struct Root {
    url: String,
    bucket: String,
    prefix: Path,
}

fn open(
    name: &str,
    options: &Options,
    policy: &Policy,
    endpoint: &Url,
    transport: Transport,
    provider: impl Provider,
) -> Result<Arc<dyn Storage>> {
    let example = provider.origin("bucket");
    let root = options.text("url").map(|url| {
        let (bucket, prefix) = parse(&provider, url).ok_or_else(|| {
            // What follows a question mark may be a signature.
            let shown = url.split('?').next().unwrap_or_default();
            Error::invalid(format!("invalid url {shown:?} for {}", provider.subject()))
                .with_hint(format!("Use {example} or {example}/prefix."))
        })?;
        if url.contains("sig=") {
            return Err(Error::invalid("option \"url\" holds a signature").with_hint("Give it as sas_token."));
        }
        Ok(Root { url: url_of(&provider.origin(bucket), &prefix), bucket: bucket.to_owned(), prefix })
    });
    let root = root.transpose()?;
    let bounds = Bounds {
        storage: name.to_owned(),
        endpoint: endpoint.as_str().trim_end_matches('/').to_owned(),
        covers: root
            .as_ref()
            .map_or_else(|| format!("locations of the form {example}/key"), |root| root.url.clone()),
        root,
        allowance: policy.allowance.clone(),
    };
    let (provider, bounds) = (Box::new(provider), Arc::new(bounds));
    Ok(Arc::new(CloudStorage { provider, transport, bounds, stores: Mutex::default() }))
}

#[async_trait]
impl Storage for CloudStorage {
    fn name(&self) -> &str {
        &self.bounds.storage
    }

    fn root(&self) -> Option<&str> {
        self.bounds.url()
    }

    fn locate(&self, location: &str) -> Result<Located> {
        let (name, path) =
            parse(self.provider.as_ref(), location).ok_or_else(|| self.bounds.refuse(location))?;
        let bucket = Bucket {
            name: name.to_owned(),
            origin: self.provider.origin(name),
            bounds: Arc::clone(&self.bounds),
        };
        bucket.check(&path, Intent::Locate)?;

        let mut stores = self.stores.lock();
        if let Some(store) = stores.get(name) {
            return Ok(Located { store: Arc::clone(store), path });
        }
        let store = Guard::wrap(self.provider.client(name)?, Arc::new(bucket));
        stores.insert(name.to_owned(), Arc::clone(&store));
        Ok(Located { store, path })
    }

    async fn test(&self) -> Vec<Check> {
        let [endpoint, tls] = self.transport.greet(&self.bounds.endpoint).await;
        let skip = |reason| ["identity", "list", "read"].map(|name| Check::not_tried(name, reason));
        let [identity, list, read] = match self.root() {
            _ if tls.ok != Some(true) => skip("No connection could be made."),
            None => skip("The storage has no url, so there is no bucket to ask."),
            Some(root) => {
                let Probe { failure, checks: [list, read] } = probe(self, root).await;
                let identity = match failure {
                    None => Check::passed("identity", "The store accepts the credentials."),
                    Some(error) if failure::refuses_identity(&error) => Check::failed("identity", &error),
                    Some(_) => Check::not_tried("identity", "The listing failed for another reason."),
                };
                [identity, list, read]
            }
        };
        vec![identity, endpoint, tls, list, read]
    }
}

impl fmt::Debug for CloudStorage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CloudStorage")
            .field("name", &self.name())
            .field("root", &self.root())
            .finish_non_exhaustive()
    }
}

impl Bounds {
    fn url(&self) -> Option<&str> {
        self.root.as_ref().map(|root| root.url.as_str())
    }

    fn refuse(&self, location: &str) -> Error {
        out_of_scope(&self.storage, location, &self.covers)
    }
}

/// One bucket, as one storage sees it.
#[derive(Debug)]
struct Bucket {
    name: String,
    origin: String,
    bounds: Arc<Bounds>,
}

impl Bucket {
    fn check(&self, path: &Path, intent: Intent) -> Result<()> {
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
    async fn admit(&self, path: &Path, intent: Intent) -> Result<()> {
        self.check(path, intent)
    }

    fn explain(&self, failure: &object_store::Error, path: &Path) -> Error {
        failure::explain(failure, self, &url_of(&self.origin, path))
    }
}

fn parse<'a>(provider: &dyn Provider, location: &'a str) -> Option<(&'a str, Path)> {
    let (_, rest) = split_scheme(location).filter(|(scheme, _)| provider.schemes().contains(&&**scheme))?;
    let rest = rest.strip_prefix("//")?;
    let (authority, key) = rest.split_once('/').unwrap_or((rest, ""));
    Some((provider.bucket_name(authority).filter(|bucket| is_host_label(bucket))?, normalise(key)?))
}

/// Buckets, regions and accounts become part of a host name, which they must not be able to redirect.
fn is_host_label(name: &str) -> bool {
    name.len() <= 255
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// An option that will be part of a URL.
fn label<'a>(options: &'a Options, name: &str) -> Result<Option<&'a str>> {
    match given(options, name) {
        Some(value) if !is_host_label(value) => {
            Err(Error::invalid(format!("invalid value {value:?} for option {name:?}")))
        }
        value => Ok(value),
    }
}

fn given<'a>(options: &'a Options, name: &str) -> Option<&'a str> {
    options.text(name).map(str::trim).filter(|value| !value.is_empty())
}

fn url_of(origin: &str, path: &Path) -> String {
    if path.is_root() { origin.to_owned() } else { format!("{origin}/{path}") }
}
