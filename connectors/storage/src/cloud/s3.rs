//! Amazon S3 and the stores that speak its protocol.

use std::sync::Arc;

use object_store::aws::{AmazonS3Builder, AwsCredential};
use object_store::{ObjectStore, StaticCredentialProvider};
use secrecy::{ExposeSecret, SecretString};
use skein_api::{CloudCredential, Error, OptionSpec, Options, Result, Storage};
use url::{Host, Url};

use super::aws_chain::{AwsChain, AwsKeys};
use super::credentials::{VENDED_ONLY, allow_ambient, key};
use super::transport::{Transport, parse_endpoint, retries};
use super::{Provider, given, label};
use crate::Policy;

pub(crate) const SCHEMES: &[&str] = &["s3", "s3a", "s3n"];
pub(crate) const SUBJECT: &str = "an S3 storage";

pub(crate) const OPTIONS: &[OptionSpec] = &[
    OptionSpec::text("url", "The bucket and prefix that bound the storage: s3://bucket/prefix.")
        .in_secret_as("scope"),
    OptionSpec::text("endpoint", "The address of a store other than Amazon's, with or without a scheme.")
        .address()
        .in_secret_as("endpoint"),
    OptionSpec::text("region", "The region of the buckets. Required unless there is an endpoint.")
        .in_secret_as("region"),
    OptionSpec::secret_name("S3"),
    OptionSpec::secret("access_key_id", "The access key.").in_secret_as("key_id"),
    OptionSpec::secret("secret_access_key", "The secret of the access key.").in_secret_as("secret"),
    OptionSpec::secret("session_token", "The token of a temporary access key.").in_secret_as("session_token"),
    OptionSpec::text("role_arn", "A role to assume, with the keys or with the server's own credentials."),
    OptionSpec::flag("path_style", "Whether the bucket goes in the path rather than the host name.")
        .default("false")
        .in_secret_as("path_style"),
    OptionSpec::flag("use_http", "Whether an endpoint with no scheme is reached without TLS.")
        .default("false")
        .address(),
    VENDED_ONLY,
];

pub(crate) fn open(name: &str, options: Options, policy: &Policy) -> Result<Arc<dyn Storage>> {
    let region = label(&options, "region")?;
    let (endpoint, transport) = (endpoint(&options, region)?, Transport::new()?);
    let region = region.unwrap_or("us-east-1");
    let template = credentials(&options, policy, region, &transport)?
        .with_region(region)
        .with_retry(retries())
        .with_http_connector(transport.clone());
    // No name can be put in front of an IP address.
    let has_subdomains = matches!(endpoint.host(), Some(Host::Domain(host)) if host != "localhost");
    let s3 = S3 {
        template,
        endpoint: endpoint.clone(),
        path_style: options.flag("path_style") || !has_subdomains,
    };
    super::open(name, &options, policy, &endpoint, transport, s3)
}

struct S3 {
    template: AmazonS3Builder,
    endpoint: Url,
    path_style: bool,
}

impl Provider for S3 {
    fn subject(&self) -> &'static str {
        SUBJECT
    }

    fn kind(&self) -> &'static str {
        "s3"
    }

    fn schemes(&self) -> &'static [&'static str] {
        SCHEMES
    }

    fn origin(&self, bucket: &str) -> String {
        format!("s3://{bucket}")
    }

    fn takes(&self, vended: &CloudCredential) -> bool {
        matches!(vended, CloudCredential::S3 { .. })
    }

    fn client(&self, name: &str, vended: Option<&CloudCredential>) -> Result<Arc<dyn ObjectStore>> {
        let invalid = || Error::invalid(format!("invalid bucket name {name:?}"));
        // A wildcard certificate covers one label, and a host name has no case.
        let in_host = !self.path_style
            && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
        let mut endpoint = self.endpoint.clone();
        if in_host {
            let host = format!("{name}.{}", endpoint.host_str().unwrap_or_default());
            endpoint.set_host(Some(&host)).map_err(|_| invalid())?;
        }
        let mut builder =
            self.template.clone().with_bucket_name(name).with_virtual_hosted_style_request(in_host);
        if let Some(CloudCredential::S3 { id, secret, token }) = vended {
            let text = |part: &SecretString| part.expose_secret().to_owned();
            let keys =
                AwsCredential { key_id: text(id), secret_key: text(secret), token: token.as_ref().map(text) };
            builder = builder.with_credentials(Arc::new(StaticCredentialProvider::new(keys)));
        }
        let client = builder.with_endpoint(endpoint.as_str().trim_end_matches('/')).build();
        Ok(Arc::new(client.map_err(|_| invalid())?))
    }
}

fn endpoint(options: &Options, region: Option<&str>) -> Result<Url> {
    let use_http = options.flag("use_http");
    let url = match (given(options, "endpoint"), region) {
        (Some(endpoint), _) => parse_endpoint(endpoint, if use_http { "http" } else { "https" })?,
        (None, Some(region)) => {
            let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
            parse_endpoint(&format!("s3.{region}.{domain}"), "https")?
        }
        (None, None) => return Err(Error::invalid("an S3 storage needs option \"region\" or \"endpoint\"")),
    };
    if url.scheme() == "http" && options.is_given("use_http") && !use_http {
        return Err(Error::invalid("option \"endpoint\" is an http URL, but option \"use_http\" is false"));
    }
    Ok(url)
}

fn credentials(
    options: &Options,
    policy: &Policy,
    region: &str,
    transport: &Transport,
) -> Result<AmazonS3Builder> {
    let keys =
        (key(options, "access_key_id")?, key(options, "secret_access_key")?, key(options, "session_token")?);
    let keys = match keys {
        (Some(id), Some(secret), token) => Some(AwsKeys { id, secret, token }),
        (None, None, None) => {
            allow_ambient(SUBJECT, "options \"access_key_id\" and \"secret_access_key\"", options, policy)?;
            None
        }
        _ => {
            return Err(Error::invalid(
                "options \"access_key_id\" and \"secret_access_key\" must be given together",
            ));
        }
    };
    let chain = AwsChain::over(transport, keys, given(options, "role_arn"), region)?;
    Ok(AmazonS3Builder::new().with_credentials(Arc::new(chain)))
}
