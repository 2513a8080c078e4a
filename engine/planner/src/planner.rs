//! The way in: DataFusion set up to our rules, and the first step of every query.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::prelude::SessionConfig;
use skein_api::{Result, UTC, from_datafusion};
use skein_dialect::{Name, TableName, ast};

use crate::bind::{Binder, Tables};
use crate::resolve::open_table;
use crate::{BoundInsert, BoundQuery, Environment, Privilege, parameters};

/// Plans the queries of any number of sessions.
pub struct Planner {
    template: SessionState,
}

impl Planner {
    pub fn new(runtime: Arc<RuntimeEnv>, parallelism: usize) -> Result<Self> {
        let mut config = SessionConfig::new().with_target_partitions(parallelism);
        let options = config.options_mut();
        options.catalog.create_default_catalog_and_schema = false;
        options.execution.time_zone = Some(UTC.to_owned());
        options.sql_parser.parse_float_as_decimal = true;
        // People rely on `SELECT ... FROM (... ORDER BY x)` keeping its order, as in PostgreSQL.
        options.sql_parser.enable_subquery_sort_elimination = false;

        let mut template = SessionStateBuilder::new()
            .with_config(config)
            .with_runtime_env(runtime)
            .with_default_features()
            .build();
        datafusion_functions_json::register_all(&mut template).map_err(from_datafusion)?;
        Ok(Self { template })
    }

    /// Settles every name in a query and checks the user's rights. No side effect, no data read.
    ///
    /// `parameter_types` are those of the values about to be bound; pass none to have them inferred.
    pub async fn bind_query(
        &self,
        environment: &dyn Environment,
        query: &ast::Query,
        parameter_types: &[DataType],
    ) -> Result<BoundQuery> {
        let state = self.statement_state();
        let tables = Tables::open(environment, &state, query).await?;
        let (plan, names) = Binder::new(&state, &tables, parameter_types).plan_query(query.clone())?;
        BoundQuery::new(state, plan, names, parameters::count(query)?, environment)
    }

    /// As [`Planner::bind_query`], for a query whose rows go into `columns` of a table.
    pub async fn bind_insert(
        &self,
        environment: &dyn Environment,
        table: &TableName,
        columns: &[Name],
        source: &ast::Query,
        parameter_types: &[DataType],
    ) -> Result<BoundInsert> {
        let state = self.statement_state();
        let (target, tables) = futures::try_join!(
            open_table(environment, table, None, Privilege::Insert),
            Tables::open(environment, &state, source)
        )?;
        let writer = target.table.writer().map_err(|reason| {
            reason.context(format!("cannot insert into table {:?}", target.id.to_string()))
        })?;

        let schema = target.table.schema();
        let plan =
            Binder::new(&state, &tables, parameter_types).plan_insert(&target, columns, source.clone())?;
        let names = schema.fields().iter().map(|field| field.name().clone()).collect();
        let source = BoundQuery::new(state, plan, names, parameters::count(source)?, environment)?;
        Ok(BoundInsert::new(target.id, schema, writer, source))
    }

    /// A copy in which `now()` is this moment.
    fn statement_state(&self) -> SessionState {
        let mut state = self.template.clone();
        state.mark_start_execution();
        state
    }
}
