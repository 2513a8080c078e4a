//! From a name to the stored catalog or storage, among those that the user may name.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use skein_api::{Error, Result};
use skein_dialect::{Name, Privilege, QualifiedName};
use skein_metastore::{Catalog, CatalogId, Metastore, Object, Storage};
use skein_planner::pick;
use tokio::sync::OnceCell;

use super::Source;
use super::unnamed::UnnamedCatalogs;
use crate::access::denied;
use crate::environment::StatementEnvironment;
use crate::home::Home;

/// The catalogs as one statement first found them, however often it names them.
#[derive(Default)]
pub(crate) struct StatementCatalogs {
    stored: OnceCell<Vec<Catalog>>,
    opened: Mutex<HashMap<CatalogId, Arc<OnceCell<Arc<Source>>>>>,
    pub(super) unnamed: UnnamedCatalogs,
}

impl StatementCatalogs {
    /// Filled by the first to need the source.
    pub(super) fn slot(&self, id: CatalogId) -> Arc<OnceCell<Arc<Source>>> {
        Arc::clone(self.opened.lock().entry(id).or_default())
    }
}

impl Home {
    /// One in a schema that the user may not use is as missing as one that is not there.
    pub(crate) async fn find_catalog(&self, name: &QualifiedName) -> Result<Catalog> {
        let QualifiedName { schema, name } = name;
        let mut catalogs: Vec<&Catalog> = self.stored_catalogs().await?.iter().collect();
        catalogs.retain(|catalog| self.rights.reaches(&catalog.definition.object()));
        if let Some(schema) = schema {
            let schemas = self.engine.store.call(Metastore::schema_names).await?;
            let schema = pick("schema", schema, &schemas, |schema| schema)?;
            schema
                .map(|schema| self.rights.require(Privilege::Usage, &Object::schema(schema)))
                .transpose()?;
            catalogs.retain(|catalog| Some(&catalog.definition.schema) == schema);
        }
        let named =
            |name: &Name| pick("catalog", name, catalogs.iter().copied(), |catalog| &catalog.definition.name);
        let alias =
            pick("alias", name, self.aliases.iter(), |(alias, _)| alias)?.filter(|_| schema.is_none());
        let found = match (named(name)?, alias) {
            (None, Some((_, catalog))) => named(&Name::exact(catalog))?,
            (found, _) => found,
        };
        found.cloned().ok_or_else(|| {
            let missing = Error::not_found(format!("catalog {:?} does not exist", name.text));
            let seen = catalogs
                .iter()
                .map(|catalog| &catalog.definition)
                .filter(|catalog| self.rights.sees(&catalog.object()));
            let missing = missing.suggest(&name.text, seen.map(|catalog| &catalog.name));
            schema.iter().fold(missing, |missing, schema| {
                missing.with_detail(format_args!("It is not in schema {:?}.", schema.text))
            })
        })
    }

    /// As [`Home::find_catalog`], for a user who has some grant on it.
    pub(crate) async fn visible_catalog(&self, name: &QualifiedName) -> Result<Catalog> {
        let catalog = self.find_catalog(name).await?;
        self.require_sight(&catalog.definition.object()).map(|()| catalog)
    }

    pub(crate) async fn visible_catalogs(&self) -> Result<Vec<Catalog>> {
        let catalogs = self.stored_catalogs().await?.iter();
        Ok(catalogs.filter(|catalog| self.rights.sees(&catalog.definition.object())).cloned().collect())
    }

    pub(crate) async fn visible_storages(&self) -> Result<Vec<Storage>> {
        let storages = self.engine.store.call(Metastore::storages).await?.into_iter();
        Ok(storages.filter(|storage| self.rights.sees(&storage.definition.object())).collect())
    }

    /// The catalog that another is linked to, whether or not the user may see it.
    pub(crate) async fn lake_of(&self, catalog: &Catalog) -> Result<Option<&Catalog>> {
        let Some(link) = catalog.definition.link else { return Ok(None) };
        let lake = self.stored_catalogs().await?.iter().find(|lake| lake.id == link);
        lake.map(Some).ok_or_else(|| Error::internal("a linked catalog is missing"))
    }

    pub(crate) async fn visible_lake_of(&self, catalog: &Catalog) -> Result<Option<Object>> {
        let lake = self.lake_of(catalog).await?.map(|lake| lake.definition.object());
        Ok(lake.filter(|lake| self.rights.sees(lake)))
    }

    async fn stored_catalogs(&self) -> Result<&Vec<Catalog>> {
        self.catalogs.stored.get_or_try_init(|| self.engine.store.call(Metastore::catalogs)).await
    }

    fn require_sight(&self, object: &Object) -> Result<()> {
        if self.rights.sees(object) {
            Ok(())
        } else {
            Err(denied(&self.rights.user, Privilege::Select, object))
        }
    }
}

impl StatementEnvironment {
    /// A storage that the user has some grant on.
    pub(crate) async fn visible_storage(&self, name: &QualifiedName) -> Result<Storage> {
        let mut schemas = match &name.schema {
            Some(schema) => vec![self.schema(Some(schema)).await?],
            None => self.native_search_path(),
        };
        schemas.retain(|schema| self.rights().may_use_schema(schema));
        let (name, storages) = (&name.name, self.store(Metastore::storages).await?);
        for schema in &schemas {
            let here = storages.iter().filter(|storage| storage.definition.schema == *schema);
            if let Some(storage) = pick("storage", name, here, |storage| &storage.definition.name)? {
                return self.home.require_sight(&storage.definition.object()).map(|()| storage.clone());
            }
        }
        let seen = storages.iter().map(|storage| &storage.definition);
        let seen =
            seen.filter(|storage| schemas.contains(&storage.schema) && self.rights().sees(&storage.object()));
        Err(Error::not_found(format!("storage {:?} does not exist", name.text))
            .suggest(&name.text, seen.map(|storage| &storage.name)))
    }
}
