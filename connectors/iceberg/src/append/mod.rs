//! Adding rows to a table: data files, one manifest, one snapshot.

mod commit;
mod metrics;
mod partition;

use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use iceberg::spec::{FormatVersion, PrimitiveType, Type};
use skein_api::{BatchStream, Error, Result, TableWriter};
use skein_files::{ParquetWriter, WrittenFile, remove_files};

use self::commit::{Commit, Failure};
use self::partition::{Partition, Partitioner, Staged};
use crate::manifest::{self, Entry};
use crate::metadata;
use crate::table::IcebergTable;

/// Rows are held up to this much and then written a partition at a time. An open writer for each
/// partition would need memory without bound.
const STAGED_BYTES: usize = 128 << 20;
const CONCURRENT_PARTITIONS: usize = 8;

pub(crate) struct Appender {
    table: IcebergTable,
    partitioner: Partitioner,
}

impl Appender {
    pub(crate) fn new(table: IcebergTable) -> Result<Self> {
        let refuse = |feature: String| {
            let name = table.path.to_string();
            Error::unsupported(format!("table {name:?} uses {feature}, which Skein cannot write"))
        };
        if let Some(feature) = unwritable(&table) {
            return Err(refuse(feature));
        }
        let partitioner = Partitioner::new(&table.columns.iceberg, table.metadata.default_partition_spec())
            .map_err(refuse)?;
        Ok(Self { table, partitioner })
    }

    /// Records each file in `written` as it is finished, so that a failure can remove them all.
    async fn write_files(&self, mut rows: BatchStream, written: &mut Vec<Entry>) -> Result<()> {
        if self.partitioner.types().is_empty() {
            let files = self.writer()?.write_all(rows).await?;
            written.extend(files.into_iter().map(|file| self.entry(file, Vec::new())));
            return Ok(());
        }
        let mut staged = Staged::default();
        while let Some(batch) = rows.try_next().await? {
            staged.add(batch, &self.partitioner)?;
            if staged.bytes() >= STAGED_BYTES {
                self.write_staged(std::mem::take(&mut staged), written).await?;
            }
        }
        self.write_staged(staged, written).await
    }

    async fn write_staged(&self, staged: Staged, written: &mut Vec<Entry>) -> Result<()> {
        let writes = stream::iter(staged.into_partitions()).map(|(partition, rows)| async move {
            Ok::<_, Error>((partition, self.writer()?.write_all(rows).await?))
        });
        let mut writes = writes.buffer_unordered(CONCURRENT_PARTITIONS).boxed();
        while let Some((partition, files)) = writes.try_next().await? {
            written.extend(files.into_iter().map(|file| self.entry(file, partition.clone())));
        }
        Ok(())
    }

    fn writer(&self) -> Result<ParquetWriter> {
        let IcebergTable { lake, metadata, columns, .. } = &self.table;
        let folder = metadata::data_folder(metadata);
        ParquetWriter::new(Arc::clone(&lake.storage), &folder, &columns.arrow, &columns.mapping)
    }

    fn entry(&self, file: WrittenFile, partition: Partition) -> Entry {
        Entry {
            metrics: metrics::of_file(&file.metadata, &self.table.columns.iceberg),
            location: file.location,
            format: manifest::PARQUET.to_owned(),
            size: file.size,
            rows: file.rows,
            partition,
            ..Entry::default()
        }
    }
}

#[async_trait]
impl TableWriter for Appender {
    async fn append(&self, rows: BatchStream) -> Result<u64> {
        let mut files = Vec::new();
        let outcome = match self.write_files(rows, &mut files).await {
            Ok(()) if files.is_empty() => Ok(()),
            Ok(()) => Commit::new(&self.table, self.partitioner.types(), &files).run().await,
            Err(error) => Err(Failure::NotApplied(error)),
        };
        match outcome {
            Ok(()) => Ok(files.iter().map(|file| file.rows).sum()),
            Err(Failure::NotApplied(error)) => {
                let locations: Vec<_> = files.into_iter().map(|file| file.location).collect();
                remove_files(&*self.table.lake.storage, &locations).await;
                Err(error)
            }
            Err(Failure::MaybeApplied(error)) => Err(error),
        }
    }
}

fn unwritable(table: &IcebergTable) -> Option<String> {
    if table.metadata.format_version() == FormatVersion::V1 {
        return Some("Iceberg format version 1".to_owned());
    }
    if table.metadata.properties().contains_key("encryption.key-id") {
        return Some("encryption".to_owned());
    }
    // These arrive as text and as bytes of any length, and would be stored so.
    let schema = &table.columns.iceberg;
    let field = (schema.field_id_to_fields().values())
        .filter(|field| {
            matches!(*field.field_type, Type::Primitive(PrimitiveType::Uuid | PrimitiveType::Fixed(_)))
        })
        .min_by_key(|field| field.id)?;
    let column = schema.name_by_field_id(field.id).unwrap_or(&field.name);
    Some(format!("the type {} in column {column:?}", field.field_type))
}
