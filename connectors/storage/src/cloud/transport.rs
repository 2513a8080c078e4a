//! How any store is spoken to: its address, deadlines and retries.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use object_store::client::{HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService};
use object_store::{BackoffConfig, ClientOptions, RetryConfig};
use skein_api::{Check, Error, Result, refuse_metadata_address, root_cause};
use url::Url;

use super::repeats::Repeats;

const CONNECT_DEADLINE: Duration = Duration::from_secs(2);
/// The longest silence in a download. A large one may take as long as it needs.
const READ_DEADLINE: Duration = Duration::from_secs(10);
/// For sending a whole part and hearing back.
const WRITE_DEADLINE: Duration = Duration::from_secs(120);

pub(super) const RETRIES: RetryConfig = RetryConfig {
    max_retries: 5,
    retry_timeout: Duration::from_secs(3),
    backoff: BackoffConfig {
        init_backoff: Duration::from_millis(100),
        max_backoff: Duration::from_secs(1),
        base: 2.0,
    },
};

/// `scheme` is for an endpoint that has none.
pub(super) fn parse_endpoint(endpoint: &str, scheme: &str) -> Result<Url> {
    let url = if endpoint.contains("://") { endpoint.to_owned() } else { format!("{scheme}://{endpoint}") };
    refuse_metadata_address("endpoint", &url)?;
    let is_plain_address = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.as_str().len() <= 1024
            && url.as_str().chars().all(|c| c.is_ascii_alphanumeric() || "-_.~:/[]".contains(c))
    };
    // The value is not repeated, since it may hold a password.
    Url::parse(&url).ok().filter(is_plain_address).ok_or_else(|| {
        Error::invalid("invalid value for option \"endpoint\"")
            .with_hint("Use host, host:port or an http or https URL, with no user name or query.")
    })
}

/// The stock client has one deadline for a whole request, which is either too short for a large
/// download or too long for a dead store.
#[derive(Clone, Debug)]
pub(super) struct Transport {
    pub(super) reads: reqwest::Client,
    writes: reqwest::Client,
    repeats: Arc<Repeats>,
}

impl Transport {
    pub(super) fn new() -> Result<Self> {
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
        Ok(Self { reads: client(READ_DEADLINE)?, writes: client(WRITE_DEADLINE)?, repeats: Arc::default() })
    }

    /// Whether anything answers at `endpoint`, and whether it is who it should be. Sends no credential.
    pub(super) async fn greet(&self, endpoint: &str) -> [Check; 2] {
        let answers = Check::passed("endpoint", format!("{endpoint} answers."));
        let failure = match self.reads.get(endpoint).send().await {
            Ok(_) if endpoint.starts_with("https:") => {
                return [answers, Check::passed("tls", "Its certificate is trusted.")];
            }
            Ok(_) => return [answers, Check::passed("tls", "TLS is not used: the endpoint is an http URL.")],
            Err(failure) => failure,
        };
        let cause = root_cause(&failure).to_string();
        // The client keeps the error's type to itself.
        if ["certificate", "corrupt message", "handshake", "fatal alert"]
            .iter()
            .any(|clue| cause.contains(clue))
        {
            return [answers, Check::failed("tls", &Error::unavailable("TLS failed").with_detail(cause))];
        }
        let unreachable = Error::unavailable(format!("could not reach {endpoint}")).with_detail(cause);
        [Check::failed("endpoint", &unreachable), Check::not_tried("tls", "The endpoint did not answer.")]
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
        let fingerprint = self.repeats.begin(&request);
        let reply = HttpService::call(client, request).await;
        if reply.as_ref().map_or(true, |reply| matches!(reply.status().as_u16(), 408 | 429 | 500..)) {
            self.repeats.fail(fingerprint);
        }
        reply
    }
}
