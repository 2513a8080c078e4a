//! One login: what it remembers, and everything that a door can ask of it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, SchemaRef};
use parking_lot::Mutex;
use skein_api::{Counted, Error, ErrorKind, Gauge, Result};
use skein_dialect::{CopyFrom, Fetch, Statement};
use skein_files::ByteStream;
use skein_planner::Parameters;
use tokio_util::sync::CancellationToken;

use crate::access::{Credential, Login, Origin, Rights, audit};
use crate::activity::Record;
use crate::browse::{ListedSchema, ListedTable, TableFilter};
use crate::engine::Shared;
use crate::environment::StatementEnvironment;
use crate::files::copy;
use crate::files::stdio::{Plain, Stdin};
use crate::home::Home;
use crate::ingest::{self, Ingest};
use crate::memory::Held;
use crate::native::TemporaryTables;
use crate::outcome::{Outcome, Rows};
use crate::pattern::Pattern;
use crate::position::Position;
use crate::script::{Script, drain, refuse_unseen_tokens};
use crate::settings::Settings;
use crate::statements::{self, Description};

pub(crate) static SESSIONS: Gauge = Gauge::new("sessions");

/// Cheap to clone, and safe to use for several statements at once. Dropping a future of any of its
/// methods stops the work.
#[derive(Clone)]
pub struct Session {
    state: Arc<State>,
    origin: Origin,
    /// The parent of each statement's token.
    pub(crate) stopped: CancellationToken,
}

pub(crate) struct State {
    pub(crate) engine: Arc<Shared>,
    user: String,
    pub(crate) login: Mutex<Login>,
    /// As last read, with the number of writes that the metastore had had.
    rights: Mutex<Option<(u64, Arc<Rights>)>>,
    /// The catalog that each attached name stands for.
    pub(crate) aliases: Mutex<Arc<BTreeMap<String, String>>>,
    pub(crate) settings: Mutex<Settings>,
    temporary: Arc<TemporaryTables>,
    pub(crate) position: Arc<Position>,
    /// Since the last BEGIN, COMMIT or ROLLBACK.
    has_written: AtomicBool,
    /// Between a BEGIN and its COMMIT or ROLLBACK.
    pub(crate) is_in_transaction: AtomicBool,
    closed: CancellationToken,
    _counted: Counted,
}

/// Text that was parsed and described. It holds no plan: each execution binds and pins afresh.
pub struct Prepared {
    pub(crate) script: Arc<Script>,
    pub(crate) description: Description,
    _memory: Held,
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
    pub(crate) fn new(engine: Arc<Shared>, login: Login, origin: Origin) -> Self {
        let state = State {
            temporary: Arc::new(engine.native.temporary_tables()),
            engine,
            user: login.user.clone(),
            login: Mutex::new(login),
            rights: Mutex::default(),
            aliases: Mutex::default(),
            settings: Mutex::default(),
            position: Arc::default(),
            has_written: AtomicBool::new(false),
            is_in_transaction: AtomicBool::new(false),
            closed: CancellationToken::new(),
            _counted: SESSIONS.count(),
        };
        Self { stopped: state.closed.clone(), state: Arc::new(state), origin }
    }

    /// The same session, for a call that may have come by another connection.
    #[must_use]
    pub fn called_from(&self, origin: Origin) -> Self {
        Self { origin, ..self.clone() }
    }

    /// The same session, with a token that cancels the statements that are run through it. Unlike
    /// dropping their futures, that lets a write which is committing say so.
    pub fn cancellable(&self) -> (Self, CancellationToken) {
        let stopped = self.stopped.child_token();
        (Self { stopped: stopped.clone(), ..self.clone() }, stopped)
    }

    /// Between a BEGIN and its COMMIT or ROLLBACK.
    pub fn is_in_transaction(&self) -> bool {
        self.state.is_in_transaction.load(Ordering::Relaxed)
    }

    pub fn user(&self) -> &str {
        &self.state.user
    }

    /// Whether both were started by one user, with one credential.
    pub fn has_same_login(&self, other: &Self) -> bool {
        let own = self.state.login.lock().clone();
        own == *other.state.login.lock()
    }

