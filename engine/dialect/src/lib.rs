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
mod grammar;
mod kind;
mod lexer;
pub mod limits;
mod name;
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
pub use crate::name::{Name, QualifiedName, TableName};
pub use crate::report::Report;
pub use crate::script::{Piece, QueryText, split};
pub use crate::statement::{
    AlterCatalog, AlterStorage, Column, CreateCatalog, CreateStorage, CreateTable, CreateView, NamespaceName,
    OptionChange, PartitionTerm, Statement, StorageType, Transform, WhenTaken, WithOption,
};

/// In a debug build sqlparser takes up to 130 KiB of stack for each level of nesting, which is more
/// than it keeps in reserve. So it gets a thread with room for all that the limits allow.
const PARSER_STACK_BYTES: usize = 32 << 20;

/// Parses a script: statements between semicolons, of which the empty ones are skipped.
///
/// Each `?` becomes `$1`, `$2`, ..., counted afresh in each statement. Read the names of a query's
/// tables with [`TableName::of`].
pub fn parse(sql: &str) -> Result<Vec<Statement>> {
    parse_with(sql, &|_| {
        Err(Error::invalid("env() and file() work only in a file given to --init")
            .with_detail("They would read from the server's machine."))
    })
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
    thread::scope(|scope| {
        thread::Builder::new()
            .name("skein-parser".to_owned())
            .stack_size(PARSER_STACK_BYTES)
            .spawn_scoped(scope, || parse_script(sql.strip_prefix('\u{feff}').unwrap_or(sql), fetch))
            .map_err(|error| Error::limit_exceeded(error.to_string()).context("could not start the parser"))?
            .join()
            .unwrap_or_else(|_| Err(Error::internal("the parser failed on this statement")))
    })
}

fn parse_script(sql: &str, fetch: Fetch<'_>) -> Result<Vec<Statement>> {
    let parse_statement = |tokens: Vec<_>| {
        limits::check_tokens(&tokens)?;
        let dialect = SkeinDialect::for_statement_of(tokens.len());
        grammar::statement(&mut Cursor::new(&dialect, rewrite::rewrite(tokens)?, sql, fetch))
    };
    lexer::statements(sql)?.into_iter().map(parse_statement).collect()
}
