//! From a storage's options to a client for each bucket: address, keys, deadlines and retries.

use std::time::Duration;

use async_trait::async_trait;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::client::{HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService};
use object_store::{BackoffConfig, ClientOptions, RetryConfig};
use secrecy::ExposeSecret;
use skein_api::{Error, Options, Result};
use url::{Host, Url};

use super::is_host_label;
use crate::Policy;

const CONNECT_DEADLINE: Duration = Duration::from_secs(2);
/// The longest silence in a download. A large one may take as long as it needs.
const READ_DEADLINE: Duration = Duration::from_secs(10);
/// For sending a whole part and hearing back.
const WRITE_DEADLINE: Duration = Duration::from_secs(120);

const RETRIES: RetryConfig = RetryConfig {
    max_retries: 5,
    retry_timeout: Duration::from_secs(3),
    backoff: BackoffConfig {
        init_backoff: Duration::from_millis(100),
        max_backoff: Duration::from_secs(1),
        base: 2.0,
    },
};

/// All that is taken from the environment. Its other settings could redirect the storage.
const AMBIENT_SETTINGS: [AmazonS3ConfigKey; 10] = [
    AmazonS3ConfigKey::AccessKeyId,
    AmazonS3ConfigKey::SecretAccessKey,
    AmazonS3ConfigKey::Token,
    AmazonS3ConfigKey::WebIdentityTokenFile,
    AmazonS3ConfigKey::RoleArn,
    AmazonS3ConfigKey::RoleSessionName,
    AmazonS3ConfigKey::ContainerCredentialsRelativeUri,
    AmazonS3ConfigKey::ContainerCredentialsFullUri,
    AmazonS3ConfigKey::ContainerAuthorizationTokenFile,
    AmazonS3ConfigKey::MetadataEndpoint,
];

/// What the buckets of a storage share. It holds the keys, so it is not `Debug`.
pub(super) struct Connection {
    template: AmazonS3Builder,
    endpoint: Url,
    path_style: bool,
}

impl Connection {
    pub(super) fn new(options: &Options, policy: &Policy) -> Result<Self> {
        let region = given(options, "region");
        if let Some(region) = region.filter(|region| !is_host_label(region)) {
            return Err(Error::invalid(format!("invalid value {region:?} for option \"region\"")));
        }
        let endpoint = match (given(options, "endpoint"), region) {
            (Some(endpoint), _) => parse_endpoint(endpoint, options)?,
            (None, Some(region)) => {
                let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
                parse_endpoint(&format!("https://s3.{region}.{domain}"), options)?
            }
            (None, None) => {
                return Err(Error::invalid("an S3 storage needs option \"region\" or \"endpoint\""));
            }
        };
        let template = credentials(options, policy)?
            .with_region(region.unwrap_or("us-east-1"))
            .with_retry(RETRIES)
            .with_http_connector(Transport::new()?);
        // No name can be put in front of an IP address.
        let has_subdomains = matches!(endpoint.host(), Some(Host::Domain(host)) if host != "localhost");
        Ok(Self { template, endpoint, path_style: options.flag("path_style") || !has_subdomains })
    }

    pub(super) fn endpoint(&self) -> &str {
        self.endpoint.as_str().trim_end_matches('/')
    }

    pub(super) fn bucket(&self, name: &str) -> Result<AmazonS3> {
        let invalid = || Error::invalid(format!("invalid bucket name {name:?}"));
        // A wildcard certificate covers one label, and a host name has no case.
        let in_host = !self.path_style
            && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
        let mut endpoint = self.endpoint.clone();
        if in_host {
            let host = format!("{name}.{}", endpoint.host_str().unwrap_or_default());
            endpoint.set_host(Some(&host)).map_err(|_| invalid())?;
        }
        let builder = self.template.clone().with_bucket_name(name).with_virtual_hosted_style_request(in_host);
        builder.with_endpoint(endpoint.as_str().trim_end_matches('/')).build().map_err(|_| invalid())
    }
}

