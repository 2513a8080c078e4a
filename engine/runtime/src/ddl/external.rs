//! `CREATE EXTERNAL TABLE`.

use arrow::datatypes::SchemaRef;
use secrecy::{ExposeSecret, SecretString};
use skein_api::{Error, Result, TablePath, TableRequest};
use skein_dialect::{CreateExternalTable, ExternalSource, Name, Privilege, WithOption};
use skein_metastore::{NativeTableDefinition, Object, STAGING_SCHEMA};
use skein_planner::{Environment, NATIVE_CATALOG, TableId, TableKind, split_name};

use super::columns::{foreign_columns, message_columns};
use super::tables::needs_columns;
use super::{already_exists, require_source_admin};
use crate::environment::StatementEnvironment;
use crate::external::{ExternalTable, NAME};
use crate::files::{Clauses, stored_as};
use crate::native::Shape;
use crate::sources::{check_options, part_password, store_options};

pub(super) async fn create(environment: &StatementEnvironment, create: &CreateExternalTable) -> Result<()> {
    environment.rights().require(Privilege::SourceAdmin, &Object::SERVER)?;
    let (schema, name) = home(environment, create).await?;
    let path = TablePath { namespace: vec![schema.clone()], name: name.clone() };
    // Checked first so that IF NOT EXISTS works while the files are out of reach.
    if environment.home.has_table(&path).await? {
        return Err(already_exists(&TableId { catalog: NATIVE_CATALOG.to_owned(), path }));
    }
    let (table, shape) = match &create.source {
        ExternalSource::Files { format, location } => {
            let declared = foreign_columns(environment, &create.columns, TableKind::Native).await?;
            let shape = declared.as_deref().map(Shape::of_rows).transpose()?;
            if format == "TABLE" {
                (in_database(environment, location, &create.options, declared)?, shape)
            } else {
                let mut clauses = Clauses::of_table(&stored_as(format)?, &create.options);
                clauses.access.settle(environment).await?;
                (
                    ExternalTable::Files { location: location.expose_secret().to_owned(), clauses, declared },
                    shape,
                )
            }
        }
        ExternalSource::Engine(keyword) => {
            let connector = environment.engine().sources.connector(keyword).map_err(|_| {
                Error::unsupported(format!("ENGINE = {keyword} is not supported")).with_hint("Use KAFKA.")
            })?;
            require_source_admin(environment, connector.spec().external_options, &create.options)?;
            let written =
                create.options.iter().map(|option| (option.key.as_str(), option.value.expose_secret()));
            let options = store_options(&connector.define_external(&path, &written.collect::<Vec<_>>())?);
            let shape = message_columns(environment, &create.columns).await?;
            let shape = shape.ok_or_else(|| needs_columns(&create.table))?;
            (
                ExternalTable::Engine { keyword: keyword.clone(), options, columns: shape.as_declared() },
                Some(shape),
            )
        }
    };
    let columns = shape.map(|shape| shape.encode()).transpose()?.unwrap_or_default();

    // With declared columns, this touches no file and dials nothing.
    table.catalog(environment).await?.open_table(TableRequest::of(path)).await?;
    let definition =
        NativeTableDefinition { schema, name, owner: environment.user().to_owned(), columns, view: None };
    let object = Object::table(&definition.schema, &definition.name);
    environment.store(move |store| store.create_external_table(&definition, &table.to_stored())).await?;
    environment.audit("source_created", object);
    Ok(())
}

fn in_database(
    environment: &StatementEnvironment,
    location: &SecretString,
    written: &[WithOption],
    declared: Option<SchemaRef>,
) -> Result<ExternalTable> {
    let (connector, url) = environment.engine().sources.connector_at(location.expose_secret())?;
    let (name, mut written): (Vec<_>, Vec<_>) =
        written.iter().cloned().partition(|option| option.key == NAME);
    let name = name.first().map(|name| name.value.expose_secret().to_owned()).ok_or_else(|| {
        Error::invalid(format!("option {NAME:?} is required for STORED AS TABLE"))
            .with_hint("Add OPTIONS ('name' 'schema.table'), with the table's name in the database.")
    })?;
    written.push(WithOption { key: url.to_owned(), value: location.clone() });
    let spec = connector.spec();
    let written = part_password(spec.catalog_options, &written)?;
    require_source_admin(environment, spec.catalog_options, &written)?;
    let options = store_options(&check_options(spec.catalog_options, "STORED AS TABLE", &written)?);
    let keyword = spec.keywords.first().copied().unwrap_or_default().to_owned();
    Ok(ExternalTable::Database { keyword, options, name, declared })
}

/// With `STORED AS`, a bare name goes in `staging`, which takes no CREATE privilege.
async fn home(environment: &StatementEnvironment, create: &CreateExternalTable) -> Result<(String, String)> {
    let (catalog, namespace, name) = split_name(&create.table)?;
    if namespace.len() > 1 || catalog.is_some_and(|catalog| catalog.name.text != NATIVE_CATALOG) {
        return Err(Error::invalid("an external table must be in a schema of Skein's own"));
    }
    let staging = matches!(create.source, ExternalSource::Files { .. }).then(|| Name::exact(STAGING_SCHEMA));
    let schema = environment.schema(namespace.first().or(staging.as_ref())).await?;
    if schema != STAGING_SCHEMA || staging.is_none() {
        environment.require_create(&schema)?;
    }
    Ok((schema, name.text.clone()))
}
