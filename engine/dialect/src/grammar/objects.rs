//! Schemas, composite types, and the namespaces of catalogs.

use skein_error::{Error, Result};
use sqlparser::ast;
use sqlparser::tokenizer::Token;

use super::columns::column_definitions;
use super::options::with_options;
use super::{drop_behaviour, if_exists, if_not_exists, new_owner};
use crate::cursor::Cursor;
use crate::{Column, NamespaceName, QualifiedName, Statement, TableName, Target, WhenTaken, errors};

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
    let cascade = cursor.eat("CASCADE");
    drop_behaviour(cursor)?;
    Ok(Statement::DropSchema { name, if_exists, cascade })
}

pub(super) fn drop_database(cursor: &mut Cursor<'_>) -> Result<Statement> {
    let (if_exists, name) = (if_exists(cursor)?, cursor.name("a database name")?);
    Ok(Statement::DropSchema { name, if_exists, cascade: true })
}

pub(super) fn create_type(cursor: &mut Cursor<'_>, _: WhenTaken) -> Result<Statement> {
    let (if_not_exists, name) = (if_not_exists(cursor)?, cursor.qualified_name("a type name")?);
    cursor.expect("AS")?;
    cursor.refuse("CREATE TYPE ... AS ", &["ENUM", "RANGE"])?;
    if *cursor.peek(0) != Token::LParen {
        return Err(cursor.expected("a list of fields"));
    }
    let field = |Column { name, data_type, nullable, default }| {
        if !nullable || default.is_some() {
            return Err(Error::invalid(format!(
                "field {:?} can take neither NOT NULL nor DEFAULT",
                name.text
            )));
        }
        let field_name = Some(ast::Ident::with_quote('"', name.text));
        Ok(ast::StructField { field_name, field_type: data_type, options: None })
    };
    let fields = column_definitions(cursor)?.into_iter().map(field).collect::<Result<_>>()?;
    let definition = ast::DataType::Struct(fields, ast::StructBracketKind::AngleBrackets);
    Ok(Statement::CreateType { name, if_not_exists, definition })
}

pub(super) fn drop_type(cursor: &mut Cursor<'_>) -> Result<Statement> {
    let (if_exists, name) = (if_exists(cursor)?, cursor.qualified_name("a type name")?);
    drop_behaviour(cursor)?;
    Ok(Statement::DropType { name, if_exists })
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
