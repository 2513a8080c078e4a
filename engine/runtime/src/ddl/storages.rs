//! `CREATE STORAGE` and `DROP STORAGE`.

use skein_api::{Error, Result};
use skein_dialect::{CreateStorage, QualifiedName};
use skein_metastore::{Metastore, Storage, StorageDefinition};
use skein_planner::pick;
use skein_storage::StorageType;

use crate::environment::StatementEnvironment;
use crate::sources::{check_options, store_options};

pub(super) async fn create(environment: &StatementEnvironment, create: &CreateStorage) -> Result<()> {
    let kind = StorageType::named(create.storage_type.keyword())?;
    let options = check_options(kind.options, kind.subject, &create.options)?;
    let definition = StorageDefinition {
        schema: environment.schema(create.name.schema.as_ref()).await?,
        name: create.name.name.text.clone(),
        owner: environment.home.user.name.clone(),
        kind: kind.keyword.to_owned(),
        options: store_options(&options),
    };
    environment.engine().sources.open_storage(&definition.name, kind, options)?;
    environment.engine().store.call(move |store| store.create_storage(&definition).map(|_| ())).await
}

pub(super) async fn drop(environment: &StatementEnvironment, name: &QualifiedName) -> Result<()> {
    let id = find(environment, name).await?.id;
    environment.engine().store.call(move |store| store.drop_storage(id)).await
}

pub(super) async fn find(environment: &StatementEnvironment, name: &QualifiedName) -> Result<Storage> {
    let schemas = match &name.schema {
        Some(schema) => vec![environment.schema(Some(schema)).await?],
        None => environment.native_search_path(),
    };
    let name = name.name.clone();
    let find = move |store: &Metastore| {
        let mut seen = Vec::new();
        for schema in &schemas {
            let names = store.storage_names(schema)?;
            if let Some(found) = pick("storage", &name, &names, |name| name)?
                && let Some(storage) = store.storage(schema, found)?
            {
                return Ok(storage);
            }
            seen.extend(names);
        }
        Err(Error::not_found(format!("storage {:?} does not exist", name.text)).suggest(&name.text, seen))
    };
    environment.engine().store.call(find).await
}
