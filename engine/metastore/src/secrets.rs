//! Named credentials, and their versions.

use rusqlite::{Connection, Row};
use skein_error::{Error, Result};

use crate::database::Select;
use crate::failure::Outcome;
use crate::{Metastore, StoredOption, options, users};

#[derive(Clone, Debug)]
pub struct Secret {
    pub name: String,
    /// `None` once it is dropped.
    pub owner: Option<String>,
    /// The word after `TYPE`.
    pub kind: String,
    /// Of the active version. No number is used twice for one name.
    pub version: i64,
    /// In microseconds since the epoch, as is `updated`.
    pub created: i64,
    pub updated: i64,
    /// Those of the active version. None once it is dropped.
    pub values: Vec<StoredOption>,
}

const WITH_VALUES: &str = "SELECT s.*, v.options FROM secrets s
    LEFT JOIN secret_versions v ON v.secret = s.name AND v.version = s.version";

impl Metastore {
    /// Creates a secret or, with `replaces`, adds a version to one, which keeps its owner and its
    /// grants. Returns the version.
    pub fn put_secret(
        &self,
        name: &str,
        owner: &str,
        kind: &str,
        values: &[StoredOption],
        replaces: bool,
        now: i64,
    ) -> Result<i64> {
        self.write(|db| {
            users::require(db, owner)?;
            let old = self.find_secret(db, name)?;
            let version = old.as_ref().map_or(0, |old| old.version) + 1;
            let (owner, created) = match &old {
                Some(Secret { owner: Some(_), .. }) if !replaces => {
                    let error = Error::already_exists(format!("secret {name:?} already exists"));
                    return Err(error.with_hint("Add a version with CREATE OR REPLACE PERSISTENT SECRET.").into());
                }
                Some(Secret { owner: Some(_), kind: old, .. }) if old != kind => {
                    let error = Error::invalid(format!("secret {name:?} is of type {old}"));
                    return Err(error.with_hint("To change its type, drop it first.").into());
                }
                Some(Secret { owner: Some(owner), created, .. }) => (owner.as_str(), *created),
                _ => (owner, now),
            };
            db.execute(
                "INSERT INTO secrets (name, owner, kind, version, created, updated) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
                 ON CONFLICT DO UPDATE SET owner = ?2, kind = ?3, version = ?4, created = ?5, updated = ?6",
                (name, owner, kind, version, created, now),
            )?;
            db.execute(
                "INSERT INTO secret_versions (secret, version, options) VALUES (?, ?, ?)",
                (name, version, options::encode(values, &self.cipher)?),
            )?;
            Ok(version)
        })
    }

    /// Erases every version.
    pub fn drop_secret(&self, name: &str, now: i64) -> Result<()> {
        self.write(|db| {
            let sql = "UPDATE secrets SET owner = NULL, updated = ? WHERE name = ? AND owner IS NOT NULL";
            if db.execute(sql, (now, name))? == 0 {
                return Err(Error::not_found(format!("secret {name:?} does not exist")).into());
            }
            db.execute("DELETE FROM secret_versions WHERE secret = ?", [name])?;
            Ok(())
        })
    }

    pub fn secret(&self, name: &str) -> Result<Option<Secret>> {
        self.read(|db| self.find_secret(db, name))
    }

    /// Those that were dropped too.
    pub fn secrets(&self) -> Result<Vec<Secret>> {
        self.read(|db| db.all(&format!("{WITH_VALUES} ORDER BY name"), [], |row| self.read_secret(row)))
    }

    fn find_secret(&self, db: &Connection, name: &str) -> Outcome<Option<Secret>> {
        db.one(&format!("{WITH_VALUES} WHERE name = ?"), [name], |row| self.read_secret(row))
    }

    fn read_secret(&self, row: &Row<'_>) -> Outcome<Secret> {
        let stored: Option<String> = row.get("options")?;
        Ok(Secret {
            name: row.get("name")?,
            owner: row.get("owner")?,
            kind: row.get("kind")?,
            version: row.get("version")?,
            created: row.get("created")?,
            updated: row.get("updated")?,
            values: stored
                .map(|stored| options::decode(&stored, &self.cipher))
                .transpose()?
                .unwrap_or_default(),
        })
    }
}
