//! `SET`, `RESET`, `SHOW`, `USE`, `ATTACH`, `DETACH` and `DEALLOCATE`: what a session remembers. Also `KILL`.

use skein_error::Result;
use sqlparser::tokenizer::Token;

use super::options::literal;
use super::reports;
use crate::cursor::Cursor;
use crate::{Name, Statement};

const TIME_ZONE: &str = "timezone";

const UNSUPPORTED_LISTINGS: &[&str] = &["ALL", "COLUMNS", "FUNCTIONS", "HISTORY", "VIEWS"];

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
    if let Some(report) = reports::show(cursor)? {
        return Ok(Statement::Report(report));
    }
    cursor.refuse("SHOW ", UNSUPPORTED_LISTINGS)?;
    Ok(Statement::Show { name: name(cursor)? })
}

pub(super) fn attach(cursor: &mut Cursor<'_>) -> Result<Statement> {
    cursor.expect("CATALOG")?;
    let catalog = cursor.qualified_name("a catalog name")?;
    let alias = if cursor.eat("AS") { cursor.name("an alias")? } else { catalog.name.clone() };
    Ok(Statement::Attach { catalog, alias })
}

pub(super) fn detach(cursor: &mut Cursor<'_>) -> Result<Statement> {
    _ = cursor.eat_kind("CATALOG") || cursor.eat_kind("DATABASE");
    Ok(Statement::Detach { alias: cursor.name("an alias")? })
}

pub(super) fn deallocate(cursor: &mut Cursor<'_>) -> Result<Statement> {
    cursor.eat("PREPARE");
    let name = if cursor.eat("ALL") { None } else { Some(cursor.name("a prepared statement, or ALL")?) };
    Ok(Statement::Deallocate { name })
}

pub(super) fn kill(cursor: &mut Cursor<'_>) -> Result<Statement> {
    cursor.expect("QUERY")?;
    let id = match cursor.peek(0) {
        Token::Number(digits, _) | Token::SingleQuotedString(digits) => digits.parse().ok(),
        _ => None,
    };
    let id = id.ok_or_else(|| cursor.expected("a qid from system.queries"))?;
    cursor.advance();
    Ok(Statement::Kill { id })
}

fn name(cursor: &mut Cursor<'_>) -> Result<String> {
    if cursor.eat("TIME ZONE") {
        return Ok(TIME_ZONE.to_owned());
    }
    if cursor.eat("TRANSACTION ISOLATION LEVEL") {
        return Ok("transaction_isolation".to_owned());
    }
    let parts: Vec<_> =
        cursor.dotted_name("a setting")?.iter().map(|part| part.text.to_lowercase()).collect();
    Ok(parts.join("."))
}

fn value(cursor: &mut Cursor<'_>) -> Result<Option<String>> {
    if cursor.eat("DEFAULT") {
        return Ok(None);
    }
    Ok(Some(cursor.series(item)?.join(", ")))
}

fn item(cursor: &mut Cursor<'_>) -> Result<String> {
    let Token::Word(word) = cursor.peek(0) else { return literal(cursor) };
    let name = Name::new(&word.value, word.quote_style.is_some());
    cursor.advance();
    Ok(name.text)
}
