//! Google Cloud Storage.

use std::sync::Arc;

use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder};
use object_store::{ObjectStore, StaticCredentialProvider};
use secrecy::ExposeSecret;
use skein_api::{CloudCredential, Error, OptionSpec, Options, Result, Storage};

use super::credentials::{VENDED_ONLY, allow_ambient};
use super::transport::{Transport, parse_endpoint, retries};
use super::{Provider, given};
use crate::Policy;

pub(crate) const SCHEMES: &[&str] = &["gs", "gcs"];
pub(crate) const SUBJECT: &str = "a GCS storage";
const KEY: &str = "service_account_key";

pub(crate) const OPTIONS: &[OptionSpec] = &[
    OptionSpec::text("url", "The bucket and prefix that bound the storage: gs://bucket/prefix.")
        .in_secret_as("scope"),
    OptionSpec::text("endpoint", "The address of a store other than Google's.")
        .address()
        .in_secret_as("endpoint"),
    OptionSpec::secret_name("GCS"),
    OptionSpec::secret("service_account_key", "The text of a service account's JSON key file.")
        .in_secret_as(KEY),
    VENDED_ONLY,
];

pub(crate) fn open(name: &str, options: Options, policy: &Policy) -> Result<Arc<dyn Storage>> {
    let key = options.secret(KEY).map(|key| key.expose_secret().trim()).filter(|key| !key.is_empty());
    let builder = match key {
        Some(key) => GoogleCloudStorageBuilder::new().with_service_account_key(key),
        None => {
            allow_ambient(SUBJECT, "option \"service_account_key\"", &options, policy)?;
            servers_own()
        }
    };
    // The keys that emulators hand out name their address.
    let fields = key.and_then(|key| serde_json::from_str::<serde_json::Value>(key).ok()).unwrap_or_default();
    let endpoint = given(&options, "endpoint").or(fields["gcs_base_url"].as_str());
    let endpoint = parse_endpoint(endpoint.unwrap_or("storage.googleapis.com"), "https")?;

    let transport = Transport::new()?;
    let template = builder
        .with_base_url(endpoint.as_str().trim_end_matches('/'))
        .with_retry(retries())
        .with_http_connector(transport.clone());
    let gcs = Gcs { template, has_key: key.is_some() };
    super::open(name, &options, policy, &endpoint, transport, gcs)
}

pub(super) fn servers_own() -> GoogleCloudStorageBuilder {
    let file = std::env::var("GOOGLE_APPLICATION_CREDENTIALS");
    file.into_iter()
        .fold(GoogleCloudStorageBuilder::new(), GoogleCloudStorageBuilder::with_application_credentials)
}

pub(super) fn unusable_default_credentials() -> Error {
    Error::invalid("the server's Application Default Credentials cannot be used").with_hint(
        "They must be a service account's key or a user's login, in a file that the server can read.",
    )
}

struct Gcs {
    template: GoogleCloudStorageBuilder,
    has_key: bool,
}

impl Provider for Gcs {
    fn subject(&self) -> &'static str {
        SUBJECT
    }

    fn kind(&self) -> &'static str {
        "gcs"
    }

    fn schemes(&self) -> &'static [&'static str] {
        SCHEMES
    }

    fn origin(&self, bucket: &str) -> String {
        format!("gs://{bucket}")
    }

    fn takes(&self, vended: &CloudCredential) -> bool {
        matches!(vended, CloudCredential::Gcs { .. })
    }

    fn client(&self, bucket: &str, vended: Option<&CloudCredential>) -> Result<Arc<dyn ObjectStore>> {
        let mut builder = self.template.clone().with_bucket_name(bucket);
        if let Some(CloudCredential::Gcs { token }) = vended {
            let token = GcpCredential { bearer: token.expose_secret().to_owned() };
            builder = builder.with_credentials(Arc::new(StaticCredentialProvider::new(token)));
        }
        // The library's message quotes the key.
        match builder.build() {
            Ok(client) => Ok(Arc::new(client)),
            Err(_) if self.has_key => Err(Error::invalid(format!("invalid value for option {KEY:?}"))
                .with_hint("Give the whole text of the key file, not its path.")),
            Err(_) => Err(unusable_default_credentials()),
        }
    }
}
