//! One login: what it remembers, and everything that a door can ask of it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, SchemaRef};
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use skein_api::{Counted, Error, Gauge, Result};
use skein_dialect::Statement;
use skein_metastore::TokenId;
use skein_planner::Parameters;
use tokio_util::sync::CancellationToken;

use crate::browse::{ListedSchema, ListedTable, Pattern, TableFilter};
use crate::engine::Shared;
use crate::environment::StatementEnvironment;
use crate::home::Home;
use crate::ingest::{self, Ingest};
use crate::native::TemporaryTables;
use crate::outcome::{Outcome, Rows};
use crate::settings::Settings;
use crate::statements::{self, Description};
use crate::tokens;

pub(crate) static SESSIONS: Gauge = Gauge::new("sessions");
/// A query counts until its rows have been read or dropped, and its work has stopped.
pub(crate) static STATEMENTS: Gauge = Gauge::new("running_statements");

/// Cheap to clone, and safe to use for several statements at once. Dropping a future of any of its
/// methods stops the work.
#[derive(Clone)]
pub struct Session(Arc<State>);

pub(crate) struct State {
    engine: Arc<Shared>,
    user: String,
    /// The API token that it logged in with.
    token: Option<TokenId>,
    pub(crate) settings: Mutex<Settings>,
    temporary: Arc<TemporaryTables>,
    /// Since the last BEGIN, COMMIT or ROLLBACK.
    has_written: AtomicBool,
    _counted: Counted,
}

/// Text that was parsed and described. It holds no plan: each execution binds and pins afresh.
pub struct Prepared {
    script: Arc<[Statement]>,
    description: Description,
}

impl Prepared {
    /// The columns of its result as things stand, or `None` if it returns no rows.
    pub fn schema(&self) -> Option<&SchemaRef> {
        self.description.schema.as_ref()
    }

    /// One entry for each placeholder: its type, if the statement implies one.
    pub fn parameter_types(&self) -> &[Option<DataType>] {
        &self.description.parameter_types
    }
}

impl Session {
    pub(crate) fn new(engine: Arc<Shared>, user: String, token: Option<TokenId>) -> Self {
        let temporary = Arc::new(engine.native.temporary_tables());
        Self(Arc::new(State {
            engine,
            user,
            token,
            settings: Mutex::default(),
            temporary,
            has_written: AtomicBool::new(false),
            _counted: SESSIONS.count(),
        }))
    }

    pub fn user(&self) -> &str {
        &self.0.user
    }

    /// Whether both were started by one user, and with a password or with one API token.
    pub fn has_same_login(&self, other: &Self) -> bool {
        (&self.0.user, self.0.token) == (&other.0.user, other.0.token)
    }

    /// Has no side effect. The text may be a script, whose result is that of its last statement.
    pub async fn prepare(&self, sql: String) -> Result<Prepared> {
        self.on_pool(|_, environment| async move {
            let script: Arc<[Statement]> = skein_dialect::parse(&sql)?.into();
            Ok(Prepared { description: statements::describe(&environment, &script).await?, script })
        })
        .await
    }

    /// Runs once for each row of `values`, or just once if there are no placeholders.
    /// A write has taken effect when this returns. A query has been pinned, but not read.
    pub async fn execute(&self, prepared: &Prepared, values: Option<&RecordBatch>) -> Result<Outcome> {
        let parameters = match values {
            Some(values) => Parameters::new(values, prepared.parameter_types())?,
            None => Parameters::default(),
        };
        let script = Arc::clone(&prepared.script);
        self.launch(move || Ok(script), parameters).await
    }

    /// Prepares and executes in one step.
    pub async fn run(&self, sql: String) -> Result<Outcome> {
        self.launch(move || Ok(skein_dialect::parse(&sql)?.into()), Parameters::default()).await
    }

    /// Writes all the rows or, if their stream fails, none. Returns their number.
    pub async fn ingest(&self, ingest: Ingest, rows: Rows) -> Result<u64> {
        self.on_pool(|state, environment| async move {
            let _running = STATEMENTS.count();
            state.write(ingest::run(&environment, ingest, rows)).await
        })
        .await
    }

    /// As `SET`. With no value, goes back to the default.
    pub async fn set(&self, name: String, value: Option<String>) -> Result<()> {
        self.on_pool(|state, environment| async move {
            statements::set(&state, &environment, &name, value.as_deref()).await
        })
        .await
    }

