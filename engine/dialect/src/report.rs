//! The statements that tell of the server's objects: `SHOW`, `DESCRIBE` and `TEST`.

use crate::{Name, QualifiedName, TableName};

/// A `keyword` is the word for a kind of catalog, in upper case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Report {
    Databases,
    Schemas,
    AllTables,
    /// `SHOW TABLES [FROM name]`, where the name is of a schema, a catalog or both.
    Tables {
        from: Vec<Name>,
    },
    Catalogs {
        keyword: Option<String>,
    },
    /// `SHOW KAFKA TABLES [catalog]` and the like.
    SourceTables {
        keyword: String,
        catalog: Option<QualifiedName>,
    },
    Storages,
    Secrets,
    Users,
    Tokens,
    Grants,
    History(TableName),
    CreateTable(TableName),
    CreateView(TableName),
    CreateStorage(QualifiedName),
    CreateCatalog(QualifiedName),
    DescribeDatabase,
    DescribeTable(TableName),
    DescribeStorage(QualifiedName),
    DescribeCatalog {
        keyword: Option<String>,
        name: QualifiedName,
    },
    TestStorage(QualifiedName),
    TestCatalog {
        keyword: Option<String>,
        name: QualifiedName,
    },
}
