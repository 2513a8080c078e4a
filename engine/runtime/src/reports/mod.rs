//! `SHOW`, `DESCRIBE` and `TEST`. Each tells only of what the caller has some grant on.

mod definitions;
mod listings;

use arrow::datatypes::SchemaRef;
use chrono::{DateTime, Datelike};
use skein_api::{Check, Commit, Result};
use skein_dialect::{QualifiedName, Report};
use skein_metastore::Catalog;

use crate::browse::TableFilter;
use crate::ddl::require_kind;
use crate::environment::StatementEnvironment;
use crate::outcome::Rows;
use crate::system::sources::{self, DELTA, ICEBERG, KAFKA, REDPANDA};
use crate::system::{Definition, access, information_schema};
use crate::text_rows::{self, Column, Row, bigint, flag, row, text, time};

const TABLES: &[Column] =
    &[text("database_name"), text("schema_name"), text("table_name"), text("table_type")];
const OPTIONS: &[Column] = &[text("option"), text("value")];

/// Known without running it.
pub(crate) fn schema(report: &Report) -> SchemaRef {
    text_rows::schema(&columns(report))
}

pub(crate) async fn run(environment: &StatementEnvironment, report: &Report) -> Result<Rows> {
    environment.home.needs.add_listing(&environment.home.rights);
    text_rows::batch(&columns(report), &rows(environment, report).await?).map(Rows::of)
}

fn columns(report: &Report) -> Vec<Column> {
    match report {
        Report::Databases => vec![text("database_name")],
        Report::Schemas => vec![text("database_name"), text("schema_name")],
        Report::AllTables | Report::Tables { .. } => TABLES.to_vec(),
        Report::SourceTables { keyword, .. } if is_kafka(keyword) => sources::KAFKA_SOURCES.columns.to_vec(),
        Report::SourceTables { keyword, .. } if keyword == DELTA => {
            vec![text("catalog_name"), text("name"), text("location")]
        }
        Report::SourceTables { .. } => sources::ICEBERG_TABLES.columns.to_vec(),
        Report::History(_) => {
            vec![
                bigint("id"),
                time("committed_at").nullable(),
                text("operation").nullable(),
                text("refs").nullable(),
            ]
        }
        Report::CreateTable(_) => vec![text("Table"), text("Create Table")],
        Report::CreateView(_) => vec![text("View"), text("Create View")],
        Report::CreateStorage(_) => vec![text("Storage"), text("Create Storage")],
        Report::CreateCatalog(_) => vec![text("Catalog"), text("Create Catalog")],
        Report::DescribeDatabase => vec![text("name")],
        Report::DescribeTable(_) => {
            vec![text("database_name"), text("table_name"), text("name"), text("type"), flag("nullable")]
        }
        Report::DescribeCatalog { keyword: Some(keyword), .. } if is_kafka(keyword) => {
            vec![text("table_name"), text("topic_name")]
        }
        Report::DescribeStorage(_) | Report::DescribeCatalog { .. } => OPTIONS.to_vec(),
        Report::TestStorage(_) | Report::TestCatalog { .. } => {
            vec![text("check"), flag("ok").nullable(), text("detail")]
        }
        _ => system_table(report).columns.to_vec(),
    }
}

