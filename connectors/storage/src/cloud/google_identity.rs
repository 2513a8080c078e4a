//! The server's own identity on Google Cloud, for services other than storage.

use object_store::gcp::GcpCredentialProvider;
use secrecy::SecretString;
use skein_api::{Error, Result};

use super::gcs::{servers_own, unusable_default_credentials};
use super::transport::{Transport, retries};

/// Application Default Credentials, whose tokens are renewed as they run out.
pub struct GoogleIdentity(GcpCredentialProvider);

impl GoogleIdentity {
    /// The caller must have been allowed the server's own credentials.
    pub fn new() -> Result<Self> {
        // The library builds its chain only as a part of a client.
        let builder = servers_own().with_retry(retries()).with_http_connector(Transport::new()?);
        let client =
            builder.with_bucket_name("unused").build().map_err(|_| unusable_default_credentials())?;
        Ok(Self(client.credentials().clone()))
    }

    pub async fn token(&self) -> Result<SecretString> {
        // The library's message may quote a reply.
        let credential = self.0.get_credential().await.map_err(|_| {
            Error::permission_denied(
                "could not get a token with the server's Application Default Credentials",
            )
            .with_hint("Check GOOGLE_APPLICATION_CREDENTIALS, or the instance's service account.")
        })?;
        Ok(credential.bearer.as_str().into())
    }
}
