//! `CREATE`, `ALTER` and `DROP ... CATALOG`, for every connector.

use skein_api::{ConnectorSpec, Error, Options, Result};
use skein_dialect::{
    AlterCatalog, CreateCatalog, Link, Name, OptionChange, Privilege, QualifiedName, WhenTaken,
};
use skein_metastore::{Catalog, CatalogDefinition, CatalogId, StorageId};
use skein_planner::NATIVE_CATALOG;

use super::{optional, require_source_admin};
use crate::access::denied;
use crate::environment::StatementEnvironment;
use crate::sources::{
    altered, check_options, load_options, part_password, refuse_fixed_changes, store_options,
};

pub(super) async fn create(environment: &StatementEnvironment, create: &CreateCatalog) -> Result<()> {
    let (sources, keyword, name) = (&environment.engine().sources, &create.keyword, &create.name.name.text);
    let spec = sources.connector(keyword)?.spec();
    let written = part_password(spec.catalog_options, &create.options)?;
    require_source_admin(environment, spec.catalog_options, &written)?;
    if name.eq_ignore_ascii_case(NATIVE_CATALOG) {
        return Err(Error::invalid(format!("catalog name {name:?} is reserved"))
            .with_detail("It names Skein's own tables."));
    }
    let storage = storage(environment, keyword, spec, create.storage.as_ref()).await?;
    let link = link(environment, keyword, spec, create.link.as_ref()).await?;
    let options = check_options(spec.catalog_options, &format!("{keyword} catalogs"), &written)?;
    let schema = environment.schema(create.name.schema.as_ref()).await?;
    if create.when_taken == WhenTaken::Redefine {
        let exact = QualifiedName { schema: Some(Name::exact(&schema)), name: Name::exact(name) };
        if let Some(old) = optional(owned(environment, keyword, &exact).await, true)? {
            refuse_fixed_changes(&load_options(spec.catalog_options, &old.definition.options)?, &options)?;
            return redefine(environment, old, storage, link, &options).await;
        }
    }
    environment.require_create(&schema)?;
    let definition = CatalogDefinition {
        schema,
        name: name.clone(),
        owner: environment.rights().user.clone(),
        kind: spec.keywords.first().map_or(keyword.as_str(), |stored| stored).to_owned(),
        storage,
        link,
        options: store_options(&options),
    };
    sources.check_catalog(&definition).await?;
    let object = definition.object();
    environment
        .store(move |store| store.create_catalog(&definition))
        .await
        .map(|_| environment.audit("source_created", object))
}

pub(super) async fn alter(environment: &StatementEnvironment, alter: &AlterCatalog) -> Result<()> {
    let AlterCatalog { keyword, name, if_exists, change, .. } = alter;
    let Some(catalog) = optional(owned(environment, keyword, name).await, *if_exists)? else { return Ok(()) };
    let spec = environment.engine().sources.connector(keyword)?.spec();
    let change = &OptionChange { set: part_password(spec.catalog_options, &change.set)?, ..change.clone() };
    require_source_admin(environment, spec.catalog_options, &change.set)?;
    let storage = storage(environment, keyword, spec, alter.storage.as_ref()).await?;
    let link = match &alter.link {
        None => catalog.definition.link,
        given => link(environment, keyword, spec, given.as_ref()).await?,
    };
    let old = load_options(spec.catalog_options, &catalog.definition.options)?;
    redefine(environment, catalog, storage, link, &altered(&old, &format!("{keyword} catalogs"), change)?)
        .await
}

pub(super) async fn drop(
    environment: &StatementEnvironment,
    keyword: &str,
    name: &QualifiedName,
) -> Result<()> {
    let Catalog { id, definition, .. } = owned(environment, keyword, name).await?;
    environment.store(move |store| store.drop_catalog(id)).await?;
    environment.engine().sources.forget(id);
    environment.audit("source_dropped", definition.object());
    Ok(())
}

pub(crate) fn require_kind(
    environment: &StatementEnvironment,
    catalog: &Catalog,
    keyword: &str,
) -> Result<()> {
    let CatalogDefinition { name, kind, .. } = &catalog.definition;
    if environment.engine().sources.connector(keyword)?.spec().keywords.contains(&kind.as_str()) {
        return Ok(());
    }
    Err(Error::invalid(format!("catalog {name:?} is not of kind {keyword}"))
        .with_hint(format!("Write {kind} CATALOG.")))
}

async fn redefine(
    environment: &StatementEnvironment,
    mut catalog: Catalog,
    storage: Option<StorageId>,
    link: Option<CatalogId>,
    options: &Options,
) -> Result<()> {
    catalog.definition =
        CatalogDefinition { storage, link, options: store_options(options), ..catalog.definition };
    environment.engine().sources.check_catalog(&catalog.definition).await?;
    let object = catalog.definition.object();
    environment
        .store(move |store| store.alter_catalog(&catalog))
        .await
        .map(|()| environment.audit("source_altered", object))
}

async fn owned(environment: &StatementEnvironment, keyword: &str, name: &QualifiedName) -> Result<Catalog> {
    environment.engine().sources.connector(keyword)?;
    let catalog = environment.home.find_catalog(name).await?;
    environment.rights().require_owner(&catalog.definition.object())?;
    require_kind(environment, &catalog, keyword).map(|()| catalog)
}

async fn storage(
    environment: &StatementEnvironment,
    keyword: &str,
    spec: &ConnectorSpec,
    name: Option<&QualifiedName>,
) -> Result<Option<StorageId>> {
    match (name, spec.needs_storage) {
        (Some(name), true) => Ok(Some(environment.visible_storage(name).await?.id)),
        (None, false) => Ok(None),
        (Some(_), false) => Err(Error::invalid(format!("{keyword} catalogs take no STORAGE clause"))),
        (None, true) => Err(Error::invalid(format!("{keyword} catalogs need a STORAGE clause"))
            .with_hint("Define one with CREATE STORAGE, and name it before WITH.")),
    }
}

async fn link(
    environment: &StatementEnvironment,
    keyword: &str,
    spec: &ConnectorSpec,
    clause: Option<&Link>,
) -> Result<Option<CatalogId>> {
    let (name, wanted) = match (clause, spec.links_to) {
        (Some(Link::To(name)), Some(wanted)) => (name, wanted),
        (Some(_), None) => {
            return Err(Error::invalid(format!("{keyword} catalogs take no USING CATALOG clause")));
        }
        (Some(Link::Null) | None, _) => return Ok(None),
    };
    let (Catalog { id, definition, .. }, rights) =
        (environment.home.find_catalog(name).await?, environment.rights());
    if !rights.holds_in_part(Privilege::Select, &definition.object()) {
        return Err(denied(&rights.user, Privilege::Select, definition.object()));
    }
    if definition.kind != wanted {
        return Err(Error::invalid(format!("catalog {:?} is not of kind {wanted}", definition.name))
            .with_detail(format_args!("{keyword} catalogs can be linked to no other kind.")));
    }
    Ok(Some(id))
}
