//! `TEST CATALOG`: the service, and where its tables lie. It reads no object of a REST catalog.

use futures::{StreamExt, TryStreamExt, stream};
use skein_api::{Check, ErrorKind, Result, TablePath};

use crate::catalog::Lake;

const MOST_TABLES: usize = 100;
const CONCURRENT_LOADS: usize = 8;

pub(crate) async fn run(lake: &Lake) -> Vec<Check> {
    let answers = Check::passed("endpoint", "The catalog answers.");
    let untried = |name| Check::not_tried(name, "An earlier check failed.");
    let namespaces = match lake.service.list_namespaces().await {
        Ok(namespaces) => namespaces,
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            return vec![answers, Check::failed("login", &error), untried("list"), untried("scope")];
        }
        Err(error) => {
            return vec![
                Check::failed("endpoint", &error),
                untried("login"),
                untried("list"),
                untried("scope"),
            ];
        }
    };
    let (list, scope) = match some_tables(lake, namespaces).await {
        Ok(tables) => (
            Check::passed("list", format!("Listed {} table(s).", tables.len())),
            Check::of("scope", check_locations(lake, tables).await),
        ),
        Err(error) => (Check::failed("list", &error), untried("scope")),
    };
    vec![answers, Check::passed("login", "The catalog admits the server."), list, scope]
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

async fn check_locations(lake: &Lake, tables: Vec<TablePath>) -> Result<String> {
    let count = tables.len();
    let check =
        |path: TablePath| async move { lake.check_location(&path, &lake.service.load_table(&path).await?) };
    stream::iter(tables).map(check).buffered(CONCURRENT_LOADS).try_collect::<()>().await?;
    Ok(format!("Those {count} lie inside storage {:?}.", lake.storage.name()))
}
