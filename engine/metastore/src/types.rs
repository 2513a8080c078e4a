//! Composite types. A column takes a copy of its type, so nothing depends on one.

use skein_error::{Error, Result};

use crate::database::Select;
use crate::failure::dropped_meanwhile;
use crate::{Metastore, Object, ObjectKind, schemas, users};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CompositeType {
    pub schema: String,
    pub name: String,
    pub owner: String,
    /// SQL that names no other type.
    pub definition: String,
}

impl CompositeType {
    pub fn object(&self) -> Object {
        Object::new(ObjectKind::Type, &self.schema, &self.name)
    }
}

impl Metastore {
    pub fn create_type(&self, new: &CompositeType) -> Result<()> {
        let CompositeType { schema, name, owner, definition } = new;
        self.write(|db| {
            schemas::require(db, schema)?;
            users::require(db, owner)?;
            match db.execute(
                "INSERT OR IGNORE INTO types VALUES (?, ?, ?, ?)",
                [schema, name, owner, definition],
            )? {
                0 => Err(Error::already_exists(format!("type {name:?} already exists")).into()),
                _ => Ok(()),
            }
        })
    }

    /// Those of every schema, in order.
    pub fn types(&self) -> Result<Vec<CompositeType>> {
        self.read(|db| {
            db.all("SELECT schema, name, owner, definition FROM types ORDER BY 1, 2", [], |row| {
                let (schema, name, owner, definition) = row.try_into()?;
                Ok(CompositeType { schema, name, owner, definition })
            })
        })
    }

    pub fn drop_type(&self, CompositeType { schema, name, owner, .. }: &CompositeType) -> Result<()> {
        self.write(|db| {
            match db
                .execute("DELETE FROM types WHERE (schema, name, owner) = (?, ?, ?)", [schema, name, owner])?
            {
                0 => Err(dropped_meanwhile("type").into()),
                _ => Ok(()),
            }
        })
    }
}
