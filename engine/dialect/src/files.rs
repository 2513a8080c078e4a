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

#[derive(Clone, Debug)]
pub struct CreateExternalTable {
    pub table: TableName,
    pub when_taken: WhenTaken,
    /// Empty if they are to be inferred.
    pub columns: Vec<Column>,
    pub source: ExternalSource,
    pub options: Vec<WithOption>,
}

/// Its words are in upper case.
#[derive(Clone, Debug)]
pub enum ExternalSource {
    /// `STORED AS format LOCATION 'url'`, which may hold a password. The options' keys are in lower case.
    Files { format: String, location: SecretString },
    /// `ENGINE = name`
    Engine(String),
}
