//! Creating, altering and emptying native tables.

use futures::{StreamExt, stream};
use skein_api::{Error, Result};
use skein_dialect::{ColumnChange, CreateTable, Privilege, TableChange, TableName};
use skein_planner::{Among, Environment, Parameters, TableId, find_table};

use super::columns::native_column;
use super::tables::{needs_columns, refuse_or_alter};
use super::{Destination, already_exists};
use crate::environment::StatementEnvironment;
use crate::external::ExternalTable;
use crate::home::TEMP_SCHEMA;
use crate::native::{Alteration, NewNativeTable, OpenNativeTable, Shape};

pub(super) async fn create(
    environment: &StatementEnvironment,
    destination: &Destination,
    create: &CreateTable,
    parameters: &Parameters,
) -> Result<u64> {
    destination.require_create(environment)?;
    refuse_or_alter(create)?;
    if !create.options.is_empty() || !create.partition_by.is_empty() {
        return Err(Error::unsupported("a native table takes neither WITH nor PARTITION BY")
            .with_hint("To create a table in a catalog, name it catalog=>table."));
    }
    // This spares running the query.
    if destination.is_taken(environment).await? {
        return Err(already_exists(&destination.id()));
    }
    let (shape, rows) = match &create.query {
        Some(query) => {
            let bound =
                environment.engine().planner.bind_query(environment, query, &parameters.types()).await?;
            (Shape::of_query(bound.schema(), bound.declared_types())?, bound.plan(parameters).await?.run()?)
        }
        None if create.columns.is_empty() => return Err(needs_columns(&create.table)),
        None => {
            let types = environment.composite_types().await?;
            let columns = create.columns.iter().map(|column| native_column(environment, &types, column));
            (Shape::declared(columns.collect::<Result<_>>()?)?, stream::empty().boxed())
        }
    };
    let table = NewNativeTable { name: destination.path.name.clone(), shape, rows, replaces: false };
    destination.create_native(environment, table).await
}

pub(super) async fn alter(
    environment: &StatementEnvironment,
    table: &TableId,
    change: &TableChange,
) -> Result<()> {
    let (native, schema) = (&environment.engine().native, table.path.namespace.concat());
    let stored = native.find(&table.path).await?;
    stored.as_ref().map(|stored| environment.rights().require_table_owner(&stored.definition)).transpose()?;
    if let Some(external) = stored.as_ref().filter(|stored| stored.is_external)
        && let ExternalTable::Engine { keyword, .. } =
            ExternalTable::load(&environment.engine().store, external).await?
    {
        return Err(Error::unsupported(format!(
            "cannot alter table {:?}, whose ENGINE is {keyword}",
            table.to_string()
        ))
        .with_hint("Drop it, and create it again."));
    }
    match (change, stored) {
        (TableChange::Options(_), _) => {
            Err(Error::unsupported(format!("table {:?} has no options to alter", table.to_string())))
        }
        (TableChange::Rename(name), _) if schema == TEMP_SCHEMA => {
            environment.home.temporary.rename(&table.path.name, &name.text)
        }
        (TableChange::Rename(name), Some(stored)) => {
            // Taking a name is creating one.
            if !stored.is_external {
                environment.require_create(&schema)?;
            }
            let name = name.text.clone();
            environment.store(move |store| store.rename_native_table(stored.id, &name)).await
        }
        (TableChange::Rename(_), None) => Err(not_native(table, "rename")),
        (TableChange::Columns(changes), stored) => {
            let open = match stored {
                Some(stored) => native.open_table(stored)?,
                None if schema == TEMP_SCHEMA => environment.home.open_native(&table.path).await?,
                None => None,
            };
            alter_columns(
                environment,
                &open.ok_or_else(|| not_native(table, "change the columns of"))?,
                changes,
            )
            .await
        }
    }
}

async fn alter_columns(
    environment: &StatementEnvironment,
    table: &OpenNativeTable,
    changes: &[ColumnChange],
) -> Result<()> {
    let types = environment.composite_types().await?;
    let alteration = |change: &ColumnChange| {
        Ok(match change.clone() {
            ColumnChange::Add { column, if_not_exists } => Alteration::Add {
                column: Box::new(native_column(environment, &types, &column)?),
                if_not_exists,
            },
            ColumnChange::Drop { name, if_exists } => Alteration::Drop { name, if_exists },
            ColumnChange::Rename { name, new_name } => Alteration::Rename { name, new_name: new_name.text },
        })
    };
    let alterations = changes.iter().map(alteration).collect::<Result<_>>()?;
    table.alter(alterations, &environment.cancellation).await
}

pub(super) async fn truncate(environment: &StatementEnvironment, name: &TableName) -> Result<()> {
    let table = find_table(environment, name, Among::Defined).await?;
    environment.authorise(Privilege::Delete, &table).await?;
    let open = if table.is_native() { environment.home.open_native(&table.path).await? } else { None };
    open.ok_or_else(|| not_native(&table, "truncate"))?.truncate(&environment.cancellation).await
}

pub(super) fn not_native(table: &TableId, action: &str) -> Error {
    Error::unsupported(format!("cannot {action} {:?}", table.to_string()))
        .with_detail("It is not a native table.")
}
