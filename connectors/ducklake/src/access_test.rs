//! `TEST CATALOG`: the database, and where its tables lie. It reads no object.

use skein_api::{Check, ErrorKind, Result};

use crate::database::Transaction;
use crate::lake::Lake;
use crate::metadata::{Entry, Settings};

const CHECKS: [&str; 4] = ["endpoint", "login", "list", "scope"];

pub(crate) async fn run(lake: &Lake) -> Vec<Check> {
    let answers = Check::passed("endpoint", "The database answers.");
    let mut checks = match lake.database.begin().await {
        Ok(transaction) => {
            let mut checks = vec![answers, Check::passed("login", "The database admits the server.")];
            checks.extend(
                check_tables(lake, transaction)
                    .await
                    .unwrap_or_else(|error| vec![Check::failed("list", &error)]),
            );
            checks
        }
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            vec![answers, Check::failed("login", &error)]
        }
        Err(error) => vec![Check::failed("endpoint", &error)],
    };
    let untried = CHECKS.into_iter().skip(checks.len());
    checks.extend(untried.map(|name| Check::not_tried(name, "An earlier check failed.")));
    checks
}

async fn check_tables(lake: &Lake, transaction: Box<dyn Transaction>) -> Result<Vec<Check>> {
    let settings = Settings::read(&*transaction).await?;
    let tables = Entry::all(&*transaction).await?;
    drop(transaction);
    let data_path = lake.data_path.as_ref().unwrap_or(&settings.data_path);
    let scope = tables.iter().try_for_each(|table| lake.check_folder(&table.path, &table.folder(data_path)));
    Ok(vec![
        Check::passed("list", format!("Listed {} table(s).", tables.len())),
        Check::of("scope", scope.map(|()| format!("They lie inside storage {:?}.", lake.storage.name()))),
    ])
}
