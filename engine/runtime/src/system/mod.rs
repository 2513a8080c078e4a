//! The tables in which Skein describes itself. Each is worked out as its scan is planned.

pub(crate) mod access;
mod archives;
pub(crate) mod information_schema;
mod narrowing;
pub(crate) mod pg_catalog;
mod server;
pub(crate) mod sources;

use std::io::Cursor;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use async_trait::async_trait;
use datafusion::common::Statistics;
use datafusion::logical_expr::Expr;
use futures::future::BoxFuture;
use futures::{StreamExt, stream};
use skein_api::{
    BatchStream, Error, FilterSupport, PinnedTable, ReadContext, Result, Scan, ScanRequest, Split,
    SplitReader, Table, from_datafusion,
};
use skein_dialect::PG_CATALOG;
use skein_planner::TableId;

use self::narrowing::Narrowing;
use crate::browse::TableFilter;
use crate::home::Home;
use crate::text_rows::{self, Column, Row};

const INFORMATION_SCHEMA: &str = "information_schema";
const SYSTEM: &str = "system";
/// `pg_catalog` is only for the tools that know to ask for it.
pub(crate) const LISTED_SCHEMAS: &[&str] = &[INFORMATION_SCHEMA, SYSTEM];

const TABLES: &[Definition] = &[
    information_schema::COLUMNS,
    information_schema::SCHEMATA,
    information_schema::TABLES,
    access::PATTERN_GRANTS,
    access::TABLE_GRANTS,
    access::GRANTS,
    access::SECRETS,
    access::TOKENS,
    access::USERS,
    archives::ARCHIVES,
    server::COUNTERS,
    server::EXECS,
    server::NODES,
    server::QUERIES,
    sources::CATALOGS,
    sources::ICEBERG_CATALOGS,
    sources::ICEBERG_TABLES,
    sources::KAFKA_CONNECTIONS,
    sources::KAFKA_SOURCES,
    sources::STORAGES,
];

/// No protobuf message starts with a zero, so no other recipe is this.
const RECIPE: &[u8] = &[0];

pub(crate) struct Definition {
    schema: &'static str,
    name: &'static str,
    pub(crate) columns: &'static [Column],
    /// Only what the user may see. The filter is a hint.
    pub(crate) rows: fn(Home, TableFilter) -> BoxFuture<'static, Result<Vec<Row>>>,
}

pub(crate) fn has_schema(name: &str) -> bool {
    name == PG_CATALOG || LISTED_SCHEMAS.contains(&name)
}

pub(crate) fn has_table(table: &TableId) -> bool {
    table.is_native() && matches!(&table.path.namespace[..], [schema] if has_schema(schema))
}

pub(crate) fn is_in_pg_catalog(name: &str) -> bool {
    pg_catalog::TABLES.iter().any(|table| table.name == name)
}

fn definitions(schema: &str) -> impl Iterator<Item = &'static Definition> {
    TABLES.iter().chain(pg_catalog::TABLES).filter(move |table| table.schema == schema)
}

pub(crate) fn names(schema: &str) -> Vec<String> {
    definitions(schema).map(|table| table.name.to_owned()).collect()
}

pub(crate) fn open_table(home: Home, schema: &str, name: &str) -> Option<Arc<dyn Table>> {
    let definition = definitions(schema).find(|table| table.name == name)?;
    Some(Arc::new(SystemTable { definition, home }))
}

pub(crate) fn reader(recipe: &[u8]) -> Option<Arc<dyn SplitReader>> {
    (recipe == RECIPE).then(|| Arc::new(InlineRows) as _)
}

#[derive(Clone)]
struct SystemTable {
    definition: &'static Definition,
    home: Home,
}

#[async_trait]
impl Table for SystemTable {
    fn schema(&self) -> SchemaRef {
        text_rows::schema(self.definition.columns)
    }

    async fn pin(&self) -> Result<Arc<dyn PinnedTable>> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl PinnedTable for SystemTable {
    fn version(&self) -> String {
        "now".to_owned()
    }

    fn filter_support(&self, filter: &Expr) -> FilterSupport {
        Narrowing::of(filter).map_or(FilterSupport::NotTaken, |_| FilterSupport::Superset)
    }

    async fn plan_scan(&self, request: &ScanRequest) -> Result<Scan> {
        let filter =
            request.filters.iter().filter_map(Narrowing::of).fold(TableFilter::default(), Narrowing::apply);
        let all = text_rows::batch(
            self.definition.columns,
            &(self.definition.rows)(self.home.clone(), filter).await?,
        )?;
        let encode = || {
            let wanted = request.schema.fields().iter().map(|field| all.schema_ref().index_of(field.name()));
            let batch = all.project(&wanted.collect::<Result<Vec<_>, _>>()?)?;
            let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
            writer.write(&batch)?;
            writer.into_inner()
        };
        let split = Split { body: encode().map_err(from_arrow)?.into(), weight: 1 };
        Ok(Scan {
            counts: Vec::new(),
            recipe: RECIPE.into(),
            splits: vec![split],
            statistics: Statistics::new_unknown(&request.schema),
            notes: Vec::new(),
        })
    }
}

/// Reads splits that hold their own rows.
struct InlineRows;

impl SplitReader for InlineRows {
    fn read(&self, splits: Vec<Split>, _: ReadContext) -> Result<BatchStream> {
        let readers = splits.into_iter().map(|split| StreamReader::try_new(Cursor::new(split.body), None));
        let readers = readers.collect::<Result<Vec<_>, _>>().map_err(from_arrow)?;
        Ok(stream::iter(readers.into_iter().flatten()).map(|batch| batch.map_err(from_arrow)).boxed())
    }
}

fn from_arrow(error: ArrowError) -> Error {
    from_datafusion(error.into())
}
