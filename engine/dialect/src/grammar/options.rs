//! `WITH (key = value, ...)`

use std::collections::HashSet;

use secrecy::SecretString;
use skein_error::{Error, Result};
use sqlparser::tokenizer::Token;

use crate::cursor::Cursor;
use crate::{Name, WithOption};

/// No options if there is no `WITH`.
pub(super) fn with_options(cursor: &mut Cursor<'_>) -> Result<Vec<WithOption>> {
    if !cursor.eat("WITH") {
        return Ok(Vec::new());
    }
    let options = cursor.list(option)?;
    let mut seen = HashSet::new();
    match options.iter().find(|option| !seen.insert(option.key.to_lowercase())) {
        Some(option) => Err(Error::invalid(format!("option {:?} is given more than once", option.key))),
        None => Ok(options),
    }
}

fn option(cursor: &mut Cursor<'_>) -> Result<WithOption> {
    let mut key = key_part(cursor)?;
    while cursor.eat_symbol(&Token::Period) {
        key.push('.');
        key.push_str(&key_part(cursor)?);
    }
    cursor.expect_symbol(&Token::Eq)?;
    Ok(WithOption { key, value: value(cursor)? })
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

fn value(cursor: &mut Cursor<'_>) -> Result<SecretString> {
    if let Token::Word(word) = cursor.peek(0) {
        let value = word.value.as_str().into();
        cursor.advance();
        return Ok(value);
    }
    Ok(literal(cursor)?.into())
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
