//! Flight's session options, which are the settings of `SET` by another door.

use skein_api::{ErrorKind, Result};
use skein_proto::protocol::session_option_value::Value;
use skein_proto::protocol::set_session_options_result::{Reason, Refusal};
use skein_proto::protocol::{SessionOptionValue, SessionOptions, SetSessionOptionsResult};
use skein_runtime::Session;

pub(super) fn get(session: &Session) -> SessionOptions {
    let option = |(name, value): (&str, String)| {
        (name.to_owned(), SessionOptionValue { value: Some(Value::Text(value)) })
    };
    SessionOptions { options: session.settings().into_iter().map(option).collect() }
}

/// An option that is refused does not stop the others.
pub(super) async fn set(session: &Session, request: SessionOptions) -> Result<SetSessionOptionsResult> {
    let mut options: Vec<_> = request.options.into_iter().collect();
    // A schema is looked for in the catalog, so that must be set first.
    options.sort_by_key(|(name, _)| name != "catalog");

    let mut result = SetSessionOptionsResult::default();
    for (name, option) in options {
        let is_known = session.settings().iter().any(|(known, _)| *known == name);
        let reason = match session.set(name.clone(), option.value.map(text)).await {
            Ok(()) => continue,
            Err(_) if !is_known => Reason::InvalidName,
            Err(error) if matches!(error.kind(), ErrorKind::Invalid | ErrorKind::NotFound) => {
                Reason::InvalidValue
            }
            Err(error) => return Err(error),
        };
        result.refusals.insert(name, Refusal { reason: reason.into() });
    }
    Ok(result)
}

fn text(value: Value) -> String {
    match value {
        Value::Text(text) => text,
        Value::Flag(flag) => flag.to_string(),
        Value::Integer(number) => number.to_string(),
        Value::Real(number) => number.to_string(),
        Value::List(list) => list.values.join(", "),
    }
}
