//! The statements that read and write files.

use secrecy::SecretString;
use sqlparser::ast;

use crate::{Column, Name, StorageType, TableName, WhenTaken, WithOption};

#[derive(Clone, Debug)]
pub struct CopyFrom {
    pub table: TableName,
    /// Empty if the statement lists none.
    pub columns: Vec<Name>,
    /// `None` for `STDIN`.
    pub path: Option<String>,
    pub options: CopyOptions,
}

/// Also `SELECT ... INTO 'path'`.
#[derive(Clone, Debug)]
pub struct CopyTo {
    pub query: Box<ast::Query>,
    /// `None` for `STDOUT`.
    pub path: Option<String>,
    pub options: CopyOptions,
}

#[derive(Clone, Debug, Default)]
pub struct CopyOptions {
    /// Keys are in lower case, and one that was given no value is `true`.
    pub pairs: Vec<WithOption>,
    pub partition_by: Vec<Name>,
    /// `AWS_CRED` and its kin, as the options of a storage.
    pub credentials: Option<(StorageType, Vec<WithOption>)>,
}

/// `CREATE EXTERNAL TABLE ... STORED AS`
#[derive(Clone, Debug)]
pub struct CreateExternalTable {
    pub table: TableName,
    pub when_taken: WhenTaken,
    /// Empty if they are to be inferred.
    pub columns: Vec<Column>,
    /// The word after `STORED AS`, in upper case.
    pub format: String,
    /// A URL may hold a password.
    pub location: SecretString,
    /// Keys are in lower case.
    pub options: Vec<WithOption>,
}