    /// Every setting and its value.
    pub fn settings(&self) -> Vec<(&'static str, String)> {
        self.0.settings.lock().all()
    }

    pub async fn catalogs(&self) -> Result<Vec<String>> {
        self.on_pool(|_, environment| async move { environment.home.catalogs().await }).await
    }

    /// Leaves out any source that does not answer in time.
    pub async fn schemas(&self, catalog: Pattern, schema: Pattern) -> Result<Vec<ListedSchema>> {
        self.on_pool(|_, environment| async move { environment.home.schemas(&catalog, &schema).await }).await
    }

    /// As [`Session::schemas`], and leaves out any table whose columns are wanted and cannot be had.
    pub async fn tables(&self, filter: TableFilter) -> Result<Vec<ListedTable>> {
        self.on_pool(|_, environment| async move { environment.home.tables(&filter).await }).await
    }

    async fn on_pool<T: Send + 'static, Work: Future<Output = Result<T>> + Send + 'static>(
        &self,
        work: impl FnOnce(Arc<State>, StatementEnvironment) -> Work,
    ) -> Result<T> {
        let environment = self.0.environment(CancellationToken::new()).await?;
        self.0.engine.pool.run(work(Arc::clone(&self.0), environment)).await
    }

    /// Runs a script. Dropping the rows that it gives cancels it too.
    async fn launch(
        &self,
        script: impl FnOnce() -> Result<Arc<[Statement]>> + Send + 'static,
        parameters: Parameters,
    ) -> Result<Outcome> {
        let (state, cancellation) = (Arc::clone(&self.0), CancellationToken::new());
        let cancel_on_drop = cancellation.clone().drop_guard();
        let work = async move {
            let running = STATEMENTS.count();
            Ok((state.run_script(&script()?, &parameters, &cancellation).await?, running))
        };
        Ok(match self.0.engine.pool.run(work).await? {
            (Outcome::Rows(Rows { schema, batches }), running) => {
                let batches = batches.inspect(move |_| {
                    let _until_the_work_has_stopped = &running;
                });
                let engine = Arc::clone(&self.0.engine);
                let started = stream::once(async move { engine.pool.drive(batches.boxed(), cancel_on_drop) });
                Outcome::Rows(Rows { schema, batches: started.flatten().boxed() })
            }
            (done, _) => done,
        })
    }
}

impl State {
    /// Runs a write, and remembers it for a ROLLBACK.
    pub(crate) async fn write<T>(&self, write: impl Future<Output = Result<T>>) -> Result<T> {
        write.await.inspect(|_| self.has_written.store(true, Ordering::Relaxed))
    }

    /// Returns whether there were any.
    pub(crate) fn forget_writes(&self) -> bool {
        self.has_written.swap(false, Ordering::Relaxed)
    }

    /// Reads the user afresh, so that a change to them holds from the next statement.
    async fn environment(&self, cancellation: CancellationToken) -> Result<StatementEnvironment> {
        if let Some(token) = self.token {
            tokens::check(&self.engine.store, token).await?;
        }
        let name = self.user.clone();
        let user = self.engine.store.call(move |store| store.user(&name)).await?;
        let user =
            user.ok_or_else(|| Error::unauthenticated(format!("user {:?} no longer exists", self.user)))?;
        let home = Home { engine: Arc::clone(&self.engine), user, temporary: Arc::clone(&self.temporary) };
        Ok(StatementEnvironment { home, settings: self.settings.lock().clone(), cancellation })
    }

    /// Stops at the first failure. Each statement is atomic; the script is not.
    async fn run_script(
        &self,
        script: &[Statement],
        parameters: &Parameters,
        cancellation: &CancellationToken,
    ) -> Result<Outcome> {
        let (mut outcome, mut written) = (Outcome::Done(0), 0);
        for statement in script {
            if let Outcome::Rows(unwanted) = outcome {
                unwanted.batches.try_for_each(async |_| Ok(())).await?;
            }
            let environment = self.environment(cancellation.clone()).await?;
            outcome = statements::run(self, &environment, statement, parameters).await?;
            if let Outcome::Done(rows) = &mut outcome {
                written += *rows;
                *rows = written;
            }
        }
        Ok(outcome)
    }
}
