//! `CREATE`, `ALTER` and `DROP TABLE`, and `REFRESH`, wherever the table lives.

use std::sync::Arc;

use skein_api::{
    Catalog, Error, ErrorKind, OptionSpec, Registered, Registration, Result, TableHome, TablePath,
    TableRequest,
};
use skein_dialect::{CreateTable, Name, TableChange, TableName, WhenTaken};
use skein_metastore::Metastore;
use skein_planner::{Among, Parameters, TableId, find_table, split_name};

use super::columns::message_columns;
use super::{Destination, already_exists, lake, native, optional};
use crate::environment::StatementEnvironment;
use crate::sources::{Source, altered, check_options, refuse_fixed_changes};

pub(super) async fn create(
    environment: &StatementEnvironment,
    create: &CreateTable,
    parameters: &Parameters,
) -> Result<u64> {
    let (catalog, namespace, name) = split_name(&create.table)?;
    let destination = Destination::of(environment, catalog, namespace, &name.text, create.temporary).await?;
    let id = destination.id();
    if id.is_native() {
        return native::create(environment, &destination, create, parameters).await;
    }
    if let Some(query) = &create.query {
        return lake::create_as(environment, &destination, create, query, parameters).await;
    }
    let source = &source_of(environment, &id).await?;
    match source.spec.tables {
        TableHome::Engine(specs) => {
            register(environment, source, specs, destination.path.clone(), create).await?
        }
        TableHome::Source => lake::create(environment, source, id.path, create).await?,
    }
    Ok(0)
}

async fn register(
    environment: &StatementEnvironment,
    source: &Source,
    specs: &'static [OptionSpec],
    path: TablePath,
    create: &CreateTable,
) -> Result<()> {
    if !create.partition_by.is_empty() {
        return Err(Error::unsupported(format!(
            "the tables of catalog {:?} take no PARTITION BY",
            source.name
        )));
    }
    let options = check_options(specs, &format!("the tables of catalog {:?}", source.name), &create.options)?;
    let declared_columns =
        message_columns(environment, &create.columns).await?.map(|shape| shape.as_declared());
    let new = Registration { options, declared_columns };
    // Checked first so that IF NOT EXISTS, and an OR ALTER that changes nothing, work while the source is down.
    match source.registered(&path).await? {
        None => source.register(path, new).await,
        Some((id, Registered { registration: old, .. })) if create.when_taken == WhenTaken::Redefine => {
            let is_same = |spec| old.options.exposed(spec) == new.options.exposed(spec);
            if specs.iter().all(is_same) && old.declared_columns == new.declared_columns {
                return Ok(());
            }
            refuse_fixed_changes(&old.options, &new.options)?;
            let shape = source.remote.shape(&path, &new).await?;
            source.alter(id, path, Registered { registration: new, shape }).await
        }
        Some(_) => Err(already_exists(&TableId { catalog: source.name.clone(), path })),
    }
}

pub(super) fn refuse_or_alter(create: &CreateTable) -> Result<()> {
    if create.when_taken == WhenTaken::Redefine {
        return Err(Error::unsupported("CREATE OR ALTER is not supported for a table that holds rows")
            .with_hint("Use CREATE TABLE IF NOT EXISTS."));
    }
    Ok(())
}

/// A table in a catalog keeps its shape.
pub(super) async fn alter(
    environment: &StatementEnvironment,
    name: &TableName,
    if_exists: bool,
    change: &TableChange,
) -> Result<()> {
    let Some(table) = optional(find_table(environment, name, Among::Defined).await, if_exists)? else {
        return Ok(());
    };
    let no_options = || Error::unsupported(format!("table {:?} has no options to alter", table.to_string()));
    if table.is_native() {
        return native::alter(environment, &table, change).await;
    }
    let TableChange::Options(change) = change else {
        return Err(native::not_native(&table, "rename, or change the columns of,"));
    };
    let source = source_of(environment, &table).await?;
    let (id, mut registered) = source.registered(&table.path).await?.ok_or_else(no_options)?;
    let subject = format!("the tables of catalog {:?}", source.name);
    registered.registration.options = altered(&registered.registration.options, &subject, change)?;
    source.alter(id, table.path, registered).await
}

