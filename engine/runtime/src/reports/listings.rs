//! The databases, schemas and tables that a session can name.

use skein_api::{ErrorKind, Result};
use skein_dialect::{Name, QualifiedName};
use skein_planner::NATIVE_CATALOG;

use crate::browse::{ListedTable, TableFilter, TableKind};
use crate::environment::StatementEnvironment;
use crate::home::Home;
use crate::pattern::Pattern;
use crate::statements::{find_schema, visible_catalog};
use crate::text_rows::{Row, row};

pub(super) async fn databases(home: &Home) -> Result<Vec<Row>> {
    Ok(names(home).await?.into_iter().map(|(name, _)| row![name]).collect())
}

pub(super) async fn all_tables(home: &Home) -> Result<Vec<Row>> {
    let (tables, mut rows) = (without_system(home, TableFilter::default()).await?, Vec::new());
    for (name, catalog) in names(home).await? {
        rows.extend(
            tables.iter().filter(|table| table.schema.catalog == catalog).map(|table| describe(&name, table)),
        );
    }
    Ok(rows)
}

/// One name is a catalog, or failing that a schema of the current catalog. Two are
/// `catalog.schema`, or failing that `schema.catalog`.
pub(super) async fn tables(environment: &StatementEnvironment, from: &[Name]) -> Result<Vec<Row>> {
    let (settings, one) = (&environment.settings, |name| Pattern::OneOf(vec![name]));
    let (catalog, schema) = match from {
        [] => (settings.catalog.clone(), one(settings.schema().to_owned())),
        [name] => match visible_catalog(environment, name).await {
            Err(no_catalog) if no_catalog.kind() == ErrorKind::NotFound => {
                let found = find_schema(environment, &Name::exact(&settings.catalog), from).await;
                found.map(|(catalog, schema)| (catalog, one(schema))).map_err(|_| no_catalog)?
            }
            catalog => (catalog?, Pattern::Any),
        },
        [first, rest @ ..] => match (find_schema(environment, first, rest).await, rest) {
            (Ok((catalog, schema)), _) => (catalog, one(schema)),
            (Err(missing), [name]) if missing.kind() == ErrorKind::NotFound => {
                let in_schema = QualifiedName { schema: Some(first.clone()), name: name.clone() };
                (
                    environment.home.visible_catalog(&in_schema).await.map_err(|_| missing)?.definition.name,
                    Pattern::Any,
                )
            }
            (Err(error), _) => return Err(error),
        },
    };
    // A listing would leave a dead source out, which is no answer when it is the one asked about.
    environment.home.catalog(&Name::exact(&catalog).into()).await?.catalog.list_namespaces().await?;
    let shows_system = !matches!(schema, Pattern::Any);
    let tables = environment
        .home
        .tables(&TableFilter { catalog: one(catalog), schema, ..TableFilter::default() })
        .await?;
    let shown = tables.iter().filter(|table| shows_system || table.kind() != TableKind::System);
    Ok(shown.map(|table| describe(&table.schema.catalog, table)).collect())
}

pub(super) async fn native_tables(home: &Home) -> Result<Vec<Row>> {
    let filter =
        TableFilter { catalog: Pattern::OneOf(vec![NATIVE_CATALOG.to_owned()]), ..TableFilter::default() };
    Ok(without_system(home, filter).await?.iter().map(|table| row![table.name]).collect())
}

/// Each catalog and each alias, in order, with the catalog that it means.
async fn names(home: &Home) -> Result<Vec<(String, String)>> {
    let catalogs = home.catalogs().await?;
    let aliases = home
        .aliases
        .iter()
        .filter(|(alias, catalog)| catalogs.contains(catalog) && !catalogs.contains(alias));
    let mut names: Vec<_> = catalogs
        .iter()
        .map(|name| (name, name))
        .chain(aliases)
        .map(|(name, catalog)| (name.clone(), catalog.clone()))
        .collect();
    names.sort();
    Ok(names)
}

async fn without_system(home: &Home, filter: TableFilter) -> Result<Vec<ListedTable>> {
    Ok(home.tables(&filter).await?.into_iter().filter(|table| table.kind() != TableKind::System).collect())
}

fn describe(database: &str, table: &ListedTable) -> Row {
    row![database, table.schema.name, table.name, table.kind().name()]
}
