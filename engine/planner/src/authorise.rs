//! The check that stands between a name and its source.

use std::fmt;

use skein_api::{Error, Result};

use crate::{Environment, TableId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Privilege {
    Select,
    Insert,
}

impl fmt::Display for Privilege {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Select => "SELECT",
            Self::Insert => "INSERT",
        })
    }
}

/// Runs before a table is opened, so a refusal says nothing of whether the table exists.
pub(crate) async fn authorise(
    environment: &dyn Environment,
    privilege: Privilege,
    table: &TableId,
) -> Result<()> {
    if environment.holds(privilege, table).await? {
        return Ok(());
    }
    Err(Error::permission_denied(format!("permission denied for table {:?}", table.to_string()))
        .with_detail(format_args!("User {:?} lacks {privilege} on it.", environment.user())))
}
