//! Loading rows that a client streams in, as one atomic write.

use std::collections::BTreeMap;

use skein_api::{Error, Result};
use skein_dialect::{Name, TableName};
use skein_planner::Parameters;

use crate::Rows;
use crate::ddl::{Destination, already_exists, lake};
use crate::environment::StatementEnvironment;
use crate::native::{NewNativeTable, Shape};

/// The names are exact.
#[derive(Clone, Debug)]
pub struct Ingest {
    pub catalog: Option<String>,
    pub schema: Option<String>,
    pub table: String,
    pub temporary: bool,
    /// Whether a missing table is created, or is an error.
    pub creates: bool,
    pub if_exists: IfExists,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfExists {
    Fail,
    /// Columns are matched by name, and those left out take their defaults.
    Append,
    Replace,
}

pub(crate) async fn run(environment: &StatementEnvironment, ingest: Ingest, rows: Rows) -> Result<u64> {
    if ingest.table.is_empty() || rows.schema.fields().is_empty() {
        return Err(Error::invalid("an ingest needs a table name and at least one column"));
    }
    let catalog =
        ingest.catalog.filter(|catalog| !catalog.is_empty()).map(|catalog| Name::exact(catalog).into());
    let namespace: Vec<Name> =
        ingest.schema.into_iter().filter(|schema| !schema.is_empty()).map(Name::exact).collect();
    let destination =
        Destination::of(environment, catalog, &namespace, &ingest.table, ingest.temporary).await?;

    let id = destination.id();
    match (destination.is_taken(environment).await?, ingest.if_exists) {
        (true, IfExists::Fail) => Err(already_exists(&id)),
        (true, IfExists::Append) => {
            let path = id.path.namespace.iter().chain([&id.path.name]).map(Name::exact).collect();
            let table = TableName::Arrow { schema: None, catalog: Name::exact(id.catalog), path };
            let insert = environment
                .engine()
                .planner
                .bind_upload(environment, &table, vec![(rows.schema, rows.batches)])
                .await?;
            insert.run(&Parameters::default()).await
        }
        (false, _) if !ingest.creates => {
            Err(Error::not_found(format!("table {:?} does not exist", id.to_string())))
        }
        (true, IfExists::Replace) if !id.is_native() => {
            Err(Error::unsupported(format!("an ingest cannot replace table {:?}", id.to_string()))
                .with_hint("Drop it first, or append."))
        }
        _ if !id.is_native() => {
            let target = lake::Target::authorise(environment, &id).await?;
            target.fill(environment, rows, Vec::new(), BTreeMap::new()).await
        }
        (_, if_exists) => {
            destination.require_create(environment)?;
            destination.require_replace(environment).await?;
            let (shape, replaces) = (Shape::of_rows(&rows.schema)?, if_exists == IfExists::Replace);
            let table = NewNativeTable { name: id.path.name, shape, rows: rows.batches, replaces };
            destination.create_native(environment, table).await
        }
    }
}
