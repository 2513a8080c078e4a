//! Object stores: what S3, GCS and Azure have in common.

pub(crate) mod aws_chain;
pub(crate) mod azure;
mod bucket;
mod credentials;
mod failure;
pub(crate) mod gcs;
pub(crate) mod google_identity;
mod repeats;
pub(crate) mod s3;
mod transport;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use object_store::ObjectStore;
use object_store::memory::InMemory;
use object_store::path::Path;
use parking_lot::Mutex;
use skein_api::{
    Check, CloudCredential, Error, Located, Options, Result, Storage, StorageIdentity, StoragePassport,
    VendedKey,
};
use url::Url;

use self::bucket::{Bounds, Bucket, Keys, Root};
use self::credentials::{is_vended_only, is_well_formed};
use self::transport::Transport;
use crate::allowance::Intent;
use crate::guard::{Guard, count_denial};
use crate::location::{normalise, split_scheme};
use crate::probe::{Probe, probe};
use crate::{Policy, passport};

/// One kind of store, with a storage's address and credentials.
trait Provider: Send + Sync + 'static {
    /// Names it in errors: "an S3 storage".
    fn subject(&self) -> &'static str;

    /// Names it in metrics.
    fn kind(&self) -> &'static str;

    fn schemes(&self) -> &'static [&'static str];

    /// The bucket that a location's authority means, if it is one of this provider's.
    fn bucket_name<'a>(&self, authority: &'a str) -> Option<&'a str> {
        Some(authority)
    }

    /// The one spelling of a bucket's location.
    fn origin(&self, bucket: &str) -> String;

    /// Whether a vended credential is for this kind of store, and this account.
    fn takes(&self, vended: &CloudCredential) -> bool;

    /// With the storage's own credentials, unless given one that it [takes](Provider::takes).
    fn client(&self, bucket: &str, vended: Option<&CloudCredential>) -> Result<Arc<dyn ObjectStore>>;
}

/// A bucket's name, and which of the vended keys it is reached with.
type StoreId = (String, Option<usize>);

struct CloudStorage {
    provider: Arc<dyn Provider>,
    transport: Transport,
    bounds: Arc<Bounds>,
    has_own_keys: bool,
    /// A handle with vended keys has none: a worker asks the catalog for its own.
    passport: Option<StoragePassport>,
    vended: Vec<VendedKey>,
    stores: Mutex<HashMap<StoreId, Arc<dyn ObjectStore>>>,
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
        kind: provider.kind(),
        identity: policy.identity.unwrap_or_else(StorageIdentity::unique),
        endpoint: endpoint.as_str().trim_end_matches('/').to_owned(),
        covers: root
            .as_ref()
            .map_or_else(|| format!("locations of the form {example}/key"), |root| root.url.clone()),
        root,
        allowance: policy.allowance.clone(),
    };
    let has_own_keys = !is_vended_only(options)?;
    if has_own_keys {
        // Malformed credentials show only when a client is built.
        provider.client("bucket", None)?;
    }
    Ok(Arc::new(CloudStorage {
        passport: Some(passport::of(name, provider.subject(), options, policy)?),
        provider: Arc::new(provider),
        transport,
        bounds: Arc::new(bounds),
        has_own_keys,
        vended: Vec::new(),
        stores: Mutex::default(),
    }))
}

impl CloudStorage {
    fn resolve(&self, location: &str, intent: Intent) -> Result<Located> {
        let (name, path) =
            parse(self.provider.as_ref(), location).ok_or_else(|| self.bounds.refuse(location))?;
        let origin = self.provider.origin(name);
        let (index, vended) = self.vended_for(&origin, &path).unzip();
        let keys = match vended {
            Some(key) => Keys::Vended { expires_at: key.expires_at },
            None if self.has_own_keys => Keys::Own,
            None => Keys::Missing,
        };
        let bucket = Bucket { name: name.to_owned(), origin, bounds: Arc::clone(&self.bounds), keys };
        bucket.check(&path, intent)?;

        let (mut stores, id) = (self.stores.lock(), (name.to_owned(), index));
        if let Some(store) = stores.get(&id) {
            return Ok(Located { store: Arc::clone(store), path });
        }
        let client = match keys {
            // The guard lets no call through to it. A real client would look for the server's own keys.
            Keys::Missing => Arc::new(InMemory::new()),
            Keys::Own | Keys::Vended { .. } => {
                self.provider.client(name, vended.map(|key| &key.credential))?
            }
        };
        let store = Guard::wrap(client, Arc::new(bucket));
        stores.insert(id, Arc::clone(&store));
        Ok(Located { store, path })
    }

    fn vended_for(&self, origin: &str, path: &Path) -> Option<(usize, &VendedKey)> {
        let location = format!("{}/", url_of(origin, path));
        let keys = self.vended.iter().enumerate();
        keys.filter(|(_, key)| location.starts_with(&key.prefix)).max_by_key(|(_, key)| key.prefix.len())
    }

    /// As [`CloudStorage::vended_for`] spells locations. One that names no bucket, such as `s3`, is for all.
    fn respell(&self, prefix: &str) -> Option<String> {
        let Some((bucket, path)) = parse(self.provider.as_ref(), prefix) else {
            let scheme = prefix.trim_end_matches([':', '/']);
            return (scheme.is_empty() || self.provider.schemes().contains(&scheme)).then(String::new);
        };
        Some(format!("{}/", url_of(&self.provider.origin(bucket), &path)))
    }
}

#[async_trait]
impl Storage for CloudStorage {
    fn name(&self) -> &str {
        &self.bounds.storage
    }

    fn identity(&self) -> StorageIdentity {
        self.bounds.identity
    }

    fn root(&self) -> Option<&str> {
        self.bounds.url()
    }

    fn locate(&self, location: &str) -> Result<Located> {
        self.resolve(location, Intent::Locate).inspect_err(count_denial)
    }

    fn check_writable(&self, location: &str) -> Result<()> {
        self.resolve(location, Intent::Write).map(drop).inspect_err(count_denial)
    }

    fn with_keys(&self, keys: Vec<VendedKey>) -> Option<Arc<dyn Storage>> {
        let vended: Vec<_> = (keys.into_iter())
            .filter(|key| self.provider.takes(&key.credential) && is_well_formed(&key.credential))
            .filter_map(|key| Some(VendedKey { prefix: self.respell(&key.prefix)?, ..key }))
            .collect();
        if vended.is_empty() {
            return None;
        }
        Some(Arc::new(Self {
            provider: Arc::clone(&self.provider),
            transport: self.transport.clone(),
            bounds: Arc::clone(&self.bounds),
            has_own_keys: self.has_own_keys,
            passport: None,
            vended,
            stores: Mutex::default(),
        }))
    }

    fn passport(&self) -> Option<StoragePassport> {
        self.passport.clone()
    }

    async fn test(&self) -> Vec<Check> {
        let [endpoint, tls] = self.transport.greet(&self.bounds.endpoint).await;
        let skip = |reason| ["identity", "list", "read"].map(|name| Check::not_tried(name, reason));
        let [identity, list, read] = match self.root() {
            _ if tls.ok != Some(true) => skip("No connection could be made."),
            _ if !self.has_own_keys => skip("The storage has no keys of its own. Test its catalog."),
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
