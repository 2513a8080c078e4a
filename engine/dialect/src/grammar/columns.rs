//! The definitions of columns, and lists of their names.

use std::collections::HashSet;

use skein_error::{Error, Result};
use sqlparser::ast;
use sqlparser::dialect::Precedence;
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::query::reviewed;
use crate::cursor::Cursor;
use crate::dialect::{SkeinDialect, is_reserved};
use crate::lexer::keyword;
use crate::{Column, Name, QueryText, errors, limits};

const TABLE_CONSTRAINTS: &[&str] = &["CHECK", "CONSTRAINT", "FOREIGN KEY", "PRIMARY KEY", "UNIQUE"];
const COLUMN_CONSTRAINTS: &[&str] = &["CHECK", "CONSTRAINT", "PRIMARY KEY", "REFERENCES", "UNIQUE"];
const COLUMN_CLAUSES: &[&str] = &["AUTO_INCREMENT", "AUTOINCREMENT", "COLLATE", "COMMENT", "GENERATED"];

/// None if no parenthesis follows.
pub(super) fn column_definitions(cursor: &mut Cursor<'_>) -> Result<Vec<Column>> {
    let columns = if *cursor.peek(0) == Token::LParen { cursor.list(column)? } else { Vec::new() };
    refuse_repeats(columns.iter().map(|column| &column.name)).map(|()| columns)
}

/// `(name, ...)`
pub(super) fn column_names(cursor: &mut Cursor<'_>) -> Result<Vec<Name>> {
    let names = cursor.list(|cursor| cursor.name("a column name"))?;
    refuse_repeats(names.iter()).map(|()| names)
}

pub(super) fn column(cursor: &mut Cursor<'_>) -> Result<Column> {
    cursor.refuse("a table with ", TABLE_CONSTRAINTS).map_err(not_enforced)?;
    cursor.refuse("CREATE TABLE with ", &["LIKE"])?;
    let (name, data_type) = (cursor.name("a column name")?, data_type(cursor)?);
    let (mut nullable, mut default) = (None, None);
    loop {
        let start = cursor.location();
        let is_repeated = if cursor.eat("DEFAULT") {
            default.replace(default_text(cursor)?).is_some()
        } else if cursor.eat("NOT NULL") {
            nullable.replace(false).is_some()
        } else if cursor.eat("NULL") {
            nullable.replace(true).is_some()
        } else {
            break;
        };
        if is_repeated {
            return Err(errors::syntax(start, "a column takes one DEFAULT, and one of NULL and NOT NULL"));
        }
    }
    cursor.refuse("a column with ", COLUMN_CONSTRAINTS).map_err(not_enforced)?;
    cursor.refuse("a column with ", COLUMN_CLAUSES)?;
    Ok(Column { name, data_type, nullable: nullable.unwrap_or(true), default })
}

pub(crate) fn data_type(cursor: &mut Cursor<'_>) -> Result<ast::DataType> {
    // sqlparser takes any word for the name of a type.
    if is_reserved(cursor.peek(0)) || matches!(keyword(cursor.peek(0)), Keyword::NOT | Keyword::NULL) {
        return Err(cursor.expected("a data type"));
    }
    let data_type = cursor.delegate(Parser::parse_data_type)?;
    limits::check_depth(&data_type).map(|()| data_type)
}

pub(super) fn refuse_repeats<'a>(mut columns: impl Iterator<Item = &'a Name>) -> Result<()> {
    let mut seen = HashSet::new();
    match columns.find(|name| !seen.insert(&name.text)) {
        Some(name) => Err(Error::invalid(format!("column {:?} is given more than once", name.text))),
        None => Ok(()),
    }
}

/// Stops short of `IS`, or sqlparser would take `0 NOT NULL` for a test.
fn default_text(cursor: &mut Cursor<'_>) -> Result<String> {
    let start = cursor.location();
    reviewed(cursor, |parser| parser.parse_subexpr(SkeinDialect::precedence(Precedence::Is)))?;
    Ok(QueryText::cut(cursor.script, start, cursor.end_of_last()).into_text())
}

fn not_enforced(refusal: Error) -> Error {
    refusal.with_detail("Skein would not enforce it.").with_hint("Leave it out. NOT NULL is enforced.")
}
