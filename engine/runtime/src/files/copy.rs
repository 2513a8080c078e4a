//! `COPY ... FROM` and `COPY ... TO`.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use skein_api::{Error, ErrorKind, Result, from_datafusion};
use skein_dialect::{CopyFrom, CopyTo, Name, Privilege};
use skein_files::{Export, FileOptions};
use skein_planner::{Parameters, TableColumns, pick};

use super::Clauses;
use super::stdio::{Stdin, Stdout};
use crate::environment::StatementEnvironment;
use crate::outcome::Outcome;
use crate::sources::Intent;

/// Adds all the rows or none, and returns their number.
pub(crate) async fn load(
    environment: &StatementEnvironment,
    copy: &CopyFrom,
    stdin: Option<Stdin>,
) -> Result<u64> {
    let engine = environment.engine();
    let (_, table) = engine.planner.columns(environment, &copy.table, Privilege::Insert).await?;
    if !copy.options.partition_by.is_empty() {
        return Err(Error::invalid("COPY FROM takes no PARTITION_BY")
            .with_hint("Folders named key=value are found by themselves."));
    }
    let (mut clauses, columns) = (Clauses::of_copy(&copy.options), listed_columns(&table, &copy.columns)?);
    clauses.access.settle(environment).await?;
    let parts = match (&copy.path, stdin) {
        (Some(path), _) => {
            let defaults = table
                .fields
                .iter()
                .zip(&table.declarations)
                .filter(|(_, declared)| declared.default.is_some());
            let defaults: Vec<_> = defaults.map(|(field, _)| field.name().clone()).collect();
            environment
                .file_set(path, &clauses)
                .await?
                .load(&columns, !copy.columns.is_empty(), &defaults)
                .await?
        }
        (None, Some(stdin)) => vec![stdin.read(&clauses, &columns, &environment.settings.time_zone).await?],
        (None, None) => {
            return Err(Error::unsupported("COPY FROM STDIN was sent with no data")
                .with_hint("Run it in `skein sql` or psql. From a driver, use its bulk ingest."));
        }
    };
    let parts =
        parts.into_iter().map(|rows| (rows.schema, engine.pools.queries.read_ahead(rows.batches))).collect();
    let insert = async {
        engine.planner.bind_upload(environment, &copy.table, parts).await?.run(&Parameters::default()).await
    };
    insert.await.map_err(|error| match &copy.path {
        // A value that was read rightly, and does not suit its column.
        Some(path) if error.kind() == ErrorKind::Invalid => error.context(format!("could not load {path:?}")),
        _ => error,
    })
}

pub(crate) async fn export(
    environment: &StatementEnvironment,
    copy: &CopyTo,
    parameters: &Parameters,
) -> Result<Outcome> {
    let (engine, mut clauses) = (environment.engine(), Clauses::of_copy(&copy.options));
    clauses.access.settle(environment).await?;
    let query =
        engine.planner.bind_query(environment, &copy.query, &parameters.types()).await?.in_stable_order();
    let (columns, zone) = (Arc::clone(query.schema()), &environment.settings.time_zone);
    let keys = positions(&columns, &copy.options.partition_by)?;
    let Some(path) = &copy.path else {
        let stdout = Stdout::new(&clauses, zone)?;
        if !keys.is_empty() {
            return Err(Error::invalid("COPY TO STDOUT takes no PARTITION_BY"));
        }
        return stdout.write(&columns, query.plan(parameters).await?.run()?).map(Outcome::Rows);
    };
    let options = FileOptions::for_writing(clauses.format_options(), zone)?;
    let (storage, location) = environment.storage_for(path, &clauses.access, Intent::Write).await?;
    let export = Export::new(storage, &location, &options, &columns, keys)?;
    export
        .write(engine.pools.queries.read_ahead(query.plan(parameters).await?.run()?))
        .await
        .map(Outcome::Done)
}

fn listed_columns(table: &TableColumns, names: &[Name]) -> Result<SchemaRef> {
    let all = Schema::new(table.fields.clone());
    if names.is_empty() {
        return Ok(Arc::new(all));
    }
    all.project(&positions(&all, names)?).map(Arc::new).map_err(|error| from_datafusion(error.into()))
}

fn positions(columns: &Schema, names: &[Name]) -> Result<Vec<usize>> {
    let position = |name: &Name| {
        let found = pick("column", name, columns.fields().iter().enumerate(), |(_, field)| field.name())?;
        found.map(|(position, _)| position).ok_or_else(|| {
            Error::invalid(format!("column {:?} does not exist", name.text))
                .suggest(&name.text, columns.fields().iter().map(|field| field.name()))
        })
    };
    names.iter().map(position).collect()
}
