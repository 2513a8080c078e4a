//! A file, a folder or a glob, as a table.
//!
//! ```text
//! FileSet --listing--> Found --infer, or declared--> Version --plan_scan--> the one file scan
//! ```

mod infer;
mod layout;
mod listing;
mod load;
mod partitions;
mod version;

use std::sync::Arc;

use arrow::datatypes::{Fields, SchemaRef};
use async_trait::async_trait;
use datafusion::execution::TaskContext;
use skein_api::{
    Catalog, Error, Issuer, Passport, PinnedTable, Result, SplitReader, Storage, Table, TableRequest,
};

pub(crate) use self::layout::{Layout, position_by_name};
use self::listing::Listing;
pub(crate) use self::listing::{as_folder, contents, refuse_linked_folders};
pub use self::load::{Rows, load_stream};
pub use self::partitions::Partitions;
pub(crate) use self::partitions::push_folder;
use self::version::Version;
use crate::{FileOptions, Format, with_text_views};

#[derive(Clone)]
pub struct FileSet {
    pub storage: Arc<dyn Storage>,
    /// A file, a folder or a glob.
    pub location: String,
    pub options: FileOptions,
    pub task: Arc<TaskContext>,
}

#[derive(Clone, Debug)]
pub enum Columns {
    /// From the files, at each statement. These few have their types given.
    Inferred(Fields),
    /// By position in CSV, and by name otherwise. A file may have others.
    Declared(SchemaRef),
}

impl FileSet {
    /// A catalog in which every name means these files. No I/O.
    pub fn into_catalog(self, columns: Columns) -> Arc<dyn Catalog> {
        Arc::new(FileCatalog { set: self, columns })
    }

    async fn find(&self) -> Result<Found> {
        let listing =
            Listing::of(self.storage.as_ref(), &self.location, self.options.given.flag("hive_partitioning"))
                .await?;
        let format = self.options.format().map_or_else(|| format_of(&listing), Ok)?;
        self.options.suit(format)?;
        Ok(Found { set: self.clone(), listing, format })
    }

    /// As [`FileSet::find`], where no files is a mistake.
    async fn find_some(&self) -> Result<Found> {
        let (location, found) = (&self.location, self.find().await?);
        if found.listing.files.is_empty() {
            return Err(Error::not_found(format!("no file was found at {location:?}")));
        }
        Ok(found)
    }
}

struct Found {
    set: FileSet,
    listing: Listing,
    format: Format,
}

fn format_of(listing: &Listing) -> Result<Format> {
    let mut known =
        listing.files.iter().filter_map(|file| Some((Format::of_file(&file.location)?, &file.location)));
    let Some((format, first)) = known.next() else { return Ok(Format::Csv) };
    match known.find(|(other, _)| *other != format) {
        Some((_, other)) => {
            Err(Error::invalid(format!("files {first:?} and {other:?} are of different formats"))
                .with_hint("Choose some with a glob, such as *.parquet."))
        }
        None => Ok(format),
    }
}

struct FileCatalog {
    set: FileSet,
    columns: Columns,
}

#[async_trait]
impl Catalog for FileCatalog {
    async fn list_tables(&self, _: &[String]) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn open_table(&self, request: TableRequest) -> Result<Arc<dyn Table>> {
        if request.version.is_some() {
            return Err(Error::unsupported("files keep no past versions"));
        }
        Ok(match &self.columns {
            Columns::Inferred(given) => {
                Arc::new(Inferred(Arc::new(self.set.find_some().await?.inferred(given).await?)))
            }
            Columns::Declared(columns) => {
                Arc::new(Declared(self.set.clone(), Arc::new(with_text_views(columns))))
            }
        })
    }

    fn reader(&self, recipe: &[u8]) -> Result<Arc<dyn SplitReader>> {
        crate::reader(recipe, Arc::clone(&self.set.storage))
    }

    fn passport(&self, recipe: &[u8]) -> Option<Passport> {
        Some(Issuer::of_files(self.set.storage.as_ref())?.issue(recipe))
    }
}

/// Its columns came from one listing, so that is the one that it reads.
struct Inferred(Arc<Version>);

#[async_trait]
impl Table for Inferred {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.0.schema)
    }

    async fn pin(&self) -> Result<Arc<dyn PinnedTable>> {
        Ok(Arc::clone(&self.0) as _)
    }
}

/// Touches no file until it is pinned.
struct Declared(FileSet, SchemaRef);

#[async_trait]
impl Table for Declared {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.1)
    }

    async fn pin(&self) -> Result<Arc<dyn PinnedTable>> {
        let Self(set, columns) = self;
        // A folder may be waiting for its first file.
        let found = if set.location.ends_with('/') { set.find().await? } else { set.find_some().await? };
        Ok(Arc::new(found.declared(columns)?))
    }
}
