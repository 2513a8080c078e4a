//! The rows that `COPY ... FROM` loads.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use futures::{StreamExt, TryStreamExt, stream};
use skein_api::{BatchStream, Error, PinnedTable, Result, ScanRequest};
use skein_text::{ByteStream, Matching, Syntax, TextFile};

use super::infer::CONCURRENT_SAMPLES;
use super::listing::Listing;
use super::partitions::Key;
use super::version::Version;
use super::{FileSet, Found, position_by_name};
use crate::read::{MOST_DECODERS, in_file, open_text, unreadable};
use crate::{DataFile, FileOptions, Format, read_in_order, with_text_views};

/// How pandas names an index that it writes as a column.
const PANDAS_INDEX: &str = "__index_level_";

/// Some of a table's columns, by its names for them, in the order of the files. Those of Parquet
/// and ORC keep the files' types.
pub struct Rows {
    pub schema: SchemaRef,
    pub batches: BatchStream,
}

impl FileSet {
    /// Reads `columns`, in one part for each run of files that are alike. If they `are_listed` by the
    /// user, the files must have each, and may have others. If not, they may lack some, and have no
    /// others. Those `with_defaults` are then not read as NULL, but left out.
    pub async fn load(
        &self,
        columns: &SchemaRef,
        are_listed: bool,
        with_defaults: &[String],
    ) -> Result<Vec<Rows>> {
        let found = self.find_some().await?;
        // Refuses files whose keys differ, which may end up in different runs.
        found.keys(true)?;
        let mut parts = Vec::new();
        match found.format {
            Format::Csv => parts.push(found.load_csv(columns, are_listed).await?),
            Format::Json => {
                let optional = if are_listed { &[] } else { with_defaults };
                for (mentioned, run) in found.runs(|file| found.mentioned(file, columns, optional)).await? {
                    parts.push(run.load_json(columns, are_listed, optional, &mentioned).await?);
                }
            }
            Format::Parquet | Format::Orc => {
                for (stored, run) in found.runs(|file| found.columns_of(file)).await? {
                    parts.push(run.load_by_name(&stored, columns, are_listed).await?);
                }
            }
        }
        Ok(parts)
    }

    async fn read(&self, version: &Version, schema: SchemaRef) -> Result<Rows> {
        let request = ScanRequest::whole(Arc::clone(&schema));
        let (scan, storage) = (version.plan_scan(&request).await?, Arc::clone(&self.storage));
        Ok(Rows {
            batches: read_in_order(scan, storage, Arc::clone(&schema), Arc::clone(&self.task))?,
            schema,
        })
    }
}

impl Found {
    /// Cuts the listing wherever the `kind` of the files changes.
    async fn runs<'a, Kind: PartialEq, Finding: Future<Output = Result<Kind>>>(
        &'a self,
        kind: impl Fn(&'a DataFile) -> Finding,
    ) -> Result<Vec<(Kind, Self)>> {
        let mut runs: Vec<(Kind, Self)> = Vec::new();
        for files in self.listing.files.chunks(CONCURRENT_SAMPLES) {
            let kinds: Vec<_> = files.iter().map(&kind).collect();
            let kinds: Vec<Kind> = stream::iter(kinds).buffered(CONCURRENT_SAMPLES).try_collect().await?;
            for (file, kind) in files.iter().cloned().zip(kinds) {
                match runs.last_mut() {
                    Some((last, run)) if *last == kind => run.listing.files.push(file),
                    _ => {
                        let listing = Listing { folder: self.listing.folder.clone(), files: vec![file] };
                        runs.push((kind, Self { set: self.set.clone(), listing, format: self.format }));
                    }
                }
            }
        }
        Ok(runs)
    }

    /// The keys of the folders fill their columns, unless the first file is wide enough to hold those too.
    async fn load_csv(self, columns: &SchemaRef, are_listed: bool) -> Result<Rows> {
        let fields = columns.fields();
        let filled = |keys: &[Key]| keys.iter().filter_map(|key| position_by_name(fields, &key.name)).count();
        let (all, below) = (self.keys(true)?, self.keys(false)?);
        // A file that cannot be sampled is explained when it is read.
        let width = match self.listing.files.iter().find(|file| file.size > 0 && filled(&all) > 0) {
            Some(file) => self.column_names(file, Syntax::Csv).await.ok().map(|names| names.len()),
            None => None,
        };
        let keys = match width {
            Some(width) if width == fields.len() => Vec::new(),
            Some(width) if width + filled(&below) == fields.len() => below,
            _ => all,
        };
        self.load_text(Arc::clone(columns), keys, are_listed).await
    }

