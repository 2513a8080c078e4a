//! Users, roles and their tokens.

use skein_error::Result;
use sqlparser::tokenizer::Token;

use super::options::{credential, literal};
use super::{drop_behaviour, if_exists, when_taken};
use crate::cursor::Cursor;
use crate::{Statement, UserAttributes, WhenTaken, errors};

const ATTRIBUTES: &str = "PASSWORD, SUPERUSER or NOSUPERUSER";

#[rustfmt::skip]
const UNSUPPORTED_ATTRIBUTES: &[&str] = &[
    "BYPASSRLS", "CONNECTION LIMIT", "CREATEDB", "CREATEROLE", "IN ROLE", "NOINHERIT", "RENAME",
    "REPLICATION", "VALID UNTIL",
];

pub(super) fn create_user(cursor: &mut Cursor<'_>, so_far: WhenTaken) -> Result<Statement> {
    let statement = create_role(cursor, so_far)?;
    if matches!(&statement, Statement::CreateUser { attributes: UserAttributes { password: None, .. }, .. }) {
        return Err(cursor.expected("PASSWORD").with_hint("A user needs one. For a group, use CREATE ROLE."));
    }
    Ok(statement)
}

pub(super) fn create_role(cursor: &mut Cursor<'_>, so_far: WhenTaken) -> Result<Statement> {
    let (when_taken, name) = (when_taken(cursor, so_far)?, cursor.name("a user name")?);
    Ok(Statement::CreateUser { name, when_taken, attributes: attributes(cursor)? })
}

pub(super) fn alter(cursor: &mut Cursor<'_>) -> Result<Statement> {
    let is_oneself = ["CURRENT_USER", "CURRENT_ROLE", "SESSION_USER"].iter().any(|word| cursor.eat(word));
    let name = (!is_oneself).then(|| cursor.name("a user name")).transpose()?;
    if *cursor.peek(0) == Token::EOF {
        return Err(cursor.expected(ATTRIBUTES));
    }
    Ok(Statement::AlterUser { name, attributes: attributes(cursor)? })
}

pub(super) fn drop(cursor: &mut Cursor<'_>) -> Result<Statement> {
    let (if_exists, name) = (if_exists(cursor)?, cursor.name("a user name")?);
    drop_behaviour(cursor)?;
    Ok(Statement::DropUser { name, if_exists })
}

pub(super) fn create_token(cursor: &mut Cursor<'_>, _: WhenTaken) -> Result<Statement> {
    let name = cursor.name("a token name")?;
    cursor.expect("FOR")?;
    let user = cursor.name("a user name")?;
    let valid_until = cursor.eat("VALID UNTIL").then(|| literal(cursor)).transpose()?;
    Ok(Statement::CreateToken { name, user, valid_until })
}

pub(super) fn drop_token(cursor: &mut Cursor<'_>) -> Result<Statement> {
    let if_exists = if_exists(cursor)?;
    Ok(Statement::DropToken { name: cursor.name("a token name")?, if_exists })
}

/// In any order.
fn attributes(cursor: &mut Cursor<'_>) -> Result<UserAttributes> {
    cursor.conceal_rest();
    cursor.eat("WITH");
    let mut attributes = UserAttributes::default();
    while *cursor.peek(0) != Token::EOF {
        cursor.refuse("a user with ", UNSUPPORTED_ATTRIBUTES)?;
        let start = cursor.location();
        let is_repeated = if cursor.eat("PASSWORD") {
            if matches!(cursor.peek(0), Token::Word(_)) && *cursor.peek(1) != Token::LParen {
                return Err(cursor.expected("a password in single quotes"));
            }
            attributes.password.replace(credential(cursor)?).is_some()
        } else if let Some(word) = ["SUPERUSER", "NOSUPERUSER"].into_iter().find(|word| cursor.eat(word)) {
            attributes.superuser.replace(word == "SUPERUSER").is_some()
        } else if cursor.eat("LOGIN") {
            // It says what a password implies.
            false
        } else {
            return Err(cursor.expected(ATTRIBUTES));
        };
        if is_repeated {
            return Err(errors::syntax(start, "an attribute is given more than once"));
        }
    }
    Ok(attributes)
}