    /// Fails if its user, password or token has gone. Every statement checks this by itself.
    pub async fn check_login(&self) -> Result<()> {
        self.environment(None).await.map(drop).inspect_err(|error| self.audit_failure(error))
    }

    /// Cancels its statements, those whose rows are being read included.
    pub fn close(&self) {
        self.state.closed.cancel();
    }

    /// Records something that a door refused it.
    pub fn audit_denial(&self, detail: &str) {
        audit("denied", Some(self.user()), self.origin, detail);
    }

    /// Has no side effect. The text may be a script, whose result is that of its last statement.
    pub async fn prepare(&self, sql: String) -> Result<Prepared> {
        self.prepare_script(self.parse(sql).await?, Vec::new()).await
    }

    /// `types` are those of all the parameters, or none.
    pub(crate) async fn prepare_script(&self, script: Arc<Script>, types: Vec<DataType>) -> Result<Prepared> {
        let described = Arc::clone(&script);
        let describe = |_, environment| async move {
            statements::describe(&environment, &described.statements, &types).await
        };
        let description = self.on_pool(describe).await?;
        let bytes = description.schema.as_ref().map_or(0, |schema| schema.fields().size());
        Ok(Prepared {
            script,
            description,
            _memory: self.hold("the columns of a prepared statement", bytes)?,
        })
    }

    /// Runs once for each row of `values`, or just once if there are no placeholders.
    /// A write has taken effect when this returns. A query has been pinned, but not read.
    pub async fn execute(&self, prepared: &Prepared, values: Option<&RecordBatch>) -> Result<Outcome> {
        let parameters = match values {
            Some(values) => Parameters::new(values, prepared.parameter_types())?,
            None => Parameters::default(),
        };
        self.launch(Arc::clone(&prepared.script), parameters).await
    }

    /// Prepares and executes in one step.
    pub async fn run(&self, sql: String) -> Result<Outcome> {
        self.launch(self.parse(sql).await?, Parameters::default()).await
    }

    /// Runs an operator's script to its end. Its options may come from `fetch`.
    pub async fn run_configuration(&self, sql: &str, fetch: Fetch<'_>) -> Result<()> {
        for (statement, piece) in
            skein_dialect::parse_with(sql, fetch)?.into_iter().zip(skein_dialect::split(sql)?)
        {
            refuse_unseen_tokens(std::slice::from_ref(&statement))?;
            let failed = format!("the {} at line {} failed", statement.kind(), piece.line);
            let script = Script::new(piece.text, vec![statement], None);
            let run = async {
                match self.launch(script, Parameters::default()).await? {
                    Outcome::Rows(rows) => drain(rows.batches).await,
                    Outcome::Done(_) => Ok(()),
                }
            };
            run.await.map_err(|error| error.context(failed))?;
        }
        Ok(())
    }

    /// Writes all the rows or, if their stream fails, none. Returns their number.
    pub async fn ingest(&self, ingest: Ingest, rows: Rows) -> Result<u64> {
        self.upload(format!("ingest into {:?}", ingest.table), |environment, record| {
            let rows = Rows { batches: record.receive(rows.batches), ..rows };
            async move { ingest::run(&environment, ingest, rows).await }
        })
        .await
    }

    /// Runs a `COPY ... FROM STDIN` on `data`. Loads all the rows or, if their stream fails, none.
    pub async fn copy_in(&self, sql: String, data: ByteStream) -> Result<u64> {
        self.load(self.parse(sql).await?, Plain::Csv, |_| data).await
    }

    /// `data` is called with the number of columns, once the user is known to have the right.
    pub(crate) async fn load(
        &self,
        script: Arc<Script>,
        plain: Plain,
        data: impl FnOnce(usize) -> ByteStream + Send + 'static,
    ) -> Result<u64> {
        self.upload(script.safe_text.clone(), move |environment, record| {
            let record = Arc::clone(record);
            let stdin = Stdin { plain, open: Box::new(move |columns| record.receive(data(columns))) };
            async move {
                let [Statement::CopyFrom(from @ CopyFrom { path: None, .. })] = script.statements.as_slice()
                else {
                    return Err(Error::invalid("data can be sent only with a lone COPY ... FROM STDIN"));
                };
                copy::load(&environment, from, Some(stdin)).await
            }
        })
        .await
    }

