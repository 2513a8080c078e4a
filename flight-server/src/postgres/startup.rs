//! From a connection's first byte to its session.

use std::sync::Arc;

use bytes::{Buf, BytesMut};
use pgwire::messages::response::{GssEncResponse, SslResponse};
use pgwire::messages::startup::{Authentication, NegotiateProtocolVersion, Startup};
use skein_api::{Error, ErrorKind};
use skein_runtime::{Origin, Session};
use tokio::net::TcpStream;

use super::cancel::Keys;
use super::failure::{Answer, Failure};
use super::scram;
use super::wire::{Fields, Wire};
use crate::logins::{Logins, Visit};
use crate::tls::Tls;

/// These stand where a start-up message has its version.
const CANCEL_REQUEST: i32 = 80_877_102;
const TLS_REQUEST: i32 = 80_877_103;
const GSS_REQUEST: i32 = 80_877_104;
/// The first byte of a TLS handshake, which no length that we allow starts with.
const TLS_RECORD: u8 = 0x16;

/// Sets up TLS, and gives the start-up message, without its length. `None` if there is no more to do.
pub(super) async fn greet(
    socket: TcpStream,
    mut tls: Option<Arc<Tls>>,
    keys: &Keys,
) -> Option<(Wire, BytesMut)> {
    let mut first = [0];
    socket.peek(&mut first).await.ok()?;
    let mut wire = match tls.take_if(|_| first == [TLS_RECORD]) {
        Some(tls) => Wire::new(tls.handshake(socket).await.ok()?),
        None => Wire::new(socket),
    };
    loop {
        let mut message = wire.receive_first().await.ok()?.split_off(4);
        let mut fields = &message[..];
        match (fields.try_get_i32().ok()?, tls.take()) {
            // Many drivers send this without TLS.
            (CANCEL_REQUEST, _) => {
                keys.cancel(fields.try_get_i32().ok()?, fields.try_get_i32().ok()?);
                wire.close(None).await;
                return None;
            }
            (TLS_REQUEST, Some(tls)) => {
                wire.send(&SslResponse::Accept).ok()?;
                wire.flush().await.ok()?;
                wire = Wire::new(tls.handshake(wire.into_stream()?).await.ok()?);
            }
            (TLS_REQUEST, None) => wire.send(&SslResponse::Refuse).ok()?,
            (GSS_REQUEST, unused) => {
                tls = unused;
                wire.send(&GssEncResponse::Refuse).ok()?;
            }
            (_, Some(_)) => {
                let error = Error::unauthenticated("this server takes only connections with TLS");
                wire.close(Some(error.with_hint("Connect with sslmode=verify-full.").into())).await;
                return None;
            }
            (_, None) => return Some((wire, message.split())),
        }
        wire.flush().await.ok()?;
    }
}

pub(super) async fn log_in(
    wire: &mut Wire,
    request: BytesMut,
    logins: &Logins,
    origin: Origin,
) -> Answer<Visit> {
    let parameters = parameters(wire, Fields(&request))?;
    let given = |wanted: &str| parameters.iter().find(|(name, _)| *name == wanted).map(|(_, value)| *value);
    let user = given("user").ok_or_else(|| Error::unauthenticated("no user name was given"))?;

    let engine = &logins.engine;
    let anonymous =
        if engine.anonymous_user() == Some(user) { engine.log_in_anonymously(origin).await? } else { None };
    let session = match anonymous {
        Some(session) => session,
        None => scram::log_in(wire, engine, user, origin).await?,
    };
    wire.send(&Authentication::Ok)?;
    wire.allow_long_messages();

    if let Some(database) = given("database").filter(|name| !name.is_empty()) {
        choose_catalog(&session, database).await?;
    }
    let options = options(given("options").unwrap_or_default())?;
    let settings = parameters.iter().filter(|(name, _)| !["user", "database", "options"].contains(name));
    let settings = settings.map(|(name, value)| ((*name).to_owned(), (*value).to_owned()));
    for (name, value) in Vec::from_iter(options.into_iter().chain(settings)) {
        session.set(name.to_lowercase(), Some(value)).await?;
    }
    Ok(logins.admit(session)?)
}

/// A client that asks for a later minor version, or for extensions, is told that it has neither.
fn parameters<'a>(wire: &mut Wire, mut request: Fields<'a>) -> Answer<Vec<(&'a str, &'a str)>> {
    let (major, minor) = (u16::from_be_bytes(request.number()?), u16::from_be_bytes(request.number()?));
    if major != 3 {
        return Err(Error::unsupported(format!("protocol {major}.{minor} is not supported"))
            .with_hint("Use 3.0.")
            .into());
    }
    let (mut parameters, mut extensions) = (Vec::new(), Vec::new());
    loop {
        match request.text()? {
            "" => break,
            name if name.starts_with("_pq_.") => extensions.push(request.text().map(|_| name.to_owned())?),
            name => parameters.push((name, request.text()?)),
        }
    }
    if minor > 0 || !extensions.is_empty() {
        wire.send(&NegotiateProtocolVersion::new(Startup::PROTOCOL_VERSION_3_0, extensions))?;
    }
    request.end().map(|()| parameters)
}

/// Clients that were given no database ask for the user's name, or for `postgres`.
async fn choose_catalog(session: &Session, database: &str) -> Answer<()> {
    match session.set("catalog".to_owned(), Some(database.to_owned())).await {
        Err(error)
            if error.kind() == ErrorKind::NotFound && [session.user(), "postgres"].contains(&database) =>
        {
            Ok(())
        }
        outcome => Ok(outcome?),
    }
}

/// The settings in `PGOPTIONS`: `-c name=value` or `--name=value`, where a backslash keeps a space.
fn options(text: &str) -> Answer<Vec<(String, String)>> {
    let (mut words, mut characters) = (Vec::new(), text.chars().peekable());
    while characters.peek().is_some() {
        let mut word = String::new();
        while let Some(character) = characters.next().filter(|it| !it.is_ascii_whitespace()) {
            word.extend(if character == '\\' { characters.next() } else { Some(character) });
        }
        words.push(word);
    }
    let setting = |word: &String| {
        let setting = word.strip_prefix("-c").or_else(|| word.strip_prefix("--")).unwrap_or(word);
        let (name, value) = setting.split_once('=').ok_or_else(|| {
            let error =
                Error::invalid(format!("option {word:?} is not a setting")).with_hint("Write -c name=value.");
            Failure::new("42601", error)
        })?;
        Ok((name.replace('-', "_"), value.to_owned()))
    };
    words.iter().filter(|word| !["", "-c"].contains(&word.as_str())).map(setting).collect()
}
