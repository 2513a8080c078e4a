//! `COPY ... FROM` and `COPY ... TO`.

use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray};
use arrow::datatypes::{Schema, SchemaRef};
use futures::{StreamExt, TryStreamExt, future};
use skein_api::{Error, ErrorKind, Result, from_datafusion};
use skein_dialect::{CopyFrom, CopyTo, Name, Privilege};
use skein_files::{ByteStream, Export, FileOptions, load_stream};
use skein_planner::{Parameters, TableColumns, pick};

use super::Clauses;
use crate::environment::StatementEnvironment;
use crate::outcome::{Outcome, Rows, text_schema};
use crate::sources::Intent;

/// The one column of `COPY ... TO STDOUT`, whose values are to be put end to end.
pub(crate) const STDOUT_COLUMN: &str = "stdout";

/// Adds all the rows or none, and returns their number.
pub(crate) async fn load(
    environment: &StatementEnvironment,
    copy: &CopyFrom,
    stdin: Option<ByteStream>,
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
        (None, Some(bytes)) => {
            let options =
                FileOptions::for_reading(options_of_stream(&clauses)?, &environment.settings.time_zone)?;
            vec![load_stream(bytes, &options, &columns)?]
        }
        (None, None) => {
            return Err(Error::unsupported("COPY FROM STDIN was sent with no data")
                .with_hint("Run it in `skein sql`. From a driver, use its bulk ingest."));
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
        let options = FileOptions::for_writing(options_of_stream(&clauses)?, zone)?;
        if !keys.is_empty() {
            return Err(Error::invalid("COPY TO STDOUT takes no PARTITION_BY"));
        }
        return Ok(as_rows(Export::stream(&options, &columns, query.plan(parameters).await?.run()?)?));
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

fn options_of_stream(clauses: &Clauses) -> Result<impl Iterator<Item = (&str, &str)>> {
    if !clauses.access.pairs.is_empty() {
        return Err(Error::invalid("STDIN and STDOUT take neither a storage nor credentials"));
    }
    Ok(clauses.format_options())
}

fn as_rows(text: ByteStream) -> Outcome {
    let schema = text_schema(STDOUT_COLUMN);
    let columns = Arc::clone(&schema);
    let batches = text.try_filter(|piece| future::ready(!piece.is_empty())).map(move |piece| {
        let piece = StringArray::from(vec![String::from_utf8_lossy(&piece?).as_ref()]);
        RecordBatch::try_new(Arc::clone(&columns), vec![Arc::new(piece)])
            .map_err(|error| from_datafusion(error.into()))
    });
    Outcome::Rows(Rows { schema, batches: batches.boxed() })
}
