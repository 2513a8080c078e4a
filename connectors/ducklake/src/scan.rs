//! From a snapshot to the files and inlined rows that may hold a scan's rows.

use arrow::array::RecordBatch;
use datafusion::common::stats::Precision;
use futures::{StreamExt, TryStreamExt, stream};
use skein_api::counters::catalog_call;
use skein_api::metrics::{Callee, retried};
use skein_api::{Error, ErrorKind, Result, Scan, ScanRequest};

use crate::added::NameMappings;
use crate::lake::unsupported;
use crate::metadata::{self, ListedFile};
use crate::prune::Pruner;
use crate::schema::matched;
use crate::table::DuckLakeTable;
use crate::{deletes, inlined, reader};

const CONCURRENT_FILES: usize = 16;

struct Selection {
    files: Vec<ListedFile>,
    /// How many files they were chosen from.
    listed: usize,
    inlined: Vec<RecordBatch>,
}

pub(crate) async fn plan(table: &DuckLakeTable, request: &ScanRequest) -> Result<Scan> {
    refuse_unreadable_columns(table, request)?;
    let selection = match select(table, request).await {
        // A flush drops the tables that it has emptied, and PostgreSQL hides that from no transaction.
        Err(error) if error.kind() == ErrorKind::BadData => {
            retried(Callee::DuckLake);
            select(table, request).await
        }
        outcome => outcome,
    };
    let Selection { files, listed, inlined } = selection.map_err(|error| table.lake.blame(error))?;
    let kept = files.len();
    let files = stream::iter(files).map(|file| deletes::apply(&table.lake.storage, file, table.snapshot));
    let files = files.buffered(CONCURRENT_FILES).try_collect().await?;

    let mut scan = skein_files::plan_scan(&table.columns.mapping, files, request)?;
    skein_files::note_pruning(&mut scan, listed, kept);
    scan.splits = reader::splits(scan.splits, &inlined)?;
    let inlined_rows: usize = inlined.iter().map(RecordBatch::num_rows).sum();
    if inlined_rows > 0 {
        scan.notes.push(("inlined_rows", inlined_rows.to_string()));
        let rows = scan.statistics.num_rows.add(&Precision::Exact(inlined_rows));
        scan.statistics.num_rows = if request.limit.is_some() { rows.to_inexact() } else { rows };
    }
    Ok(scan)
}

fn refuse_unreadable_columns(table: &DuckLakeTable, request: &ScanRequest) -> Result<()> {
    for (column, field) in matched(&table.columns.tree, request.schema.fields()) {
        if let Some(name) = column.unreadable_type(field.data_type()) {
            return Err(unsupported(&table.path, &format!("the type {name} in column {:?}", field.name()))
                .with_hint("Its other columns can be read."));
        }
    }
    Ok(())
}

/// All in one transaction, so that a row which a writer is moving is found in exactly one place.
/// No object is read meanwhile.
async fn select(table: &DuckLakeTable, request: &ScanRequest) -> Result<Selection> {
    let transaction = catalog_call(table.lake.database.begin()).await?;
    let transaction = &*transaction;
    if !table.snapshot.exists(transaction).await? {
        let (snapshot, path) = (table.snapshot, table.path.to_string());
        return Err(Error::conflict(format!("snapshot {snapshot} of table {path:?} has just expired"))
            .with_hint("Run the statement again."));
    }
    let listed = metadata::list_files(transaction, table).await?;
    let mappings = NameMappings::load(transaction, table, &listed).await?;
    let pruner = Pruner::load(transaction, table, &request.filters).await?;
    let inlined = inlined::read(transaction, table, &request.schema).await?;

    let mut selection = Selection { files: Vec::new(), listed: listed.len(), inlined };
    for (id, mut file) in listed {
        mappings.apply(&mut file)?;
        if pruner.keeps(id, &file) {
            selection.files.push(file);
        }
    }
    Ok(selection)
}
