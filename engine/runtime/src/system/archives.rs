//! The tables that are archived on a schedule, or have been since the server started.

use std::collections::BTreeSet;

use futures::{FutureExt, StreamExt, stream};
use skein_api::{Result, TablePath, TableRequest};
use skein_dialect::Privilege;
use skein_metastore::Catalog;

use super::sources::{registered_tables, value};
use super::{Definition, SYSTEM};
use crate::home::Home;
use crate::text_rows::{Row, bigint, row, text, time};

const LAGS_ASKED_TOGETHER: usize = 64;

pub(super) const ARCHIVES: Definition = Definition {
    schema: SYSTEM,
    name: "archives",
    columns: &[
        text("catalog_name"),
        text("table_name"),
        text("archive_interval").nullable(),
        time("last_attempt").nullable(),
        time("last_success").nullable(),
        bigint("last_rows").nullable(),
        bigint("lag").nullable(),
        text("last_error").nullable(),
    ],
    rows: |home, _| archives(home).boxed(),
};

async fn archives(home: Home) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for catalog in home.visible_catalogs().await? {
        let registered = registered_tables(&home, &catalog).await?;
        let interval = |path: &TablePath| {
            let (_, options) = registered.iter().find(|(its, _)| its == path)?;
            Some(value(options, "archive_interval").to_owned()).filter(|interval| !interval.is_empty())
        };
        let mut paths = BTreeSet::from_iter(home.engine.archiver.attempted(catalog.id));
        paths.retain(|path| home.rights.sees_in_catalog(&catalog.definition.object(), path));
        paths
            .extend(registered.iter().map(|(path, _)| path).filter(|path| interval(path).is_some()).cloned());
        rows.extend(paths.into_iter().map(|path| describe(&home, catalog.clone(), interval(&path), path)));
    }
    Ok(stream::iter(rows).buffered(LAGS_ASKED_TOGETHER).collect().await)
}

async fn describe(home: &Home, catalog: Catalog, interval: Option<String>, path: TablePath) -> Row {
    let status = home.engine.archiver.status(catalog.id, &path);
    let lag = tokio::time::timeout(home.engine.listing_timeout, lag(home, &catalog, &path)).await;
    row![
        catalog.definition.name,
        path.to_string(),
        interval,
        status.last_attempt,
        status.last_success.map(|(time, _)| time),
        status.last_success.map(|(_, rows)| rows),
        lag.ok().and_then(Result::ok),
        status.last_error,
    ]
}

async fn lag(home: &Home, catalog: &Catalog, path: &TablePath) -> Result<u64> {
    let source = home.open_linked(catalog, &[Privilege::Select]).await?;
    let registered = source.registered(path).await?.map(|(_, registered)| registered);
    source.remote.archive_lag(TableRequest { registered, ..TableRequest::of(path.clone()) }).await
}
