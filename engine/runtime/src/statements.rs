//! Describing and running each kind of statement.

use std::sync::Arc;

use arrow::datatypes::{DataType, SchemaRef};
use secrecy::ExposeSecret;
use skein_api::{Error, ErrorKind, Result};
use skein_dialect::{CopyTo, CreateTable, Name, QualifiedName, Statement};
use skein_planner::{Environment, NATIVE_CATALOG, Parameters, find_namespace, pick, schema_name};

use crate::access::tokens;
use crate::archive;
use crate::ddl::{self, no_such_namespace};
use crate::environment::StatementEnvironment;
use crate::files::copy;
use crate::files::stdio::STDOUT_COLUMN;
use crate::outcome::{Outcome, Rows, text_schema};
use crate::reports;
use crate::session::State;
use crate::settings::{CATALOG, SCHEMA};

const PLAN_COLUMN: &str = "plan";
const TOKEN_COLUMN: &str = "token";

#[derive(Default)]
pub(crate) struct Description {
    pub(crate) schema: Option<SchemaRef>,
    pub(crate) parameter_types: Vec<Option<DataType>>,
}

/// Has no side effect. With no `types`, those of the parameters are inferred.
pub(crate) async fn describe(
    environment: &StatementEnvironment,
    script: &[Statement],
    types: &[DataType],
) -> Result<Description> {
    let planner = &environment.engine().planner;
    let (schema, parameter_types) = match script {
        [Statement::Query(query)] => {
            let bound = planner.bind_query(environment, query, types).await?;
            (Some(Arc::clone(bound.schema())), bound.parameter_types().to_vec())
        }
        [Statement::Explain { query, .. }] => {
            let bound = planner.bind_query(environment, query, types).await?;
            (Some(text_schema(PLAN_COLUMN)), bound.parameter_types().to_vec())
        }
        [Statement::Insert { table, columns, source }] => {
            let bound = planner.bind_insert(environment, table, columns, source, types).await?;
            (None, bound.parameter_types().to_vec())
        }
        [Statement::Update(edit) | Statement::Delete(edit)] => {
            (None, planner.bind_edit(environment, edit, types).await?.parameter_types().to_vec())
        }
        [Statement::CopyTo(CopyTo { query, path, .. })] => {
            let bound = planner.bind_query(environment, query, types).await?;
            (path.is_none().then(|| text_schema(STDOUT_COLUMN)), bound.parameter_types().to_vec())
        }
        [Statement::CreateTable(CreateTable { query: Some(query), .. })] => {
            (None, planner.bind_query(environment, query, types).await?.parameter_types().to_vec())
        }
        // It may read what the script has yet to create, so its columns cannot be known.
        [.., Statement::Query(_)] => (Some(text_schema("result")), Vec::new()),
        [.., Statement::Explain { .. }] => (Some(text_schema(PLAN_COLUMN)), Vec::new()),
        [.., Statement::CopyTo(CopyTo { path: None, .. })] => (Some(text_schema(STDOUT_COLUMN)), Vec::new()),
        [.., Statement::Show { name }] => (Some(text_schema(name)), Vec::new()),
        [.., Statement::Report(report)] => (Some(reports::schema(report)), Vec::new()),
        [.., Statement::CreateToken { .. }] => (Some(text_schema(TOKEN_COLUMN)), Vec::new()),
        _ => (None, Vec::new()),
    };
    Ok(Description { schema, parameter_types })
}

