use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use async_trait::async_trait;
use datafusion::logical_expr::Expr;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value as Json;
use skein_api::{
    Catalog, CatalogConfig, CatalogState, Connector, Error, NewTable, Options, PartitionTerm, ReadContext,
    Result, ScanRequest, Storage, Table, TablePath, TableRequest, Transform, VersionSelector,
};
use skein_iceberg::IcebergConnector;
use skein_storage::{Policy, StorageType};
use tempfile::TempDir;

#[derive(Default)]
pub(crate) struct State {
    pub entries: Mutex<BTreeMap<String, String>>,
    /// Makes changes take effect but report a failure.
    pub loses_replies: AtomicBool,
}

#[async_trait]
impl CatalogState for State {
    async fn get(&self, key: &str) -> Result<Option<String>> {
        Ok(self.entries.lock().unwrap().get(key).cloned())
    }

    async fn list(&self, prefix: &str) -> Result<Vec<(String, String)>> {
        let entries = self.entries.lock().unwrap().clone();
        Ok(entries.into_iter().filter(|(key, _)| key.starts_with(prefix)).collect())
    }

    async fn compare_and_set(&self, key: &str, expected: Option<&str>, new: Option<&str>) -> Result<bool> {
        let mut entries = self.entries.lock().unwrap();
        if entries.get(key).map(String::as_str) != expected {
            return Ok(false);
        }
        match new {
            Some(new) => entries.insert(key.to_owned(), new.to_owned()),
            None => entries.remove(key),
        };
        if self.loses_replies.load(Ordering::SeqCst) { Err(Error::unavailable("no reply")) } else { Ok(true) }
    }
}

/// A writable embedded catalog with the namespace `crm`. Most tests make one table, [`table_path`].
pub(crate) struct Lake {
    pub catalog: Arc<dyn Catalog>,
    pub state: Arc<State>,
    pub storage: Arc<dyn Storage>,
    pub folder: TempDir,
}

/// What a scan gave: its `files=` note, and each row as text, sorted.
#[derive(Debug)]
pub(crate) struct Scanned {
    pub files: String,
    pub rows: Vec<String>,
}

impl Lake {
    pub(crate) async fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let policy = Policy { allowed_paths: vec![folder.path().into()], ..Policy::default() };
        let local = StorageType::named("LOCAL").unwrap();
        let options = local.check([("url", folder.path().to_str().unwrap())]).unwrap();
        let storage = skein_storage::open("disk", local, options, &policy).unwrap();
        let state = Arc::<State>::default();
        let catalog = open(&storage, &state, &[("uri", "local:"), ("writable", "true")]).unwrap();
        catalog.create_namespace(&names("crm"), BTreeMap::new()).await.unwrap();
        Self { catalog, state, storage, folder }
    }

    /// With a table of `id BIGINT NOT NULL, name TEXT, joined DATE`.
    pub(crate) async fn with_customers(partition_by: &[(&str, Transform)]) -> Self {
        let lake = Self::new().await;
        lake.create(customers(), partition_by).await.unwrap();
        lake
    }

    pub(crate) fn reopen(&self, options: &[(&str, &str)]) -> Result<Arc<dyn Catalog>> {
        open(&self.storage, &self.state, options)
    }

    pub(crate) async fn create(&self, columns: Vec<Field>, partition_by: &[(&str, Transform)]) -> Result<()> {
        self.catalog.create_table(new_table(table_path(), columns, partition_by)).await
    }

    pub(crate) async fn open_at(&self, version: Option<VersionSelector>) -> Result<Arc<dyn Table>> {
        self.catalog.open_table(TableRequest { version, ..request(table_path()) }).await
    }

    pub(crate) async fn table(&self) -> Arc<dyn Table> {
        self.open_at(None).await.unwrap()
    }

    pub(crate) async fn insert(&self, rows: &[&str]) -> Result<u64> {
        let table = self.table().await;
        table.writer()?.append(stream::iter([Ok(batch(&*table, rows))]).boxed()).await
    }

    pub(crate) async fn select(&self, filter: Option<Expr>) -> Result<Scanned> {
        scan(&*self.catalog, &*self.open_at(None).await?, filter).await
    }

    pub(crate) fn metadata(&self) -> Json {
        serde_json::from_slice(&std::fs::read(self.metadata_file()).unwrap()).unwrap()
    }

    /// Stands in for another engine's change to the table.
    pub(crate) fn edit_metadata(&self, edit: impl FnOnce(&mut Json)) {
        let mut metadata = self.metadata();
        edit(&mut metadata);
        std::fs::write(self.metadata_file(), metadata.to_string()).unwrap();
    }

    fn metadata_file(&self) -> PathBuf {
        self.state.entries.lock().unwrap()["table/crm/customers"].strip_prefix("file://").unwrap().into()
    }

    pub(crate) fn files_ending(&self, suffix: &str) -> Vec<PathBuf> {
        let (mut pending, mut files) = (vec![self.folder.path().to_owned()], Vec::new());
        while let Some(path) = pending.pop() {
            match path.read_dir() {
                Ok(entries) => pending.extend(entries.map(|entry| entry.unwrap().path())),
                Err(_) if path.to_str().unwrap().ends_with(suffix) => files.push(path),
                Err(_) => {}
            }
        }
        files
    }
}

