//! The parts of the statements on users, grants and secrets.

use std::fmt;

use secrecy::SecretString;

use crate::{Name, TableName, WhenTaken, WithOption};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Privilege {
    Connect,
    Usage,
    Create,
    Select,
    Insert,
    Update,
    Delete,
    SecretAdmin,
    SourceAdmin,
}

impl Privilege {
    pub const ALL: [Self; 9] = [
        Self::Connect,
        Self::Usage,
        Self::Create,
        Self::Select,
        Self::Insert,
        Self::Update,
        Self::Delete,
        Self::SecretAdmin,
        Self::SourceAdmin,
    ];

    pub fn keyword(self) -> &'static str {
        match self {
            Self::Connect => "CONNECT",
            Self::Usage => "USAGE",
            Self::Create => "CREATE",
            Self::Select => "SELECT",
            Self::Insert => "INSERT",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
            Self::SecretAdmin => "SECRET_ADMIN",
            Self::SourceAdmin => "SOURCE_ADMIN",
        }
    }
}

impl fmt::Display for Privilege {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.keyword())
    }
}

/// What `GRANT` gives or `REVOKE` takes. Which privileges suit the target is for the engine to say.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    /// Empty for `ALL`.
    pub privileges: Vec<Privilege>,
    pub target: Target,
    pub grantees: Vec<Name>,
}

/// What a privilege is held on, or what is given a new owner.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// There is no `ON`.
    Server,
    Database(Name),
    /// A schema, or a catalog followed by the levels of a namespace.
    Schema(Vec<Name>),
    Table(TableName),
    /// `name` is `[schema.]source`, or else `source.pattern`. `kind` is `None` for `EXTERNAL SOURCE`.
    Source {
        kind: Option<SourceKind>,
        name: Vec<Name>,
        pattern: Option<String>,
    },
    Secret(Name),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceKind {
    Catalog,
    Storage,
}

/// Each is `None` if the statement leaves it out.
#[derive(Clone, Debug, Default)]
pub struct UserAttributes {
    pub password: Option<SecretString>,
    pub superuser: Option<bool>,
}

#[derive(Clone, Debug)]
pub struct CreateSecret {
    pub name: Name,
    pub when_taken: WhenTaken,
    /// The word after `TYPE`, in upper case.
    pub secret_type: String,
    /// Without `TYPE` and `PROVIDER`.
    pub values: Vec<WithOption>,
}