fn given<'a>(options: &'a Options, name: &str) -> Option<&'a str> {
    options.text(name).map(str::trim).filter(|value| !value.is_empty())
}

fn parse_endpoint(endpoint: &str, options: &Options) -> Result<Url> {
    let scheme = if options.flag("use_http") { "http" } else { "https" };
    let url = if endpoint.contains("://") { endpoint.to_owned() } else { format!("{scheme}://{endpoint}") };
    let is_plain_address = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.as_str().len() <= 1024
            && url.as_str().chars().all(|c| c.is_ascii_alphanumeric() || "-_.~:/[]".contains(c))
    };
    // The value is not repeated, since it may hold a password.
    let url = Url::parse(&url).ok().filter(is_plain_address).ok_or_else(|| {
        Error::invalid("invalid value for option \"endpoint\"")
            .with_hint("Use host, host:port or an http or https URL, with no user name or query.")
    })?;
    if url.scheme() == "http" && options.is_given("use_http") && !options.flag("use_http") {
        return Err(Error::invalid("option \"endpoint\" is an http URL, but option \"use_http\" is false"));
    }
    Ok(url)
}

/// A builder with no keys would ask the instance metadata service, so none leaves here unless the
/// operator allows that.
fn credentials(options: &Options, policy: &Policy) -> Result<AmazonS3Builder> {
    let secret = |name| {
        let value = options.secret(name).map(|value| value.expose_secret().trim());
        match value.filter(|value| !value.is_empty()) {
            Some(value) if !value.chars().all(|c| c == ' ' || c.is_ascii_graphic()) => {
                Err(Error::invalid(format!("option {name:?} holds a character that no key has")))
            }
            value => Ok(value),
        }
    };
    match (secret("access_key_id")?, secret("secret_access_key")?, secret("session_token")?) {
        (Some(id), Some(key), token) => {
            let builder = AmazonS3Builder::new().with_access_key_id(id).with_secret_access_key(key);
            Ok(token.into_iter().fold(builder, AmazonS3Builder::with_token))
        }
        (None, None, None) if !policy.ambient_credentials => {
            Err(Error::invalid("an S3 storage needs options \"access_key_id\" and \"secret_access_key\"")
                .with_hint("Give both, or start the server with --ambient-credentials to use its own."))
        }
        (None, None, None) if !options.is_given("url") => {
            Err(Error::invalid("an S3 storage that uses the server's own credentials needs option \"url\"")
                .with_hint("Set it to the bucket and prefix that the storage may reach."))
        }
        (None, None, None) => {
            let environment = AmazonS3Builder::from_env();
            let settings = AMBIENT_SETTINGS
                .into_iter()
                .filter_map(|key| Some((key, environment.get_config_value(&key)?)));
            Ok(settings.fold(AmazonS3Builder::new(), |builder, (key, value)| builder.with_config(key, value)))
        }
        _ => {
            Err(Error::invalid("options \"access_key_id\" and \"secret_access_key\" must be given together"))
        }
    }
}

/// The stock client has one deadline for a whole request, which is either too short for a large
/// download or too long for a dead store.
#[derive(Clone, Debug)]
struct Transport {
    reads: reqwest::Client,
    writes: reqwest::Client,
}

impl Transport {
    fn new() -> Result<Self> {
        let client = |deadline| {
            reqwest::Client::builder()
                .connect_timeout(CONNECT_DEADLINE)
                .read_timeout(deadline)
                .redirect(reqwest::redirect::Policy::none())
                // Parallel downloads are faster on connections of their own.
                .http1_only()
                // Sizes and ranges speak of the bytes as they are stored.
                .no_gzip()
                .no_brotli()
                .no_zstd()
                .no_deflate()
                .build()
                .map_err(|cause| Error::internal("could not set up an HTTP client").with_detail(cause))
        };
        Ok(Self { reads: client(READ_DEADLINE)?, writes: client(WRITE_DEADLINE)? })
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let client = if request.method().is_safe() { &self.reads } else { &self.writes };
        HttpService::call(client, request).await
    }
}
