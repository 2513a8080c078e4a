//! Logging in to a broker: PLAIN (RFC 4616), SCRAM, and OAUTHBEARER (RFC 7628).

use std::time::Duration;

use kafka_protocol::messages::{ApiKey, SaslAuthenticateRequest, SaslHandshakeRequest};
use kafka_protocol::protocol::StrBytes;
use secrecy::{ExposeSecret, SecretString};

use super::answers::{AUTHENTICATE_VERSIONS, Challenge, Handshake};
use super::link::{Failure, Link};
use super::scram::{Hash, Scram};
use crate::broker::{Login, unblock};

/// Returns how long the login lasts, if not for ever.
pub(super) async fn log_in(link: &mut Link, login: &Login) -> Result<Option<Duration>, Failure> {
    let last = match login {
        Login::Password { mechanism, user, password } => {
            choose(link, mechanism).await?;
            match Hash::of(mechanism) {
                Some(hash) => scram(link, hash, user, password).await?,
                None => say(link, format!("\0{user}\0{}", password.expose_secret())).await?,
            }
        }
        Login::Msk(signer) => {
            let token = tokio::time::timeout(link.patience, signer.sign()).await;
            let token = token.map_err(|_| Failure::Broken("AWS gave no credential in time".to_owned()))?;
            let token = token.map_err(|error| Failure::Login(error.paragraph()))?;
            choose(link, "OAUTHBEARER").await?;
            bearer(link, &token.token).await?
        }
    };
    Ok(last.lifetime)
}

async fn choose(link: &mut Link, mechanism: &str) -> Result<(), Failure> {
    let request = SaslHandshakeRequest::default().with_mechanism(StrBytes::from_string(mechanism.to_owned()));
    let version = link.version(ApiKey::SaslHandshake, 1..=1)?;
    let Handshake { error, mechanisms } =
        Handshake::parse(link.call(ApiKey::SaslHandshake, &request, version).await?)?;
    error.map_or(Ok(()), |error| {
        Err(Failure::Login(format!("{mechanism} was refused ({error}). The broker offers {mechanisms:?}")))
    })
}

async fn scram(
    link: &mut Link,
    hash: Hash,
    user: &str,
    password: &SecretString,
) -> Result<Challenge, Failure> {
    let refused = |error: skein_api::Error| Failure::Login(error.message().to_owned());
    let scram = Scram::begin(hash, user, password.clone(), &uuid::Uuid::new_v4().simple().to_string());
    let challenge = say(link, scram.first_message()).await?;
    // Salting a password is slow by design.
    let proof = unblock(move || scram.prove(&challenge.message)).await.map_err(refused)?;
    let last = say(link, proof.message.clone()).await?;
    proof.check_broker(&last.message).map_err(refused)?;
    Ok(last)
}

async fn bearer(link: &mut Link, token: &str) -> Result<Challenge, Failure> {
    let answer = say(link, format!("n,,\x01auth=Bearer {token}\x01\x01")).await?;
    if answer.message.is_empty() {
        return Ok(answer);
    }
    // A broker that refuses a token first says why, and fails the login once that is acknowledged.
    say(link, "\x01".to_owned()).await?;
    Err(Failure::Login(format!("SASL authentication error: {}", String::from_utf8_lossy(&answer.message))))
}

async fn say(link: &mut Link, message: String) -> Result<Challenge, Failure> {
    let request = SaslAuthenticateRequest::default().with_auth_bytes(message.into());
    let version = link.version(ApiKey::SaslAuthenticate, AUTHENTICATE_VERSIONS)?;
    let answer = Challenge::parse(link.call(ApiKey::SaslAuthenticate, &request, version).await?, version)?;
    let Some(error) = answer.error else { return Ok(answer) };
    let reason = if answer.reason.is_empty() { error.to_string() } else { answer.reason };
    Err(Failure::Login(format!("SASL authentication error: {reason}")))
}
