//! Azure Blob Storage.

use std::sync::Arc;

use object_store::azure::{AzureConfigKey, AzureCredential, MicrosoftAzureBuilder};
use object_store::{ObjectStore, StaticCredentialProvider};
use percent_encoding::percent_decode_str;
use secrecy::ExposeSecret;
use skein_api::{CloudCredential, Error, OptionSpec, Options, Result, Storage};
use url::Host;

use super::credentials::{VENDED_ONLY, allow_ambient, key};
use super::transport::{Transport, parse_endpoint, retries};
use super::{Provider, given, label};
use crate::Policy;

pub(crate) const SCHEMES: &[&str] = &["wasbs", "wasb", "abfss", "abfs", "az"];
pub(crate) const SUBJECT: &str = "an ABS storage";

pub(crate) const OPTIONS: &[OptionSpec] = &[
    OptionSpec::text("url", "The container and prefix that bound the storage: wasbs://container/prefix.")
        .in_secret_as("scope"),
    OptionSpec::text("endpoint", "The address of the account, if it is not in Azure's public cloud.")
        .address()
        .in_secret_as("endpoint"),
    OptionSpec::text("account_name", "The storage account.").address().in_secret_as("account_name"),
    OptionSpec::secret_name("AZURE"),
    OptionSpec::secret("account_key", "A key of the account.").in_secret_as("account_key"),
    OptionSpec::secret("sas_token", "A shared access signature.").in_secret_as("sas_token"),
    OptionSpec::text("tenant_id", "The directory of an application that logs in.")
        .address()
        .in_secret_as("tenant_id"),
    OptionSpec::text("client_id", "That application.").in_secret_as("client_id"),
    OptionSpec::secret("client_secret", "Its secret.").in_secret_as("client_secret"),
    VENDED_ONLY,
];

/// All that is taken from the environment. Its other settings could redirect the storage.
const AMBIENT_SETTINGS: [AzureConfigKey; 9] = [
    AzureConfigKey::AccessKey,
    AzureConfigKey::SasKey,
    AzureConfigKey::ClientId,
    AzureConfigKey::ClientSecret,
    AzureConfigKey::AuthorityId,
    AzureConfigKey::FederatedTokenFile,
    AzureConfigKey::MsiEndpoint,
    AzureConfigKey::MsiResourceId,
    AzureConfigKey::ObjectId,
];

pub(crate) fn open(name: &str, options: Options, policy: &Policy) -> Result<Arc<dyn Storage>> {
    let account = label(&options, "account_name")?
        .ok_or_else(|| Error::invalid(format!("option \"account_name\" is required for {SUBJECT}")))?;
    let public = format!("{account}.blob.core.windows.net");
    let mut endpoint = parse_endpoint(given(&options, "endpoint").unwrap_or(&public), "https")?;
    // An emulator has no name for each account, and takes the account in the path.
    if endpoint.path() == "/" && !matches!(endpoint.host(), Some(Host::Domain(host)) if host.contains('.')) {
        endpoint.set_path(account);
    }

    let transport = Transport::new()?;
    let authority = std::env::var("AZURE_AUTHORITY_HOST");
    let template = authority
        .into_iter()
        .fold(credentials(&options, policy)?, MicrosoftAzureBuilder::with_authority_host)
        .with_account(account)
        .with_endpoint(endpoint.as_str().trim_end_matches('/').to_owned())
        .with_retry(retries())
        .with_http_connector(transport.clone());
    let is_data_lake = options.text("url").is_some_and(|url| url.to_ascii_lowercase().starts_with("abfs"));
    let azure = Azure { template, account: account.to_owned(), is_data_lake };
    super::open(name, &options, policy, &endpoint, transport, azure)
}

struct Azure {
    template: MicrosoftAzureBuilder,
    account: String,
    /// Whether locations are spelt for the Data Lake driver, as the `url` is.
    is_data_lake: bool,
}

impl Provider for Azure {
    fn subject(&self) -> &'static str {
        SUBJECT
    }

    fn kind(&self) -> &'static str {
        "azure"
    }

    fn schemes(&self) -> &'static [&'static str] {
        SCHEMES
    }

    fn bucket_name<'a>(&self, authority: &'a str) -> Option<&'a str> {
        let Some((container, host)) = authority.split_once('@') else { return Some(authority) };
        host.split('.').next()?.eq_ignore_ascii_case(&self.account).then_some(container)
    }

    fn origin(&self, container: &str) -> String {
        let (scheme, service) = if self.is_data_lake { ("abfss", "dfs") } else { ("wasbs", "blob") };
        format!("{scheme}://{container}@{}.{service}.core.windows.net", self.account)
    }

    fn takes(&self, vended: &CloudCredential) -> bool {
        let is_ours = |account: &String| account.eq_ignore_ascii_case(&self.account);
        matches!(vended, CloudCredential::Azure { account, .. } if account.as_ref().is_none_or(is_ours))
    }

    fn client(&self, container: &str, vended: Option<&CloudCredential>) -> Result<Arc<dyn ObjectStore>> {
        let mut builder = self.template.clone().with_container_name(container);
        if let Some(CloudCredential::Azure { sas_token, .. }) = vended {
            let signature = AzureCredential::SASToken(query_pairs(sas_token.expose_secret()));
            builder = builder.with_credentials(Arc::new(StaticCredentialProvider::new(signature)));
        }
        // The library's message may quote a credential.
        let client = builder.build().map_err(|_| {
            Error::invalid(format!("the credentials of {SUBJECT} are malformed"))
                .with_hint("An account_key is in base64, and a sas_token is of the form sv=...&sig=...")
        })?;
        Ok(Arc::new(client))
    }
}

/// Not as a form is read, since a signature may hold a `+` that nobody escaped.
fn query_pairs(query: &str) -> Vec<(String, String)> {
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let pairs = query.trim_start_matches('?').split('&').filter_map(|pair| pair.split_once('='));
    pairs.map(|(key, value)| (decode(key), decode(value))).collect()
}

fn credentials(options: &Options, policy: &Policy) -> Result<MicrosoftAzureBuilder> {
    let application =
        match (label(options, "client_id")?, key(options, "client_secret")?, label(options, "tenant_id")?) {
            (Some(id), Some(secret), Some(tenant)) => Some((id, secret, tenant)),
            (None, None, None) => None,
            _ => {
                return Err(Error::invalid(
                    "options \"tenant_id\", \"client_id\" and \"client_secret\" must be given together",
                ));
            }
        };
    let (builder, choices) =
        (MicrosoftAzureBuilder::new(), "one of \"account_key\", \"sas_token\" and \"client_secret\"");
    match (key(options, "account_key")?, key(options, "sas_token")?, application) {
        (Some(key), None, None) => Ok(builder.with_access_key(key)),
        (None, Some(token), None) => Ok(builder.with_config(AzureConfigKey::SasKey, token)),
        (None, None, Some((id, secret, tenant))) => {
            Ok(builder.with_client_secret_authorization(id, secret, tenant))
        }
        (None, None, None) => {
            allow_ambient(SUBJECT, choices, options, policy)?;
            let environment = MicrosoftAzureBuilder::from_env();
            let settings = AMBIENT_SETTINGS
                .into_iter()
                .filter_map(|key| Some((key, environment.get_config_value(&key)?)));
            Ok(settings.fold(builder, |builder, (key, value)| builder.with_config(key, value)))
        }
        _ => Err(Error::invalid(format!("{SUBJECT} takes only {choices}"))),
    }
}