    /// Of the `optional` columns and of those named like keys, the ones in the start of a file.
    async fn mentioned(&self, file: &DataFile, columns: &Schema, optional: &[String]) -> Result<Vec<String>> {
        let path = file.location.to_lowercase();
        let is_doubtful =
            |name: &&String| optional.contains(name) || path.contains(&format!("{}=", name.to_lowercase()));
        let mut doubtful: Vec<String> =
            columns.fields().iter().map(|column| column.name()).filter(is_doubtful).cloned().collect();
        if !doubtful.is_empty() && file.size > 0 {
            let names = self.column_names(file, Syntax::Json).await?;
            doubtful.retain(|column| names.iter().any(|name| name.eq_ignore_ascii_case(column)));
        }
        Ok(doubtful)
    }

    async fn load_json(
        self,
        columns: &Schema,
        are_listed: bool,
        optional: &[String],
        mentioned: &[String],
    ) -> Result<Rows> {
        let mut keys = self.keys(true)?;
        keys.retain(|key| !mentioned.iter().any(|name| name.eq_ignore_ascii_case(&key.name)));
        let is_read = |column: &&FieldRef| {
            !optional.contains(column.name())
                || mentioned.contains(column.name())
                || keys.iter().any(|key| key.name.eq_ignore_ascii_case(column.name()))
        };
        let read: Fields = columns.fields().iter().filter(is_read).cloned().collect();
        self.load_text(Arc::new(Schema::new(read)), keys, are_listed).await
    }

    async fn column_names(&self, file: &DataFile, syntax: Syntax) -> Result<Vec<String>> {
        let text = open_text(file, self.set.storage.as_ref(), syntax, &self.set.options)?;
        in_file(&file.location, text.column_names()).await
    }

    async fn load_text(self, columns: SchemaRef, keys: Vec<Key>, allows_extra: bool) -> Result<Rows> {
        let (set, matching) = (self.set.clone(), self.declared_matching(allows_extra));
        set.read(&self.version(Arc::clone(&columns), keys, matching)?, columns).await
    }

    /// For files whose columns are all `stored`.
    async fn load_by_name(self, stored: &Fields, columns: &Schema, are_listed: bool) -> Result<Rows> {
        let location = self.listing.files.first().map_or(&self.set.location, |file| &file.location).clone();
        let mut keys = self.keys(true)?;
        keys.retain(|key| position_by_name(stored, &key.name).is_none());
        // As text, a key converts to any type just as it was written.
        let as_text: Fields = keys.iter().map(|key| Field::new(&key.name, DataType::Utf8, true)).collect();
        let all: Fields = stored.iter().chain(&as_text).cloned().collect();
        let all = Arc::new(with_text_views(&Schema::new(all)));

        let (mut read, mut renamed) = (Vec::new(), Vec::new());
        for field in all.fields() {
            let name = field.name();
            match position_by_name(columns.fields(), name) {
                Some(position) => {
                    read.push(Arc::clone(field));
                    renamed.push(field.as_ref().clone().with_name(columns.field(position).name()));
                }
                None if are_listed || as_text.find(name).is_some() || name.starts_with(PANDAS_INDEX) => {}
                None => {
                    return Err(Error::invalid(format!(
                        "{location:?} has column {name:?}, which the table lacks"
                    ))
                    .with_hint("To leave it out, list the others: COPY table (column, ...) FROM."));
                }
            }
        }
        let lacking =
            columns.fields().iter().find(|column| renamed.iter().all(|field| field.name() != column.name()));
        if let Some(column) = lacking.filter(|_| (are_listed && !self.unites()) || renamed.is_empty()) {
            return Err(Error::invalid(format!("{location:?} has no column {:?}", column.name())));
        }

        let (set, schema) = (self.set.clone(), Arc::new(Schema::new(renamed)));
        let version =
            self.version(all, keys, Matching::Name { allows_missing: false, allows_extra: false })?;
        let (named, rows) = (Arc::clone(&schema), set.read(&version, Arc::new(Schema::new(read))).await?);
        let rename = move |batch: Result<RecordBatch>| {
            RecordBatch::try_new(Arc::clone(&named), batch?.columns().to_vec()).map_err(unreadable)
        };
        Ok(Rows { schema, batches: rows.batches.map(rename).boxed() })
    }
}

/// As [`FileSet::load`], for CSV that a client sends.
pub fn load_stream(bytes: ByteStream, options: &FileOptions, columns: &SchemaRef) -> Result<Rows> {
    if options.format().is_some_and(|format| format != Format::Csv) {
        return Err(Error::unsupported("COPY FROM STDIN reads only CSV"));
    }
    options.suit(Format::Csv)?;
    let file = TextFile { name: "STDIN".to_owned(), syntax: Syntax::Csv, options: options.text()?, bytes };
    let all = (0..columns.fields().len()).collect();
    Ok(Rows {
        schema: Arc::clone(columns),
        batches: file.decode(Arc::clone(columns), Matching::Position, all, MOST_DECODERS),
    })
}
