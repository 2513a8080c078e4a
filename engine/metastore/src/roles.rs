//! Who is a member of which role.

use rusqlite::Connection;
use skein_error::{Error, Result};

use crate::database::Select;
use crate::failure::Outcome;
use crate::{Metastore, users};

impl Metastore {
    /// Puts every member in every role, or changes nothing.
    pub fn add_members(&self, roles: &[String], members: &[String]) -> Result<()> {
        self.change_members(roles, members, |db, role, member| {
            if of(db, role)?.iter().any(|above| above == member) {
                return Err(Error::invalid(format!("role {member:?} would be a member of itself")).into());
            }
            if users::find(db, role)?.is_some_and(|role| role.superuser) {
                return Err(superuser_with_members(role).into());
            }
            Ok(db.execute("INSERT OR IGNORE INTO memberships (role, member) VALUES (?, ?)", [role, member])?)
        })
    }

    pub fn remove_members(&self, roles: &[String], members: &[String]) -> Result<()> {
        self.change_members(roles, members, |db, role, member| {
            Ok(db.execute("DELETE FROM memberships WHERE role = ? AND member = ?", [role, member])?)
        })
    }

    /// Each member, and a role that it is directly in.
    pub fn memberships(&self) -> Result<Vec<(String, String)>> {
        self.read(|db| db.pairs("SELECT member, role FROM memberships ORDER BY 1, 2", []))
    }

    fn change_members(
        &self,
        roles: &[String],
        members: &[String],
        change: impl Fn(&Connection, &str, &str) -> Outcome<usize>,
    ) -> Result<()> {
        self.write(|db| {
            roles.iter().chain(members).try_for_each(|name| users::require(db, name))?;
            for role in roles {
                members.iter().try_for_each(|member| change(db, role, member).map(drop))?;
            }
            Ok(())
        })
    }
}

/// The user, and every role above them.
pub(crate) fn of(db: &Connection, user: &str) -> Outcome<Vec<String>> {
    db.column(
        "WITH RECURSIVE above (name) AS (SELECT ? UNION SELECT role FROM memberships JOIN above ON member = name)
         SELECT name FROM above",
        [user],
    )
}

/// Members may alter what their role owns, which then runs with the role's rights.
pub(crate) fn superuser_with_members(role: &str) -> Error {
    Error::invalid(format!("role {role:?} cannot both be a superuser and have members"))
        .with_hint("Make each of them a superuser, or grant what they need to a group.")
}
