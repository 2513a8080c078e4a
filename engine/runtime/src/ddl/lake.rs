//! Creating a table in a source that keeps the definition itself, as an Iceberg catalog does.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, Fields, Schema};
use futures::StreamExt;
use skein_api::{Error, NewTable, PartitionTerm, Result, TableHome, TablePath, Transform, from_datafusion};
use skein_dialect::{self as dialect, CreateTable, Name, Privilege, ast};
use skein_planner::{Environment, Parameters, TableId, TableKind};

use super::columns::foreign_columns;
use super::tables::{needs_columns, note, refuse_or_alter};
use super::{Destination, already_exists, properties};
use crate::Rows;
use crate::environment::StatementEnvironment;
use crate::sources::Source;

pub(super) async fn create(
    environment: &StatementEnvironment,
    source: &Source,
    path: TablePath,
    create: &CreateTable,
) -> Result<()> {
    refuse_or_alter(create)?;
    let schema = foreign_columns(environment, &create.columns, TableKind::Lake).await?;
    let table = NewTable {
        path: path.clone(),
        schema: schema.ok_or_else(|| needs_columns(&create.table))?,
        partition_by: create.partition_by.iter().map(partition_term).collect(),
        properties: properties(&create.options),
    };
    source.remote.create_table(table).await?;
    note(environment, source, path).await
}

pub(super) async fn create_as(
    environment: &StatementEnvironment,
    destination: &Destination,
    create: &CreateTable,
    query: &ast::Query,
    parameters: &Parameters,
) -> Result<u64> {
    let id = destination.id();
    let target = Target::authorise(environment, &id).await?;
    if !create.options.is_empty() {
        // A property can send the table's files anywhere in the storage.
        environment.owned_source(&Name::exact(&id.catalog).into()).await?;
    }
    refuse_or_alter(create)?;
    // This spares running the query.
    if destination.is_taken(environment).await? {
        return Err(already_exists(&id));
    }
    let bound = environment.engine().planner.bind_query(environment, query, &parameters.types()).await?;
    let rows = Rows { schema: Arc::clone(bound.schema()), batches: bound.plan(parameters).await?.run()? };
    let partition_by = create.partition_by.iter().map(partition_term).collect();
    target.fill(environment, rows, partition_by, properties(&create.options)).await
}

/// A table that the user may create from rows.
pub(crate) struct Target {
    source: Arc<Source>,
    path: TablePath,
}

impl Target {
    pub(crate) async fn authorise(environment: &StatementEnvironment, table: &TableId) -> Result<Self> {
        environment.authorise(Privilege::Insert, table).await?;
        let catalog = environment.home.find_catalog(&Name::exact(&table.catalog).into()).await?;
        let source = environment.engine().sources.open(catalog).await?;
        if matches!(source.spec.tables, TableHome::Engine(_)) {
            return Err(Error::unsupported(format!(
                "CREATE TABLE ... AS is not supported in catalog {:?}",
                source.name
            ))
            .with_detail("Skein only reads its tables."));
        }
        Ok(Self { source, path: table.path.clone() })
    }

    /// Returns the number of rows. As in PostgreSQL, no column is made NOT NULL.
    pub(crate) async fn fill(
        self,
        environment: &StatementEnvironment,
        rows: Rows,
        partition_by: Vec<PartitionTerm>,
        properties: BTreeMap<String, String>,
    ) -> Result<u64> {
        let columns = rows.schema.fields().iter().map(|column| Field::clone(column).with_nullable(true));
        let schema = Arc::new(Schema::new(columns.collect::<Fields>()));
        let table =
            NewTable { path: self.path.clone(), schema: Arc::clone(&schema), partition_by, properties };
        let batches = rows.batches.map(move |batch| {
            RecordBatch::try_new(Arc::clone(&schema), batch?.columns().to_vec())
                .map_err(|error| from_datafusion(error.into()))
        });
        let count = self.source.remote.create_table_as(table, batches.boxed()).await?;
        note(environment, &self.source, self.path).await.map(|()| count)
    }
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
