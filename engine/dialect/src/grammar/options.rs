//! `WITH (key = value, ...)`

use std::collections::HashSet;

use secrecy::SecretString;
use skein_error::{Error, Result};
use sqlparser::tokenizer::Token;

use crate::cursor::Cursor;
use crate::{Name, OptionChange, Outside, WithOption};

/// No options if there is no `WITH`.
pub(super) fn with_options(cursor: &mut Cursor<'_>) -> Result<Vec<WithOption>> {
    if !cursor.eat("WITH") {
        return Ok(Vec::new());
    }
    let options = cursor.list(|cursor| Ok(WithOption { key: key(cursor)?, value: value(cursor)? }))?;
    refuse_repeated_keys(options.iter().map(|option| &option.key)).map(|()| options)
}

/// As [`with_options`], where `NULL` takes an option away.
pub(super) fn option_change(cursor: &mut Cursor<'_>) -> Result<OptionChange> {
    let mut change = OptionChange::default();
    if cursor.eat("WITH") {
        cursor.list(|cursor| {
            let key = key(cursor)?;
            if cursor.eat("NULL") {
                change.unset.push(key);
            } else {
                change.set.push(WithOption { key, value: value(cursor)? });
            }
            Ok(())
        })?;
    }
    refuse_repeated_keys(change.set.iter().map(|option| &option.key).chain(&change.unset)).map(|()| change)
}

pub(super) fn refuse_repeated_keys<'a>(mut keys: impl Iterator<Item = &'a String>) -> Result<()> {
    let mut seen = HashSet::new();
    match keys.find(|key| !seen.insert(key.to_lowercase())) {
        Some(key) => Err(Error::invalid(format!("option {key:?} is given more than once"))),
        None => Ok(()),
    }
}

/// `key =`
fn key(cursor: &mut Cursor<'_>) -> Result<String> {
    let key = key_name(cursor)?;
    cursor.expect_symbol(&Token::Eq).map(|()| key)
}

pub(super) fn key_name(cursor: &mut Cursor<'_>) -> Result<String> {
    let mut key = key_part(cursor)?;
    while cursor.eat_symbol(&Token::Period) {
        key.push('.');
        key.push_str(&key_part(cursor)?);
    }
    Ok(key)
}

fn key_part(cursor: &mut Cursor<'_>) -> Result<String> {
    let part = match cursor.peek(0) {
        Token::Word(word) => Name::new(&word.value, word.quote_style.is_some()).text,
        Token::SingleQuotedString(text) => text.clone(),
        _ => return Err(cursor.expected("an option")),
    };
    cursor.advance();
    Ok(part)
}

pub(super) fn value(cursor: &mut Cursor<'_>) -> Result<SecretString> {
    if let Token::Word(word) = cursor.peek(0)
        && *cursor.peek(1) != Token::LParen
    {
        let value = word.value.as_str().into();
        cursor.advance();
        return Ok(value);
    }
    credential(cursor)
}

/// A literal, `env('NAME')` or `file('path')`.
pub(super) fn credential(cursor: &mut Cursor<'_>) -> Result<SecretString> {
    let is_variable = cursor.eat("env");
    if !is_variable && !cursor.eat("file") {
        return Ok(literal(cursor)?.into());
    }
    let start = cursor.location();
    cursor.expect_symbol(&Token::LParen)?;
    let name = literal(cursor)?;
    cursor.expect_symbol(&Token::RParen)?;
    (cursor.fetch)(if is_variable { Outside::Variable(&name) } else { Outside::File(&name) })
        .map_err(|error| error.at(start.line, start.column))
}

/// The text of a string, or of a number with its sign.
pub(super) fn literal(cursor: &mut Cursor<'_>) -> Result<String> {
    let negative = cursor.eat_symbol(&Token::Minus);
    let text = match cursor.peek(0) {
        Token::Number(digits, _) if negative => format!("-{digits}"),
        _ if negative => return Err(cursor.expected("a number")),
        Token::Number(text, _)
        | Token::SingleQuotedString(text)
        | Token::EscapedStringLiteral(text)
        | Token::UnicodeStringLiteral(text) => text.clone(),
        Token::DollarQuotedString(string) => string.value.clone(),
        _ => return Err(cursor.expected("a string, a number or a word")),
    };
    cursor.advance();
    Ok(text)
}
