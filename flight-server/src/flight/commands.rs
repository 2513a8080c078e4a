//! Decoding what a call asks for.

use arrow_flight::sql::{Any, Command};
use prost::Message;
use skein_api::{Error, Result};

pub(super) fn command(bytes: &[u8]) -> Result<Command> {
    Command::try_from(decode::<Any>(bytes)?).map_err(malformed)
}

pub(super) fn decode<M: Message + Default>(bytes: &[u8]) -> Result<M> {
    M::decode(bytes).map_err(malformed)
}

pub(super) fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::invalid("the request is not valid Flight SQL").with_detail(cause)
}

pub(super) fn unsupported(command: &Command) -> Error {
    let name = command.type_url().rsplit('.').next().unwrap_or_default();
    Error::unsupported(format!("command {name:?} is not supported in this call"))
}
