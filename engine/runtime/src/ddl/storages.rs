//! `CREATE`, `ALTER` and `DROP STORAGE`.

use skein_api::{Error, Options, Result};
use skein_dialect::{self as dialect, AlterStorage, CreateStorage, Name, QualifiedName, WhenTaken};
use skein_metastore::{Storage, StorageDefinition};
use skein_storage::StorageType;

use super::{optional, require_source_admin};
use crate::environment::StatementEnvironment;
use crate::sources::{altered, check_options, load_options, store_options};

pub(super) async fn create(environment: &StatementEnvironment, create: &CreateStorage) -> Result<()> {
    let kind = StorageType::named(create.storage_type.keyword())?;
    require_source_admin(environment, kind.options, &create.options)?;
    let options = check_options(kind.options, kind.subject, &create.options)?;
    let (schema, name) =
        (environment.schema(create.name.schema.as_ref()).await?, create.name.name.text.clone());
    if create.when_taken == WhenTaken::Redefine {
        let exact = QualifiedName { schema: Some(Name::exact(&schema)), name: Name::exact(&name) };
        if let Some(old) = optional(owned(environment, &exact).await, true)? {
            require_type(&old, create.storage_type)?;
            return redefine(environment, old, &options).await;
        }
    }
    environment.require_create(&schema)?;
    let owner = environment.rights().user.clone();
    let definition = StorageDefinition {
        schema,
        name,
        owner,
        kind: kind.keyword.to_owned(),
        options: store_options(&options),
    };
    environment.engine().sources.open_storage(definition.clone()).await?;
    let object = definition.object();
    environment
        .store(move |store| store.create_storage(&definition))
        .await
        .map(|_| environment.audit("source_created", object))
}

pub(super) async fn alter(environment: &StatementEnvironment, alter: &AlterStorage) -> Result<()> {
    let Some(storage) = optional(owned(environment, &alter.name).await, alter.if_exists)? else {
        return Ok(());
    };
    let kind = StorageType::named(&storage.definition.kind)?;
    require_source_admin(environment, kind.options, &alter.change.set)?;
    alter.storage_type.map(|written| require_type(&storage, written)).transpose()?;
    let options =
        altered(&load_options(kind.options, &storage.definition.options)?, kind.subject, &alter.change)?;
    redefine(environment, storage, &options).await
}

pub(super) async fn drop(environment: &StatementEnvironment, name: &QualifiedName) -> Result<()> {
    let Storage { id, definition, .. } = owned(environment, name).await?;
    environment
        .store(move |store| store.drop_storage(id))
        .await
        .map(|()| environment.audit("source_dropped", definition.object()))
}

async fn redefine(environment: &StatementEnvironment, mut storage: Storage, options: &Options) -> Result<()> {
    storage.definition.options = store_options(options);
    environment.engine().sources.open_storage(storage.definition.clone()).await?;
    let object = storage.definition.object();
    environment
        .store(move |store| store.alter_storage(&storage))
        .await
        .map(|()| environment.audit("source_altered", object))
}

async fn owned(environment: &StatementEnvironment, name: &QualifiedName) -> Result<Storage> {
    let storage = environment.visible_storage(name).await?;
    environment.rights().require_owner(&storage.definition.object()).map(|()| storage)
}

fn require_type(storage: &Storage, written: dialect::StorageType) -> Result<()> {
    let StorageDefinition { name, kind, .. } = &storage.definition;
    if kind == written.keyword() {
        return Ok(());
    }
    Err(Error::invalid(format!("storage {name:?} is of type {kind}, which cannot be changed"))
        .with_hint("Create another storage."))
}
