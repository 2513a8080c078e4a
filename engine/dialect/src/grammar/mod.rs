//! One function for each statement. Each starts after the words that chose it, and refuses by name
//! the clauses that users know from elsewhere.

mod columns;
mod copy;
mod external;
mod grants;
mod objects;
mod options;
mod query;
mod reports;
mod rows;
mod secrets;
mod settings;
mod sources;
mod tables;
mod transactions;
mod users;
mod views;

use skein_error::Result;
use sqlparser::tokenizer::Token;

pub(crate) use self::columns::data_type;
pub(crate) use self::query::expression;
use crate::cursor::Cursor;
use crate::{Statement, Target, WhenTaken, errors};

type Rule = fn(&mut Cursor<'_>) -> Result<Statement>;
/// Is told of any `OR ALTER` or `OR REPLACE` that came before the object's word.
type CreateRule = fn(&mut Cursor<'_>, WhenTaken) -> Result<Statement>;

const QUERY_WORDS: &[&str] = &["SELECT", "WITH", "VALUES"];

const STATEMENTS: &[(&str, Rule)] = &[
    ("ABORT", transactions::rollback),
    ("ALTER", alter),
    ("ARCHIVE", tables::archive),
    ("ATTACH", settings::attach),
    ("BEGIN", transactions::begin),
    ("COMMIT", transactions::commit),
    ("COPY", copy::copy),
    ("CREATE", create),
    ("DEALLOCATE", settings::deallocate),
    ("DELETE", rows::delete),
    ("DESC", reports::describe),
    ("DESCRIBE", reports::describe),
    ("DETACH", settings::detach),
    ("DROP", drop),
    ("END", transactions::commit),
    ("EXPLAIN", explain),
    ("GRANT", grants::grant),
    ("INSERT", rows::insert),
    ("KILL", settings::kill),
    ("REFRESH", tables::refresh),
    ("RESET", settings::reset),
    ("REVOKE", grants::revoke),
    ("ROLLBACK", transactions::rollback),
    ("SET", settings::set),
    ("SHOW", settings::show),
    ("START TRANSACTION", transactions::begin),
    ("TEST", reports::test),
    ("TRUNCATE", rows::truncate),
    ("UPDATE", rows::update),
    ("USE", settings::use_schema),
];

#[rustfmt::skip]
const UNSUPPORTED_STATEMENTS: &[&str] = &[
    "ANALYZE", "CALL", "CHECKPOINT", "CLOSE", "COMMENT", "DECLARE", "DISCARD", "DO",
    "EXECUTE", "FETCH", "LISTEN", "LOAD", "LOCK", "MERGE", "NOTIFY", "PRAGMA", "PREPARE", "REINDEX", "RELEASE",
    "REPLACE", "SAVEPOINT", "TABLE", "UNLISTEN", "VACUUM",
];

const OR_ALTER: &str = "OR ALTER";
const OR_REPLACE: &str = "OR REPLACE";

/// A kind of object, and its statements.
struct Kind {
    word: &'static str,
    create: CreateRule,
    /// The words after `CREATE` that redefine one.
    redefine: Option<&'static str>,
    alter: Option<Rule>,
    drop: Rule,
}

#[rustfmt::skip]
const KINDS: &[Kind] = &[
    Kind { word: "TABLE", create: tables::create, redefine: Some(OR_ALTER), alter: Some(tables::alter), drop: tables::drop },
    Kind { word: "EXTERNAL TABLE", create: external::create, redefine: None, alter: None, drop: tables::drop },
    Kind { word: "TYPE", create: objects::create_type, redefine: None, alter: None, drop: objects::drop_type },
    Kind { word: "DATABASE", create: objects::create_schema, redefine: None, alter: None, drop: objects::drop_database },
    Kind { word: "VIEW", create: views::create, redefine: Some(OR_REPLACE), alter: Some(views::alter), drop: views::drop },
    Kind { word: "SCHEMA", create: objects::create_schema, redefine: None, alter: Some(objects::alter_schema), drop: objects::drop_schema },
    Kind { word: "NAMESPACE", create: objects::create_namespace, redefine: None, alter: None, drop: objects::drop_namespace },
    Kind { word: "STORAGE", create: sources::create_storage, redefine: Some(OR_ALTER), alter: Some(sources::alter_storage), drop: sources::drop_storage },
    Kind { word: "USER", create: users::create_user, redefine: Some(OR_ALTER), alter: Some(users::alter), drop: users::drop },
    Kind { word: "ROLE", create: users::create_role, redefine: Some(OR_ALTER), alter: Some(users::alter), drop: users::drop },
    Kind { word: "TOKEN", create: users::create_token, redefine: None, alter: None, drop: users::drop_token },
    Kind { word: "PERSISTENT SECRET", create: secrets::create, redefine: Some(OR_REPLACE), alter: Some(secrets::alter), drop: secrets::drop },
    Kind { word: "SECRET", create: secrets::create_temporary, redefine: Some(OR_REPLACE), alter: Some(secrets::alter), drop: secrets::drop },
];

#[rustfmt::skip]
const UNSUPPORTED_OBJECTS: &[&str] = &[
    "AGGREGATE", "DEFAULT PRIVILEGES", "DOMAIN", "EXTENSION", "FOREIGN TABLE", "FUNCTION", "GLOBAL TEMPORARY",
    "INDEX", "MACRO", "MATERIALIZED VIEW", "POLICY", "PROCEDURE", "SEQUENCE", "SERVER", "TEMP VIEW",
    "TEMPORARY SECRET", "TEMPORARY VIEW", "TRIGGER", "UNIQUE INDEX", "UNLOGGED TABLE",
];

pub(crate) fn statement(cursor: &mut Cursor<'_>) -> Result<Statement> {
    if rows::at_write_with_ctes(cursor) {
        return rows::write_with_ctes(cursor);
    }
    if at_query(cursor) {
        return match copy::select_into(cursor)? {
            Some(export) => Ok(export),
            None => query::query(cursor).map(Statement::Query),
        };
    }
    if let Some((_, rule)) = STATEMENTS.iter().find(|(word, _)| cursor.eat(word)) {
        return rule(cursor);
    }
    cursor.refuse("", UNSUPPORTED_STATEMENTS)?;
    let supported = QUERY_WORDS.iter().chain(STATEMENTS.iter().map(|(word, _)| word));
    Err(cursor.expected_one_of("a statement", supported.chain(UNSUPPORTED_STATEMENTS).copied()))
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
    cursor.refuse(
        "EXPLAIN ",
        &["FORMAT", "VERBOSE", "COPY", "CREATE", "DELETE", "INSERT", "MERGE", "UPDATE"],
    )?;
    Ok(Statement::Explain { analyze, query: query::query(cursor)? })
}

fn create(cursor: &mut Cursor<'_>) -> Result<Statement> {
    if ["TEMP TABLE", "TEMPORARY TABLE", "LOCAL TEMPORARY TABLE"].iter().any(|words| cursor.eat(words)) {
        return tables::create_temporary(cursor);
    }
    let redefine = [OR_ALTER, OR_REPLACE].into_iter().find(|words| cursor.eat(words));
    let when_taken = |word: &str, allowed: Option<&str>| match (redefine, allowed) {
        (None, _) => Ok(WhenTaken::Fail),
        (Some(_), _) if redefine == allowed => Ok(WhenTaken::Redefine),
        (Some(OR_REPLACE), _) if word == "TABLE" => Err(errors::unsupported("CREATE OR REPLACE TABLE")
            .with_hint("Use DROP TABLE IF EXISTS, then CREATE TABLE.")),
        (Some(written), None) => Err(errors::unsupported(format_args!("CREATE {written} {word}"))),
        (Some(written), Some(allowed)) => Err(errors::unsupported(format_args!("CREATE {written} {word}"))
            .with_hint(format!("To redefine one in place, use CREATE {allowed}."))),
    };
    match object(cursor, "CREATE ")? {
        Object::Catalog { keyword } => {
            sources::create_catalog(cursor, keyword, when_taken("CATALOG", Some(OR_ALTER))?)
        }
        Object::Other(kind) => (kind.create)(cursor, when_taken(kind.word, kind.redefine)?),
    }
}

fn alter(cursor: &mut Cursor<'_>) -> Result<Statement> {
    match object(cursor, "ALTER ")? {
        Object::Catalog { keyword } => sources::alter_catalog(cursor, keyword),
        Object::Other(Kind { alter: Some(alter), .. }) => alter(cursor),
        Object::Other(kind) => Err(errors::unsupported(format_args!("ALTER {}", kind.word))),
    }
}

fn drop(cursor: &mut Cursor<'_>) -> Result<Statement> {
    match object(cursor, "DROP ")? {
        Object::Catalog { keyword } => sources::drop_catalog(cursor, keyword),
        Object::Other(kind) => (kind.drop)(cursor),
    }
}

enum Object {
    Catalog { keyword: String },
    Other(&'static Kind),
}

/// Catalogs come last, so that a table or a view may be called `catalog`.
fn object(cursor: &mut Cursor<'_>, verb: &str) -> Result<Object> {
    if let Some(kind) = KINDS.iter().find(|kind| cursor.eat(kind.word)) {
        return Ok(Object::Other(kind));
    }
    cursor.refuse(verb, UNSUPPORTED_OBJECTS)?;
    if let Some(keyword) = cursor.eat_catalog_kind() {
        return Ok(Object::Catalog { keyword });
    }
    let what = "a kind of object, such as TABLE";
    if cursor.at("CATALOG") {
        return Err(cursor.expected(what).with_hint(format!("Name the kind, as in {verb}KAFKA CATALOG.")));
    }
    Err(cursor.expected_one_of(what, KINDS.iter().map(|kind| kind.word)))
}

/// Adds any `IF NOT EXISTS` to what came before the object's word.
fn when_taken(cursor: &mut Cursor<'_>, so_far: WhenTaken) -> Result<WhenTaken> {
    let start = cursor.location();
    match (if_not_exists(cursor)?, so_far) {
        (false, _) => Ok(so_far),
        (true, WhenTaken::Redefine) => {
            Err(errors::syntax(start, "IF NOT EXISTS cannot follow OR ALTER or OR REPLACE"))
        }
        (true, _) => Ok(WhenTaken::Skip),
    }
}

/// `OWNER TO name`
fn new_owner(cursor: &mut Cursor<'_>, object: Target, if_exists: bool) -> Result<Statement> {
    cursor.expect("OWNER TO")?;
    Ok(Statement::AlterOwner { object, if_exists, owner: cursor.name("a user name")? })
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
