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

mod cursor;
mod dialect;
mod errors;
mod grammar;
mod lexer;
pub mod limits;
mod name;
mod rewrite;
mod script;
mod statement;

use std::thread;

use skein_error::{Error, Result};
pub use sqlparser::ast;

use crate::cursor::Cursor;
use crate::dialect::SkeinDialect;
pub use crate::name::{Name, QualifiedName, TableName};
pub use crate::script::{Piece, split};
pub use crate::statement::{
    Column, CreateCatalog, CreateStorage, CreateTable, NamespaceName, PartitionTerm, Statement, StorageType,
    Transform, WithOption,
};

/// In a debug build sqlparser takes up to 130 KiB of stack for each level of nesting, which is more
/// than it keeps in reserve. So it gets a thread with room for all that the limits allow.
const PARSER_STACK_BYTES: usize = 32 << 20;

/// Parses a script: statements between semicolons, of which the empty ones are skipped.
///
/// Each `?` becomes `$1`, `$2`, ..., counted afresh in each statement. Read the names of a query's
/// tables with [`TableName::of`].
pub fn parse(sql: &str) -> Result<Vec<Statement>> {
    thread::scope(|scope| {
        thread::Builder::new()
            .name("skein-parser".to_owned())
            .stack_size(PARSER_STACK_BYTES)
            .spawn_scoped(scope, || parse_script(sql))
            .map_err(|error| Error::limit_exceeded(error.to_string()).context("could not start the parser"))?
            .join()
            .unwrap_or_else(|_| Err(Error::internal("the parser failed on this statement")))
    })
}

fn parse_script(sql: &str) -> Result<Vec<Statement>> {
    let parse_statement = |tokens: Vec<_>| {
        limits::check_tokens(&tokens)?;
        let dialect = SkeinDialect::for_statement_of(tokens.len());
        grammar::statement(&mut Cursor::new(&dialect, rewrite::rewrite(tokens)?))
    };
    lexer::statements(sql)?.into_iter().map(parse_statement).collect()
}