pub(crate) fn open(
    storage: &Arc<dyn Storage>,
    state: &Arc<State>,
    options: &[(&str, &str)],
) -> Result<Arc<dyn Catalog>> {
    let options =
        Options::check(IcebergConnector.spec().catalog_options, "a catalog", options.iter().copied())?;
    IcebergConnector.open(CatalogConfig {
        allows_ambient_credentials: false,
        name: "lake".into(),
        options,
        storage: Some(storage.clone()),
        state: state.clone(),
        server_files: Arc::new(Policy::default()),
    })
}

pub(crate) fn names(dotted: &str) -> Vec<String> {
    dotted.split('.').map(str::to_owned).collect()
}

pub(crate) fn table_path() -> TablePath {
    TablePath { namespace: names("crm"), name: "customers".into() }
}

pub(crate) fn request(path: TablePath) -> TableRequest {
    TableRequest::of(path)
}

pub(crate) fn customers() -> Vec<Field> {
    vec![
        Field::new("id", DataType::Int64, false),
        Field::new("name", DataType::Utf8View, true),
        Field::new("joined", DataType::Date32, true),
    ]
}

pub(crate) fn new_table(
    path: TablePath,
    columns: Vec<Field>,
    partition_by: &[(&str, Transform)],
) -> NewTable {
    let term = |&(source, transform)| PartitionTerm { source: names(source), transform };
    NewTable {
        path,
        schema: Arc::new(Schema::new(columns)),
        partition_by: partition_by.iter().map(term).collect(),
        properties: BTreeMap::new(),
    }
}

/// Each row is its values with `|` between, where nothing means NULL.
pub(crate) fn batch(table: &dyn Table, rows: &[&str]) -> RecordBatch {
    let schema = table.schema();
    let column = |(index, field): (usize, &Arc<Field>)| -> ArrayRef {
        let cells = rows.iter().map(|row| row.split('|').nth(index).filter(|cell| !cell.is_empty()));
        cast(&cells.collect::<StringArray>(), field.data_type()).unwrap()
    };
    RecordBatch::try_new(schema.clone(), schema.fields().iter().enumerate().map(column).collect()).unwrap()
}

/// The filter is offered to the table but not applied again, so the rows show which files were read.
pub(crate) async fn scan(catalog: &dyn Catalog, table: &dyn Table, filter: Option<Expr>) -> Result<Scanned> {
    let schema = table.schema();
    let request = ScanRequest {
        schema: schema.clone(),
        filters: Vec::from_iter(filter),
        limit: None,
        top: None,
        parallelism: 2,
    };
    let scan = table.pin().await?.plan_scan(&request).await?;
    let context = ReadContext {
        schema,
        hints: Vec::new(),
        limit: None,
        task: Arc::default(),
        metrics: Default::default(),
        partition: 0,
    };
    let batches: Vec<_> = catalog.reader(&scan.recipe)?.read(scan.splits, context)?.try_collect().await?;
    let mut rows: Vec<_> = batches.iter().flat_map(rows_of).collect();
    rows.sort();
    let (_, files) = scan.notes.into_iter().find(|(name, _)| *name == "files").unwrap();
    Ok(Scanned { files, rows })
}

pub(crate) fn rows_of(batch: &RecordBatch) -> Vec<String> {
    let options = FormatOptions::default();
    let columns: Vec<_> =
        batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options).unwrap()).collect();
    let row = |row| columns.iter().map(|column| column.value(row).to_string()).collect::<Vec<_>>().join("|");
    (0..batch.num_rows()).map(row).collect()
}

/// The error's kind and first line.
pub(crate) fn failure<T>(result: Result<T>) -> String {
    let error = result.err().expect("it should have failed");
    format!("{:?}: {}", error.kind(), error.message())
}
