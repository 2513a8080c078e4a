//! `CREATE` and `DROP` of schemas, storages, catalogs, namespaces and tokens.

use skein_error::Result;
use sqlparser::tokenizer::Token;

use super::options::{literal, with_options};
use super::{drop_behaviour, if_exists, if_not_exists};
use crate::cursor::Cursor;
use crate::{
    CreateCatalog, CreateStorage, NamespaceName, QualifiedName, Statement, StorageType, TableName, errors,
};

pub(super) fn create_schema(cursor: &mut Cursor<'_>) -> Result<Statement> {
    let if_not_exists = if_not_exists(cursor)?;
    cursor.refuse("CREATE SCHEMA with ", &["AUTHORIZATION"])?;
    let name = cursor.name("a schema name")?;
    cursor.refuse("CREATE SCHEMA with ", &["AUTHORIZATION", "COMMENT", "CREATE"])?;
    Ok(Statement::CreateSchema { name, if_not_exists })
}

pub(super) fn drop_schema(cursor: &mut Cursor<'_>) -> Result<Statement> {
    let if_exists = if_exists(cursor)?;
    let name = cursor.name("a schema name")?;
    drop_behaviour(cursor)?;
    Ok(Statement::DropSchema { name, if_exists })
}

pub(super) fn create_storage(cursor: &mut Cursor<'_>) -> Result<Statement> {
    let if_not_exists = if_not_exists(cursor)?;
    let name = cursor.qualified_name("a storage name")?;
    cursor.expect("TYPE")?;
    cursor.expect_symbol(&Token::Eq)?;
    let Some(storage_type) = StorageType::ALL.into_iter().find(|kind| cursor.eat(kind.keyword())) else {
        return Err(cursor.expected("S3, GCS, ABS or LOCAL"));
    };
    let options = with_options(cursor)?;
    Ok(Statement::CreateStorage(CreateStorage { name, if_not_exists, storage_type, options }))
}

pub(super) fn drop_storage(cursor: &mut Cursor<'_>) -> Result<Statement> {
    let if_exists = if_exists(cursor)?;
    let name = cursor.qualified_name("a storage name")?;
    drop_behaviour(cursor)?;
    Ok(Statement::DropStorage { name, if_exists })
}

pub(super) fn create_catalog(cursor: &mut Cursor<'_>, keyword: String) -> Result<Statement> {
    let if_not_exists = if_not_exists(cursor)?;
    let name = cursor.qualified_name("a catalog name")?;
    let storage = cursor.eat("STORAGE").then(|| cursor.qualified_name("a storage name")).transpose()?;
    let options = with_options(cursor)?;
    cursor.refuse("", &["USING CATALOG"])?;
    Ok(Statement::CreateCatalog(CreateCatalog { keyword, name, if_not_exists, storage, options }))
}

pub(super) fn drop_catalog(cursor: &mut Cursor<'_>, keyword: String) -> Result<Statement> {
    let if_exists = if_exists(cursor)?;
    let name = cursor.qualified_name("a catalog name")?;
    drop_behaviour(cursor)?;
    Ok(Statement::DropCatalog { keyword, name, if_exists })
}

pub(super) fn create_namespace(cursor: &mut Cursor<'_>) -> Result<Statement> {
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

pub(super) fn create_token(cursor: &mut Cursor<'_>) -> Result<Statement> {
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

fn namespace(cursor: &mut Cursor<'_>) -> Result<NamespaceName> {
    let start = cursor.location();
    match cursor.table_name("a namespace name")? {
        TableName::Arrow { schema, catalog, path } => {
            Ok(NamespaceName { catalog: QualifiedName { schema, name: catalog }, levels: path })
        }
        TableName::Dotted(_) => Err(errors::syntax(start, "expected catalog=>namespace")),
    }
}
