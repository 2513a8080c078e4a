//! `ARCHIVE`, as a statement and on a schedule, and how each table's last run went.

mod schedule;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use skein_api::{ArchiveRequest, Error, ErrorKind, Result, Shape, ShapeStore, TablePath, TableRequest};
use skein_dialect::{Name, Privilege, TableName};
use skein_metastore::{Catalog, CatalogId, RegisteredTableId};
use skein_planner::{Among, find_table};
use tokio::sync::Notify;

pub(crate) use self::schedule::keep_schedule;
use crate::environment::StatementEnvironment;
use crate::home::Home;
use crate::store::Store;

/// Each but the last found that another run, or a `REFRESH`, had changed the table.
const MOST_ATTEMPTS: usize = 4;

#[derive(Default)]
pub(crate) struct Archiver {
    reports: Mutex<HashMap<(CatalogId, TablePath), Report>>,
    definitions_changed: Arc<Notify>,
}

/// A run takes it before it begins, so one that outlasts its table writes where nobody reads.
#[derive(Clone, Default)]
struct Report(Arc<Mutex<Status>>);

#[derive(Clone, Default)]
pub(crate) struct Status {
    /// When it ended.
    pub(crate) last_attempt: Option<DateTime<Utc>>,
    /// With the number of rows.
    pub(crate) last_success: Option<(DateTime<Utc>, u64)>,
    pub(crate) last_error: Option<String>,
}

impl Archiver {
    pub(crate) fn reschedule(&self) {
        self.definitions_changed.notify_one();
    }

    pub(crate) fn attempted(&self, catalog: CatalogId) -> Vec<TablePath> {
        let reports = self.reports.lock();
        let attempted = reports
            .iter()
            .filter(|((its, _), report)| *its == catalog && report.0.lock().last_attempt.is_some());
        attempted.map(|((_, path), _)| path.clone()).collect()
    }

    pub(crate) fn status(&self, catalog: CatalogId, path: &TablePath) -> Status {
        self.reports
            .lock()
            .get(&(catalog, path.clone()))
            .map(|report| report.0.lock().clone())
            .unwrap_or_default()
    }

    pub(crate) fn forget(&self, catalog: CatalogId, path: &TablePath) {
        self.reports.lock().remove(&(catalog, path.clone()));
    }

    fn report(&self, catalog: CatalogId, path: &TablePath) -> Report {
        self.reports.lock().entry((catalog, path.clone())).or_default().clone()
    }
}

impl Report {
    /// Returns whether its error, or the lack of one, is news.
    fn record(&self, outcome: &Result<u64>) -> bool {
        let (now, mut status) = (Utc::now(), self.0.lock());
        status.last_attempt = Some(now);
        if let Ok(rows) = outcome {
            status.last_success = Some((now, *rows));
        }
        let error = outcome.as_ref().err().map(Error::paragraph);
        std::mem::replace(&mut status.last_error, error) != status.last_error
    }
}

pub(crate) async fn statement(
    environment: &StatementEnvironment,
    name: &TableName,
    skips_missing: bool,
) -> Result<u64> {
    let (home, table) = (&environment.home, find_table(environment, name, Among::All).await?);
    if table.is_native() {
        return Err(Error::invalid(format!(
            "table {:?} is native, and cannot be archived",
            table.to_string()
        ))
        .with_hint("Name a topic, as catalog=>table."));
    }
    let catalog = home.find_catalog(&Name::exact(&table.catalog).into()).await?;
    home.rights.require_owner(&catalog.definition.object())?;
    let report =
        catalog.definition.link.as_ref().map(|_| home.engine.archiver.report(catalog.id, &table.path));
    let outcome = run(home, &catalog, table.path, skips_missing).await;
    if let Some(report) = report {
        report.record(&outcome);
    }
    outcome
}

async fn run(home: &Home, catalog: &Catalog, path: TablePath, skips_missing: bool) -> Result<u64> {
    let source = home.open_linked(catalog, &[Privilege::Select, Privilege::Insert]).await?;
    let mut attempts = 1;
    loop {
        let table = source.registered(&path).await?;
        let shapes = table.as_ref().map(|(id, table)| StoredShape {
            store: home.engine.store.clone(),
            table: *id,
            known: Mutex::new(table.shape.clone()),
        });
        let mut siblings = source.all_registered().await?;
        siblings.retain(|(its, _)| *its != path);
        let request = ArchiveRequest {
            table: TableRequest {
                registered: table.map(|(_, table)| table),
                ..TableRequest::of(path.clone())
            },
            skips_missing,
            shapes: shapes.map(|shapes| Arc::new(shapes) as _),
            siblings,
            task: home.engine.planner.task(),
        };
        match source.remote.archive(request).await {
            Err(error) if error.kind() == ErrorKind::Conflict && attempts < MOST_ATTEMPTS => attempts += 1,
            outcome => return outcome,
        }
    }
}

struct StoredShape {
    store: Store,
    table: RegisteredTableId,
    known: Mutex<Shape>,
}

#[async_trait]
impl ShapeStore for StoredShape {
    async fn replace(&self, shape: Shape) -> Result<()> {
        let (table, old) = (self.table, std::mem::replace(&mut *self.known.lock(), shape.clone()));
        if old == shape || self.store.call(move |store| store.swap_shape(table, &old.0, &shape.0)).await? {
            return Ok(());
        }
        Err(Error::conflict("the table was changed while it was being archived")
            .with_hint("Run the statement again."))
    }
}