pub(crate) async fn run(
    session: &State,
    environment: &StatementEnvironment,
    statement: &Statement,
    parameters: &Parameters,
) -> Result<Outcome> {
    let (planner, types) = (&environment.engine().planner, parameters.types());
    let one_column = |name, lines| Rows::text_column(name, lines).map(Outcome::Rows);
    let nothing = |()| Outcome::Done(0);
    match statement {
        Statement::Query(query) => {
            let planned = planner.bind_query(environment, query, &types).await?.plan(parameters).await?;
            Ok(Outcome::Rows(Rows { schema: Arc::clone(planned.schema()), batches: planned.run()? }))
        }
        Statement::Explain { analyze, query } => {
            let planned = planner.bind_query(environment, query, &types).await?.plan(parameters).await?;
            one_column(PLAN_COLUMN, planned.explain(*analyze).await?)
        }
        Statement::Show { name } => one_column(name, vec![environment.settings.show(name)?]),
        Statement::Set { name, value } => {
            set(session, environment, name, value.as_deref()).await.map(nothing)
        }
        Statement::Use(names) => use_names(session, environment, names).await.map(nothing),
        Statement::Attach { catalog, alias } => {
            attach(session, environment, catalog, alias).await.map(nothing)
        }
        Statement::Detach { alias } => detach(session, alias).map(nothing),
        Statement::Kill { id } => kill(environment, *id).map(nothing),
        Statement::Report(report) => reports::run(environment, report).await.map(Outcome::Rows),
        Statement::Begin | Statement::Commit => {
            session.mark_transaction(matches!(statement, Statement::Begin));
            Ok(Outcome::Done(0))
        }
        Statement::Rollback if session.mark_transaction(false) => Err(Error::conflict(
            "cannot roll back: the writes before this stand",
        )
        .with_detail("Each statement is atomic, and takes effect as it ends. No transaction spans several.")),
        // A statement that has a name is kept by the door that prepared it.
        Statement::Rollback | Statement::Deallocate { .. } => Ok(Outcome::Done(0)),
        Statement::Insert { table, columns, source } => {
            let insert = planner.bind_insert(environment, table, columns, source, &types).await?;
            session.write(insert.run(parameters)).await.map(Outcome::Done)
        }
        Statement::Update(edit) | Statement::Delete(edit) => {
            let edit = planner.bind_edit(environment, edit, &types).await?;
            session.write(edit.run(parameters)).await.map(Outcome::Done)
        }
        Statement::CopyFrom(from) => {
            session.write(copy::load(environment, from, None)).await.map(Outcome::Done)
        }
        Statement::CopyTo(to) if to.path.is_none() => copy::export(environment, to, parameters).await,
        Statement::CopyTo(to) => session.write(copy::export(environment, to, parameters)).await,
        Statement::Archive { table, skips_missing } => {
            if let Some(record) = &environment.record {
                record.admit().await?;
            }
            session.write(archive::statement(environment, table, *skips_missing)).await.map(Outcome::Done)
        }
        Statement::CreateToken { name, user, valid_until } => {
            let token =
                session.write(tokens::create(environment, name, user, valid_until.as_deref())).await?;
            one_column(TOKEN_COLUMN, vec![token.expose_secret().to_owned()])
        }
        definition => {
            session.write(ddl::run(session, environment, definition, parameters)).await.map(Outcome::Done)
        }
    }
}

/// With no value, goes back to the default. A catalog or schema must exist.
pub(crate) async fn set(
    session: &State,
    environment: &StatementEnvironment,
    name: &str,
    value: Option<&str>,
) -> Result<()> {
    let written = value.map(|value| Name { text: value.to_owned(), quoted: false });
    let value = match (name, written) {
        (CATALOG, Some(catalog)) => Some(visible_catalog(environment, &catalog).await?),
        (SCHEMA, Some(schema)) => {
            Some(find_schema(environment, &Name::exact(&environment.settings.catalog), &[schema]).await?.1)
        }
        _ => value.map(str::to_owned),
    };
    session.settings.lock().set(name, value.as_deref())
}

/// Returns once the statement has been told, which may be before it has stopped.
fn kill(environment: &StatementEnvironment, id: u64) -> Result<()> {
    let mut running = environment.engine().activity.running().into_iter();
    let found = running.find(|record| record.id == id && environment.home.may_watch(&record.user));
    let found = found.ok_or_else(|| {
        Error::not_found(format!("query {id} is not running"))
            .with_detail("It has ended, or it is another user's.")
            .with_hint("See system.queries.")
    })?;
    found.stop(Error::cancelled(format!("the statement was killed by user {:?}", environment.user())));
    environment.audit("killed", format!("query {id} of {:?}", found.user));
    Ok(())
}

