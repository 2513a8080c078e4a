//! One function for each statement. Each starts after the words that chose it, and refuses by name
//! the clauses that users know from elsewhere.

mod objects;
mod options;
mod query;
mod settings;
mod tables;
mod transactions;

use skein_error::Result;
use sqlparser::tokenizer::Token;

use crate::cursor::Cursor;
use crate::{Statement, errors};

type Rule = fn(&mut Cursor<'_>) -> Result<Statement>;

const QUERY_WORDS: &[&str] = &["SELECT", "WITH", "VALUES"];

const STATEMENTS: &[(&str, Rule)] = &[
    ("ABORT", transactions::rollback),
    ("BEGIN", transactions::begin),
    ("COMMIT", transactions::commit),
    ("CREATE", create),
    ("DROP", drop),
    ("END", transactions::commit),
    ("EXPLAIN", explain),
    ("INSERT", tables::insert),
    ("REFRESH", tables::refresh),
    ("RESET", settings::reset),
    ("ROLLBACK", transactions::rollback),
    ("SET", settings::set),
    ("SHOW", settings::show),
    ("START TRANSACTION", transactions::begin),
    ("USE", settings::use_schema),
];

#[rustfmt::skip]
const UNSUPPORTED_STATEMENTS: &[&str] = &[
    "ALTER", "ANALYZE", "ARCHIVE", "ATTACH", "CALL", "CHECKPOINT", "CLOSE", "COMMENT", "COPY", "DEALLOCATE",
    "DECLARE", "DELETE", "DESC", "DESCRIBE", "DETACH", "DISCARD", "DO", "EXECUTE", "FETCH", "GRANT", "LISTEN",
    "LOAD", "LOCK", "MERGE", "NOTIFY", "PRAGMA", "PREPARE", "REINDEX", "RELEASE", "REPLACE", "REVOKE",
    "SAVEPOINT", "TABLE", "TEST", "TRUNCATE", "UNLISTEN", "UPDATE", "VACUUM",
];

/// The word for each kind of object, with its `CREATE` and its `DROP`.
const OBJECTS: &[(&str, Rule, Rule)] = &[
    ("TABLE", tables::create, tables::drop),
    ("SCHEMA", objects::create_schema, objects::drop_schema),
    ("STORAGE", objects::create_storage, objects::drop_storage),
    ("NAMESPACE", objects::create_namespace, objects::drop_namespace),
    ("TOKEN", objects::create_token, objects::drop_token),
];

#[rustfmt::skip]
const UNSUPPORTED_OBJECTS: &[&str] = &[
    "AGGREGATE", "DATABASE", "DOMAIN", "EXTENSION", "EXTERNAL TABLE", "FOREIGN TABLE", "FUNCTION",
    "GLOBAL TEMPORARY", "INDEX", "MACRO", "MATERIALIZED VIEW", "OR ALTER", "OR REPLACE", "PERSISTENT SECRET",
    "POLICY", "PROCEDURE", "ROLE", "SECRET", "SEQUENCE", "SERVER", "TEMP VIEW", "TEMPORARY VIEW", "TRIGGER",
    "TYPE", "UNIQUE INDEX", "UNLOGGED TABLE", "USER", "VIEW",
];

/// Reads one whole statement.
pub(crate) fn statement(cursor: &mut Cursor<'_>) -> Result<Statement> {
    let statement = if at_query(cursor) {
        Statement::Query(query::query(cursor)?)
    } else if let Some((_, rule)) = STATEMENTS.iter().find(|(word, _)| cursor.eat(word)) {
        rule(cursor)?
    } else {
        cursor.refuse("", UNSUPPORTED_STATEMENTS)?;
        let supported = QUERY_WORDS.iter().chain(STATEMENTS.iter().map(|(word, _)| word));
        return Err(cursor.expected_one_of("a statement", supported.chain(UNSUPPORTED_STATEMENTS).copied()));
    };
    match cursor.peek(0) {
        Token::EOF => Ok(statement),
        _ => Err(cursor.expected("the end of the statement")),
    }
}

fn at_query(cursor: &Cursor<'_>) -> bool {
    *cursor.peek(0) == Token::LParen || QUERY_WORDS.iter().any(|word| cursor.at(word))
}

fn explain(cursor: &mut Cursor<'_>) -> Result<Statement> {
    const OPTIONS: &[&str] = &["ANALYZE", "BUFFERS", "COSTS", "FORMAT", "SUMMARY", "TIMING", "VERBOSE"];
    let is_option = |word: &str| OPTIONS.iter().any(|option| option.eq_ignore_ascii_case(word));
    if *cursor.peek(0) == Token::LParen && cursor.peek_word(1).is_some_and(is_option) {
        return Err(errors::unsupported("EXPLAIN with options in parentheses"));
    }
    let analyze = cursor.eat("ANALYZE");
    cursor.refuse("EXPLAIN ", &["FORMAT", "VERBOSE", "CREATE", "DELETE", "INSERT", "MERGE", "UPDATE"])?;
    Ok(Statement::Explain { analyze, query: query::query(cursor)? })
}

fn create(cursor: &mut Cursor<'_>) -> Result<Statement> {
    if ["TEMP TABLE", "TEMPORARY TABLE", "LOCAL TEMPORARY TABLE"].iter().any(|words| cursor.eat(words)) {
        return tables::create_temporary(cursor);
    }
    match object(cursor, "CREATE ")? {
        Object::Catalog { keyword } => objects::create_catalog(cursor, keyword),
        Object::Other { create, .. } => create(cursor),
    }
}

fn drop(cursor: &mut Cursor<'_>) -> Result<Statement> {
    match object(cursor, "DROP ")? {
        Object::Catalog { keyword } => objects::drop_catalog(cursor, keyword),
        Object::Other { drop, .. } => drop(cursor),
    }
}

enum Object {
    Catalog { keyword: String },
    Other { create: Rule, drop: Rule },
}

/// Catalogs come last, so that a table or a view may be called `catalog`.
fn object(cursor: &mut Cursor<'_>, verb: &str) -> Result<Object> {
    if let Some(&(_, create, drop)) = OBJECTS.iter().find(|(word, ..)| cursor.eat(word)) {
        return Ok(Object::Other { create, drop });
    }
    cursor.refuse(verb, UNSUPPORTED_OBJECTS)?;
    if let Some(keyword) = cursor.peek_word(0).map(str::to_ascii_uppercase)
        && cursor.eat(&format!("{keyword} CATALOG"))
    {
        return Ok(Object::Catalog { keyword });
    }
    let what = "TABLE, SCHEMA, STORAGE, NAMESPACE, TOKEN or a kind of CATALOG";
    if cursor.at("CATALOG") {
        return Err(cursor.expected(what).with_hint(format!("Name the kind, as in {verb}KAFKA CATALOG.")));
    }
    Err(cursor.expected_one_of(what, OBJECTS.iter().map(|(word, ..)| *word)))
}

fn if_not_exists(cursor: &mut Cursor<'_>) -> Result<bool> {
    if cursor.eat("IF") { cursor.expect("NOT EXISTS").map(|()| true) } else { Ok(false) }
}

fn if_exists(cursor: &mut Cursor<'_>) -> Result<bool> {
    if cursor.eat("IF") { cursor.expect("EXISTS").map(|()| true) } else { Ok(false) }
}

/// What may follow the name in any `DROP`. `RESTRICT` says what happens anyway.
fn drop_behaviour(cursor: &mut Cursor<'_>) -> Result<()> {
    if *cursor.peek(0) == Token::Comma {
        return Err(errors::unsupported("DROP of several objects at once"));
    }
    cursor.refuse("DROP with ", &["CASCADE"])?;
    cursor.eat("RESTRICT");
    Ok(())
}
