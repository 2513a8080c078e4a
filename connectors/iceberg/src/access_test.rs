//! `TEST CATALOG`: the service, the login, and where its tables lie. It reads no object of a REST catalog.

use futures::{StreamExt, TryStreamExt, stream};
use skein_api::{Catalog, Check, ErrorKind, Result, TablePath};

use crate::catalog::IcebergCatalog;
use crate::lake::Lake;

const CHECKS: [&str; 4] = ["endpoint", "login", "list", "scope"];
const MOST_TABLES: usize = 100;
const CONCURRENT_LOADS: usize = 8;

pub(crate) async fn run(catalog: &IcebergCatalog) -> Vec<Check> {
    let mut passed = Vec::new();
    let failure = try_in_turn(catalog, &mut passed).await.err();
    let mut outcomes = passed.into_iter().map(Ok).chain(failure.map(Err));
    let check = |name| match outcomes.next() {
        Some(outcome) => Check::of(name, outcome),
        None => Check::not_tried(name, "An earlier check failed."),
    };
    CHECKS.map(check).into()
}

/// Notes the detail of each of [`CHECKS`], up to the first that fails.
async fn try_in_turn(catalog: &IcebergCatalog, passed: &mut Vec<String>) -> Result<()> {
    let lake = &catalog.0;
    lake.service.greet().await?;
    passed.push("The catalog answers.".to_owned());
    lake.service.log_in().await?;
    // Some catalogs show their configuration to anyone, so only a listing proves the login.
    let namespaces = match catalog.list_namespaces().await {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => return Err(error),
        listed => listed,
    };
    passed.push("The catalog admits the server.".to_owned());
    let tables = some_tables(lake, namespaces?).await?;
    let count = tables.len();
    passed.push(format!("Listed {count} table(s)."));
    let check =
        |path| async move { lake.storage_of(&path, &lake.service.load_table(&path).await?).map(drop) };
    stream::iter(tables).map(check).buffered(CONCURRENT_LOADS).try_collect::<()>().await?;
    passed.push(format!("Those {count} lie inside storage {:?}.", lake.storage.name()));
    Ok(())
}

async fn some_tables(lake: &Lake, namespaces: Vec<Vec<String>>) -> Result<Vec<TablePath>> {
    let mut tables = Vec::new();
    for namespace in namespaces {
        let names = lake.service.list_tables(&namespace).await?.into_iter().take(MOST_TABLES - tables.len());
        tables.extend(names.map(|name| TablePath { namespace: namespace.clone(), name }));
        if tables.len() == MOST_TABLES {
            break;
        }
    }
    Ok(tables)
}
