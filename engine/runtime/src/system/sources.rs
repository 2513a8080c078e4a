//! The catalogs, storages and registered tables that a user has some grant on. No source is asked.
//!
//! The layout of these tables is Redpanda SQL's, so they name two kinds of catalog and their options.

use futures::FutureExt;
use skein_api::{Options, Result, TableHome, TablePath};
use skein_metastore::{Catalog, CatalogDefinition, Metastore};
use skein_planner::NATIVE_CATALOG;
use skein_storage::StorageType;

use super::{Definition, SYSTEM};
use crate::home::Home;
use crate::sources::load_options;
use crate::text_rows::{Row, int, row, text};

pub(crate) const KAFKA: &str = "KAFKA";
/// What listings call [`KAFKA`].
pub(crate) const REDPANDA: &str = "REDPANDA";
pub(crate) const DELTA: &str = "DELTA";
pub(crate) const ICEBERG: &str = "ICEBERG";

pub(crate) const CATALOGS: Definition = Definition {
    schema: SYSTEM,
    name: "catalogs",
    columns: &[text("name"), text("namespace_name"), text("type")],
    rows: |home, _| catalogs(home).boxed(),
};

pub(crate) const KAFKA_CONNECTIONS: Definition = Definition {
    schema: SYSTEM,
    name: "kafka_connections",
    columns: &[
        text("database_name"),
        text("namespace_name"),
        text("name"),
        text("options"),
        text("iceberg_catalog").nullable(),
    ],
    rows: |home, _| kafka_connections(home).boxed(),
};

pub(crate) const KAFKA_SOURCES: Definition = Definition {
    schema: SYSTEM,
    name: "kafka_sources",
    columns: &[
        text("database_name"),
        text("namespace_name"),
        text("name"),
        text("connection_name"),
        text("topic_name"),
        text("subject_name"),
        text("lookup_policy"),
        text("error_handling_policy"),
        text("struct_mapping_policy"),
        text("output_schema_full_message_name"),
    ],
    rows: |home, _| async move { kafka_sources(&home, of_kind(&home, KAFKA).await?).await }.boxed(),
};

pub(crate) const ICEBERG_CATALOGS: Definition = Definition {
    schema: SYSTEM,
    name: "iceberg_catalogs",
    columns: &[
        text("name"),
        text("uri"),
        text("warehouse"),
        text("auth_type"),
        text("namespace_name"),
        text("database_name"),
    ],
    rows: |home, _| iceberg_catalogs(home).boxed(),
};

pub(crate) const ICEBERG_TABLES: Definition = Definition {
    schema: SYSTEM,
    name: "iceberg_tables",
    columns: &[text("database_name"), text("namespace_name"), text("catalog_name"), text("name"), int("oid")],
    rows: |home, _| async move { noted_tables(&home, of_kind(&home, ICEBERG).await?).await }.boxed(),
};

pub(crate) const STORAGES: Definition = Definition {
    schema: SYSTEM,
    name: "storage_connections",
    columns: &[text("name"), text("type"), text("schema_name"), text("database_name"), text("parameters")],
    rows: |home, _| storages(home).boxed(),
};

pub(crate) async fn of_kind(home: &Home, kind: &str) -> Result<Vec<Catalog>> {
    Ok(home.visible_catalogs().await?.into_iter().filter(|catalog| catalog.definition.kind == kind).collect())
}

pub(crate) fn catalog_options(home: &Home, catalog: &CatalogDefinition) -> Result<Options> {
    load_options(home.engine.sources.connector(&catalog.kind)?.spec().catalog_options, &catalog.options)
}

/// The value or default of an option, or else empty, even if its connector does not declare it.
pub(crate) fn value<'a>(options: &'a Options, name: &str) -> &'a str {
    options
        .specs()
        .iter()
        .find(|spec| spec.name == name)
        .and_then(|spec| options.text(spec.name))
        .unwrap_or_default()
}