pub(super) async fn drop(environment: &StatementEnvironment, name: &TableName, purge: bool) -> Result<()> {
    let table = match find_table(environment, name, Among::Defined).await {
        Err(missing) if missing.kind() == ErrorKind::NotFound => {
            return forget_missing(environment, name, missing).await;
        }
        found => found?,
    };
    if table.is_native() {
        return environment.home.drop_table(&table.path, purge).await;
    }
    let source = source_of(environment, &table).await?;
    match source.registered(&table.path).await? {
        Some(_) if purge => {
            Err(Error::unsupported(format!("table {:?} cannot be purged", table.to_string()))
                .with_detail("Dropping it leaves its source alone."))
        }
        Some((id, _)) => {
            environment.store(move |store| store.drop_registered_table(id)).await?;
            environment.engine().archiver.forget(source.id, &table.path);
            Ok(())
        }
        None => {
            source.remote.drop_table(&table.path, purge).await?;
            let (catalog, path) = (source.id, levels(table.path));
            environment.store(move |store| store.forget_table(catalog, &path).map(|_| ())).await
        }
    }
}

/// A table that another client dropped stays in `system.iceberg_tables` until it is dropped here.
async fn forget_missing(environment: &StatementEnvironment, name: &TableName, missing: Error) -> Result<()> {
    let (Some(catalog), namespace, name) = split_name(name)? else { return Err(missing) };
    let Ok(source) = environment.owned_source(&catalog).await else { return Err(missing) };
    let written: Vec<Name> = namespace.iter().chain([name]).cloned().collect();
    let means = |name: &Name, level: &String| {
        *level == name.text || !name.quoted && level.eq_ignore_ascii_case(&name.text)
    };
    let forget = move |store: &Metastore| {
        let mut noted = store.noted_tables(source.id)?.into_iter().map(|(_, path)| path);
        let path = noted.find(|path| {
            path.len() == written.len() && written.iter().zip(path).all(|(name, level)| means(name, level))
        });
        store.forget_table(source.id, &path.ok_or(missing)?).map(|_| ())
    };
    environment.store(forget).await
}

pub(super) async fn note(environment: &StatementEnvironment, source: &Source, path: TablePath) -> Result<()> {
    let (catalog, path) = (source.id, levels(path));
    environment.store(move |store| store.note_table(catalog, &path)).await
}

fn levels(TablePath { mut namespace, name }: TablePath) -> Vec<String> {
    namespace.push(name);
    namespace
}

/// Stores a registered table's shape afresh. Any other table is read afresh by every statement, so
/// this only checks that it opens, and notes it for the listings.
pub(super) async fn refresh(environment: &StatementEnvironment, name: &TableName) -> Result<()> {
    let table = find_table(environment, name, Among::Defined).await?;
    if table.is_native() {
        return Err(Error::invalid(format!(
            "table {:?} is native, and has nothing to refresh",
            table.to_string()
        )));
    }
    let source = source_of(environment, &table).await?;
    match source.registered(&table.path).await? {
        Some((id, registered)) => {
            let shape = source.remote.shape(&table.path, &registered.registration).await?;
            environment.store(move |store| store.set_shape(id, &shape.0)).await
        }
        None => {
            source.open_table(TableRequest::of(table.path.clone())).await?;
            note(environment, &source, table.path).await
        }
    }
}

/// Only its owner may define a catalog's tables: `topic = ...` would defeat a grant on a pattern.
async fn source_of(environment: &StatementEnvironment, table: &TableId) -> Result<Arc<Source>> {
    environment.owned_source(&Name::exact(&table.catalog).into()).await
}

pub(super) fn needs_columns(table: &TableName) -> Error {
    Error::invalid(format!("table {table} needs a list of columns"))
}
