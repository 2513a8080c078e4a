//! Statements that define things. Each is one metastore transaction, or one call to a source.

mod catalogs;
mod destination;
mod namespaces;
mod storages;
mod tables;

use std::collections::BTreeMap;

use secrecy::ExposeSecret;
use skein_api::{Error, ErrorKind, Result};
use skein_dialect::{Statement, WithOption};
use skein_planner::Parameters;

pub(crate) use self::destination::{Destination, already_exists};
pub(crate) use self::namespaces::no_such_namespace;
use crate::environment::StatementEnvironment;

/// Returns the number of rows written, which only `CREATE TABLE ... AS` makes more than 0.
pub(crate) async fn run(
    environment: &StatementEnvironment,
    statement: &Statement,
    parameters: &Parameters,
) -> Result<u64> {
    environment.require_superuser("change definitions")?;
    let (outcome, excused) = match statement {
        Statement::CreateTable(create) => {
            return excuse(
                tables::create(environment, create, parameters).await,
                if_not_exists(create.if_not_exists),
            );
        }
        Statement::DropTable { table, if_exists: given, purge } => {
            (tables::drop(environment, table, *purge).await, if_exists(*given))
        }
        Statement::Refresh { table } => (tables::refresh(environment, table).await, None),
        Statement::CreateSchema { name, if_not_exists: given } => {
            (namespaces::create_schema(environment, name).await, if_not_exists(*given))
        }
        Statement::DropSchema { name, if_exists: given } => {
            (namespaces::drop_schema(environment, name).await, if_exists(*given))
        }
        Statement::CreateNamespace { namespace, if_not_exists: given, options } => {
            (namespaces::create(environment, namespace, options).await, if_not_exists(*given))
        }
        Statement::DropNamespace { namespace, if_exists: given } => {
            (namespaces::drop(environment, namespace).await, if_exists(*given))
        }
        Statement::CreateStorage(create) => {
            (storages::create(environment, create).await, if_not_exists(create.if_not_exists))
        }
        Statement::DropStorage { name, if_exists: given } => {
            (storages::drop(environment, name).await, if_exists(*given))
        }
        Statement::CreateCatalog(create) => {
            (catalogs::create(environment, create).await, if_not_exists(create.if_not_exists))
        }
        Statement::DropCatalog { keyword, name, if_exists: given } => {
            (catalogs::drop(environment, keyword, name).await, if_exists(*given))
        }
        Statement::DropToken { name, if_exists: given } => {
            let name = name.text.clone();
            (environment.engine().store.call(move |store| store.drop_token(&name)).await, if_exists(*given))
        }
        _ => return Err(Error::internal("the statement is not a definition")),
    };
    excuse(outcome.map(|()| 0), excused)
}

fn if_exists(given: bool) -> Option<ErrorKind> {
    given.then_some(ErrorKind::NotFound)
}

fn if_not_exists(given: bool) -> Option<ErrorKind> {
    given.then_some(ErrorKind::AlreadyExists)
}

/// Turns the error that an existence clause names into doing nothing.
fn excuse(outcome: Result<u64>, excused: Option<ErrorKind>) -> Result<u64> {
    match outcome {
        Err(error) if Some(error.kind()) == excused => Ok(0),
        outcome => outcome,
    }
}

/// A `WITH` clause that is passed on to a source, unchecked.
fn properties(options: &[WithOption]) -> BTreeMap<String, String> {
    options.iter().map(|option| (option.key.clone(), option.value.expose_secret().to_owned())).collect()
}