    /// Counts what a door keeps for this session against the memory limit. `purpose` is for the error.
    pub fn hold(&self, purpose: &str, bytes: usize) -> Result<Held> {
        self.state.engine.memory.holdings.hold(self.user(), purpose, bytes)
    }

    /// Waits for something that its client has yet to send, outside any statement.
    pub async fn wait_for_client<T>(&self, step: impl Future<Output = T>) -> Result<T> {
        self.state.engine.activity.wait_for_client(step).await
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
        self.state.settings.lock().all()
    }

    /// As `SHOW`, which also knows the settings that only PostgreSQL's drivers ask about.
    pub fn setting(&self, name: &str) -> Result<String> {
        self.state.settings.lock().show(name)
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

    async fn parse(&self, sql: String) -> Result<Arc<Script>> {
        let memory = Script::make_room(self, &sql)?;
        self.state.engine.pools.front.run(async move { Script::parse(&sql, memory) }).await
    }

    async fn on_pool<T: Send + 'static, Work: Future<Output = Result<T>> + Send + 'static>(
        &self,
        work: impl FnOnce(Arc<State>, StatementEnvironment) -> Work,
    ) -> Result<T> {
        let run = async {
            let environment = self.environment(None).await?;
            self.state.engine.pools.front.run(work(Arc::clone(&self.state), environment)).await
        };
        run.await.inspect_err(|error| self.audit_failure(error))
    }

    pub(crate) fn state(&self) -> &State {
        &self.state
    }

    /// With the user's rights as they are now, so that a change to them holds from the next statement.
    pub(crate) async fn environment(&self, record: Option<&Arc<Record>>) -> Result<StatementEnvironment> {
        let state = &self.state;
        let rights = state.rights().await?;
        let settings = state.settings.lock().clone();
        let home = Home {
            engine: Arc::clone(&state.engine),
            caller: Arc::clone(&rights),
            rights,
            temporary: Arc::clone(&state.temporary),
            aliases: Arc::clone(&state.aliases.lock()),
            settings: Arc::new(settings.clone()),
            needs: Arc::default(),
            advance: Arc::default(),
            catalogs: Arc::default(),
        };
        Ok(StatementEnvironment {
            home,
            settings,
            cancellation: record.map(|record| record.cancellation.clone()).unwrap_or_default(),
            record: record.cloned(),
            origin: self.origin,
        })
    }

    pub(crate) fn audit_failure(&self, error: &Error) {
        if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::Unauthenticated) {
            self.audit_denial(&error.paragraph());
        }
    }
}

impl State {
    /// Reading them takes another thread, which is a good part of what a small statement costs.
    async fn rights(&self) -> Result<Arc<Rights>> {
        let (writes, login) = (self.engine.store.writes(), self.login.lock().clone());
        let may_expire = matches!(login.credential, Credential::Token(_));
        if let Some((_, rights)) =
            self.rights.lock().clone().filter(|(then, _)| *then == writes && !may_expire)
        {
            return Ok(rights);
        }
        let rights = Arc::new(self.engine.store.call(move |store| login.rights(store)).await?);
        *self.rights.lock() = Some((writes, Arc::clone(&rights)));
        Ok(rights)
    }

    /// Runs a write, and remembers it for a ROLLBACK.
    pub(crate) async fn write<T>(&self, write: impl Future<Output = Result<T>>) -> Result<T> {
        write.await.inspect(|_| self.has_written.store(true, Ordering::Relaxed))
    }

    /// For BEGIN, COMMIT and ROLLBACK. Returns whether there were writes since the last of them.
    pub(crate) fn mark_transaction(&self, is_open: bool) -> bool {
        self.is_in_transaction.store(is_open, Ordering::Relaxed);
        self.has_written.swap(false, Ordering::Relaxed)
    }
}
