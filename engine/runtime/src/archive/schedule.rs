//! Archiving each table that has an interval, with the rights of its catalog's owner.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use skein_api::{Result, TablePath};
use skein_metastore::{CatalogId, Metastore};
use tokio::sync::Semaphore;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use crate::access::{ADMIN, Rights};
use crate::engine::Shared;
use crate::home::Home;
use crate::system::sources::registered_tables;

/// Each holds rows in memory, and takes threads from queries.
const MOST_AT_ONCE: usize = 2;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);

type Job = (CatalogId, TablePath, Duration);

/// Keeps a task going for each job, until dropped.
pub(crate) async fn keep_schedule(engine: Arc<Shared>) {
    let turns = Arc::new(Semaphore::new(MOST_AT_ONCE));
    let mut running: HashMap<Job, AbortOnDropHandle<()>> = HashMap::new();
    loop {
        let jobs = match jobs(&engine).await {
            Ok(jobs) => jobs,
            Err(error) => {
                tracing::error!(error = ?error.to_string(), "could not read which tables to archive");
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                continue;
            }
        };
        let mut before = std::mem::take(&mut running);
        for job in jobs {
            let start = || {
                let task = repeat(Arc::clone(&engine), job.clone(), Arc::clone(&turns));
                AbortOnDropHandle::new(engine.pools.queries.handle().spawn(task))
            };
            let task = before.remove(&job).unwrap_or_else(start);
            running.insert(job, task);
        }
        drop(before);
        engine.archiver.definitions_changed.notified().await;
    }
}

async fn jobs(engine: &Arc<Shared>) -> Result<Vec<Job>> {
    let (home, mut jobs) = (home_of(engine, ADMIN.to_owned()).await?, Vec::new());
    for catalog in home.visible_catalogs().await? {
        let connector = engine.sources.connector(&catalog.definition.kind)?;
        if connector.spec().links_to.is_some() {
            let job = |(path, options)| Some((catalog.id, path, connector.archive_interval(&options)?));
            jobs.extend(registered_tables(&home, &catalog).await?.into_iter().filter_map(job));
        }
    }
    Ok(jobs)
}

async fn repeat(engine: Arc<Shared>, (catalog, path, interval): Job, turns: Arc<Semaphore>) {
    loop {
        let started = Instant::now();
        let turn = turns.acquire().await;
        let report = engine.archiver.report(catalog, &path);
        // In a task of its own, so that not even a panic ends the schedule.
        let outcome = engine.pools.queries.run(run_once(Arc::clone(&engine), catalog, path.clone())).await;
        drop(turn);
        let Some(outcome) = outcome.transpose() else {
            tokio::time::sleep(interval).await;
            continue;
        };
        // A long run that fails is likely to again, and must leave turns for the others.
        let pause = if outcome.is_ok() {
            interval.saturating_sub(started.elapsed())
        } else {
            interval.max(started.elapsed())
        };
        if let (true, Err(error)) = (report.record(&outcome), outcome) {
            tracing::warn!(table = ?path.to_string(), error = ?error.paragraph(), "could not archive a table");
        }
        tokio::time::sleep(pause).await;
    }
}

/// `None` if the table was dropped, and the schedule has yet to hear of it.
async fn run_once(engine: Arc<Shared>, catalog: CatalogId, path: TablePath) -> Result<Option<u64>> {
    let catalogs = engine.store.call(Metastore::catalogs).await?;
    let Some(catalog) = catalogs.into_iter().find(|its| its.id == catalog) else { return Ok(None) };
    let (id, TablePath { namespace, name }) = (catalog.id, path.clone());
    if engine.store.call(move |store| store.registered_table(id, &namespace, &name)).await?.is_none() {
        return Ok(None);
    }
    let home = home_of(&engine, catalog.definition.owner.clone()).await?;
    super::run(&home, &catalog, path, false).await.map(Some)
}

async fn home_of(engine: &Arc<Shared>, user: String) -> Result<Home> {
    let rights = engine.store.call(move |store| Rights::of(store, &user)).await?;
    Ok(Home::new(Arc::clone(engine), rights))
}
