//! Cuts a script into statements and those into tokens.

use std::mem;

use skein_error::{Error, Result};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer, TokenizerError, Word};

use crate::dialect::SkeinDialect;
use crate::errors;

/// The tokens of each statement that has any, without blanks or comments, and ending in `EOF`.
pub(crate) fn statements(sql: &str) -> Result<Vec<Vec<TokenWithSpan>>> {
    let mut tokens = tokenize(sql)?;
    let end = tokens.last().map_or(Location::new(1, 1), |token| token.span.end);
    tokens.push(TokenWithSpan::at(Token::SemiColon, end, end));

    let (mut statements, mut statement) = (Vec::new(), Vec::new());
    for token in tokens {
        match token.token {
            Token::Whitespace(_) => {}
            Token::SemiColon if statement.is_empty() => {}
            Token::SemiColon => {
                statement.push(TokenWithSpan::new(Token::EOF, token.span));
                statements.push(mem::take(&mut statement));
            }
            _ => statement.push(token),
        }
    }
    Ok(statements)
}

/// sqlparser takes `._` only after a word, which would rule out `(document)._id`. So closing
/// brackets pass for words while it runs.
fn tokenize(sql: &str) -> Result<Vec<TokenWithSpan>> {
    let disguises = [(Token::RParen, marker(")")), (Token::RBracket, marker("]"))];
    let mut tokens = Vec::new();
    Tokenizer::new(&SkeinDialect::default(), sql)
        .tokenize_with_location_into_buf_with_mapper(&mut tokens, |mut token| {
            if let Some((_, word)) = disguises.iter().find(|(bracket, _)| token.token == *bracket) {
                token.token = word.clone();
            }
            token
        })
        .map_err(|error| reword(&error))?;
    for token in &mut tokens {
        if let Some((bracket, _)) = disguises.iter().find(|(_, word)| token.token == *word) {
            token.token = bracket.clone();
        }
    }
    Ok(tokens)
}

/// An unquoted word made of symbols, which no text can produce.
pub(crate) fn marker(symbols: &str) -> Token {
    Token::Word(Word { value: symbols.to_owned(), quote_style: None, keyword: Keyword::NoKeyword })
}

pub(crate) fn keyword(token: &Token) -> Keyword {
    match token {
        Token::Word(word) => word.keyword,
        _ => Keyword::NoKeyword,
    }
}

/// Some of sqlparser's messages quote from the string that they are about, so none is passed on.
fn reword(error: &TokenizerError) -> Error {
    const PROBLEMS: [(&str, &str); 5] = [
        ("comment", "unterminated comment"),
        ("close delimiter", "unterminated quoted name"),
        ("unicode", "invalid escape or missing quote in a string"),
        ("encoded string", "invalid escape or missing quote in a string"),
        ("Unterminated", "unterminated string"),
    ];
    let known = PROBLEMS.iter().find(|(clue, _)| error.message.contains(clue));
    errors::syntax(error.location, known.map_or("unexpected character", |(_, problem)| problem))
}
