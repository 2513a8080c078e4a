//! Schemas, and the namespaces of catalogs.

use skein_error::Result;

use super::options::with_options;
use super::{drop_behaviour, if_exists, if_not_exists, new_owner};
use crate::cursor::Cursor;
use crate::{NamespaceName, QualifiedName, Statement, TableName, Target, WhenTaken, errors};

pub(super) fn create_schema(cursor: &mut Cursor<'_>, _: WhenTaken) -> Result<Statement> {
    let if_not_exists = if_not_exists(cursor)?;
    cursor.refuse("CREATE SCHEMA with ", &["AUTHORIZATION"])?;
    let name = cursor.name("a schema name")?;
    cursor.refuse("CREATE SCHEMA with ", &["AUTHORIZATION", "COMMENT", "CREATE"])?;
    Ok(Statement::CreateSchema { name, if_not_exists })
}

pub(super) fn alter_schema(cursor: &mut Cursor<'_>) -> Result<Statement> {
    let (if_exists, name) = (if_exists(cursor)?, cursor.name("a schema name")?);
    cursor.refuse("ALTER SCHEMA ... ", &["RENAME"])?;
    new_owner(cursor, Target::Schema(vec![name]), if_exists)
}

pub(super) fn drop_schema(cursor: &mut Cursor<'_>) -> Result<Statement> {
    let if_exists = if_exists(cursor)?;
    let name = cursor.name("a schema name")?;
    drop_behaviour(cursor)?;
    Ok(Statement::DropSchema { name, if_exists })
}

pub(super) fn create_namespace(cursor: &mut Cursor<'_>, _: WhenTaken) -> Result<Statement> {
    let if_not_exists = if_not_exists(cursor)?;
    let namespace = namespace(cursor)?;
    Ok(Statement::CreateNamespace { namespace, if_not_exists, options: with_options(cursor)? })
}

pub(super) fn drop_namespace(cursor: &mut Cursor<'_>) -> Result<Statement> {
    let if_exists = if_exists(cursor)?;
    let namespace = namespace(cursor)?;
    drop_behaviour(cursor)?;
    Ok(Statement::DropNamespace { namespace, if_exists })
}

fn namespace(cursor: &mut Cursor<'_>) -> Result<NamespaceName> {
    let start = cursor.location();
    match cursor.table_name("a namespace name")? {
        TableName::Arrow { schema, catalog, path } => {
            Ok(NamespaceName { catalog: QualifiedName { schema, name: catalog }, levels: path })
        }
        TableName::Dotted(_) => Err(errors::syntax(start, "expected catalog=>namespace")),
    }
}
