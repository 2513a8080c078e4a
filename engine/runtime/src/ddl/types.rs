//! `CREATE TYPE` and `DROP TYPE`.

use skein_api::{Error, Result};
use skein_dialect::{QualifiedName, ast, parse_type};
use skein_metastore::{CompositeType, Metastore};
use skein_planner::{Environment, TableKind, column_type};

use crate::environment::StatementEnvironment;

pub(super) async fn create(
    environment: &StatementEnvironment,
    name: &QualifiedName,
    definition: &ast::DataType,
) -> Result<()> {
    let (schema, name) = (environment.schema(name.schema.as_ref()).await?, &name.name);
    environment.require_create(&schema)?;
    if !matches!(parse_type(&name.to_string()), Ok(ast::DataType::Custom(..))) {
        return Err(Error::invalid(format!("type name {:?} is taken by a built-in type", name.text)));
    }
    let mut definition = definition.clone();
    environment.composite_types().await?.expand(&mut definition)?;
    let definition = definition.to_string();
    // As it will be read, which bounds how deep types can nest.
    column_type(&parse_type(&definition)?, TableKind::Native)?;
    let new =
        CompositeType { schema, name: name.text.clone(), owner: environment.user().to_owned(), definition };
    environment.store(move |store| store.create_type(&new)).await
}

pub(super) async fn drop(environment: &StatementEnvironment, name: &QualifiedName) -> Result<()> {
    if let Some(schema) = &name.schema {
        environment.schema(Some(schema)).await?;
    }
    let missing = || Error::not_found(format!("type {:?} does not exist", name.name.text));
    let (usable, stored) = (environment.composite_types().await?, environment.store(Metastore::types).await?);
    let found = usable.find(name)?.ok_or_else(missing)?;
    let found = stored
        .into_iter()
        .find(|its| its.schema == found.schema && its.name == found.name)
        .ok_or_else(missing)?;
    environment.rights().require_owner(&found.object())?;
    environment.store(move |store| store.drop_type(&found)).await
}
