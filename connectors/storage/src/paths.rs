//! Which storage a path calls for, told from its text alone.

use std::path::Path as DiskPath;

use object_store::path::Path;
use skein_api::{Error, Options, Result};

use crate::cloud::{azure, gcs, s3};
use crate::location::{normalise, split_scheme};
use crate::{StorageType, disk};

/// A location, in pieces that can be compared.
#[derive(Debug)]
pub struct Place {
    pub kind: &'static StorageType,
    /// Of Azure, if the location names one.
    pub account: Option<String>,
    /// The bucket's own location. Empty on the server's disk.
    pub bucket_url: String,
    /// The bucket, then the key.
    path: Path,
}

impl Place {
    /// No error repeats the location, until it is known to hold no credential.
    pub fn of(location: &str) -> Result<Self> {
        let invalid = || {
            Error::invalid("invalid path")
                .with_hint("Use s3://bucket/key, gs://bucket/key, az://container/key, wasbs://, abfss://, local:// or a plain path.")
        };
        let (scheme, rest) = split_scheme(location).unwrap_or_else(|| ("file".to_owned(), location));
        let by_scheme = [("S3", s3::SCHEMES), ("GCS", gcs::SCHEMES), ("ABS", azure::SCHEMES)];
        let Some((keyword, _)) = by_scheme.into_iter().find(|(_, schemes)| schemes.contains(&&*scheme))
        else {
            let path =
                disk::parse(location, &disk::absolute(DiskPath::new("."))?).filter(|_| !location.is_empty());
            return Ok(Self {
                kind: StorageType::named("LOCAL")?,
                account: None,
                bucket_url: String::new(),
                path: path.ok_or_else(invalid)?,
            });
        };
        let rest = rest.strip_prefix("//").ok_or_else(invalid)?;
        let (authority, key) = rest.split_once('/').unwrap_or((rest, ""));
        if authority.contains(':')
            || key
                .split_once('?')
                .is_some_and(|(_, query)| query.contains("sig=") || query.contains("Signature="))
        {
            return Err(Error::invalid("a path cannot hold a port or a credential")
                .with_hint("Give them to a storage."));
        }
        let (bucket, host) =
            authority.split_once('@').map_or((authority, None), |(bucket, host)| (bucket, Some(host)));
        let key = normalise(key).filter(|_| !bucket.is_empty()).ok_or_else(invalid)?;
        Ok(Self {
            kind: StorageType::named(keyword)?,
            account: host.and_then(|host| host.split('.').next()).map(str::to_ascii_lowercase),
            bucket_url: format!("{scheme}://{authority}"),
            path: Path::parse(format!("{bucket}/{key}")).map_err(|_| invalid())?,
        })
    }

    pub fn is_local(&self) -> bool {
        self.bucket_url.is_empty()
    }

    /// If a storage of this place's kind covers it, how closely: 0 with no `url`, and more for a longer one.
    pub fn covered_by(&self, storage: &Options) -> Option<usize> {
        // Only a catalog can give it keys.
        if !self.is_local() && storage.flag("vended_only") {
            return None;
        }
        let is_other_account = |account: &String| {
            storage.text("account_name").is_some_and(|own| !own.eq_ignore_ascii_case(account))
        };
        if self.kind.keyword == "ABS" && self.account.as_ref().is_some_and(is_other_account) {
            return None;
        }
        let Some(url) = storage.text("url") else { return Some(0) };
        let root = Self::of(url).ok()?.path;
        self.path.prefix_matches(&root).then(|| 1 + root.parts().count())
    }
}
