//! SCRAM-SHA-256 (RFC 7677), without channel binding.
//!
//! pgwire's own needs the salted password, which is enough to log in with, and which we do not keep.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use pgwire::messages::startup::Authentication;
use secrecy::ExposeSecret;
use skein_api::Error;
use skein_runtime::{Engine, Origin, Session, random_secret};

use super::failure::{Answer, Failure};
use super::wire::{Frame, Wire, utf8};

const MECHANISM: &str = "SCRAM-SHA-256";
/// The client cannot bind to the channel, or could and sees that we do not.
const HEADERS: [&str; 2] = ["n,,", "y,,"];

pub(super) async fn log_in(wire: &mut Wire, engine: &Engine, user: &str, origin: Origin) -> Answer<Session> {
    let opening = ask(wire, Authentication::SASL(vec![MECHANISM.to_owned()])).await?;
    let mut opening = opening.body();
    if opening.text()? != MECHANISM {
        return Err(Error::unauthenticated(format!("the only login mechanism is {MECHANISM}")).into());
    }
    let (header, client_first) = utf8(opening.value()?.unwrap_or_default())?
        .split_at_checked(3)
        .filter(|(header, rest)| HEADERS.contains(header) && rest.starts_with("n="))
        .ok_or_else(malformed)?;

    let challenge = engine.challenge(user).await?;
    let (salt, iterations) = challenge.parameters();
    let nonce = [attribute(client_first, "r=")?, random_secret()?.expose_secret()].concat();
    let server_first = format!("r={nonce},s={},i={iterations}", BASE64_STANDARD.encode(salt));

    let closing = ask(wire, Authentication::SASLContinue(server_first.clone().into())).await?;
    let (client_final, proof) = utf8(closing.body().0)?.rsplit_once(",p=").ok_or_else(malformed)?;
    if attribute(client_final, "c=")? != BASE64_STANDARD.encode(header)
        || attribute(client_final, "r=")? != nonce
    {
        return Err(malformed());
    }
    let proof = BASE64_STANDARD.decode(proof).map_err(|_| malformed())?;
    let exchange = [client_first, &server_first, client_final].join(",");
    let (session, signature) =
        engine.log_in_with_proof(challenge, exchange.as_bytes(), &proof, origin).await?;
    wire.send(&Authentication::SASLFinal(format!("v={}", BASE64_STANDARD.encode(signature)).into()))?;
    Ok(session)
}

async fn ask(wire: &mut Wire, question: Authentication) -> Answer<Frame> {
    wire.send(&question)?;
    wire.flush().await?;
    Some(wire.receive().await?).filter(|reply| reply.tag() == b'p').ok_or_else(malformed)
}

fn attribute<'a>(message: &'a str, prefix: &str) -> Answer<&'a str> {
    message.split(',').find_map(|attribute| attribute.strip_prefix(prefix)).ok_or_else(malformed)
}

fn malformed() -> Failure {
    Failure::violation("malformed SCRAM message")
}