/// The registered tables of a catalog that the user may see.
pub(crate) async fn registered_tables(home: &Home, catalog: &Catalog) -> Result<Vec<(TablePath, Options)>> {
    let TableHome::Engine(specs) = home.engine.sources.connector(&catalog.definition.kind)?.spec().tables
    else {
        return Ok(Vec::new());
    };
    let (id, object, rights) = (catalog.id, catalog.definition.object(), home.rights.clone());
    let list = move |store: &Metastore| {
        let mut tables = Vec::new();
        for (namespace, name) in store.registered_table_names(id)? {
            let path = TablePath { namespace, name };
            if rights.sees_in_catalog(&object, &path)
                && let Some(table) = store.registered_table(id, &path.namespace, &path.name)?
            {
                tables.push((path, load_options(specs, &table.definition.options)?));
            }
        }
        Ok(tables)
    };
    home.engine.store.call(list).await
}

async fn catalogs(home: Home) -> Result<Vec<Row>> {
    let catalogs = home.visible_catalogs().await?.into_iter().map(|catalog| catalog.definition);
    Ok(catalogs
        .map(|catalog| {
            row![catalog.name, catalog.schema, if catalog.kind == KAFKA { REDPANDA } else { &catalog.kind }]
        })
        .collect())
}

async fn kafka_connections(home: Home) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for catalog in of_kind(&home, KAFKA).await? {
        let (definition, options) = (&catalog.definition, catalog_options(&home, &catalog.definition)?);
        let options: Vec<_> = options.masked().map(|(key, value)| format!("{key}: {value}")).collect();
        let lake = home.visible_lake_of(&catalog).await?.map(|lake| format!("{}.{}", lake.schema, lake.name));
        rows.push(row![NATIVE_CATALOG, definition.schema, definition.name, options.join(", "), lake]);
    }
    Ok(rows)
}

pub(crate) async fn kafka_sources(home: &Home, catalogs: Vec<Catalog>) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for catalog in catalogs {
        for (path, options) in registered_tables(home, &catalog).await? {
            let option = |name| value(&options, name);
            rows.push(row![
                NATIVE_CATALOG,
                catalog.definition.schema,
                path.to_string(),
                catalog.definition.name,
                option("topic"),
                option("schema_subject"),
                if option("schema_lookup_policy") == "LATEST" { "LATEST_SCHEMA" } else { "RECORD_SCHEMA_ID" },
                option("error_handling_policy"),
                option("struct_mapping_policy"),
                option("output_schema_message_full_name"),
            ]);
        }
    }
    Ok(rows)
}

async fn iceberg_catalogs(home: Home) -> Result<Vec<Row>> {
    let describe = |Catalog { definition, .. }| {
        let options = catalog_options(&home, &definition)?;
        let [uri, warehouse, auth_type] = ["uri", "warehouse", "auth_type"].map(|name| value(&options, name));
        Ok(row![definition.name, uri, warehouse, auth_type, definition.schema, NATIVE_CATALOG])
    };
    of_kind(&home, ICEBERG).await?.into_iter().map(describe).collect()
}

pub(crate) async fn noted_tables(home: &Home, catalogs: Vec<Catalog>) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for Catalog { id, definition, .. } in catalogs {
        for (number, mut namespace) in home.engine.store.call(move |store| store.noted_tables(id)).await? {
            let path = TablePath { name: namespace.pop().unwrap_or_default(), namespace };
            if home.rights.sees_in_catalog(&definition.object(), &path) {
                rows.push(row![NATIVE_CATALOG, definition.schema, definition.name, path.to_string(), number]);
            }
        }
    }
    Ok(rows)
}

pub(crate) async fn located_tables(home: &Home, catalogs: Vec<Catalog>) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for catalog in catalogs {
        for (path, options) in registered_tables(home, &catalog).await? {
            rows.push(row![catalog.definition.name, path.to_string(), value(&options, "location")]);
        }
    }
    Ok(rows)
}

async fn storages(home: Home) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for storage in home.visible_storages().await?.into_iter().map(|storage| storage.definition) {
        let options = load_options(StorageType::named(&storage.kind)?.options, &storage.options)?;
        let shown = options.given().filter_map(|(spec, _)| Some((spec.name, options.text(spec.name)?)));
        let kind = if storage.kind == "ABS" { "azure".to_owned() } else { storage.kind.to_lowercase() };
        rows.push(row![
            storage.name,
            kind,
            storage.schema,
            NATIVE_CATALOG,
            serde_json::Value::from_iter(shown).to_string()
        ]);
    }
    Ok(rows)
}
