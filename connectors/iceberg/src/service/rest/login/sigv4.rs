//! AWS Signature Version 4, for Glue, S3 Tables and catalogs behind an API gateway.

use http::HeaderValue;
use reqsign_aws_v4::{Credential, PercentEncodingMode, RequestSigner};
use reqsign_core::hash::hex_sha256;
use reqsign_core::{Context, SignRequest};
use skein_api::{Error, Options, Result};
use skein_storage::{AwsChain, AwsKeys};

use super::{check_ambient, optional, required};
use crate::service::rest::http::Request;

pub(crate) struct SigV4 {
    chain: AwsChain,
    signer: RequestSigner,
}

impl SigV4 {
    pub(super) fn of(options: &Options, allows_ambient: bool) -> Result<Self> {
        let (region, service) = (word(options, "aws_region")?, word(options, "aws_service_name")?);
        let names = ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"];
        let keys = match names.map(|name| optional(options, name).map(str::trim)) {
            [Some(id), Some(secret), token] => Some(AwsKeys { id, secret, token }),
            [None, None, None] => {
                check_ambient("auth_type = 'aws_sigv4' with no aws_access_key_id", allows_ambient)?;
                None
            }
            _ => {
                return Err(Error::invalid(
                    r#"options "aws_access_key_id" and "aws_secret_access_key" must be given together"#,
                ));
            }
        };
        Ok(Self {
            chain: AwsChain::new(keys, optional(options, "aws_role_arn"), region)?,
            // Every service but S3 itself escapes the path a second time.
            signer: RequestSigner::new(service, region)
                .with_percent_encoding_mode(PercentEncodingMode::Double),
        })
    }

    pub(super) async fn sign(&self, request: Request) -> Result<Request> {
        let malformed =
            || Error::invalid("could not sign a request").with_hint("Check the catalog's AWS keys.");
        let keys = self.chain.credential().await?;
        let credential = Credential {
            access_key_id: keys.key_id.clone(),
            secret_access_key: keys.secret_key.clone(),
            session_token: keys.token.clone(),
            expires_in: None,
        };
        let (mut head, body) = request.into_parts();
        // Without it the library signs for an unsigned body, which only S3 takes.
        let digest = HeaderValue::from_str(&hex_sha256(&body)).map_err(|_| malformed())?;
        head.headers.insert("x-amz-content-sha256", digest);
        let signed = self.signer.sign_request(&Context::new(), &mut head, Some(&credential), None).await;
        signed.map_err(|_| malformed())?;
        Ok(Request::from_parts(head, body))
    }
}

/// A value that becomes part of a host name and of a header.
fn word<'a>(options: &'a Options, name: &str) -> Result<&'a str> {
    let value = required(options, name)?.trim();
    if !value.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        return Err(Error::invalid(format!("invalid value {value:?} for option {name:?}")));
    }
    Ok(value)
}
