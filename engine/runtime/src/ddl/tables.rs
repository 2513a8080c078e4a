//! `CREATE TABLE`, `DROP TABLE` and `REFRESH`, wherever the table lives.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use futures::{StreamExt, stream};
use skein_api::{
    Catalog, Error, NewTable, OptionSpec, PartitionTerm, Registration, Result, TableHome, TablePath,
    TableRequest, Transform,
};
use skein_dialect::{self as dialect, CreateTable, Name, TableName};
use skein_planner::{Parameters, TableId, TableKind, column_type, find_table, split_name};

use super::{Destination, already_exists, properties};
use crate::environment::StatementEnvironment;
use crate::native::NewNativeTable;
use crate::sources::{Source, check_options};

pub(super) async fn create(
    environment: &StatementEnvironment,
    create: &CreateTable,
    parameters: &Parameters,
) -> Result<u64> {
    let (catalog, namespace, name) = split_name(&create.table)?;
    let destination = Destination::of(environment, catalog, namespace, &name.text, create.temporary).await?;
    let Some(source) = &destination.source else {
        return create_native(environment, &destination, create, parameters).await;
    };
    if create.query.is_some() {
        return Err(Error::unsupported(format!(
            "CREATE TABLE ... AS is not supported in catalog {:?}",
            source.name
        )));
    }
    match source.spec.tables {
        TableHome::Engine(specs) => register(source, specs, destination.path.clone(), create).await?,
        TableHome::Source => create_in_source(source, destination.path.clone(), create).await?,
    }
    Ok(0)
}

async fn create_native(
    environment: &StatementEnvironment,
    destination: &Destination,
    create: &CreateTable,
    parameters: &Parameters,
) -> Result<u64> {
    if !create.options.is_empty() || !create.partition_by.is_empty() {
        return Err(Error::unsupported("a native table takes neither WITH nor PARTITION BY")
            .with_hint("To create a table in a catalog, name it catalog=>table."));
    }
    // This spares running the query.
    if destination.is_taken(environment).await? {
        return Err(already_exists(&destination.id()));
    }
    let (columns, rows) = match &create.query {
        Some(query) => {
            let bound =
                environment.engine().planner.bind_query(environment, query, &parameters.types()).await?;
            let planned = bound.plan(parameters).await?;
            (Arc::clone(planned.schema()), planned.run()?)
        }
        None => (required_columns(create, TableKind::Native)?, stream::empty().boxed()),
    };
    destination
        .create_native(
            environment,
            NewNativeTable::new(destination.path.name.clone(), &columns, rows, false)?,
        )
        .await
}

async fn register(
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
    // Checked first so that IF NOT EXISTS works while the source is down.
    if source.registered(&path).await?.is_some() {
        return Err(already_exists(&TableId { catalog: source.name.clone(), path }));
    }
    let declared_columns = columns(create, TableKind::Native)?;
    source.register(path, Registration { options, declared_columns }).await
}

async fn create_in_source(source: &Source, path: TablePath, create: &CreateTable) -> Result<()> {
    let schema = required_columns(create, TableKind::Lake)?;
    let partition_by = create.partition_by.iter().map(partition_term).collect();
    source
        .remote
        .create_table(NewTable { path, schema, partition_by, properties: properties(&create.options) })
        .await
}

pub(super) async fn drop(environment: &StatementEnvironment, name: &TableName, purge: bool) -> Result<()> {
    let table = find_table(environment, name).await?;
    if table.is_native() {
        return environment.home.drop_table(&table.path, purge).await;
    }
    let source = source_of(environment, &table).await?;
    match source.registered(&table.path).await? {
        Some(_) if purge => {
            Err(Error::unsupported(format!("table {:?} cannot be purged", table.to_string()))
                .with_detail("Dropping it leaves its source alone."))
        }
        Some((id, _)) => environment.engine().store.call(move |store| store.drop_registered_table(id)).await,
        None => source.remote.drop_table(&table.path, purge).await,
    }
}

/// Stores a registered table's shape afresh. Any other table is read afresh by every statement, so
/// this only checks that it opens.
pub(super) async fn refresh(environment: &StatementEnvironment, name: &TableName) -> Result<()> {
    let table = find_table(environment, name).await?;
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
            environment.engine().store.call(move |store| store.set_shape(id, &shape.0)).await
        }
        None => source
            .open_table(TableRequest { path: table.path, registered: None, version: None })
            .await
            .map(|_| ()),
    }
}

async fn source_of(environment: &StatementEnvironment, table: &TableId) -> Result<Arc<Source>> {
    environment.source(&Name::exact(&table.catalog).into()).await
}

fn columns(create: &CreateTable, kind: TableKind) -> Result<Option<Arc<Schema>>> {
    let field = |column: &dialect::Column| {
        let data_type = column_type(&column.data_type, kind)
            .map_err(|error| error.context(format!("cannot create column {:?}", column.name.text)))?;
        Ok(Field::new(&column.name.text, data_type, column.nullable))
    };
    let fields = create.columns.iter().map(field).collect::<Result<Vec<_>>>()?;
    Ok((!fields.is_empty()).then(|| Arc::new(Schema::new(fields))))
}

fn required_columns(create: &CreateTable, kind: TableKind) -> Result<Arc<Schema>> {
    columns(create, kind)?
        .ok_or_else(|| Error::invalid(format!("table {} needs a list of columns", create.table)))
}

fn partition_term(term: &dialect::PartitionTerm) -> PartitionTerm {
    let transform = match term.transform {
        dialect::Transform::Identity => Transform::Identity,
        dialect::Transform::Bucket(buckets) => Transform::Bucket(buckets),
        dialect::Transform::Truncate(width) => Transform::Truncate(width),
        dialect::Transform::Year => Transform::Year,
        dialect::Transform::Month => Transform::Month,
        dialect::Transform::Day => Transform::Day,
        dialect::Transform::Hour => Transform::Hour,
    };
    PartitionTerm { source: term.source.iter().map(|name| name.text.clone()).collect(), transform }
}
