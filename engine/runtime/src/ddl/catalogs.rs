//! `CREATE ... CATALOG` and `DROP ... CATALOG`, for every connector.

use std::sync::Arc;

use skein_api::{Error, Result};
use skein_dialect::{CreateCatalog, QualifiedName};
use skein_metastore::CatalogDefinition;
use skein_planner::NATIVE_CATALOG;

use super::storages;
use crate::environment::StatementEnvironment;
use crate::sources::{NoState, check_options, store_options};

pub(super) async fn create(environment: &StatementEnvironment, create: &CreateCatalog) -> Result<()> {
    let (sources, keyword, name) = (&environment.engine().sources, &create.keyword, &create.name.name.text);
    let connector = sources.connector(keyword)?;
    let spec = connector.spec();
    if name.eq_ignore_ascii_case(NATIVE_CATALOG) {
        return Err(Error::invalid(format!("catalog name {name:?} is reserved"))
            .with_detail("It names Skein's own tables."));
    }
    let storage = match (&create.storage, spec.needs_storage) {
        (Some(storage), true) => Some(storages::find(environment, storage).await?),
        (None, false) => None,
        (Some(_), false) => return Err(Error::invalid(format!("{keyword} catalogs take no STORAGE clause"))),
        (None, true) => {
            return Err(Error::invalid(format!("{keyword} catalogs need a STORAGE clause"))
                .with_hint("Define one with CREATE STORAGE, and name it before WITH."));
        }
    };
    let options = check_options(spec.catalog_options, &format!("{keyword} catalogs"), &create.options)?;
    let definition = CatalogDefinition {
        schema: environment.schema(create.name.schema.as_ref()).await?,
        name: name.clone(),
        owner: environment.home.user.name.clone(),
        kind: spec.keywords.first().map_or(keyword.as_str(), |stored| stored).to_owned(),
        storage: storage.as_ref().map(|storage| storage.id),
        options: store_options(&options),
    };
    sources.open_catalog(connector, name, options, storage.as_ref(), Arc::new(NoState))?;
    environment.engine().store.call(move |store| store.create_catalog(&definition).map(|_| ())).await
}

pub(super) async fn drop(
    environment: &StatementEnvironment,
    keyword: &str,
    name: &QualifiedName,
) -> Result<()> {
    let sources = &environment.engine().sources;
    let spec = sources.connector(keyword)?.spec();
    let catalog = sources.find(name).await?;
    let (id, kind) = (catalog.id, &catalog.definition.kind);
    if !spec.keywords.contains(&kind.as_str()) {
        return Err(Error::invalid(format!(
            "catalog {:?} is not of kind {keyword}",
            catalog.definition.name
        ))
        .with_hint(format!("Use DROP {kind} CATALOG.")));
    }
    environment.engine().store.call(move |store| store.drop_catalog(id)).await?;
    sources.forget(id);
    Ok(())
}
