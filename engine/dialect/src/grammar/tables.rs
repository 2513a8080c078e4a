//! `CREATE TABLE`, `ALTER TABLE`, `DROP TABLE`, `INSERT` and `REFRESH`.

use std::collections::HashSet;

use skein_error::{Error, Result};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::options::{option_change, with_options};
use super::query::query;
use super::{drop_behaviour, if_exists, new_owner, when_taken};
use crate::cursor::Cursor;
use crate::dialect::is_reserved;
use crate::lexer::keyword;
use crate::{
    Column, CreateTable, Name, PartitionTerm, Statement, Target, Transform, WhenTaken, errors, limits,
};

const TABLE_CONSTRAINTS: &[&str] = &["CHECK", "CONSTRAINT", "FOREIGN KEY", "LIKE", "PRIMARY KEY", "UNIQUE"];

#[rustfmt::skip]
const COLUMN_CLAUSES: &[&str] = &[
    "AUTO_INCREMENT", "AUTOINCREMENT", "CHECK", "COLLATE", "COMMENT", "CONSTRAINT", "DEFAULT", "GENERATED",
    "PRIMARY KEY", "REFERENCES", "UNIQUE",
];

#[rustfmt::skip]
const TABLE_CLAUSES: &[&str] = &[
    "CLUSTER BY", "COMMENT", "ENGINE", "INHERITS", "LIKE", "LOCATION", "ON COMMIT", "PARTITION BY HASH",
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
    let columns = if *cursor.peek(0) == Token::LParen { cursor.list(column)? } else { Vec::new() };
    refuse_repeats(columns.iter().map(|column| &column.name))?;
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

fn column(cursor: &mut Cursor<'_>) -> Result<Column> {
    cursor.refuse("CREATE TABLE with ", TABLE_CONSTRAINTS)?;
    let name = cursor.name("a column name")?;
    // sqlparser takes any word for the name of a type.
    if is_reserved(cursor.peek(0)) || matches!(keyword(cursor.peek(0)), Keyword::NOT | Keyword::NULL) {
        return Err(cursor.expected("a data type"));
    }
    let data_type = cursor.delegate(Parser::parse_data_type)?;
    limits::check_depth(&data_type)?;
    let nullable = cursor.eat("NULL") || !cursor.eat("NOT NULL");
    cursor.refuse("a column with ", COLUMN_CLAUSES)?;
    Ok(Column { name, data_type, nullable })
}

fn refuse_repeats<'a>(mut columns: impl Iterator<Item = &'a Name>) -> Result<()> {
    let mut seen = HashSet::new();
    match columns.find(|name| !seen.insert(&name.text)) {
        Some(name) => Err(Error::invalid(format!("column {:?} is given more than once", name.text))),
        None => Ok(()),
    }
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
    cursor.refuse("ALTER TABLE ... ", &["ADD", "ALTER", "DROP", "RENAME", "SET"])?;
    if cursor.at("WITH") {
        return Ok(Statement::AlterTable { table, if_exists, change: option_change(cursor)? });
    }
    if !cursor.at("OWNER") {
        return Err(cursor.expected("WITH or OWNER TO"));
    }
    new_owner(cursor, Target::Table(table), if_exists)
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

pub(super) fn insert(cursor: &mut Cursor<'_>) -> Result<Statement> {
    cursor.refuse("INSERT ", &["IGNORE", "OR IGNORE", "OR REPLACE", "OVERWRITE"])?;
    cursor.expect("INTO")?;
    let table = cursor.table_name("a table name")?;
    let columns =
        if at_column_list(cursor) { cursor.list(|cursor| cursor.name("a column name"))? } else { Vec::new() };
    refuse_repeats(columns.iter())?;
    cursor.refuse("INSERT with ", &["AS", "BY NAME", "DEFAULT VALUES", "OVERRIDING", "PARTITION"])?;
    let source = query(cursor)?;
    cursor.refuse("INSERT with ", &["ON CONFLICT", "ON DUPLICATE KEY", "RETURNING"])?;
    Ok(Statement::Insert { table, columns, source })
}

/// As against a query in parentheses.
fn at_column_list(cursor: &Cursor<'_>) -> bool {
    let starts_query = match keyword(cursor.peek(1)) {
        Keyword::SELECT | Keyword::WITH => true,
        Keyword::VALUES => *cursor.peek(2) == Token::LParen,
        _ => *cursor.peek(1) == Token::LParen,
    };
    *cursor.peek(0) == Token::LParen && !starts_query
}
