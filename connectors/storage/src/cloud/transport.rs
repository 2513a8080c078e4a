//! How any store is spoken to: its address, deadlines and retries.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use object_store::{BackoffConfig, ClientOptions, RetryConfig};
use skein_api::{Check, Error, Result, refuse_metadata_address, root_cause, source_timeout};
use url::Url;

use super::repeats::Repeats;

const SHORTEST_CONNECT_DEADLINE: Duration = Duration::from_secs(2);
const MOST_RETRIES: usize = 5;
/// The most bytes that a request can send and still be expected to have a prompt answer.
const SMALL_WRITE: usize = 64 << 10;

/// A stalled connection says little about the store, so there is time to try three.
fn longest_silence() -> Duration {
    source_timeout() / 3
}

/// For sending a whole part and hearing back.
fn upload_deadline() -> Duration {
    source_timeout() * 4
}

/// Any request may be repeated: none is conditional, and a write sends the same bytes to the same key.
pub(super) fn retries() -> RetryConfig {
    RetryConfig {
        max_retries: MOST_RETRIES,
        retry_timeout: source_timeout(),
        backoff: BackoffConfig {
            init_backoff: Duration::from_millis(100),
            max_backoff: Duration::from_secs(1),
            base: 2.0,
        },
    }
}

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
    pub(super) prompt: reqwest::Client,
    uploads: reqwest::Client,
    repeats: Arc<Repeats>,
}

impl Transport {
    pub(super) fn new() -> Result<Self> {
        let client = |deadline| {
            reqwest::Client::builder()
                .connect_timeout(SHORTEST_CONNECT_DEADLINE.max(source_timeout() / 15))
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
        let (prompt, uploads) = (client(longest_silence())?, client(upload_deadline())?);
        Ok(Self { prompt, uploads, repeats: Arc::default() })
    }

    /// Whether anything answers at `endpoint`, and whether it is who it should be. Sends no credential.
    pub(super) async fn greet(&self, endpoint: &str) -> [Check; 2] {
        let answers = Check::passed("endpoint", format!("{endpoint} answers."));
        let failure = match self.prompt.get(endpoint).send().await {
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
        let has = |pair: &str| request.uri().query().is_some_and(|query| query.contains(pair));
        // Joining the parts of an upload may take as long as sending one.
        let is_slow = request.body().content_length() > SMALL_WRITE || has("uploadId=");
        let is_download = request.method().is_safe() && !has("list-type=") && !has("comp=list");
        let fingerprint = self.repeats.begin(&request).await;
        let reply = match HttpService::call(if is_slow { &self.uploads } else { &self.prompt }, request).await
        {
            Ok(reply) if !is_download => whole(reply).await,
            reply => reply,
        };
        match &reply {
            Ok(reply) if !matches!(reply.status().as_u16(), 408 | 429 | 500..) => {}
            failed => self.repeats.fail(fingerprint, failed.as_ref().ok()),
        }
        reply
    }
}

/// `object_store` resumes a download that breaks off, but repeats no other request whose answer had begun.
async fn whole(reply: HttpResponse) -> Result<HttpResponse, HttpError> {
    let (head, body) = reply.into_parts();
    let body = body.bytes().await.map_err(|cause| HttpError::new(HttpErrorKind::Request, cause))?;
    Ok(HttpResponse::from_parts(head, body.into()))
}
