//! One login: its settings, and the running of its statements.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, SchemaRef};
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use skein_api::{Error, Result};
use skein_dialect::Statement;
use skein_planner::Parameters;
use tokio_util::sync::CancellationToken;

use crate::ddl;
use crate::engine::Shared;
use crate::environment::StatementEnvironment;
use crate::outcome::{Outcome, Rows, text_schema};
use crate::settings::Settings;

const PLAN_COLUMN: &str = "plan";

/// Cheap to clone, and safe to use for several statements at once.
#[derive(Clone)]
pub struct Session {
    engine: Arc<Shared>,
    user: Arc<str>,
    settings: Arc<Mutex<Settings>>,
}

/// Text that was parsed and described. It holds no plan: each execution binds and pins afresh.
pub struct Prepared {
    statements: Arc<[Statement]>,
    description: Description,
}

#[derive(Default)]
struct Description {
    schema: Option<SchemaRef>,
    parameter_types: Vec<Option<DataType>>,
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
    pub(crate) fn new(engine: Arc<Shared>, user: String) -> Self {
        Self { engine, user: user.into(), settings: Arc::default() }
    }

    pub fn user(&self) -> &str {
        &self.user
    }

    /// Has no side effect. The text may be a script, whose result is that of its last statement.
    pub async fn prepare(&self, sql: String) -> Result<Prepared> {
        let session = self.clone();
        let work = async move {
            let statements: Arc<[Statement]> = skein_dialect::parse(&sql)?.into();
            let description = match statements.as_ref() {
                [] => Description::default(),
                [only] => session.describe(only).await?,
                // It may read what the script has yet to create, so its columns cannot be known.
                [.., last] => Description {
                    schema: returns_rows(last).then(|| text_schema("result")),
                    ..Description::default()
                },
            };
            Ok(Prepared { statements, description })
        };
        self.engine.pool.run(work).await
    }

    /// Runs once for each row of `values`, or just once if there are no placeholders.
    /// A write has taken effect when this returns. A query has been pinned, but not read.
    pub async fn execute(&self, prepared: &Prepared, values: Option<&RecordBatch>) -> Result<Outcome> {
        let parameters = match values {
            Some(values) => Parameters::new(values, prepared.parameter_types())?,
            None => Parameters::default(),
        };
        let statements = Arc::clone(&prepared.statements);
        self.launch(move || Ok(statements), parameters).await
    }

    /// Prepares and executes in one step.
    pub async fn run(&self, sql: String) -> Result<Outcome> {
        self.launch(move || Ok(skein_dialect::parse(&sql)?.into()), Parameters::default()).await
    }

    /// Runs a script on the query threads. Dropping the future, or the rows that it gives, cancels it.
    async fn launch(
        &self,
        script: impl FnOnce() -> Result<Arc<[Statement]>> + Send + 'static,
        parameters: Parameters,
    ) -> Result<Outcome> {
        let (session, cancellation) = (self.clone(), CancellationToken::new());
        let cancel_on_drop = cancellation.clone().drop_guard();
        let work = async move { session.run_script(&script()?, &parameters, &cancellation).await };
        Ok(match self.engine.pool.run(work).await? {
            Outcome::Rows(Rows { schema, batches }) => {
                let engine = Arc::clone(&self.engine);
                let started = stream::once(async move { engine.pool.drive(batches, cancel_on_drop) });
                Outcome::Rows(Rows { schema, batches: started.flatten().boxed() })
            }
            done => done,
        })
    }

    async fn environment(&self, cancellation: CancellationToken) -> Result<StatementEnvironment> {
        let name = Arc::clone(&self.user);
        let user = self.engine.store.call(move |store| store.user(&name)).await?;
        let user =
            user.ok_or_else(|| Error::unauthenticated(format!("user {:?} no longer exists", self.user)))?;
        let settings = self.settings.lock().clone();
        Ok(StatementEnvironment { engine: Arc::clone(&self.engine), user, settings, cancellation })
    }

    async fn describe(&self, statement: &Statement) -> Result<Description> {
        let (planner, environment) =
            (&self.engine.planner, self.environment(CancellationToken::new()).await?);
        let (schema, parameter_types) = match statement {
            Statement::Query(query) => {
                let bound = planner.bind_query(&environment, query, &[]).await?;
                (Some(Arc::clone(bound.schema())), bound.parameter_types().to_vec())
            }
            Statement::Explain { query, .. } => (
                Some(text_schema(PLAN_COLUMN)),
                planner.bind_query(&environment, query, &[]).await?.parameter_types().to_vec(),
            ),
            Statement::Insert { table, columns, source } => (
                None,
                planner
                    .bind_insert(&environment, table, columns, source, &[])
                    .await?
                    .parameter_types()
                    .to_vec(),
            ),
            Statement::Show { name } => (Some(text_schema(name)), Vec::new()),
            _ => (None, Vec::new()),
        };
        Ok(Description { schema, parameter_types })
    }

    /// Stops at the first failure. Each statement is atomic; the script is not.
    async fn run_script(
        &self,
        statements: &[Statement],
        parameters: &Parameters,
        cancellation: &CancellationToken,
    ) -> Result<Outcome> {
        let (mut outcome, mut written) = (Outcome::Done(0), 0);
        for statement in statements {
            if let Outcome::Rows(unwanted) = outcome {
                unwanted.batches.try_for_each(async |_| Ok(())).await?;
            }
            let environment = self.environment(cancellation.clone()).await?;
            outcome = self.run_statement(&environment, statement, parameters).await?;
            if let Outcome::Done(rows) = &mut outcome {
                written += *rows;
                *rows = written;
            }
        }
        Ok(outcome)
    }

    async fn run_statement(
        &self,
        environment: &StatementEnvironment,
        statement: &Statement,
        parameters: &Parameters,
    ) -> Result<Outcome> {
        let (planner, types) = (&self.engine.planner, parameters.types());
        Ok(match statement {
            Statement::Query(query) => {
                let planned = planner.bind_query(environment, query, &types).await?.plan(parameters).await?;
                Outcome::Rows(Rows { schema: Arc::clone(planned.schema()), batches: planned.run()? })
            }
            Statement::Explain { analyze, query } => {
                let planned = planner.bind_query(environment, query, &types).await?.plan(parameters).await?;
                Outcome::Rows(Rows::text_column(PLAN_COLUMN, planned.explain(*analyze).await?)?)
            }
            Statement::Insert { table, columns, source } => {
                let insert = planner.bind_insert(environment, table, columns, source, &types).await?;
                Outcome::Done(insert.run(parameters).await?)
            }
            Statement::Set { name, value } => {
                self.settings.lock().set(name, value.as_deref())?;
                Outcome::Done(0)
            }
            Statement::Show { name } => {
                Outcome::Rows(Rows::text_column(name, vec![environment.settings.show(name)?])?)
            }
            definition => Outcome::Done(ddl::run(environment, definition).await?),
        })
    }
}

fn returns_rows(statement: &Statement) -> bool {
    matches!(statement, Statement::Query(_) | Statement::Explain { .. } | Statement::Show { .. })
}
