//! `CREATE VIEW` and `DROP VIEW`.

use std::collections::HashSet;

use skein_api::{Error, Result};
use skein_dialect::{CreateView, Name, Span, TableName, WhenTaken};
use skein_metastore::{Metastore, NativeTableDefinition, Object, View};
use skein_planner::{Among, BoundView, TableId, find_table, split_name};

use super::{Destination, already_exists};
use crate::environment::{StatementEnvironment, parse_view};
use crate::home::TEMP_SCHEMA;

pub(super) async fn create(environment: &StatementEnvironment, create: &CreateView) -> Result<()> {
    let (catalog, namespace, name) = split_name(&create.view)?;
    let id = Destination::of(environment, catalog, namespace, &name.text, false).await?.id();
    if !id.is_native() || is_temporary(&id) {
        return Err(Error::invalid(format!("view {:?} must be in a schema of Skein's own", id.to_string())));
    }
    let (schema, name) = (id.path.namespace.concat(), id.path.name.clone());
    let old = environment.engine().native.find(&id.path).await?;
    match &old {
        Some(old) if create.when_taken == WhenTaken::Redefine => may_change(environment, &old.definition)?,
        Some(_) => return environment.require_create(&schema).and(Err(already_exists(&id))),
        None => environment.require_create(&schema)?,
    }

    let planner = &environment.engine().planner;
    let BoundView { columns, tables, views } = planner.bind_view(environment, &create.query).await?;
    if views.contains(&id) {
        return Err(Error::invalid(format!("view {:?} would read itself", id.to_string())));
    }
    let (columns, reads) = (column_names(create, columns)?, reads(environment, &tables).await?);
    let query =
        create.text.renaming(tables.into_iter().map(|(span, table)| (span, table.full_name())).collect());

    // Again, as it will be read: with its owner's rights, and with columns named after the new text.
    let owner = old.as_ref().map_or(&environment.rights().user, |old| &old.definition.owner).clone();
    let as_owner = StatementEnvironment::plain(environment.home.as_owner(owner.clone()).await?);
    let outputs = planner.bind_view(&as_owner, &*parse_view(&query)?).await?.columns;
    let view = View { query, outputs, columns };
    let store = move |store: &Metastore| match old {
        Some(old) => store.replace_view(old.id, &view, &reads),
        None => store.create_view(
            &NativeTableDefinition { schema, name, owner, columns: Vec::new(), view: Some(view) },
            &reads,
        ),
    };
    environment.store(store).await
}

pub(super) async fn drop(environment: &StatementEnvironment, name: &TableName) -> Result<()> {
    let id = find_table(environment, name, Among::Defined).await?;
    if id.is_native()
        && environment.engine().native.drop_table(&id.path, |view| may_change(environment, view)).await?
    {
        return Ok(());
    }
    Err(not_a_view(&id.to_string()))
}

async fn reads(environment: &StatementEnvironment, tables: &[(Span, TableId)]) -> Result<Vec<Object>> {
    let mut reads = Vec::new();
    for (_, table) in tables {
        if is_temporary(table) {
            return Err(Error::invalid(format!("a view cannot read temporary table {:?}", table.path.name)));
        }
        reads.push(if table.is_native() {
            Object::table(&table.path.namespace.concat(), &table.path.name)
        } else {
            environment.home.find_catalog(&Name::exact(&table.catalog).into()).await?.definition.object()
        });
    }
    Ok(reads)
}

fn column_names(create: &CreateView, outputs: Vec<String>) -> Result<Vec<String>> {
    if create.columns.len() > outputs.len() {
        return Err(Error::invalid(format!(
            "the query has {} column(s), but {} names were given",
            outputs.len(),
            create.columns.len()
        )));
    }
    let renamed = create.columns.iter().map(|name| &name.text);
    let columns: Vec<String> = renamed.chain(&outputs[create.columns.len()..]).cloned().collect();
    let mut seen = HashSet::new();
    if let Some(repeated) = columns.iter().find(|column| !seen.insert(*column)) {
        return Err(Error::invalid(format!("column {repeated:?} appears more than once"))
            .with_hint("Give one an alias."));
    }
    Ok(columns)
}

fn may_change(environment: &StatementEnvironment, view: &NativeTableDefinition) -> Result<()> {
    environment.rights().require_table_owner(view)?;
    view.view.as_ref().map(|_| ()).ok_or_else(|| not_a_view(&view.name))
}

fn is_temporary(table: &TableId) -> bool {
    table.is_native() && table.path.namespace == [TEMP_SCHEMA]
}

fn not_a_view(name: &str) -> Error {
    Error::invalid(format!("{name:?} is a table, not a view"))
}
