//! Decoding what a Flight SQL call asks for: commands, tickets and handles.

use arrow_flight::sql::{Any, Command};
use prost::Message;
use skein_error::{Error, Result};

pub fn command(bytes: &[u8]) -> Result<Command> {
    Command::try_from(decode::<Any>(bytes)?).map_err(malformed)
}

pub fn decode<M: Message + Default>(bytes: &[u8]) -> Result<M> {
    M::decode(bytes).map_err(malformed)
}

pub fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::invalid("the request is not valid Flight SQL").with_detail(cause)
}

pub fn unsupported(command: &Command) -> Error {
    let name = command.type_url().rsplit('.').next().unwrap_or_default();
    Error::unsupported(format!("command {name:?} is not supported in this call"))
}
