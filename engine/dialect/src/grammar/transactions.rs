//! `BEGIN`, `COMMIT` and `ROLLBACK`, which tools send unasked.

use skein_error::Result;
use sqlparser::tokenizer::Token;

use crate::Statement;
use crate::cursor::Cursor;

/// What holds anyway when each statement stands alone.
const MODES: &[&str] = &["ISOLATION LEVEL READ COMMITTED", "ISOLATION LEVEL READ UNCOMMITTED", "READ WRITE"];

pub(super) fn begin(cursor: &mut Cursor<'_>) -> Result<Statement> {
    noise(cursor);
    while MODES.iter().any(|mode| cursor.eat(mode)) {
        cursor.eat_symbol(&Token::Comma);
    }
    let promises = ["ISOLATION LEVEL REPEATABLE READ", "ISOLATION LEVEL SERIALIZABLE", "READ ONLY"];
    cursor.refuse("a transaction with ", &promises).map(|()| Statement::Begin)
}

pub(super) fn commit(cursor: &mut Cursor<'_>) -> Result<Statement> {
    noise(cursor);
    cursor.refuse("COMMIT ", &["AND CHAIN", "PREPARED"]).map(|()| Statement::Commit)
}

pub(super) fn rollback(cursor: &mut Cursor<'_>) -> Result<Statement> {
    noise(cursor);
    cursor.refuse("ROLLBACK ", &["AND CHAIN", "PREPARED", "TO"]).map(|()| Statement::Rollback)
}

fn noise(cursor: &mut Cursor<'_>) {
    if !cursor.eat("WORK") {
        cursor.eat("TRANSACTION");
    }
}
