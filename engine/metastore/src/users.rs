//! Who may log in.

use rusqlite::Connection;
use secrecy::ExposeSecret;
use skein_error::{Error, Result};

use crate::database::Select;
use crate::failure::{Outcome, damaged};
use crate::{Metastore, Verifier};

#[derive(Clone, Debug)]
pub struct User {
    pub name: String,
    pub superuser: bool,
    pub verifier: Verifier,
}

impl Metastore {
    pub fn create_user(&self, user: &User) -> Result<()> {
        self.write(|db| {
            if exists(db, &user.name)? {
                return Err(Error::already_exists(format!("user {:?} already exists", user.name)).into());
            }
            db.execute(
                "INSERT INTO users (name, superuser, verifier) VALUES (?, ?, ?)",
                (&user.name, user.superuser, user.verifier.encode().expose_secret()),
            )?;
            Ok(())
        })
    }

    pub fn user(&self, name: &str) -> Result<Option<User>> {
        self.read(|db| {
            db.one("SELECT superuser, verifier FROM users WHERE name = ?", [name], |row| {
                let (superuser, verifier): (bool, String) = row.try_into()?;
                let verifier = Verifier::decode(&verifier).ok_or_else(|| damaged("a password verifier"))?;
                Ok(User { name: name.to_owned(), superuser, verifier })
            })
        })
    }

    /// The user, if this is their password. An unknown name takes as long as a wrong password, so
    /// that the time does not tell which names exist.
    pub fn authenticate(&self, name: &str, password: &str) -> Result<Option<User>> {
        let user = self.user(name)?;
        let decoy = Verifier::decoy();
        let matches = user.as_ref().map_or(&decoy, |user| &user.verifier).matches(password);
        Ok(user.filter(|_| matches))
    }
}

pub(crate) fn require(db: &Connection, name: &str) -> Outcome<()> {
    if exists(db, name)? {
        Ok(())
    } else {
        Err(Error::not_found(format!("user {name:?} does not exist")).into())
    }
}

fn exists(db: &Connection, name: &str) -> Outcome<bool> {
    db.exists("SELECT 1 FROM users WHERE name = ?", [name])
}
