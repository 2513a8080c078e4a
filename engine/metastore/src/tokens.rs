//! API tokens, each of which stands for a user. Only their digests and verifiers are kept.

use ring::digest::{SHA256, digest};
use rusqlite::Row;
use secrecy::ExposeSecret;
use skein_error::{Error, Result};

use crate::database::Select;
use crate::failure::Outcome;
use crate::{Metastore, Verifier, users};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TokenId(i64);

#[derive(Clone, Debug)]
pub struct Token {
    pub id: TokenId,
    pub name: String,
    pub user: String,
    pub verifier: Verifier,
    /// In microseconds since the epoch. The caller compares it with the time.
    pub valid_until: Option<i64>,
}

impl Metastore {
    pub fn create_token(&self, name: &str, user: &str, secret: &str, valid_until: Option<i64>) -> Result<()> {
        let password = self.user(user)?.and_then(|user| user.verifier);
        let other = password.or(self.tokens_of(user)?.pop().map(|token| token.verifier));
        let verifier = Verifier::beside(other.as_ref(), secret)?.encode();
        self.write(|db| {
            users::require(db, user)?;
            if db.exists("SELECT 1 FROM tokens WHERE name = ?", [name])? {
                return Err(Error::already_exists(format!("token {name:?} already exists")).into());
            }
            let sql = "INSERT INTO tokens (name, user, digest, verifier, valid_until) VALUES (?, ?, ?, ?, ?)";
            let digest = digest(&SHA256, secret.as_bytes());
            db.execute(sql, (name, user, digest.as_ref(), verifier.expose_secret(), valid_until))?;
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

    pub fn tokens_of(&self, user: &str) -> Result<Vec<Token>> {
        self.read(|db| db.all("SELECT * FROM tokens WHERE user = ? ORDER BY id", [user], token))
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
        verifier: users::stored_verifier(&row.get::<_, String>("verifier")?)?,
        valid_until: row.get("valid_until")?,
    })
}
