//! A table as one statement sees it.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::common::stats::Precision;
use datafusion::logical_expr::Expr;
use delta_kernel::{Snapshot, SnapshotRef};
use skein_api::cache::{self, Cached};
use skein_api::{
    Commit, Error, FilterSupport, PinnedTable, Result, Scan, ScanRequest, Table, TableWriter, VersionSelector,
};

use crate::files::LiveFiles;
use crate::folder::Folder;
use crate::log::{History, Segment, no_version};
use crate::schema::Columns;
use crate::{kernel, prune, vectors};

/// Its version is fixed when it is opened, since the schema belongs to the version.
#[derive(Clone)]
pub(crate) struct DeltaTable {
    pub(crate) segment: Arc<Segment>,
    pub(crate) definition: Arc<Definition>,
}

/// What the protocol and metadata actions of a version say.
pub(crate) struct Definition {
    pub(crate) snapshot: SnapshotRef,
    pub(crate) columns: Columns,
}

impl Cached for Definition {
    fn bytes(&self) -> usize {
        self.snapshot.estimated_owned_heap_size_bytes() + 3 * self.columns.arrow.fields().size()
    }
}

impl DeltaTable {
    pub(crate) async fn open(folder: Arc<Folder>, selector: Option<&VersionSelector>) -> Result<Self> {
        let version = match selector {
            None => None,
            Some(selector) => Some(select(&folder, selector).await?),
        };
        let segment = Arc::new(Segment::find(&folder, version).await?);
        let load = async {
            let builder = Snapshot::builder_for(&folder.url);
            let snapshot = kernel::run(&segment, |engine| builder.build(engine)).await?;
            Ok(Definition { columns: Columns::new(&folder, &snapshot)?, snapshot })
        };
        let definition =
            cache::get_or_load(&*folder.storage, &folder.location, &segment.stamp(), load).await?;
        Ok(Self { segment, definition })
    }
}

async fn select(folder: &Arc<Folder>, selector: &VersionSelector) -> Result<u64> {
    let refuse = |kind: &str| {
        Error::unsupported(format!("a Delta table cannot be read AT a {kind}"))
            .with_hint("Use VERSION or TIMESTAMP.")
    };
    match selector {
        VersionSelector::Version(version) => u64::try_from(*version).map_err(|_| no_version(folder, version)),
        VersionSelector::Timestamp(micros) => History::list(folder).await?.version_at(*micros).await,
        VersionSelector::Snapshot(_) => Err(refuse("SNAPSHOT")),
        VersionSelector::Reference(_) => Err(refuse("REF")),
    }
}

#[async_trait]
impl Table for DeltaTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.definition.columns.arrow)
    }

    async fn pin(&self) -> Result<Arc<dyn PinnedTable>> {
        let (folder, stamp) = (&self.segment.folder, self.segment.stamp());
        let files =
            cache::get_or_load(&*folder.storage, &folder.location, &stamp, LiveFiles::replay(self)).await?;
        Ok(Arc::new(Version { table: self.clone(), files }))
    }

    async fn history(&self) -> Result<Vec<Commit>> {
        History::list(&self.segment.folder).await?.commits().await
    }

    fn writer(&self) -> Result<Arc<dyn TableWriter>> {
        Err(Error::unsupported("Delta tables are read-only"))
    }
}

struct Version {
    table: DeltaTable,
    files: Arc<LiveFiles>,
}

#[async_trait]
impl PinnedTable for Version {
    fn version(&self) -> String {
        format!("version {}", self.table.segment.version)
    }

    /// A scan's own count is exact, since it has seen the deletion vectors.
    fn row_count(&self) -> Precision<usize> {
        self.files.recorded_rows().map_or(Precision::Absent, Precision::Inexact)
    }

    fn filter_support(&self, filter: &Expr) -> FilterSupport {
        prune::support(filter, &self.files, &self.table.definition.columns)
    }

    async fn plan_scan(&self, request: &ScanRequest) -> Result<Scan> {
        let (columns, listed) = (&self.table.definition.columns, &self.files);
        let kept = prune::select(listed, columns, &request.filters);
        let deleted = vectors::read(&self.table, kept.iter().map(|(_, file)| *file).collect()).await?;
        let files = kept
            .iter()
            .zip(deleted)
            .map(|((position, _), deleted)| listed.to_read(*position, deleted, columns));
        let mut scan = skein_files::plan_scan(&columns.mapping, files.collect::<Result<_>>()?, request)?;
        skein_files::note_pruning(&mut scan, listed.files.len(), kept.len());
        Ok(scan)
    }
}
