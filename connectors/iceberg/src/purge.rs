//! `DROP TABLE ... PURGE`.
//!
//! Only files that the table's metadata names are deleted, never a folder's contents, since another
//! table may lie in that folder. Of those, a file outside the table's own folders was adopted from
//! elsewhere, and stays.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use iceberg::spec::{ManifestFile, TableMetadata};
use object_store::path::Path;
use skein_api::{Error, Result, Storage, TablePath};
use skein_files::{remove_files, try_remove_files};

use crate::lake::Lake;
use crate::service::Loaded;
use crate::{manifest, metadata, objects};

const CONCURRENT_READS: usize = 16;

/// The table goes before its files, so that a failure never leaves one that cannot be read.
pub(crate) async fn run(lake: &Lake, path: &TablePath, table: Loaded) -> Result<()> {
    let name = path.to_string();
    let refuse = |error: Error| {
        error
            .context(format!("could not purge table {name:?}"))
            .with_hint("Nothing was changed. Without PURGE, the table is dropped and its files are left.")
    };
    if table.metadata.properties().get("gc.enabled").is_some_and(|value| !value.eq_ignore_ascii_case("true"))
    {
        return Err(refuse(Error::invalid(
            "its property gc.enabled is false, so other tables may use its files",
        )));
    }
    let storage = lake.storage_of(path, &table).map_err(refuse)?;
    let named = named_files(&*storage, path, &table).await.map_err(refuse)?;
    let own = own_files(&*storage, &table.metadata, &named).map_err(refuse)?;

    // A catalog deletes all that is named. Some do it later, and some only say that they will.
    if own.len() == named.len() && lake.service.purge_table(path).await? {
        remove_files(&*storage, &own).await;
        return Ok(());
    }
    lake.service.drop_table(path).await?;
    let removed = try_remove_files(&*storage, &own).await;
    removed
        .map_err(|error| error.context(format!("table {name:?} was dropped, but some of its files remain")))
}

/// Fails if any file lies outside the storage, or one of these may not be deleted.
fn own_files(storage: &dyn Storage, table: &TableMetadata, named: &BTreeSet<String>) -> Result<Vec<String>> {
    let folders = [table.location().to_owned(), metadata::folder(table), metadata::data_folder(table)];
    let folders: Vec<_> = folders.iter().filter_map(|folder| place(storage, folder).ok()).collect();
    let mut own = Vec::new();
    for file in named {
        let (bucket, path) = place(storage, file)?;
        if folders.iter().any(|(its_bucket, folder)| *its_bucket == bucket && path.prefix_matches(folder)) {
            storage.check_writable(file)?;
            own.push(file.clone());
        }
    }
    Ok(own)
}

/// The bucket, if there is one, and the normalised path.
fn place<'a>(storage: &dyn Storage, location: &'a str) -> Result<(&'a str, Path)> {
    let bucket = location.split_once("://").and_then(|(_, rest)| rest.split(['/', '@']).next());
    Ok((bucket.unwrap_or_default(), storage.locate(location)?.path))
}

/// Those of every snapshot that has not expired.
async fn named_files(storage: &dyn Storage, path: &TablePath, loaded: &Loaded) -> Result<BTreeSet<String>> {
    let table = &loaded.metadata.model;
    let mut files = earlier_metadata_files(storage, path, table).await;
    files.extend(loaded.file.clone());
    files.extend(table.statistics_iter().map(|file| file.statistics_path.clone()));
    files.extend(table.partition_statistics_iter().map(|file| file.statistics_path.clone()));
    files.extend(table.snapshots().map(|snapshot| snapshot.manifest_list().to_owned()));

    let lists: Vec<_> =
        table.snapshots().map(|snapshot| manifest::read_list(storage, table, snapshot)).collect();
    let mut lists = stream::iter(lists).buffer_unordered(CONCURRENT_READS);
    let mut manifests = BTreeMap::new();
    while let Some(list) = lists.try_next().await? {
        manifests.extend(list.into_iter().map(|listed| (listed.manifest_path.clone(), listed)));
    }
    let contents: Vec<_> = manifests.values().map(|listed| files_in(storage, table, listed)).collect();
    files.extend(stream::iter(contents).buffer_unordered(CONCURRENT_READS).try_concat().await?);
    files.extend(manifests.into_keys());
    Ok(files)
}

async fn files_in(
    storage: &dyn Storage,
    table: &TableMetadata,
    listed: &ManifestFile,
) -> Result<Vec<String>> {
    let spec = table.partition_spec_by_id(listed.partition_spec_id).ok_or_else(|| {
        manifest::damaged(&listed.manifest_path, "Its partition spec is not in the table's metadata.")
    })?;
    Ok(manifest::read(storage, listed, spec).await?.0.iter().map(|entry| entry.location.clone()).collect())
}

/// A metadata file names only the latest hundred, so the oldest of those is asked for more.
async fn earlier_metadata_files(
    storage: &dyn Storage,
    path: &TablePath,
    table: &TableMetadata,
) -> BTreeSet<String> {
    let logged = |table: &TableMetadata| -> Vec<String> {
        table.metadata_log().iter().map(|entry| entry.metadata_file.clone()).collect()
    };
    let (mut files, mut log) = (BTreeSet::new(), logged(table));
    while let Some(oldest) = log.first().filter(|oldest| !files.contains(*oldest)).cloned() {
        files.extend(log);
        // Writers may delete old ones, which is where the trail ends.
        let older = objects::read(storage, &oldest).await.and_then(|file| metadata::parse(path, &file));
        log = older
            .ok()
            .filter(|older| older.uuid() == table.uuid())
            .map_or(Vec::new(), |older| logged(&older));
    }
    files
}
