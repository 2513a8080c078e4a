//! The rows that `COPY ... FROM` loads.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use futures::StreamExt;
use skein_api::{BatchStream, Error, PinnedTable, Result, ScanRequest};
use skein_text::{ByteStream, Matching, Syntax, TextFile};

use super::version::Version;
use super::{FileSet, Found, position_by_name};
use crate::read::{MOST_DECODERS, in_file, open_text, unreadable};
use crate::{FileOptions, Format, read_in_order};

/// Some of a table's columns, by its names for them, in the order of the files. Those of Parquet
/// and ORC keep the files' types.
pub struct Rows {
    pub schema: SchemaRef,
    pub batches: BatchStream,
}

impl FileSet {
    /// Reads `columns`. If they `are_listed` by the user, the files must have each, and may have
    /// others. If not, they may lack some, and have no others. Those `with_defaults` are then not
    /// read as NULL, but left out.
    pub async fn load(
        &self,
        columns: &SchemaRef,
        are_listed: bool,
        with_defaults: &[String],
    ) -> Result<Rows> {
        let found = self.find_some().await?;
        let version = match found.format {
            Format::Csv => found.declared(columns, are_listed)?,
            Format::Json if are_listed => found.declared(columns, true)?,
            Format::Json => {
                let columns = found.json_columns(columns, with_defaults).await?;
                found.declared(&columns, false)?
            }
            Format::Parquet | Format::Orc => return self.load_by_name(found, columns, are_listed).await,
        };
        let schema = Arc::clone(&version.schema);
        Ok(Rows { batches: self.read(&version, Arc::clone(&schema)).await?, schema })
    }

    async fn load_by_name(&self, found: Found, columns: &Schema, are_listed: bool) -> Result<Rows> {
        let keys = found.keys(false)?;
        // As text, a key converts to any type just as it was written.
        let as_text: Fields = keys.iter().map(|key| Field::new(&key.name, DataType::Utf8, true)).collect();
        let version = found.inferred(&as_text, false).await?;
        let (mut read, mut renamed) = (Vec::new(), Vec::new());
        for field in version.schema.fields() {
            match position_by_name(columns.fields(), field.name()) {
                Some(position) => {
                    read.push(Arc::clone(field));
                    renamed.push(field.as_ref().clone().with_name(columns.field(position).name()));
                }
                None if are_listed || as_text.find(field.name()).is_some() => {}
                None => {
                    return Err(Error::invalid(format!(
                        "{:?} has column {:?}, which the table lacks",
                        self.location,
                        field.name()
                    ))
                    .with_hint("To leave it out, list the others: COPY table (column, ...) FROM."));
                }
            }
        }
        let lacking =
            columns.fields().iter().find(|column| renamed.iter().all(|field| field.name() != column.name()));
        if let Some(column) = lacking.filter(|_| are_listed || renamed.is_empty()) {
            return Err(Error::invalid(format!("{:?} has no column {:?}", self.location, column.name())));
        }
        let (schema, batches) =
            (Arc::new(Schema::new(renamed)), self.read(&version, Arc::new(Schema::new(read))).await?);
        let named = Arc::clone(&schema);
        let rename = move |batch: Result<RecordBatch>| {
            RecordBatch::try_new(Arc::clone(&named), batch?.columns().to_vec()).map_err(unreadable)
        };
        Ok(Rows { schema, batches: batches.map(rename).boxed() })
    }

    async fn read(&self, version: &Version, schema: SchemaRef) -> Result<BatchStream> {
        let request =
            ScanRequest { schema: Arc::clone(&schema), filters: Vec::new(), limit: None, parallelism: 1 };
        read_in_order(
            version.plan_scan(&request).await?,
            Arc::clone(&self.storage),
            schema,
            Arc::clone(&self.task),
        )
    }
}

impl Found {
    /// Leaves out the `optional` columns that the start of the first file does not mention.
    async fn json_columns(&self, columns: &Schema, optional: &[String]) -> Result<SchemaRef> {
        let mut names: Vec<_> = self.keys(false)?.into_iter().map(|key| key.name).collect();
        if let Some(file) = self.listing.files.iter().find(|file| file.size > 0 && !optional.is_empty()) {
            let text = open_text(file, self.set.storage.as_ref(), Syntax::Json, &self.set.options)?;
            names.extend(in_file(&file.location, text.column_names()).await?);
        }
        let is_read = |column: &&FieldRef| {
            names.is_empty()
                || !optional.contains(column.name())
                || names.iter().any(|name| name.eq_ignore_ascii_case(column.name()))
        };
        Ok(Arc::new(Schema::new(columns.fields().iter().filter(is_read).cloned().collect::<Fields>())))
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
