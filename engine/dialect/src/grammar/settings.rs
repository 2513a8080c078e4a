//! `SET`, `RESET`, `SHOW` and `USE`: a session's settings.

use skein_error::Result;
use sqlparser::tokenizer::Token;

use super::options::literal;
use crate::cursor::Cursor;
use crate::{Name, Statement, errors};

const TIME_ZONE: &str = "timezone";

#[rustfmt::skip]
const LISTINGS: &[&str] = &[
    "ALL TABLES", "ALL", "CATALOGS", "COLUMNS", "CREATE", "DATABASES", "FUNCTIONS", "GRANTS", "HISTORY",
    "SCHEMAS", "SECRETS", "STORAGES", "TABLES", "TRANSACTION ISOLATION LEVEL", "VIEWS",
];

pub(super) fn set(cursor: &mut Cursor<'_>) -> Result<Statement> {
    cursor.refuse("SET ", &["SESSION AUTHORIZATION", "SESSION CHARACTERISTICS"])?;
    cursor.eat("SESSION");
    cursor.refuse("SET ", &["CONSTRAINTS", "GLOBAL", "LOCAL", "NAMES", "ROLE", "TRANSACTION"])?;
    if cursor.eat("TIME ZONE") {
        let value = if cursor.eat("LOCAL") { None } else { value(cursor)? };
        return Ok(Statement::Set { name: TIME_ZONE.to_owned(), value });
    }
    let name = name(cursor)?;
    // The standard writes these two with nothing between the name and the value.
    if !cursor.eat("TO") && !cursor.eat_symbol(&Token::Eq) && !["catalog", "schema"].contains(&name.as_str())
    {
        return Err(cursor.expected(r#""=" or TO"#));
    }
    Ok(Statement::Set { name, value: value(cursor)? })
}

pub(super) fn reset(cursor: &mut Cursor<'_>) -> Result<Statement> {
    cursor.refuse("RESET ", &["ALL"])?;
    Ok(Statement::Set { name: name(cursor)?, value: None })
}

pub(super) fn use_schema(cursor: &mut Cursor<'_>) -> Result<Statement> {
    cursor.dotted_name("a schema or a catalog").map(Statement::Use)
}

pub(super) fn show(cursor: &mut Cursor<'_>) -> Result<Statement> {
    cursor.refuse("SHOW ", LISTINGS)?;
    let name = name(cursor)?;
    match ["CATALOGS", "TABLES"].iter().find(|listing| cursor.at(listing)) {
        Some(listing) => Err(errors::unsupported(format_args!("SHOW {} {listing}", name.to_uppercase()))),
        None => Ok(Statement::Show { name }),
    }
}

fn name(cursor: &mut Cursor<'_>) -> Result<String> {
    if cursor.eat("TIME ZONE") {
        return Ok(TIME_ZONE.to_owned());
    }
    let parts: Vec<_> =
        cursor.dotted_name("a setting")?.iter().map(|part| part.text.to_lowercase()).collect();
    Ok(parts.join("."))
}

fn value(cursor: &mut Cursor<'_>) -> Result<Option<String>> {
    if cursor.eat("DEFAULT") {
        return Ok(None);
    }
    let mut items = vec![item(cursor)?];
    while cursor.eat_symbol(&Token::Comma) {
        items.push(item(cursor)?);
    }
    Ok(Some(items.join(", ")))
}

fn item(cursor: &mut Cursor<'_>) -> Result<String> {
    let Token::Word(word) = cursor.peek(0) else { return literal(cursor) };
    let name = Name::new(&word.value, word.quote_style.is_some());
    cursor.advance();
    Ok(name.text)
}
