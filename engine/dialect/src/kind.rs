//! The name of each kind of statement, for logs that must not hold its text.
//!
//! The tests of access control read the names from this file, and fail for one that they do not try.

use crate::{Report, Statement};

impl Statement {
    #[deny(clippy::wildcard_enum_match_arm)]
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Query(_) => "SELECT",
            Self::Explain { .. } => "EXPLAIN",
            Self::Insert { .. } => "INSERT",
            Self::Update(_) => "UPDATE",
            Self::Delete(_) => "DELETE",
            Self::Truncate { .. } => "TRUNCATE",
            Self::CopyFrom(_) => "COPY FROM",
            Self::CopyTo(_) => "COPY TO",
            Self::CreateTable(_) => "CREATE TABLE",
            Self::CreateExternalTable(_) => "CREATE EXTERNAL TABLE",
            Self::CreateType { .. } => "CREATE TYPE",
            Self::DropType { .. } => "DROP TYPE",
            Self::AlterTable { .. } => "ALTER TABLE",
            Self::DropTable { .. } => "DROP TABLE",
            Self::CreateView(_) => "CREATE VIEW",
            Self::DropView { .. } => "DROP VIEW",
            Self::CreateSchema { .. } => "CREATE SCHEMA",
            Self::DropSchema { .. } => "DROP SCHEMA",
            Self::CreateStorage(_) => "CREATE STORAGE",
            Self::AlterStorage(_) => "ALTER STORAGE",
            Self::DropStorage { .. } => "DROP STORAGE",
            Self::CreateCatalog(_) => "CREATE CATALOG",
            Self::AlterCatalog(_) => "ALTER CATALOG",
            Self::DropCatalog { .. } => "DROP CATALOG",
            Self::AlterOwner { .. } => "ALTER OWNER",
            Self::Refresh { .. } => "REFRESH",
            Self::Archive { .. } => "ARCHIVE",
            Self::CreateNamespace { .. } => "CREATE NAMESPACE",
            Self::DropNamespace { .. } => "DROP NAMESPACE",
            Self::CreateUser { .. } => "CREATE USER",
            Self::AlterUser { .. } => "ALTER USER",
            Self::DropUser { .. } => "DROP USER",
            Self::Grant(_) => "GRANT",
            Self::Revoke(_) => "REVOKE",
            Self::GrantRole { .. } => "GRANT ROLE",
            Self::RevokeRole { .. } => "REVOKE ROLE",
            Self::CreateToken { .. } => "CREATE TOKEN",
            Self::DropToken { .. } => "DROP TOKEN",
            Self::CreateSecret(_) => "CREATE SECRET",
            Self::DropSecret { .. } => "DROP SECRET",
            Self::Attach { .. } => "ATTACH",
            Self::Detach { .. } => "DETACH",
            Self::Kill { .. } => "KILL QUERY",
            Self::Use(_) => "USE",
            Self::Deallocate { .. } => "DEALLOCATE",
            Self::Begin => "BEGIN",
            Self::Commit => "COMMIT",
            Self::Rollback => "ROLLBACK",
            Self::Set { .. } => "SET",
            Self::Show { .. } => "SHOW",
            Self::Report(report) => report.kind(),
        }
    }
}

impl Report {
    #[deny(clippy::wildcard_enum_match_arm)]
    fn kind(&self) -> &'static str {
        match self {
            Self::Databases => "SHOW DATABASES",
            Self::Schemas => "SHOW SCHEMAS",
            Self::AllTables => "SHOW ALL TABLES",
            Self::Tables { .. } => "SHOW TABLES",
            Self::Catalogs { .. } => "SHOW CATALOGS",
            Self::SourceTables { .. } => "SHOW SOURCE TABLES",
            Self::Storages => "SHOW STORAGES",
            Self::Secrets => "SHOW SECRETS",
            Self::Users => "SHOW USERS",
            Self::Tokens => "SHOW TOKENS",
            Self::Grants => "SHOW GRANTS",
            Self::History(_) => "SHOW HISTORY",
            Self::CreateTable(_) => "SHOW CREATE TABLE",
            Self::CreateView(_) => "SHOW CREATE VIEW",
            Self::CreateStorage(_) => "SHOW CREATE STORAGE",
            Self::CreateCatalog(_) => "SHOW CREATE CATALOG",
            Self::DescribeDatabase => "DESCRIBE DATABASE",
            Self::DescribeTable(_) => "DESCRIBE TABLE",
            Self::DescribeStorage(_) => "DESCRIBE STORAGE",
            Self::DescribeCatalog { .. } => "DESCRIBE CATALOG",
            Self::TestStorage(_) => "TEST STORAGE",
            Self::TestCatalog { .. } => "TEST CATALOG",
        }
    }
}
