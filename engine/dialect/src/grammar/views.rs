//! Views.

use skein_error::Result;
use sqlparser::tokenizer::Token;

use super::query::query;
use super::{drop_behaviour, if_exists, new_owner, when_taken};
use crate::cursor::Cursor;
use crate::{CreateView, QueryText, Statement, Target, WhenTaken};

pub(super) fn create(cursor: &mut Cursor<'_>, so_far: WhenTaken) -> Result<Statement> {
    let (when_taken, view) = (when_taken(cursor, so_far)?, cursor.table_name("a view name")?);
    let columns = if *cursor.peek(0) == Token::LParen {
        cursor.list(|cursor| cursor.name("a column name"))?
    } else {
        Vec::new()
    };
    cursor.refuse("CREATE VIEW ... ", &["WITH"])?;
    cursor.expect("AS")?;
    let (start, query) = (cursor.location(), query(cursor)?);
    let text = QueryText::cut(cursor.script, start, cursor.end_of_last());
    Ok(Statement::CreateView(CreateView { view, when_taken, columns, query, text }))
}

pub(super) fn alter(cursor: &mut Cursor<'_>) -> Result<Statement> {
    let (if_exists, view) = (if_exists(cursor)?, cursor.table_name("a view name")?);
    cursor.refuse("ALTER VIEW ... ", &["AS", "RENAME", "SET"])?;
    new_owner(cursor, Target::Table(view), if_exists)
}

pub(super) fn drop(cursor: &mut Cursor<'_>) -> Result<Statement> {
    let (if_exists, view) = (if_exists(cursor)?, cursor.table_name("a view name")?);
    drop_behaviour(cursor)?;
    Ok(Statement::DropView { view, if_exists })
}
