//! Deletion vectors. Many may share one file, which is fetched once for them all.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use delta_kernel::actions::deletion_vector::DeletionVectorDescriptor;
use futures::{StreamExt, TryStreamExt, stream};
use skein_api::{Error, Result, cache};
use skein_files::DeletedRows;

use crate::files::LiveFile;
use crate::folder::Folder;
use crate::kernel::{CONCURRENT_READS, Fetched, off_the_pool};
use crate::table::DeltaTable;

pub(crate) struct Vector {
    descriptor: DeletionVectorDescriptor,
    /// `None` if it is in the log itself.
    location: Option<String>,
}

impl Vector {
    pub(crate) fn new(descriptor: DeletionVectorDescriptor, folder: &Folder) -> Result<Self> {
        // The kernel's own message would quote the path, which may be presigned.
        let invalid = |_| folder.damaged("The path of a deletion vector is not valid.");
        let url = descriptor.absolute_path(&folder.url).map_err(invalid)?;
        Ok(Self { location: url.map(|url| folder.resolve_url(&url)).transpose()?, descriptor })
    }

    pub(crate) fn cardinality(&self) -> u64 {
        self.descriptor.cardinality.try_into().unwrap_or_default()
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of::<Self>()
            + self.descriptor.path_or_inline_dv.len()
            + self.location.as_ref().map_or(0, String::len)
    }
}

/// The vector of the file at one position of a scan.
struct Wanted {
    position: usize,
    vector: Arc<Vector>,
    file: String,
    rows: Option<u64>,
}

/// The deleted rows of each file.
pub(crate) async fn read(table: &DeltaTable, files: Vec<&LiveFile>) -> Result<Vec<DeletedRows>> {
    let mut deleted = vec![DeletedRows::default(); files.len()];
    let mut by_location = BTreeMap::<_, Vec<_>>::new();
    for (position, file) in files.into_iter().enumerate() {
        let Some(vector) = file.vector.clone() else { continue };
        let sharing = by_location.entry(vector.location.clone()).or_default();
        sharing.push(Wanted { position, vector, file: file.location.clone(), rows: file.rows });
    }
    let reads = stream::iter(by_location).map(|(location, wanted)| read_from(table, location, wanted));
    let found: Vec<_> = reads.buffer_unordered(CONCURRENT_READS).try_concat().await?;
    for (position, rows) in found {
        deleted[position] = rows;
    }
    Ok(deleted)
}

async fn read_from(
    table: &DeltaTable,
    location: Option<String>,
    wanted: Vec<Wanted>,
) -> Result<Vec<(usize, DeletedRows)>> {
    let folder = &table.segment.folder;
    // Within the life of one table, no file is written twice.
    let table_id = table.definition.snapshot.table_configuration().metadata().id();
    let bytes = match &location {
        Some(file) => {
            cache::get_or_load(&*folder.storage, file, table_id, folder.read(file)).await?.0.clone()
        }
        None => Bytes::new(),
    };
    let (own, file) = (Arc::clone(folder), Arc::new(Fetched::File(bytes)));
    let decode = move || wanted.iter().map(|its| Ok((its.position, its.decode(&file, &own)?))).collect();
    off_the_pool(folder, decode).await?
}

impl Wanted {
    fn decode(&self, file: &Arc<Fetched>, folder: &Folder) -> Result<DeletedRows> {
        let damaged = |detail: String| {
            Error::bad_data(format!("the deletion vector of file {:?} is damaged", self.file))
                .with_detail(detail)
        };
        let positions = self.vector.descriptor.read(file.clone(), &folder.url);
        let positions = positions.map_err(|cause| damaged(format!("{cause}.")))?;
        let (found, recorded) = (positions.len(), self.vector.cardinality());
        if found != recorded {
            return Err(damaged(format!("It has {found} rows, but the log records {recorded}.")));
        }
        if let Some((last, rows)) = positions.max().zip(self.rows).filter(|(last, rows)| last >= rows) {
            return Err(damaged(format!("It has position {last}, but the file has only {rows} rows.")));
        }
        Ok(positions.into())
    }
}
