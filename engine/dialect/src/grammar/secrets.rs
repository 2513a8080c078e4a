//! Persistent secrets.

use secrecy::ExposeSecret;
use skein_error::{Error, Result};

use super::options::{refuse_repeated_keys, value};
use super::{drop_behaviour, if_exists, new_owner, when_taken};
use crate::cursor::Cursor;
use crate::{CreateSecret, Statement, Target, WhenTaken, WithOption, errors};

pub(super) fn create(cursor: &mut Cursor<'_>, so_far: WhenTaken) -> Result<Statement> {
    let (when_taken, name) = (when_taken(cursor, so_far)?, cursor.name("a secret name")?);
    cursor.conceal_rest();
    let mut values = cursor.list(pair)?;
    refuse_repeated_keys(values.iter().map(|pair| &pair.key))?;
    let mut take = |key| {
        let position = values.iter().position(|pair| pair.key == key)?;
        Some(values.remove(position).value.expose_secret().to_ascii_uppercase())
    };
    let secret_type = take("type").ok_or_else(|| Error::invalid("a secret needs a TYPE"))?;
    if take("provider").is_some_and(|provider| provider != "CONFIG") {
        return Err(errors::unsupported("a PROVIDER other than CONFIG"));
    }
    Ok(Statement::CreateSecret(CreateSecret { name, when_taken, secret_type, values }))
}

pub(super) fn create_temporary(_: &mut Cursor<'_>, _: WhenTaken) -> Result<Statement> {
    Err(errors::unsupported("a secret that is not PERSISTENT").with_hint("Use CREATE PERSISTENT SECRET."))
}

pub(super) fn alter(cursor: &mut Cursor<'_>) -> Result<Statement> {
    let (if_exists, name) = (if_exists(cursor)?, cursor.name("a secret name")?);
    cursor.conceal_rest();
    new_owner(cursor, Target::Secret(name), if_exists)
        .map_err(|error| error.with_hint("To change its values, use CREATE OR REPLACE PERSISTENT SECRET."))
}

pub(super) fn drop(cursor: &mut Cursor<'_>) -> Result<Statement> {
    let (if_exists, name) = (if_exists(cursor)?, cursor.name("a secret name")?);
    drop_behaviour(cursor)?;
    Ok(Statement::DropSecret { name, if_exists })
}

/// `KEY value`
fn pair(cursor: &mut Cursor<'_>) -> Result<WithOption> {
    let key = cursor.peek_word(0).map(str::to_ascii_lowercase).ok_or_else(|| cursor.expected("a key"))?;
    cursor.advance();
    Ok(WithOption { key, value: value(cursor)? })
}
