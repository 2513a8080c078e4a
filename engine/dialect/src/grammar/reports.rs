//! `SHOW` of objects, `DESCRIBE` and `TEST`.

use skein_error::Result;
use sqlparser::tokenizer::Token;

use super::at_query;
use crate::cursor::Cursor;
use crate::{Report, Statement, errors};

const PLAIN: &[(&str, Report)] = &[
    ("ALL TABLES", Report::AllTables),
    ("CATALOGS", Report::Catalogs { keyword: None }),
    ("DATABASES", Report::Databases),
    ("GRANTS", Report::Grants),
    ("ROLES", Report::Users),
    ("SCHEMAS", Report::Schemas),
    ("SECRETS", Report::Secrets),
    ("STORAGES", Report::Storages),
    ("TOKENS", Report::Tokens),
    ("USERS", Report::Users),
];

/// `None`, having read nothing, if what follows `SHOW` is not one of these.
pub(super) fn show(cursor: &mut Cursor<'_>) -> Result<Option<Report>> {
    if let Some((_, report)) = PLAIN.iter().find(|(words, _)| cursor.eat(words)) {
        return Ok(Some(report.clone()));
    }
    if cursor.eat("TABLES") {
        let has_name = cursor.eat("FROM") || cursor.eat("IN");
        let from = has_name.then(|| cursor.dotted_name("a catalog or schema name")).transpose()?;
        return Ok(Some(Report::Tables { from: from.unwrap_or_default() }));
    }
    if cursor.eat("HISTORY") {
        return cursor.table_name("a table name").map(|table| Some(Report::History(table)));
    }
    if cursor.eat("CREATE") {
        return show_create(cursor).map(Some);
    }
    let Some(keyword) = cursor.peek_word(0).map(str::to_ascii_uppercase) else { return Ok(None) };
    if cursor.eat(&format!("{keyword} CATALOGS")) {
        return Ok(Some(Report::Catalogs { keyword: Some(keyword) }));
    }
    if !cursor.eat(&format!("{keyword} TABLES")) {
        return Ok(None);
    }
    let has_name = cursor.eat("FROM") || *cursor.peek(0) != Token::EOF;
    let catalog = has_name.then(|| cursor.qualified_name("a catalog name")).transpose()?;
    Ok(Some(Report::SourceTables { keyword, catalog }))
}

fn show_create(cursor: &mut Cursor<'_>) -> Result<Report> {
    if cursor.eat("TABLE") {
        cursor.table_name("a table name").map(Report::CreateTable)
    } else if cursor.eat("VIEW") {
        cursor.table_name("a view name").map(Report::CreateView)
    } else if cursor.eat("STORAGE") {
        cursor.qualified_name("a storage name").map(Report::CreateStorage)
    } else if catalog_words(cursor).is_some() {
        cursor.qualified_name("a catalog name").map(Report::CreateCatalog)
    } else {
        Err(cursor.expected("TABLE, VIEW, STORAGE or CATALOG"))
    }
}

pub(super) fn describe(cursor: &mut Cursor<'_>) -> Result<Statement> {
    if at_query(cursor) {
        return Err(errors::unsupported("DESCRIBE of a query"));
    }
    let report = if cursor.at("DATABASE") && *cursor.peek(1) == Token::EOF {
        cursor.advance();
        Report::DescribeDatabase
    } else if cursor.eat_kind("TABLE") || cursor.eat_kind("VIEW") {
        Report::DescribeTable(cursor.table_name("a table name")?)
    } else if cursor.eat_kind("STORAGE") {
        Report::DescribeStorage(cursor.qualified_name("a storage name")?)
    } else if let Some(keyword) = catalog_words(cursor) {
        Report::DescribeCatalog { keyword, name: cursor.qualified_name("a catalog name")? }
    } else {
        Report::DescribeTable(cursor.table_name("a table name")?)
    };
    Ok(Statement::Report(report))
}

pub(super) fn test(cursor: &mut Cursor<'_>) -> Result<Statement> {
    let report = if cursor.eat("STORAGE") {
        Report::TestStorage(cursor.qualified_name("a storage name")?)
    } else if let Some(keyword) = catalog_words(cursor) {
        Report::TestCatalog { keyword, name: cursor.qualified_name("a catalog name")? }
    } else {
        return Err(cursor.expected("STORAGE or CATALOG"));
    };
    Ok(Statement::Report(report))
}

/// `[kind] CATALOG`
fn catalog_words(cursor: &mut Cursor<'_>) -> Option<Option<String>> {
    if cursor.eat_kind("CATALOG") { Some(None) } else { cursor.eat_catalog_kind().map(Some) }
}
