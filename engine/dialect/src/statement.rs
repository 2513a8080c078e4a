//! The statements that Skein runs. Each holds everything that was written: no clause is dropped.

use secrecy::SecretString;
use sqlparser::ast;

use crate::{
    CopyFrom, CopyTo, CreateExternalTable, CreateSecret, Grant, Name, QualifiedName, QueryText, Report,
    TableName, Target, UserAttributes,
};

/// A parsed statement. Printing one with `Debug` shows no option value.
#[derive(Clone, Debug)]
pub enum Statement {
    Query(Box<ast::Query>),
    Explain {
        analyze: bool,
        query: Box<ast::Query>,
    },
    /// `columns` is empty if the statement lists none.
    Insert {
        table: TableName,
        columns: Vec<Name>,
        source: Box<ast::Query>,
    },
    Update(Edit),
    Delete(Edit),
    Truncate {
        table: TableName,
    },
    CopyFrom(CopyFrom),
    CopyTo(CopyTo),
    CreateTable(CreateTable),
    CreateExternalTable(CreateExternalTable),
    AlterTable {
        table: TableName,
        if_exists: bool,
        change: TableChange,
    },
    DropTable {
        table: TableName,
        if_exists: bool,
        purge: bool,
    },
    CreateView(CreateView),
    DropView {
        view: TableName,
        if_exists: bool,
    },
    /// `definition` is a `STRUCT`.
    CreateType {
        name: QualifiedName,
        if_not_exists: bool,
        definition: ast::DataType,
    },
    DropType {
        name: QualifiedName,
        if_exists: bool,
    },
    /// Also `CREATE DATABASE`.
    CreateSchema {
        name: Name,
        if_not_exists: bool,
    },
    /// `DROP DATABASE` cascades.
    DropSchema {
        name: Name,
        if_exists: bool,
        cascade: bool,
    },
    CreateStorage(CreateStorage),
    AlterStorage(AlterStorage),
    DropStorage {
        name: QualifiedName,
        if_exists: bool,
    },
    CreateCatalog(CreateCatalog),
    AlterCatalog(AlterCatalog),
    /// `keyword` is as in [`CreateCatalog::keyword`].
    DropCatalog {
        keyword: String,
        name: QualifiedName,
        if_exists: bool,
    },
    AlterOwner {
        object: Target,
        if_exists: bool,
        owner: Name,
    },
    Refresh {
        table: TableName,
    },
    Archive {
        table: TableName,
        skips_missing: bool,
    },
    CreateNamespace {
        namespace: NamespaceName,
        if_not_exists: bool,
        options: Vec<WithOption>,
    },
    DropNamespace {
        namespace: NamespaceName,
        if_exists: bool,
    },
    /// With no password, a group.
    CreateUser {
        name: Name,
        when_taken: WhenTaken,
        attributes: UserAttributes,
    },
    /// `name` is `None` for `CURRENT_USER`.
    AlterUser {
        name: Option<Name>,
        attributes: UserAttributes,
    },
    DropUser {
        name: Name,
        if_exists: bool,
    },
    Grant(Grant),
    Revoke(Grant),
    GrantRole {
        roles: Vec<Name>,
        members: Vec<Name>,
    },
    RevokeRole {
        roles: Vec<Name>,
        members: Vec<Name>,
    },
    /// `valid_until` is the text of a timestamp.
    CreateToken {
        name: Name,
        user: Name,
        valid_until: Option<String>,
    },
    DropToken {
        name: Name,
        if_exists: bool,
    },
    CreateSecret(CreateSecret),
    DropSecret {
        name: Name,
        if_exists: bool,
    },
    Attach {
        catalog: QualifiedName,
        alias: Name,
    },
    Detach {
        alias: Name,
    },
    /// By its `qid` in `system.queries`.
    Kill {
        id: u64,
    },
    Report(Report),
    /// `USE [catalog.]schema`, or `USE catalog`. Never empty.
    Use(Vec<Name>),
    /// Forgets a statement that the client's protocol prepared by name, or all of them.
    Deallocate {
        name: Option<Name>,
    },
    Begin,
    Commit,
    Rollback,
    /// `name` is in lower case, and `TIME ZONE` is `timezone`. `value` is `None` for `DEFAULT`; the
    /// items of a list are joined by `", "`.
    Set {
        name: String,
        value: Option<String>,
    },
    /// `name` is as in [`Statement::Set`].
    Show {
        name: String,
    },
}

/// An `UPDATE` or a `DELETE`, as the query that finds its rows.
#[derive(Clone, Debug)]
pub struct Edit {
    pub table: TableName,
    /// Those that are assigned. None for a `DELETE`.
    pub columns: Vec<Name>,
    /// `SELECT` the value of each of `columns` `FROM` the table, then any others, `WHERE` ...
    pub query: Box<ast::Query>,
}

