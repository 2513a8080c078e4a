//! AWS credentials that are looked up and renewed: the default chain, and assumed roles.

use std::fmt;
use std::process::Output;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use bytes::Bytes;
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use reqsign_aws_v4::{
    AssumeRoleCredentialProvider, Credential, DefaultCredentialProvider, RequestSigner,
    StaticCredentialProvider,
};
use reqsign_core::{
    CommandExecute, CommandOutput, Context, FileRead, HttpSend, OsEnv, ProvideCredential,
    ProvideCredentialDyn, Signer,
};
use skein_api::{Error, Result, source_timeout};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::failure::IDENTITY_HINT;
use super::transport::Transport;

/// How long before their end credentials are renewed, and how long those with no end are kept.
const MARGIN: Duration = Duration::from_secs(5 * 60);

/// The library's chain goes on after a failure. An identity that was chosen must not give way to the
/// machine's, which on Kubernetes would be the node's role in place of the pod's.
fn servers_own() -> DefaultCredentialProvider {
    let is_set = |name: &&str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let chain = DefaultCredentialProvider::builder();
    if ["AWS_PROFILE", "AWS_WEB_IDENTITY_TOKEN_FILE"].iter().any(is_set) {
        chain.no_ecs().no_imds().build()
    } else if ["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"]
        .iter()
        .any(is_set)
    {
        chain.no_imds().build()
    } else {
        chain.build()
    }
}

#[derive(Clone, Copy)]
pub struct AwsKeys<'a> {
    pub id: &'a str,
    pub secret: &'a str,
    pub token: Option<&'a str>,
}

/// An AWS identity, whose credentials are renewed as they run out.
pub struct AwsChain {
    context: Context,
    provider: Box<dyn ProvideCredentialDyn<Credential = Credential>>,
    /// With the time to look again.
    current: Mutex<Option<(Arc<AwsCredential>, SystemTime)>>,
}

impl AwsChain {
    /// With no `keys` it uses the server's own credentials, which the caller must have been allowed.
    pub fn new(keys: Option<AwsKeys>, role: Option<&str>, region: &str) -> Result<Self> {
        Self::over(&Transport::new()?, keys, role, region)
    }

    pub async fn credential(&self) -> Result<Arc<AwsCredential>> {
        let ours = |failure| {
            Error::find_in(&failure).cloned().unwrap_or_else(|| Error::internal("no AWS credential"))
        };
        self.get_credential().await.map_err(ours)
    }

    pub(super) fn over(
        transport: &Transport,
        keys: Option<AwsKeys>,
        role: Option<&str>,
        region: &str,
    ) -> Result<Self> {
        if let Some(role) = role.filter(|role| !(role.starts_with("arn:") && role.contains(":role/"))) {
            return Err(Error::invalid(format!("invalid role_arn {role:?}"))
                .with_hint("Write it as arn:aws:iam::account:role/name."));
        }
        Ok(match keys {
            Some(AwsKeys { id, secret, token }) => {
                let keys = StaticCredentialProvider::new(id, secret);
                let keys = token.into_iter().fold(keys, StaticCredentialProvider::with_session_token);
                Self::assuming(keys, role, region, transport)
            }
            None => Self::assuming(servers_own(), role, region, transport),
        })
    }

    fn assuming(
        base: impl ProvideCredential<Credential = Credential>,
        role: Option<&str>,
        region: &str,
        transport: &Transport,
    ) -> Self {
        let context = Context::new()
            .with_env(OsEnv)
            .with_file_read(Machine)
            .with_command_execute(Machine)
            .with_http_send(transport.clone());
        let provider: Box<dyn ProvideCredentialDyn<Credential = Credential>> = match role {
            None => Box::new(base),
            Some(role) => {
                let signer = Signer::new(context.clone(), base, RequestSigner::new("sts", region));
                Box::new(
                    AssumeRoleCredentialProvider::new(role.to_owned(), signer)
                        .with_role_session_name("skein".to_owned())
                        .with_region(region.to_owned())
                        .with_regional_sts_endpoint(),
                )
            }
        };
        Self { context, provider, current: Mutex::default() }
    }

