//! An external table: an address and its options under a name, read with its owner's rights.

use std::sync::Arc;

use arrow::datatypes::{Fields, SchemaRef};
use secrecy::ExposeSecret;
use skein_api::{Catalog, Error, Result};
use skein_files::Columns;
use skein_metastore::{NativeTable, StoredOption};

use crate::environment::StatementEnvironment;
use crate::files::Clauses;
use crate::native::Shape;
use crate::store::Store;

// The key of the last stored option is one of these, and tells the kind of table.
const LOCATION: &str = "location";
const ENGINE: &str = "engine";
const DATABASE: &str = "database_kind";

/// The option of `STORED AS TABLE` that is the table's name in its database.
pub(crate) const NAME: &str = "name";

pub(crate) enum ExternalTable {
    Files {
        location: String,
        clauses: Clauses,
        declared: Option<SchemaRef>,
    },
    /// Read by the connector of this keyword.
    Engine {
        keyword: String,
        options: Vec<StoredOption>,
        columns: SchemaRef,
    },
    /// A table of the catalog that these options would define.
    Database {
        keyword: String,
        options: Vec<StoredOption>,
        name: String,
        declared: Option<SchemaRef>,
    },
}

impl ExternalTable {
    pub(crate) async fn load(store: &Store, table: &NativeTable) -> Result<Self> {
        let (id, columns) = (table.id, &table.definition.columns);
        let shape = (!columns.is_empty()).then(|| Shape::decode(columns)).transpose()?;
        let mut options = store.call(move |store| store.external_options(id)).await?;
        let last = options.pop();
        let last = last.as_ref().map(|last| (last.key.as_str(), last.value.expose_secret().to_owned()));
        match (last, shape) {
            (Some((LOCATION, location)), shape) => {
                let declared = shape.map(|shape| Arc::clone(shape.schema()));
                let clauses = Clauses::of_pairs(options.into_iter().map(|option| (option.key, option.value)));
                Ok(Self::Files { location, clauses, declared })
            }
            (Some((ENGINE, keyword)), Some(shape)) => {
                Ok(Self::Engine { keyword, options, columns: shape.as_declared() })
            }
            (Some((DATABASE, keyword)), shape) => {
                let name = options.pop().ok_or_else(damaged)?.value.expose_secret().to_owned();
                Ok(Self::Database {
                    keyword,
                    options,
                    name,
                    declared: shape.map(|shape| Arc::clone(shape.schema())),
                })
            }
            _ => Err(damaged()),
        }
    }

    pub(crate) fn to_stored(&self) -> Vec<StoredOption> {
        let plain = |key: &str, value: &str| StoredOption {
            key: key.to_owned(),
            value: value.into(),
            sensitive: false,
        };
        let (mut options, key, value) = match self {
            Self::Files { location, clauses, .. } => (clauses.to_stored(), LOCATION, location),
            Self::Engine { keyword, options, .. } => (options.clone(), ENGINE, keyword),
            Self::Database { keyword, options, name, .. } => {
                (options.iter().cloned().chain([plain(NAME, name)]).collect(), DATABASE, keyword)
            }
        };
        options.push(plain(key, value));
        options
    }

    /// Touches neither a file nor the network.
    pub(crate) async fn catalog(&self, owner: &StatementEnvironment) -> Result<Arc<dyn Catalog>> {
        match self {
            Self::Files { location, clauses, declared } => {
                let columns = declared.clone().map_or(Columns::Inferred(Fields::empty()), Columns::Declared);
                owner.catalog_at(location, clauses, columns).await
            }
            Self::Engine { keyword, options, columns } => {
                owner.home.advance.take_turn().await;
                owner.engine().sources.open_external(keyword, options, columns, &owner.home.rights).await
            }
            Self::Database { keyword, options, name, declared } => {
                owner.home.open_unnamed(keyword, options).await?.single_table(name, declared.clone())
            }
        }
    }
}

fn damaged() -> Error {
    Error::internal("the definition of an external table is damaged")
}
