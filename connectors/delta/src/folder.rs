//! A table's folder, and where the paths in its log lead.
//!
//! A log spells paths as URIs, with `%` escapes. A storage takes locations, in which `%` is plain.

use std::fmt::Display;
use std::sync::Arc;

use bytes::Bytes;
use object_store::ObjectStoreExt;
use object_store::path::Path;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use skein_api::cache::Cached;
use skein_api::{Error, ErrorKind, Located, Result, Storage, from_datafusion};
use url::{Position, Url};

/// Stands for the table's own bucket in the URLs that the kernel is given. No library can fetch it.
const OWN_BUCKET: &str = "bucket";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub(crate) struct Folder {
    pub(crate) storage: Arc<dyn Storage>,
    /// With no trailing slash.
    pub(crate) location: String,
    /// The start of `location`, up to its path: `s3://bucket`, or `file://`.
    bucket: String,
    /// What the kernel knows it as.
    pub(crate) url: Url,
}

/// A whole file.
pub(crate) struct Content(pub Bytes);

impl Cached for Content {
    fn bytes(&self) -> usize {
        self.0.len()
    }
}

impl Folder {
    pub(crate) fn new(storage: Arc<dyn Storage>, location: &str) -> Result<Arc<Self>> {
        refuse_web_address(location)?;
        let Located { path, .. } = storage.locate(location)?;
        let bucket = match (storage.real_path(location), location.split_once("://")) {
            (None, Some((scheme, rest))) => format!("{scheme}://{}", rest.split('/').next().unwrap_or(rest)),
            _ => "file://".to_owned(),
        };
        let folder: String = path.parts().map(|part| format!("/{}", part.as_ref())).collect();
        let (location, url) = (format!("{bucket}{folder}"), url_in_bucket(&format!("{folder}/"))?);
        Ok(Arc::new(Self { storage, location, bucket, url }))
    }

    /// The location of a data file, which must be in scope.
    pub(crate) fn resolve(&self, uri: &str) -> Result<String> {
        refuse_web_address(uri)?;
        let path = percent_decode_str(uri)
            .decode_utf8()
            .map_err(|_| self.damaged(format!("Path {uri:?} is not valid UTF-8.")))?;
        let location = match scheme(uri) {
            Some(_) => path.into_owned(),
            None if uri.starts_with('/') => format!("{}{path}", self.bucket),
            None => format!("{}/{path}", self.location),
        };
        self.storage.locate(&location).map_err(|error| {
            error.context(format!("Delta table {:?} has a file outside its storage", self.location))
        })?;
        Ok(location)
    }

    /// As [`Folder::resolve`], for a path that the kernel has resolved against [`Folder::url`].
    pub(crate) fn resolve_url(&self, url: &Url) -> Result<String> {
        let is_in_own_bucket = url.scheme() == OWN_BUCKET && url.host().is_none();
        self.resolve(if is_in_own_bucket { &url[Position::BeforePath..] } else { url.as_str() })
    }

    /// Reads a file that the log has listed or named.
    pub(crate) async fn read(&self, location: &str) -> Result<Content> {
        let Located { store, path } = self.storage.locate(location)?;
        let bytes = async { store.get(&path).await?.bytes().await };
        bytes.await.map(Content).map_err(|failure| match from_datafusion(failure.into()) {
            error if error.kind() == ErrorKind::NotFound => self.lacks(location),
            error => error,
        })
    }

    /// Not `NotFound`, which would pass for a missing table.
    pub(crate) fn lacks(&self, location: &str) -> Error {
        Error::bad_data(format!("file {location:?} of Delta table {:?} does not exist", self.location))
            .with_hint("The version may have been vacuumed, or its log cleaned up.")
    }

    pub(crate) fn damaged(&self, detail: impl Display) -> Error {
        Error::bad_data(format!("the log of Delta table {:?} is damaged", self.location)).with_detail(detail)
    }

    pub(crate) fn unsupported(&self, feature: &str) -> Error {
        Error::unsupported(format!("Delta table {:?} uses {feature}, which is not supported", self.location))
    }
}

/// A URL whose path the kernel's default engine decodes to this one.
pub(crate) fn url_of(path: &Path) -> Result<Url> {
    url_in_bucket(&format!("/{path}"))
}

fn url_in_bucket(path: &str) -> Result<Url> {
    Url::parse(&format!("{OWN_BUCKET}://{}", utf8_percent_encode(path, ESCAPED)))
        .map_err(|cause| Error::invalid(format!("invalid path {path:?}")).with_detail(cause))
}

fn scheme(uri: &str) -> Option<&str> {
    let (scheme, _) = uri.split_once(":/")?;
    scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c)).then_some(scheme)
}

/// The storage would refuse it too, but would quote its signature.
fn refuse_web_address(uri: &str) -> Result<()> {
    if scheme(uri).is_some_and(|its| its.eq_ignore_ascii_case("http") || its.eq_ignore_ascii_case("https")) {
        return Err(Error::permission_denied(
            "the files of a Delta table cannot be read from an HTTP address",
        )
        .with_detail("Such an address, presigned or not, is outside every storage."));
    }
    Ok(())
}
