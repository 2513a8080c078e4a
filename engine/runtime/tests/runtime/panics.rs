//! A source that panics, at whichever step its table is named after.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::common::Statistics;
use futures::{StreamExt, TryStreamExt, stream};
use skein_api::{
    BatchStream, Catalog, CatalogConfig, Check, Connector, ConnectorSpec, ErrorKind, PinnedTable,
    ReadContext, Result, Scan, ScanRequest, Split, SplitReader, Table, TableHome, TableRequest,
};
use skein_runtime::{Engine, EngineConfig, Limits, Outcome};
use tempfile::TempDir;

use crate::{row_count, run};

const STEPS: [&str; 3] = ["opening", "planning", "reading"];

#[derive(Clone, Default)]
struct Faulty {
    step: String,
}

impl Faulty {
    fn reach(&self, step: &str) {
        assert!(self.step != step, "a slip in {step}");
    }
}

impl Connector for Faulty {
    fn spec(&self) -> &'static ConnectorSpec {
        &ConnectorSpec {
            keywords: &["FAULTY"],
            needs_storage: false,
            links_to: None,
            catalog_options: &[],
            tables: TableHome::Source,
            external_options: &[],
        }
    }

    fn open(&self, _: CatalogConfig) -> Result<Arc<dyn Catalog>> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl Catalog for Faulty {
    async fn list_tables(&self, _: &[String]) -> Result<Vec<String>> {
        Ok(STEPS.map(str::to_owned).into())
    }

    async fn open_table(&self, request: TableRequest) -> Result<Arc<dyn Table>> {
        let table = Self { step: request.path.name };
        table.reach("opening");
        Ok(Arc::new(table))
    }

    fn reader(&self, _: &[u8]) -> Result<Arc<dyn SplitReader>> {
        Ok(Arc::new(self.clone()))
    }

    async fn test(&self) -> Vec<Check> {
        Vec::new()
    }
}

#[async_trait]
impl Table for Faulty {
    fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(vec![Field::new("n", DataType::Int64, true)]))
    }

    async fn pin(&self) -> Result<Arc<dyn PinnedTable>> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl PinnedTable for Faulty {
    fn version(&self) -> String {
        String::new()
    }

    async fn plan_scan(&self, request: &ScanRequest) -> Result<Scan> {
        self.reach("planning");
        Ok(Scan {
            recipe: Default::default(),
            splits: vec![Split { body: Default::default(), weight: 1 }; 2],
            statistics: Statistics::new_unknown(&request.schema),
            notes: Vec::new(),
            counts: Vec::new(),
        })
    }
}

impl SplitReader for Faulty {
    fn read(&self, _: Vec<Split>, _: ReadContext) -> Result<BatchStream> {
        Ok(stream::poll_fn(|_| panic!("a slip in reading")).boxed())
    }
}

#[tokio::test]
async fn a_panic_ends_one_statement_and_gives_its_place_back() {
    let folder = TempDir::new().unwrap();
    let config = EngineConfig {
        data_dir: folder.path().to_owned(),
        connectors: vec![Arc::new(Faulty::default())],
        limits: Limits { max_running: 1, max_queued: 0, ..Limits::default() },
        ..EngineConfig::default()
    };
    let session = Engine::open(config).unwrap().admin_session();
    run(&session, "CREATE FAULTY CATALOG f").await.unwrap();

    for step in STEPS {
        for sql in [
            format!("SELECT * FROM f=>{step}"),
            format!("SELECT count(*) FROM f=>{step} a JOIN f=>{step} b USING (n)"),
            format!("CREATE TABLE t AS SELECT * FROM f=>{step}"),
        ] {
            let error = match run(&session, &sql).await {
                Ok(Outcome::Rows(rows)) => rows.batches.try_collect::<Vec<_>>().await.unwrap_err(),
                Ok(Outcome::Done(_)) => panic!("{sql} succeeded"),
                Err(error) => error,
            };
            assert_eq!(error.kind(), ErrorKind::Internal, "{sql}: {error}");
            assert_eq!(
                row_count(run(&session, "SELECT * FROM generate_series(1, 3)").await.unwrap()).await,
                3
            );
        }
    }
    let failed = run(&session, "SELECT * FROM system.queries WHERE state = 'failed'").await.unwrap();
    assert_eq!(row_count(failed).await, 9);
}
