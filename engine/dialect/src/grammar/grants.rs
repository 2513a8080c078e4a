//! `GRANT` and `REVOKE`, of privileges and of roles.

use skein_error::{Error, Result};
use sqlparser::tokenizer::Token;

use crate::cursor::Cursor;
use crate::{Grant, Name, Privilege, SourceKind, Statement, Target, errors};

#[rustfmt::skip]
const UNSUPPORTED_TARGETS: &[&str] = &["ALL FUNCTIONS", "ALL SEQUENCES", "ALL TABLES", "FUTURE TABLES"];

/// What is given or taken.
enum Gift {
    Privileges(Grant),
    Roles { roles: Vec<Name>, members: Vec<Name> },
}

pub(super) fn grant(cursor: &mut Cursor<'_>) -> Result<Statement> {
    let gift = gift(cursor, "TO")?;
    cursor.refuse("GRANT ... ", &["WITH GRANT OPTION", "WITH ADMIN OPTION", "GRANTED BY"])?;
    Ok(match gift {
        Gift::Privileges(grant) => Statement::Grant(grant),
        Gift::Roles { roles, members } => Statement::GrantRole { roles, members },
    })
}

pub(super) fn revoke(cursor: &mut Cursor<'_>) -> Result<Statement> {
    cursor.refuse("REVOKE ", &["GRANT OPTION", "ADMIN OPTION"])?;
    Ok(match gift(cursor, "FROM")? {
        Gift::Privileges(grant) => Statement::Revoke(grant),
        Gift::Roles { roles, members } => Statement::RevokeRole { roles, members },
    })
}

fn gift(cursor: &mut Cursor<'_>, preposition: &str) -> Result<Gift> {
    let is_all = cursor.eat("ALL PRIVILEGES") || cursor.eat("ALL");
    let privileges = if is_all {
        Vec::new()
    } else if Privilege::ALL.iter().any(|privilege| cursor.at(privilege.keyword()))
        || cursor.peek_word(1).is_some_and(|word| word.eq_ignore_ascii_case("ON"))
    {
        cursor.series(privilege)?
    } else {
        let roles = cursor.series(user)?;
        cursor.expect(preposition)?;
        return Ok(Gift::Roles { roles, members: cursor.series(user)? });
    };
    let is_server_wide = |privilege| matches!(privilege, &Privilege::SecretAdmin | &Privilege::SourceAdmin);
    let target = if !is_all && privileges.iter().all(is_server_wide) && !cursor.at("ON") {
        Target::Server
    } else {
        cursor.expect("ON")?;
        target(cursor)?
    };
    cursor.refuse("", &["EXTERNAL_ACCESS"])?;
    cursor.expect(preposition)?;
    let grantees = cursor.series(user)?;
    cursor.refuse("", &["EXTERNAL_ACCESS"])?;
    Ok(Gift::Privileges(Grant { privileges, target, grantees }))
}

fn privilege(cursor: &mut Cursor<'_>) -> Result<Privilege> {
    let found = Privilege::ALL.into_iter().find(|privilege| cursor.eat(privilege.keyword()));
    let found =
        found.ok_or_else(|| cursor.expected_one_of("a privilege", Privilege::ALL.map(Privilege::keyword)))?;
    if *cursor.peek(0) == Token::LParen {
        return Err(
            errors::unsupported("a privilege on columns").with_hint("Grant it on a view that shows them.")
        );
    }
    Ok(found)
}

fn user(cursor: &mut Cursor<'_>) -> Result<Name> {
    if cursor.at("PUBLIC") {
        return Err(errors::unsupported("PUBLIC as a grantee")
            .with_hint("Create a role, and grant that to each user."));
    }
    _ = cursor.eat_kind("ROLE") || cursor.eat_kind("USER");
    cursor.name("a user or role name")
}

fn target(cursor: &mut Cursor<'_>) -> Result<Target> {
    cursor.refuse("a privilege on ", UNSUPPORTED_TARGETS)?;
    let sources = [
        ("EXTERNAL SOURCE", None),
        ("CATALOG", Some(SourceKind::Catalog)),
        ("STORAGE", Some(SourceKind::Storage)),
    ];
    if let Some((_, kind)) = sources.into_iter().find(|(words, _)| cursor.eat_kind(words)) {
        let name = cursor.dotted_name("a source name")?;
        return Ok(Target::Source {
            kind,
            name,
            pattern: cursor.eat_arrow().then(|| pattern(cursor)).transpose()?,
        });
    }
    if cursor.eat_kind("DATABASE") {
        cursor.name("a database name").map(Target::Database)
    } else if cursor.eat_kind("SCHEMA") {
        cursor.dotted_name("a schema name").map(Target::Schema)
    } else if cursor.eat_kind("SECRET") || cursor.eat_kind("PERSISTENT SECRET") {
        cursor.name("a secret name").map(Target::Secret)
    } else {
        _ = cursor.eat_kind("TABLE") || cursor.eat_kind("VIEW");
        cursor.table_name("a table name").map(Target::Table)
    }
}

fn pattern(cursor: &mut Cursor<'_>) -> Result<String> {
    let Token::SingleQuotedString(pattern) = cursor.peek(0).clone() else {
        return Err(cursor.expected("a pattern in single quotes"));
    };
    cursor.advance();
    if pattern.is_empty() || pattern.strip_suffix('*').unwrap_or(&pattern).contains('*') {
        return Err(Error::invalid(format!("invalid pattern {pattern:?}"))
            .with_hint("Give a whole name, or the start of names followed by one *."));
    }
    Ok(pattern)
}
