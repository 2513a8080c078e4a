//! Whatever can be owned and granted, by its name.

use std::fmt;

use rusqlite::{Connection, Row};
use skein_error::{Error, Result};

use crate::database::Select;
use crate::failure::{Outcome, damaged};
use crate::{Metastore, users};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ObjectKind {
    /// The whole server, and its one database. It has no name and no owner.
    Server,
    Schema,
    Secret,
    Storage,
    Catalog,
    /// A native table or a view.
    Table,
    Type,
}

impl ObjectKind {
    const ALL: [Self; 7] =
        [Self::Server, Self::Schema, Self::Secret, Self::Storage, Self::Catalog, Self::Table, Self::Type];

    pub fn word(self) -> &'static str {
        match self {
            Self::Server => "server",
            Self::Schema => "schema",
            Self::Secret => "secret",
            Self::Storage => "storage",
            Self::Catalog => "catalog",
            Self::Table => "table",
            Self::Type => "type",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Object {
    pub kind: ObjectKind,
    /// Empty for what lies in no schema.
    pub schema: String,
    pub name: String,
}

impl Object {
    pub const SERVER: Self = Self { kind: ObjectKind::Server, schema: String::new(), name: String::new() };

    pub fn new(kind: ObjectKind, schema: &str, name: &str) -> Self {
        Self { kind, schema: schema.to_owned(), name: name.to_owned() }
    }

    pub fn schema(name: &str) -> Self {
        Self::new(ObjectKind::Schema, "", name)
    }

    pub fn secret(name: &str) -> Self {
        Self::new(ObjectKind::Secret, "", name)
    }

    pub fn table(schema: &str, name: &str) -> Self {
        Self::new(ObjectKind::Table, schema, name)
    }

    pub(crate) fn read(row: &Row<'_>) -> Outcome<Self> {
        let word: String = row.get("kind")?;
        let kind =
            ObjectKind::ALL.into_iter().find(|kind| kind.word() == word).ok_or_else(|| damaged("a grant"))?;
        Ok(Self { kind, schema: row.get("schema")?, name: row.get("name")? })
    }

    pub(crate) fn key(&self) -> [&str; 3] {
        [self.kind.word(), &self.schema, &self.name]
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            ObjectKind::Server => f.write_str("the server"),
            ObjectKind::Table => write!(f, "table {:?}", format!("{}.{}", self.schema, self.name)),
            kind => write!(f, "{} {:?}", kind.word(), self.name),
        }
    }
}

impl Metastore {
    /// Of each object that has one.
    pub fn owners(&self) -> Result<Vec<(Object, String)>> {
        let read = |row: &Row<'_>| Ok((Object::read(row)?, row.get("owner")?));
        self.read(|db| db.all("SELECT * FROM objects WHERE owner IS NOT NULL", [], read))
    }

    pub fn set_owner(&self, object: &Object, owner: &str) -> Result<()> {
        let sql = match object.kind {
            ObjectKind::Server => return Err(Error::invalid("the server has no owner")),
            ObjectKind::Schema => "UPDATE schemas SET owner = ? WHERE '' = ? AND name = ?",
            ObjectKind::Secret => "UPDATE secrets SET owner = ? WHERE '' = ? AND name = ?",
            ObjectKind::Storage => {
                "UPDATE storages SET owner = ?, revision = revision + 1 WHERE schema = ? AND name = ?"
            }
            ObjectKind::Catalog => {
                "UPDATE catalogs SET owner = ?, revision = revision + 1 WHERE schema = ? AND name = ?"
            }
            ObjectKind::Table => "UPDATE native_tables SET owner = ? WHERE schema = ? AND name = ?",
            ObjectKind::Type => "UPDATE types SET owner = ? WHERE schema = ? AND name = ?",
        };
        self.write(|db| {
            require(db, object)?;
            users::require(db, owner)?;
            db.execute(sql, [owner, &object.schema, &object.name])?;
            db.execute(
                "UPDATE view_reads SET owner = ? WHERE kind = ? AND schema = ? AND name = ?",
                [owner, object.kind.word(), &object.schema, &object.name],
            )?;
            Ok(())
        })
    }
}

pub(crate) fn owned_by(db: &Connection, owner: &str) -> Outcome<Vec<Object>> {
    db.all("SELECT * FROM objects WHERE owner = ?", [owner], Object::read)
}

pub(crate) fn require(db: &Connection, object: &Object) -> Outcome<()> {
    let sql = "SELECT 1 FROM objects WHERE kind = ? AND schema = ? AND name = ?";
    if *object == Object::SERVER || db.exists(sql, object.key())? {
        return Ok(());
    }
    Err(Error::not_found(format!("{object} does not exist")).into())
}