    async fn current(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut current = self.current.lock().await;
        if let Some((credential, _)) = current.as_ref().filter(|(_, renewal)| SystemTime::now() < *renewal) {
            return Ok(Arc::clone(credential));
        }
        // The library's messages may quote a reply, so only the kind of a failure is passed on.
        let found = match self.provider.provide_credential_dyn(&self.context).await {
            Ok(Some(found)) => found,
            Ok(None) => {
                return Err(unobtainable("No variable, profile, web identity or instance role gave any."));
            }
            Err(error) => {
                return Err(unobtainable(format_args!("The attempt ended with: {}.", error.kind())));
            }
        };
        let renewal =
            found.expires_in.map_or(SystemTime::now() + MARGIN, |end| end.as_system_time() - MARGIN);
        let credential = Arc::new(AwsCredential {
            key_id: found.access_key_id,
            secret_key: found.secret_access_key,
            token: found.session_token,
        });
        *current = Some((Arc::clone(&credential), renewal));
        Ok(credential)
    }
}

#[async_trait]
impl CredentialProvider for AwsChain {
    type Credential = AwsCredential;

    /// The deadline covers a profile's `credential_process`, and the wait for another caller's attempt.
    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        timeout(source_timeout(), self.current()).await.unwrap_or_else(|_| {
            let error = Error::unavailable("could not get AWS credentials")
                .with_detail(format_args!("Their source did not answer within {:?}.", source_timeout()));
            Err(object_store::Error::Generic { store: "S3", source: error.into() })
        })
    }
}

impl fmt::Debug for AwsChain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AwsChain").finish_non_exhaustive()
    }
}

fn unobtainable(detail: impl fmt::Display) -> object_store::Error {
    let error = Error::permission_denied("could not get AWS credentials")
        .with_detail(detail)
        .with_hint(IDENTITY_HINT);
    object_store::Error::Generic { store: "S3", source: error.into() }
}

#[derive(Debug)]
struct Machine;

impl CommandExecute for Machine {
    /// For a profile's `credential_process`.
    async fn command_execute(
        &self,
        program: &str,
        arguments: &[&str],
    ) -> reqsign_core::Result<CommandOutput> {
        let output = tokio::process::Command::new(program).args(arguments).kill_on_drop(true).output().await;
        let Output { status, stdout, stderr } =
            output.map_err(|error| failed("could not run a program").with_source(error))?;
        Ok(CommandOutput { status: status.code().unwrap_or(-1), stdout, stderr })
    }
}

impl FileRead for Machine {
    async fn file_read(&self, path: &str) -> reqsign_core::Result<Vec<u8>> {
        tokio::fs::read(path).await.map_err(|error| failed("could not read a file").with_source(error))
    }
}

impl HttpSend for Transport {
    async fn http_send(&self, request: http::Request<Bytes>) -> reqsign_core::Result<http::Response<Bytes>> {
        let unanswered = |error: reqwest::Error| failed("no answer came").with_source(error.without_url());
        let mut request = reqwest::Request::try_from(request).map_err(unanswered)?;
        // The library has no setting for this, which AWS's own tools honour.
        if let Ok(endpoint) = std::env::var("AWS_ENDPOINT_URL_STS")
            && request.url().host_str().is_some_and(|host| host.starts_with("sts."))
        {
            let mut url =
                url::Url::parse(&endpoint).map_err(|_| failed("AWS_ENDPOINT_URL_STS is not a URL"))?;
            url.set_query(request.url().query());
            *request.url_mut() = url;
        }
        let response = self.prompt.execute(request).await.map_err(unanswered)?;
        let (status, headers) = (response.status(), response.headers().clone());
        let mut reply = http::Response::new(response.bytes().await.map_err(unanswered)?);
        (*reply.status_mut(), *reply.headers_mut()) = (status, headers);
        Ok(reply)
    }
}

fn failed(message: &str) -> reqsign_core::Error {
    reqsign_core::Error::unexpected(message)
}
