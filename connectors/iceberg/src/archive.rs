//! Tables that keep another source's past, and their bookmarks.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use futures::future::BoxFuture;
use iceberg::spec::{Operation, SnapshotRef, TableMetadata};
use skein_api::{
    Archive, Archives, BatchStream, Bookmark, Catalog, ErrorKind, NewTable, Passport, Result, SplitReader,
    Standing, Table, TablePath, VersionSelector,
};

use crate::append::Appender;
use crate::catalog::IcebergCatalog;
use crate::catalog_table::CatalogTable;
use crate::evolve;
use crate::service::is_absence;

/// In a snapshot's summary, and among the table's properties for when that snapshot has expired.
pub(crate) const BOOKMARK: &str = "skein.bookmark";
/// That of the snapshot that set the property.
pub(crate) const BOOKMARK_SEQUENCE: &str = "skein.bookmark.sequence-number";

#[async_trait]
impl Archives for IcebergCatalog {
    async fn open(&self, path: &TablePath, snapshot: Option<i64>) -> Result<Option<Arc<dyn Archive>>> {
        self.0.namespaces.check(&self.0.name, &path.namespace)?;
        let loaded = match self.0.service.load_table(path).await {
            Err(error) if is_absence(&error, path) => return Ok(None),
            loaded => loaded?,
        };
        let version = snapshot.map(VersionSelector::Snapshot);
        Ok(Some(Arc::new(self.0.table(path.clone(), loaded, version.as_ref())?)))
    }

    async fn create(&self, table: NewTable) -> Result<()> {
        let unless_taken = |outcome: Result<()>| match outcome {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            outcome => outcome,
        };
        self.0.check_writable()?;
        // Not every catalog says clearly that a namespace is missing, and not every login may create one.
        let (levels, mut namespace) = (&table.path.namespace, Ok(()));
        for depth in 1..=levels.len() {
            namespace = unless_taken(self.create_namespace(&levels[..depth], Default::default()).await);
        }
        match unless_taken(self.create_table(table).await) {
            Err(error) if error.kind() == ErrorKind::NotFound => namespace.and(Err(error)),
            outcome => outcome,
        }
    }

    fn reader(&self, recipe: &[u8]) -> Result<Arc<dyn SplitReader>> {
        Catalog::reader(self, recipe)
    }

    fn passport(&self, recipe: &[u8]) -> Option<Passport> {
        Catalog::passport(self, recipe)
    }
}

#[async_trait]
impl Archive for CatalogTable {
    fn schema(&self) -> SchemaRef {
        Table::schema(self)
    }

    fn snapshot(&self) -> Option<i64> {
        self.table.snapshot.as_ref().map(|snapshot| snapshot.snapshot_id())
    }

    fn bookmark(&self) -> Option<Bookmark> {
        // A compaction does not repeat the summary of the snapshot before it.
        let mut ancestors = ancestry(&self.metadata, self.table.snapshot.as_ref()).enumerate();
        let found = ancestors.find_map(|(age, snapshot)| {
            let standing = if age == 0 { Standing::Current } else { Standing::Inherited };
            Some((snapshot.summary().additional_properties.get(BOOKMARK)?, standing))
        });
        let (text, standing) = found.or_else(|| {
            let properties = self.metadata.properties();
            let sequence = properties.get(BOOKMARK_SEQUENCE).and_then(|number| number.parse().ok());
            let oldest = ancestry(&self.metadata, self.table.snapshot.as_ref()).last();
            // A line of snapshots that reaches back past the bookmark's, and lacks it, has been rolled back.
            let has_expired =
                oldest.zip(sequence).is_some_and(|(oldest, its)| oldest.sequence_number() > its);
            Some((
                properties.get(BOOKMARK)?,
                if has_expired { Standing::Inherited } else { Standing::Orphaned },
            ))
        })?;
        Some(Bookmark { text: text.clone(), standing })
    }

    fn check_writable(&self) -> Result<()> {
        self.writer().map(drop)
    }

    async fn widen(&self, wanted: &Schema) -> Result<bool> {
        self.check_writable()?;
        evolve::widen(self, wanted).await
    }

    async fn extend(&self, rows: BatchStream, bookmark: BoxFuture<'static, Result<String>>) -> Result<u64> {
        self.check_writable()?;
        Appender::new(self.clone())?.extend(rows, bookmark).await
    }
}

/// Whether `now` has the rows that `then` had, at most moved to other files.
pub(crate) fn has_same_rows(then: &TableMetadata, now: &TableMetadata) -> bool {
    let is_rewrite = |snapshot: &SnapshotRef| {
        snapshot.summary().operation == Operation::Replace
            && Some(snapshot.snapshot_id()) != then.current_snapshot_id()
    };
    let last_change = ancestry(now, now.current_snapshot()).find(|snapshot| !is_rewrite(snapshot));
    last_change.map(|snapshot| snapshot.snapshot_id()) == then.current_snapshot_id()
        && then.current_snapshot().is_some() == now.current_snapshot().is_some()
}

/// A snapshot and then its ancestors, as far as they have not expired.
fn ancestry<'a>(
    table: &'a TableMetadata,
    newest: Option<&'a SnapshotRef>,
) -> impl Iterator<Item = &'a SnapshotRef> {
    let parent = |snapshot: &&'a SnapshotRef| table.snapshot_by_id(snapshot.parent_snapshot_id()?);
    // Damaged metadata could make a snapshot its own ancestor.
    std::iter::successors(newest, parent).take(table.snapshots().len())
}
