//! Statements that define things. Each checks the caller's rights, and is then one metastore
//! transaction or one call to a source.

mod catalogs;
mod columns;
mod destination;
mod external;
mod grants;
pub(crate) mod lake;
mod namespaces;
mod native;
mod secrets;
mod storages;
mod tables;
mod targets;
mod types;
mod users;
mod views;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use secrecy::ExposeSecret;
use skein_api::{Error, ErrorKind, OptionSpec, Result};
use skein_dialect::{Privilege, Statement, WhenTaken, WithOption};
use skein_metastore::Object;
use skein_planner::Parameters;

pub(crate) use self::catalogs::require_kind;
pub(crate) use self::destination::{Destination, already_exists};
pub(crate) use self::namespaces::no_such_namespace;
use crate::access::tokens;
use crate::environment::StatementEnvironment;
use crate::session::State;

/// Returns the number of rows written, which only `CREATE TABLE ... AS` makes more than 0.
pub(crate) async fn run(
    session: &State,
    environment: &StatementEnvironment,
    statement: &Statement,
    parameters: &Parameters,
) -> Result<u64> {
    let outcome = match statement {
        Statement::CreateTable(create) => tables::create(environment, create, parameters).await,
        _ => define(session, environment, statement).await.map(|()| 0),
    };
    environment.engine().archiver.reschedule();
    if may_revoke(statement) {
        environment.engine().revocations.fetch_add(1, Ordering::SeqCst);
    }
    match outcome {
        Err(error) if Some(error.kind()) == excused(statement) => Ok(0),
        outcome => outcome,
    }
}

async fn define(session: &State, environment: &StatementEnvironment, statement: &Statement) -> Result<()> {
    use Statement::*;
    match statement {
        AlterTable { table, if_exists, change } => {
            tables::alter(environment, table, *if_exists, change).await
        }
        DropTable { table, purge, .. } => tables::drop(environment, table, *purge).await,
        Truncate { table } => native::truncate(environment, table).await,
        CreateExternalTable(create) => external::create(environment, create).await,
        CreateType { name, definition, .. } => types::create(environment, name, definition).await,
        DropType { name, .. } => types::drop(environment, name).await,
        Refresh { table } => tables::refresh(environment, table).await,
        CreateView(create) => views::create(environment, create).await,
        DropView { view, .. } => views::drop(environment, view).await,
        CreateSchema { name, .. } => namespaces::create_schema(environment, name).await,
        DropSchema { name, cascade, .. } => namespaces::drop_schema(environment, name, *cascade).await,
        CreateNamespace { namespace, options, .. } => {
            namespaces::create(environment, namespace, options).await
        }
        DropNamespace { namespace, .. } => namespaces::drop(environment, namespace).await,
        CreateStorage(create) => storages::create(environment, create).await,
        AlterStorage(alter) => storages::alter(environment, alter).await,
        DropStorage { name, .. } => storages::drop(environment, name).await,
        CreateCatalog(create) => catalogs::create(environment, create).await,
        AlterCatalog(alter) => catalogs::alter(environment, alter).await,
        DropCatalog { keyword, name, .. } => catalogs::drop(environment, keyword, name).await,
        CreateSecret(create) => secrets::create(session, environment, create).await,
        DropSecret { name, .. } => secrets::drop(session, environment, name).await,
        CreateUser { name, when_taken, attributes } => {
            users::create(session, environment, name, *when_taken, attributes).await
        }
        AlterUser { name, attributes } => users::alter(session, environment, name.as_ref(), attributes).await,
        DropUser { name, .. } => users::drop(environment, name).await,
        DropToken { name, .. } => tokens::drop(environment, name).await,
        Grant(grant) => grants::grant(environment, grant).await,
        Revoke(grant) => grants::revoke(environment, grant).await,
        GrantRole { roles, members } => grants::change_members(environment, roles, members, true).await,
        RevokeRole { roles, members } => grants::change_members(environment, roles, members, false).await,
        AlterOwner { object, if_exists, owner } => {
            grants::set_owner(environment, object, *if_exists, owner).await
        }
        _ => Err(Error::internal("the statement is not a definition")),
    }
}

/// The error that an existence clause turns into doing nothing. An ALTER has more than one thing
/// to find, so it uses [`optional`].
fn excused(statement: &Statement) -> Option<ErrorKind> {
    use Statement::*;
    let skips = |when_taken: WhenTaken| (when_taken == WhenTaken::Skip).then_some(ErrorKind::AlreadyExists);
    match statement {
        CreateTable(create) => skips(create.when_taken),
        CreateExternalTable(create) => skips(create.when_taken),
        CreateView(create) => skips(create.when_taken),
        CreateStorage(create) => skips(create.when_taken),
        CreateCatalog(create) => skips(create.when_taken),
        CreateSecret(create) => skips(create.when_taken),
        CreateUser { when_taken, .. } => skips(*when_taken),
        CreateSchema { if_not_exists, .. }
        | CreateType { if_not_exists, .. }
        | CreateNamespace { if_not_exists, .. } => if_not_exists.then_some(ErrorKind::AlreadyExists),
        DropTable { if_exists, .. }
        | DropView { if_exists, .. }
        | DropType { if_exists, .. }
        | DropSchema { if_exists, .. }
        | DropNamespace { if_exists, .. }
        | DropStorage { if_exists, .. }
        | DropCatalog { if_exists, .. }
        | DropSecret { if_exists, .. }
        | DropUser { if_exists, .. }
        | DropToken { if_exists, .. } => if_exists.then_some(ErrorKind::NotFound),
        _ => None,
    }
}

/// Whether results that wait to be fetched must be authorised again after it.
fn may_revoke(statement: &Statement) -> bool {
    use Statement::*;
    matches!(
        statement,
        Revoke(_)
            | RevokeRole { .. }
            | CreateView(_)
            | DropView { .. }
            | AlterOwner { .. }
            | CreateUser { .. }
            | AlterUser { .. }
            | DropUser { .. }
            | DropToken { .. }
            | DropSecret { .. }
            | DropStorage { .. }
    )
}

/// `None` for something that is missing, if it may be.
fn optional<T>(found: Result<T>, may_be_missing: bool) -> Result<Option<T>> {
    match found {
        Err(error) if may_be_missing && error.kind() == ErrorKind::NotFound => Ok(None),
        found => found.map(Some),
    }
}

/// For a statement that makes the server dial an address or open a path.
fn require_source_admin(
    environment: &StatementEnvironment,
    specs: &[OptionSpec],
    written: &[WithOption],
) -> Result<()> {
    environment.rights().require(Privilege::SourceAdmin, &Object::SERVER)?;
    let is_written =
        |spec: &OptionSpec| written.iter().any(|option| option.key.eq_ignore_ascii_case(spec.name));
    if specs.iter().any(|spec| spec.sensitive && is_written(spec)) {
        environment.require_private_connection()?;
    }
    Ok(())
}

/// A `WITH` clause that is passed on to a source, unchecked.
fn properties(options: &[WithOption]) -> BTreeMap<String, String> {
    options.iter().map(|option| (option.key.clone(), option.value.expose_secret().to_owned())).collect()
}
