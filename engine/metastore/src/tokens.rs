//! API tokens, each of which stands for a user. Only their digests are kept.

use ring::digest::{SHA256, digest};
use rusqlite::Row;
use skein_error::{Error, Result};

use crate::database::Select;
use crate::failure::Outcome;
use crate::{Metastore, users};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TokenId(i64);

#[derive(Clone, Debug)]
pub struct Token {
    pub id: TokenId,
    pub name: String,
    pub user: String,
    /// In microseconds since the epoch. The caller compares it with the time.
    pub valid_until: Option<i64>,
}

impl Metastore {
    pub fn create_token(&self, name: &str, user: &str, secret: &str, valid_until: Option<i64>) -> Result<()> {
        self.write(|db| {
            users::require(db, user)?;
            if db.exists("SELECT 1 FROM tokens WHERE name = ?", [name])? {
                return Err(Error::already_exists(format!("token {name:?} already exists")).into());
            }
            let sql = "INSERT INTO tokens (name, user, digest, valid_until) VALUES (?, ?, ?, ?)";
            db.execute(sql, (name, user, digest(&SHA256, secret.as_bytes()).as_ref(), valid_until))?;
            Ok(())
        })
    }

    pub fn token_by_secret(&self, secret: &str) -> Result<Option<Token>> {
        let digest = digest(&SHA256, secret.as_bytes());
        self.read(|db| db.one("SELECT * FROM tokens WHERE digest = ?", [digest.as_ref()], token))
    }

    pub fn token_by_id(&self, id: TokenId) -> Result<Option<Token>> {
        self.read(|db| db.one("SELECT * FROM tokens WHERE id = ?", [id.0], token))
    }

    pub fn tokens(&self) -> Result<Vec<Token>> {
        self.read(|db| db.all("SELECT * FROM tokens ORDER BY name", [], token))
    }

    pub fn drop_token(&self, name: &str) -> Result<()> {
        self.write(|db| match db.execute("DELETE FROM tokens WHERE name = ?", [name])? {
            0 => Err(Error::not_found(format!("token {name:?} does not exist")).into()),
            _ => Ok(()),
        })
    }
}

fn token(row: &Row<'_>) -> Outcome<Token> {
    Ok(Token {
        id: TokenId(row.get("id")?),
        name: row.get("name")?,
        user: row.get("user")?,
        valid_until: row.get("valid_until")?,
    })
}
