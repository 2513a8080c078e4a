//! Schemas, and the namespaces of a source.

use skein_api::{Error, Result};
use skein_dialect::{Name, NamespaceName, WithOption};
use skein_metastore::Object;
use skein_planner::find_namespace;

use super::properties;
use crate::environment::{StatementEnvironment, refuse_reserved_schema};

pub(super) async fn create_schema(environment: &StatementEnvironment, name: &Name) -> Result<()> {
    environment.rights().require_superuser("create a schema")?;
    refuse_reserved_schema(name)?;
    let (name, owner) = (name.text.clone(), environment.rights().user.clone());
    environment.store(move |store| store.create_schema(&name, &owner)).await
}

pub(super) async fn drop_schema(
    environment: &StatementEnvironment,
    name: &Name,
    cascade: bool,
) -> Result<()> {
    let name = environment.schema(Some(name)).await?;
    environment.rights().require_owner(&Object::schema(&name))?;
    environment.engine().native.drop_schema(name, cascade).await
}

pub(super) async fn create(
    environment: &StatementEnvironment,
    name: &NamespaceName,
    options: &[WithOption],
) -> Result<()> {
    let source = environment.owned_source(&name.catalog).await?;
    let levels: Vec<String> = name.levels.iter().map(|level| level.text.clone()).collect();
    source.remote.create_namespace(&levels, properties(options)).await
}

pub(super) async fn drop(environment: &StatementEnvironment, name: &NamespaceName) -> Result<()> {
    let source = environment.owned_source(&name.catalog).await?;
    match find_namespace(source.as_ref(), &name.levels).await? {
        Some(levels) => source.remote.drop_namespace(&levels).await,
        None => Err(no_such_namespace(&source.name, &name.levels)),
    }
}

pub(crate) fn no_such_namespace(catalog: &str, levels: &[Name]) -> Error {
    let levels: Vec<&str> = levels.iter().map(|level| level.text.as_str()).collect();
    Error::not_found(format!("namespace {:?} does not exist in catalog {catalog:?}", levels.join(".")))
}