#[derive(Clone, Debug)]
pub enum TableChange {
    Options(OptionChange),
    Rename(Name),
    /// Never empty.
    Columns(Vec<ColumnChange>),
}

#[derive(Clone, Debug)]
pub enum ColumnChange {
    Add { column: Column, if_not_exists: bool },
    Drop { name: Name, if_exists: bool },
    Rename { name: Name, new_name: Name },
}

/// What a `CREATE` does if the name is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhenTaken {
    Fail,
    /// `IF NOT EXISTS`
    Skip,
    /// `OR ALTER` or `OR REPLACE`: the object takes this definition, and keeps its owner and its grants.
    Redefine,
}

#[derive(Clone, Debug)]
pub struct CreateView {
    pub view: TableName,
    pub when_taken: WhenTaken,
    /// New names for the first columns of the query.
    pub columns: Vec<Name>,
    pub query: Box<ast::Query>,
    pub text: QueryText,
}

#[derive(Clone, Debug)]
pub struct AlterStorage {
    pub name: QualifiedName,
    pub if_exists: bool,
    pub storage_type: Option<StorageType>,
    pub change: OptionChange,
}

#[derive(Clone, Debug)]
pub struct AlterCatalog {
    /// As [`CreateCatalog::keyword`].
    pub keyword: String,
    pub name: QualifiedName,
    pub if_exists: bool,
    pub storage: Option<QualifiedName>,
    pub link: Option<Link>,
    pub change: OptionChange,
}

/// What follows `USING CATALOG`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Link {
    To(QualifiedName),
    Null,
}

/// The `WITH` clause of an `ALTER`.
#[derive(Clone, Debug, Default)]
pub struct OptionChange {
    pub set: Vec<WithOption>,
    /// The keys that were given `NULL`.
    pub unset: Vec<String>,
}

/// `CREATE TABLE`, for a native table or one in a catalog. Which clauses suit which kind of table
/// is for the engine to say.
#[derive(Clone, Debug)]
pub struct CreateTable {
    pub table: TableName,
    pub temporary: bool,
    pub when_taken: WhenTaken,
    /// Empty if there is no column list, and always when there is a `query`. No name is repeated.
    pub columns: Vec<Column>,
    pub partition_by: Vec<PartitionTerm>,
    pub options: Vec<WithOption>,
    pub query: Option<Box<ast::Query>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub name: Name,
    pub data_type: ast::DataType,
    pub nullable: bool,
    /// The text of an expression, for [`parse_expression`](crate::parse_expression).
    pub default: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PartitionTerm {
    /// A column, then the fields to follow within it.
    pub source: Vec<Name>,
    pub transform: Transform,
}

/// A bucket count or a width is from 1 to `i32::MAX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transform {
    Identity,
    Bucket(u32),
    Truncate(u32),
    Year,
    Month,
    Day,
    Hour,
}

#[derive(Clone, Debug)]
pub struct CreateStorage {
    pub name: QualifiedName,
    pub when_taken: WhenTaken,
    pub storage_type: StorageType,
    pub options: Vec<WithOption>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StorageType {
    S3,
    Gcs,
    Abs,
    Local,
}

impl StorageType {
    pub const ALL: [Self; 4] = [Self::S3, Self::Gcs, Self::Abs, Self::Local];

    /// The word after `TYPE =`, in upper case.
    pub fn keyword(self) -> &'static str {
        match self {
            Self::S3 => "S3",
            Self::Gcs => "GCS",
            Self::Abs => "ABS",
            Self::Local => "LOCAL",
        }
    }
}

#[derive(Clone, Debug)]
pub struct CreateCatalog {
    /// The word before `CATALOG`, in upper case. The dialect knows no connector, so any word passes.
    pub keyword: String,
    pub name: QualifiedName,
    pub when_taken: WhenTaken,
    pub storage: Option<QualifiedName>,
    pub link: Option<Link>,
    pub options: Vec<WithOption>,
}

/// `[schema.]catalog=>level[.level...]`
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamespaceName {
    pub catalog: QualifiedName,
    /// Never empty.
    pub levels: Vec<Name>,
}

/// One `key = value` of a `WITH` clause. No two keys of a clause are equal, ignoring case.
#[derive(Clone, Debug)]
pub struct WithOption {
    /// In lower case unless it was quoted, since the properties of a remote table keep their case.
    pub key: String,
    /// Only a connector knows which options are credentials, so every value is treated as one.
    pub value: SecretString,
}
