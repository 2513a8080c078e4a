//! `DESCRIBE` and `SHOW CREATE` of one object. Sensitive values are masked.

use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use secrecy::ExposeSecret;
use skein_api::{Declaration, Error, MASK, Options, Result, SQL_TYPE_KEY};
use skein_dialect::{Name, TableName};
use skein_metastore::{Catalog, NativeTable, NativeTableDefinition, Object, Storage, StoredOption};
use skein_planner::{Among, TableColumns, find_table};
use skein_storage::StorageType;

use crate::environment::StatementEnvironment;
use crate::external::{ExternalTable, NAME};
use crate::home::Home;
use crate::sources::load_options;
use crate::system::sources::{ICEBERG, catalog_options};
use crate::text_rows::{Row, row};
use crate::type_names::declared_type;

pub(super) async fn describe_table(environment: &StatementEnvironment, name: &TableName) -> Result<Vec<Row>> {
    let (id, columns) = environment.columns(name).await?;
    let table = if id.is_native() { id.path.name.clone() } else { id.path.to_string() };
    let describe = |(field, declared): (&FieldRef, &Declaration)| {
        row![id.catalog, table, field.name(), sql_type(field, declared), field.is_nullable()]
    };
    Ok(columns.fields.iter().zip(&columns.declarations).map(describe).collect())
}

pub(super) fn describe_storage(storage: &Storage) -> Result<Vec<Row>> {
    let mut rows = vec![row!["type", storage.definition.kind], row!["owner", storage.definition.owner]];
    rows.extend(storage_options(storage)?.masked().map(|(key, value)| row![key, value]));
    Ok(rows)
}

pub(super) async fn describe_catalog(home: &Home, catalog: &Catalog) -> Result<Vec<Row>> {
    let (definition, options) = (&catalog.definition, catalog_options(home, &catalog.definition)?);
    let mut rows = vec![row!["type", definition.kind], row!["owner", definition.owner]];
    rows.extend(storage_name(home, catalog).await?.map(|storage| row!["storage", storage]));
    rows.extend(home.visible_lake_of(catalog).await?.map(|lake| row!["using_catalog", qualified(&lake)]));
    rows.extend(options.masked().map(|(key, value)| row![key, value]));
    let always: &[&str] = if definition.kind == ICEBERG { &["warehouse", "auth_type"] } else { &[] };
    rows.extend(
        always
            .iter()
            .filter(|name| options.masked().all(|(key, _)| key != **name))
            .map(|name| row![name, ""]),
    );
    Ok(rows)
}

pub(super) fn create_storage(storage: &Storage) -> Result<Vec<Row>> {
    let (definition, with) = (&storage.definition, with_clause(&storage_options(storage)?));
    Ok(vec![row![
        definition.name,
        format!("CREATE STORAGE {} TYPE = {}{with}", qualified(&definition.object()), definition.kind)
    ]])
}

pub(super) async fn create_catalog(home: &Home, catalog: &Catalog) -> Result<Vec<Row>> {
    let definition = &catalog.definition;
    let storage =
        storage_name(home, catalog).await?.map(|name| format!(" STORAGE {name}")).unwrap_or_default();
    let lake = home.visible_lake_of(catalog).await?;
    let link = lake.map(|lake| format!(" USING CATALOG {}", qualified(&lake))).unwrap_or_default();
    let (name, with) = (qualified(&definition.object()), with_clause(&catalog_options(home, definition)?));
    Ok(vec![row![definition.name, format!("CREATE {} CATALOG {name}{storage}{link}{with}", definition.kind)]])
}

/// Of a view too.
pub(super) async fn create_table(environment: &StatementEnvironment, name: &TableName) -> Result<Vec<Row>> {
    let (home, id) = (&environment.home, find_table(environment, name, Among::Defined).await?);
    let path: Vec<_> = id
        .path
        .namespace
        .iter()
        .chain([&id.path.name])
        .map(|part| Name::spelling(part).to_string())
        .collect();
    let path = path.join(".");
    let statement = if !id.is_native() {
        let source =
            home.engine.sources.open(home.find_catalog(&Name::exact(&id.catalog).into()).await?).await?;
        let (_, table) = source.registered(&id.path).await?.ok_or_else(|| {
            Error::unsupported(format!("table {:?} is defined in its source", id.to_string()))
                .with_hint("Use DESCRIBE.")
        })?;
        let columns =
            table.registration.declared_columns.as_deref().map(plain_column_list).unwrap_or_default();
        format!(
            "CREATE TABLE {}=>{path}{columns}{}",
            Name::spelling(&id.catalog),
            with_clause(&table.registration.options)
        )
    } else {
        let found = home.engine.native.find(&id.path).await?;
        let found = found.filter(|found| found.is_external || found.definition.view.is_some());
        if found.is_some() {
            // Its text tells what it hides.
            home.rights.require_owner(&Object::table(&id.path.namespace.concat(), &id.path.name))?;
        }
        match found {
            Some(NativeTable { definition: NativeTableDefinition { view: Some(view), .. }, .. }) => {
                let columns: Vec<_> =
                    view.columns.iter().map(|column| Name::spelling(column).to_string()).collect();
                format!("CREATE VIEW {path} ({}) AS {}", columns.join(", "), view.query)
            }
            Some(external) => {
                create_external_table(&path, &ExternalTable::load(&home.engine.store, &external).await?)
            }
            None => format!("CREATE TABLE {path}{}", column_list(&environment.columns(name).await?.1)),
        }
    };
    Ok(vec![row![id.path.name, statement]])
}