async fn rows(environment: &StatementEnvironment, report: &Report) -> Result<Vec<Row>> {
    let (home, opener) = (&environment.home, &environment.engine().sources);
    match report {
        Report::Databases => listings::databases(home).await,
        Report::Schemas => information_schema::schemata(home.clone(), TableFilter::default()).await,
        Report::AllTables => listings::all_tables(home).await,
        Report::Tables { from } => listings::tables(environment, from).await,
        Report::DescribeDatabase => listings::native_tables(home).await,
        Report::SourceTables { keyword, catalog: name } => {
            let catalogs = match name {
                Some(name) => vec![catalog(environment, Some(keyword), name).await?],
                None => sources::of_kind(home, stored_kind(environment, keyword)?).await?,
            };
            if is_kafka(keyword) {
                sources::kafka_sources(home, catalogs).await
            } else if keyword == DELTA {
                sources::located_tables(home, catalogs).await
            } else {
                sources::noted_tables(home, catalogs).await
            }
        }
        Report::History(name) => {
            Ok(environment.engine().planner.history(environment, name).await?.iter().map(commit).collect())
        }
        Report::CreateTable(name) | Report::CreateView(name) => {
            definitions::create_table(environment, name).await
        }
        Report::CreateStorage(name) => definitions::create_storage(&environment.visible_storage(name).await?),
        Report::CreateCatalog(name) => {
            definitions::create_catalog(home, &home.visible_catalog(name).await?).await
        }
        Report::DescribeTable(name) => definitions::describe_table(environment, name).await,
        Report::DescribeStorage(name) => {
            definitions::describe_storage(&environment.visible_storage(name).await?)
        }
        Report::DescribeCatalog { keyword, name } => {
            let catalog = catalog(environment, keyword.as_deref(), name).await?;
            if !keyword.as_deref().is_some_and(is_kafka) {
                return definitions::describe_catalog(home, &catalog).await;
            }
            let tables = sources::registered_tables(home, &catalog).await?;
            Ok(tables
                .iter()
                .map(|(path, options)| row![path.to_string(), sources::value(options, "topic")])
                .collect())
        }
        // A test names objects and tables that a grantee may have no grant on.
        Report::TestStorage(name) => {
            let storage = environment.visible_storage(name).await?.definition;
            home.rights.require_owner(&storage.object())?;
            Ok(checks(match opener.open_storage(storage).await {
                Ok(storage) => storage.test().await,
                Err(error) => vec![Check::failed("identity", &error)],
            }))
        }
        Report::TestCatalog { keyword, name } => {
            let catalog = catalog(environment, keyword.as_deref(), name).await?;
            home.rights.require_owner(&catalog.definition.object())?;
            Ok(checks(match opener.open(catalog).await {
                Ok(source) => source.remote.test().await,
                Err(error) => vec![Check::failed("definition", &error)],
            }))
        }
        Report::Catalogs { keyword: Some(keyword) } if !is_kafka(keyword) && keyword != ICEBERG => {
            let catalogs = sources::of_kind(home, stored_kind(environment, keyword)?).await?.into_iter();
            Ok(catalogs
                .map(|Catalog { definition, .. }| row![definition.name, definition.schema, definition.kind])
                .collect())
        }
        _ => (system_table(report).rows)(home.clone(), TableFilter::default()).await,
    }
}

/// For the reports that are one of the system tables, whole.
fn system_table(report: &Report) -> &'static Definition {
    match report {
        Report::Storages => &sources::STORAGES,
        Report::Secrets => &access::SECRETS,
        Report::Users => &access::USERS,
        Report::Tokens => &access::TOKENS,
        Report::Grants => &access::GRANTS,
        Report::Catalogs { keyword: Some(keyword) } if is_kafka(keyword) => &sources::KAFKA_CONNECTIONS,
        Report::Catalogs { keyword: Some(keyword) } if keyword == ICEBERG => &sources::ICEBERG_CATALOGS,
        _ => &sources::CATALOGS,
    }
}

async fn catalog(
    environment: &StatementEnvironment,
    keyword: Option<&str>,
    name: &QualifiedName,
) -> Result<Catalog> {
    let catalog = environment.home.visible_catalog(name).await?;
    keyword.map(|keyword| require_kind(environment, &catalog, keyword)).transpose().map(|_| catalog)
}

fn stored_kind(environment: &StatementEnvironment, keyword: &str) -> Result<&'static str> {
    Ok(environment.engine().sources.connector(keyword)?.spec().keywords.first().copied().unwrap_or_default())
}

fn is_kafka(keyword: &str) -> bool {
    [KAFKA, REDPANDA].contains(&keyword)
}

fn commit(Commit { id, committed_at, operation, references }: &Commit) -> Row {
    // No format writes a time beyond these, and its text would not be read back.
    let time = committed_at
        .and_then(DateTime::from_timestamp_micros)
        .filter(|time| (1..=9999).contains(&time.year()));
    row![id, time, operation, (!references.is_empty()).then(|| references.join(", "))]
}

fn checks(checks: Vec<Check>) -> Vec<Row> {
    checks.into_iter().map(|check| row![check.name, check.ok, check.detail]).collect()
}
