//! `CREATE TABLE`, `ALTER TABLE`, `DROP TABLE`, `REFRESH` and `ARCHIVE`.

use skein_error::{Error, Result};
use sqlparser::tokenizer::Token;

use super::columns::{column, column_definitions};
use super::external::engine;
use super::options::{option_change, with_options};
use super::query::query;
use super::{drop_behaviour, if_exists, if_not_exists, new_owner, when_taken};
use crate::cursor::Cursor;
use crate::{
    ColumnChange, CreateTable, PartitionTerm, Statement, TableChange, Target, Transform, WhenTaken, errors,
};

#[rustfmt::skip]
const TABLE_CLAUSES: &[&str] = &[
    "CLUSTER BY", "COMMENT", "INHERITS", "LIKE", "LOCATION", "ON COMMIT", "PARTITION BY HASH",
    "PARTITION BY LIST", "PARTITION BY RANGE", "PARTITION OF", "PARTITIONED BY", "STORED AS", "TABLESPACE",
    "USING", "WITH DATA", "WITH NO DATA",
];

pub(super) fn create(cursor: &mut Cursor<'_>, so_far: WhenTaken) -> Result<Statement> {
    definition(cursor, so_far, false)
}

pub(super) fn create_temporary(cursor: &mut Cursor<'_>) -> Result<Statement> {
    definition(cursor, WhenTaken::Fail, true)
}

fn definition(cursor: &mut Cursor<'_>, so_far: WhenTaken, temporary: bool) -> Result<Statement> {
    let refuse_clauses = |cursor: &Cursor<'_>| cursor.refuse("CREATE TABLE ... ", TABLE_CLAUSES);
    let when_taken = when_taken(cursor, so_far)?;
    let table = cursor.table_name("a table name")?;
    let columns = column_definitions(cursor)?;
    // As in MySQL's dumps. Only an external table has a choice.
    engine(cursor)?;
    refuse_clauses(cursor)?;
    let partition_by = if cursor.eat("PARTITION BY") { cursor.list(partition_term)? } else { Vec::new() };
    let options = with_options(cursor)?;
    let query = cursor.eat("AS").then(|| query(cursor)).transpose()?;
    refuse_clauses(cursor)?;
    if query.is_some() && !columns.is_empty() {
        return Err(errors::unsupported("CREATE TABLE with both a column list and AS")
            .with_hint("Name and cast the columns in the query."));
    }
    Ok(Statement::CreateTable(CreateTable {
        table,
        temporary,
        when_taken,
        columns,
        partition_by,
        options,
        query,
    }))
}

fn partition_term(cursor: &mut Cursor<'_>) -> Result<PartitionTerm> {
    const OF_TIME: [(&str, Transform); 4] = [
        ("year", Transform::Year),
        ("month", Transform::Month),
        ("day", Transform::Day),
        ("hour", Transform::Hour),
    ];
    if *cursor.peek(1) != Token::LParen {
        return Ok(PartitionTerm {
            source: cursor.dotted_name("a column name")?,
            transform: Transform::Identity,
        });
    }
    let transform = if cursor.eat("bucket") {
        Transform::Bucket(leading_number(cursor, "number of buckets")?)
    } else if cursor.eat("truncate") {
        Transform::Truncate(leading_number(cursor, "width to truncate to")?)
    } else if let Some((_, transform)) = OF_TIME.into_iter().find(|(word, _)| cursor.eat(word)) {
        cursor.expect_symbol(&Token::LParen)?;
        transform
    } else {
        return Err(cursor.expected("bucket, truncate, year, month, day or hour"));
    };
    let source = cursor.dotted_name("a column name")?;
    cursor.expect_symbol(&Token::RParen)?;
    Ok(PartitionTerm { source, transform })
}

/// `(n,`
fn leading_number(cursor: &mut Cursor<'_>, what: &str) -> Result<u32> {
    cursor.expect_symbol(&Token::LParen)?;
    let negative = cursor.eat_symbol(&Token::Minus);
    let Token::Number(digits, _) = cursor.peek(0) else {
        return Err(cursor.expected(&format!("the {what}")));
    };
    let Some(number) = digits.parse::<i32>().ok().filter(|&number| number > 0 && !negative) else {
        return Err(Error::invalid(format!("the {what} must be a whole number from 1 to {}", i32::MAX)));
    };
    cursor.advance();
    cursor.expect_symbol(&Token::Comma)?;
    Ok(number.unsigned_abs())
}

pub(super) fn alter(cursor: &mut Cursor<'_>) -> Result<Statement> {
    let (if_exists, table) = (if_exists(cursor)?, cursor.table_name("a table name")?);
    if cursor.at("OWNER") {
        return new_owner(cursor, Target::Table(table), if_exists);
    }
    let change = if cursor.at("WITH") {
        TableChange::Options(option_change(cursor)?)
    } else if cursor.eat("RENAME TO") {
        TableChange::Rename(cursor.name("a table name")?)
    } else {
        TableChange::Columns(cursor.series(column_change)?)
    };
    Ok(Statement::AlterTable { table, if_exists, change })
}

fn column_change(cursor: &mut Cursor<'_>) -> Result<ColumnChange> {
    cursor.refuse("ALTER TABLE ... ", &["ALTER", "CHANGE", "DROP CONSTRAINT", "MODIFY", "SET"])?;
    if cursor.eat("ADD") {
        cursor.eat("COLUMN");
        let (if_not_exists, column) = (if_not_exists(cursor)?, column(cursor)?);
        cursor.refuse("ADD COLUMN with ", &["AFTER", "FIRST"])?;
        Ok(ColumnChange::Add { column, if_not_exists })
    } else if cursor.eat("DROP") {
        cursor.eat("COLUMN");
        let (if_exists, name) = (if_exists(cursor)?, cursor.name("a column name")?);
        cursor.refuse("DROP with ", &["CASCADE"])?;
        cursor.eat("RESTRICT");
        Ok(ColumnChange::Drop { name, if_exists })
    } else if cursor.eat("RENAME") {
        cursor.eat("COLUMN");
        let name = cursor.name("a column name")?;
        cursor.expect("TO")?;
        Ok(ColumnChange::Rename { name, new_name: cursor.name("a column name")? })
    } else {
        Err(cursor.expected("ADD, DROP, RENAME, WITH or OWNER TO"))
    }
}

pub(super) fn drop(cursor: &mut Cursor<'_>) -> Result<Statement> {
    let if_exists = if_exists(cursor)?;
    let table = cursor.table_name("a table name")?;
    drop_behaviour(cursor)?;
    Ok(Statement::DropTable { table, if_exists, purge: cursor.eat("PURGE") })
}

pub(super) fn refresh(cursor: &mut Cursor<'_>) -> Result<Statement> {
    cursor.refuse("REFRESH ", &["MATERIALIZED VIEW"])?;
    Ok(Statement::Refresh { table: cursor.table_name("a table name")? })
}

pub(super) fn archive(cursor: &mut Cursor<'_>) -> Result<Statement> {
    let (table, skips_missing) = (cursor.table_name("a table name")?, cursor.eat("SKIP"));
    if skips_missing {
        cursor.expect("MISSING")?;
    }
    Ok(Statement::Archive { table, skips_missing })
}
