//! The keys that come with a table, under the names that Iceberg's file systems give them.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use secrecy::SecretString;
use serde::Deserialize;
use serde_json::Value as Json;
use skein_api::{CloudCredential, VendedKey};

const SAS_TOKEN: &str = "adls.sas-token";

/// Endpoints and regions may be among these. They are never read.
#[derive(Default, Deserialize)]
pub(super) struct Settings(BTreeMap<String, Json>);

#[derive(Deserialize)]
pub(super) struct StorageCredential {
    prefix: String,
    config: Settings,
}

/// Those of `config` are for every location, and yield to those that have a prefix.
pub(super) fn keys(config: Option<Settings>, credentials: Option<Vec<StorageCredential>>) -> Vec<VendedKey> {
    let general = StorageCredential { prefix: String::new(), config: config.unwrap_or_default() };
    let all = [general].into_iter().chain(credentials.into_iter().flatten());
    all.flat_map(|credential| credential.keys()).collect()
}

impl StorageCredential {
    fn keys(&self) -> Vec<VendedKey> {
        let Self { prefix, config } = self;
        let key = |(credential, end): (CloudCredential, String)| VendedKey {
            prefix: prefix.clone(),
            credential,
            expires_at: config.time(&end),
        };
        config.s3().into_iter().chain(config.gcs()).chain(config.azure()).map(key).collect()
    }
}

/// Each cloud's credentials come with the name of the setting that says when they end.
impl Settings {
    fn s3(&self) -> Option<(CloudCredential, String)> {
        let keys = CloudCredential::S3 {
            id: self.secret("s3.access-key-id")?,
            secret: self.secret("s3.secret-access-key")?,
            token: self.secret("s3.session-token"),
        };
        Some((keys, "s3.session-token-expires-at-ms".to_owned()))
    }

    fn gcs(&self) -> Option<(CloudCredential, String)> {
        let token = self.secret("gcs.oauth2.token")?;
        Some((CloudCredential::Gcs { token }, "gcs.oauth2.token-expires-at".to_owned()))
    }

    /// A token's name may end in its account, or in the account's host.
    fn azure(&self) -> impl Iterator<Item = (CloudCredential, String)> {
        self.0.keys().filter_map(|name| {
            let suffix =
                name.strip_prefix(SAS_TOKEN).filter(|rest| rest.is_empty() || rest.starts_with('.'))?;
            let account = suffix.split('.').nth(1).map(str::to_owned);
            let token = CloudCredential::Azure { account, sas_token: self.secret(name)? };
            Some((token, format!("{SAS_TOKEN}-expires-at-ms{suffix}")))
        })
    }

    fn secret(&self, name: &str) -> Option<SecretString> {
        self.0.get(name)?.as_str().filter(|value| !value.is_empty()).map(Into::into)
    }

    fn time(&self, name: &str) -> Option<SystemTime> {
        let value = self.0.get(name)?;
        let milliseconds = value.as_u64().or_else(|| value.as_str()?.parse().ok())?;
        SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(milliseconds))
    }
}
