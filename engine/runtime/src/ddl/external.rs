//! `CREATE EXTERNAL TABLE ... STORED AS`.

use secrecy::ExposeSecret;
use skein_api::{Error, Result, TablePath, TableRequest};
use skein_dialect::{CreateExternalTable, Name, Privilege};
use skein_files::Format;
use skein_metastore::{NativeTableDefinition, Object, STAGING_SCHEMA};
use skein_planner::{Environment, NATIVE_CATALOG, TableId, TableKind, split_name};

use super::already_exists;
use super::columns::foreign_columns;
use crate::environment::StatementEnvironment;
use crate::files::{Clauses, ExternalTable};
use crate::native::Shape;

pub(super) async fn create(environment: &StatementEnvironment, create: &CreateExternalTable) -> Result<()> {
    environment.rights().require(Privilege::SourceAdmin, &Object::SERVER)?;
    let (schema, name) = home(environment, create).await?;
    let path = TablePath { namespace: vec![schema.clone()], name: name.clone() };
    // Checked first so that IF NOT EXISTS works while the files are out of reach.
    if environment.home.has_table(&path).await? {
        return Err(already_exists(&TableId { catalog: NATIVE_CATALOG.to_owned(), path }));
    }
    let format = Format::named(&create.format).ok_or_else(|| {
        Error::unsupported(format!("STORED AS {} is not supported", create.format))
            .with_hint("Use PARQUET, ORC, CSV or JSON.")
    })?;
    let declared = foreign_columns(environment, &create.columns, TableKind::Native).await?;
    let columns =
        declared.as_ref().map(|columns| Shape::of_rows(columns)?.encode()).transpose()?.unwrap_or_default();
    let mut clauses = Clauses::of_table(format, &create.options);
    clauses.access.settle(environment).await?;
    let table = ExternalTable { location: create.location.expose_secret().to_owned(), clauses, declared };

    // With declared columns, this touches no file.
    table
        .catalog(environment)
        .await?
        .open_table(TableRequest { path, registered: None, version: None })
        .await?;
    let definition =
        NativeTableDefinition { schema, name, owner: environment.user().to_owned(), columns, view: None };
    let object = Object::table(&definition.schema, &definition.name);
    environment.store(move |store| store.create_external_table(&definition, &table.to_stored())).await?;
    environment.audit("source_created", object);
    Ok(())
}

/// A bare name goes in `staging`, which takes no CREATE privilege.
async fn home(environment: &StatementEnvironment, create: &CreateExternalTable) -> Result<(String, String)> {
    let (catalog, namespace, name) = split_name(&create.table)?;
    if namespace.len() > 1 || catalog.is_some_and(|catalog| catalog.name.text != NATIVE_CATALOG) {
        return Err(Error::invalid("an external table must be in a schema of Skein's own"));
    }
    let schema = environment.schema(Some(namespace.first().unwrap_or(&Name::exact(STAGING_SCHEMA)))).await?;
    if schema != STAGING_SCHEMA {
        environment.require_create(&schema)?;
    }
    Ok((schema, name.text.clone()))
}
