//! The wording of errors, and what may be said of a token in one.

use std::fmt::Display;

use skein_error::Error;
use sqlparser::tokenizer::{Location, Token};

pub(crate) fn syntax(at: Location, problem: impl Display) -> Error {
    Error::syntax(format!("syntax error at line {}, column {}: {problem}", at.line, at.column))
}

pub(crate) fn unsupported(feature: impl Display) -> Error {
    Error::unsupported(format!("{feature} is not supported"))
}

/// Spells out a word, a number or a symbol, and gives only the kind of a string.
pub(crate) fn describe(token: &Token) -> String {
    const LONGEST: usize = 64;
    let text = match token {
        Token::EOF => return "the end of the statement".to_owned(),
        Token::Word(word) => word.value.clone(),
        _ if is_string(token) => return "a string".to_owned(),
        _ => token.to_string(),
    };
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// Judged by how the token prints, so that a kind of string that sqlparser adds is covered too.
pub(crate) fn is_string(token: &Token) -> bool {
    match token {
        Token::Word(_) => false,
        Token::DollarQuotedString(_) => true,
        _ => token.to_string().ends_with(['\'', '"']),
    }
}
