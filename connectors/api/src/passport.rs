//! What a worker on another machine is given, so that it can build the reader of a scan.

use bytes::Bytes;
use secrecy::ExposeSecret;
use skein_proto::cluster::{Catalog, Setting, Source};
pub use skein_proto::cluster::{Passport, Storage as StoragePassport};

use crate::{CatalogConfig, OptionSpec, Options, Result, Storage};

/// Makes the passports of one catalog's scans.
#[derive(Clone)]
pub struct Issuer(Source);

impl Issuer {
    /// For recipes of the file scan. `None` if the storage can be reached only from here.
    pub fn of_files(storage: &dyn Storage) -> Option<Self> {
        Self::of_storage("", storage)
    }

    /// For recipes that [`Connector::storage_reader`](crate::Connector::storage_reader) takes.
    pub fn of_storage(connector: &str, storage: &dyn Storage) -> Option<Self> {
        Some(Self(Source {
            connector: connector.to_owned(),
            catalog: None,
            storage: Some(storage.passport()?),
        }))
    }

    /// For recipes that need the catalog to be opened, with no state and no file of the server's.
    pub fn of_catalog(connector: &str, config: &CatalogConfig) -> Option<Self> {
        let storage = match &config.storage {
            Some(storage) => Some(storage.passport()?),
            None => None,
        };
        let catalog = Catalog {
            name: config.name.clone(),
            options: config.options.to_settings(),
            allows_ambient_credentials: config.allows_ambient_credentials,
        };
        Some(Self(Source { connector: connector.to_owned(), catalog: Some(catalog), storage }))
    }

    pub fn issue(&self, recipe: &[u8]) -> Passport {
        Passport { source: Some(self.0.clone()), recipe: Bytes::copy_from_slice(recipe), history: None }
    }
}

impl Options {
    pub fn to_settings(&self) -> Vec<Setting> {
        let given = self.given();
        given
            .map(|(spec, value)| Setting {
                key: spec.name.to_owned(),
                value: value.expose_secret().to_owned(),
            })
            .collect()
    }

    pub fn from_settings(specs: &'static [OptionSpec], settings: &[Setting]) -> Result<Self> {
        Self::check(specs, "this worker", settings.iter().map(|it| (it.key.as_str(), it.value.as_str())))
    }
}