fn storage_options(storage: &Storage) -> Result<Options> {
    load_options(StorageType::named(&storage.definition.kind)?.options, &storage.definition.options)
}

async fn storage_name(home: &Home, catalog: &Catalog) -> Result<Option<String>> {
    let Some(id) = catalog.definition.storage else { return Ok(None) };
    let storage = home.engine.store.call(move |store| store.storage_by_id(id)).await?;
    Ok(storage.map(|storage| qualified(&storage.definition.object())))
}

fn qualified(object: &Object) -> String {
    format!("{}.{}", Name::spelling(&object.schema), Name::spelling(&object.name))
}

fn create_external_table(path: &str, table: &ExternalTable) -> String {
    let shown =
        |option: &StoredOption| literal(if option.sensitive { MASK } else { option.value.expose_secret() });
    let stored_as = |declared: &Option<SchemaRef>, format: &str, options: &[StoredOption], location: &str| {
        let columns = declared.as_deref().map(plain_column_list).unwrap_or_default();
        let options: Vec<_> =
            options.iter().map(|option| format!("{} {}", literal(&option.key), shown(option))).collect();
        let options =
            if options.is_empty() { String::new() } else { format!(" OPTIONS ({})", options.join(", ")) };
        format!(
            "CREATE EXTERNAL TABLE {path}{columns} STORED AS {format}{options} LOCATION {}",
            literal(location)
        )
    };
    let take = |options: Vec<StoredOption>, key: &str| {
        let (taken, others): (Vec<_>, Vec<_>) = options.into_iter().partition(|option| option.key == key);
        (String::from_iter(taken.iter().map(|option| option.value.expose_secret())), others)
    };
    match table {
        ExternalTable::Files { location, clauses, declared } => {
            let (format, options) = take(clauses.to_stored(), "format");
            stored_as(declared, &format, &options, location)
        }
        ExternalTable::Database { options, name, declared, .. } => {
            let (location, mut options) = take(options.clone(), "url");
            options.insert(
                0,
                StoredOption { key: NAME.to_owned(), value: name.as_str().into(), sensitive: false },
            );
            stored_as(declared, "TABLE", &options, &location)
        }
        ExternalTable::Engine { keyword, options, columns } => {
            let options: Vec<_> =
                options.iter().map(|option| format!("\"{}\" = {}", option.key, shown(option))).collect();
            let (columns, options) = (plain_column_list(columns), options.join(", "));
            format!("CREATE EXTERNAL TABLE {path}{columns} ENGINE = {keyword} WITH ({options})")
        }
    }
}

fn plain_column_list(columns: &Schema) -> String {
    let declare = |field: &FieldRef| Declaration {
        sql_type: field.metadata().get(SQL_TYPE_KEY).cloned(),
        default: None,
    };
    let declarations = columns.fields().iter().map(declare).collect();
    column_list(&TableColumns { fields: columns.fields().clone(), declarations })
}

fn column_list(columns: &TableColumns) -> String {
    let declare = |(field, declared): (&FieldRef, &Declaration)| {
        let constraint = if field.is_nullable() { "" } else { " NOT NULL" };
        let default = declared.default.as_ref().map(|text| format!(" DEFAULT {text}")).unwrap_or_default();
        format!("{} {}{constraint}{default}", Name::spelling(field.name()), sql_type(field, declared))
    };
    format!(
        " ({})",
        columns.fields.iter().zip(&columns.declarations).map(declare).collect::<Vec<_>>().join(", ")
    )
}

fn sql_type(field: &FieldRef, declared: &Declaration) -> String {
    declared.sql_type.clone().unwrap_or_else(|| declared_type(field.data_type()))
}

fn with_clause(options: &Options) -> String {
    let pairs: Vec<_> = options.masked().map(|(key, value)| format!("{key} = {}", literal(value))).collect();
    if pairs.is_empty() { String::new() } else { format!(" WITH ({})", pairs.join(", ")) }
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