/// One name is a schema of the current catalog, or failing that a catalog.
async fn use_names(session: &State, environment: &StatementEnvironment, names: &[Name]) -> Result<()> {
    let current = Name::exact(&environment.settings.catalog);
    let (catalog, schema) = match names {
        [catalog, namespace @ ..] if !namespace.is_empty() => {
            find_schema(environment, catalog, namespace).await?
        }
        _ => match (find_schema(environment, &current, names).await, names) {
            (Ok(found), _) => found,
            (Err(no_schema), [catalog]) => {
                return match visible_catalog(environment, catalog).await {
                    Ok(found) => session.settings.lock().set(CATALOG, Some(&found)),
                    Err(error) => Err(if error.kind() == ErrorKind::NotFound { no_schema } else { error }),
                };
            }
            (Err(error), _) => return Err(error),
        },
    };
    let mut settings = session.settings.lock();
    settings.set(CATALOG, Some(&catalog)).and_then(|()| settings.set(SCHEMA, Some(&schema)))
}

/// The exact names of a catalog and of one of its schemas.
pub(crate) async fn find_schema(
    environment: &StatementEnvironment,
    catalog: &Name,
    namespace: &[Name],
) -> Result<(String, String)> {
    let found =
        environment.catalog(&Name::exact(visible_catalog(environment, catalog).await?).into()).await?;
    match find_namespace(found.catalog.as_ref(), namespace).await? {
        Some(namespace) => Ok((found.name, schema_name(&namespace))),
        None => {
            let others = found.catalog.list_namespaces().await?;
            let written = namespace.iter().map(|level| level.text.clone()).collect::<Vec<_>>();
            Err(no_such_namespace(&found.name, namespace)
                .suggest(&written.join("."), others.iter().map(|other| schema_name(other))))
        }
    }
}

/// The exact name of a catalog that the user has some grant on.
pub(crate) async fn visible_catalog(environment: &StatementEnvironment, name: &Name) -> Result<String> {
    if name.text == NATIVE_CATALOG {
        return Ok(NATIVE_CATALOG.to_owned());
    }
    Ok(environment.home.visible_catalog(&name.clone().into()).await?.definition.name)
}

async fn attach(
    session: &State,
    environment: &StatementEnvironment,
    catalog: &QualifiedName,
    alias: &Name,
) -> Result<()> {
    if catalog.name.text == NATIVE_CATALOG {
        return Err(Error::invalid(format!(
            "catalog {NATIVE_CATALOG:?} is always attached, and takes no alias"
        )));
    }
    let catalog = environment.home.visible_catalog(catalog).await?.definition.name;
    // A registered name would win over the alias.
    let names_another =
        environment.catalog(&Name::exact(&alias.text).into()).await.is_ok_and(|other| other.name != catalog);
    let mut aliases = session.aliases.lock();
    if names_another || aliases.contains_key(&alias.text) {
        return Err(Error::already_exists(format!("database name {:?} is taken", alias.text))
            .with_hint("Choose another alias."));
    }
    Arc::make_mut(&mut aliases).insert(alias.text.clone(), catalog);
    Ok(())
}

fn detach(session: &State, alias: &Name) -> Result<()> {
    if alias.text == NATIVE_CATALOG {
        return Err(Error::invalid(format!("catalog {NATIVE_CATALOG:?} cannot be detached")));
    }
    let mut aliases = session.aliases.lock();
    let missing = || {
        Error::not_found(format!("no catalog is attached as {:?}", alias.text))
            .suggest(&alias.text, aliases.keys())
    };
    let found = pick("alias", alias, aliases.keys(), |alias| alias)?.ok_or_else(missing)?.clone();
    Arc::make_mut(&mut aliases).remove(&found);
    Ok(())
}
