//! The token of Amazon MSK's IAM login: a presigned request, which the broker passes on to AWS.
//!
//! It is signed here because MSK wants the hash of an empty body, where the signers of S3 requests
//! write `UNSIGNED-PAYLOAD`.

use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use chrono::{DateTime, Utc};
use rdkafka::client::OAuthToken;
use ring::{digest, hmac};
use skein_api::{Error, Result};
use skein_records::percent_encoded;
use skein_storage::{AwsChain, AwsKeys};
use tokio::runtime::Handle;

const SERVICE: &str = "kafka-cluster";
const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const VALID_SECONDS: i64 = 900;
/// The credentials that sign a token may have only five minutes left, so it is replaced sooner.
const USED_SECONDS: i64 = 300;

pub(crate) struct MskSigner {
    identity: AwsChain,
    region: String,
    /// Drives the lookup of credentials.
    runtime: Handle,
}

impl MskSigner {
    pub(crate) fn new(identity: AwsChain, region: &str) -> Result<Self> {
        let runtime = Handle::try_current().map_err(|error| Error::internal(error.to_string()))?;
        Ok(Self { identity, region: region.to_owned(), runtime })
    }

    /// Blocks, if credentials must be looked up.
    pub(super) fn token(&self) -> Result<OAuthToken> {
        self.runtime.block_on(self.sign())
    }

    pub(super) async fn sign(&self) -> Result<OAuthToken> {
        let credential = self.identity.credential().await.map_err(|error| {
            error.with_hint("Check the AWS keys, and that they may assume any role in aws_role_arn.")
        })?;
        let (id, secret) = (&credential.key_id, &credential.secret_key);
        let now = Utc::now();
        let url = presign(AwsKeys { id, secret, token: credential.token.as_deref() }, &self.region, now);
        Ok(OAuthToken {
            token: URL_SAFE_NO_PAD.encode(url + "&User-Agent=skein"),
            principal_name: "skein".to_owned(),
            lifetime_ms: now.timestamp_millis() + USED_SECONDS * 1000,
        })
    }
}

fn presign(keys: AwsKeys, region: &str, now: DateTime<Utc>) -> String {
    let host = format!("kafka.{region}.amazonaws.com");
    let time = now.format("%Y%m%dT%H%M%SZ").to_string();
    let scope = format!("{}/{region}/{SERVICE}/aws4_request", now.format("%Y%m%d"));
    // In the order of their names.
    let parameters = [
        ("Action", Some(format!("{SERVICE}:Connect"))),
        ("X-Amz-Algorithm", Some(ALGORITHM.to_owned())),
        ("X-Amz-Credential", Some(format!("{}/{scope}", keys.id))),
        ("X-Amz-Date", Some(time.clone())),
        ("X-Amz-Expires", Some(VALID_SECONDS.to_string())),
        ("X-Amz-Security-Token", keys.token.map(str::to_owned)),
        ("X-Amz-SignedHeaders", Some("host".to_owned())),
    ];
    let encode = |(name, value): (&str, Option<String>)| Some(format!("{name}={}", percent_encoded(&value?)));
    let query = parameters.into_iter().filter_map(encode).collect::<Vec<_>>().join("&");

    let request = format!("GET\n/\n{query}\nhost:{host}\n\nhost\n{}", sha256(""));
    let signed = format!("{ALGORITHM}\n{time}\n{scope}\n{}", sha256(&request));
    let sign = |key: Vec<u8>, text: &str| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
    };
    let key = scope.split('/').fold(format!("AWS4{}", keys.secret).into_bytes(), sign);
    format!("https://{host}/?{query}&X-Amz-Signature={}", hex(&sign(key, &signed)))
}

fn sha256(text: &str) -> String {
    hex(digest::digest(&digest::SHA256, text.as_bytes()).as_ref())
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _infallible = write!(text, "{byte:02x}");
        text
    })
}
