//! Adding rows to a table: data files, their manifests, one snapshot.
//!
//! ```text
//! rows --stored--> partition --Parquet files--> metrics --entries--> snapshot --> commit
//! ```

mod commit;
mod create;
mod defaults;
mod metrics;
mod partition;
mod snapshot;
mod stored;

use std::sync::Arc;

use async_trait::async_trait;
use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt, stream};
use iceberg::spec::Type;
use skein_api::{BatchStream, Error, Result, TableWriter};
use skein_files::{ParquetWriter, Provisional, WrittenFile};

use self::commit::{Commit, Failure};
pub(crate) use self::create::create_table_as;
pub(crate) use self::defaults::write_default;
use self::metrics::Recorder;
use self::partition::{Partition, Partitioner, Staged};
use self::snapshot::Addition;
use self::stored::StoredForm;
use crate::catalog_table::CatalogTable;
use crate::manifest::{self, Entry};
use crate::metadata;

/// Rows are held up to this much and then written a partition at a time. An open writer for each
/// partition would need memory without bound.
const STAGED_BYTES: usize = 128 << 20;
const CONCURRENT_PARTITIONS: usize = 8;

pub(crate) struct Appender {
    table: CatalogTable,
    form: Arc<StoredForm>,
    partitioner: Partitioner,
}

/// What a commit is made to.
enum Target {
    ExistingTable,
    /// Only while it has the rows that it was opened with. The commit leaves this bookmark.
    Archive(BoxFuture<'static, Result<String>>),
    /// The commit also creates it.
    StagedTable,
}

/// The data files of one statement so far.
struct Output {
    /// Removes them, and their manifests, if the statement is dropped before its commit is sent.
    provisional: Provisional,
    recorder: Arc<Recorder>,
    entries: Vec<Entry>,
}

impl Appender {
    pub(crate) fn new(table: CatalogTable) -> Result<Self> {
        let refuse = |feature: String| {
            let name = table.path.to_string();
            Error::unsupported(format!("table {name:?} uses {feature}, which Skein cannot write"))
        };
        let mut fields = table.columns.iceberg.field_id_to_fields().values();
        let has_variant = fields.any(|field| matches!(*field.field_type, Type::Variant(_)));
        if let Some(name) = table.metadata.stand_in_type().or(has_variant.then_some("variant")) {
            return Err(refuse(format!("the type {name}")));
        }
        if table.metadata.properties().contains_key("encryption.key-id") {
            return Err(refuse("encryption".to_owned()));
        }
        let partitioner = Partitioner::new(&table.columns.iceberg, table.metadata.default_partition_spec())
            .map_err(refuse)?;
        Ok(Self { form: Arc::new(StoredForm::of(Arc::clone(&table.columns))?), table, partitioner })
    }

    pub(crate) async fn extend(
        &self,
        rows: BatchStream,
        bookmark: BoxFuture<'static, Result<String>>,
    ) -> Result<u64> {
        self.add(rows, Target::Archive(bookmark)).await
    }

    async fn add(&self, rows: BatchStream, target: Target) -> Result<u64> {
        let mut output = Output {
            provisional: Provisional { storage: Arc::clone(&self.table.storage), locations: Vec::new() },
            recorder: Arc::new(Recorder::new(&self.table)),
            entries: Vec::new(),
        };
        match self.write_and_commit(rows, target, &mut output).await {
            Ok(count) => Ok(count),
            Err(Failure::NotApplied(error)) => {
                // A task of its own goes on even if the statement is cancelled meanwhile.
                _ = tokio::spawn(output.provisional.remove()).await;
                Err(error)
            }
            Err(Failure::MaybeApplied(error)) => Err(error),
        }
    }

    async fn write_and_commit(
        &self,
        rows: BatchStream,
        target: Target,
        output: &mut Output,
    ) -> Result<u64, Failure> {
        self.write_files(rows, output).await?;
        let Output { provisional, entries, .. } = output;
        let mut addition =
            Addition::write(&self.table, self.partitioner.types(), entries, provisional).await?;
        let creates = matches!(target, Target::StagedTable);
        if let Target::Archive(bookmark) = target {
            addition.bookmark = Some(bookmark.await?);
        }
        let commit = Commit { table: &self.table, addition: &addition, provisional };
        if creates {
            commit.create().await?;
        } else if !addition.is_empty() {
            commit.append().await?;
        }
        Ok(addition.rows)
    }

    async fn write_files(&self, rows: BatchStream, output: &mut Output) -> Result<()> {
        let (form, recorder) = (Arc::clone(&self.form), Arc::clone(&output.recorder));
        let rows = rows.map(move |batch| form.convert(&batch?).inspect(|batch| recorder.observe(batch)));
        let mut rows = rows.boxed();
        if self.partitioner.types().is_empty() {
            output.add(self.writer()?.write_all(rows).await?, &Vec::new());
            return Ok(());
        }
        let mut staged = Staged::default();
        while let Some(batch) = rows.try_next().await? {
            staged.add(batch, &self.partitioner)?;
            if staged.bytes() >= STAGED_BYTES {
                self.write_staged(std::mem::take(&mut staged), output).await?;
            }
        }
        self.write_staged(staged, output).await
    }

    async fn write_staged(&self, staged: Staged, output: &mut Output) -> Result<()> {
        let writes = stream::iter(staged.into_partitions()).map(|(partition, rows)| async move {
            Ok::<_, Error>((partition, self.writer()?.write_all(rows).await?))
        });
        let mut writes = writes.buffer_unordered(CONCURRENT_PARTITIONS).boxed();
        while let Some((partition, files)) = writes.try_next().await? {
            output.add(files, &partition);
        }
        Ok(())
    }

    fn writer(&self) -> Result<ParquetWriter> {
        let (table, folder) = (&self.table, metadata::data_folder(&self.table.metadata));
        let writer = ParquetWriter::new(
            Arc::clone(&table.storage),
            &folder,
            &self.form.schema,
            &table.columns.mapping,
        )?;
        let size = table.metadata.properties().get("write.target-file-size-bytes");
        Ok(size.and_then(|size| size.parse().ok()).into_iter().fold(writer, ParquetWriter::with_file_size))
    }
}

impl Output {
    fn add(&mut self, files: Vec<WrittenFile>, partition: &Partition) {
        for file in files {
            self.provisional.locations.push(file.location.clone());
            self.entries.push(Entry {
                metrics: self.recorder.of_file(&file.metadata),
                location: file.location,
                format: manifest::PARQUET.to_owned(),
                size: file.size,
                rows: file.rows,
                partition: partition.clone(),
                ..Entry::default()
            });
        }
    }
}

#[async_trait]
impl TableWriter for Appender {
    async fn append(&self, rows: BatchStream) -> Result<u64> {
        self.add(rows, Target::ExistingTable).await
    }
}
