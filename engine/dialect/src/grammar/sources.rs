//! Storages and catalogs.

use skein_error::Result;
use sqlparser::tokenizer::Token;

use super::options::{option_change, with_options};
use super::{drop_behaviour, if_exists, new_owner, when_taken};
use crate::cursor::Cursor;
use crate::{
    AlterCatalog, AlterStorage, CreateCatalog, CreateStorage, Link, QualifiedName, SourceKind, Statement,
    StorageType, Target, WhenTaken,
};

pub(super) fn create_storage(cursor: &mut Cursor<'_>, so_far: WhenTaken) -> Result<Statement> {
    let when_taken = when_taken(cursor, so_far)?;
    let name = cursor.qualified_name("a storage name")?;
    let storage_type = storage_type(cursor)?;
    Ok(Statement::CreateStorage(CreateStorage {
        name,
        when_taken,
        storage_type,
        options: with_options(cursor)?,
    }))
}

pub(super) fn alter_storage(cursor: &mut Cursor<'_>) -> Result<Statement> {
    let (if_exists, name) = (if_exists(cursor)?, cursor.qualified_name("a storage name")?);
    if cursor.at("OWNER") {
        return new_owner(cursor, source(SourceKind::Storage, name), if_exists);
    }
    let storage_type = cursor.at("TYPE").then(|| storage_type(cursor)).transpose()?;
    Ok(Statement::AlterStorage(AlterStorage {
        name,
        if_exists,
        storage_type,
        change: option_change(cursor)?,
    }))
}

pub(super) fn drop_storage(cursor: &mut Cursor<'_>) -> Result<Statement> {
    let if_exists = if_exists(cursor)?;
    let name = cursor.qualified_name("a storage name")?;
    drop_behaviour(cursor)?;
    Ok(Statement::DropStorage { name, if_exists })
}

pub(super) fn create_catalog(
    cursor: &mut Cursor<'_>,
    keyword: String,
    so_far: WhenTaken,
) -> Result<Statement> {
    let when_taken = when_taken(cursor, so_far)?;
    let name = cursor.qualified_name("a catalog name")?;
    let (storage, (link, options)) = (storage_clause(cursor)?, link_beside(cursor, with_options)?);
    Ok(Statement::CreateCatalog(CreateCatalog { keyword, name, when_taken, storage, link, options }))
}

pub(super) fn alter_catalog(cursor: &mut Cursor<'_>, keyword: String) -> Result<Statement> {
    let (if_exists, name) = (if_exists(cursor)?, cursor.qualified_name("a catalog name")?);
    if cursor.at("OWNER") {
        return new_owner(cursor, source(SourceKind::Catalog, name), if_exists);
    }
    let (storage, (link, change)) = (storage_clause(cursor)?, link_beside(cursor, option_change)?);
    Ok(Statement::AlterCatalog(AlterCatalog { keyword, name, if_exists, storage, link, change }))
}

pub(super) fn drop_catalog(cursor: &mut Cursor<'_>, keyword: String) -> Result<Statement> {
    let if_exists = if_exists(cursor)?;
    let name = cursor.qualified_name("a catalog name")?;
    drop_behaviour(cursor)?;
    Ok(Statement::DropCatalog { keyword, name, if_exists })
}

/// `TYPE = word`
fn storage_type(cursor: &mut Cursor<'_>) -> Result<StorageType> {
    cursor.expect("TYPE")?;
    cursor.expect_symbol(&Token::Eq)?;
    let found = StorageType::ALL.into_iter().find(|kind| cursor.eat(kind.keyword()));
    found.ok_or_else(|| cursor.expected("S3, GCS, ABS or LOCAL"))
}

fn storage_clause(cursor: &mut Cursor<'_>) -> Result<Option<QualifiedName>> {
    cursor.eat("STORAGE").then(|| cursor.qualified_name("a storage name")).transpose()
}

/// `USING CATALOG`, before or after the options.
fn link_beside<T>(
    cursor: &mut Cursor<'_>,
    options: fn(&mut Cursor<'_>) -> Result<T>,
) -> Result<(Option<Link>, T)> {
    let (before, options) = (link_clause(cursor)?, options(cursor)?);
    Ok((if before.is_some() { before } else { link_clause(cursor)? }, options))
}

fn link_clause(cursor: &mut Cursor<'_>) -> Result<Option<Link>> {
    if !cursor.eat("USING") {
        return Ok(None);
    }
    cursor.expect("CATALOG")?;
    Ok(Some(if cursor.eat("NULL") { Link::Null } else { Link::To(cursor.qualified_name("a catalog name")?) }))
}

fn source(kind: SourceKind, QualifiedName { schema, name }: QualifiedName) -> Target {
    Target::Source { kind: Some(kind), name: schema.into_iter().chain([name]).collect(), pattern: None }
}
