//! An external table: a path and its options under a name, read with its owner's rights.

use std::sync::Arc;

use arrow::datatypes::{Fields, SchemaRef};
use secrecy::ExposeSecret;
use skein_api::{Catalog, Error, MASK, Result};
use skein_files::Columns;
use skein_metastore::{NativeTable, StoredOption};

use super::clauses::{Clauses, Pair, is_sensitive};
use crate::environment::StatementEnvironment;
use crate::native::Shape;
use crate::store::Store;

const LOCATION: &str = "location";

pub(crate) struct ExternalTable {
    pub(crate) location: String,
    pub(crate) clauses: Clauses,
    pub(crate) declared: Option<SchemaRef>,
}

impl ExternalTable {
    pub(crate) async fn load(store: &Store, table: &NativeTable) -> Result<Self> {
        let (id, columns) = (table.id, &table.definition.columns);
        let mut stored = store.call(move |store| store.external_options(id)).await?;
        let location = stored.pop().filter(|last| last.key == LOCATION);
        let location = location.ok_or_else(|| Error::internal("an external table has no location"))?;
        Ok(Self {
            location: location.value.expose_secret().to_owned(),
            clauses: Clauses::of_pairs(stored.into_iter().map(|option| (option.key, option.value))),
            declared: (!columns.is_empty())
                .then(|| Shape::decode(columns))
                .transpose()?
                .map(|shape| Arc::clone(shape.schema())),
        })
    }

    pub(crate) fn to_stored(&self) -> Vec<StoredOption> {
        let pairs = self.pairs().cloned().chain([(LOCATION.to_owned(), self.location.as_str().into())]);
        pairs.map(|(key, value)| StoredOption { sensitive: is_sensitive(&key), key, value }).collect()
    }

    /// Its options, the format among them, with a mask for each credential.
    pub(crate) fn masked(&self) -> impl Iterator<Item = (&str, &str)> {
        self.pairs()
            .map(|(key, value)| (key.as_str(), if is_sensitive(key) { MASK } else { value.expose_secret() }))
    }

    /// Touches no file.
    pub(crate) async fn catalog(&self, owner: &StatementEnvironment) -> Result<Arc<dyn Catalog>> {
        let columns = self.declared.clone().map_or(Columns::Inferred(Fields::empty()), Columns::Declared);
        Ok(owner.file_set(&self.location, &self.clauses).await?.into_catalog(columns))
    }

    fn pairs(&self) -> impl Iterator<Item = &Pair> {
        self.clauses.format.iter().chain(&self.clauses.access.pairs)
    }
}
