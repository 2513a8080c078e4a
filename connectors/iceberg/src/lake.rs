//! What a catalog shares with the tables opened in it.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use skein_api::{Error, Issuer, Result, Storage, TablePath, VersionSelector};

use crate::catalog_table::CatalogTable;
use crate::namespaces::Namespaces;
use crate::service::{Loaded, Service};
use crate::table::IcebergTable;

pub(crate) struct Lake {
    pub(crate) name: String,
    pub(crate) access: Access,
    pub(crate) namespaces: Namespaces,
    pub(crate) service: Box<dyn Service>,
    /// With only its own keys.
    pub(crate) storage: Arc<dyn Storage>,
    /// The storage with the keys last vended for each table, for as long as a statement holds it.
    pub(crate) vended: Mutex<HashMap<TablePath, Weak<dyn Storage>>>,
    /// `None` if a worker could not open the catalog.
    pub(crate) issuer: Option<Issuer>,
}

/// How far a catalog's options let statements change it. Each level includes those before it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Define,
    Write,
}

impl Lake {
    pub(crate) fn table(
        self: &Arc<Self>,
        path: TablePath,
        loaded: Loaded,
        version: Option<&VersionSelector>,
    ) -> Result<CatalogTable> {
        let storage = self.storage_of(&path, &loaded)?;
        let table = IcebergTable::new(storage, path, loaded.metadata, version)?;
        Ok(CatalogTable { lake: Arc::clone(self), table })
    }

    /// The way to a table's files. Each is checked as well when it is named, since it need not lie
    /// under its table.
    pub(crate) fn storage_of(&self, path: &TablePath, table: &Loaded) -> Result<Arc<dyn Storage>> {
        let outside =
            |error: Error| error.context(format!("table {:?} is outside its storage", path.to_string()));
        self.storage.locate(table.metadata.location()).map_err(outside)?;
        let Some(storage) = self.storage.with_keys(table.keys.clone()) else {
            return Ok(Arc::clone(&self.storage));
        };
        let mut vended = self.vended.lock();
        vended.retain(|_, held| held.strong_count() > 0);
        vended.insert(path.clone(), Arc::downgrade(&storage));
        Ok(storage)
    }

    /// For a reader, which is told only its table's name.
    pub(crate) async fn vended_storage(&self, path: &TablePath) -> Result<Arc<dyn Storage>> {
        let held = self.vended.lock().get(path).and_then(Weak::upgrade);
        match held {
            Some(storage) => Ok(storage),
            None => self.storage_of(path, &self.service.load_table(path).await?),
        }
    }

    pub(crate) fn check_definable(&self) -> Result<()> {
        match self.access {
            Access::Read => Err(Error::permission_denied(format!("catalog {:?} is read-only", self.name))
                .with_detail("Its option read_only is true.")),
            Access::Define | Access::Write => Ok(()),
        }
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        self.check_definable()?;
        match self.access {
            Access::Write => Ok(()),
            Access::Read | Access::Define => {
                Err(Error::permission_denied(format!("catalog {:?} is not writable", self.name))
                    .with_hint("Give the catalog the option writable = 'true'."))
            }
        }
    }
}
