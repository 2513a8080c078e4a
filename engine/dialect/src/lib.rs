//! Skein's SQL: text in, [`Statement`]s out, with no I/O.
//!
//! ```text
//! text --lexer--> tokens of each statement --limits--> --rewrite--> --grammar--> Statement
//! ```
//!
//! Queries and data types are parsed by `sqlparser`, and all other statements here, so that no
//! clause can be accepted and then ignored. No error quotes a string or any part of an option's
//! value: either may be a credential.
//!
//! ```
//! use skein_dialect::{Statement, parse};
//!
//! let statements = parse("REFRESH bus=>Orders; SELECT (redpanda).offset FROM bus=>orders")?;
//! assert!(matches!(&statements[0], Statement::Refresh { table } if table.to_string() == "bus=>orders"));
//! # Ok::<(), skein_error::Error>(())
//! ```

mod access;
mod cursor;
mod dialect;
mod errors;
mod files;
mod grammar;
mod kind;
mod lexer;
pub mod limits;
mod name;
mod pg_catalog;
mod report;
mod rewrite;
mod script;
mod statement;

use std::thread;

use secrecy::SecretString;
use skein_error::{Error, Result};
pub use sqlparser::ast;
pub use sqlparser::tokenizer::Span;

pub use crate::access::{CreateSecret, Grant, Privilege, SourceKind, Target, UserAttributes};
use crate::cursor::Cursor;
use crate::dialect::SkeinDialect;
pub use crate::files::{CopyFrom, CopyOptions, CopyTo, CreateExternalTable, ExternalSource};
pub use crate::name::{Name, QualifiedName, TableName};
pub use crate::pg_catalog::PG_CATALOG;
pub use crate::report::Report;
pub use crate::script::{Piece, QueryText, split};
pub use crate::statement::{
    AlterCatalog, AlterStorage, Column, ColumnChange, CreateCatalog, CreateStorage, CreateTable, CreateView,
    Edit, Link, NamespaceName, OptionChange, PartitionTerm, Statement, StorageType, TableChange, Transform,
    WhenTaken, WithOption,
};

/// In a debug build sqlparser takes up to 130 KiB of stack for each level of nesting, which is more
/// than it keeps in reserve. So it gets a thread with room for all that the limits allow.
const PARSER_STACK_BYTES: usize = 32 << 20;

/// Parses a script: statements between semicolons, of which the empty ones are skipped.
///
/// Each `?` becomes `$1`, `$2`, ..., counted afresh in each statement. Read the names of a query's
/// tables with [`TableName::of`].
pub fn parse(sql: &str) -> Result<Vec<Statement>> {
    parse_with(sql, &refuse_outside)
}

/// Parses one expression, such as a column's default.
pub fn parse_expression(text: &str) -> Result<ast::Expr> {
    parse_one(text, grammar::expression)
}

/// Parses one data type.
pub fn parse_type(text: &str) -> Result<ast::DataType> {
    parse_one(text, grammar::data_type)
}

fn refuse_outside(_: Outside<'_>) -> Result<SecretString> {
    Err(Error::invalid("env() and file() work only in a file given to --init")
        .with_detail("They would read from the server's machine."))
}

/// A value that a script takes from outside its text.
#[derive(Clone, Copy, Debug)]
pub enum Outside<'a> {
    /// `env('NAME')`
    Variable(&'a str),
    /// `file('path')`
    File(&'a str),
}

pub type Fetch<'a> = &'a (dyn Fn(Outside<'_>) -> Result<SecretString> + Sync);

/// As [`parse`], for a script whose options and passwords may come from outside it.
pub fn parse_with(sql: &str, fetch: Fetch<'_>) -> Result<Vec<Statement>> {
    parse_each(sql, fetch, grammar::statement)
}

type Rule<T> = fn(&mut Cursor<'_>) -> Result<T>;

fn parse_one<T: Send>(text: &str, rule: Rule<T>) -> Result<T> {
    let parsed = <[T; 1]>::try_from(parse_each(text, &refuse_outside, rule)?);
    parsed.map(|[one]| one).map_err(|_| Error::syntax("the text is empty, or has a semicolon"))
}

/// Reads each stretch between semicolons, whole, by `rule`.
fn parse_each<T: Send>(sql: &str, fetch: Fetch<'_>, rule: Rule<T>) -> Result<Vec<T>> {
    let sql = sql.strip_prefix('\u{feff}').unwrap_or(sql);
    let parse_tokens = |tokens: Vec<_>| {
        limits::check_tokens(&tokens)?;
        let dialect = SkeinDialect::for_statement_of(tokens.len());
        Cursor::new(&dialect, rewrite::rewrite(tokens)?, sql, fetch).read_whole(rule)
    };
    thread::scope(|scope| {
        thread::Builder::new()
            .name("skein-parser".to_owned())
            .stack_size(PARSER_STACK_BYTES)
            .spawn_scoped(scope, || lexer::statements(sql)?.into_iter().map(parse_tokens).collect())
            .map_err(|error| Error::limit_exceeded(error.to_string()).context("could not start the parser"))?
            .join()
            .unwrap_or_else(|_| Err(Error::internal("the parser failed on this statement")))
    })
}
