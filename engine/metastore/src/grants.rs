//! Who has been given what. What a privilege allows is for the engine to say.

use rusqlite::{Connection, Row};
use serde::{Deserialize, Serialize};
use skein_error::Result;

use crate::database::Select;
use crate::failure::Outcome;
use crate::{Metastore, Object, PUBLIC_SCHEMA, STAGING_SCHEMA, User, objects, roles, users};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    pub grantee: String,
    /// Its keyword, in upper case.
    pub privilege: String,
    pub object: Object,
    pub part: Part,
    /// `None` for what every new user is given.
    pub grantor: Option<String>,
}

/// How much of a source a grant covers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    Whole,
    Pattern(String),
    /// A namespace, with dots between its levels.
    Namespace(String),
    /// `namespace.table`, which counts only beside grants on its namespace and its catalog.
    Table(String),
}

/// All that a user has, in their own name or through roles, at one moment.
#[derive(Clone, Debug)]
pub struct Holdings {
    pub user: User,
    /// The user, and every role that they are in, however indirectly.
    pub roles: Vec<String>,
    /// Left empty for a superuser, as is `owned`.
    pub grants: Vec<Grant>,
    pub owned: Vec<Object>,
}

impl Metastore {
    /// Adds all the grants or none. One that is held already stays as it is.
    pub fn grant(&self, grants: &[Grant]) -> Result<()> {
        self.write(|db| grants.iter().try_for_each(|grant| insert(db, grant)))
    }

    pub fn revoke(&self, grants: &[Grant]) -> Result<()> {
        self.write(|db| {
            for Grant { grantee, privilege, object, part, .. } in grants {
                let [kind, schema, name] = object.key();
                db.execute(
                    "DELETE FROM grants WHERE (grantee, kind, schema, name, privilege, part) = (?, ?, ?, ?, ?, ?)",
                    [grantee, kind, schema, name, privilege, &serde_json::to_string(part)?],
                )?;
            }
            Ok(())
        })
    }

    /// Everyone's, in order of grantee.
    pub fn grants(&self) -> Result<Vec<Grant>> {
        self.read(|db| db.all("SELECT * FROM grants ORDER BY 1, 2, 3, 4, 5, 6", [], read))
    }

    pub fn holdings(&self, user: &str) -> Result<Option<Holdings>> {
        self.read(|db| {
            let Some(user) = users::find(db, user)? else { return Ok(None) };
            let (roles, mut grants, mut owned) = (roles::of(db, &user.name)?, Vec::new(), Vec::new());
            for role in roles.iter().filter(|_| !user.superuser) {
                grants.extend(held_by(db, role)?);
                owned.extend(objects::owned_by(db, role)?);
            }
            Ok(Some(Holdings { user, roles, grants, owned }))
        })
    }
}

pub(crate) fn held_by(db: &Connection, grantee: &str) -> Outcome<Vec<Grant>> {
    db.all("SELECT * FROM grants WHERE grantee = ?", [grantee], read)
}

/// Lets a new user log in, and name what is in the built-in schemas.
pub(crate) fn give_defaults(db: &Connection, user: &str) -> Outcome<()> {
    let defaults = [
        ("CONNECT", Object::SERVER),
        ("USAGE", Object::schema(PUBLIC_SCHEMA)),
        ("USAGE", Object::schema(STAGING_SCHEMA)),
    ];
    defaults.into_iter().try_for_each(|(privilege, object)| {
        let (grantee, privilege) = (user.to_owned(), privilege.to_owned());
        insert(db, &Grant { grantee, privilege, object, part: Part::Whole, grantor: None })
    })
}

fn insert(db: &Connection, grant: &Grant) -> Outcome<()> {
    let Grant { grantee, privilege, object, part, grantor } = grant;
    users::require(db, grantee)?;
    objects::require(db, object)?;
    let [kind, schema, name] = object.key();
    db.execute(
        "INSERT OR IGNORE INTO grants (grantee, kind, schema, name, privilege, part, grantor) VALUES (?, ?, ?, ?, ?, ?, ?)",
        (grantee, kind, schema, name, privilege, serde_json::to_string(part)?, grantor),
    )?;
    Ok(())
}

fn read(row: &Row<'_>) -> Outcome<Grant> {
    Ok(Grant {
        grantee: row.get("grantee")?,
        privilege: row.get("privilege")?,
        object: Object::read(row)?,
        part: serde_json::from_str(&row.get::<_, String>("part")?)?,
        grantor: row.get("grantor")?,
    })
}
