//! A table that is named by its metadata file or its folder, with no catalog.

use std::sync::Arc;

use async_trait::async_trait;
use futures::TryStreamExt;
use skein_api::{
    Catalog, Error, Issuer, Located, Passport, Result, SplitReader, Storage, Table, TableRequest,
};

use crate::table::IcebergTable;
use crate::{metadata, objects};

const VERSION_HINT: &str = "version-hint.text";
const SUFFIXES: [&str; 3] = [".gz.metadata.json", ".metadata.json.gz", ".metadata.json"];

pub(crate) struct LocatedTable {
    pub(crate) storage: Arc<dyn Storage>,
    pub(crate) location: String,
}

#[async_trait]
impl Catalog for LocatedTable {
    async fn list_tables(&self, _namespace: &[String]) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn open_table(&self, request: TableRequest) -> Result<Arc<dyn Table>> {
        let is_file = self.location.ends_with(".json") || self.location.ends_with(".json.gz");
        let file = if is_file { self.location.clone() } else { self.current_file().await? };
        let metadata = metadata::parse(&request.path, &objects::read(&*self.storage, &file).await?)?;
        let storage = Arc::clone(&self.storage);
        Ok(Arc::new(IcebergTable::new(storage, request.path, metadata, request.version.as_ref())?))
    }

    fn reader(&self, recipe: &[u8]) -> Result<Arc<dyn SplitReader>> {
        skein_files::reader(recipe, Arc::clone(&self.storage))
    }

    fn passport(&self, recipe: &[u8]) -> Option<Passport> {
        Some(Issuer::of_files(self.storage.as_ref())?.issue(recipe))
    }
}

impl LocatedTable {
    /// Only a table that keeps no catalog tells by its folder which file is current.
    async fn current_file(&self) -> Result<String> {
        let folder = format!("{}/metadata", self.location.trim_end_matches('/'));
        let Located { store, path } = self.storage.locate(&folder)?;
        let listed: Vec<_> = store.list(Some(&path)).try_collect().await.map_err(|error| {
            Error::find_in(&error).cloned().unwrap_or_else(|| Error::unavailable(error.to_string()))
        })?;
        let is_child =
            |object: &&object_store::ObjectMeta| object.location.parts().count() == path.parts().count() + 1;
        let names: Vec<&str> =
            listed.iter().filter(is_child).filter_map(|its| its.location.filename()).collect();
        let files = || names.iter().filter_map(|name| Some((stem(name)?, *name)));

        // Renaming a file to `vN` is what commits it, and the hint may lag behind.
        let numbered =
            files().filter_map(|(stem, name)| Some((stem.strip_prefix('v')?.parse::<u64>().ok()?, name)));
        let mut current = numbered.max().map(|(_, name)| name);
        if current.is_none() && names.contains(&VERSION_HINT) {
            let hint = objects::read(&*self.storage, &format!("{folder}/{VERSION_HINT}")).await?;
            let hint = String::from_utf8_lossy(&hint);
            current =
                files().find(|(stem, name)| [*stem, *name].contains(&hint.trim())).map(|(_, name)| name);
        }
        match (current, files().max()) {
            (Some(name), _) => Ok(format!("{folder}/{name}")),
            (None, Some((_, last))) => Err(Error::invalid(format!(
                "folder {:?} does not say which version is current",
                self.location
            ))
            .with_detail("Its catalog does, and a newer file may be from a commit that failed.")
            .with_hint(format!("Use that catalog, or name a file, such as \"{folder}/{last}\"."))),
            (None, None) => {
                Err(Error::invalid(format!("folder {:?} is not an Iceberg table", self.location))
                    .with_hint("Name a *.metadata.json file, or the folder that holds the metadata folder."))
            }
        }
    }
}

fn stem(name: &str) -> Option<&str> {
    SUFFIXES.iter().find_map(|suffix| name.strip_suffix(suffix))
}
