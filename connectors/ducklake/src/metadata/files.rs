//! The data files of one snapshot of a table, and what is deleted from each.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use skein_api::Result;
use skein_files::DataFile;

use super::{Snapshot, resolve};
use crate::database::Transaction;
use crate::lake::unsupported;
use crate::table::DuckLakeTable;

pub(crate) struct ListedFile {
    /// Its deleted rows are so far only those that the database itself lists.
    pub(crate) data: DataFile,
    /// Of a file that was added from outside.
    pub(crate) name_mapping: Option<i64>,
    /// Whether a flush or a merge has put rows of later snapshots in it.
    pub(crate) has_later_rows: bool,
    pub(crate) delete_files: Vec<DeleteFile>,
}

pub(crate) enum DeleteFile {
    Positions(DataFile),
    Vector(DataFile),
}

/// By id.
type Files = BTreeMap<i64, ListedFile>;

pub(crate) async fn list_files(transaction: &dyn Transaction, table: &DuckLakeTable) -> Result<Files> {
    let mut files = data_files(transaction, table).await?;
    if !files.is_empty() {
        add_delete_files(transaction, table, &mut files).await?;
        add_inlined_deletes(transaction, table, &mut files).await?;
    }
    Ok(files)
}

async fn data_files(transaction: &dyn Transaction, table: &DuckLakeTable) -> Result<Files> {
    type Row = (i64, String, bool, u64, Option<u64>, Option<String>, bool, Option<i64>, Option<i64>);
    let sql = format!(
        "SELECT data_file_id, path, path_is_relative, file_size_bytes, record_count, file_format, \
         encryption_key IS NOT NULL, mapping_id, partial_max FROM ducklake_data_file f WHERE table_id = {} AND {}",
        table.entry.id,
        table.snapshot.sees("f")
    );
    let file = |(id, path, is_relative, size, rows, format, is_encrypted, name_mapping, newest): Row| {
        if is_encrypted {
            return Err(unsupported(&table.path, "encryption"));
        }
        if let Some(format) = format.filter(|format| format != "parquet") {
            return Err(unsupported(&table.path, &format!("{format} data files")));
        }
        let data = DataFile { rows, ..stored_file(table, id, &path, is_relative, size) };
        let has_later_rows = newest.is_some_and(|newest| Snapshot(newest) > table.snapshot);
        Ok((id, ListedFile { data, name_mapping, has_later_rows, delete_files: Vec::new() }))
    };
    transaction.select(&sql, &[]).await?.into_iter().map(file).collect()
}

async fn add_delete_files(
    transaction: &dyn Transaction,
    table: &DuckLakeTable,
    files: &mut Files,
) -> Result<()> {
    type Row = (i64, i64, i64, String, bool, u64, Option<String>, Option<i64>, bool);
    let (id, snapshot) = (table.entry.id, table.snapshot);
    // A flush turns a vector into a Parquet file, which knows no more of the past than the vector did.
    let may_be_from_vector = "(format = 'puffin' OR EXISTS (SELECT 1 FROM ducklake_metadata WHERE key = 'write_deletion_vectors'))";
    let sql = format!(
        "SELECT delete_file_id, data_file_id, begin_snapshot, path, path_is_relative, file_size_bytes, format, \
         footer_size, encryption_key IS NOT NULL FROM ducklake_delete_file d \
         WHERE table_id = {id} AND ({} OR begin_snapshot > {snapshot} AND {may_be_from_vector})",
        snapshot.sees("d")
    );
    let mut with_later_vectors = Vec::new();
    for row in transaction.select::<Row>(&sql, &[]).await? {
        let (id, data_file, begin, path, is_relative, size, format, footer_size, is_encrypted) = row;
        let Some(file) = files.get_mut(&data_file) else { continue };
        if Snapshot(begin) > snapshot {
            with_later_vectors.push(data_file);
            continue;
        }
        let stored = stored_file(table, id, &path, is_relative, size);
        file.delete_files.push(match (format.as_deref(), footer_size) {
            _ if is_encrypted => return Err(unsupported(&table.path, "encryption")),
            (None | Some("parquet"), _) => DeleteFile::Positions(stored),
            (Some("puffin"), None | Some(0)) => DeleteFile::Vector(stored),
            (Some("puffin"), _) => return Err(unsupported(&table.path, "files of several deletion vectors")),
            (Some(format), _) => return Err(unsupported(&table.path, &format!("{format} delete files"))),
        });
    }
    with_later_vectors.retain(|id| files.get(id).is_some_and(|file| file.delete_files.is_empty()));
    refuse_lost_deletes(transaction, table, &with_later_vectors).await
}

/// DuckDB strikes a file's deletes from the metadata when it writes a new vector for it, and a vector
/// does not say when each row went. So before its vector, a file is known only as far as the first
/// snapshot that may have deleted from the table.
async fn refuse_lost_deletes(
    transaction: &dyn Transaction,
    table: &DuckLakeTable,
    files: &[i64],
) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    let (id, snapshot) = (table.entry.id, table.snapshot);
    let sql = format!(
        "SELECT f.data_file_id FROM ducklake_data_file f WHERE f.data_file_id IN ({}) \
         AND {snapshot} - f.begin_snapshot > (SELECT count(*) FROM ducklake_snapshot_changes c \
         WHERE c.snapshot_id > f.begin_snapshot AND c.snapshot_id <= {snapshot} \
         AND c.changes_made || ',' NOT LIKE '%deleted_from_table:{id},%' \
         AND c.changes_made || ',' NOT LIKE '%inlined_delete:{id},%') LIMIT 1",
        super::id_list(files)
    );
    match transaction.first::<(i64,)>(&sql, &[]).await? {
        None => Ok(()),
        Some(_) => Err(unsupported(&table.path, "deletion vectors that have replaced earlier ones")
            .with_detail(format_args!("They do not say which rows had been deleted by snapshot {snapshot}."))
            .with_hint("Read a later snapshot.")),
    }
}

async fn add_inlined_deletes(
    transaction: &dyn Transaction,
    table: &DuckLakeTable,
    files: &mut Files,
) -> Result<()> {
    let name = format!("ducklake_inlined_delete_{}", table.entry.id);
    if !transaction.has_table(&name).await? {
        return Ok(());
    }
    // Despite its name, `row_id` is a position in the file.
    let sql = format!("SELECT file_id, row_id FROM {name} WHERE begin_snapshot <= {}", table.snapshot);
    for (file, position) in transaction.select::<(i64, u64)>(&sql, &[]).await? {
        if let Some(file) = files.get_mut(&file) {
            file.data.deleted.insert(position);
        }
    }
    Ok(())
}

fn stored_file(table: &DuckLakeTable, id: i64, path: &str, is_relative: bool, size: u64) -> DataFile {
    let mut identity = DefaultHasher::new();
    (&table.entry.uuid, id).hash(&mut identity);
    let stamp = Some(identity.finish().cast_signed());
    DataFile { location: resolve(&table.folder, path, is_relative), size, stamp, ..DataFile::default() }
}
