//! Users and groups.

use rusqlite::{Connection, Row};
use secrecy::ExposeSecret;
use skein_error::{Error, Result};

use crate::database::Select;
use crate::failure::{Outcome, damaged, first_few};
use crate::{Metastore, Verifier, grants, objects, roles};

#[derive(Clone, Debug)]
pub struct User {
    pub name: String,
    pub superuser: bool,
    /// `None` for a group, which cannot log in.
    pub verifier: Option<Verifier>,
}

impl Metastore {
    pub fn create_user(&self, user: &User) -> Result<()> {
        self.write(|db| {
            if find(db, &user.name)?.is_some() {
                return Err(Error::already_exists(format!("user {:?} already exists", user.name)).into());
            }
            save(db, None, user)
        })
    }

    /// Changes whatever is given.
    pub fn alter_user(&self, name: &str, verifier: Option<Verifier>, superuser: Option<bool>) -> Result<()> {
        self.write(|db| {
            let old = find(db, name)?.ok_or_else(|| missing(name))?;
            let (superuser, verifier) =
                (superuser.unwrap_or(old.superuser), verifier.or_else(|| old.verifier.clone()));
            save(db, Some(&old), &User { name: name.to_owned(), superuser, verifier })
        })
    }

    /// Drops a user who owns nothing and holds only what every user is given. Their tokens and
    /// memberships go with them.
    pub fn drop_user(&self, name: &str) -> Result<()> {
        self.write(|db| {
            require(db, name)?;
            let owned = objects::owned_by(db, name)?.into_iter().map(|object| format!("owns {object}"));
            let granted = grants::held_by(db, name)?.into_iter().filter(|grant| grant.grantor.is_some());
            let ties: Vec<_> = owned
                .chain(granted.map(|grant| format!("holds {} on {}", grant.privilege, grant.object)))
                .collect();
            if !ties.is_empty() {
                return Err(Error::conflict(format!(
                    "cannot drop role {name:?}, which owns objects or holds grants"
                ))
                .with_detail(format_args!("It {}.", first_few(ties)))
                .with_hint(
                    "Revoke the grants, and drop the objects or give them away with ALTER ... OWNER TO.",
                )
                .into());
            }
            db.execute("DELETE FROM users WHERE name = ?", [name])?;
            Ok(())
        })
    }

    pub fn user(&self, name: &str) -> Result<Option<User>> {
        self.read(|db| find(db, name))
    }

    pub fn users(&self) -> Result<Vec<User>> {
        self.read(|db| db.all("SELECT * FROM users ORDER BY name", [], read))
    }

    /// For a user's next password. It has a new salt, unless their tokens need the old one.
    pub fn new_verifier(&self, user: &str, password: &str) -> Result<Verifier> {
        Verifier::beside(self.tokens_of(user)?.first().map(|token| &token.verifier), password)
    }

    /// For a name that cannot log in. It is the same each time, as a real user's would be.
    pub fn decoy_verifier(&self, name: &str) -> Result<Verifier> {
        let secret: Option<Vec<u8>> = self.read(|db| db.value("SELECT sealed FROM key_check", []))?;
        Ok(Verifier::decoy(&[&secret.unwrap_or_default(), name.as_bytes()].concat()))
    }

    /// The user, if this is their password. An unknown name takes as long as a wrong password, so
    /// that the time does not tell which names exist.
    pub fn authenticate(&self, name: &str, password: &str) -> Result<Option<User>> {
        let (user, decoy) = (self.user(name)?, Verifier::decoy(&[]));
        let matches =
            user.as_ref().and_then(|user| user.verifier.as_ref()).unwrap_or(&decoy).matches(password);
        Ok(user.filter(|_| matches))
    }
}

fn save(db: &Connection, old: Option<&User>, user: &User) -> Outcome<()> {
    if user.superuser && user.verifier.is_none() {
        return Err(Error::invalid(format!(
            "role {:?} has no password, so it cannot be a superuser",
            user.name
        ))
        .into());
    }
    if user.superuser && db.exists("SELECT 1 FROM memberships WHERE role = ?", [&user.name])? {
        return Err(roles::superuser_with_members(&user.name).into());
    }
    let verifier = user.verifier.as_ref().map(Verifier::encode);
    db.execute(
        "INSERT INTO users (name, superuser, verifier) VALUES (?1, ?2, ?3)
         ON CONFLICT DO UPDATE SET superuser = ?2, verifier = ?3",
        (&user.name, user.superuser, verifier.as_ref().map(ExposeSecret::expose_secret)),
    )?;
    let is_first_password = verifier.is_some() && old.is_none_or(|old| old.verifier.is_none());
    if is_first_password { grants::give_defaults(db, &user.name) } else { Ok(()) }
}

pub(crate) fn find(db: &Connection, name: &str) -> Outcome<Option<User>> {
    db.one("SELECT * FROM users WHERE name = ?", [name], read)
}

pub(crate) fn require(db: &Connection, name: &str) -> Outcome<()> {
    Ok(find(db, name)?.map(drop).ok_or_else(|| missing(name))?)
}

fn read(row: &Row<'_>) -> Outcome<User> {
    let verifier = row.get::<_, Option<String>>("verifier")?.as_deref().map(stored_verifier).transpose()?;
    Ok(User { name: row.get("name")?, superuser: row.get("superuser")?, verifier })
}

pub(crate) fn stored_verifier(text: &str) -> Outcome<Verifier> {
    Ok(Verifier::decode(text).ok_or_else(|| damaged("a password verifier"))?)
}

fn missing(name: &str) -> Error {
    Error::not_found(format!("user {name:?} does not exist"))
}
